#include "helpers/workspace.hpp"

#include "report/explain.hpp"

namespace abide::test {
namespace {

std::string faulty_source() {
    return write_file("bad.s", main_calling_f("\tMOV\tW19, #1\nret"));
}

} // namespace

TEST_CASE("the JSON report has the fields that scripts rely on") {
    const Workspace workspace;
    const Run run = abide_run({"--seed", "7", faulty_source()});
    CHECK_EQ(run.report["version"], 1);
    CHECK_EQ(run.report["seed"], 7);
    const auto& finding = run.report["findings"][0];
    CHECK_EQ(finding["rule"], "callee-saved-gpr");
    CHECK_EQ(finding["severity"], "error");
    CHECK_EQ(finding["function"], "f");
    CHECK_EQ(finding["file"], "bad.s");
    CHECK_EQ(finding["line"], 25);
    CHECK_EQ(finding["message"], "f overwrites x19 and returns without restoring it");
    CHECK_EQ(finding["callers"][0]["function"], "main");
    CHECK_EQ(run.report["outcome"], nlohmann::json{{"kind", "exit"}, {"status", 0}});
    CHECK_EQ(run.report["checked"]["routines_at_every_instruction"], 2);
    CHECK_EQ(run.report["checked"]["calls"], 3); // __libc_start_main, main and f
}

TEST_CASE("the register is marked, in any letter case and after tabs") {
    const Workspace workspace;
    abide_run({faulty_source()}).check_says("  25 |     MOV    W19, #1\n     |            ^^^ held");
}

TEST_CASE("without a line table, or without the source, the disassembly is shown") {
    const Workspace workspace;
    const Run run = abide_run({"--no-aslr", gcc("bare", {faulty_source()})});
    const auto& finding = run.report["findings"][0];
    CHECK(finding["line"].is_null());
    CHECK_NE(finding["address"], finding["unslid_address"]);
    run.check_says(text("--> f+0x0 in bare (at {}, unslid {})", finding["address"].get<std::string>(),
                        finding["unslid_address"].get<std::string>()));
    run.check_says(" | mov w19, #1\n");
    gcc("moved", {"-g", "bad.s"});
    std::filesystem::remove("bad.s");
    const Run moved = abide_run({"moved"});
    moved.check_says("--> bad.s:25");
    moved.check_says(" | mov w19, #1\n");
}

TEST_CASE("colour is for a terminal only, and NO_COLOR turns it off") {
    const Workspace workspace;
    faulty_source();
    CHECK_FALSE(abide_run({"bad.s"}).says("\x1b"));
    const auto on_terminal = [](const char* setting) {
        return shell(text("TERM=xterm {} script -qc \"$ABIDE run bad.s\" /dev/null", setting)).output;
    };
    CHECK(on_terminal("NO_COLOR=").starts_with("\x1b[1;31merror["));
    CHECK(on_terminal("NO_COLOR=1").starts_with("error["));
}

TEST_CASE("a source cannot drive the terminal, and bytes that are not UTF-8 do not break the JSON") {
    const Workspace workspace;
    const Run run = abide_run({write_file("\xe9\x1b[2J.s", main_calling_f("mov x19, #1 // \x1b[2J\x07\nret"))});
    CHECK_EQ(run.report["findings"].size(), 1);
    run.check_says("// ?[2J?");
    CHECK_FALSE(run.says("\x1b"));
}

TEST_CASE("--trace calls prints the tree, with arguments and results") {
    const Run run = abide_run(
        {"--trace", "calls", in_repository("examples/my_pow/main.c"), in_repository("examples/my_pow/pow.s")});
    CHECK_EQ(run.output, "Result: 256\n");
    run.check_says("\n    -> my_pow((int) 2, (int) 8) sp=0x");
    run.check_says("\n            <- my_pow = (int) 1\n          <- my_pow = (int) 2\n        <- my_pow = (int) 4\n");

    // Without a prototype, the registers.
    const Workspace workspace;
    const Run bare = abide_run({"--trace", "calls", write_file("f.s", main_calling_f("add x0, x0, #1\nret"))});
    bare.check_says("\n    -> f x0=0x5 x1=");
    bare.check_says(" x8=0x");
    bare.check_says("\n    <- f x0=0x6 ");
}

TEST_CASE("the trace shows tail calls and non-local exits") {
    const Workspace workspace;
    abide_run({"--trace", "calls", write_file("tail.s", main_calling_f("b labs"))})
        .check_says("\n    => labs((long) 5)");
    abide_run({"--trace", "calls", in_repository("testcases/programs/jumps.c")}).check_says("\n    <= back in main ");
}

TEST_CASE("docs/rules.md is what the rules say") {
    CHECK_EQ(read_file(in_repository("docs/rules.md")), rules_markdown());
}

} // namespace abide::test
