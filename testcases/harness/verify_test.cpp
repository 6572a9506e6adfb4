// Wrong routines that verify must not pass, each beside a right one that it must.
#include "helpers/workspace.hpp"

namespace abide::test {
namespace {

/// `body` is that of f, and `reference` is C that defines f too.
Run verify_body(const std::string& declaration, const std::string& body, const std::string& reference,
                const Words& options = {}) {
    write_file("f.s", text(".globl f\nf: {}\n", body));
    const Words compared = reference.empty() ? Words{} : Words{"--reference", write_file("ref.c", reference)};
    return abide_job("verify", Words{"f.s", "--proto", declaration, "--seed", "3"} + compared + options);
}

} // namespace

TEST_CASE("a routine is never compared with itself, nor with only the last of two references") {
    const Workspace workspace;
    const std::string reference = "int f(int n) { return n; }";
    verify_body("int f(int n)", "ret", reference, {"--reference", "ref.c"}).check_refused("more than once");
    verify_body("int f(int n)", "ret", "", {"--reference", "./f.s"}).check_refused("with itself");
    CHECK_EQ(
        verify_body("int f(int n)", "ret\n.globl slow\nslow: neg w0, w0\nret", "", {"--reference", "f.s:slow"}).status,
        1);
}

TEST_CASE("a range of reals holds its edges: halves, whole numbers, its ends and zero") {
    const Workspace workspace;
    const auto status_of = [](const std::string& body, const std::string& result, const std::string& range) {
        return verify_body("double f(double x)", body + "\nret", text("double f(double x) {{ return {}; }}", result),
                           {"--arg", "x=" + range})
            .status;
    };
    CHECK_EQ(status_of("frinta d0, d0", "__builtin_round(x)", "10..5000"), 0);
    CHECK_EQ(status_of("frinta d0, d0", "__builtin_rint(x)", "10..5000"), 1);
    CHECK_EQ(status_of("frintm d0, d0\nfmov d1, #1.0\nfadd d0, d0, d1", "__builtin_ceil(x)", "0.25..900"), 1);
    CHECK_EQ(status_of("nop", "x < 7.3 ? x : 0", "-2..7.3"), 1);
    CHECK_EQ(status_of("fdiv d0, d0, d0", "1", "-50..50"), 1);
    CHECK_EQ(status_of("fdiv d0, d0, d0", "1", "0.001..50"), 0);
}

TEST_CASE("an input on which the reference is only slow is still compared") {
    const Workspace workspace;
    const std::string reference =
        "long f(long n) { volatile long sum = 0; for (long i = 0; i < n; i++) sum += 2; return sum; }";
    const Words options{"--arg", "n=5,100000", "--max-instructions", "1000000"};
    CHECK_EQ(verify_body("long f(long n)", "add x0, x0, x0\nret", reference, options).status, 0);
    CHECK_EQ(verify_body("long f(long n)", "ubfiz x0, x0, #1, #16\nret", reference, options).status, 1);

    const Run run = verify_body("long f(long n)", "add x0, x0, x0\nret", reference,
                                {"--arg", "n=1,2,3,4,5,900000000", "--max-instructions", "100000"});
    CHECK_EQ(run.status, 0);
    CHECK_GT(run.report["routines"][0]["too_slow"], 0);
    CHECK_NE((run.output + run.errors).find("the smallest (900000000)"), std::string::npos);
}

TEST_CASE("an undefined value that is left in an output buffer is a finding") {
    const Workspace workspace;
    const auto rule_of = [](const std::string& type, const std::string& body) {
        const Run run =
            verify_body(text("typedef {} T; void f(T *to)", type), body + "\nret", "", {"--arg", "to=out[1]"});
        return run.report["findings"].empty() ? text("none, {}", run.status)
                                              : run.report["findings"][0]["rule"].get<std::string>();
    };
    CHECK_EQ(rule_of("long", "str x9, [x0]"), "unpassed-register-use");
    CHECK_EQ(rule_of("long", "ins v20.s[0], wzr\nstr d20, [x0]"), "unpassed-register-use");
    CHECK_EQ(rule_of("long", "str x9, [x0]\nstr xzr, [x0]"), "none, 0");
    for (const auto& [start, status] : {std::pair("#0x41", 0), {"#0x4141", 86}}) { // "A" and its NUL, or no NUL.
        CHECK_EQ(
            verify_body("void f(char *to)", text("movk x9, {}\nstr x9, [x0]\nret", start), "", {"--arg", "to=out[8]"})
                .status,
            status);
    }
    CHECK_EQ(rule_of("struct { int a; char b; }", "bfxil x9, xzr, #0, #40\nstr x9, [x0]"), "none, 0");
}

TEST_CASE("a returned pointer has to be valid where the reference's is") {
    const Workspace workspace;
    const std::string type = "typedef struct { long count; short *items; } List;";
    const std::string reference = type + "short items[4]; List f(void) { return (List){4, items}; }";
    const auto verify_with = [&](const std::string& pointer) {
        return verify_body(type + "List f(void)", "mov x0, #4\n" + pointer + "\nret\n.data\nitems: .skip 8", reference);
    };
    for (const char* wrong : {"mov x1, #0x40", "mov x1, #0", "sub x1, sp, #32"}) {
        CHECK_EQ(verify_with(wrong).status, 1);
    }
    const Run run = verify_with("adr x1, items");
    CHECK_EQ(run.status, 0);
    CHECK_EQ(run.report["routines"][0]["uncompared_memory"], true);
    CHECK_NE((run.output + run.errors).find("only in part"), std::string::npos);
    CHECK_EQ((run.output + run.errors).find("like the reference"), std::string::npos);
}

} // namespace abide::test
