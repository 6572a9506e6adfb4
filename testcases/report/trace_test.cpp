#include "helpers/workspace.hpp"

namespace abide::test {

TEST_CASE("a trace of instructions shows what each changes") {
    const Workspace workspace;
    write_file("f.s", ".globl f\nf: mov w1, #-3\ncmp w1, #0\nfmov d2, #0.5\nmovi v3.16b, #1\nstrh w1, [sp, #-16]!\nadd "
                      "sp, sp, #16\nret\n");
    write_file("main.c", "void f(void);\nint main(void) {\n    f();\n}\n");
    const Run run = abide_run({"--trace", "instructions", "main.c", "f.s"});
    for (const char* words : {"main.c:3             | f();\nmain.c:3             bl ", "x1=0xfffffffd (-3)\nf.s:3 ",
                              "flags=N-C-\n", "d2=0.5\n", "v3=0x01010101010101010101010101010101\n", "]=0xfffd\n"}) {
        run.check_says(words);
    }
    CHECK_FALSE(run.says("libc"));
    CHECK_EQ(split_lines(abide_run({"--trace-in", "f", "main.c", "f.s"}).errors).size(), 7);
    abide_run({"--trace-in", "all", "main.c", "f.s"}).check_says("\nlibc.so.6+0x");
    abide_run({"--trace", "instructions", write_file("crash.s", ".globl main\nmain: mov x0, #0\nldr x0, [x0]\n")})
        .check_says(" faults\n");
}

TEST_CASE("a trace shows SVE's vectors, its predicates, and only the lanes that are stored") {
    const Workspace workspace;
    write_file("main.s",
               ".globl main\nmain: index z1.d, #1, #1\nptrue p2.d, vl1\nsub sp, sp, #32\nst1d {z1.d}, p2, [sp]\n"
               "add sp, sp, #32\nmov w0, #0\nret\n");
    const Run run = abide_run({"--trace", "instructions", "--cpu", "graviton3", "main.s"});
    run.check_says("z1=0x00000000000000040000000000000003_00000000000000020000000000000001\n");
    run.check_says("p2=0x00000001\n");
    run.check_says("]=0x0000000000000001\n");
}

TEST_CASE("a trace of calls uses the prototypes") {
    const Workspace workspace;
    write_file("main.c", R"(#include <stdio.h>
        struct big { long a, b, c; };
        double mix(const char* name, struct big big, float scale) { return big.c * scale; }
        int main(void) { printf("%s %.1f\n", "is", mix("x\n", (struct big){1, 2, -3}, 0.5f)); })");
    for (const char* target : {"linux", "macos"}) {
        const Run run = abide_run({"--trace", "calls", "--target", target, "main.c"});
        run.check_says(R"(-> mix(const char *name = "x\n", struct big big = {1, 2, -3}, float scale = 0.5))");
        run.check_says("<- mix = (double) -1.5\n");
        run.check_says(R"("is", (double) -1.5))");
    }
}

TEST_CASE("the statistics count as QEMU's own trace does") {
    const Workspace workspace;
    gcc("prog", {"-static", "-nostdlib", "-g", write_file("start.s", R"(.globl _start
        _start: mov x0, #10
            bl down
            mov x8, #93
            svc #0
        down: cbz x0, 1f
            stp x29, x30, [sp, #-32]!
            sub x0, x0, #1
            bl down
            ldp x29, x30, [sp], #32
        1:  ret
        )")});
    const std::string by_qemu(
        trimmed(shell("qemu-aarch64 -singlestep -d exec,nochain prog 2>&1 | grep -c Trace").output));
    CHECK_EQ(abide_run({"--stats", "prog"}).errors, text("instructions  function\n          62  down\n           4  "
                                                         "_start\n{:>12}  in all\ndeepest stack: 320 bytes, in down\n",
                                                         by_qemu));
    CHECK_EQ(shell("$ABIDE call " + in_repository("examples/add_seven/add_seven.s") +
                   " --proto 'long add_seven(long n)' --stats -- 1")
                 .errors,
             "instructions  function\n           2  add_seven\n           2  in all\ndeepest stack: 0 bytes\n");
}

TEST_CASE("output that a raw exit loses is pointed out") {
    const Workspace workspace;
    const std::string start = ".globl @main\n.p2align 2\n@main: stp x29, x30, [sp, #-16]!\nmov x29, sp\nadr x0, 1f\nbl "
                              "@puts\nmov x0, #0\n{}\n1: .asciz \"lost\"\n";
    const auto run = [&](const char* prefix, const std::string& ending) {
        return abide_run({write_file("main.s", replaced(replaced(start, "{}", ending), "@", prefix))});
    };
    run("", "mov x8, #93\nsvc #0")
        .check_says("5 bytes that printf or puts was given never reached the output\n  --> main.s:9");
    run("_", "mov x16, #1\nsvc #0x80")
        .check_says("5 bytes that printf or puts was given never reached the output\n  --> main.s:9");
    run("", "bl _exit").check_clean();
}

} // namespace abide::test
