#include "helpers/macos.hpp"
#include "loader/layout.hpp"
#include "loader/macho/fixups.hpp"
#include "support/random.hpp"

#include <set>

namespace abide::test {
namespace {

constexpr const char* library_source = R"(#include <stdio.h>
int table[4] = {1, 2, 3, 4};
_Thread_local int per_thread = 20;
__attribute__((weak)) int chosen(void) { return 1; }
int ask_library(void) { return chosen(); }
__attribute__((constructor)) static void start(void) { puts("library"); }
)";

constexpr const char* program_source = R"(#include <stdio.h>
extern int table[];
extern _Thread_local int per_thread;
int ask_library(void);
int chosen(void) { return 2; }
static _Thread_local int zeroed[1000];
static int own = 5;
int* pointers[] = {&own, &table[2], &table[1 << 20], [3000] = &own};
int (*const print)(const char*, ...) = printf;
__attribute__((constructor)) static void start(void) { puts("program"); }
int main(void) {
    print("%d %d %d %d %d %d\n", *pointers[0], *pointers[1], (int)(pointers[2] - table), *pointers[3000], ++per_thread + zeroed[999], ask_library());
    return 0;
}
)";

constexpr const char* expected_output = "library\nprogram\n5 3 1048576 5 21 2\n";

void compile_both() {
    apple_clang("library.o", {"-c", write_file("library.c", library_source)});
    apple_clang("program.o", {"-c", write_file("program.c", program_source)});
}

/// "opcodes", or the pointer format of the chains, as LLVM reads it.
std::string fixup_style(const std::string& image) {
    const std::string chains = tool({"llvm-objdump-19", "--macho", "--chained-fixups", image});
    const auto format = chains.find("pointer_format = ");
    return format == std::string::npos ? "opcodes" : chains.substr(format + 17, 1);
}

std::string patched(const std::string& image, std::size_t offset, std::string_view bytes) {
    write_file("patched", read_file(image).replace(offset, bytes.size(), bytes));
    tool({"chmod", "+x", "patched"});
    return "./patched";
}

const std::string breaks_x19 = ".globl _f\n.p2align 2\n_f:\nmov x19, #1\nret\n";
const std::string calls_f = "void f(void);\nint main(void) {\nf();\nreturn 0;\n}\n";

} // namespace

TEST_CASE("both styles of fixups, from both linkers") {
    const Workspace workspace;
    compile_both();
    const Words as_library{"library.o", "-install_name", "@rpath/libparts.dylib"};
    const Words as_program{"program.o", "libparts.dylib", "-rpath", "@executable_path"};
    const auto check_run = [](const std::string& style) {
        CHECK_EQ(fixup_style("program"), style);
        const Run run = abide_run({"./program"});
        run.check_clean();
        CHECK_EQ(run.output, expected_output);
    };
    for (const auto& [flag, style] : {std::pair("-Wl,-no_fixup_chains", "opcodes"), {"-Wl,-fixup_chains", "2"}}) {
        apple_clang("libparts.dylib", as_library + Words{"-dynamiclib", flag});
        apple_clang("program", as_program + Words{flag});
        check_run(style);
    }
    for (const auto& [version, style] : {std::pair("11.0", "opcodes"), {"13.0", "6"}}) {
        const Words common{"-platform_version", "macos", version, version, "-lSystem"};
        apple_ld("libparts.dylib", as_library + common + Words{"-dylib"});
        apple_ld("program", as_program + common);
        check_run(style);
    }
}

TEST_CASE("the fixups of real programs are those that LLVM lists") {
    for (const char* name : {"bzip2", "sqlite3", "../lib/libsqlite3.dylib"}) {
        const MappedFile file(macos_program(name));
        const macho::Fixups fixups = read_fixups(macho::MachFile({file.bytes(), name}));
        const std::string listed =
            tool({"llvm-objdump-19", "--macho", "--rebase", "--bind", "--lazy-bind", macos_program(name)});
        std::multiset<std::string> expected;
        for (const std::string_view line : split_lines(listed)) {
            if (const auto address = line.find(" 0x"); address != std::string_view::npos) {
                expected.insert(text("{} {}", Address{std::stoull(std::string(line.substr(address)), nullptr, 16)},
                                     line.substr(line.rfind(' ') + 1)));
            }
        }
        std::multiset<std::string> found;
        for (const macho::Rebase& rebase : fixups.rebases) {
            found.insert(text("{} pointer", rebase.place));
        }
        for (const macho::Bind& bind : fixups.binds) {
            found.insert(text("{} {}", bind.place, bind.symbol));
        }
        CHECK_GT(found.size(), 50);
        CHECK((found == expected));
    }
}

TEST_CASE("libraries are found as dyld finds them") {
    const Workspace workspace;
    compile_both();
    std::filesystem::create_directories("app/lib");
    apple_clang("app/lib/libparts.dylib", {"-dynamiclib", "library.o", "-install_name", "@loader_path/libparts.dylib"});
    apple_clang("app/lib/libouter.dylib", {"-dynamiclib", "-Wl,-reexport_library,app/lib/libparts.dylib",
                                           "-install_name", "@executable_path/lib/libouter.dylib"});
    apple_clang("app/program", {"program.o", "app/lib/libouter.dylib"});
    std::filesystem::create_symlink("app/program", "link");
    CHECK_EQ(abide_run({"./link"}).output, expected_output);
    CHECK_EQ(abide_run({"program.c", "app/lib/libparts.dylib"}).output, expected_output);

    std::filesystem::rename("app/lib", "moved");
    abide_run({"app/program"})
        .check_refused("the loader refused it: it needs the library @executable_path/lib/libouter.dylib");
    CHECK_EQ(shell("DYLD_LIBRARY_PATH=/none:moved $ABIDE app/program").output, expected_output);
    apple_clang("moved/libparts.dylib", {"-dynamiclib", write_file("empty.c", "int other;")});
    shell("DYLD_LIBRARY_PATH=moved $ABIDE app/program")
        .check_refused("which @executable_path/lib/libouter.dylib does not define");
    abide_run({"moved/libparts.dylib"}).check_refused("a library, not an executable");
}

TEST_CASE("a static executable starts with argc on the stack") {
    const Workspace workspace;
    apple_clang("start.o", {"-c", write_file("start.s", R"(.globl start
.p2align 2
start:
    ldr x0, [sp]
    adrp x1, pointer@PAGE
    ldr x1, [x1, pointer@PAGEOFF]
    ldr x1, [x1]
    add x0, x0, x1
    mov x16, #1
    svc #0x80
.data
.p2align 3
pointer: .quad number
number: .quad 40
)")});
    for (const Words& flags : {Words{}, Words{"-pie"}}) {
        apple_ld("static", Words{"-static", "-platform_version", "macos", "11.0", "11.0", "start.o"} + flags);
        REQUIRE_NE(tool({"llvm-otool-19", "-l", "static"}).find("LC_UNIXTHREAD"), std::string::npos);
        CHECK_EQ(abide_run({"./static", "argument"}).status, 42);
    }
}

TEST_CASE("the slide follows the seed, is never zero, and leaves the first 4 GiB empty") {
    const Workspace workspace;
    apple_clang("where", {write_file("where.c", R"(#include <stdio.h>
#include <sys/mman.h>
extern char _mh_execute_header;
int main(void) {
    printf("%p", &_mh_execute_header);
    return mmap((void*)0x10000000, 1, PROT_READ, MAP_FIXED | MAP_ANON | MAP_PRIVATE, -1, 0) != MAP_FAILED;
})")});
    const auto base = [](const Words& options) {
        const Run run = abide_run(options + Words{"./where"});
        run.check_clean();
        return std::stoull(run.output, nullptr, 16);
    };
    CHECK_EQ(base({"--seed", "1"}), base({"--seed", "1"}));
    CHECK_NE(base({"--seed", "1"}), base({"--seed", "2"}));
    CHECK_EQ(base({"--no-aslr"}), base({"--no-aslr"}));
    CHECK_GT(base({"--no-aslr"}), 0x1'0000'0000);
}

TEST_CASE("lines come from the objects, an archive or a dSYM") {
    const Workspace workspace;
    const auto place = [] {
        const Run run = abide_run({"./program"});
        const auto& finding = run.report["findings"][0];
        return text("{} {} {}", finding["function"].dump(), finding["line"].dump(),
                    finding["callers"][0]["line"].dump());
    };
    for (const char* version : {"-gdwarf-5", "-gdwarf-4"}) {
        apple_clang("main.o", {version, "-c", write_file("main.c", calls_f)});
        apple_clang("f.o", {version, "-c", write_file("f.s", breaks_x19)});
        apple_clang("program", {"main.o", "f.o"});
        CHECK_EQ(place(), "\"f\" 4 3");
    }
    tool({"llvm-ar-19", "--format=darwin", "rcs", "libf.a", "f.o"});
    apple_ld("program", {"main.o", "libf.a", "-platform_version", "macos", "11.0", "11.0", "-lSystem"});
    CHECK_EQ(place(), "\"f\" 4 3");
    CHECK_EQ(abide_run({"main.o", "libf.a"}).status, 86);

    tool({"dsymutil-19", "program"});
    tool({"touch", "--date=tomorrow", "main.o"});
    CHECK_EQ(place(), "\"f\" 4 3");
    tool({"touch", "--date=tomorrow", "libf.a"});
    std::filesystem::remove_all("program.dSYM");
    CHECK_EQ(place(), "\"f\" null null"); // Objects that are newer than the program are not believed.
}

TEST_CASE("a dSYM alone still tells which routines are hand-written") {
    const Workspace workspace;
    apple_clang("program", {"-g", write_file("main.c", calls_f),
                            write_file("f.s", ".globl _f\n.p2align 2\n_f: str x0, [sp, #-256]\nret\n")});
    CHECK_EQ(abide_run({"./program"}).report["findings"][0]["rule"], "below-sp-write");
}

TEST_CASE("what cannot be loaded is refused by name") {
    const Workspace workspace;
    write_file("main.c", "int main(void) { return 7; }");
    apple_clang("arm", {"main.c"});
    tool({"clang-19", "--target=x86_64-apple-macos11", "-nostdlib", "-fuse-ld=lld", "-Wl,-undefined,dynamic_lookup",
          "main.c", "-o", "intel"});
    tool({"llvm-lipo-19", "-create", "intel", "arm", "-output", "both"});
    tool({"llvm-lipo-19", "-create", "intel", "-output", "one"});
    CHECK_EQ(abide_run({"./both"}).status, 7);
    abide_run({"./intel"}).check_refused("a Mach-O file for x86-64, not arm64");
    abide_run({"./one"}).check_refused("a universal file for x86-64, with no arm64 part");
    abide_run({patched("arm", 8, "\2")}).check_refused("arm64e code");
    abide_run({"--target", "linux", "./arm"}).check_refused("is for macOS, but --target is for Linux");
    abide_run({gcc("elf.o", {"-c", "main.c"}), apple_clang("mach.o", {"-c", "main.c"})})
        .check_refused("is for macOS, but elf.o is for Linux");

    // LC_UUID has the size of LC_ENCRYPTION_INFO_64.
    const std::string uuid_command("\x1b\0\0\0\x18\0\0\0", 8);
    abide_run({patched("arm", read_file("arm").find(uuid_command),
                       std::string("\x2c\0\0\0\x18\0\0\0\0\0\0\0\0\0\0\0\1", 17))})
        .check_refused("encrypted");

    write_file("uses.c", "int foreign(void);\nint main(void) { return foreign(); }");
    for (const auto& [install_name, words] :
         {std::pair("/System/Library/Frameworks/Foundation.framework/Versions/C/Foundation",
                    "uses _foreign from the framework Foundation"),
          {"/usr/lib/libobjc.A.dylib", "from the Objective-C runtime"}}) {
        apple_clang("foreign.dylib", {"-dynamiclib", "-install_name", install_name,
                                      write_file("foreign.c", "int foreign(void) { return 0; }")});
        abide_run({"./" + apple_clang("uses", {"uses.c", "foreign.dylib"})}).check_refused(words);
    }
}

TEST_CASE("a damaged Mach-O file never crashes abide") {
    const Workspace workspace;
    write_file("main.c", "#include <stdlib.h>\nstatic _Thread_local int zero;\nint (*p)(int) = abs;\nint main(void) { "
                         "return p(zero); }");
    Random random(3, Random::Purpose::test);
    for (const char* flag : {"-Wl,-no_fixup_chains", "-Wl,-fixup_chains"}) {
        const std::string whole = read_file(apple_clang("whole", {"main.c", flag}));
        const std::size_t tables = whole.size() / darwin_page_size * darwin_page_size;
        for (int round = 0; round < 100; ++round) {
            const std::size_t offset = round % 2 == 0 ? random.below(1400) : tables + random.below(400);
            const Run run = abide_run({"--max-instructions", "10000",
                                       patched("whole", offset, std::string(1, static_cast<char>(random.next())))});
            INFO(offset, run.errors);
            CHECK((run.report.is_object() || run.status == 125));
            CHECK_FALSE(run.says("internal error"));
        }
        write_file("patched", whole.substr(0, whole.size() / 2));
        abide_run({"./patched"}).check_refused("truncated");
    }
}

} // namespace abide::test
