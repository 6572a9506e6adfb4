// Code that looks like a break, and is none.
#include "helpers/workspace.hpp"

namespace abide::test {
namespace {

Words everything() {
    return {"--check", "all", "--check-instructions", "all"};
}

/// Builds a program of testcases/programs in many ways, and runs each with the default checks and with all.
void check_builds(const std::string& name, const Words& more = {}) {
    const Workspace workspace;
    const Words source = Words{in_repository("testcases/programs/" + name)} + more;
    for (const std::string& program : {gcc("plain", source + Words{"-O0", "-g"}),
                                       gcc("optimised", source + Words{"-O2", "-g", "-fomit-frame-pointer"}),
                                       gcc("stripped", source + Words{"-O2", "-static", "-s"}),
                                       gcc("hardened", source + Words{"-Os", "-static", "-mbranch-protection=standard",
                                                                      "-fstack-clash-protection", "-mharden-sls=all"}),
                                       clang("outlined", source + Words{"-Oz", "-g"}),
                                       clang("unoptimised", source + Words{"-O0", "-g", "-mharden-sls=all"})}) {
        CHECK_NE(check_like_qemu({program}, {}), "");
        check_like_qemu({program}, everything());
    }
}

} // namespace

TEST_CASE("C++ exceptions") {
    check_builds("exceptions.cpp");
}

TEST_CASE("longjmp, alloca and computed jumps") {
    check_builds("jumps.c");
}

TEST_CASE("makecontext and swapcontext, with stacks on the heap, in .bss and inside the main stack") {
    check_builds("coroutines.c");
}

TEST_CASE("thread variables, IFUNC, atomics, variadics, constructors and <fenv.h>") {
    check_builds("runtime.c", {"-lm"});
}

TEST_CASE("checks go on after an exception, a longjmp and a change of stack") {
    const Workspace workspace;
    write_file("bad.s", ".globl probe\nprobe: add x25, x25, #1\nret\n");
    for (const char* name : {"exceptions.cpp", "jumps.c", "coroutines.c"}) {
        const Run run = abide_run({"-DPROBE", in_repository(text("testcases/programs/{}", name)), "bad.s"});
        REQUIRE_EQ(run.report["findings"].size(), 1);
        CHECK_EQ(run.report["findings"][0]["function"], "probe");
    }
}

TEST_CASE("GCC's nested functions, non-local goto, __builtin_longjmp and -fstack-check") {
    const Workspace workspace;
    write_file("nested.c", R"(#include <stdio.h>
        static void* buffer[5];
        __attribute__((noinline)) void apply(void (*f)(int), int n) { char pad[9000]; sprintf(pad, "%d", n); f(n); }
        __attribute__((noinline)) void leave(void) { __builtin_longjmp(buffer, 1); }
        int main(void) {
            __label__ out;
            int sum = 0;
            void add(int n) { sum += n; if (n == 3) goto out; }
            if (__builtin_setjmp(buffer) == 0) leave();
            for (int n = 0;; ++n) apply(add, n);
        out:
            printf("%d\n", sum);
        })");
    for (const char* level : {"-O0", "-O2"}) {
        CHECK_EQ(check_like_qemu({gcc("nested", {level, "-g", "nested.c"})}, everything()), "6\n");
        check_like_qemu({gcc("probes", {level, "-g", "-fstack-check", "nested.c"})});
    }
}

TEST_CASE("Clang's preserve_none, and its shared prologues") {
    const Workspace workspace;
    write_file("none.c", R"(#include <stdio.h>
        __attribute__((preserve_none, noinline)) long f(long a, long b) { printf("%ld\n", a); printf("%ld\n", b); return a * b; }
        __attribute__((noinline)) long g(long a, long b) { printf("%ld\n", a); printf("%ld\n", b); return f(a, b) + a + b; }
        int main(int argc, char** argv) { return g(argc, 7) != 15; })");
    check_like_qemu({clang("none", {"-O2", "-g", "none.c"})}, everything());
    check_like_qemu({clang("shared", {"-Oz", "-g", "-mllvm", "-homogeneous-prolog-epilog", "none.c"})}, everything());
}

TEST_CASE("libraries: lazy binding, TLS descriptors, constructors and dlopen") {
    const Workspace workspace;
    write_file("library.c", "__thread int counter; __attribute__((constructor)) void start(void) { counter = 40; } int "
                            "next(void) { return ++counter; }");
    write_file("main.c", R"(#include <dlfcn.h>
        #include <stdio.h>
        int next(void);
        int main(void) {
            for (int round = 0; round < 3; ++round) {
                void* plugin = dlopen("./plugin.so", RTLD_LAZY);
                printf("%d %d\n", next(), ((int (*)(void))dlsym(plugin, "other"))());
                dlclose(plugin);
            }
        })");
    gcc("libnext.so", {"-O2", "-shared", "-fPIC", "library.c"});
    gcc("plugin.so", {"-O2", "-shared", "-fPIC", "-Dnext=other", "-Dcounter=own", "-Dstart=begin", "library.c"});
    gcc("prog", {"main.c", "-L.", "-lnext", "-Wl,-rpath,$ORIGIN"});
    CHECK_EQ(check_like_qemu({"./prog"}, {}), "41 41\n42 41\n43 41\n");
    check_like_qemu({"./prog"}, everything());
}

TEST_CASE("hand-written control flow") {
    // Reading the pc.
    check_marked(main_calling_f("mov x9, x30\nbl 1f\n1: bl 2f\n.word 0\n2: ret x9"));
    // A call made by hand.
    check_marked(main_calling_f("str x30, [sp, #-16]!\nadr x30, 1f\nb getpid\n1: ldr x30, [sp], #16\nret"));
    // `bl` as a jump, often enough to exhaust a shadow stack that kept every call.
    check_marked(main_calling_f(
        "str x30, [sp, #-16]!\nmov x0, #0x200000\n1: subs x0, x0, #1\nb.eq 2f\nbl 1b\n2: ldr x30, [sp], #16\nret"));
    // A deep recursion on a stack of its own.
    check_marked(main_calling_f(R"(
        stp x28, x30, [sp, #-16]!
        adr x28, top
        mov x0, #10000
        bl g
        ldp x28, x30, [sp], #16
        ret
        .globl g
    g:  stp x19, x30, [x28, #-16]!
        subs x19, x0, #1
        b.eq 1f
        mov x0, x19
        bl g
    1:  ldp x19, x30, [x28], #16
        ret
        .bss
        .skip 200000
    top:)"));
    // x30 as data.
    check_marked(
        main_calling_f("str x30, [sp, #-16]!\nmov x30, #3\n1: subs x30, x30, #1\nb.ne 1b\nldr x30, [sp], #16\nret"));
    // A tail that two routines share, under a global name.
    check_marked(main_calling_f(
        "stp x19, x30, [sp, #-16]!\nmov x19, #1\nb tail\n.globl tail\ntail: ldp x19, x30, [sp], #16\nret"));
    // Helpers that build and remove the frame.
    check_marked(main_calling_f(R"(
        mov x15, x30
        bl enter
        mov x19, #1
        bl leave
        ret x15
    enter: stp x19, x20, [sp, #-16]!
        ret
    leave: ldp x19, x20, [sp], #16
        ret)"));
    // A private routine reached by pointer.
    check_marked(main_calling_f(
        "stp x19, x30, [sp, #-16]!\nadr x9, 1f\nblr x9\nldp x19, x30, [sp], #16\nret\n1: mov x19, #1\nret"));
}

TEST_CASE("endless calls that use no stack do not use up abide's memory") {
    const Workspace workspace;
    write_file("loop.s", main_calling_f("1: sub sp, sp, #16\nbl 2f\nnop\n2: bl 3f\nnop\n3: add sp, sp, #16\nbl 1b"));
    CHECK_EQ(shell(memory_cap(700) + "$ABIDE run --max-instructions 20000000 loop.s").status, 124);
}

TEST_CASE("a new sp may come by any way") {
    check_marked(main_calling_f(R"(
        stp x29, x30, [sp, #-16]!
        mov x29, sp
        mov x9, sp
        adr x1, top
        cmp x0, #0
        csel x9, x9, x1, eq
        mov sp, x9
        bl getpid
        mov sp, x29
        bl getpid
        ldp x29, x30, [sp], #16
        ret
        .bss
        .p2align 4
        .skip 16384
    top:)"));
}

TEST_CASE("a program may bring its own stack, and its own context switch") {
    check_marked(R"(.globl _start, g
    _start: ldr x0, =top
        mov sp, x0
        bl g
        mov x0, #0
        mov x8, #93
        svc #0
    g:  stp x29, x30, [sp, #-16]!
        ldr x1, =variable
        str x0, [x1]
        ldp x29, x30, [sp], #16
        ret
        .bss
        .p2align 4
    variable: .skip 4096
    top:
    )");
    const Workspace workspace;
    write_file("switch.s", R"(.globl transfer
    transfer: stp x29, x30, [sp, #-32]!
        stp x19, x20, [sp, #16]
        mov x9, sp
        str x9, [x0]
        mov sp, x1
        ldp x19, x20, [sp, #16]
        ldp x29, x30, [sp], #32
        ret
    )");
    write_file("main.c", R"(#include <stdio.h>
        void transfer(void** from, void* to);
        static void* contexts[3];
        static int current;
        static void yield(void) { int from = current; current = (from + 1) % 3; transfer(&contexts[from], contexts[current]); }
        static void work(void) { for (;;) { printf("%d", current); yield(); } }
        int main(void) {
            static _Alignas(16) void* stacks[3][2048];
            for (int n = 1; n < 3; ++n) { stacks[n][2045] = work; contexts[n] = &stacks[n][2044]; }
            for (int round = 0; round < 3; ++round) yield();
        })");
    const Run run = abide_run({"main.c", "switch.s"});
    run.check_clean();
    CHECK_EQ(run.output, "121212");

    // Coroutines that take turns on one stack, which is copied in and out.
    write_file("shared.c", R"(#include <stdio.h>
        #include <string.h>
        void transfer(void** from, void* to);
        static _Alignas(16) void* stack[2048];
        static void *copies[2][2048], *contexts[2], *scheduler;
        static int current;
        static void work(void) { for (long n = current * 4;; ++n) { printf("%ld", n); transfer(&contexts[current], scheduler); } }
        int main(void) {
            for (int n = 0; n < 2; ++n) { copies[n][2045] = work; contexts[n] = &stack[2044]; }
            for (int round = 0; round < 6; current = ++round % 2) {
                memcpy(stack, copies[current], sizeof stack);
                transfer(&scheduler, contexts[current]);
                memcpy(copies[current], stack, sizeof stack);
            }
        })");
    const Run shared = abide_run(
        {"--cflags",
         "-O1 -ffixed-x21 -ffixed-x22 -ffixed-x23 -ffixed-x24 -ffixed-x25 -ffixed-x26 -ffixed-x27 -ffixed-x28",
         "shared.c", "switch.s"});
    shared.check_clean();
    CHECK_EQ(shared.output, "041526");
}

} // namespace abide::test
