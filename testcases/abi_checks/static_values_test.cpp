// `abide check`: undefined values, and inline assembly.
#include "helpers/static_check.hpp"

namespace abide::test::statics {

TEST_CASE("check finds scratch registers and flags that are kept across a call") {
    const auto across_call = [](const std::string& before, const std::string& after) {
        return text("{}{}\nbl other\n{}\n{}", enter, before, after, leave);
    };
    broken(across_call("mov x9, x0", "ldr x0, [x9] // <- caller-saved-use"));
    broken(across_call("mov x9, x0", "add x0, x0, x9 // <- caller-saved-use")).check_says("handed back");
    broken(across_call("mov x9, x0", "str x9, [x0] // <- caller-saved-use"));
    broken(across_call("cmp x0, #0", "b.eq 1f // <- flags-across-call\nnop\n1:"));
    broken(across_call("mov x9, #3\n1:", "subs x9, x9, #1 // <- caller-saved-use\nb.ne 1b"));
    broken("mov x15, x30\nbl other\nret x15 // <- caller-saved-use");
    proved(across_call("mov x9, x0", "eor x9, x9, x9\ncbz x9, 1f\n1: ld1 {v16.s}[0], [x0]\nfmov w0, s16"));
    proved(across_call("mov x9, x0\nstr x9, [sp, #-16]!", "ldr x9, [sp], #16\nldr x0, [x9]"));
    unknown(across_call("mov x9, x0", "cmp x0, #0\ncsel x1, x9, x0, eq\nldr x0, [x1]"));
    proved(across_call(".variant_pcs other\nmovi v16.4s, #1", "str q16, [x0]"));
    // The call and the use may hang on opposite conditions.
    unknown(enter + "mov x9, x1\ncbz x0, 1f\nbl puts\n1: cbnz w0, 2f\nldr x0, [x9]\n2:\n" + leave);

    const std::string keeps = enter + "mov x9, x0\nbl g\nldr x0, [x9]";
    proved(keeps + "\n" + leave + "g: ret");
    unknown(keeps + " // <- warning caller-saved-use\n" + leave + ".globl g\ng: ret");
    broken(keeps + " // <- caller-saved-use\n" + leave + ".globl g\ng: mov x9, #0\nret");
    unknown(enter + "mov x2, x0\nbl g\nldr x0, [x2]\n" + leave + ".globl g\ng: ldr x0, [x2], #8\nret");
}

TEST_CASE("with a prototype, check finds narrow and unpassed arguments, and unset results") {
    const Words indexes{"--proto", "long f(const long* table, int n)"};
    broken("ldr x0, [x0, x1, lsl #3] // <- narrow-argument-bits\nret", indexes).check_says("sxtw x1, w1");
    proved("ldr x0, [x0, w1, sxtw #3]\nret", indexes);
    proved("and x1, x1, #0xff\nldr x0, [x0, x1, lsl #3]\nret", indexes);
    broken("cmp w1, #100\nb.lt 1f\ncmp x1, #200 // <- narrow-argument-bits\nb.lt 1f\nnop\n1: ret", indexes);
    broken("str x1, [sp, #-16]!\nldr x9, [sp], #16\nldr x0, [x0, x9] // <- narrow-argument-bits\nret", indexes);
    broken("cbz x2, 1f // <- unpassed-register-use\n1: ret", indexes);
    broken("ldr x9, [sp]\nldr x0, [x0, x9] // <- narrow-argument-bits\nret",
           {"--proto", "long f(char*, long, long, long, long, long, long, long, int n)"});
    broken("cbz x0, 1f\nfmov d0, #1.0\nret\n1: ret // <- result-set", {"--proto", "double f(long n)"});
    broken(enter + "bl getchar\nldr x0, [x29, x0] // <- narrow-result-bits\n" + leave);

    const Workspace workspace;
    check_file("f.s", ".globl f\nf: ldr x0, [x0, x1] // <- narrow-argument-bits\nret\n.section .note.GNU-stack\n",
               {write_file("main.c", "long f(char*, int); int main() { return f(\"\", 0); }")});
}

TEST_CASE("check compares inline assembly with its constraints, as each compiler gives them") {
    const Workspace workspace;
    const std::string source = R"c(__asm__(".globl top\ntop: ret");
long flags(long a) { __asm__("adds %0, %0, #1" : "+r"(a)); return a; } // <- asm-clobber
long scratch(long a) { __asm__ volatile("mov x12, %0" : : "r"(a) : "x11"); return a; } // <- asm-clobber
long saved(long a) { __asm__ volatile("mov x19, #1" : :); return a; } // <- asm-clobber
void vector(void) { __asm__ volatile("movi v20.4s, #0" : : : "v21"); } // <- asm-clobber
void input(char* p) { __asm__ volatile("strb wzr, [%0], #1" : : "r"(p) : "memory"); } // <- asm-clobber
long declared(long a) { __asm__("" : "+r"(a)); __asm__("adds x9, %0, #1\nmov %0, x9\nmovi v20.4s, #0" : "+r"(a) : : "x9", "v20", "cc"); return a; }
int flag_output(long a) { int zero; __asm__("cmp %1, #0" : "=@cceq"(zero) : "r"(a)); return zero; }
void restores(void) { __asm__ volatile("str x12, [sp, #-16]!\nmov x12, #1\nldr x12, [sp], #16" : :); }
long pinned(long a) { register long x0 __asm__("x0") = a; __asm__ volatile("svc #0" : "+r"(x0)); return x0; }
int jumps(long a) { __asm__ goto("cbz %0, %l1" : : "r"(a) : : out); return 1; out: return 2; }
double both(double d) { __asm__("1: fadd %d0, %d0, %d0\nfcmp %d0, #0.0\nb.mi 1b" : "+w"(d) : : "cc"); return d; }
)c";
    for (const Words& options : {Words{},
                                 {"--cflags", "-O2"},
                                 {"--cc", "clang-19"},
                                 {"--cc", "clang-19", "--cflags", "-O2"},
                                 {"--target", "macos"}}) {
        INFO(join(options, " "));
        const Run run = check_file("inline.c", source, options);
        run.check_says("add \"cc\" to its clobbers");
        CHECK_EQ(verdict_of(run, "scratch"), "broken");
        CHECK_EQ(verdict_of(run, "declared"), "proved");
    }
}

} // namespace abide::test::statics
