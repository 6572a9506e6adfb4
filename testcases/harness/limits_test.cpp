#include "helpers/workspace.hpp"

namespace abide::test {

TEST_CASE("input past a limit is refused, under a cap on memory and time") {
    const Workspace workspace;
    const std::string routine = in_repository("examples/add_seven/add_seven.s");
    const auto capped = [](const std::string& words) {
        return shell(memory_cap(4000) + "ulimit -t 10; $ABIDE " + words);
    };
    const std::string by_pointer = routine + " --proto 'long add_seven(long* p)' ";
    capped("call " + by_pointer + "-- '" + std::string(50'000, '[') + "'").check_refused("p of add_seven");
    capped("call " + by_pointer + "-- 'out[999999999]'").check_refused("64 MiB");
    capped("verify " + by_pointer + "--arg 'p=in[" + std::string(5000, '(') + "1" + std::string(5000, ')') + "]'")
        .check_refused("deep");

    std::string doubling = "struct s0 { int a; };";
    for (int level = 1; level <= 25; ++level) {
        doubling += text("struct s{} {{ struct s{} a, b; }};", level, level - 1);
    }
    capped(text("call {} --proto '{} long add_seven(struct s25 p)' -- 1", routine, doubling)).check_refused("20,000");

    capped("grade " + write_file("lists.toml", "a = " + std::string(100'000, '[')) + " " + routine)
        .check_refused("256");
    capped("grade " + write_file("keys.toml", join(Words(200'000, "a"), ".") + " = 1") + " " + routine)
        .check_refused("keys.toml:1");
}

TEST_CASE("a report into a closed pipe is an error") {
    const Workspace workspace;
    // The guest waits for its input to end, and that comes after the pipe's reader has gone.
    gcc("waits", {write_file("waits.c", "#include <stdio.h>\nint main(void) { getchar(); }")});
    shell("mkfifo report; (: <report) | $ABIDE run --json report waits").check_refused("Broken pipe");
}

} // namespace abide::test
