// `abide check`: saved registers, sp and the return address, on every path.
#include "helpers/static_check.hpp"
#include "support/random.hpp"

namespace abide::test::statics {

TEST_CASE("check names the mistake that loses a register") {
    broken("mov x19, #1 // <- callee-saved-gpr\nmov x20, #2\nret").check_says("overwrites x19 and x20");
    broken(
        "str x19, [sp, #-16]!\nmov x19, x0 // <- callee-saved-gpr\ncbz x0, 1f\nldr x19, [sp]\n1: add sp, sp, #16\nret")
        .check_says("not loaded again");
    broken("mov x19, x0 // <- callee-saved-gpr\nstr x19, [sp, #-16]!\nldr x19, [sp], #16\nret")
        .check_says("before saving");
    broken("str w19, [sp, #-16]! // <- callee-saved-gpr\nmov x19, x0\nldr w19, [sp], #16\nret")
        .check_says("saves only part");
    broken("str d8, [sp, #-16]!\nmovi v8.4s, #1\nldr s8, [sp], #16 // <- callee-saved-fpr\nret")
        .check_says("restores only part");
    broken("stp x19, x20, [sp, #-16]!\nldp x20, x19, [sp], #16 // <- callee-saved-gpr\nret")
        .check_says("gets the saved");
    broken("str x19, [sp, #-16]!\nstr w0, [sp, #4] // <- callee-saved-gpr\nldr x19, [sp], #16\nret")
        .check_says("hits the saved x19");
    broken("str x19, [sp, #-16]!\nldr x19, [sp], #16\nmov x19, x0 // <- callee-saved-gpr\nret")
        .check_says("last loaded");
    broken("ld1 {v8.s}[1], [x0] // <- callee-saved-fpr\nret");
    broken("mov x29, sp // <- frame-pointer-restored\nb other");
    broken("mrs x9, fpcr\norr x9, x9, #1 << 24\nmsr fpcr, x9 // <- fpcr-preserved\nret");
}

TEST_CASE("check follows a saved value wherever it is put") {
    proved("mov x9, x19\nmov x19, x0\nmov x19, x9\nret");
    proved("fmov d16, x19\nmov x19, x0\nfmov x19, d16\nret");
    proved("mov v16.16b, v8.16b\nmovi v8.4s, #1\nmov v8.16b, v16.16b\nret");
    proved("sub sp, sp, #64\nmov x9, sp\nst1 {v8.1d-v11.1d}, [x9], #32\nmovi v9.4s, #1\nld1 {v8.1d-v11.1d}, [sp], "
           "#32\nadd sp, sp, #32\nret");
    proved("add x19, x19, #8\nsub x19, x19, #8\nret");
    proved("ld1 {v8.s}[2], [x0]\nxtn2 v9.16b, v0.8h\nmov v10.d[1], x0\nret");
    proved("mrs x9, fpcr\norr x10, x9, #1 << 24\nmsr fpcr, x10\nmsr fpcr, x9\nret");
    unknown("eor x19, x19, x0\neor x19, x19, x0\nret").check_says("whether x19 has its old value");
    unknown("str x19, [x0]\nmov x19, x1\nldr x19, [x0]\nret");
    unknown("ldp x19, x30, [x0]\nldr x9, [x0, #16]\nmov sp, x9\nret");
}

TEST_CASE("check follows sp") {
    broken("sub sp, sp, #32\ncbz x0, 1f\nadd sp, sp, #32\nret\n1: add sp, sp, #16\nret // <- sp-restored")
        .check_says("path: from the entry it branches at line 6");
    broken(enter + "sub sp, sp, #8 // <- sp-aligned-call\nbl other\nadd sp, sp, #8\n" + leave);
    broken("str x0, [sp, #-8]! // <- sp-aligned-access\nldr x0, [sp], #8\nret");
    broken("stur x0, [sp, #-8] // <- below-sp-write\nret");
    broken("mov x9, sp\nldr x0, [x9, #-128] // <- below-sp-read\nret");
    broken("stp x29, x30, [sp, #-16]!\nmov sp, x29\nret // <- sp-restored").check_says("never set");
    proved("and x9, x0, #-16\nsub sp, sp, x9\nstr x0, [sp]\nadd sp, sp, x9\nret");
    proved(enter + "sub x9, sp, #100\nand sp, x9, #-64\nbl other\nmov sp, x29\n" + leave);
    proved(enter + "1: str x0, [sp, #-16]!\nsubs x0, x0, #1\nb.ne 1b\nmov sp, x29\n" + leave);
    proved("sub x9, sp, #64, lsl #12\n1: sub sp, sp, #4096\nstr xzr, [sp]\ncmp sp, x9\nb.ne 1b\nadd sp, sp, #64, lsl "
           "#12\nret");
    unknown(enter + "sub sp, sp, x0\nbl other\nmov sp, x29\n" + leave).check_says("alignment of sp");
}

TEST_CASE("check follows the return address") {
    broken("bl puts // <- return-address\nret");
    broken("bl helper // <- return-address\nret\nhelper: ret");
    broken("str x30, [sp, #-16]!\nbl puts\nldr x30, [sp, #8] // <- return-address\nadd sp, sp, #16\nret");
    broken("add x30, x0, x1 // <- return-address\nret");
    broken("mov x0, #1 // <- return-address");
    proved("mov x15, x30\nbl helper\nret x15\nhelper: add x0, x0, #1\nret");
    proved("mov x15, x30\nadr x9, one\nadr x10, two\ncmp x0, #0\ncsel x9, x9, x10, eq\nblr x9\nbr x15\none: ret\ntwo: "
           "ret");
    proved("str x30, [sp, #-16]!\nadr x30, 1f\nb other\n1: ldr x30, [sp], #16\nret");
    proved("mov x9, x30\nbl 1f\n1: mov x0, x30\nret x9");
    proved("br x1");
}

TEST_CASE("an error needs a path that can happen") {
    const std::string saves = "cmp w0, #8\nb.lt 1f\nstp d8, d9, [sp, #-16]!\nmovi v8.4s, #1\n1: ";
    unknown(saves + "cmp w0, #8\nb.lt 2f\nldp d8, d9, [sp], #16\n2: ret").check_says("no run takes");
    proved("mov w9, #0\ncbz x0, 1f\nstr x19, [sp, #-16]!\nmov w9, #1\n1: cbz w9, 2f\nldr x19, [sp], #16\n2: ret");
    unknown("cbnz x0, 1f\ncbz x0, 1f\nmov x19, #1\n1: ret");
    // A variable decides no branch, whatever lies next to it in the file. A constant does.
    const std::string tests_word = "adrp x9, word\nldr w9, [x9, :lo12:word]\ncbnz w9, 1f\nmov x19, #1";
    broken(tests_word +
           " // <- callee-saved-gpr\n1: ret\n.bss\n.skip 16\nword: .skip 4\n.section .rodata\n.fill 64, 4, 1");
    proved(tests_word + "\n1: ret\n.section .rodata\nword: .word 1");
    // Nor does a pointer that a callee may have changed.
    broken("adr x9, 2f\nstp x9, x30, [sp, #-16]!\nmov x0, sp\nbl other\nldp x9, x30, [sp], #16\nldrb w9, [x9]\ncbnz "
           "w9, 1f\n"
           "mov x19, #1 // <- callee-saved-gpr\n1: ret\n2: .byte 1, 0");
    // What follows a call may belong to another path, unless the callee is known to return.
    unknown("cbz x0, 1f\nbl fatal\n1: ret");
    proved("cbz x0, 1f\nbl abort\n1: ret");
    proved("cbz x0, 1f\nbl fatal\n1: ret\n.globl fatal\nfatal: b exit");
    broken("cbz x0, 1f\nbl puts // <- return-address\n1: ret");
    proved("mov x19, #1\nmov x8, #93\nsvc #0\nret");
}

TEST_CASE("check reads jump tables") {
    const std::string arms = "\n1: ret\n2: mov x19, #1 // <- callee-saved-gpr\nret\n";
    broken("cmp w0, #1\nb.hi 1f\nadr x9, 3f\nldrb w10, [x9, w0, uxtw]\nadr x9, 1f\nadd x9, x9, w10, sxtb #2\nbr x9" +
           arms + "3: .byte 0, (2b - 1b) / 4")
        .check_says("jumps from");
    broken("clz w0, w0\nadr x9, 3f\nldrh w10, [x9, w0, uxtw #1]\nsub x9, x9, w10, uxtw\nbr x9" + arms +
           "3: .hword 3b - 1b, 3b - 2b");
    broken("adrp x9, 3f\nadd x9, x9, :lo12:3f\nldr x9, [x9, x0, lsl #3]\nbr x9" + arms + ".data\n3: .quad 1b, 2b");
    broken("adrp x9, 3f\nadd x9, x9, :lo12:3f\nldrsw x10, [x9, x0, lsl #2]\nadd x9, x9, x10\nbr x9" + arms +
           ".section .rodata\n3: .word 1b - 3b, 2b - 3b");
    broken("and x0, x0, #1\nadr x9, 1f\nadd x9, x9, x0, lsl #2\nbr x9" + arms);
    // The bounds check keeps the jump from the last entry.
    proved("cmp w0, #0\nb.hi 1f\nadr x9, 3f\nldrb w10, [x9, w0, uxtw]\nadr x9, 1f\nadd x9, x9, x10\nbr x9\n1: ret\n2: "
           "mov x19, #1\nret\n3: .byte 0, 2b - 1b");
    unknown("adr x9, 1f\nadd x9, x9, x0\nbr x9\n1: ret").check_says("targets of the jump");
}

TEST_CASE("a helper is judged as a part of its caller") {
    broken("mov x15, x30\nbl helper\nret x15\nhelper: mov x19, #1 // <- callee-saved-gpr\nret")
        .check_says("lets the change out");
    const std::string saves = "stp x19, x30, [sp, #-16]!\nbl helper\nldp x19, x30, [sp], #16\nret\n";
    CHECK_EQ(verdict_of(proved(saves + "helper: mov x19, #1\nret"), "helper"), "not listed");
    CHECK_EQ(verdict_of(proved(saves + ".globl helper\n.hidden helper\nhelper: mov x19, #1\nret"), "helper"),
             "unknown");
    CHECK_EQ(verdict_of(proved(saves + "helper: mov x19, #1 // <- callee-saved-gpr\nret", {"--strict"}), "helper"),
             "broken");
    proved("str x19, [sp, #-16]!\nmov x19, #1\nb tail\n.type tail, %function\ntail: ldr x19, [sp], #16\nret");
    proved("cbz x0, 1f\n" + enter + "sub x0, x0, #1\nbl f\nldp x29, x30, [sp], #16\n1: ret");
    CHECK_EQ(
        verdict_of(unknown(enter + "bl g\n" + leave + ".globl g\ng: str x0, [sp, #8] // <- saved-slot-overwrite\nret"),
                   "g"),
        "broken");
    broken("str x0, [sp] // <- caller-frame-write\nret", {"--proto", "void f(long)"});
}

TEST_CASE("check knows what SVE and SME do to the frame") {
    const std::string sve = ".arch armv9-a+sme\n";
    proved(
        sve +
        "addvl sp, sp, #-2\nstr z8, [sp, #1, mul vl]\ndup z8.s, #5\nldr z8, [sp, #1, mul vl]\naddvl sp, sp, #2\nret");
    proved(sve + "cntb x9\nsub sp, sp, x9\naddvl sp, sp, #1\nret");
    // It is right only for the shortest vectors.
    broken(sve + "addvl sp, sp, #-1\nadd sp, sp, #16\nret // <- sp-restored");
    broken(sve + "ld3w {z6.s-z8.s}, p0/z, [x0] // <- callee-saved-fpr\nret");
    broken(sve + "smstart // <- callee-saved-fpr\nsmstop\nret");
    proved(sve + "smstart za\nsmstop za\nret");
    unknown(".inst 0x02000000\nret").check_says("does not know the instruction");
}

TEST_CASE("check holds code for macOS to Apple's rules") {
    const Words macos{"--target", "macos"};
    proved("stur x0, [sp, #-128]\nret", macos);
    broken("mov x18, #1 // <- platform-register\nret", macos);
    broken("str x30, [sp, #-16]!\nstur x0, [sp, #-8] // <- red-zone-across-call\nbl _other\nldur x0, [sp, #-8]\nldr "
           "x30, [sp], #16\nret",
           macos);
    broken("stp x29, x30, [sp, #-16]!\nadd x29, sp, #8 // <- frame-record\nbl _other\n" + leave, macos);
    unknown("mov x18, #1 // <- warning platform-register\nret", {"--portable-to", "macos"});
}

namespace {

/// Steps that branch on the three low bits of x0. Most are right, alone or in pairs that hang on one bit.
std::string random_routine(Random& random, int number) {
    const Words opening{"stp x19, x20, [sp, #-16]!\nmov x19, #1", "str d8, [sp, #-16]!\nfmov d8, #2.0",
                        "mov x9, x21\nmov x21, #3", "sub sp, sp, #32"};
    const Words closing{"ldp x19, x20, [sp], #16", "ldr d8, [sp], #16", "mov x21, x9", "add sp, sp, #32"};
    const auto guarded = [&](std::uint64_t guard, const std::string& step) {
        return guard < 6 ? text("tb{}z x0, #{}, 1f\n{}\n1:\n", guard % 2 == 0 ? "" : "n", guard / 2, step)
                         : step + "\n";
    };
    std::string prologue;
    std::string epilogue;
    for (std::size_t kind = 0; kind < opening.size(); ++kind) {
        const std::uint64_t guard = random.below(14);
        const std::uint64_t slip = random.below(14);
        prologue += guarded(guard, opening[kind]) + (slip == 0 ? guarded(random.below(6), epilogue + "ret") : "");
        epilogue.insert(0, slip == 1 ? "" : guarded(slip == 2 ? random.below(14) : guard, closing[kind]));
    }
    return text(".globl f{0}\nf{0}:\n{1}{2}ret\n", number, prologue, epilogue);
}

/// Calls x1 with x0, and returns whether x19-x21, d8 and sp all came back.
constexpr const char* watcher = R"(.globl keeps_all
keeps_all: stp x29, x30, [sp, #-48]!; stp x19, x20, [sp, #16]; str x21, [sp, #32]; str d8, [sp, #40]; mov x29, sp
    mov x9, #512; 2: stp xzr, xzr, [sp, #-16]!; subs x9, x9, #16; b.ne 2b; add sp, sp, #256
    mov x19, #119; mov x20, #120; mov x21, #121; fmov d8, #8.0; blr x1
    sub x9, x29, #256; fmov d0, #8.0; fcmp d8, d0; mov x10, sp; ccmp x9, x10, #0, eq
    sub x19, x19, #100; sub x20, x20, #100; sub x21, x21, #100; ccmp x19, #19, #0, eq; ccmp x20, #20, #0, eq; ccmp x21, #21, #0, eq
    cset w0, eq; mov sp, x29; ldr d8, [sp, #40]; ldr x21, [sp, #32]; ldp x19, x20, [sp, #16]; ldp x29, x30, [sp], #48; ret
)";

} // namespace

TEST_CASE("the verdicts on random routines agree with running every input under QEMU") {
    constexpr int count = 600;
    const Workspace workspace;
    Random random(17, Random::Purpose::test);
    Words routines;
    std::string caller = "int keeps_all(long, void*), putchar(int);\n"
                         "void try(void* f) { int all = 1; for (int n = 0; n < 8; ++n) all &= keeps_all(n, f); "
                         "putchar('0' + all); }\nint main() {";
    for (int number = 0; number < count; ++number) {
        routines.push_back(random_routine(random, number));
        caller += text("void f{0}(); try(f{0});", number);
    }
    write_file("routines.s", join(routines, ""));
    const std::string keeps = tool(
        {"qemu-aarch64",
         gcc("all", {"-static", "routines.s", write_file("watcher.s", watcher), write_file("main.c", caller + "}")})});
    const Run run = abide_job("check", {"routines.s"});
    std::map<std::string, int> verdicts;
    for (std::size_t number = 0; number < count; ++number) {
        const std::string verdict = run.report["routines"][number]["verdict"];
        ++verdicts[verdict];
        CHECK_MESSAGE(verdict != (keeps.at(number) == '1' ? "broken" : "proved"), routines[number]);
    }
    CHECK_GT(verdicts["proved"], count / 20);
    CHECK_GT(verdicts["broken"], count / 20);
}

} // namespace abide::test::statics
