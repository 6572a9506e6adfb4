// `abide check` as a command: its inputs, options and reports.
#include "helpers/macos.hpp"
#include "helpers/static_check.hpp"

namespace abide::test::statics {
namespace {

constexpr const char* loses_x19 =
    ".globl f\nf: cbz x0, 1f\nmov x19, #1\n1: ret\n.section .note.GNU-stack, \"\", %progbits\n";

/// A switch, a call that does not return, an exception, alloca and a function pointer.
constexpr const char* ordinary_code = R"(extern "C" { [[noreturn]] void abort(); int f(int), other(int, void*); }
    struct Guard { ~Guard() { other(0, this); } };
    static int twice(int n) { return 2 * other(n, nullptr); }
    extern "C" int work(int n) {
        Guard guard;
        switch (n) { case 0: return f(1); case 1: return other(2, __builtin_alloca(n * 40)); case 2: abort();
                     case 3: return other(7, (void*)twice); case 4: return twice(n) + 1; case 5: return n * 9; case 6: return f(8) + 2; }
        return 0;
    })";

} // namespace

TEST_CASE("check takes objects, archives, libraries and executables, stripped or not") {
    const Workspace workspace;
    write_file("work.cpp", ordinary_code);
    write_file("f.s", loses_x19);
    write_file("main.c", "int other(int n, void* p) { return n; } int main() {}");
    for (const auto build : {gcc, clang}) {
        build("work.o", {"-O2", "-fPIC", "-c", "work.cpp"});
        build("f.o", {"-g", "-c", "f.s"});
        tool({"llvm-ar-19", "rc", "libwork.a", "work.o", "f.o"});
        tool({"llvm-ar-19", "rcT", "thin.a", "work.o", "f.o"});
        build("libwork.so", {"-shared", "work.o", "f.o"});
        build("stripped.so", {"-shared", "-s", "work.o", "f.o"});
        build("prog", {"main.c", "work.o", "f.o", "-lstdc++"});
        for (const Words& files : {Words{"work.o", "f.o"},
                                   {"libwork.a"},
                                   {"thin.a"},
                                   {"libwork.so", "./libwork.so"},
                                   {"stripped.so"},
                                   {"prog"}}) {
            const Run run = abide_job("check", files);
            INFO(files.front(), "\n", run.errors);
            CHECK_EQ(run.status, 86);
            CHECK_EQ(verdict_of(run, "work"), "proved");
            CHECK_EQ(verdict_of(run, "f"), "broken");
            CHECK_FALSE(run.says("unknown"));
            REQUIRE_EQ(run.report["findings"].size(), 1);
            CHECK_EQ(run.report["findings"][0]["line"],
                     files.front() == "stripped.so" ? nlohmann::json() : nlohmann::json(3));
        }
    }
}

TEST_CASE("check takes Mach-O files") {
    const Workspace workspace;
    apple_clang("work.o", {"-O2", "-c", write_file("work.cpp", ordinary_code)});
    apple_clang("f.o", {"-g", "-c", write_file("f.s", ".globl _f\n.p2align 2\n_f: cbz x0, 1f\nmov x19, #1\n1: ret\n")});
    tool({"llvm-ar-19", "--format=darwin", "rc", "libwork.a", "work.o", "f.o"});
    apple_clang("libwork.dylib", {"-shared", "-Wl,-undefined,dynamic_lookup", "work.o", "f.o"});
    for (const char* file : {"libwork.a", "libwork.dylib"}) {
        const Run run = abide_job("check", {file});
        INFO(file, "\n", run.errors);
        CHECK_EQ(verdict_of(run, "work"), "proved");
        REQUIRE_EQ(run.report["findings"].size(), 1);
        CHECK_EQ(run.report["findings"][0]["line"], 4);
    }
    const Run real = abide_job("check", {macos_program("sqlite3")});
    CHECK_MESSAGE(real.status == 0, real.errors);
    CHECK_GT(real.report["routines"].size(), 100);
}

TEST_CASE("check finds a routine that only a pointer in stripped C shows") {
    const Workspace workspace;
    write_file("f.s",
               ".globl f\n.hidden f\nf: movi v8.4s, #0\nret\n.globl table\n.hidden table\ntable: .quad -1, -1\n");
    write_file("init.c",
               "#pragma GCC visibility push(hidden)\nvoid f(void); extern char table[];\n#pragma GCC visibility pop\n"
               "void init(void** p) { p[0] = f; p[1] = table; }");
    const Run run = abide_job("check", {gcc("lib.so", {"-O2", "-shared", "-fPIC", "-s", "init.c", "f.s"})});
    REQUIRE_EQ(run.report["findings"].size(), 1);
    CHECK_EQ(run.report["findings"][0]["rule"], "callee-saved-fpr");
    CHECK_FALSE(run.says("unknown"));
}

TEST_CASE("check's status, allowances, baseline and reports") {
    const Workspace workspace;
    write_file("f.s", loses_x19);
    write_file("doubt.s", ".globl g\ng: eor x19, x19, x0\nret\n");
    CHECK_EQ(abide_job("check", {"doubt.s"}).status, 0);
    CHECK_EQ(abide_job("check", {"doubt.s", "--require-proof"}).status, 86);
    const Run allowed = abide_job("check", {"f.s", "--allow", "callee-saved-gpr:f"});
    CHECK_EQ(allowed.status, 0);
    allowed.check_says("allowed by callee-saved-gpr:f: 1");

    CHECK_EQ(shell("$ABIDE check f.s --json old.json --sarif old.sarif --junit old.xml").status, 86);
    CHECK_EQ(nlohmann::json::parse(read_file("old.sarif"))["runs"][0]["results"].size(), 1);
    CHECK_NE(read_file("old.xml").find("<failure"), std::string::npos);
    shell("$ABIDE merge old.json --sarif merged.sarif");
    CHECK_EQ(nlohmann::json::parse(read_file("merged.sarif"))["runs"][0]["results"].size(), 1);
    write_file("f.s", std::string("// The lines have moved.\n") + loses_x19);
    CHECK_EQ(abide_job("check", {"f.s", "--baseline", "old.json"}).status, 0);
    write_file("f.s", std::string(".globl h\nh: mov x19, #1\nret\n") + loses_x19);
    const Run later = abide_job("check", {"f.s", "--baseline", "old.json"});
    REQUIRE_EQ(later.report["findings"].size(), 1);
    CHECK_EQ(later.report["findings"][0]["function"], "h");
    shell("$ABIDE check f.s --baseline old.json --json old.json").check_refused("is the baseline");
    abide_job("check", {"f.s", "--baseline", "doubt.s"}).check_refused("doubt.s");
}

TEST_CASE("check lists the routines that a core cannot run") {
    const Workspace workspace;
    write_file("f.s", ".arch armv9-a\n.globl plain, dot, wide\nplain: ret\ndot: udot v0.4s, v1.16b, v2.16b\nret\nwide: "
                      "ptrue p0.b\nsqrdmlah z0.h, z1.h, z2.h\nret\n");
    const auto missing = [](const std::string& core) {
        std::string all;
        const Run run = abide_job("check", {"f.s", "--cpu", core});
        for (const auto& routine : run.report["routines"]) {
            all += routine["missing_extensions"].dump();
        }
        return all;
    };
    CHECK_EQ(missing("cortex-a53"), R"([]["DotProd"]["SVE","SVE2"])");
    CHECK_EQ(missing("neoverse-v1"), R"([][]["SVE2"])");
    CHECK_EQ(missing("max"), "[][][]");
}

TEST_CASE("check refuses what it cannot judge, and names the cause") {
    const Workspace workspace;
    abide_job("check", {}).check_refused("names no file");
    abide_job("check", {"absent.a"}).check_refused("absent.a");
    abide_job("check", {write_file("empty.s", "")}).check_refused("empty");
    abide_job("check", {write_file("f.h", "int f(void);")}).check_refused("not a source");
    abide_job("check", {write_file("local.s", "f: ret\n")}).check_refused("no public routine");
    abide_job("check", {write_file("libc.so", "GROUP ( libc.so.6 )\n")}).check_refused("linker script");
    abide_job("check", {ABIDE_PROGRAM}).check_refused("x86");
    write_file("f.c", "int f(void) { return 1; }");
    abide_job("check", {gcc("slim.o", {"-flto", "-c", "f.c"})}).check_refused("-flto");
    abide_job("check", {gcc("f.o", {"-c", "f.c"}), apple_clang("mac.o", {"-c", "f.c"})}).check_refused("one system");
    write_file("cut.o", read_file("f.o").substr(0, 200));
    abide_job("check", {"cut.o"}).check_refused("truncated");
    abide_job("check", {"f.o", "--timeout", "1"}).check_refused("--timeout");
}

TEST_CASE("a routine with very many paths gets its verdict") {
    std::string tangle;
    for (int step = 0; step < 3000; ++step) {
        tangle += text("tbz x0, #{}, 1f\nsub sp, sp, #{}\n1:\n", step % 64, 16 * (1 + step % 200));
    }
    proved(enter + tangle + "mov sp, x29\n" + leave);
    std::string helpers = "b h0\n";
    for (int depth = 0; depth < 11; ++depth) {
        helpers += text("h{}: stp x19, x30, [sp, #-16]!\n.rept 8\nbl h{}\n.endr\nldp x19, x30, [sp], #16\nret\n", depth,
                        depth + 1);
    }
    proved(helpers + "h11: mov x19, #0\nret");
}

TEST_CASE("CMake and Meson run check as a test") {
    const Workspace workspace;
    tool({"cmake", "--install", Path(ABIDE_PROGRAM).parent_path(), "--prefix", std::filesystem::absolute("prefix")});
    write_file("wrong.s", loses_x19);
    write_file("right.s", ".globl f\nf: ret\n");
    write_file("CMakeLists.txt", R"(cmake_minimum_required(VERSION 3.22)
        project(both ASM)
        enable_testing()
        include(prefix/share/abide/abide-check.cmake)
        add_library(wrong wrong.s)
        add_library(right OBJECT right.s)
        abide_add_check(wrong)
        abide_add_check(right --require-proof))");
    tool({"cmake", "-B", "c", "-G", "Ninja", "-DCMAKE_ASM_COMPILER=aarch64-linux-gnu-gcc"});
    tool({"cmake", "--build", "c"});
    CHECK_EQ(shell("ctest --test-dir c -R abide-check-right --no-tests=error").status, 0);
    CHECK_NE(shell("ctest --test-dir c -R wrong --output-on-failure").output.find("error[callee-saved-gpr]"),
             std::string::npos);

    write_file("meson.build", "project('one', 'c')\nlibfoo = static_library('foo', 'wrong.s')\n"
                              "test('abi', find_program('abide', native: true), args: ['check', libfoo])\n");
    const std::string meson = "PATH=$PWD/prefix/bin:$PATH XDG_DATA_DIRS=$PWD/prefix/share meson ";
    CHECK_EQ(shell(meson + "setup m --cross-file abide-aarch64.ini").status, 0);
    CHECK_NE(shell(meson + "test -C m --print-errorlogs").output.find("error[callee-saved-gpr]"), std::string::npos);
}

} // namespace abide::test::statics
