// The notation for real arguments. Each kind has a right routine, which must pass, beside wrong ones.
#include "helpers/workspace.hpp"

#include "harness/routine/generate.hpp"
#include "harness/routine/value_text.hpp"
#include "support/error.hpp"
#include "support/random.hpp"

#include <set>

namespace abide::test {
namespace {

/// A routine f, and what stays the same while its body changes.
struct Subject {
    std::string declaration;
    std::string reference;
    Words arguments;
    Words options;

    [[nodiscard]] Run verify(const std::string& body, const std::string& runs = "400") const {
        Words words{
            write_file("f.s", text(".globl f\nf: {}\n", body)), "--proto", declaration, "--seed", "5", "--runs", runs};
        for (const std::string& argument : arguments) {
            words = words + Words{"--arg", argument};
        }
        const Words compared = reference.empty() ? Words{} : Words{"--reference", write_file("ref.c", reference)};
        return abide_job("verify", words + compared + options);
    }

    /// "passed", "wrong-result" or the like, or else the rule of the first finding.
    [[nodiscard]] std::string outcome(const std::string& body, const std::string& runs = "400") const {
        const Run run = verify(body, runs);
        const nlohmann::json& word =
            run.report["findings"].empty() ? run.report["routines"][0]["verdict"] : run.report["findings"][0]["rule"];
        return word.is_string() && word != "not-tested" ? word.get<std::string>() : run.errors;
    }
};

/// The `abide call` line of a failure has to fail in the same way.
void check_call_line(const Run& run) {
    const std::string command = run.report["routines"][0]["command"];
    INFO(command);
    CHECK_EQ(shell("$ABIDE" + command.substr(std::string_view("abide").size())).status, run.status);
}

Prototype prototype_of_ints(const Words& names) {
    Prototype prototype{"f", scalar_type(Type::Kind::nothing, "void", 0)};
    for (const std::string& name : names) {
        const TypeRef type = scalar_type(Type::Kind::integer, "int", 4, true);
        prototype.parameters.push_back({name, name == "p" ? pointer_to(type) : type});
    }
    return prototype;
}

} // namespace

TEST_CASE("a count is worked out as C would") {
    Prototype prototype = prototype_of_ints({"a", "b"});
    const Input input = parse_input(prototype, {"21", "-5"});
    constexpr int a = 21;
    constexpr int b = -5;
    for (const auto& [source, expected] : std::initializer_list<std::pair<const char*, int>>{
             {"a - b - 2 * -b", a - b - 2 * -b},
             {"1 << a % 4 + 1", 1 << (a % 4 + 1)},
             {"a + 15 & ~15", (a + 15) & ~15},
             {"a >> 1 >> 1", a >> 2},
             {"min(a, max(b, 3)) * abs(b)", 15},
             {"round_up(a, 8) + round_up(16, 8) + round_up(b, 4)", 36}}) {
        CHECK_MESSAGE(static_cast<int>(Expression(source, prototype).evaluate(input)) == expected, source);
    }
}

TEST_CASE("a range that names other arguments holds in every input, drawn or fitted") {
    const Prototype prototype = prototype_of_ints({"stride", "index", "p", "w"});
    const Domain domain =
        parse_domain(prototype, {"stride=-40..-w,w..40:2", "index=0..w-1", "p=in[w]=index..w", "w=0..30"});
    std::set<bool> signs;
    Random random(1, Random::Purpose::test);
    for (std::uint64_t seed = 0; seed < 600; ++seed) {
        Input input;
        draw_input(prototype, domain, seed, false, input);
        if (seed % 2 == 0) {
            input.arguments[3][0] = static_cast<std::byte>(1 + random.below(30));
            REQUIRE(fit_input(domain, input));
        }
        const auto number = [](const Bytes& bytes, std::size_t index = 0) {
            int value = 0;
            std::memcpy(&value, &bytes[4 * index], 4);
            return value;
        };
        const int stride = number(input.arguments[0]);
        const int index = number(input.arguments[1]);
        const int w = number(input.arguments[3]);
        REQUIRE((w <= std::abs(stride) && std::abs(stride) <= 40 && (stride < 0 || (stride - w) % 2 == 0) &&
                 0 <= index && index < w));
        REQUIRE_EQ(input.buffers.front().count(), w);
        const int last = number(input.buffers.front().bytes, input.buffers.front().count() - 1);
        REQUIRE((index <= last && last <= w));
        signs.insert(stride < 0);
    }
    CHECK_EQ(signs.size(), 2);
    CHECK_THROWS_AS(parse_domain(prototype, {"w=0..index", "index=0..w"}), Error);
}

TEST_CASE("the bytes that rows allow are just those of the rows and their margins") {
    Random random(7, Random::Purpose::test);
    const Address origin{0x10000};
    for (int round = 0; round < 300; ++round) {
        const Rows rows{1 + random.below(6), 1 + random.below(4), static_cast<std::int64_t>(random.below(41)) - 20,
                        random.below(3),     random.below(3),     random.below(2),
                        random.below(2)};
        const GivenBuffers buffers{{{"b", rows.extent(origin), {{}, {0x20000}}, false, nullptr, origin, rows}},
                                   1UL << random.below(3)};
        std::set<Address> readable;
        std::set<Address> writable;
        for (std::uint64_t row = 0; row < rows.full_height(); ++row) {
            for (std::uint64_t column = 0; column < rows.full_width(); ++column) {
                const Address byte = rows.start_of_row(origin, row) + column;
                readable.insert(byte.rounded_down(buffers.read_block));
                writable.insert(row - rows.above < rows.height && column - rows.left < rows.width ? byte : Address{});
            }
        }
        for (Address byte = origin - 150; byte < origin + 150; byte = byte + 1) {
            REQUIRE_EQ(buffers.allowed_at(byte, false).contains(byte),
                       readable.contains(byte.rounded_down(buffers.read_block)));
            REQUIRE_EQ(buffers.allowed_at(byte, true).contains(byte), writable.contains(byte));
        }
    }
}

TEST_CASE("rows have gaps that are out of bounds, margins that may only be read, and strides of either sign") {
    const Workspace workspace;
    const Subject subject{"void f(uint8_t *p, ptrdiff_t stride, int h)",
                          "void f(char *p, long s, int h) { for (; h--; p += s) p[0] = p[1] = p[-1]; }",
                          {"p=inout[2,h,stride] margin(1,0)", "h=1..5", "stride=-20..-4,4..20"}};
    const auto loop = [](const std::string& extra, const std::string& step = "x1") {
        return text("1: ldrb w3, [x0, #-1]\nstrb w3, [x0]\nstrb w3, [x0, #1]\n{}\nadd x0, x0, {}\nsubs w2, w2, "
                    "#1\nb.ne 1b\nret",
                    extra, step);
    };
    CHECK_EQ(subject.outcome(loop("")), "passed");
    CHECK_EQ(subject.outcome(loop("strb w3, [x0, #-1]")), "buffer-bounds"); // It stores what is there already.
    // Only in a gap, and only once the first row has been seen.
    const Run gap = subject.verify(loop("cmp w2, #2\ncset x4, eq\nadd x4, x4, #1\nldrb w3, [x0, x4]"));
    gap.check_says("outside the rows of p");
    check_call_line(gap);
    subject.verify(loop("strb wzr, [x0, #1]")).check_says("p[0][1] is 0");

    const Run cut = subject.verify(loop("mov w5, w1", "x5"));
    cut.check_says("keeps only the low 32 bits of stride");
    CHECK_EQ(cut.report["routines"][0]["outcome"]["line"], 5);
    subject.verify("mov w0, w0\n" + loop("")).check_says("keeps only the low 32 bits of p");
    CHECK_FALSE(subject.verify("and w0, w0, #15\n" + loop("")).says("keeps only"));
}

TEST_CASE("a pointer may lead into the middle of its buffer") {
    const Workspace workspace;
    const Subject subject{"void f(short *p)", "void f(short *p) { p[-8] = p[1]; }", {"p=inout[2,2,8] at(0,1)"}};
    CHECK_EQ(subject.outcome("ldrh w1, [x0, #2]\nsturh w1, [x0, #-16]\nret"), "passed");
    CHECK_EQ(subject.outcome("ldrh w1, [x0, #16]\nsturh w1, [x0, #-16]\nret"), "buffer-bounds");
}

TEST_CASE("buffers may be the same or overlap") {
    const Workspace workspace;
    Subject subject{"void f(long *to, const long *from)",
                    "void f(long *to, long *from) { long a = from[0], b = from[1]; to[0] = b; to[1] = a; }"};
    const std::string careless = "ldr x2, [x1, #8]\nstr x2, [x0]\nldr x2, [x1]\nstr x2, [x0, #8]\nret";
    for (const auto& [overlap, outcome] : {std::pair("", "passed"),
                                           {"maybe_over(from)", "wrong-result"},
                                           {"over(from, 1..3)", "passed"},
                                           {"over(from, -3..3)", "wrong-result"}}) {
        subject.arguments = {text("to=out[2] {}", overlap), "from=in[2]"};
        CHECK_MESSAGE(subject.outcome(careless) == outcome, overlap);
    }
    check_call_line(subject.verify(careless));
    CHECK_EQ(subject.outcome("ldp x2, x3, [x1]\nstp x3, x2, [x0]\nret"), "passed");
    CHECK_EQ(subject.outcome("ldp x2, x3, [x1]\nstr x2, [x1]\nstp x3, x2, [x0]\nret"), "buffer-bounds");
}

TEST_CASE("a structure may hold pointers, each with a size from its own element") {
    const Workspace workspace;
    const std::string type = "typedef struct { const short *data; long count; } Span;";
    Subject subject{type + "int f(const Span *s)",
                    type + "int f(Span *s) { return s[1].data[s[1].count - 1]; }",
                    {"s.data=in[s.count]", "s->count=1..9", "s=in[2]"}};
    const auto body = [](int count) {
        return text("ldr x1, [x0, #16]\nldr x2, [x0, #{}]\nadd x1, x1, x2, lsl #1\nldursh w0, [x1, #-2]\nret", count);
    };
    CHECK_EQ(subject.outcome(body(24)), "passed");
    const Run wrong = subject.verify(replaced(body(24), "#-2", "#0"));
    wrong.check_says("past the end of s[1].data");
    check_call_line(wrong);
    subject.arguments = {"s=in[2]"};
    subject.verify(body(24)).check_refused("s.data=inout[COUNT]");
    subject.arguments = {"s=in[2]", "s.size=1"};
    subject.verify(body(24)).check_refused("no member .size");
}

TEST_CASE("a callback is checked, and leaves junk in every scratch register") {
    const Workspace workspace;
    write_file("callback.c", "int twice(int x) { return 2 * x; }");
    for (const std::string target : {"linux", "macos"}) {
        Subject subject{"int f(int (*g)(int), int x)",
                        "int f(int (*g)(int), int x) { return g(x) + x; }",
                        {"g=&twice"},
                        {"callback.c", "--target", target}};
        const auto keeping_in = [](const std::string& reg, const std::string& pass = "mov w0, w1") {
            return text(".globl _f\n_f: stp x29, x30, [sp, #-32]!\nmov x29, sp\nstr x19, [sp, #16]\nmov x2, x0\nmov "
                        "{0}, w1\n{1}\nblr x2\n"
                        "add w0, w0, {0}\nldr x19, [sp, #16]\nldp x29, x30, [sp], #32\nret",
                        reg, pass);
        };
        INFO(target);
        CHECK_EQ(subject.outcome(keeping_in("w19")), "passed");
        CHECK_EQ(subject.outcome(keeping_in("w12")), "caller-saved-use");
        CHECK_EQ(subject.outcome(keeping_in("w19", "mov w0, w7")), "unpassed-register-use");
        subject.options.emplace_back("--no-check");
        const Run run = subject.verify(keeping_in("w12"));
        CHECK_EQ(run.status, 1);
        check_call_line(run);
    }
}

TEST_CASE("a pointer may be a symbol, and a reference may use the tables of the files under test") {
    const Workspace workspace;
    const Subject subject{"int f(const short *t, int i)",
                          "extern short odd[]; static int f_c(const short *t, int i) { return t[i] + odd[0]; }",
                          {"t=&odd,&even+1", "i=0..1"}};
    const std::string tables = "\nret\n.data\n.globl odd, even\nodd: .short 1, 3\neven: .short 2, 4, 6";
    CHECK_EQ(subject.outcome("ldrh w0, [x0, w1, sxtw #1]\nadd w0, w0, #1" + tables), "passed");
    const Run run = subject.verify("lsl w0, w1, #1\nadd w0, w0, #2" + tables);
    run.check_says("f(&even+1, 0)");
    check_call_line(run);
}

TEST_CASE("a setup function changes and drops inputs") {
    const Workspace workspace;
    const std::string setups = "int sort(int *p, int *k) { *k = p[0] & 1; return p[0] <= p[1]; } int never(void) { "
                               "return 0; } void odd(double d) {}";
    Subject subject{"int f(const int p[2], int k)",
                    "int f(int *p, int k) { return (p[0] < p[1] ? p[0] : p[1]) - k; }" + setups};
    const std::string body = "ldr w0, [x0]\nbic w0, w0, #1\nret";
    CHECK_EQ(subject.outcome(body), "wrong-result");
    subject.options = {"--setup", "sort"};
    const Run run = subject.verify(body);
    CHECK_EQ(run.status, 0);
    CHECK_EQ(run.report["routines"][0]["calls"], 400);
    check_call_line(subject.verify("ldr w0, [x0]\nret"));
    for (const auto& [name, refusal] : {std::pair("never", "drops nearly all"),
                                        {"odd", "does not have the parameters"},
                                        {"absent", "no C function"}}) {
        subject.options = {"--setup", name};
        subject.verify(body).check_refused(refusal);
    }
}

TEST_CASE("a result may be compared by its sign, within some ULP, or by what it points to") {
    const Workspace workspace;
    const Subject sign{
        "int f(unsigned char a)", "int f(unsigned char a) { return (a > 9) - (a < 9); }", {"return=sign"}};
    CHECK_EQ(sign.outcome("uxtb w0, w0\nsub w0, w0, #9\nret"), "passed");
    CHECK_EQ(sign.outcome("uxtb w0, w0\nsub w0, w0, #8\nret"), "wrong-result");

    const auto off_by = [](int ulps) {
        return text("fmov w1, s0\nadd w1, w1, #{}\nfmov s0, w1\nstr s0, [x0]\nret", ulps);
    };
    for (const Words& rules : {Words{"return=ulp(2)", "p=out[1]"}, Words{"p=out[1] ulp(2)"}}) {
        const Subject ulp{"float f(float x, float *p)", "float f(float x, float *p) { return *p = x; }",
                          rules + Words{"x=1..9"}};
        CHECK_EQ(ulp.outcome(off_by(2)), "passed");
        CHECK_EQ(ulp.outcome(off_by(3)), "wrong-result");
    }

    const Subject pointer{"const short *f(int n)",
                          "const short *f(int n) { static short t[] = {1, 2, 3}; return t; }",
                          {"n=0..3", "return=out[n]"}};
    const Run run = pointer.verify("adr x0, 1f\nret\n1: .short 1, 2, 3");
    CHECK_EQ(run.status, 0);
    pointer.verify("adr x0, 1f\nret\n1: .short 1, 2, 4").check_says("element 2 of the result is 4");
}

TEST_CASE("a declaration tells a buffer's size, or else nothing is guessed") {
    const Workspace workspace;
    write_file("f.s", ".globl f\nf: ldr x2, [x0, #16]\nstr x2, [x0]\nret\n");
    for (const auto& [declaration, status] : std::initializer_list<std::pair<const char*, int>>{
             {"void f(long z[static 3]);", 0},
             {"void f(long z[restrict static 2]);", 86},
             {"void f(const long z[3]);", 86},
             {"#define WORDS(bits) ((bits) / 64u)\ntypedef long Big[WORDS(192)]; typedef Big Same;\nvoid f(Same z);",
              0},
             {"void f(void *p, int n) __attribute__((access(read_write, 1, 2)));", 0},
             {"__attribute__((__access__(__read_only__, 1, 2))) void f(void *p, int n);", 86},
             {"void f(long (*rows)[3]);", 125},
             {"void f(long z[sizeof(int)]);", 125},
             {"void f(long z[]) __attribute__((access(read_write, 1)));", 125}}) {
        const bool has_count = std::string_view(declaration).find("int n") != std::string_view::npos;
        const Words rest = Words{"f.s", "--runs", "20"} + (has_count ? Words{"--arg", "n=24..30"} : Words{});
        CHECK_MESSAGE(abide_job("verify", rest + Words{"--header", write_file("f.h", declaration)}).status == status,
                      declaration);
        if (has_count) {
            CHECK_MESSAGE(abide_job("verify", rest + Words{"--proto", declaration}).status == status, declaration);
        }
    }
    const Subject sized{"long f(int n, const long a[n + 1])", "", {"a=5"}};
    CHECK_EQ(sized.outcome("ldr x0, [x1, w0, sxtw #3]\ncmp x0, #5\nb.eq 1f\nbrk #0\n1: ret"), "passed");
    CHECK_EQ(sized.outcome("ldr x0, [x1, #8]\nret"), "buffer-bounds");
}

TEST_CASE("a reference may be static and never called, or C++ with C linkage") {
    const Workspace workspace;
    write_file("f.s", ".globl f_neon, _f_neon\nf_neon: _f_neon: add w0, w0, w1\nret\n");
    write_file("unused.c", "// Not f_neon(a, b).\nstatic inline int f_c(int a, int b) { return a + b; }");
    write_file(
        "specialised.c",
        "__attribute__((noinline)) static int f_c(int a, int b) { return a + b; } int g(int a) { return f_c(a, 7); }");
    write_file("ref.cpp",
               "#include <vector>\nextern \"C\" int f_c(int a, int b) { return std::vector{a, b}.at(1) + a; }");
    for (const Words& more : {Words{"unused.c"}, Words{"unused.c", "--target", "macos"},
                              Words{"specialised.c", "--cc", "clang-19", "--cflags", "-O2"}, Words{"ref.cpp"}}) {
        const Run run = abide_job(
            "verify", Words{"f.s", "--proto", "int f_neon(int a, int b)", "--runs", "50", "--reference"} + more);
        CHECK_MESSAGE(run.status == 0, run.errors);
        CHECK_EQ(run.report["routines"][0]["reference"], "f_c");
    }
}

TEST_CASE("inputs are steered through a chain of rare comparisons, and stay in their ranges") {
    const Workspace workspace;
    Subject subject{"int f(unsigned x, const uint8_t p[12])", "int f(unsigned x, char *p) { return 0; }"};
    const std::string chain = "ldr w2, =0x12345678\nadd w0, w0, #77\ncmp w0, w2\nb.ne 1f\n"
                              "ldr w3, [x1, #4]\nrev w3, w3\nldr w2, =0xcafef00d\ncmp w3, w2\nb.ne 1f\n"
                              "ldrh w3, [x1, #10]\ncmp w3, #0xabc\ncset w0, eq\nret\n1: mov w0, #0\nret";
    const Run run = subject.verify(chain, "2000");
    CHECK_EQ(run.status, 1);
    run.check_says("f(305419819, [0, 0, 0, 0, 202, 254, 240, 13, 0, 0, 188, 10])");
    subject.arguments = {"p=0..250"};
    CHECK_EQ(subject.outcome(chain, "2000"), "passed");
    subject.arguments = {"x=0..300000000"};
    CHECK_EQ(subject.outcome(chain, "2000"), "passed");
}

TEST_CASE("a secret is followed through registers, memory and compiled code to a branch, an address or a division") {
    const Workspace workspace;
    write_file("helper.c", "int sign(long x) { if (x < 0) return -1; return 1; } long same(long x) { return x; }");
    Subject subject{
        "long f(const long key[2], long open, const char table[256])", "", {}, {"--secret", "key", "helper.c"}};
    const auto calling = [](const std::string& callee) {
        return text("{}ldr x0, [x0]\nbl {}\nsxtw x0, w0\n{}", enter, callee, leave);
    };
    const std::string through_data =
        "ld1 {v0.2d}, [x0]\nadrp x3, 2f\nstr q0, [x3, :lo12:2f]\nldr x0, [x3, :lo12:2f+8]\n"
        "cbz x0, 1f\n1: ret\n.data\n.p2align 4\n2: .skip 16";
    for (const std::string& leak :
         Words{"ldr x0, [x0, #8]\ntbz x0, #5, 1f\n1: ret", "ldrb w0, [x0]\nldrb w0, [x2, x0]\nret",
               "ldr x0, [x0]\nudiv x0, x1, x0\nret", through_data, calling("sign")}) {
        CHECK_MESSAGE(subject.outcome(leak, "20") == "secret-dependence", leak);
    }
    for (const std::string& steady :
         Words{"ldp x3, x4, [x0]\ncmp x3, x4\ncsel x0, x3, x4, lo\ncbz x1, 1f\n1: ret",
               "ldr x0, [x0]\nstr x0, [sp, #-16]!\nstr x1, [sp]\nldr x3, [sp], #16\nudiv x3, x3, x3\nret",
               "ldrb w0, [x0]\ntbz w0, #8, 1f\n1: ret", calling("same")}) {
        CHECK_MESSAGE(subject.outcome(steady, "20") == "passed", steady);
    }
    subject.verify(calling("labs"), "20").check_says("secrets are not followed");
    // An undefined value is still reported as such.
    CHECK_EQ(subject.outcome("ldr x0, [x0]\ncbz x9, 1f\n1: ret", "20"), "unpassed-register-use");
    subject.options = {"--secret", "open", "--no-shortcuts"};
    const Run run = subject.verify("mov x0, x1\ncbz x0, 1f\n1: ret", "20");
    run.check_says("the secret open decides a branch");
    check_call_line(run);
    subject.options = {"--secret", "kye"};
    subject.verify("ret").check_refused("no parameter \"kye\"");
}

} // namespace abide::test
