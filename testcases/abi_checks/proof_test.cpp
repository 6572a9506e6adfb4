// A routine that has a proof runs without a flow of values. Each program here also runs on Unicorn alone, which follows
// every instruction, and the two runs have to say the same.
#include "helpers/both_ways.hpp"

#include "abi_checks/inline/worst_case.hpp"
#include "emulator/a64/table/encoding.hpp"
#include "support/random.hpp"

namespace abide::test {
namespace {

/// Random values, of which a random part of the bits that may be undefined is so.
class SomeOfTheWorst final : public Operands {
public:
    SomeOfTheWorst(Random& random, const WorstCase& worst) {
        for (unsigned index = 0; index <= index_of(Register::none); ++index) {
            const auto reg = static_cast<Register>(index);
            values_[reg] = sparse_bits(random) & ShadowRegisters::whole(reg);
            undefined_[reg] = worst.of(reg) & sparse_bits(random);
        }
    }
    [[nodiscard]] Bits undefined(Register reg) const override { return undefined_.at(reg); }
    [[nodiscard]] Bits value(Register reg) const override { return values_.at(reg); }

    static Bits sparse_bits(Random& random) {
        const Bits field = low_bits(1 + static_cast<unsigned>(random.below(64))) << random.below(128);
        const std::array<Bits, 6> choices{0,     ~Bits{0}, ~Bits{0},
                                          field, ~field,   Bits{random.next()} << 64 | random.next()};
        return choices.at(random.below(choices.size()));
    }

private:
    std::map<Register, Bits> values_;
    std::map<Register, Bits> undefined_;
};

/// A frameless routine `long NAME(long *cells, int n)`, which loads and stores only within 64 bytes of `cells`.
std::string random_leaf(Random& random, const std::string& name) {
    static const Words patterns{"mov X, #5",
                                "mov W, w1",
                                "mov X, x1",
                                "add X, X, X",
                                "add W, W, w1",
                                "and X, X, #0xff",
                                "and X, X, X",
                                "orr W, W, W",
                                "lsr X, X, X",
                                "mul X, X, X",
                                "clz X, X",
                                "cmp W, W",
                                "cmp w1, #3",
                                "tst w1, #1\ncsel X, X, X, eq",
                                "cset W, ne",
                                "ldr X, [x0, #8]",
                                "ldp X, x3, [x0]",
                                "str X, [x0, #16]",
                                "and x3, X, #8\nldr X, [x0, x3]",
                                "ld1 {V.s}[0], [x0]",
                                "ld1 {V.s}[1], [x0]",
                                "ld1 {V.8b}, [x0]",
                                "st1 {V.16b}, [x0]",
                                "uaddl V.8h, V.8b, V.8b",
                                "umin V.4s, V.4s, V.4s",
                                "bsl V.8b, V.8b, V.8b",
                                "tbl V.8b, {V.16b}, V.8b",
                                "mov W, V.s[0]",
                                "mov X, V.d[1]",
                                "dup V.4s, W",
                                "cbz X, 9f",
                                "cmp X, #1",
                                "tbz w1, #2, 9f",
                                "tbnz w1, #0, 9f",
                                "b.eq 9f",
                                "9:",
                                "mov x5, x30\nbl 7f\nmov x30, x5"};
    const auto lines = [&](std::uint64_t count, std::size_t choices) {
        std::string body;
        for (; count > 0; --count) {
            for (const char letter : patterns.at(random.below(choices))) {
                const std::string number = std::to_string(std::array{2, 2, 2, 3, 3, 3, 3, 17}.at(random.below(8)));
                body +=
                    std::isupper(letter) != 0 ? static_cast<char>(std::tolower(letter)) + number : std::string{letter};
            }
            body += '\n';
        }
        return body + "9:\n";
    };
    std::string source = text(".globl {0}\n{0}:\n", name);
    for (const char* start : {"mov x2, #1\n", "mov w3, w1\n", "movi v2.16b, #1\n", "ldr d3, [x0]\n"}) {
        source += random.below(5) != 0 ? start : "";
    }
    source += "mov x4, #2\n8:\n" + lines(2 + random.below(7), patterns.size()) + "sub x4, x4, #1\ncbnz x4, 8b\n";
    return source + "mov x0, x2\nret\n7:\n" + lines(2, patterns.size() - 1) + "ret\n";
}

/// `calls` is the body of a C function that runs 3,000 times, with `last` set in the final round.
TranslatedRun run_hot_calls(const std::string& declarations, const std::string& calls, const std::string& assembly) {
    write_file("main.c", text(R"(#include <stdlib.h>
        #define APART __attribute__((noipa))
        long work(long*, long);
        {}
        APART void one_round(long last) {{ {}; __asm__ volatile(""); }}
        int main(void) {{
            for (long left = 3000; left-- > 0;) one_round(left == 0);
            _Exit(0);
        }})",
                              declarations, calls));
    return run_both_ways({gcc("prog", {"-O2", "-g", "-pthread", "-fno-stack-protector", "main.c",
                                       write_file("work.s", ".globl work\nwork: " + assembly + "\n")})});
}

} // namespace

TEST_CASE("the worst outcome of each row holds every outcome") {
    Random random(1, Random::Purpose::test);
    int undefined_outcomes = 0;
    for (const auto table : a64::unicorns_encodings()) {
        for (const a64::Encoding& row : table) {
            for (int round = 0; round < 12; ++round) {
                const std::uint32_t word = (static_cast<std::uint32_t>(random.next()) & ~row.mask) | row.match;
                const Transfer transfer = transfer_of(decode(word, {}));
                WorstCase worst;
                for (const Register reg : transfer.sources() - RegisterSet{Register::sp}) {
                    worst.set(reg, SomeOfTheWorst::sparse_bits(random) & ShadowRegisters::whole(reg));
                }
                worst.set(Register::nzcv, random.below(2) == 0 ? all_flags : 0);
                const Outcome bound = worst_outcome(transfer, worst);
                const Outcome outcome = evaluate(transfer, SomeOfTheWorst(random, worst));
                CHECK_MESSAGE((((outcome.result & ~bound.result) | (outcome.flags & ~bound.flags)) == 0),
                              text("{:08x} {}", word, row.name));
                undefined_outcomes += outcome.result != 0 ? 1 : 0;
            }
        }
    }
    CHECK_GT(undefined_outcomes, 1000);
}

TEST_CASE("random leaf routines get the same findings with proofs as without") {
    constexpr int count = 400;
    const Workspace workspace;
    Random random(2, Random::Purpose::test);
    std::string declarations;
    std::string calls;
    std::string assembly;
    for (int number = 0; number < count; ++number) {
        assembly += random_leaf(random, text("leaf{}", number));
        declarations += text("long leaf{}(long*, int);\n", number);
        calls += text("leaf{}(cells, n);\n", number);
    }
    write_file("main.c", text("{}int main(void) {{ long cells[8] = {{0}}; for (int n = 0; n < 8; ++n) {{ {} }} }}",
                              declarations, calls));
    const TranslatedRun run = run_both_ways({gcc("prog", {"-O1", "-g", "main.c", write_file("leaves.s", assembly)})});
    run.check_says("error[unpassed-register-use]");
    run.check_says("error[narrow-argument-bits]");
    CHECK_GT(run.proven_routines(), count / 5);
    CHECK_LT(run.proven_routines(), count * 4 / 5);
}

TEST_CASE("a bad access that a proven routine makes only in its last call is found") {
    const std::string store = "str xzr, [x0, x1, lsl #3]\nmov x0, #0\nret";
    const std::string load = "ldr x0, [x0, x1, lsl #3]\nret";
    const std::string by_helper = "mov x4, x30\nbl 1f\nret x4\n1: " + store;
    const std::string block = "static long* block; if (!block) block = malloc(64);";
    // Its array lies where `saving` later keeps its registers.
    const std::string reuse = R"(long* volatile stale;
        APART void lending(void) { long cells[16]; stale = cells; for (int n = 0; n < 16; ++n) work(cells, n); }
        APART void saving(long last) { long cell; __asm__ volatile("" ::: "x19", "x20", "x21", "x22");
            work(last ? (long*)__builtin_frame_address(0) + 1 : &cell, 0); _Exit(0); })";
    struct Case {
        std::string rule;
        std::string declarations;
        std::string calls;
        std::string assembly;
    };
    const std::vector<Case> cases{
        {"heap-bounds", "", block + "work(block, 7 + last)", store},
        {"heap-bounds", "", block + "work(block, -last)", by_helper},
        {"heap-bounds", "", block + "if (last) free(block); work(block, 2)", load},
        {"heap-bounds", "APART long pass_on(long* block, long n) { return work(block, n); }",
         block + "pass_on(block, 7 + last)", store},
        {"saved-slot-overwrite", "APART void inner(long n) { long cells[4]; work(cells, 3 + 2 * n); if (n) _Exit(0); }",
         "inner(last)", by_helper},
        // GCC makes a frame of this size with a register.
        {"saved-slot-overwrite",
         "APART void large(long n) { long cells[999]; work(cells, n ? -2 : 998); if (n) _Exit(0); }", "large(last)",
         store},
        {"saved-slot-overwrite", reuse, "lending(); if (last) saving(1)", store},
        {"below-sp-read", reuse, "long cell = 0; lending(); work(last ? stale : &cell, 0)", load},
        {"below-sp-write", reuse, "long cell; lending(); work(last ? stale : &cell, 0)", by_helper}};
    for (const Case& each : cases) {
        const Workspace workspace;
        CAPTURE(each.calls);
        const TranslatedRun run = run_hot_calls(each.declarations, each.calls, each.assembly);
        run.check_says("[" + each.rule + "]");
        CHECK_EQ(run.proven_routines(), 1);
    }
}

TEST_CASE("a routine that breaks a rule on a rare path has no proof") {
    const std::vector<std::pair<std::string, std::string>> breaks{
        {"unpassed-register-use", "cbz x1, 1f\nldr x0, [x9]\n1: ret"},
        {"unpassed-register-use", "ld1 {v0.s}[0], [x0]\ncbz x1, 1f\nfmov x0, d0\n1: ret"},
        {"return-address", "mov x4, x30\ncbz x1, 1f\nbl 2f\ncbnz x1, 2f\n1: mov x30, x4\n2: ret"},
        {"callee-saved-gpr", "cbz x1, 1f\nmov x28, #1\n1: ret"},
        {"below-sp-write", "cbz x1, 1f\nstr x1, [sp, #-8]\n1: ret"},
        {"argument-placement", "cbz x1, 1f\nldr x0, [sp]\n1: ret"}};
    for (const auto& [rule, body] : breaks) {
        const Workspace workspace;
        CAPTURE(body);
        const TranslatedRun run = run_hot_calls("", "long cell = 0; work(&cell, last)", body);
        run.check_says("error[" + rule + "]");
        CHECK_EQ(run.proven_routines(), 0);
    }
}

TEST_CASE("a proof is not used while an outer routine has undefined bytes on the stack") {
    const Workspace workspace;
    const TranslatedRun run = run_hot_calls(
        R"(void outer(void);
        APART void lend(long* cell) { work(cell ? cell : *(long**)__builtin_frame_address(0) + 2, 0); __asm__ volatile(""); })",
        "long cell = 0; lend(&cell); if (last) outer()",
        "ldr x0, [x0]\ncbz x0, 1f\n1: ret\n"
        ".globl outer\nouter: stp x29, x30, [sp, #-32]!\nmov x29, sp\nmov x0, #0\nbl lend\nldp x29, x30, [sp], "
        "#32\nret");
    run.check_says("error[undefined-stack-use]");
    CHECK_EQ(run.proven_routines(), 1);
}

TEST_CASE("proven routines crash, and share time between threads, as on Unicorn alone") {
    const Workspace workspace;
    const std::string sum = "mov x4, x30\nmov x2, #0\n1: bl 2f\nsubs x1, x1, #1\nb.ne 1b\nmov x0, x2\nret x4\n"
                            "2: ldr x3, [x0]\nadd x2, x2, x3\nstr x2, [x0, #8]\nret";
    const TranslatedRun crash = run_hot_calls("", "long cells[2] = {1}; work(last ? 0 : cells, 3)", sum);
    CHECK_EQ(crash.status, 139);
    CHECK_EQ(crash.proven_routines(), 1);
    const TranslatedRun threads = run_hot_calls(
        "#include <pthread.h>\nvoid* spin(void* none) { long cells[2] = {1}; "
        "for (int n = 0; n < 300; ++n) if (work(cells, 100) != 100) abort(); return none; }",
        "pthread_t other; if (last) pthread_create(&other, 0, spin, 0), spin(0), pthread_join(other, 0)", sum);
    CHECK_EQ(threads.status, 0);
    CHECK_EQ(threads.proven_routines(), 1);
}

TEST_CASE("a proof ends when the routine's code is changed") {
    const Workspace workspace;
    const TranslatedRun run = run_hot_calls(
        "#include <sys/mman.h>\nextern unsigned branch[];",
        "long cell; if (last) { void* page = (void*)((long)branch & -4096); mprotect(page, 4096, 7); *branch |= 9; "
        "mprotect(page, 4096, 5); __builtin___clear_cache(branch, branch + 1); } work(&cell, 0)",
        "b 2f\n.p2align 12\n.globl branch\n2: nop\nbranch: cbz x0, 1f\n1: ret\n.p2align 12");
    run.check_says("error[unpassed-register-use]");
    CHECK_EQ(run.proven_routines(), 1);
}

} // namespace abide::test
