#include "helpers/both_ways.hpp"

namespace abide::test {
namespace {

/// A routine that passes for compiled, and is told when the last of a million calls has come.
void build_routine(const std::string& body) {
    write_file("main.c", R"(#include <signal.h>
        #include <unistd.h>
        long work(long is_last, long* cell);
        int main(int count, char** words) {
            static volatile long left = 1000000;
            long cell = 0;
            if (count > 1) signal(SIGUSR1, (void (*)(int))main);
            for (;; --left) {
                work(left == 0, &cell);
                __asm__ volatile("" ::: "x19");
                if (left == 0) _exit(0);
            }
        })");
    write_file("work.s",
               ".file \"work.c\"\n.globl work\n.type work, %function\nwork:\n" + body + "\n.size work, . - work\n");
    gcc("work.o", {"-c", "work.s"});
    gcc("prog", {"-O2", "-g", "main.c", "work.o"});
}

} // namespace

TEST_CASE("a break that comes only once the code is hot is found as on Unicorn alone") {
    const std::string frame =
        "stp x29, x30, [sp, #-32]!\nmov x29, sp\nstr x19, [sp, #16]\nmov x2, #4\ncbz x2, 1f\nb 1f\n";
    const std::string loop =
        "1: add x19, x19, #1\ncbz x2, 2f\nadd x19, x19, #1\ncbz x2, 2f\nsubs x2, x2, #1\nb.ne 1b\n2:\n";
    const std::string epilogue = "\nldr x19, [sp, #16]\n3: ldp x29, x30, [sp], #32\nret\n";
    const std::vector<std::pair<std::string, std::string>> breaks{
        {"callee-saved-gpr", "cbz x0, 1f\nmov x20, #77\n1: ret"},
        {"callee-saved-fpr", "cbz x0, 1f\nfmov d9, #1.0\n1: ret"},
        {"sp-restored", "cbz x0, 1f\nsub sp, sp, #16\n1: ret"},
        {"callee-saved-gpr", frame + loop + "cbnz x0, 3f" + epilogue},
        // A pointer that leads to a save slot only the last time.
        {"callee-saved-gpr",
         frame + loop + "add x3, sp, #16\ncmp x0, #0\ncsel x1, x1, x3, eq\nstr x19, [x1]\ncbz x2, 4f\n4:" + epilogue},
        {"return-address", frame + loop + "add x3, sp, #8\ncmp x0, #0\ncsel x1, x1, x3, eq\nstr xzr, [x1]" + epilogue},
        // A new way into a hot loop, past the saves.
        {"callee-saved-gpr",
         "mov x2, #4\ncbnz x0, 5f\n" + frame + "5: cbz x2, 2f\n" + loop + "cbnz x0, 6f" + epilogue + "6: ret"},
        {"callee-saved-gpr",
         "mov x2, #4\ncbnz x0, 7f\n" + frame + "5: cbz x2, 2f\n" + loop + "cbnz x0, 6f" + epilogue + "6: ret\n7: b 5b"},
        {"sp-aligned-call", "lsl x3, x0, #3\nstp x3, x30, [sp, #-16]!\nsub sp, sp, x3\nbl abs\nmov x3, sp\nadd "
                            "x3, x3, #8\nand x3, x3, #-16\nmov sp, x3\nldp x3, x30, [sp], #16\nret"},
        // The same through a jump table, to a block that has run before.
        {"callee-saved-gpr", "mov x2, #4\nadr x3, 7f\nadr x4, 5f\ncmp x0, #0\ncsel x3, x3, x4, eq\nbr x3\n7:" + frame +
                                 "5: cbz x2, 2f\n" + loop + "cbnz x0, 6f" + epilogue + "6: ret"},
        // A write after the restore, and a return into a loop.
        {"callee-saved-gpr", frame + "1: ldr x19, [sp, #16]\ncbz x1, 2f\n2: cbz x1, 4f\n4: add x19, x19, x0\ncbz x1, "
                                     "3f\n3: ldp x29, x30, [sp], #32\nret"},
        {"return-address", "mov x2, #4\nadr x3, 3f\ncmp x0, #0\ncsel x9, x30, x3, eq\ncbz x1, 3f\n3: subs x2, x2, "
                           "#1\nb.gt 3b\ncbz x1, 4f\n4: cbz x1, 5f\n5: ret x9"},
    };
    for (const auto& [rule, body] : breaks) {
        const Workspace workspace;
        CAPTURE(body);
        build_routine(body);
        run_both_ways({"prog"}).check_says("error[" + rule + "]");
        run_both_ways({"prog", "with time slices"}).check_says("error[" + rule + "]");
    }
}

TEST_CASE("hand-written code that breaks a rule only in its last round is found as on Unicorn alone") {
    // x0 is a block of 64 bytes from malloc, x1 points into the caller's frame, and x2 is 1 in the last round only.
    const auto loop = [](const std::string& body) {
        return text(
            ".globl work\nwork: stp x19, x30, [sp, #-64]!\nstp xzr, xzr, [sp, #16]\nmov x19, #50000\nadd x6, sp, #16\n"
            "1: subs x19, x19, #1\ncset x2, eq\n{}\ncbnz x19, 1b\nldp x19, x30, [sp], #64\nret\n",
            body);
    };
    const std::vector<std::pair<std::string, std::string>> breaks{
        {"heap-bounds", "lsl x3, x2, #6\nldr x4, [x0, x3]"},
        {"heap-bounds", "neg x3, x2\nstrb wzr, [x0, x3]"},
        {"below-sp-write", "sub x3, x6, x2, lsl #5\nstr x2, [x3]"},
        {"undefined-stack-use", "lsl x3, x2, #4\nldr x4, [x6, x3]\ncbz x4, 2f\n2:"},
        {"undefined-stack-use", "cbz x2, 2f\nldr x4, [sp, #40]\nstr x4, [x6]\n2: ldr x5, [x6]\ncbz x5, 3f\n3:"},
        {"unpassed-register-use", "cmp x2, #0\ncsel x4, x2, x11, eq\ncbz x4, 2f\n2:"},
        {"unpassed-register-use", "mov x4, #0\ncbz x2, 2f\nmov x4, x11\n2: add x4, x4, #1\ncbz x4, 3f\n3:"},
        {"saved-slot-overwrite", "add x3, sp, #64\ncmp x2, #0\ncsel x3, x1, x3, eq\nstr xzr, [x3]"},
        {"callee-saved-gpr", "cbz x2, 2f\nmov x23, #5\n2:"},
    };
    for (const auto& [rule, body] : breaks) {
        const Workspace workspace;
        CAPTURE(body);
        write_file("main.c", "#include <stdlib.h>\nvoid work(void*, long*);\nint main(void) { long cell[2]; "
                             "work(calloc(64, 1), cell); _Exit(0); }");
        gcc("prog", {"-g", "main.c", write_file("work.s", loop(body))});
        run_both_ways({"prog"}).check_says("error[" + rule + "]");
    }
}

TEST_CASE("a block from a hot call of the allocator has the same bounds and history as on Unicorn alone") {
    // Each makes `block`, of which `peek` then reads the byte at `last ? 40 : 0`.
    const std::vector<std::pair<std::string, std::string>> cases{
        {"block = malloc(40)", "past"},
        {"block = calloc(5, 8)", "past"},
        {"block = realloc(nothing, 40)", "past"},
        {"block = realloc(malloc(8), 40)", "past"},
        {"block = by_tail_call(40)", "past"},
        {"block = strdup(\"a string of thirty-nine letters, really\")", "past"},
        {"posix_memalign((void**)&block, 16, 40)", "past"},
        {"block = malloc(99); if (last) free(block)", "freed"},
        {"block = malloc(99); nothing = malloc(9); if (last) nothing = realloc(block, 9999)", "freed"},
    };
    for (const auto& [allocation, word] : cases) {
        const Workspace workspace;
        CAPTURE(allocation);
        write_file("main.c", text(R"(#include <stdlib.h>
            #include <string.h>
            long peek(char*, long);
            char *block, *volatile nothing;
            __attribute__((noipa)) void* by_tail_call(long size) {{ return malloc(size); }}
            __attribute__((noipa)) void allocate(long last) {{ {}; __asm__ volatile(""); }}
            int main(void) {{
                for (long left = 3000; left-- > 0;) allocate(left == 0), peek(block, left == 0 ? 40 : 0);
                _Exit(0);
            }})",
                                  allocation));
        const TranslatedRun run = run_both_ways({gcc(
            "prog", {"-O2", "-g", "main.c", write_file("peek.s", ".globl peek\npeek: ldrb w0, [x0, x1]\nret\n")})});
        run.check_says("[heap-bounds]");
        run.check_says(word);
    }
}

TEST_CASE("hot tail calls, stubs and callbacks are counted and blamed as on Unicorn alone") {
    const Workspace workspace;
    write_file("main.c", R"(#include <stdlib.h>
        #include <string.h>
        static volatile long left = 20000;
        #define APART __attribute__((noipa))
        APART long leaf(long n) { if (left == 0) __asm__ volatile("mov x24, #1"); return n; }
        APART static long measure(const char* text) { return strlen(text); }
        APART long even(long n);
        APART long odd(long n) { return n == 0 ? leaf(n) : even(leaf(n) - 1); }
        APART long even(long n) { return n == 0 ? measure("four") : odd(n - 1); }
        static int order(const void* a, const void* b) { return even(*(long*)a) - odd(*(long*)b); }
        int main(void) {
            for (; left >= 0; --left) {
                long cells[] = {3, 1, 2};
                qsort(cells, 3, sizeof *cells, order);
            }
            _Exit(0);
        })");
    run_both_ways({gcc("prog", {"-O2", "-g", "main.c"})}).check_says("error[callee-saved-gpr]: leaf");
}

TEST_CASE("a limit on instructions stops both engines at the same place") {
    const Workspace workspace;
    write_file(
        "main.c",
        "#include <stdio.h>\nint main(void) { for (int n = 0;; ++n) { printf(\"%d\\n\", n); fflush(stdout); } }");
    gcc("prog", {"-O1", "-g", "main.c"});
    for (const char* limit : {"1", "150000", "300001", "300117"}) {
        CHECK_EQ(run_both_ways({"--max-instructions", limit, "prog"}).status, 124);
    }
}

TEST_CASE("a late way into hot code that saves nothing there is no false alarm") {
    const Workspace workspace;
    build_routine(
        "mov x9, x19\nadr x3, 1f\nadr x4, 2f\ncmp x0, #0\ncsel x3, x3, x4, eq\nmov x2, #4\nbr x3\n"
        "1: mov x19, #0\nb 2f\n2: cbz x2, 4f\n3: add x19, x19, #1\nsubs x2, x2, #1\nb.ne 3b\n4: mov x19, x9\nret");
    CHECK_EQ(run_both_ways({"prog"}).status, 0);
}

TEST_CASE("a signal handler that overwrites a save slot of hot code is found") {
    const Workspace workspace;
    write_file("main.c", R"(#include <signal.h>
        #include <unistd.h>
        volatile long go_on = 1;
        void wait_for(volatile long*);
        __asm__(".text\n.globl wait_for\n.type wait_for, %function\nwait_for: str x22, [sp, #-16]!\n1: ldr x22, [x0]\n"
                "cbz x22, 1b\nldr x22, [sp], #16\nret\n.size wait_for, . - wait_for");
        void scribble(int, siginfo_t*, void* context) { *(long*)((ucontext_t*)context)->uc_mcontext.sp = go_on = 77; }
        int main(void) {
            for (volatile int round = 0; round <= 100; ++round) {
                if (round == 100) {
                    go_on = sigaction(SIGALRM, &(struct sigaction){.sa_sigaction = scribble, .sa_flags = SA_SIGINFO}, 0);
                    ualarm(300000, 0);
                }
                wait_for(&go_on);
            }
            _exit(0);
        })");
    run_both_ways({gcc("prog", {"-g", "main.c"})}).check_says("error[callee-saved-gpr]");
}

TEST_CASE("a library that is loaded in the place of another is checked afresh") {
    const Workspace workspace;
    write_file("main.c", R"(#include <dlfcn.h>
        int main(int count, char** words) {
            while (*++words) {
                void* library = dlopen(*words, RTLD_NOW);
                ((long (*)(long))dlsym(library, "work"))(1);
                dlclose(library);
            }
        })");
    const std::string source =
        ".file \"work.c\"\n.globl work\n.type work, %function\nwork: cbz x0, 1f\nnop\n1: ret\n.size work, . - work\n";
    gcc("first.so", {"-shared", "-Wl,-z,max-page-size=4096", write_file("first.s", source)});
    gcc("second.so",
        {"-g", "-shared", "-Wl,-z,max-page-size=4096", write_file("second.s", replaced(source, "x0", "x9"))});
    run_both_ways({gcc("prog", {"main.c"}), "./first.so", "./second.so"}).check_says("unpassed-register-use");
}

TEST_CASE("a crash inside hot code has its call stack") {
    const Workspace workspace;
    write_file("main.c", R"(
        __attribute__((noinline)) long peek(volatile long* cell) { return *cell; }
        __attribute__((noinline, optimize("O2"))) long pass_on(long* cell) { return peek(cell); }
        __attribute__((noinline)) long down(long* cell, long depth) { return depth == 0 ? peek(cell) + 1 : down(cell, depth - 1) ^ depth; }
        int main(int count, char** words) {
            long cell = 0;
            for (int round = 0; round < 1000; ++round) cell += down(&cell, 5) + pass_on(&cell);
            return count > 1 ? down(&cell, -1) : down(0, 5);
        })");
    gcc("prog", {"-O1", "-g", "main.c"});
    const Run crash = run_both_ways({"prog"});
    CHECK_EQ(crash.status, 139);
    crash.check_says("called from main (main.c:8)");
    run_both_ways({"prog", "endless"}).check_says("the recursion in down overflows the stack");
}

TEST_CASE("large copies, a vfork child's stores and a fault in mid-copy come out the same both ways") {
    const Workspace workspace;
    write_file("main.c", R"(#include <stdio.h>
        #include <stdlib.h>
        #include <string.h>
        #include <sys/mman.h>
        #include <unistd.h>
        int main(void) {
            enum { size = 4 << 20 };
            char* area = mmap(0, size + 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            mprotect(area + size, 4096, PROT_READ);
            memset(area, 1, size);
            unsigned long sum = 0;
            for (int round = 0; round < 100; ++round) {
                char* to = area + rand() % 100000;
                char* from = area + rand() % 100000;
                size_t count = rand() % (round % 2 ? 50000 : 3000);
                from[rand() % 5000] = round;
                sum += (char*)(round % 3 == 0 ? memcpy(to, from, count) : round % 3 == 1 ? memmove(to, from, count) : memset(to, round, count)) - area;
                sum = sum * 31 + strlen(from) + to[count] + to[count / 2];
            }
            if (vfork() == 0) _exit(!memset(area, 7, 50000));
            fprintf(stderr, "the child wrote %d\n", area[20000]);
            printf("%lu\n", sum);
            fflush(stdout);
            memcpy(area + size - 100000, area, 100001);
        })");
    gcc("prog", {"-g", "-fno-builtin", "main.c"});
    const Run run = run_both_ways({"prog"});
    CHECK_EQ(run.status, 139);
    run.check_says("the child wrote 7");
    CHECK_EQ(run.output, shell("qemu-aarch64 -L /usr/aarch64-linux-gnu prog").output);
}

} // namespace abide::test
