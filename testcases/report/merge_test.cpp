// The reports of runs, as their readers take them, one by one and joined.
#include "helpers/lab.hpp"

#include <pugixml.hpp>

namespace abide::test {
namespace {

/// Leaves 25 reports in the folder: two faults that come up again and again, and a clean run.
void run_suite(const std::string& option) {
    gcc("one", {"-g", write_file("one.s", main_calling_f("mov x23, #0x77\nret"))});
    gcc("two", {"-g", write_file("two.s", main_calling_f("str x0, [sp, #-16]\nret"))});
    gcc("good", {"-g", write_file("good.s", main_calling_f("ret"))});
    shell(text("for each in $(seq 12); do $ABIDE {0} out/ ./one; $ABIDE {0} out/ ./two; done; $ABIDE {0} out/ ./good",
               option));
    REQUIRE_EQ(std::distance(std::filesystem::directory_iterator("out"), {}), 25);
}

} // namespace

TEST_CASE("merge joins a folder of reports into one SARIF run, with repeats removed") {
    for (const char* option : {"--json", "--sarif"}) {
        const Workspace workspace;
        run_suite(option);
        for (int round = 0; round < 2; ++round) { // The second time, its own output lies in the folder.
            shell("$ABIDE merge out --sarif out/all.sarif").check_clean();
            const auto runs = nlohmann::json::parse(read_file("out/all.sarif"))["runs"];
            REQUIRE_EQ(runs.size(), 1);
            Words places;
            for (const auto& result : runs[0]["results"]) {
                const auto& place = result["locations"][0]["physicalLocation"];
                CHECK_EQ(runs[0]["tool"]["driver"]["rules"][result["ruleIndex"].get<std::size_t>()]["id"],
                         result["ruleId"]);
                places.push_back(text("{}:{}",
                                      Path(place["artifactLocation"]["uri"].get<std::string>()).filename().native(),
                                      place["region"]["startLine"].dump()));
            }
            CHECK_EQ(join(places, " "), "one.s:25 two.s:25");
        }
    }
}

TEST_CASE("merge joins a folder of reports into one JUnit file, with repeats removed") {
    for (const char* option : {"--json", "--junit"}) {
        const Workspace workspace;
        run_suite(option);
        shell("$ABIDE merge out --junit all.xml").check_clean();
        pugi::xml_document document;
        REQUIRE(document.load_file("all.xml"));
        CHECK_EQ(document.select_nodes("/testsuites/testsuite").size(), 3);
        CHECK_EQ(document.select_nodes("//testcase/failure").size(), 2);
    }
}

TEST_CASE("merge names the file that it cannot use") {
    const Workspace workspace;
    std::filesystem::create_directory("out");
    shell("$ABIDE merge out --sarif all.sarif").check_refused("holds no");
    write_file("out/cut.json", "{\"version\": 1, \"findings\": [");
    shell("$ABIDE merge out --sarif all.sarif").check_refused("cut.json");
    shell("$ABIDE merge out --csv all.csv").check_refused("only into SARIF or JUnit");
    CHECK_FALSE(std::filesystem::exists("all.sarif"));
}

TEST_CASE("a SARIF result has a physical location, with no source and with no file") {
    const Workspace workspace;
    write_file("main.c", R"(#include <sys/mman.h>
void f(void);
int main(void) {
    unsigned* code = mmap(0, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    code[0] = 0x1e6e1009; /* fmov d9, #1.0 */
    code[1] = 0xd65f03c0; /* ret */
    ((void (*)(void))code)();
    f();
})");
    abide_run(
        {"--sarif", "all.sarif", gcc("./bare", {"main.c", write_file("f.s", ".globl f\nf: mov x24, #0x77\nret\n")})});
    const auto results = nlohmann::json::parse(read_file("all.sarif"))["runs"][0]["results"];
    REQUIRE_EQ(results.size(), 2);
    for (const auto& result : results) {
        const auto& place = result.at("locations").at(0).at("physicalLocation");
        CHECK(place.at("artifactLocation").at("uri").get<std::string>().ends_with("bare"));
        CHECK_EQ(place.at("region").at("startLine"), 1);
    }
}

TEST_CASE("JUnit is XML whatever a source holds") {
    const Workspace workspace;
    write_file("f.s", main_calling_f("mov x23, #0x77 // \xef\xbf\xbe \xed\xa0\x80 \xff \x01 ]]> <&\nret"));
    abide_run({"f.s", "--junit", "one.xml"});
    shell("$ABIDE merge one.xml --junit all.xml").check_clean();
    CHECK_EQ(tool({"python3", "-c",
                   "import xml.dom.minidom as x; print([']]> <&' in x.parse(name).getElementsByTagName('failure')[0]"
                   ".firstChild.data for name in ('one.xml', 'all.xml')])"}),
             "[True, True]\n");
}

TEST_CASE("Classroom's reporter gets the line, and the feedback where it shows it") {
    const Workspace workspace;
    write_file("lab.toml", "files = ['f.s']\n[[test]]\nproto = 'int f(int n)'\nargs = [1]\nreturns = 1\n");
    write_file("f.s", ".globl f\nf:\nmov x23, #0x77\nret\n");
    const Run run = shell("$ABIDE grade lab.toml f.s --classroom result >/dev/null; base64 -d result");
    const auto test = nlohmann::json::parse(run.output)["tests"][0];
    CHECK_EQ(test["line_no"], 3);
    CHECK_NE(test["test_code"].get<std::string>().find("f overwrites x23"), std::string::npos);
}

} // namespace abide::test
