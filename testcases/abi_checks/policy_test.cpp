// Which calls and which instructions are checked.
#include "helpers/macos.hpp"

#include "abi_checks/rule.hpp"

namespace abide::test {
namespace {

constexpr const char* local_routine = R"(.globl main
main: stp x19, x30, [sp, #-16]!
    bl helper
    mov w0, #0
    ldp x19, x30, [sp], #16
    ret
helper: add x19, x19, #1
    ret
)";

constexpr const char* caller_of_f = "void f(void); int main(void) { f(); return 0; }";

} // namespace

TEST_CASE("--strict holds local routines to the convention") {
    const Workspace workspace;
    write_file("local.s", local_routine);
    abide_run({"local.s"}).check_clean();
    const Run run = abide_run({"--strict", "local.s"});
    CHECK_EQ(run.status, 86);
    CHECK_EQ(run.report["findings"][0]["function"], "helper");
}

TEST_CASE("a hidden routine is public, whichever linker made it local, with or without debug information") {
    const Workspace workspace;
    write_file("main.c", R"(void f(void); int main(void) { f(); __asm__ volatile("" ::: "x19"); return 0; })");
    write_file("f.s", ".globl f\n.hidden f\n.type f, %function\nf: add x19, x19, #1\nret\n.size f, .-f\n");
    for (const std::string& program :
         {gcc("a", {"main.c", "f.s"}), clang("b", {"main.c", "f.s"}), gcc("c", {"-static", "main.c", "f.s"})}) {
        CHECK_EQ(abide_run({program}).report["findings"][0]["function"], "f");
    }
}

TEST_CASE("a library is checked, stripped or not, and so is its constructor") {
    const Workspace workspace;
    write_file("main.c", caller_of_f);
    write_file("f.s", ".globl f\nf: add x26, x26, #1\nstr x0, [sp, #-8]\nret\ninit: fmov d14, x30\nret\n.section "
                      ".init_array, \"aw\"\n.p2align 3\n.quad init\n");
    for (const char* stripping : {"-g", "-s"}) {
        gcc("libf.so", {"-shared", stripping, "f.s"});
        const Run run = abide_run({"main.c", "libf.so"});
        REQUIRE_EQ(run.report["findings"].size(), 3);
        CHECK_EQ(run.report["findings"][0]["rule"], "callee-saved-fpr");
        CHECK_EQ(run.report["findings"][1]["rule"], "below-sp-write");
        CHECK_EQ(run.report["findings"][2]["image"], "libf.so");
    }
}

TEST_CASE("in a stripped program a change is found where it leaves main, at the instruction") {
    const Workspace workspace;
    write_file("main.c", caller_of_f);
    write_file("f.s", ".globl f\nf: add x26, x26, #1\nret\n");
    for (const char* linking : {"-pie", "-static", "-static-pie"}) {
        const Run run = abide_run({gcc("prog", {"-s", linking, "main.c", "f.s"})});
        CHECK_EQ(run.status, 86);
        CHECK_EQ(run.report["findings"][0]["instruction"], "add x26, x26, #1");
        run.check_says(", unslid 0x");
    }
}

TEST_CASE("a local routine that unknown code calls by pointer gives only a warning") {
    const Workspace workspace;
    write_file("pointer.s", R"(.file "pointer.c"
    .globl main
    .type main, %function
    main: stp x19, x30, [sp, #-16]!
        adr x9, helper
        blr x9
        mov w0, #0
        ldp x19, x30, [sp], #16
        ret
    .size main, .-main
    helper: add x19, x19, #1
        ret
    )");
    const Run run = abide_run({gcc("prog", {"pointer.s"})});
    CHECK_EQ(run.status, 0);
    CHECK_EQ(run.report["findings"][0]["severity"], "warning");
}

TEST_CASE("instructions are checked where the input, the DWARF or the symbol shows assembly") {
    const Workspace workspace;
    write_file("main.c", caller_of_f);
    write_file("bare.s", ".globl f\nf: str x0, [sp, #-8]\nret\n");
    write_file("typed.s", ".globl f\n.type f, %function\nf: str x0, [sp, #-8]\nret\n.size f, .-f\n");
    CHECK_EQ(abide_run({gcc("by-symbol", {"main.c", "bare.s"})}).status, 86);
    CHECK_EQ(abide_run({gcc("by-dwarf", {"-g", "main.c", "typed.s"})}).status, 86);
    CHECK_EQ(abide_run({"main.c", gcc("typed.o", {"-c", "typed.s"})}).status, 86);
    tool({"aarch64-linux-gnu-strip", gcc("unknown", {"main.c", "typed.s"})});
    abide_run({"unknown"}).check_clean();
    CHECK_EQ(abide_run({"--check-instructions", "all", "unknown"}).status, 86);
}

TEST_CASE("runtime libraries are trusted unless --check all is given") {
    const Workspace workspace;
    write_file("f.s", ".globl f\nf: add x26, x26, #1\nret\n");
    gcc("libatomic.so.9", {"-shared", "f.s"});
    write_file("main.c", caller_of_f);
    abide_run({"main.c", "libatomic.so.9"}).check_clean();
    CHECK_EQ(abide_run({"--check", "all", "main.c", "libatomic.so.9"}).status, 86);
}

TEST_CASE("--no-check checks nothing, and says so when asked") {
    const Workspace workspace;
    write_file("bad.s", main_calling_f("str x0, [sp, #-8]\nmov x19, #1\nret"));
    abide_run({"--no-check", "bad.s"}).check_clean();
    const Run run = abide_run({"--no-check", "--summary", "--trace", "calls", "bad.s"});
    CHECK_EQ(run.status, 0);
    run.check_says("nothing was checked");
    CHECK(run.report["checked"].is_null());
}

TEST_CASE("--allow accepts a rule everywhere or in one routine, and counts what it accepted") {
    const Workspace workspace;
    write_file("bad.s", main_calling_f("str x0, [sp, #-8]\nmov x19, #1\nret"));
    abide_run({"--allow", "callee-saved-gpr", "--allow", "below-sp-write:f", "bad.s"}).check_clean();
    const Run run = abide_run({"--allow", "callee-saved-gpr:[e-g]*", "--allow", "below-sp-write:main", "bad.s"});
    CHECK_EQ(run.report["findings"].size(), 1);
    run.check_says("allowed by callee-saved-gpr:[e-g]*: 1\n  allowed by below-sp-write:main: 0\n");
    abide_run({"--allow", "x19", "bad.s"}).check_refused("there is no rule \"x19\"");
}

TEST_CASE("an allow-list may be saved in any way, and its mistakes have a line") {
    const Workspace workspace;
    write_file("bad.s", main_calling_f("str x0, [sp, #-8]\nmov x19, #1\nret"));
    write_file("known list.txt", "\xef\xbb\xbf"
                                 "callee-saved-gpr : f  # d\xe9j\xe0 vu\r\n\r\n\tbelow-sp-write");
    abide_run({"--allow-file", "known list.txt", "bad.s"}).check_clean();
    abide_run({"--allow-file", write_file("typo.txt", "# one\nsp-restord\n"), "bad.s"})
        .check_refused("typo.txt:2: there is no rule");
}

TEST_CASE("an allowed return goes where it goes") {
    check_marked(main_calling_f("mov x15, x30\nadr x30, 1f\nret\n1: ret x15"), {"--allow", "return-address:f"});
}

TEST_CASE("each rule's wrong example breaks that rule, and its right one none") {
    const Workspace workspace;
    for (const RuleText& rule : all_rules()) {
        INFO(rule.name);
        const auto program = rule.target == Target::macos ? apple_main_calling_f : main_calling_f;
        const auto run = [&](std::string_view body) {
            const Words declared = rule.prototype.empty() ? Words{} : Words{"--proto", std::string(rule.prototype)};
            if (rule.rule == Rule::asm_clobber) {
                return abide_job("check", {write_file("example.c", text("void f(void) {{ {} }}", body))});
            }
            if (rule.rule >= Rule::pac_balanced) {
                const Words others =
                    rule.rule == Rule::property_note ? Words{write_file("other.c", "void g(void) {}")} : Words{};
                return abide_job("check", others + Words{write_file("example.s", text(".globl f\nf: {}\n", body))});
            }
            const Words words = declared + Words{write_file("example.s", program(std::string(body)))};
            if (rule.rule == Rule::secret_dependence) {
                return abide_job("call", words + Words{"--secret", "key", "--", "1"});
            }
            return rule.rule == Rule::buffer_bounds ? abide_job("call", words + Words{"--", "[1]"}) : abide_run(words);
        };
        const Run wrong = run(rule.wrong);
        INFO(wrong.errors);
        CHECK_EQ(wrong.report["findings"].size(), 1);
        CHECK_EQ(wrong.report["findings"][0]["rule"], std::string(rule.name));
        const Run right = run(rule.right);
        CHECK_EQ(right.status, 0);
        CHECK_MESSAGE(right.report["findings"].empty(), right.errors);
    }
}

} // namespace abide::test
