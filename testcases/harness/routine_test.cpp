#include "helpers/macos.hpp"

#include <csignal>

namespace abide::test {
namespace {

const std::string pow_declaration = "int my_pow(int base, int exp)";
const std::string pow_in_c =
    "int my_pow(int base, int exp) { int result = 1; while (exp-- > 0) { result *= base; } return result; }";

std::string routine(const std::string& body, const std::string& name = "f") {
    return write_file(name + ".s", text(".globl {0}\n.p2align 2\n{0}:\n{1}\n", name, body));
}

Run call_c(const std::string& declaration, const std::string& body, const Words& values, const Words& options = {}) {
    write_file("f.c",
               "#include <stdbool.h>\n#include <stdio.h>\n#include <string.h>\n" + declaration + "{" + body + "}");
    return abide_job("call", options + Words{"f.c", "--cflags=-w", "--proto", declaration, "--"} + values);
}

Run verify(const std::string& file, const std::string& declaration, const Words& options = {}) {
    return abide_job("verify", Words{file, "--proto", declaration, "--seed", "1"} + options);
}

/// The line that a failure prints has to fail in the same way.
void check_repeats(const Run& run) {
    const auto& failed = run.report["routines"][0];
    const Run again = shell("$ABIDE" + failed["command"].get<std::string>().substr(5));
    CHECK_EQ(again.status, run.status);
    CHECK_EQ(again.errors.substr(0, again.errors.find('\n')), run.errors.substr(0, run.errors.find('\n')));
}

} // namespace

TEST_CASE("call takes a source, an object, an archive or a library, for either platform") {
    const Workspace workspace;
    const auto check = [](const Words& files) {
        const Run run = abide_job("call", files + Words{"--proto", pow_declaration + ";", "--", "-2", "9"});
        run.check_clean();
        CHECK_EQ(run.output, "-512\n");
    };
    const std::string for_linux = in_repository("examples/my_pow/pow.s");
    check({for_linux, in_repository("examples/my_pow/main.c"), in_repository("examples/exit_status/start.s")});
    tool({"llvm-ar-19", "rcs", "libpow.a", gcc("pow.o", {"-c", for_linux})});
    for (const std::string& file : Words{"pow.o", "libpow.a", gcc("libpow.so", {"-shared", "-s", "pow.o"})}) {
        check({file});
    }
    const std::string for_macos = in_repository("examples/macos/my_pow/pow.s");
    check({"--target", "macos", for_macos, in_repository("examples/macos/my_pow/main.c")});
    tool({"llvm-ar-19", "--format=darwin", "rcs", "libmac.a", apple_clang("mac.o", {"-c", for_macos})});
    for (const std::string& file :
         Words{"mac.o", "libmac.a",
               apple_clang("libpow.dylib", {"-dynamiclib", "mac.o", "-install_name", "/opt/libpow.dylib"})}) {
        check({file});
    }
}

TEST_CASE("values are numbers, strings, arrays and structs") {
    const Workspace workspace;
    CHECK_EQ(call_c("double f(float a, char b, bool c, unsigned long d)", "return a + b + c + (d >> 60);",
                    {"0.25", "a", "true", "0xffffffffffffffff"})
                 .output,
             "113.25\n");
    CHECK_EQ(call_c("char *f(char *s, const char *t)", "s[0] = t[1]; return s + 1;", {"word", "\"\\n\\101\""}).output,
             "\"ord\" (s + 1)\ns = \"Aord\"\n");
    CHECK_EQ(call_c("void f(short *to, const short *from, short *same)", "to[0] = from[1]; to[1] = 0;",
                    {"out[2]", "[1, -2]", "{7}"})
                 .output,
             "to = [-2, 0]\n");
    CHECK_EQ(call_c("struct node { int value; struct node *next; }; struct node f(struct node *list)",
                    "list->next->value++; return *list;", {"{1, {2, null}}"})
                 .output,
             "{1, list.1}\nlist.1 = [{3, null}]\n");
    CHECK_EQ(call_c("long double f(long double x)", "return x / 3;", {"1"}).output,
             "0.3333333333333333333333333333333333\n");
    CHECK_EQ(call_c("int f(const char *format, ...)",
                    "__builtin_va_list rest; __builtin_va_start(rest, format); return vprintf(format, rest);",
                    {"%d %ld %g %s|", "-1", "5000000000", "2.5", "text"}, {"--target", "macos"})
                 .output,
             "-1 5000000000 2.5 text|23\n");
}

TEST_CASE("bad input gives status 125 and the cause") {
    const Workspace workspace;
    routine("ret", "sum_all");
    const auto call = [](const std::string& declaration, const Words& values) {
        return abide_job("call", Words{"sum_all.s", "--proto", declaration, "--"} + values);
    };
    call("int sum_all(int n", {"1"}).check_refused("the compiler refused it");
    call("static int sum_all(int n)", {"1"}).check_refused("declares no external function");
    call("int sumall(int n)", {"1"}).check_refused("did you mean sum_all?");
    call("size_t strlen(const char *s)", {"a"}).check_refused("does not define strlen");
    call("int sum_all(int a, int b)", {"1"}).check_refused("takes 2 values, and 1 is given");
    call("int sum_all(unsigned char n)", {"256"})
        .check_refused("256 is out of range for unsigned char, which holds 0 to 255");
    call("int sum_all(int n)", {"1.5"}).check_refused("not a whole number");
    call("int sum_all(float x)", {"1e39"}).check_refused("out of range");
    call("int sum_all(int *p)", {"[1, 2"}).check_refused("no closing bracket");
    call("struct s { int a, b; }; int sum_all(struct s s)", {"{1}"}).check_refused("takes 2 values, not 1");
    abide_job("call", {"sum_all.s"}).check_refused("needs the routine's declaration");
    abide_job("call", {write_file("local.s", "f: ret\n"), "--proto", "void f()"}).check_refused("add `.globl f`");
    const std::string array = "int sum_all(const int *p, int n)";
    verify("sum_all.s", array).check_refused("add --arg 'p=in[COUNT]'");
    verify("sum_all.s", array, {"--arg", "q=in[n]"}).check_refused("there is no parameter \"q\"");
    verify("sum_all.s", array, {"--arg", "p=in[m]"}).check_refused("has no integer parameter \"m\"");
    verify("sum_all.s", array, {"--arg", "p=in[n]", "--arg", "2=5..1"}).check_refused("is empty");
    verify("sum_all.s", array, {"--arg", "p=in[n]", "--arg", "n=-5..1"}).check_refused("its count can be negative");
    verify("sum_all.s", "int sum_all(int n)",
           {"--reference", write_file("other.c", "long sum_all(long n) { return n; }")})
        .check_refused("has other types");
}

TEST_CASE("a routine under test reaches no file") {
    const Workspace workspace;
    write_file("secret", "text");
    for (const char* target : {"linux", "macos"}) {
        const Run run = call_c(
            "int f(void)",
            "return (fopen(\"secret\", \"r\") != 0) + (fopen(\"made\", \"w\") != 0) + (remove(\"secret\") == 0);", {},
            {"--target", target});
        CHECK_EQ(run.output, "0\n");
        CHECK_EQ(read_file("secret"), "text");
        CHECK_FALSE(std::filesystem::exists("made"));
    }
}

TEST_CASE("a wrong result is shrunk, and can be repeated") {
    const Workspace workspace;
    write_file("pow.c", pow_in_c);
    const Run right = verify(in_repository("examples/my_pow/pow.s"), pow_declaration, {"--reference", "pow.c"});
    CHECK_EQ(right.status, 0);
    CHECK_GT(right.report["routines"][0]["set_aside"], 0);
    right.check_says("every instruction was reached");

    routine("mov w2, w0\n1: mul w0, w0, w2\nsub w1, w1, #1\ncmp w1, #1\nb.gt 1b\nret", "my_pow"); // Wrong below 2.
    const Run wrong = verify("my_pow.s", pow_declaration, {"--reference", "pow.c", "--arg", "exp=0..1000"});
    CHECK_EQ(wrong.status, 1);
    CHECK_EQ(wrong.report["routines"][0]["input"], nlohmann::json{"0", "0"});
    check_repeats(wrong);
    CHECK_EQ(verify("my_pow.s", pow_declaration, {"--reference", "pow.c", "--arg", "exp=1..9", "--arg", "base=-9..9"})
                 .report["routines"][0]["input"],
             nlohmann::json{"-1", "1"});
    CHECK_EQ(verify("my_pow.s", pow_declaration, {"--reference", "pow.c", "--arg", "exp=2..40:2"}).status, 0);
    verify("my_pow.s", pow_declaration, {"--reference", "pow.c", "--arg", "exp=100000000,200000000"})
        .check_refused("the reference itself crashes or loops on most inputs");
}

TEST_CASE("output buffers and floats are compared") {
    const Workspace workspace;
    const std::string declaration = "void halve_neon(float *to, const float *from, size_t n)";
    const Words shapes{"--arg", "to=out[n]", "--arg", "from=in[n]@16", "--arg", "n=4..64:4"};
    write_file(
        "reference.c",
        "void halve_c(float *to, const float *from, unsigned long n) { while (n--) { to[n] = from[n] / 2; } }\n"
        "void nearly(float *to, const float *from, unsigned long n) { while (n--) { to[n] = from[n] / 2.001f; } }");
    routine("fmov v1.4s, #0.5\n1: ldr q0, [x1], #16\nfmul v0.4s, v0.4s, v1.4s\nstr q0, [x0], #16\nsubs x2, x2, "
            "#4\nb.gt 1b\nret",
            "halve_neon");
    CHECK_EQ(verify("halve_neon.s", declaration, shapes + Words{"--reference", "reference.c"}).status, 0);
    const Run differs = verify("halve_neon.s", declaration, shapes + Words{"--reference", "reference.c:nearly"});
    differs.check_says(" is 0.5, and nearly gives 0.49975");
    check_repeats(differs);
    CHECK_EQ(
        verify("halve_neon.s", declaration, shapes + Words{"--reference", "reference.c:nearly", "--tolerance", "0.001"})
            .status,
        0);
}

TEST_CASE("terms that cancel excuse a difference, and nothing else does") {
    const Workspace workspace;
    const std::string dot = "float f(const float *a, const float *b, size_t n)";
    const auto dot_in_c = [&](const std::string& name, const std::string& loop) {
        return write_file(name, text("#include <stddef.h>\n{} {{ float sum = 0; {}; return sum; }}", dot, loop));
    };
    const Words reference{"--runs", "1500", "--reference",
                          dot_in_c("forwards.c", "for (size_t i = 0; i < n; ++i) sum += a[i] * b[i]")};
    const std::string backwards = dot_in_c("backwards.c", "while (n--) sum = __builtin_fmaf(a[n], b[n], sum)");
    for (const char* range : {"", "=-1..1", "=-1000..1000"}) {
        CHECK_EQ(verify(backwards, dot,
                        reference + Words{"--arg", text("a=in[n]{}", range), "--arg", text("b=in[n]{}", range)})
                     .status,
                 0);
    }
    CHECK_EQ(verify(dot_in_c("coarse.c", "while (n--) sum += (__fp16)a[n] * b[n]"), dot,
                    reference + Words{"--arg", "a=in[n]", "--arg", "b=in[n]"})
                 .status,
             1);

    write_file("inverse.c", "float f(float x) { return 1 / x; }");
    CHECK_EQ(verify(routine("fmov s0, wzr\nret"), "float f(float x)",
                    {"--reference", "inverse.c", "--arg", "x=1000..100000"})
                 .status,
             1);
    write_file("floor.c", "float f(float x) { return __builtin_floorf(x); }");
    CHECK_EQ(verify(routine("frintp s0, s0\nfmov s1, #1.0\nfsub s0, s0, s1\nret"), "float f(float x)",
                    {"--reference", "floor.c", "--arg", "x=1.5,2"})
                 .status,
             1);
}

TEST_CASE("one byte too far is a finding") {
    const Workspace workspace;
    const auto check = [](const std::string& body, const Words& options, const std::string& words) {
        const Run run = verify(routine(body), "void f(char *p, size_t n)", options);
        CHECK_EQ(run.status, words.empty() ? 0 : 86);
        run.check_says(words);
        if (!words.empty()) {
            CHECK_EQ(run.report["findings"].size(), 1);
            check_repeats(run);
        }
    };
    const Words any{"--arg", "p=inout[n]", "--arg", "n=1..40"};
    check("sub x1, x1, #1\nstrb wzr, [x0, x1]\nret", any, "");
    check("strb wzr, [x0, x1]\nret", any, "f stores past the end of p");
    check("ldrb w0, [x0, #-1]\nret", any, "before the start of p");
    check("strb wzr, [x0]\nret", {"--arg", "p=in[n+1]"}, "which it may only read");
    check("add x2, x1, #1\nmov w1, #0\nb memset", any, "f stores past the end of p");
    const std::string block_read = "and x0, x0, #-16\nldr q0, [x0]\nret";
    check(block_read, any, "--read-block 16");
    check(block_read, any + Words{"--read-block", "16"}, "");
    check("ldr q0, [x0]\nret", any + Words{"--read-block", "16"}, "past the end");
}

TEST_CASE("junk shows what a routine trusts") {
    const Workspace workspace;
    const auto rule_for = [](const std::string& body) {
        const Run run = verify(routine(body), "long f(int n)");
        check_repeats(run);
        return run.report["findings"][0]["rule"];
    };
    CHECK_EQ(rule_for("ret"), "narrow-argument-bits");
    CHECK_EQ(rule_for("sxtw x0, w0\ncmp w0, #100\nb.le 1f\nmov w19, w19\n1: ret"), "callee-saved-gpr");
    CHECK_EQ(verify(routine("sxtw x0, w0\ncmp w0, #100\nb.le 1f\nmov x19, x0\n1: ret"), "long f(int n)")
                 .report["routines"][0]["input"][0],
             "101");
    CHECK_EQ(
        verify(routine("ret"), "long f(int n)",
               {"--allow", "narrow-argument-bits", "--reference", write_file("f.c", "long f(int n) { return n; }")})
            .status,
        0);
}

TEST_CASE("a routine that crashes, loops or exits gives a report and the input") {
    const Workspace workspace;
    const auto failing_above_five = [](const std::string& body) {
        return verify(routine("cmp w0, #5\nb.gt 1f\nret\n1: " + body), "void f(int n)",
                      {"--max-instructions", "100000"});
    };
    for (const auto& [body, status, words] : std::initializer_list<std::tuple<const char*, int, const char*>>{
             {"mov x0, #0\nldr x0, [x0]", 128 + SIGSEGV, "crash[SIGSEGV]"},
             {"b 1b", 124, "limit[--max-instructions"},
             {"bl exit", 1, "ends the program with status 6"}}) {
        const Run run = failing_above_five(body);
        CHECK_EQ(run.status, status);
        run.check_says(words);
        run.check_says("the smallest input found: f(6)");
    }
    const Run asleep = verify(routine("mov w0, #1000\nb sleep"), "void f(void)", {"--timeout", "0.2"});
    CHECK_EQ(asleep.status, 124);
    verify(routine("adrp x1, count\nldr w0, [x1, :lo12:count]\nadd w2, w0, #1\nstr w2, [x1, :lo12:count]\nlsr w0, w0, "
                   "#3\nret\n.data\ncount: .word 0"),
           "int f(void)", {"--reference", write_file("f.c", "int f(void) { return 0; }")})
        .check_says("fails only after the earlier calls");
}

TEST_CASE("a header verifies every routine that the files define, and the summary names what was not reached") {
    const Workspace workspace;
    write_file(
        "all.h",
        "#include <string.h>\nint same(int n);\nint first(const char *s);\nint elsewhere(void);\nint broken(void);\n");
    write_file("all.s", ".globl same, first, broken\nsame: cmp w0, w0\nb.eq 1f\nmov w0, #1\nmov w0, #2\n1: ret\nfirst: "
                        "ldrb w0, [x0]\nret\nbroken: ret\n");
    const Run run = abide_job("verify", {"all.s", "--header", "all.h"});
    CHECK_EQ(run.status, 86);
    run.check_says("no input reached 2 of its 5 instructions: all.s:4-5");
    run.check_says("first: s is a pointer, and nothing says how much lies behind it");
    run.check_says("abide: 1 of 3 routines passed");
    check_repeats(run);
    CHECK_EQ(abide_job("verify", {"all.s", "--header", "all.h", "--routine", "first", "--arg", "s=string"}).status, 0);
    abide_job("call", {"all.s", "--header", "all.h"}).check_refused("choose one with --routine");
}

} // namespace abide::test
