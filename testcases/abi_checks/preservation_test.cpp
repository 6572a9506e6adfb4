#include "helpers/workspace.hpp"

namespace abide::test {

TEST_CASE("every callee-saved register is watched, and no other") {
    for (int number = 15; number <= 28; ++number) {
        const std::string mark = number >= 19 ? " // <- callee-saved-gpr" : "";
        check_marked(main_calling_f(text("add x{0}, x{0}, #1{1}\nret", number, mark)));
    }
    for (const int number : {7, 8, 11, 15, 16}) {
        check_marked(main_calling_f(text("mvn v{0}.16b, v{0}.16b{1}\nret", number,
                                         number >= 8 && number <= 15 ? " // <- callee-saved-fpr" : "")));
    }
}

TEST_CASE("the writer is found whatever kind of instruction it is") {
    for (const char* instruction : {"ldr x19, [x1]", "ldr x2, [x1], #8\nldp x3, x20, [x1]", "ldadd x0, x21, [x1]",
                                    "swp x0, x19, [x1]", "fmov x19, d0", "umov w20, v0.b[1]", "mrs x19, tpidr_el0",
                                    "movk x19, #1, lsl #48", "stxr w19, x0, [x1]", "adr x21, f"}) {
        check_marked(main_calling_f(text(".arch armv8.2-a\nadrp x1, b\nadd x1, x1, :lo12:b\n{} // <- "
                                         "callee-saved-gpr\nret\n.bss\n.p2align 4\nb: .skip 64",
                                         instruction)));
    }
    for (const char* instruction : {"ld1 {v7.16b-v10.16b}, [x1]", "ld1 {v9.b}[3], [x1]", "fcvt s8, d9",
                                    "aese v8.16b, v0.16b", "ld2r {v7.4s, v8.4s}, [x1]"}) {
        check_marked(main_calling_f(text(
            ".arch armv8-a+crypto\nadr x1, ones\n{} // <- callee-saved-fpr\nret\nones: .fill 64, 1, 1", instruction)));
    }
}

TEST_CASE("a register that is never saved is blamed on its first write, once") {
    const Run run = check_marked(main_calling_f(R"(
        mov x19, #0 // <- callee-saved-gpr
    1:  add x19, x19, x0
        subs x0, x0, #1
        b.ne 1b
        ret)"));
    run.check_says("f overwrites x19 and returns without restoring it");
    run.check_says("held 0xffffffffffffffed when f was called");
    run.check_says("with x19 = 0xf\n");
    run.check_says("called from main (case.s:17)");
}

TEST_CASE("a callee's own save and restore do not take the blame") {
    check_marked(main_calling_f(R"(
        str x30, [sp, #-16]!
        mov x19, #1 // <- callee-saved-gpr
        bl g
        ldr x30, [sp], #16
        ret
        .globl g
    g:  str x19, [sp, #-16]!
        mov x19, #2
        ldr x19, [sp], #16
        ret)"));
}

TEST_CASE("two instructions are two findings, and one instruction is one") {
    check_marked(main_calling_f("mov x19, #1 // <- callee-saved-gpr\nfmov d9, x0 // <- callee-saved-fpr\nret"));
    check_marked(main_calling_f("ldp x19, x20, [sp] // <- callee-saved-gpr\nret")).check_says("x19 and x20");
}

TEST_CASE("a break deep down is not reported again by the routines above") {
    check_marked(main_calling_f(R"(
        stp x29, x30, [sp, #-16]!
        cbz x0, 1f
        sub x0, x0, #1
        bl f
        b 2f
    1:  bl g
    2:  ldp x29, x30, [sp], #16
        ret
        .globl g
    g:  mov x27, #77 // <- callee-saved-gpr
        ret)"))
        .check_says("called from f (case.s:29), 5 times");
}

TEST_CASE("a register that is destroyed is reported even if it ends up with the same value") {
    check_marked(main_calling_f("mov x22, #3 // <- callee-saved-gpr\n1: subs x22, x22, #1\nb.ne 1b\nret"))
        .check_says("only by luck");
}

TEST_CASE("half a save is reported even if the other half happens to be zero") {
    check_marked(main_calling_f("str w22, [sp, #-16]! // <- callee-saved-gpr\nmov x22, #3\nldr w22, [sp], #16\nret"));
    check_marked(main_calling_f(
        "stp x22, x0, [sp, #-16]!\nldr w22, [sp, #8]\ncbz x0, 1f\n1: ldr x9, [sp], #16\nmov x22, x9\nret"));
}

TEST_CASE("a value may be kept anywhere, or worked out again") {
    check_marked(main_calling_f("mov x9, x19\nmov x19, #1\nmov x19, x9\nret"));
    check_marked(main_calling_f("fmov d0, x19\nmov x19, #1\nfmov x19, d0\nret"));
    check_marked(main_calling_f("add x19, x19, #8\nsub x19, x19, #8\nret"));
    check_marked(main_calling_f("mov v8.d[1], x0\nxtn2 v9.16b, v0.8h\nret"));
    check_marked(main_calling_f(R"(
        sub sp, sp, #32
        mov x9, sp
        st1 {v8.1d-v11.1d}, [x9]
        movi v9.2d, #0
        ld1 {v8.1d-v11.1d}, [sp], #32
        ret)"));
}

TEST_CASE("a faulty save or restore is blamed, and named for what it is") {
    check_marked(main_calling_f("str s8, [sp, #-16]! // <- callee-saved-fpr\nfmov d8, x0\nldr s8, [sp], #16\nret"))
        .check_says("saves only part of d8");
    check_marked(main_calling_f("str x19, [sp, #-16]!\nmov x19, x0\nldr w19, [sp], #16 // <- callee-saved-gpr\nret"))
        .check_says("restores only part of x19");
    check_marked(main_calling_f("mov x19, x0 // <- callee-saved-gpr\nstr x19, [sp, #-16]!\nldr x19, [sp], #16\nret"))
        .check_says("before saving it");
    check_marked(main_calling_f(
                     "str x19, [sp, #-16]!\nmov x19, #1\nldr x19, [sp], #16\nmov x19, x0 // <- callee-saved-gpr\nret"))
        .check_says("before this");
    check_marked(main_calling_f(R"(
        stp x19, x20, [sp, #-32]!
        mov x19, x0
        str w0, [sp, #4] // <- callee-saved-gpr
        ldp x19, x20, [sp], #32
        ret)"))
        .check_says("this store hits the saved x19");
    check_marked(main_calling_f(R"(
        str x19, [sp, #-16]!
        str x20, [sp, #-16]!
        ldr x19, [sp], #16 // <- callee-saved-gpr
        ldr x20, [sp], #16
        ret)"))
        .check_says("gets the saved x20");
    check_marked(main_calling_f(R"(
        str x19, [sp, #-16]!
        mov x19, x0 // <- callee-saved-gpr
        cbnz x0, 1f
        ldr x19, [sp]
    1:  add sp, sp, #16
        ret)"))
        .check_says("is not loaded again on this path");
}

TEST_CASE("one line missing or wrong in a prologue or an epilogue is one finding") {
    const std::string routine = R"(
        stp x29, x30, [sp, #-48]! //1
        mov x29, sp
        stp x19, x20, [sp, #16] //2
        str x21, [sp, #32] //3
        mov x19, #1 //4
        mov x20, #2
        mov x21, #3
        ldr x21, [sp, #32]
        ldp x19, x20, [sp, #16]
        ldp x29, x30, [sp], #48
        ret //5)";
    const auto mutant = [&](std::string_view from, std::string_view to, int line, std::string_view rule) {
        return check_marked(
            main_calling_f(replaced(replaced(routine, from, to), text("//{}", line), text("// <- {}", rule))));
    };
    mutant("ldp x19, x20, [sp, #16]", "", 4, "callee-saved-gpr").check_says("x19 and x20");
    mutant("stp x19, x20, [sp, #16]", "", 4, "callee-saved-gpr");
    mutant("stp x19, x20, [sp, #16]", "stp x19, x20, [sp, #24]", 3, "callee-saved-gpr");
    mutant("str x21, [sp, #32]", "str x21, [sp, #48]", 3, "saved-slot-overwrite");
    mutant("ldp x29, x30, [sp], #48", "", 5, "sp-restored").check_says("fix: restore x29 and free 48 bytes");
    mutant("#-48]!", "#-56]!", 1, "sp-aligned-access");
    mutant("stp x29, x30, [sp, #-48]!", "", 2, "saved-slot-overwrite");
}

TEST_CASE("a change is found through a tail call, on either side of it") {
    check_marked(main_calling_f("mov x19, #1 // <- callee-saved-gpr\nb getpid")).check_says("left by a tail call");
    const Run run = check_marked(main_calling_f(R"(
        str x19, [sp, #-16]!
        mov x19, #1
        ldr x19, [sp], #16
        b g
        .globl g
    g:  mov x19, #2 // <- callee-saved-gpr
        ret)"));
    CHECK_EQ(run.report["findings"][0]["function"], "g");
}

TEST_CASE("main and callbacks are checked although the C library calls them") {
    check_marked(".globl main\nmain: mov x24, #1 // <- callee-saved-gpr\nmov w0, #0\nret\n");
    for (const char* linking : {"-pie", "-static"}) {
        check_marked(main_calling_f(R"(
            stp x29, x30, [sp, #-32]!
            stp x0, xzr, [sp, #16]
            add x0, sp, #16
            mov x1, #2
            mov x2, #8
            adr x3, compare
            bl qsort
            ldp x29, x30, [sp], #32
            ret
        compare:
            fmov d12, x0 // <- callee-saved-fpr
            mov w0, #0
            ret)"),
                     {"--ldflags", linking});
    }
}

TEST_CASE("x29") {
    check_marked(main_calling_f("mov x29, #0 // <- frame-pointer-restored\nret"));
    check_marked(
        main_calling_f("stp x29, x30, [sp, #-16]!\nmov x29, sp // <- frame-pointer-restored\nadd sp, sp, #16\nret"));
    // The caller then takes a wrong sp from it, and returns to nowhere. That is no second finding.
    check_marked(R"(.globl main, f
    main: stp x29, x30, [sp, #-16]!
        mov x29, sp
        bl f
        mov sp, x29
        ldp x29, x30, [sp], #16
        ret
    f:  sub x29, x29, #72 // <- frame-pointer-restored
        ret
    )");
}

TEST_CASE("sp") {
    check_marked(main_calling_f("sub sp, sp, #32\nadd sp, sp, #16\nret // <- sp-restored"))
        .check_says("16 bytes lower");
    check_marked(main_calling_f("add sp, sp, #16\nret // <- sp-restored")).check_says("16 bytes higher");
    check_marked(main_calling_f("sub sp, sp, #8\nret // <- sp-restored"));
    check_marked(main_calling_f("sub sp, sp, x0, lsl #4\nret // <- sp-restored"));
    check_marked(main_calling_f("mov x9, sp\nsub x9, x9, #16\ncbz x0, 1f\n1: mov sp, x9\nret // <- sp-restored"));
    check_marked(main_calling_f("sub sp, sp, #16\nb getpid // <- sp-restored"));
    check_marked(main_calling_f("sub sp, sp, #16\nbr x30 // <- sp-restored"));
    check_marked(
        main_calling_f("stp x19, x20, [sp, #-16]!\nsub sp, sp, #16\nldp x19, x20, [sp], #16\nret // <- sp-restored"));
}

TEST_CASE("a wrong sp is not taken for a non-local exit") {
    check_marked(main_calling_f("mov x9, #64\nadd sp, sp, x9\nret // <- sp-restored"));
    check_marked(main_calling_f(R"(
        str x30, [sp, #-16]!
        adr x0, buffer
        bl _setjmp
        cbnz w0, 1f
        adr x0, buffer
        mov w1, #1
        bl longjmp
    1:  bl g
        ldr x30, [sp], #16
        ret
        .globl g
    g:  sub x9, sp, #16
        cbz x9, 1f
    1:  mov sp, x9
        ret // <- sp-restored
        .bss
        .p2align 4
    buffer: .skip 512)"));
}

TEST_CASE("a loop after a faulty restore does not hide it") {
    check_marked(main_calling_f(R"(
        stp x19, x20, [sp, #-16]!
        mov x19, #1
        ldp x20, x19, [sp], #16 // <- callee-saved-gpr
    1:  add x9, x19, x20
        subs x0, x0, #1
        b.ne 1b
        ret)"));
}

TEST_CASE("FPCR") {
    check_marked(main_calling_f("mov x9, #1 << 24\nmsr fpcr, x9 // <- fpcr-preserved\nret"))
        .check_says("flush-to-zero");
    check_marked(main_calling_f("mrs x10, fpcr\nmov x9, #1 << 24\nmsr fpcr, x9\nmsr fpcr, x10\nmsr fpsr, x9\nret"));
    for (const char* linking : {"-pie", "-static"}) {
        check_marked(main_calling_f("mov w0, #0x400000\nb fesetround"), {"--ldflags", linking, "--check", "all"});
    }
    // libm sets the mode and puts it back, which must not excuse the caller.
    check_marked(main_calling_f(R"(
        str x30, [sp, #-16]!
        mov x9, #0xc00000
        msr fpcr, x9 // <- fpcr-preserved
        fmov d0, #3.0
        bl tan
        ldr x30, [sp], #16
        ret)"));
}

TEST_CASE("a missing clobber in inline assembly is found in compiled code") {
    const Workspace workspace;
    write_file("bad.c", R"(__attribute__((noinline)) long f(long n) {
        __asm__ volatile("add x23, x23, #1");
        return n;
    }
    int main(void) { return (int)f(0); })");
    for (const char* level : {"-O0", "-O2"}) {
        const Run run = abide_run({"bad.c", "--cflags", level});
        CHECK_EQ(run.report["findings"].size(), 1);
        CHECK_EQ(run.report["findings"][0]["line"], 2);
        CHECK_EQ(run.report["findings"][0]["instruction"], "add x23, x23, #1");
    }
}

TEST_CASE("code with no sign of being hand-written is judged from its stack slots, and as exactly") {
    const Workspace workspace;
    write_file("main.c", "long f(long); int main(void) { f(5); return 0; }");
    const auto findings = [](const std::string& body) {
        write_file("f.s", ".file \"f.c\"\n.globl f\n.type f, %function\nf:\n" + body + "\nret\n.size f, .-f\n");
        const Run run = abide_run({gcc("prog", {"main.c", "f.s"})});
        CHECK_EQ(run.report["checked"]["routines_at_every_instruction"], 0);
        return run.report["findings"].size();
    };
    const std::string prologue = "stp x19, x20, [sp, #-32]!\nadd x19, x19, #1\nadd x20, x20, #2\n";
    CHECK_EQ(findings(prologue + "ldp x19, x20, [sp], #32"), 0);
    CHECK_EQ(findings(prologue + "cbz x0, 1f\n1: ldp x19, x20, [sp], #32\nstp x0, x0, [sp, #-32]"), 0);
    CHECK_EQ(findings(prologue + "str x19, [sp]\nldp x19, x20, [sp], #32"), 1);
    CHECK_EQ(findings(prologue + "mov x9, sp\neor x9, x9, xzr\nstr x19, [x9]\nldp x19, x20, [sp], #32"), 1);
    CHECK_EQ(findings(prologue + "cbz x0, 1f\n1: str x20, [sp, #8]\nldp x19, x20, [sp], #32"), 1);
    CHECK_EQ(findings(prologue + "ldp x19, x20, [sp], #32\nadd x20, x20, #1"), 1);
    CHECK_EQ(findings(prologue + "ldr x19, [sp], #32"), 1);
}

TEST_CASE("a slot that serves twice, a copy in a register and a save in halves are no luck") {
    for (const char* body : {
             "str x19, [sp, #-16]!\nmov x19, #1\nldr x19, [sp], #16\nstr x20, [sp, #-16]!\nmov x20, #2\nldr x20, [sp], "
             "#16\nret\n",
             "str x19, [sp, #-16]!\nmov x19, #1\nb 1f\n1: ldr x19, [sp]\nstr x20, [sp]\nmov x20, #2\nb 2f\n2: ldr x20, "
             "[sp], #16\nret\n",
             "stp x29, x30, [sp, #-16]!\nmov x9, x19\nldr x19, [sp, #8]\nb 1f\n1: mov x19, x9\nldp x29, x30, [sp], "
             "#16\nret\n",
             "lsr x9, x19, #32\nstr w19, [sp, #-16]!\nstr w9, [sp, #4]\nmov x19, #3\nb 1f\n1: ldr x19, [sp], "
             "#16\nret\n",
         }) {
        const Workspace workspace;
        check_marked(main_calling_f(body));
    }
}

TEST_CASE("a restore that is right only by luck is found") {
    for (const char* body : {
             "stp d10, d11, [sp, #-16]!\nldp d11, d10, [sp], #16 // <- callee-saved-fpr\nret\n",
             "stp xzr, xzr, [sp, #-16]!\nstr s10, [sp] // <- callee-saved-fpr\nfmov d10, #1.0\nldr d10, [sp], "
             "#16\nret\n",
             "stp xzr, xzr, [sp, #-16]!\nfmov d10, #1.0 // <- callee-saved-fpr\nb 1f\n1: ldr d10, [sp], #16\nret\n",
         }) {
        const Workspace workspace;
        check_marked(main_calling_f(body)).check_says("only by luck");
    }
}

} // namespace abide::test
