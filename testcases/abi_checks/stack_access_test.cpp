#include "helpers/workspace.hpp"

namespace abide::test {

TEST_CASE("a misaligned sp is blamed on the instruction that made it so") {
    for (const int size : {8, 56, 120}) {
        check_marked(main_calling_f(text("str x30, [sp, #-16]!\nsub sp, sp, #{0} // <- sp-aligned-call\nbl getpid\nbl "
                                         "getppid\nadd sp, sp, #{0}\nldr x30, [sp], #16\nret",
                                         size)))
            .check_says(text("move sp by {} and not by {}", size + 8, size));
    }
    check_marked(main_calling_f("sub sp, sp, x0 // <- sp-aligned-access\nldr x1, [sp]\nadd sp, sp, x0\nret"));
    check_marked(main_calling_f("sub sp, sp, #8 // <- sp-aligned-access\nldr x1, [sp, #8]\nadd sp, sp, #8\nret"));
    check_marked(main_calling_f("stp x29, x30, [sp, #-24]! // <- sp-aligned-access\nldp x29, x30, [sp], #24\nret"));
}

TEST_CASE("a run of 8-byte pushes and pops is one finding") {
    check_marked(main_calling_f(R"(
        str x0, [sp, #-8]! // <- sp-aligned-access
        str x1, [sp, #-8]!
        str x2, [sp, #-8]!
        str x3, [sp, #-8]!
        cbz x0, 1f
    1:  ldr x3, [sp], #8
        ldr x2, [sp], #8
        ldr x1, [sp], #8
        ldr x0, [sp], #8
        ret)"));
}

TEST_CASE("what a callee does with a misaligned sp is no second finding, but its own misalignment is") {
    const std::string source = main_calling_f(R"(
        str x30, [sp, #-16]!
        sub sp, sp, #8 // <- sp-aligned-call
        bl g
        sub sp, sp, #8
        bl h
        add sp, sp, #16
        ldr x30, [sp], #16
        ret
        .globl g, h
    g:  stp x29, x30, [sp, #-16]!
        bl getpid
        ldp x29, x30, [sp], #16
        ret
    h:  sub sp, sp, #4 // <- sp-aligned-access
        str w0, [sp]
        add sp, sp, #4
        ret)");
    check_marked(source);
    check_marked(source, {"--check", "all", "--check-instructions", "all"});
    check_marked(source, {"--ldflags", "-static"});
}

TEST_CASE("sp may be odd where nothing uses it") {
    check_marked(main_calling_f("mov x15, x30\nsub sp, sp, #8\nbl 1f\nadd sp, sp, #8\nret x15\n1: ret"));
    check_marked(main_calling_f("sub sp, sp, #8\nmov x9, sp\nstr x0, [x9]\nprfm pldl1keep, [sp]\nadd sp, sp, #8\nret"));
}

TEST_CASE("a store below sp is found through any base") {
    for (const char* store : {"stur w0, [sp, #-4]", "stp q0, q1, [sp, #-32]", "mov x9, sp\nstrb w0, [x9, #-1]",
                              "mov x9, #-8\nstr x0, [sp, x9]", "sub x9, sp, #64\nst1 {v0.16b}, [x9]",
                              "sub x9, sp, #8\nstadd x0, [x9]", "str x0, [x29, #-8]"}) {
        check_marked(main_calling_f(text(".arch armv8.1-a\n{} // <- below-sp-write\nret", store)));
    }
}

TEST_CASE("a routine that forgets its frame is one finding") {
    check_marked(main_calling_f("str x0, [sp, #-8] // <- below-sp-write\nstr x1, [sp, #-16]\nldr x0, [sp, #-8]\nret"));
}

TEST_CASE("a push without its `!` is one finding") {
    check_marked(
        main_calling_f("stp x29, x30, [sp, #-16] // <- below-sp-write\nbl getpid\nldp x29, x30, [sp], #16\nret"))
        .check_says("`!`");
}

TEST_CASE("a slot may be used for something else once its register is restored") {
    check_marked(main_calling_f(R"(
        stp x30, x19, [sp, #-16]!
        mov x19, #1
        ldr x19, [sp, #8]
        add x0, sp, #8
        bl g
        ldr x30, [sp], #16
        ret
        .globl g
    g:  str xzr, [x0]
        ret)"));
}

TEST_CASE("a load below sp") {
    check_marked(main_calling_f("str x19, [sp, #-16]!\nadd sp, sp, #16\nldr x19, [sp, #-16] // <- below-sp-read\nret"));
    check_marked(
        main_calling_f("mov x15, x30\nbl 1f\nldr x0, [x0] // <- below-sp-read\nret x15\n1: sub x0, sp, #128\nret"));
}

TEST_CASE("write-back, and a block read that starts just below sp, are legal") {
    check_marked(main_calling_f("str q0, [sp, #-16]!\nldr q0, [sp], #16\nret"));
    check_marked(main_calling_f("mov x9, sp\nand x9, x9, #~63\nld1 {v0.16b-v3.16b}, [x9]\nret"));
}

TEST_CASE("a stack probe is only a note, unless it is read back") {
    const Workspace workspace;
    const Run probe = abide_run({write_file("probe.s", main_calling_f("sub x9, sp, #8192\nstr xzr, [x9]\nret"))});
    CHECK_EQ(probe.status, 0);
    CHECK_EQ(probe.report["findings"][0]["severity"], "note");
    CHECK_EQ(
        abide_run({write_file("data.s", main_calling_f("sub x9, sp, #8192\nstr xzr, [x9]\nldr x0, [x9]\nret"))}).status,
        86);
}

TEST_CASE("a store over a caller's saves is blamed, and the caller's restore is not") {
    check_marked(main_calling_f("str x0, [sp, #8] // <- saved-slot-overwrite\nret"))
        .check_says("the x30 that main saved");
    check_marked(main_calling_f("strb w0, [sp, #31] // <- saved-slot-overwrite\nret"))
        .check_says("the x20 that main saved");
    check_marked(main_calling_f("str q0, [x29, #48] // <- saved-slot-overwrite\nret")).check_says("d8 and d9");
    check_marked(main_calling_f(
        "mov x9, sp\n1: str x0, [x9], #8 // <- saved-slot-overwrite\nsubs x0, x0, #1\nb.ne 1b\nstr x0, [x9]\nret"));
}

TEST_CASE("a slot whose register has not been changed is reported when it is loaded") {
    check_marked(main_calling_f(R"(
        stp x19, x30, [sp, #-16]!
        bl g
        ldp x19, x30, [sp], #16
        ret
        .globl g
    g:  str x0, [sp] // <- saved-slot-overwrite
        ret)"))
        .check_says("g overwrites the x19 that f saved");
}

TEST_CASE("main's caller is in the C library, and is protected too") {
    check_marked(".globl main\nmain: sub sp, sp, #16\nstr x0, [sp, #16] // <- saved-slot-overwrite\nadd sp, sp, "
                 "#16\nmov w0, #0\nret\n");
}

TEST_CASE("a compiled caller's buffer may be filled, and not overrun") {
    const Workspace workspace;
    write_file("main.c", "void fill(char*, long); int main(int argc, char** argv) { char b[32]; fill(b, argc > 1 ? 64 "
                         ": 32); return b[0]; }");
    write_file("fill.s", ".globl fill\nfill: strb wzr, [x0], #1\nsubs x1, x1, #1\nb.ne fill\nret\n");
    for (const char* compiler : {"aarch64-linux-gnu-gcc", "clang-19"}) {
        const Words build{"--cc", compiler, "--cflags", "-O2 -fno-stack-protector", "main.c", "fill.s"};
        abide_run(build).check_clean();
        const Run run = abide_run(build + Words{"--", "overrun"});
        REQUIRE_EQ(run.report["findings"].size(), 1);
        CHECK_EQ(run.report["findings"][0]["rule"], "saved-slot-overwrite");
        CHECK_EQ(run.report["findings"][0]["file"], "fill.s");
    }
}

TEST_CASE("stack arguments, and a slot that has been popped, belong to the callee") {
    check_marked(main_calling_f(R"(
        stp x29, x30, [sp, #-16]!
        str x19, [sp, #-16]!
        mov x19, #1
        ldr x19, [sp], #16
        sub sp, sp, #16
        bl g
        add sp, sp, #16
        ldp x29, x30, [sp], #16
        ret
        .globl g
    g:  stp x0, x0, [sp]
        ret)"));
}

} // namespace abide::test
