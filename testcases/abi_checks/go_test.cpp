#include "helpers/workspace.hpp"

namespace abide::test {
namespace {

Run go(const std::string& words, const std::string& variables = "") {
    return shell(text("GOARCH=arm64 GOTOOLCHAIN=local GOPROXY=off GOFLAGS=-buildvcs=false {} '{}' {}", variables,
                      in_repository(".deps/go/bin/go"), words));
}

struct GoCase {
    std::string signature; ///< Its arguments are called with 2 and 40.
    std::string frame;
    std::string body; ///< `// <- rule` marks the line of a finding.
};

/// Puts all the routines in one program, since building takes the time, and runs each alone.
void check_go_cases(const std::vector<GoCase>& cases, const std::string& flags = "",
                    const std::string& variables = "") {
    std::string source = "package main\nimport (\"os\"; \"runtime\")\n"
                         "func grow(n int) int { var a [100]int; a[n%100] = n; if n == 0 { runtime.GC(); return 0 }; "
                         "return grow(n-1) + a[7] }\n"
                         "func deep() { grow(500) }\nvar table = map[string]func(){}\n"
                         "func main() { defer func() { recover() }(); table[os.Args[1]]() }\n";
    std::string assembly =
        "#include \"textflag.h\"\n#include \"funcdata.h\"\nTEXT twice<>(SB), NOSPLIT, $0\nADD R5, R5, R5\nRET\n";
    std::vector<std::size_t> first_lines;
    for (const GoCase& each : cases) {
        source += text("func f{0}{1}\nfunc init() {{ table[\"{0}\"] = func() {{ println(f{0}(2, 40)) }} }}\n",
                       first_lines.size(), each.signature);
        assembly += text("TEXT ·f{}(SB), {}\n", first_lines.size(), each.frame);
        first_lines.push_back(split_lines(assembly).size() + 1);
        assembly += each.body + "\n";
    }
    write_file("go.mod", "module cases\n");
    write_file("main.go", source);
    write_file("f_arm64.s", assembly);
    go("build -o prog " + flags, variables).check_clean();
    for (std::size_t index = 0; index < cases.size(); ++index) {
        const std::string& body = cases[index].body;
        const Run run = abide_run({"--timeout", "60", "./prog", std::to_string(index)});
        INFO(body, "\n", run.errors);
        const std::size_t mark = body.find("// <- ");
        REQUIRE_EQ(run.report["findings"].size(), mark == std::string::npos ? 0 : 1);
        if (mark == std::string::npos) {
            CHECK_EQ(run.status, 0);
            // On macOS the runtime's calls to libSystem count too.
            CHECK((run.report["checked"]["calls"] == 1 || variables == "GOOS=darwin"));
            continue;
        }
        const auto& finding = run.report["findings"][0];
        CHECK_EQ(run.status, 86);
        CHECK_EQ(finding["rule"], split_lines(std::string_view(body).substr(mark + 6)).front());
        CHECK(finding["file"].get<std::string>().ends_with("f_arm64.s"));
        CHECK_EQ(finding["line"], first_lines[index] + split_lines(std::string_view(body).substr(0, mark)).size() - 1);
    }
}

const std::string two_ints = "(a, b int) int";
const std::string leaf = "NOSPLIT, $0-24";
const std::string adds = "MOVD a+0(FP), R0\nMOVD b+8(FP), R1\nADD R1, R0\nMOVD R0, ret+16(FP)\n";

} // namespace

TEST_CASE("the Go example runs, and is tested, under abide") {
    const Workspace workspace;
    const std::string folder = in_repository("examples/go");
    const Run run = go(text("-C '{}' run -exec \"$ABIDE\" .", folder));
    run.check_clean();
    CHECK_EQ(run.output, "42\n");
    go(text("-C '{}' test -count=1 -exec \"$ABIDE\" .", folder)).check_clean();

    std::filesystem::copy(folder, ".");
    write_file("add_arm64.s", replaced(read_file("add_arm64.s"), "R1", "R18_PLATFORM"));
    const Run broken = go("test -exec \"$ABIDE\" .");
    CHECK_EQ(broken.status, 1);
    CHECK_NE(broken.output.find("--> add_arm64.s:6"), std::string::npos);
}

TEST_CASE("Go assembly is held to Go's rules") {
    const Workspace workspace;
    const std::vector<GoCase> cases{
        {two_ints, leaf, adds + "MOVD $1, g // <- callee-saved-gpr\nRET"},
        {two_ints, leaf, adds + "MOVD $1, R18_PLATFORM // <- platform-register\nRET"},
        {two_ints, leaf, adds + "MOVD $0, R29 // <- frame-pointer-restored\nRET"},
        {two_ints, leaf, adds + "SUB $16, RSP // <- sp-restored\nRET"},
        {two_ints, leaf, adds + "MOVD $8, R30 // <- return-address\nRET"},
        {two_ints, leaf, adds + "MOVD R0, ret+24(FP) // <- caller-frame-write\nRET"},
        {two_ints, leaf, adds + "MOVD c+24(FP), R2 // <- argument-placement\nRET"},
        {two_ints, leaf, adds + "MOVD R0, (RSP) // <- saved-slot-overwrite\nRET"},
        {two_ints, leaf, "MOVD a+0(FP), R0\nRET // <- result-set"},
        {two_ints, leaf, "MOVD a+0(FP), R0\nMOVW R0, ret+16(FP) // <- result-set\nRET"},
        {"(a, b int) (int, bool)", "NOSPLIT, $0-25", adds + "RET // <- result-set"},
        {two_ints, leaf, "MOVD a+0(FP), R0\nADD R1, R0 // <- unpassed-register-use\nMOVD R0, ret+16(FP)\nRET"},
        {two_ints, leaf, adds + "BEQ 1(PC) // <- flags-across-call\nRET"},
        {"(a int32, b int) int", leaf,
         "MOVD a+0(FP), R0 // <- narrow-argument-bits\nCMP $2, R0\nCSET EQ, R0\nMOVD R0, ret+16(FP)\nRET"},
        {two_ints, "$16-24",
         "NO_LOCAL_POINTERS\nMOVD a+0(FP), R19\nCALL ·deep(SB)\nMOVD R19, ret+16(FP) // <- caller-saved-use\nRET"},
        {two_ints, "$16-24",
         "NO_LOCAL_POINTERS\nCALL ·deep(SB)\n" + adds + "MOVD $1, R18_PLATFORM // <- platform-register\nRET"},

        {two_ints, leaf, adds + "MOVD $1, R19\nFMOVD R0, F8\nRET"},
        {two_ints, leaf, "MOVD R18_PLATFORM, R3\nMOVD $1, R18_PLATFORM\n" + adds + "MOVD R3, R18_PLATFORM\nRET"},
        {two_ints, "$16-24", "NO_LOCAL_POINTERS\nCALL ·deep(SB)\n" + adds + "RET"},
        {two_ints, "$65536-24", "NO_LOCAL_POINTERS\nMOVD ZR, t-8(SP)\n" + adds + "RET"},
        {two_ints, "NOSPLIT, $0-24", "MOVD a+0(FP), R5\nCALL twice<>(SB)\nMOVD R5, ret+16(FP)\nRET"},
        {two_ints, leaf, "MOVD $ret+16(FP), R2\nMOVD ZR, (R2)\nRET"},
        {two_ints, leaf, "MOVD a+0(FP), R0\nMOVD (R0), R0\nRET"},
        {two_ints, leaf,
         "VEOR V1.B16, V1.B16, V1.B16\nMOVD a+0(FP), R0\nVMOV R0, V2.D[0]\nVADD V1.D2, V2.D2, V2.D2\nFMOVD F2, "
         "ret+16(FP)\nRET"},
        {"(a, b int8) bool", "NOSPLIT, $0-9", "MOVB b+1(FP), R0\nAND $1, R0\nMOVB R0, ret+8(FP)\nRET"},
    };
    check_go_cases(cases);
    check_go_cases(cases, "-buildmode=pie -ldflags='-s -w'");
}

TEST_CASE("with cgo, C code is held to C's rules") {
    const Workspace workspace;
    write_file("go.mod", "module cases\n");
    write_file("main.go", R"(package main
// long twice(long); void broken(void);
import "C"
import ("os"; "runtime")
//export inner
func inner(n C.long) C.long { runtime.GC(); if n == 0 { return 1 }; return C.twice(n - 1) }
func main() { if len(os.Args) > 1 { C.broken() }; println(C.twice(3)) })");
    write_file("twice.c", "long inner(long);\nlong twice(long n) { return inner(n) + inner(n); }\n");
    write_file("broken.S", ".globl broken\nbroken: fmov d8, #1.0\nret\n");
    go("build -o prog", "CGO_ENABLED=1 CC=aarch64-linux-gnu-gcc").check_clean();
    const Run run = abide_run({"--check", "all", "./prog"});
    CHECK_EQ(run.errors, "16\n");
    CHECK_EQ(run.status, 0);
    CHECK_EQ(abide_run({"./prog", "broken"}).report["findings"][0]["rule"], "callee-saved-fpr");
}

TEST_CASE("Go assembly that C calls is held to C's rules") {
    const Workspace workspace;
    write_file("go.mod", "module cases\n");
    write_file("callbacks/callbacks.go", "package callbacks\nvar Table [2]uintptr\nvar counter int\n");
    write_file("callbacks/callbacks_arm64.s", R"(#include "textflag.h"
        TEXT right<>(SB), NOSPLIT, $0
        MOVD R27, R9
        MOVD ·counter(SB), R0
        MOVD R9, R27
        RET
        TEXT wrong<>(SB), NOSPLIT, $0
        MOVD ·counter(SB), R0
        RET
        DATA ·Table+0(SB)/8, $right<>(SB)
        DATA ·Table+8(SB)/8, $wrong<>(SB)
        GLOBL ·Table(SB), NOPTR, $16
        )");
    write_file("main.go", R"(package main
// long call(unsigned long f) { return ((long (*)(void))f)() + 1; }
import "C"
import ("os"; "cases/callbacks")
func main() { println(C.call(C.ulong(callbacks.Table[len(os.Args) - 1]))) })");
    go("build -o prog", "CGO_ENABLED=1 CC=aarch64-linux-gnu-gcc").check_clean();
    CHECK_EQ(abide_run({"./prog"}).errors, "1\n");
    const Run run = abide_run({"./prog", "wrong"});
    REQUIRE_EQ(run.report["findings"].size(), 1);
    CHECK_EQ(run.report["findings"][0]["rule"], "callee-saved-gpr");
    CHECK_EQ(run.report["findings"][0]["line"], 8);
    run.check_says("Go's assembler uses R27 by itself");
}

TEST_CASE("Go's rules hold in a program for macOS") {
    const Workspace workspace;
    check_go_cases({{two_ints, leaf, adds + "RET"},
                    {two_ints, leaf, adds + "MOVD $1, R18_PLATFORM // <- platform-register\nRET"},
                    {two_ints, leaf, "MOVD R5, ret+16(FP) // <- unpassed-register-use\nRET"}},
                   "", "GOOS=darwin");
}

} // namespace abide::test
