// What a student meets between two saves.
#include "helpers/macos.hpp"

namespace abide::test {

TEST_CASE("--watch runs again on each save, also in place of a run that never ends") {
    // Each `wait_for` reads on until abide or the guest has said those words.
    const Workspace workspace;
    const Run run = shell(
        R"(save() { printf 'int puts(const char*), fflush(void*);\nint main(void) { %s }' "$1" >.new && mv .new main.c; }
        wait_for() { while read -r line <&3; do [[ $line == *"$1"* ]] && echo "$1" && return; done; }
        save 'return 3;'; mkfifo said; $ABIDE run --watch main.c --json report.json >said 2>&1 &
        exec 3<said; wait_for 'status 3'
        save 'puts("looping"); fflush(0); for (;;);'; wait_for looping
        save 'return 5;'; wait_for 'status 5'; kill $!)");
    CHECK_EQ(run.output, "status 3\nlooping\nstatus 5\n");
}

TEST_CASE("--editor writes a finding as a compiler writes an error") {
    const Workspace workspace;
    const Run run = abide_run({"--editor", write_file("f.s", main_calling_f("\tmov\tx23, #0x77\nret"))});
    CHECK(run.errors.starts_with(
        "f.s:25:6: error: f overwrites x23 and returns without restoring it [callee-saved-gpr]\n"));
    run.check_says("f.s:25:6: note: fix: ");
    abide_run({"--editor", write_file("f.s", main_calling_f("ldr x0, [x0]\nret"))})
        .check_says("f.s:25:5: error: f loads from 0x5 [crash[SIGSEGV]]");
}

TEST_CASE("a source in another dialect, or from slides, is refused by name") {
    const Workspace workspace;
    for (const auto& [source, name] : {std::pair("main: stmfd sp!, {r4, lr}\n", "32-bit Arm"),
                                       {"f: add r0, r1, r2 @ sum\n  bx lr\n", "32-bit Arm"},
                                       {"main:\n  movl $1, %eax\n  ret\n", "x86"},
                                       {"f: xor eax, eax\n", "x86"},
                                       {"f: SUBI SP, SP, #16\n", "LEGv8"},
                                       {"f: addi sp, sp, -16\n", "RISC-V"},
                                       {"TEXT \u00b7f(SB), $0\n  RET\n", "Go's"},
                                       {"f: ret ; all done\n", "begin each comment with //"},
                                       {".asciz \u201chi\u201d\n", "curly quotes"},
                                       {"f: str x0, [sp, #\u201316]!\n", "minus sign"}}) {
        abide_run({write_file("f.s", source)}).check_refused(name);
    }
    abide_run({write_file("f.s", "f: nop; nop // like \u201cpush {lr}\u201d\nmvo x0, #1\n")})
        .check_refused("correct the lines");
}

TEST_CASE("a source for macOS with a plain main is told both cures, and both work") {
    const Workspace workspace;
    write_file("f.s", ".globl main\n.p2align 2\nmain: adrp x0, value@PAGE\nmov w0, #0\nret\n.data\nvalue: .word 0\n");
    const Run run = abide_run({"f.s"});
    run.check_refused("write `.globl _main`");
    run.check_says("--ldflags '-e main'");
    abide_run({"f.s", "--ldflags", "-e main"}).check_clean();
}

TEST_CASE("an address that is finished in a w register runs, or is blamed at its line") {
    const Workspace workspace;
    const std::string data = ".data\nwords: .asciz \"hi\"";
    write_file("f.s", main_calling_f(enter + "adrp x0, words\nadd w0, w0, :lo12:words\nbl puts\n" + leave + data));
    CHECK_EQ(abide_run({"f.s"}).output, "hi\n");
    write_file("mac.s", apple_main_calling_f(enter + "adrp x0, words@PAGE\nadd w0, w0, words@PAGEOFF\nbl _puts\n" +
                                             leave + data));
    abide_run({"mac.s"}).check_refused("mac.s:28:");
    const Run run = abide_run({gcc("./slid", {"-g", "f.s"})});
    run.check_says("keeps only the low half");
    CHECK_EQ(run.report["outcome"]["line"], 28);
}

} // namespace abide::test
