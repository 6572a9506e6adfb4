#include "harness/grade/lab_tools.hpp"
#include "helpers/lab.hpp"

namespace abide::test {
namespace {

void write_class() {
    copy_example_lab();
    std::filesystem::remove_all("submissions/loops");
}

} // namespace

TEST_CASE("shards under GNU parallel merge into the results of one run") {
    const Workspace workspace;
    write_class();
    const Run run =
        shell("$ABIDE grade lab.toml submissions/* --json whole.json --html whole.html && "
              "HOME=. parallel $ABIDE grade lab.toml 'submissions/*' --shard {}/3 --json part{}.json ::: 1 2 3 && "
              "$ABIDE merge part*.json --json merged.json --html merged.html && cmp whole.json merged.json && cmp "
              "whole.html merged.html");
    CHECK_MESSAGE(run.status == 0, run.errors);
    shell("$ABIDE merge part1.json part3.json").check_refused("shard 2/3 is missing");
    shell("echo '# changed' >>lab.toml; $ABIDE grade lab.toml submissions/* --shard 2/3 --json part2.json; $ABIDE "
          "merge part*.json")
        .check_refused("other lab files");
    shell("$ABIDE grade lab.toml submissions/right --shard 0/3").check_refused("I/N");
    shell("$ABIDE grade --csv lab.toml lab.toml submissions/right").check_refused("would overwrite it");
}

TEST_CASE("a student's text stays text") {
    const Workspace workspace;
    write_class();
    write_in_folder("in/=1+1,\"<b>\x1b[2J/pow.s",
                    "</pre></details><img src=x "
                    "onerror=\"document.title='owned'\"><script>document.title='owned'</script>]]>\xff\x1b[2J\n");
    const Run run = shell("$ABIDE grade lab.toml in/* submissions/* --html page.html --csv marks.csv --junit marks.xml "
                          "--feedback out; cat out/*");
    CHECK_EQ(run.output.find('\x1b'), std::string::npos);
    CHECK_EQ(
        tool({"python3", "-c",
              "import csv, xml.dom.minidom as x; print(len(x.parse('marks.xml').getElementsByTagName('testsuite')), "
              "next(csv.DictReader(open('marks.csv', encoding='utf-8-sig')))['name'])"}),
        "6 '=1+1,\"<b>%1B[2J\n");
}

#ifndef ABIDE_SANITIZED // That abide is not static.
TEST_CASE("the autograder zip grades as Gradescope would run it") {
    const Workspace workspace;
    write_class();
    const Run run = shell("$ABIDE lab gradescope lab.toml a.zip && mkdir -p box/results && python3 -m zipfile -e a.zip "
                          "box/source && rm -r lab.toml harness solution && "
                          "cp -r submissions/unsaved-x19 box/submission && cp box/source/run_autograder box && chmod "
                          "+x box/source/abide && bash -n box/source/setup.sh && bash box/run_autograder");
    REQUIRE_MESSAGE(run.status == 0, run.errors);
    const auto results = nlohmann::json::parse(read_file("box/results/results.json"));
    CHECK_EQ(results["score"], 7);
    CHECK_EQ(results["tests"][3]["score"], -3);
    CHECK_FALSE(std::filesystem::exists("box/source/lab/submissions"));
}
#endif

TEST_CASE("an abide that needs shared libraries is not packed for Gradescope") {
    // This test program is such an abide.
    const Workspace workspace;
    write_starter_lab(".");
    CHECK_THROWS_WITH_AS(autograder_zip(read_lab("lab.toml"), true), doctest::Contains("shared libraries"), Error);
}

TEST_CASE("Classroom's tests add up to the mark") {
    const Workspace workspace;
    write_class();
    for (const auto& [name, score] : std::map<std::string, double>{{"right", 10}, {"wrong", 5}, {"unsaved-x19", 7}}) {
        const auto results = nlohmann::json::parse(
            shell(text("$ABIDE grade lab.toml submissions/{} --classroom out >/dev/null && base64 -d out", name))
                .output);
        double total = 0;
        for (const auto& test : results["tests"]) {
            total += test["score"].get<double>();
        }
        CHECK_EQ(total, score);
        CHECK_EQ(results["status"], score == 10 ? "pass" : "fail");
    }
}

TEST_CASE("a terminal gets a progress bar") {
    const Workspace workspace;
    write_class();
    CHECK_NE(shell("script -qec \"$ABIDE grade lab.toml submissions/*\" /dev/null").output.find("] 2 of 5"),
             std::string::npos);
}

} // namespace abide::test
