// SVE's types and __bf16 in `call` and `verify`, and the vector lengths that `verify` tries.
#include "helpers/workspace.hpp"

#include "support/random.hpp"

namespace abide::test {
namespace {

/// Adds up 16 words, in a way that is right only if a vector holds 8 or more.
constexpr const char* sum_in_two_loads = R"(.globl f
f:  mov x1, #16
    cntw x2
    whilelo p0.s, xzr, x1
    whilelo p1.s, x2, x1
    ld1w {z0.s}, p0/z, [x0]
    ld1w {z1.s}, p1/z, [x0, #1, mul vl]
    add z0.s, z0.s, z1.s
    uaddv d0, p0, z0.s
    fmov w0, s0
    ret
)";

/// A parameter of each kind, with a value for it and the test in C that @ holds that value.
struct ScalableSample {
    std::string type;
    std::string value;
    std::string test;
};

ScalableSample scalable_sample(Random& random) {
    const std::uint64_t number = 1 + random.below(99);
    const auto last_lane_is = [&](const std::string& vector) {
        return text("svlastb(svptrue_b8(), {}) == {}", vector, number);
    };
    const std::string doubles = text("{{0, 0, 0, {}}}", number);
    const std::array all{
        ScalableSample{"svfloat64_t", doubles, last_lane_is("@")},
        ScalableSample{"svint32_t", text("{{1, 2, 3, 4, 5, 6, 7, {}}}", number), last_lane_is("@")},
        ScalableSample{"svuint64x3_t", text("{{{{...}}, {{...}}, {}}}", doubles), last_lane_is("svget3(@, 2)")},
        ScalableSample{"svbool_t", "{1, 0, 1, 1, ...}", "svcntp_b8(svptrue_b8(), @) == 3"},
        ScalableSample{"svbool_t", "{1, ...}", "svcntp_b8(svptrue_b8(), @) == 1"},
        ScalableSample{"double", text("{}", number), text("@ == {}", number)},
        ScalableSample{"long", text("{}", number), text("@ == {}", number)}};
    return all.at(random.below(all.size()));
}

} // namespace

TEST_CASE("SVE's types are passed where GCC and Clang expect them") {
    const Workspace workspace;
    Random random(1, Random::Purpose::test);
    for (const char* compiler : {"aarch64-linux-gnu-gcc", "clang-19"}) {
        for (int round = 0; round < 2; ++round) {
            Words parameters;
            Words values{"--"};
            std::string body;
            while (parameters.size() < 24) {
                const ScalableSample sample = scalable_sample(random);
                const std::string name = text("a{}", parameters.size());
                parameters.push_back(text("{} {}", sample.type, name));
                values.push_back(sample.value);
                body += text("if (!({})) __builtin_trap();\n", replaced(sample.test, "@", name));
            }
            const std::string declaration = text("svint64x2_t f({})", join(parameters, ", "));
            INFO(declaration);
            write_file("f.c",
                       text("#include <arm_sve.h>\n{} {{\n{}return svcreate2(svindex_s64(1, 1), svdup_s64(9)); }}",
                            declaration, body));
            const Run run = abide_job("call", Words{"f.c", "--cc", compiler, "--cflags=-march=armv8.2-a+sve", "--cpu",
                                                    "graviton3", "--proto", declaration} +
                                                  values);
            run.check_clean();
            CHECK_EQ(run.output, "{{1, 2, 3, 4}, {9, 9, 9, 9}}\n");
        }
    }
}

TEST_CASE("verify tries several vector lengths, and names the one that fails") {
    const Workspace workspace;
    write_file("f.s", sum_in_two_loads);
    write_file("ref.c",
               "unsigned f(const unsigned* a) { unsigned s = 0; for (int i = 0; i < 16; ++i) s += a[i]; return s; }");
    const Words words{"f.s", "--proto", "unsigned f(const unsigned a[16])", "--reference", "ref.c", "--runs", "100"};
    const Run run = abide_job("verify", words);
    CHECK_EQ(run.status, 1);
    run.check_says("with vectors of 128 bits");
    const std::string repeat = run.report["routines"][0]["command"];
    CHECK_EQ(shell("$ABIDE" + repeat.substr(repeat.find(' '))).status, 1);

    const Run fixed = abide_job("verify", words + Words{"--cpu", "max,sve256=on"});
    CHECK_EQ(fixed.status, 0);
    fixed.check_says("with vectors of 256 bits\n");
}

TEST_CASE("verify draws vectors and predicates") {
    const Workspace workspace;
    write_file("ref.c", "#include <arm_sve.h>\nsvint32_t f(svbool_t p, svint32_t a) { return svneg_z(p, a); }\n"
                        "svbool_t g(svint32_t a) { return svcmplt(svptrue_b8(), a, 0); }");
    const auto verify_with = [](const std::string& body) {
        write_file("f.s", text(".globl f, g\nf: {}\nret\ng: ptrue p1.b\ncmplt p0.s, p1/z, z0.s, #0\nret\n", body));
        return abide_job("verify", {"f.s", "--proto", "svint32_t f(svbool_t p, svint32_t a)", "--proto",
                                    "svbool_t g(svint32_t a)", "--reference", "ref.c", "--cflags=-march=armv8.2-a+sve",
                                    "--runs", "100"});
    };
    const Run right = verify_with("mov z1.d, z0.d\nmov z0.s, #0\nneg z0.s, p0/m, z1.s");
    CHECK_EQ(right.status, 0);
    right.check_says("with vectors of 128, 256, 512, 1024 and 2048 bits");
    CHECK_EQ(verify_with("neg z0.s, p0/m, z0.s").status, 1);
}

TEST_CASE("a __bf16 is read, passed and shown") {
    const Workspace workspace;
    write_file("f.s", ".globl f, bits\nf: mov v0.16b, v1.16b\nret\nbits: umov w0, v0.h[0]\nret\n");
    const auto call = [](const std::string& declaration, const Words& values) {
        return abide_job("call", Words{"f.s", "--proto", declaration, "--"} + values).output;
    };
    CHECK_EQ(call("__bf16 f(float unused, __bf16 x)", {"0", "-3e38"}), "-3e+38\n");
    CHECK_EQ(call("int bits(__bf16 x)", {"1.5"}), text("{}\n", 0x3fc0));
    CHECK_EQ(call("int bits(__bf16 x)", {"0x1.01p0"}), text("{}\n", 0x3f80));
    CHECK_EQ(call("int bits(__bf16 x)", {"0x1.0100000001p0"}), text("{}\n", 0x3f81));
}

} // namespace abide::test
