#include "helpers/macos.hpp"

namespace abide::test {
namespace {

Run check_on_macos(const std::string& body, const Words& more = {}) {
    return check_marked(apple_main_calling_f(body), more);
}

} // namespace

TEST_CASE("the rules of Linux hold on macOS too") {
    check_on_macos("mov x19, #1 // <- callee-saved-gpr\nret");
    check_on_macos("movi d8, #0 // <- callee-saved-fpr\nret");
    check_on_macos("bl _getpid // <- return-address\nret");
    check_on_macos("str x0, [sp] // <- saved-slot-overwrite\nret");
    check_on_macos("str x0, [sp, #-8]! // <- sp-aligned-access\nldr x0, [sp], #8\nret");
    check_on_macos(enter + "sub sp, sp, #8 // <- sp-aligned-call\nbl _getpid\nadd sp, sp, #8\n" + leave)
        .check_says("f calls getpid with sp misaligned");
    check_on_macos("mov x19, #1\nret", {"--allow", "callee-saved-gpr:_f"});
}

TEST_CASE("the callbacks of libSystem are checked") {
    check_on_macos(enter +
                   "sub sp, sp, #16\nstp xzr, xzr, [sp]\nmov x0, sp\nmov x1, #2\nmov x2, #8\nadr x3, Lcompare\nbl "
                   "_qsort\nadd sp, sp, #16\n" +
                   leave + "Lcompare:\nmov x23, #0x77 // <- callee-saved-gpr\nmov w0, #0\nret")
        .check_says("called from qsort");
    check_on_macos(enter + "adr x0, Lbye\nbl _atexit\n" + leave + "Lbye:\nmov x23, #0x77 // <- callee-saved-gpr\nret");
}

TEST_CASE("the red zone has 128 bytes, and does not survive a call") {
    check_on_macos("str x0, [sp, #-128]\nldr x0, [sp, #-128]\nret");
    check_on_macos("strb w0, [sp, #-129] // <- below-sp-write\nret").check_says("the red zone ends at sp-128");
    check_on_macos(enter + "str x0, [sp, #-8] // <- red-zone-across-call\nbl _getpid\nldr x0, [sp, #-8]\n" + leave);
    check_on_macos(enter +
                   "str x0, [x29, #-8] // <- red-zone-across-call\nbl _getpid\nldr x0, [sp, #-16]!\nldr x0, [sp, "
                   "#8]\nadd sp, sp, #16\n" +
                   leave);
    // Between calls, stored again after one, and moved into the frame before one.
    check_on_macos(enter + "str x0, [sp, #-8]\nldr x0, [sp, #-8]\nbl _getpid\nstr x0, [sp, #-8]\nldr x0, [sp, #-8]\n" +
                   leave);
    check_on_macos(enter + "str x0, [sp, #-8]\nsub sp, sp, #16\nbl _getpid\nldr x0, [sp, #8]\nadd sp, sp, #16\n" +
                   leave);
}

TEST_CASE("x18 is reserved") {
    check_on_macos("mov w18, #3 // <- platform-register\nadd x18, x18, #1\nb 1f\n1: mov x0, x18\nret");
    check_on_macos("add x0, x0, x18 // <- platform-register\nret");
    check_on_macos("str x18, [sp, #-16]!\nldr x18, [sp], #16 // <- platform-register\nret");
    check_on_macos("stp x17, x18, [sp, #-16]\nmovi v18.16b, #0\nret");
    check_marked(main_calling_f("mov x18, #3\nret"));
}

TEST_CASE("x29 points at a frame record at each call") {
    const std::string save = "stp x29, x30, [sp, #-16]!\n";
    check_on_macos(save + "sub sp, sp, #32\nmov x29, sp // <- frame-record\nbl _getpid\nbl _getpid\nadd sp, sp, #32\n" +
                   leave)
        .check_says("is 32 bytes lower than the saved x29 and x30");
    check_on_macos(
        "stp x30, x29, [sp, #-16]!\nmov x29, sp // <- frame-record\nbl _getpid\nldp x30, x29, [sp], #16\nret");
    check_on_macos(enter + "bl _getpid\nmov x29, #7 // <- frame-record\nbl _getpid\n" + leave);
    check_on_macos("str x30, [sp, #-16]!\nmov x29, sp // <- frame-record\nbl _getpid\nldr x30, [sp], #16\nret");
    // Untouched, in the middle of the frame, as scratch between calls, and from a private helper.
    check_on_macos("str x30, [sp, #-16]!\nbl _getpid\nldr x30, [sp], #16\nret");
    check_on_macos("sub sp, sp, #64\nstp x29, x30, [sp, #32]\nadd x29, sp, #32\nbl _getpid\nldp x29, x30, [sp, "
                   "#32]\nadd sp, sp, #64\nret");
    check_on_macos(save + "mov x29, #7\n" + leave);
    check_on_macos(enter + "bl 1f\n" + leave + "1: str x30, [sp, #-16]!\nbl _getpid\nldr x30, [sp], #16\nret");
}

TEST_CASE("--portable-to macos warns of hand-written Linux code only") {
    const Workspace workspace;
    write_file(
        "case.s",
        main_calling_f(
            "stp x29, x30, [sp, #-32]!\nmov x18, #1\nadd x29, sp, #16\nbl compiled\nldp x29, x30, [sp], #32\nret"));
    write_file("compiled.c", "void compiled(void) { __asm__(\"mov x18, #0\"); }");
    abide_run({"case.s", "compiled.c"}).check_clean();
    const Run run = abide_run({"--portable-to", "macos", "case.s", "compiled.c"});
    CHECK_EQ(run.status, 0);
    CHECK_EQ(run.report["findings"].size(), 2);
    run.check_says("warning[platform-register]: f writes x18");
    run.check_says("warning[frame-record]");
}

} // namespace abide::test
