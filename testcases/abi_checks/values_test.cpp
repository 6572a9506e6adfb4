#include "helpers/macos.hpp"

namespace abide::test {
namespace {

const std::string open_frame = "stp x29, x30, [sp, #-16]!\nmov x29, sp\n";
const std::string close_frame = "1: ldp x29, x30, [sp], #16\nret\n";

Run check_f(const std::string& body, const std::string& declaration = "") {
    return check_marked(main_calling_f(body), declaration.empty() ? Words{} : Words{"--proto", declaration});
}

Run check_framed(const std::string& body, const std::string& rest = "") {
    return check_f(open_frame + body + "\n" + close_frame + rest);
}

Run check_apple_f(const std::string& body, const std::string& declaration = "") {
    return check_marked(apple_main_calling_f(body), declaration.empty() ? Words{} : Words{"--proto", declaration});
}

std::string print_with(const std::string& format, const std::string& setup, const std::string& mark = "") {
    return open_frame + "bl getpid\n" + setup + "\nadr x0, 2f\nbl printf " + mark + "\n" + close_frame +
           "2: .asciz \"" + format + "\"";
}

} // namespace

TEST_CASE("what a call does not preserve") {
    check_framed("mov x9, #2\nbl getpid\nadd x10, x9, #1 // <- caller-saved-use\ncbz x10, 1f")
        .check_says("x9 was set at case.s:27; the call to getpid at case.s:28 does not preserve it");
    check_framed("mov x2, sp\nbl getpid\nldr x0, [x2] // <- caller-saved-use");
    check_framed("mov x1, #2\nbl getpid\ncbz x1, 1f // <- caller-saved-use");
    check_framed("fmov d20, #2.0\nbl getpid\nfcmp d20, #0.0 // <- caller-saved-use\nb.gt 1f");
    check_framed("cmp x0, #0\nbl getpid\ncset w0, eq // <- flags-across-call\ncbz w0, 1f");
    check_framed("mov x8, #172\nbl getpid\nsvc #0 // <- caller-saved-use");
    check_f(
        "str d8, [sp, #-16]!\n" + open_frame +
        "movi v8.2d, #0\nbl getpid\nfmov x0, d8\ncbz x0, 3f\n3: mov x0, v8.d[1] // <- caller-saved-use\ncbz x0, 1f\n"
        "1: ldp x29, x30, [sp], #16\nldr d8, [sp], #16\nret")
        .check_says("the upper half of v8");
    check_f(open_frame + "bl getpid\nldp x29, x15, [sp], #16\nbl getpid\nret x15 // <- caller-saved-use");
    check_f(open_frame + "bl getpid\nmov x9, x19\nmov x19, #1\nbl getpid\nmov x19, x9\nldp x29, x30, [sp], #16\nret // "
                         "<- caller-saved-use");
    check_framed("mov x9, sp\nbl getpid\nmov sp, x9 // <- caller-saved-use");
    // One call is one cause, and so is one value across several calls.
    check_framed(
        "mov x9, #1\nmov x10, #1\nbl getpid\ncbz x9, 1f // <- caller-saved-use\ncbz x10, 1f\nbl getpid\ncbz x9, 1f");
    check_apple_f(open_frame + "mov x2, #3\n2: bl _getpid\nsubs x2, x2, #1 // <- caller-saved-use\nb.ne 2b\n" +
                  close_frame);
}

TEST_CASE("an undefined value that decides nothing is no finding") {
    check_framed("bl getpid\nstp x9, x10, [sp, #-16]!\nbl getpid\nldp x9, x10, [sp], #16\nadd x9, x9, x10");
    for (const char* body :
         {"eor x9, x9, x9", "sub x9, x9, x9", "and x9, x9, xzr", "mov x10, #0\nmul x9, x9, x10",
          "bfi x9, x0, #0, #8\nuxtb w9, w9", "movk x9, #1", "lsl x9, x9, #32\nmov w9, w9",
          "cmp x0, #5\ncsel x9, x0, x9, eq", "orr x9, x9, #1", "eor v20.16b, v20.16b, v20.16b\nfmov x9, d20",
          "ld1 {v20.s}[1], [sp]\nadd v20.4s, v20.4s, v20.4s\nmov w9, v20.s[1]",
          "ins v20.b[0], w0\nmovi v21.16b, #0\ntbl v22.16b, {v20.16b}, v21.16b\nfmov x9, d22",
          "cmp x9, #0\nccmp x0, #0, #0, ne\ncset x9, eq"}) {
        check_framed(body + std::string("\ncbz x9, 1f"));
    }
}

TEST_CASE("a routine of the same file may have a convention of its own") {
    check_framed("mov x9, #1\nmov x16, #1\nbl helper\ncbz x9, 1f\ncbz x3, 1f\nb.eq 1f",
                 "helper: cmp x16, #0\nmov x3, x9\nret");
    const std::string global = ".globl helper\nhelper: ";
    check_framed("mov x9, #1\nbl helper\nb.eq 1f", global + "cmp x9, #0\nret");
    check_framed("mov x9, #1\nbl helper\ncbz x9, 1f // <- caller-saved-use", global + "mov x9, #2\nret");
    check_framed("bl helper\ncbz x2, 1f\ncbz x12, 1f",
                 global + "add x2, x0, #1\nmov x12, #1\nret"); // As in OpenSSL's key schedule.
    check_framed("mov x17, #1\nbl helper\ncbz x17, 1f // <- ip-across-veneer", global + "ret");
    check_framed("mov x16, #1\nbl helper", global + "cbz x16, 2f // <- ip-across-veneer\n2: ret");

    check_f(open_frame + "mov x1, sp\nbl helper\nldr x0, [x1]\n" + close_frame + global + "add x1, x1, #8\nret",
            "void helper(long n, long *p)");

    const Workspace workspace;
    write_file("lucky.s",
               main_calling_f(open_frame + "mov x9, #1\nbl helper\ncbz x9, 1f\n" + close_frame + global + "ret"));
    const Run lucky = abide_run({"lucky.s"});
    CHECK_EQ(lucky.status, 0);
    lucky.check_says("warning[caller-saved-use]");
    CHECK_EQ(abide_run({"--strict", "lucky.s"}).status, 86);
}

TEST_CASE("what was not passed") {
    const std::string unary = "long f(long n)";
    check_f("cbz x9, 1f // <- unpassed-register-use\n1: ret", unary);
    check_f("add x0, x0, x1 // <- unpassed-register-use\nret", unary).check_says("it gets n in x0");
    check_f("add x0, x0, x19 // <- unpassed-register-use\nret", unary);
    check_f("b.eq 1f // <- flags-across-call\n1: ret", unary);
    check_f("fadd d0, d0, d1 // <- unpassed-register-use\nret", "double f(long n)");
    check_f("ldr x0, [x29]\nret", unary);
    check_f("cbz x2, 1f\n1: ret", "long f(long n, ...)");
}

TEST_CASE("the bits beyond a narrow value") {
    check_f("ldrb w0, [sp, x0] // <- narrow-argument-bits\nret", "char f(int n)").check_says("`sxtw x0, w0`");
    check_f("ldrb w0, [sp, w0, sxtw]\nret", "char f(int n)");
    check_f("mov x1, sp\nld1 {v0.8b}, [x1], x0 // <- narrow-argument-bits\nld1 {v0.8b}, [x1]\nret",
            "void f(int stride)");
    check_f("add x0, x0, x0\nret", "int f(int n)");
    check_f("add w0, w0, #1 // <- narrow-argument-bits\nret", "int f(unsigned char c)").check_says("`uxtb w0, w0`");
    check_apple_f("add w0, w0, #1\nret", "int f(unsigned char c)");
    check_framed("bl getpid\ncmp x0, #0 // <- narrow-result-bits\nb.lt 1f");
    check_framed("bl getpid\nmov x1, x0\ncmp w1, #0\nb.lt 1f");
}

TEST_CASE("accesses that share a base are taken together only where nothing is undefined") {
    const std::string first = "adr x1, f\nmov x2, #0\nldr w2, [x1]\n";
    check_f(first + "ldr w9, [x1, #4]\ncbz w9, 1f\n1: ret");
    check_f(first + "ldr w3, [x1, #4]\ncbz w9, 1f // <- unpassed-register-use\n1: ret");
    check_f(first + "mov x3, x9\nldr w9, [x1, #4]\ncbz w3, 1f // <- unpassed-register-use\n1: ret");
}

TEST_CASE("fresh stack slots") {
    check_framed("sub sp, sp, #16\nldr x0, [sp, #8]\nadd sp, sp, #16\ncbz x0, 1f // <- undefined-stack-use");
    check_framed("sub sp, sp, #16\nbl getpid\nldr x0, [sp]\nadd sp, sp, #16\ncbz x0, 1f // <- undefined-stack-use");
    // Others may fill a slot whose address they have, even with what it held already.
    check_framed(
        "sub sp, sp, #16\nmov x0, sp\nmov w1, #0\nmov x2, #8\nbl memset\nldr x0, [sp]\nadd sp, sp, #16\ncbz x0, 1f");
    check_framed(
        "sub sp, sp, #16\nmov w0, #0\nmov x1, sp\nmov x8, #113\nsvc #0\nldr x0, [sp]\nadd sp, sp, #16\ncbz x0, 1f");
    check_framed("mov x9, #32\nsub sp, sp, x9\nldr x0, [sp]\nmov sp, x29\ncbz x0, 1f // <- undefined-stack-use");
    check_apple_f("str x0, [sp, #-8]\nsub sp, sp, #16\nldr x0, [sp, #8]\nadd sp, sp, #16\ncbz x0, 1f\n1: ret");
}

TEST_CASE("the formats of printf and scanf are read") {
    check_f(print_with("%d %5.*f %%", "mov w1, #1\nmov w2, #2\nfmov d0, #1.0"));
    check_f(print_with("%d %ld", "mov w1, #1", "// <- argument-placement")).check_says("the argument for %ld");
    check_f(print_with("%f", "mov x1, #1", "// <- argument-placement")).check_says("belongs in d0");
    check_f(print_with("%ld", "mov x1, x0", "// <- narrow-result-bits"));
    check_f(print_with("%d %d %d %d %d %d %d %d",
                       "mov w1, #1\nmov w2, #1\nmov w3, #1\nmov w4, #1\nmov w5, #1\nmov w6, #1\nmov w7, #1",
                       "// <- argument-placement"))
        .check_says("holds the saved x29");
    check_f(open_frame + "bl getpid\nadr x0, 2f\nadr x1, 2f\nbl sscanf // <- argument-placement\n" + close_frame +
            "2: .asciz \"%*d%d\"");
    const auto apple = [](const std::string& setup) { return open_frame + setup + "\nadr x0, 2f\nbl _printf "; };
    const std::string rest = "\nmov sp, x29\n" + close_frame + "2: .asciz \"%d\"";
    check_apple_f(apple("str w0, [sp, #-16]!") + rest);
    check_apple_f(apple("sub sp, sp, #16\nmov x1, #1") + "// <- argument-placement" + rest)
        .check_says("on macOS variadic arguments go on the stack");
    check_apple_f(apple("mov x1, #1") + "// <- argument-placement" + rest);
}

TEST_CASE("prototypes come from a C caller's debug information, and from a header") {
    const Workspace workspace;
    write_file("f.s", ".globl f\nf: add x0, x0, #1\nret\n");
    write_file("f.h", "\xef\xbb\xbf#include <stdio.h>\r\n// caf\xe9\r\nlong f(int count);\r\n");
    write_file("main.c", "#include \"f.h\"\nint main(void) { return f(-1) == 7; }");
    CHECK_EQ(abide_run({"main.c", "f.s"}).report["findings"][0]["rule"], "narrow-argument-bits");
    CHECK_EQ(abide_run({"--cc", "clang-19", "--cflags=-O1", "main.c", "f.s"}).status, 86);
    gcc("main.o", {"-c", "main.c"});
    gcc("program", {"-g", "main.o", "f.s"});
    abide_run({"./program"}).check_clean();
    abide_run({"--header", "f.h", "./program"}).check_says("uses more bits of count than its type has");
}

TEST_CASE("results") {
    check_f("cbz x0, 1f\nret // <- result-set\n1: fmov d0, #1.0\nret", "double f(long n)");
    check_f("ret // <- result-set", "struct pair { long a, b; }; struct pair f(long n)");
    check_f("bfi x1, x0, #0, #8\nret", "struct padded { long a; char b; }; struct padded f(long n)");
    check_f("b labs", "long f(long n)");
    check_f("mov w0, #2\nret // <- bool-value", "bool f(long n)");
    check_f("mov w0, #0x101\nret", "bool f(long n)");
    check_apple_f("mov w0, #0x101\nret // <- result-extended", "bool f(long n)");

    const std::string big = "struct big { long a, b, c; }; struct big g(void)";
    const auto check_g = [&](const std::string& caller, const std::string& callee) {
        check_f(open_frame + "sub sp, sp, #48\n" + caller + "\nadd sp, sp, #48\n" + close_frame +
                    ".globl g\ng: " + callee,
                big);
    };
    const std::string fills = "stp xzr, xzr, [x8]\nstr xzr, [x8, #16]\n";
    check_g("mov x8, sp\nbl g\nldr x0, [sp, #16]\ncbz x0, 2f\n2:", fills + "ret");
    check_g("mov x8, sp\nbl g", "stp xzr, xzr, [x8]\nret // <- result-set");
    check_g("mov x8, sp\nbl g", fills + "mov x9, x8\nstr xzr, [x9, #24] // <- indirect-result\nret");
    check_g("mov x8, sp\nbl g\nldr x0, [x8] // <- indirect-result", fills + "add x8, x8, #8\nret");
    check_g("add x8, sp, #4\nbl g // <- indirect-result", fills + "ret");
}

TEST_CASE("stores into the caller's frame") {
    const std::string nine = "void g(long a, long b, long c, long d, long e, long f, long g, long h, int last)";
    const auto check_g = [&](const std::string& callee) {
        check_f(open_frame +
                    "sub sp, sp, #32\nstr w0, [sp]\nmov x1, sp\nmov x2, #0\nmov x3, #0\nmov x4, #0\nmov x5, #0\nmov "
                    "x6, #0\nmov x7, #0\nbl g\nadd sp, sp, #32\n" +
                    close_frame + ".globl g\ng: " + callee + "\nret",
                nine);
    };
    check_g("str xzr, [sp]\nstr xzr, [x1, #16]");
    check_g("str xzr, [sp, #8] // <- caller-frame-write\nstr xzr, [sp, #16]");
    check_g("add x9, sp, #8\nstr xzr, [x9, #8] // <- caller-frame-write");
    check_g("ldr x0, [sp]\ntbz x0, #40, 2f // <- narrow-argument-bits\n2:");
}

TEST_CASE("what the C library takes as a char needs only its low byte") {
    check_f("b putchar", "int f(unsigned char c)");
    check_f("mov w1, w0\nadr x0, 2f\nb strchr\n2: .word 0", "char* f(char c)");
    check_f("b abs // <- narrow-argument-bits", "int f(unsigned char c)");
}

TEST_CASE("a distance within the frame is no pointer into it") {
    for (const char* distance :
         {"str x9, [sp]\nldr x10, [sp]\nsub x9, x10, x9", "and x9, x9, #15", "sub x10, x0, x9\nmov x0, x9\nmov x9, x10",
          "str x9, [sp]\nldr x10, [sp]\nsub x9, x9, x10"}) {
        check_f(
            text("{}sub sp, sp, #16\nmov x0, sp\nbl g\nmov sp, x29\n{}"
                 ".globl g\ng: sub sp, sp, #16\nmov x9, sp\n{}\nadd x9, x0, x9\nstrb wzr, [x9]\nadd sp, sp, #16\nret",
                 open_frame, close_frame, distance),
            "void g(char* out)");
    }
}

TEST_CASE("the unused parts of a structure need not be set") {
    check_f("mov w0, #0\nret", "struct maybe { bool is_there; long value; }; struct maybe f(long n)");
    check_f("mov w0, #0\nret", "struct list { int count, items[3]; }; struct list f(long n)");
    check_f("mov w0, #0\nret", "struct name { char letters[16]; }; struct name f(long n)");
    check_f("ret // <- result-set", "struct pair { long both[2]; }; struct pair f(long n)");
}

TEST_CASE("vector scans of a partly filled buffer") {
    const std::string load = "sub sp, sp, #16\nmov w9, #0x61\nstr w9, [sp]\nldr q0, [sp]\nadd sp, sp, #16\n";
    const std::string ends = "cmeq v0.16b, v0.16b, #0\n";
    check_framed(load + ends + "umaxp v0.16b, v0.16b, v0.16b\nfmov x9, d0\ncbz x9, 1f");
    check_framed(load + "uminv b0, v0.16b\nfmov w9, s0\ncbz w9, 1f");
    check_framed(
        load +
        "cmlt v0.16b, v0.16b, #0\nshrn v0.8b, v0.8h, #4\nfmov x9, d0\nrbit x9, x9\nclz x9, x9\ncmp x9, #16\nb.lo 1f");
    check_framed(load + "umaxv b0, v0.16b // <- undefined-stack-use\nfmov w9, s0\ncbz w9, 1f");
}

TEST_CASE("main gets no more than its arguments") {
    check_marked(".globl main\nmain: cbz x2, 1f\ncbz x5, 1f // <- unpassed-register-use\n1: mov w0, #0\nret\n");
    check_marked(".globl _main\n_main: cbz x3, 1f\ncbz x4, 1f // <- unpassed-register-use\n1: mov w0, #0\nret\n");
}

TEST_CASE("the places on the stack that the C library is given") {
    const auto scan_into = [](const std::string& place, const std::string& mark) {
        return open_frame + "adr x0, 2f\nadr x1, 3f\n" + place + "\nbl sscanf " + mark;
    };
    const std::string texts = "2: .asciz \"12\"\n3: .asciz \"%ld\"";
    check_f(scan_into("sub x2, sp, #8", "// <- below-sp-write\n") + close_frame + texts);
    check_f(scan_into("add x2, sp, #8", "\nldp x29, x30, [sp], #16 // <- return-address\nret\n") + texts)
        .check_says("the call at case.s:30 was given the address of this slot");
    check_f("str xzr, [sp, #-16]!\nmov x0, sp\nadd sp, sp, #16\nb puts // <- below-sp-read");
    check_f(print_with("%p", "sub x1, sp, #64"));
}

TEST_CASE("a static callback has a prototype, and so has what C for macOS calls") {
    const Workspace workspace;
    write_file("main.c",
               "static int twice(int n) { return 2 * n; }\nvoid each(int (*)(int));\nint main(void) { each(twice); }");
    write_file("each.s", ".globl each\neach: " + open_frame + "mov x1, #1\nblr x0\ncbz x1, 1f\n" + close_frame);
    abide_run({"main.c", "each.s"}).check_says("relies on x1 after a call");
    write_file("apple.c", "long f(int);\nint main(void) { return f(1) != 2; }");
    abide_run({"--target", "macos", "apple.c", write_file("f.s", ".globl _f\n_f: add x0, x0, #1\nret\n")})
        .check_says("narrow-argument-bits");
}

TEST_CASE("values stay defined through longjmp, callbacks and compiled helpers") {
    const Workspace workspace;
    write_file("helpers.c", "#include <setjmp.h>\njmp_buf place;\nvoid leave(void) { longjmp(place, 1); }\nvoid "
                            "fill(long* slot) { *slot = 0; }");
    write_file("main.s", main_calling_f(open_frame + R"(sub sp, sp, #32
    adrp x0, place
    add x0, x0, :lo12:place
    bl _setjmp
    cbnz w0, 2f
    add x0, sp, #8
    bl fill
    stp xzr, xzr, [sp, #16]
    add x0, sp, #16
    mov x1, #2
    mov x2, #8
    adr x3, 3f
    bl qsort
2:  ldr x0, [sp, #8]
    add sp, sp, #32
    cbz x0, 1f
)" + close_frame + "3: sub sp, sp, #64\nb leave"));
    abide_run({"main.s", "helpers.c"}).check_clean();
}

} // namespace abide::test
