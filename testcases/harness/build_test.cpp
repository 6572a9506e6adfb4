// Sources as people really write and save them.
#include "helpers/workspace.hpp"

namespace abide::test {
namespace {

constexpr const char* textbook = R"(        .data
message: .asciz "hi"
        .text
        .GLOBAL main
main:   STP X29, X30, [SP, #-16]!
        LDR X0, =message
        BL puts
        MOV W0, #0
        LDP X29, X30, [SP], #16
        RET
)";

void check_prints_hi(const Words& inputs) {
    for (const char* compiler : {"aarch64-linux-gnu-gcc", "clang-19"}) {
        INFO(compiler, " ", join(inputs, " "));
        const Run run = abide_run(Words{"--cc", compiler} + inputs);
        run.check_clean();
        CHECK_EQ(run.output, "hi\n");
    }
}

} // namespace

TEST_CASE("text relocations, and code that links only without PIE") {
    const Workspace workspace;
    check_prints_hi({write_file("textbook.s", textbook)});
    check_prints_hi({write_file("short.s", replaced(textbook, "LDR X0", "LDR W0"))});
    check_prints_hi({write_file(
        "movz.s", replaced(textbook, "LDR X0, =message", "movz x0, #:abs_g1:message\nmovk x0, #:abs_g0_nc:message"))});
    check_prints_hi(
        {write_file("table.s", replaced(textbook, "LDR X0, =message",
                                        "ldr w0, pointer\n.data\n.p2align 2\npointer: .word message\n.text"))});
    check_prints_hi(
        {write_file("direct.s", replaced(textbook, "BL puts", "adrp x9, puts\nadd x9, x9, :lo12:puts\nblr x9"))});
}

TEST_CASE("a _start of one's own, with and without the C library") {
    const Workspace workspace;
    const std::string start = ".data\nhi: .asciz \"hi\\n\"\n.text\n.globl _start\n_start:\n";
    check_prints_hi({write_file(
        "bare.s",
        start + "mov x0, #1\nldr x1, =hi\nmov x2, #3\nmov x8, #64\nsvc #0\nmov x0, #0\nmov x8, #93\nsvc #0\n")});
    check_prints_hi({write_file("libc.s", start + "ldr x0, =hi\nbl printf\nmov x0, #0\nbl exit\n")});
}

TEST_CASE("several files, objects, archives, includes and macros") {
    const Workspace workspace;
    write_file("lab/code.s", replaced(textbook, "message: .asciz \"hi\"", ".include \"defs.inc\""));
    write_file("lab/defs.inc", ".equ unused, 1\n");
    write_file("data.s", ".data\n.globl message\nmessage: .asciz \"hi\"\n");
    check_prints_hi({"lab/code.s", "data.s"});
    tool({"aarch64-linux-gnu-ar", "rcs", "libdata.a", gcc("data.o", {"-c", "data.s"})});
    check_prints_hi({"lab/code.s", "libdata.a"});
    check_prints_hi({"data.o", "lab/code.s"});
    write_file("include/word.h", "#define WORD \"h\" SECOND\n");
    write_file("main.c", "#include <word.h>\n#include <math.h>\n#include <stdio.h>\nint main(int n, char** v) { "
                         "puts(WORD); return cos(n - 1) != ONE; }");
    check_prints_hi({"main.c", "-I", "include", "-DSECOND=\"i\"", "--cflags", "-O1 -DONE=1"});
    check_prints_hi({write_file("main.cpp", "#include <iostream>\nint main() { std::cout << \"hi\\n\"; }")});
    check_prints_hi({write_file("macro.S", "#define SHOW puts\n" + replaced(textbook, "BL puts", "BL SHOW"))});
}

TEST_CASE("m4 expands .asm files, and findings keep their lines") {
    const Workspace workspace;
    write_file("lab.asm", "define(total, x19)\ndefine(`twice', `nop\nnop')\n.globl main\nmain: twice\nadd total, "
                          "total, #1\nmov w0, #0\nret\n");
    const Run run = abide_run({"lab.asm"});
    CHECK_EQ(run.report["findings"][0]["file"], "lab.asm");
    CHECK_EQ(run.report["findings"][0]["line"], 6);
    abide_run({write_file("endless.asm", "define(count, count)\ncount\n")}).check_refused("m4 does not finish");
}

TEST_CASE("a source gives the same finding however it was saved or named") {
    const Workspace workspace;
    const std::string clean = "// caf\xc3\xa9\n.globl main\nmain: mov w0, #0\nadd x19, x19, #1\nret\n";
    const auto files = std::to_array<std::pair<std::string, std::string>>(
        {{"bom.s", "\xef\xbb\xbf" + clean},
         {"bom.S", "\xef\xbb\xbf" + clean},
         {"crlf.s", replaced(clean, "\n", "\r\n")},
         {"crlf.S", replaced(clean, "\n", "\r\n")},
         {"cr.s", replaced(clean, "\n", "\r")},
         {"latin.s", replaced(clean, "\xc3\xa9", "\xe9")},
         {"unfinished.s", clean.substr(0, clean.size() - 1)},
         {"mes \xc3\xa9l\xc3\xa8ves/un; $(deux).s", "\xef\xbb\xbf" + clean},
         {"-dash.s", clean}});
    for (const auto& [name, contents] : files) {
        for (const char* compiler : {"aarch64-linux-gnu-gcc", "clang-19"}) {
            const Run run = abide_run({"--cc", compiler, "--", write_file(name, contents)});
            INFO(name, " ", run.errors);
            CHECK(run.errors.starts_with("error[callee-saved-gpr]"));
            CHECK_EQ(run.report["findings"][0]["file"], name);
            run.check_says("   4 | add x19, x19, #1\n");
        }
    }
    abide_run({write_file("wide.s", std::string("\xff\xfer\0e\0t\0", 8))})
        .check_refused("wide.s: holds NUL bytes, so it is UTF-16");
}

TEST_CASE("a build error shows the tool's words, the file and what to do") {
    const Workspace workspace;
    const Run typo = abide_run({write_file("typo.s", "\xef\xbb\xbf.globl main\nmain: mvo x0, #1\n")});
    typo.check_refused("typo.s: the assembler refused it");
    typo.check_says("typo.s:2: Error: unknown mnemonic");
    CHECK(typo.report.is_null());
    abide_run({write_file("typo.c", "int main( {")}).check_refused("typo.c: the compiler refused it");
    abide_run({write_file("local.s", "main: ret\n")}).check_refused("add `.globl main`");
    abide_run({write_file("routine.s", ".globl f\nf: ret\n")}).check_refused("no input defines main or _start");
    const Run missing = abide_run({write_file("missing.s", ".globl main\nmain: b nowhere\n")});
    missing.check_refused("missing.s: the linker refused");
    missing.check_says("undefined reference to `nowhere'");
    abide_run({"missing.s", "missing.s"}).check_refused("two inputs define");
    abide_run({"--ldflags", "-c", "missing.s"}).check_refused("made no program");
    abide_run({write_file("empty.s", "")}).check_refused("empty.s: the file is empty");
    abide_run({"routine.s", "absent.c"}).check_refused("absent.c: No such file");
    abide_run({"routine.s", "42"}).check_refused("after --");
    tool({"g++", "-c", write_file("host.cpp", "int main() {}")});
    abide_run({"routine.s", "host.o"}).check_refused("host.o: x86-64 object, not AArch64");
    abide_run({"--cc", "g++", "routine.s"}).check_refused("not AArch64");
    shell("PATH=/nowhere $ABIDE run routine.s").check_refused("gcc-aarch64-linux-gnu");
}

TEST_CASE("a linked program needs no toolchain, and a build leaves nothing behind") {
    const Workspace workspace;
    gcc("prog.s", {write_file("textbook.s", textbook)});
    CHECK_EQ(shell("PATH=/nowhere $ABIDE run prog.s").output, "hi\n");
    write_file("crash.s", ".globl main\nmain: udf #0\n");
    CHECK_EQ(shell("mkdir t && TMPDIR=t $ABIDE run textbook.s && { TMPDIR=t $ABIDE run crash.s; ls -A t; }").output,
             "hi\n");
}

TEST_CASE("a signal during the build ends the compiler and its children, and leaves no folder") {
    // The compiler's child holds a pipe open, so the shell goes on only once that child has ended.
    const Workspace workspace;
    write_file("slow-gcc", "#!/bin/sh\ncase \"$*\" in *main.c*) sleep 600 >pipe & wait;; esac\n"
                           "exec aarch64-linux-gnu-gcc \"$@\"\n");
    write_file("main.c", "int main(void) { return 0; }");
    for (const auto& [name, status] : {std::pair("TERM", "143\n"), {"HUP", "129\n"}}) {
        const Run run =
            shell(text("chmod +x slow-gcc; mkfifo pipe; mkdir t; TMPDIR=t $ABIDE run --cc ./slow-gcc main.c & "
                       "exec 3<pipe; kill -{} $!; wait $!; echo $?; cat <&3; ls -A t; rm -r t pipe",
                       name));
        CHECK_EQ(run.output, status);
    }
}

} // namespace abide::test
