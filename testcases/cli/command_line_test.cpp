#include "helpers/workspace.hpp"

#include <regex>

namespace abide::test {
namespace {

constexpr const char* print_arguments =
    "#include <stdio.h>\nint main(int n, char** v) { while (*++v) printf(\"[%s]\", *v); return n; }";

std::string example(const std::string& name) {
    return in_repository("examples/" + name);
}

} // namespace

TEST_CASE("the examples") {
    abide_run({example("add_seven/main.c"), example("add_seven/add_seven.s")}).check_clean();
    const Run status = abide_run({example("exit_status/start.s")});
    CHECK_EQ(status.status, 35);
    CHECK_EQ(status.errors, "");
    const Run power = abide_run({"--strict", example("my_pow/main.c"), example("my_pow/pow.s")});
    power.check_clean();
    CHECK_EQ(power.output, "Result: 256\n");
}

TEST_CASE("the README's first command prints what the README shows") {
    const std::string readme = read_file(in_repository("README.md"));
    const std::string prompt = "$ scripts/abide ";
    const auto start = readme.find(prompt) + prompt.size();
    const auto end = readme.find('\n', start) + 1;
    const Run run = shell(text("cd '{}' && 2>&1 $ABIDE {}", in_repository(""), readme.substr(start, end - start)));
    CHECK_EQ(run.status, 86);
    // What x19 holds depends on the size of the environment, and what follows the finding on the C library.
    const std::regex number("0x[0-9a-f]{6,}");
    const std::string shown = readme.substr(end, readme.find("\n\n", end) - end);
    CHECK(std::regex_replace(run.output, number, "N").starts_with(std::regex_replace(shown, number, "N")));
}

TEST_CASE("after a program every word is the guest's; among sources only those after --") {
    const Workspace workspace;
    gcc("prog", {write_file("prog.c", print_arguments)});
    const Run run = abide_run({"prog", "--strict", "", "--", "a.s"});
    CHECK_EQ(run.output, "[--strict][][--][a.s]");
    CHECK_EQ(run.status, 5);
    CHECK_EQ(abide_run({"prog.c", "--seed=3", "--", "--seed", "4"}).output, "[--seed][4]");
    CHECK_EQ(abide_run({"prog.c", "--seed=3"}).report["seed"], 3);
    CHECK_EQ(shell("$ABIDE -L /usr/aarch64-linux-gnu prog run").output, "[run]");
}

TEST_CASE("standard input is the guest's, also when it is built first") {
    const Workspace workspace;
    write_file("echo.c", "#include <stdio.h>\nint main(void) { return putchar(getchar()) < 0; }");
    CHECK_EQ(shell("echo q | $ABIDE run echo.c").output, "q");
}

TEST_CASE("a bad option is refused") {
    abide_run({"--stritc", "/bin/true"}).check_refused("--stritc");
    abide_run({}).check_refused("names no program");
    abide_run({"--seed"}).check_refused("--seed: needs a value");
    for (const Words& option : {Words{"--seed", "-1"},
                                {"--seed", "x"},
                                {"--timeout", "0"},
                                {"--timeout", "soon"},
                                {"--check", "some"},
                                {"--max-memory", "lots"},
                                {"--max-memory", "-5"},
                                {"--max-instructions", "1e6"},
                                {"--trace", "everything"}}) {
        abide_run(option + Words{example("exit_status/start.s")}).check_refused(option[0]);
    }
    CHECK_EQ(abide_run({"--seed", "010", example("exit_status/start.s")}).report["seed"], 10);
}

TEST_CASE("a report that cannot be written is an error, and never replaces a source") {
    const Workspace workspace;
    write_file("prog.c", print_arguments);
    shell("$ABIDE run --json nowhere/out.json prog.c").check_refused("nowhere/out.json: cannot be written");
    shell("$ABIDE run --json /dev/full prog.c").check_refused("No space left");
    shell("$ABIDE explain >/dev/full").check_refused("No space left");
    shell("cp prog.c other.c; $ABIDE run --json other.c prog.c").check_refused("would overwrite it");
    CHECK_EQ(read_file("other.c"), print_arguments);
}

TEST_CASE("help, version and explain") {
    const std::string help = shell("$ABIDE --help").output;
    const std::string manual = read_file(in_repository("docs/command-line.md"));
    const std::regex option("--[a-z][a-z-]+");
    int options = 0;
    for (std::sregex_iterator match(help.begin(), help.end(), option); match != std::sregex_iterator();
         ++match, ++options) {
        CHECK_MESSAGE(manual.find(match->str()) != std::string::npos, match->str(), " is not in the manual");
    }
    CHECK_GT(options, 15);
    CHECK(shell("$ABIDE --version").output.starts_with("abide 0."));
    CHECK_NE(shell("$ABIDE explain").output.find("\nsp-in-bounds "), std::string::npos);
    CHECK_NE(shell("$ABIDE explain sp-restored").output.find("Wrong:\n\n    sub sp"), std::string::npos);
    shell("$ABIDE explain sp").check_refused("there is no rule \"sp\"");
}

} // namespace abide::test
