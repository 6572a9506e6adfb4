// The translator has a prologue or an epilogue checked all at once: see inline/frame_runs.hpp. Each program here also
// runs on Unicorn alone, which checks one instruction at a time, and the two runs have to say the same.
#include "helpers/both_ways.hpp"

#include "support/random.hpp"

namespace abide::test {
namespace {

/// A routine `long NAME(long *cells, int n)` that pushes registers, moves data about its frame, and pops them again.
/// Some are wrong. They use what was never stored, overwrite a save, or pop into another register.
std::string random_frame(Random& random, const std::string& name) {
    static const Words pairs{"x19, x20", "x21, x22", "x27, x28", "d8, d9", "d14, d15", "x0, x1", "x9, x10", "xzr, x0"};
    static const Words moves{"str x0, [sp, #@]",     "str x1, [sp, #@]",     "str w1, [sp, #@]",   "strb w9, [sp, #@]",
                             "stp x0, x2, [sp, #@]", "str d1, [sp, #@]",     "ldr x2, [sp, #@]",   "ldr w2, [sp, #@]",
                             "ldrsb x2, [sp, #@]",   "ldp x2, x3, [sp, #@]", "ldr x2, [x29, #-@]", "ldr x19, [sp, #@]",
                             "add x3, x2, #@",       "add x3, sp, #@",       "mov x2, x3",         "ldr x3, [x0]",
                             "str x2, [sp, #-@]",    "tbz w1, #0, 1f\n1:"};
    std::string prologue =
        text(".globl {0}\n{0}: mov x2, #0\nmov x3, #0\nstp x29, x30, [sp, #-16]!\nmov x29, sp\n", name);
    std::string epilogue = "ldp x29, x30, [sp], #16\ncbz x2, 1f\n1: mov x0, x2\nret\n";
    for (std::uint64_t count = random.below(6); count > 0; --count) {
        const std::string& pushed = pairs.at(random.below(pairs.size()));
        const std::string& popped = random.below(24) != 0 ? pushed : pairs.at(random.below(2));
        prologue += text("stp {}, [sp, #-16]!\n", pushed);
        epilogue.insert(0, text("ldp {}, [sp], #16\n", popped));
    }
    std::string body =
        random.below(2) == 0 ? "sub sp, sp, #32\n" : "stp xzr, xzr, [sp, #-32]!\nstp x0, x0, [sp, #16]\n";
    for (std::uint64_t count = random.below(6); count > 0; --count) {
        const std::uint64_t offset = 8 * random.below(random.below(8) != 0 ? 3 : 5);
        body += replaced(moves.at(random.below(moves.size())), "@", std::to_string(offset)) + '\n';
    }
    return prologue + body + "add sp, sp, #32\n" + epilogue;
}

} // namespace

TEST_CASE("random prologues and epilogues get the same findings both ways") {
    const Workspace workspace;
    Random random(3, Random::Purpose::test);
    std::string declarations;
    std::string names;
    std::string assembly;
    for (int number = 0; number < 500; ++number) {
        assembly += random_frame(random, text("frame{}", number));
        declarations += text("long frame{}(long*, int);\n", number);
        names += text("frame{},", number);
    }
    write_file("main.c", text(R"(#include <stdlib.h>
        {}long (*const all[])(long*, int) = {{{}}};
        int main(void) {{
            static long cells[2];
            static volatile int call;
            for (; call < 1500; ++call) all[call % 500](cells, call / 500);
            _Exit(0);
        }})",
                              declarations, names));
    const TranslatedRun run = run_both_ways({gcc("prog", {"-O0", "-g", "main.c", write_file("frames.s", assembly)})});
    for (const std::string rule : {"callee-saved-gpr", "undefined-stack-use", "below-sp-write"}) {
        CHECK_MESSAGE(run.report["findings"].dump().find(rule) != std::string::npos, rule);
    }
}

TEST_CASE("a prologue that runs out of stack stops at the push that faults") {
    for (const char* padding : {"", "sub sp, sp, #16\n", "sub sp, sp, #32\n", "sub sp, sp, #48\n"}) {
        const Workspace workspace;
        write_file("deep.s", text(".globl main, down\nmain: {}down: stp x29, x30, [sp, #-16]!\nmov x29, sp\n"
                                  "stp x19, x20, [sp, #-16]!\nstp x21, x22, [sp, #-16]!\nstp x23, x24, [sp, #-16]!\n"
                                  "sub sp, sp, #4032\nbl down\n",
                                  padding));
        run_both_ways({gcc("prog", {"-g", "deep.s"})}).check_says("overflows the stack");
    }
}

} // namespace abide::test
