#include "helpers/workspace.hpp"

namespace abide::test {

TEST_CASE("a call that overwrites an unsaved x30 is blamed, and the run ends") {
    const Run run = check_marked(main_calling_f("bl getpid // <- return-address\nret"));
    run.check_says("f loses its return address");
    CHECK_EQ(run.report["outcome"]["kind"], "finding");
    check_marked(main_calling_f("adr x9, 1f\nblr x9 // <- return-address\nbr x30\n1: ret"));
    check_marked(main_calling_f("bl getpid // <- return-address\nb getppid"));
    check_marked(main_calling_f("cbz x0, 1f\nsub x0, x0, #1\nbl f // <- return-address\n1: ret"));
    check_marked(".globl main\nmain: bl getpid // <- return-address\nmov w0, #0\nret\n", {"--ldflags", "-static"});
}

TEST_CASE("a local routine that loses x30 is stopped too, where it would loop for ever") {
    check_marked(
        main_calling_f("str x30, [sp, #-16]!\nbl 1f\nldr x30, [sp], #16\nret\n1: bl getpid // <- return-address\nret"));
}

TEST_CASE("x30 that is saved and not reloaded, or saved too late") {
    check_marked(main_calling_f("str x30, [sp, #-16]!\nbl getpid // <- return-address\nadd sp, sp, #16\nret"))
        .check_says("without reloading x30");
    check_marked(
        main_calling_f("bl getpid // <- return-address\nstr x30, [sp, #-16]!\nbl getppid\nldr x30, [sp], #16\nret"));
}

TEST_CASE("x30 used as a variable") {
    check_marked(main_calling_f("mov x30, #0 // <- return-address\nret"));
    check_marked(main_calling_f("add x30, x30, #4 // <- return-address\nret"));
    check_marked(main_calling_f("add x30, x30, #2 // <- return-address\nret"));
    check_marked(main_calling_f("adr x30, 1f // <- return-address\nret\n1: b exit"));
    check_marked(main_calling_f("mov x9, x0\nret x9 // <- return-address"));
}

TEST_CASE("a faulty restore of x30") {
    check_marked(main_calling_f("stp x29, x30, [sp, #-16]!\nldp x30, x29, [sp], #16 // <- return-address\nret"));
    check_marked(main_calling_f("str w30, [sp, #-16]! // <- return-address\nldr w30, [sp], #16\nret"))
        .check_says("only half");
    check_marked(main_calling_f(R"(
        stp x29, x30, [sp, #-16]!
        sub sp, sp, #32
        stp xzr, xzr, [sp]
        ldp x29, x30, [sp], #16 // <- return-address
        ret)"))
        .check_says("sp is 32 bytes lower");
    check_marked(main_calling_f(R"(
        stp x29, x30, [sp, #-16]!
        mov x29, sp
        str w0, [x29, #12] // <- return-address
        ldp x29, x30, [sp], #16
        ret)"))
        .check_says("this store hits the saved x30");
}

TEST_CASE("an epilogue with no prologue returns for the caller, and is not let through") {
    check_marked(main_calling_f("ldp x29, x30, [sp], #64 // <- return-address\nret")).check_says("never saved it");
}

TEST_CASE("the cause of a wrong return is named where it lies elsewhere") {
    check_marked(main_calling_f("str x30, [sp, #-16]!\nldr x30, [sp], #16\nbl getpid // <- return-address\nret"))
        .check_says("after it has restored x30");
    check_marked(main_calling_f(R"(
        str x30, [sp, #-16]!
        bl helper
        ldr x30, [sp], #16
        ret
    helper: stp xzr, xzr, [sp, #-16]!
        ret // <- return-address)"))
        .check_says("helper returns with sp changed");
    check_marked(
        main_calling_f("stp x29, x30, [sp, #-16]!\nmov sp, x29\nldp x29, x30, [sp], #16 // <- return-address\nret"))
        .check_says("add `mov x29, sp`");
    check_marked(
        main_calling_f("str x30, [sp, #-16]!\nbl done // <- return-address\nnop\ndone: ldr x30, [sp], #16\nret"),
        {"--strict"})
        .check_says("write `b`");
    check_marked(main_calling_f("mov x29, #4\nmov sp, x29 // <- sp-in-bounds\nldp x29, x30, [sp], #16\nret"));
}

TEST_CASE("a callee's unrelated break does not hide a wrong return") {
    check_marked(main_calling_f(
        "bl g\nmov x30, #0 // <- return-address\nret\n.globl g\ng: fmov d8, x0 // <- callee-saved-fpr\nret"));
    check_marked(main_calling_f("mov x19, x30\nbl g\nret x19\n.globl g\ng: mov x19, #0 // <- callee-saved-gpr\nret"));
}

TEST_CASE("a buffer that the C library overruns is found at the restore") {
    check_marked(main_calling_f(R"(
        stp x29, x30, [sp, #-16]!
        sub sp, sp, #16
        mov x0, sp
        mov w1, #0x41
        mov x2, #32
        bl memset
        add sp, sp, #16
        ldp x29, x30, [sp], #16 // <- return-address
        ret)"))
        .check_says("the slot has changed since the save");
}

TEST_CASE("recursion without end, and other ways out of the stack") {
    check_marked(main_calling_f("stp x29, x30, [sp, #-16]!\nbl f // <- sp-in-bounds"))
        .check_says("the recursion in f overflows the stack");
    check_marked(main_calling_f("1: str x0, [sp, #-16]! // <- sp-in-bounds\nb 1b"));
    check_marked(main_calling_f("1: ldr x0, [sp], #16 // <- sp-in-bounds\nb 1b"));
    check_marked(
        main_calling_f("mov x9, #1 << 30\nsub sp, sp, x9 // <- sp-in-bounds\nstr x0, [sp]\nadd sp, sp, x9\nret"));
    check_marked(main_calling_f("mov x9, #1 << 30\nsub sp, sp, x9 // <- sp-in-bounds\nbl getpid"));
    check_marked(main_calling_f("mov x9, #16\nmov sp, x9 // <- sp-in-bounds\nstr x0, [sp]"));
    // The access that faults is the C library's.
    check_marked(main_calling_f("stp x29, x30, [sp, #-64]!\nadd x0, sp, #16\nmov x1, #8\nadr x2, 1f\nbl snprintf\nbl f "
                                "// <- sp-in-bounds\n1: .asciz \"x\""));
}

TEST_CASE("a wrong return after a variable-length array does not pass for longjmp") {
    check_marked(
        main_calling_f("stp x29, x30, [sp, #-32]!\nmov x29, sp\nadr x9, 2f\nstr x9, [sp, #16]\nmov x9, sp\nb 1f\n"
                       "1: mov sp, x9\nb 1f\n1: mov sp, x29\nldr x29, [sp]\n"
                       "ldr x30, [sp, #16] // <- return-address\nadd sp, sp, #32\nret\nbl getpid\n2: bl _exit"));
}

TEST_CASE("`blr x30` is a return") {
    check_marked(main_calling_f("blr x30"));
    check_marked(main_calling_f("mov x19, #1 // <- callee-saved-gpr\nblr x30"));
}

} // namespace abide::test
