// What users have stored with a release opens, whole, in every later one.
// testcases/stored/COMMIT holds files that the abide of that commit accepted or wrote. They must never be changed.
#include "helpers/lab.hpp"

namespace abide::test {
namespace {

using nlohmann::json;

void copy_stored_files() {
    std::filesystem::copy(in_repository("testcases/stored/58e5b1f"), ".");
}

json read_json(const std::string& name) {
    return json::parse(read_file(name));
}

/// Later releases may add fields and reword messages. Addresses follow the environment and the toolchain.
void check_keeps(const json& stored, const json& today) {
    const Words may_change{"message", "label", "fix", "output", "notes", "address", "unslid_address", "checked"};
    const json now = today.flatten();
    const json before = stored.flatten();
    for (const auto& [path, value] : before.items()) {
        INFO(path);
        REQUIRE(now.contains(path));
        if (const std::string pointer = path + '/'; std::ranges::none_of(may_change, [&](const std::string& name) {
                return pointer.find('/' + name + '/') != std::string::npos;
            })) {
            CHECK_EQ(now[path], value);
        }
    }
}

} // namespace

TEST_CASE("a released lab file gives the marks that it gave") {
    const Workspace workspace;
    copy_stored_files();
    shell("$ABIDE grade lab.toml f.s --json today.json").check_clean();
    check_keeps(read_json("marks.json"), read_json("today.json"));
}

TEST_CASE("released results of grading are merged whole") {
    const Workspace workspace;
    copy_stored_files();
    shell("$ABIDE merge marks.json --json again.json --csv marks.csv --html class.html").check_clean();
    CHECK_EQ(read_json("again.json"), read_json("marks.json"));
}

TEST_CASE("a released allow-list accepts what it did, and reports keep their fields") {
    const Workspace workspace;
    copy_stored_files();
    check_keeps(read_json("run.json"), abide_run({"crash.s", "--seed", "1"}).report);
    check_keeps(read_json("allowed.json"), abide_run({"crash.s", "--seed", "1", "--allow-file", "allowed.txt"}).report);
    check_keeps(read_json("verify.json"),
                abide_job("verify", {"f.s", "--proto", "int f(int n, int *out)", "--arg", "out=out[1]", "--reference",
                                     "reference.c", "--seed", "1"})
                    .report);
}

TEST_CASE("released reports of runs are merged") {
    const Workspace workspace;
    copy_stored_files();
    shell("$ABIDE merge run.json allowed.json verify.json --sarif all.sarif --junit all.xml").check_clean();
    CHECK_EQ(read_json("all.sarif")["runs"][0]["results"].size(), 2);
    for (const char* words : {"below-sp-write", "SIGSEGV", "f overwrites x23"}) {
        CHECK_NE(read_file("all.xml").find(words), std::string::npos);
    }
}

TEST_CASE("inspect keeps the fields of its released JSON") {
    const Workspace workspace;
    copy_stored_files();
    check_keeps(read_json("inspect.json"),
                json::parse(shell("$ABIDE inspect --json - " + gcc("f.o", {"-c", "f.s"})).output));
    check_keeps(read_json("prototype.json"),
                json::parse(shell("$ABIDE inspect --json - --proto 'int f(int n, int *out)'").output));
}

} // namespace abide::test
