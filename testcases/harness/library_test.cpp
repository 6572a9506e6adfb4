// A whole library from a spec file, and the reports on what ran.
#include "helpers/workspace.hpp"

#include <map>

namespace abide::test {
namespace {

void copy_example_library() {
    std::filesystem::copy(in_repository("examples/library"), ".");
}

std::map<std::string, std::string> verdicts_in(const Run& run) {
    std::map<std::string, std::string> verdicts;
    for (const nlohmann::json& routine : run.report["routines"]) {
        verdicts[routine["name"]] = routine["verdict"];
    }
    return verdicts;
}

const std::string nested_macros = R"(.macro clear register, twice=0
    .if \twice
    mov \register, #1
    .endif
    mov \register, #0
.endm
.macro both
    clear x9, 1
    .rept 2
    nop
    .endr
    clear x19
.endm
)";

} // namespace

TEST_CASE("a spec's routines end in one table, whatever the number of jobs") {
    const Workspace workspace;
    write_file("a.s",
               ".globl add_1_neon, add_2_neon, add_3_neon, clobber, later, unknown\n"
               "add_1_neon: add w0, w0, #1\nret\nadd_2_neon: add w0, w0, #2\nret\nadd_3_neon: add w0, w0, #4\nret\n"
               "clobber: mov x19, #0\nlater: ret\nunknown: ret\n.data\n.globl table\ntable: .word 1\n");
    gcc("a.o", {"-c", "-g", "a.s"});
    tool({"aarch64-linux-gnu-ar", "rc", "liba.a", "a.o"});
    write_file("ref.c", "#define ADD(n) static int plus##n(int x) { return x + n; }\nADD(1) ADD(2) ADD(3)\nvoid *all[] "
                        "= {plus1, plus2, plus3};");
    write_file("a.toml", "version = 1\nsources = ['lib*.a']\nreferences = 'ref.c'\nruns = 50\n"
                         "[[routine]]\nname = 'add_{n}_neon'\nreference = 'plus{n}'\nargs = ['x={n}0..99']\n"
                         "[[routine]]\nname = 'clobber'\nproto = 'void f(void)'\nreference = false\n"
                         "[[routine]]\nname = 'lat*'\nskip = 'it is not written yet'\n");
    const Run run = abide_job("verify", {"a.toml", "--seed", "1", "--jobs", "3", "--junit", "junit.xml"});
    CHECK_EQ(run.status, 86);
    CHECK((verdicts_in(run) == std::map<std::string, std::string>{{"add_1_neon", "passed"},
                                                                  {"add_2_neon", "passed"},
                                                                  {"add_3_neon", "wrong-result"},
                                                                  {"clobber", "finding"},
                                                                  {"later", "not-tested"},
                                                                  {"unknown", "not-tested"}}));
    for (const char* words :
         {"add_3_neon(30)", "mov x19, #0", "a.toml:14: it is not written yet", "2 passed, 2 failed and 2 not tested"}) {
        run.check_says(words);
    }
    CHECK_NE(read_file("junit.xml").find("<skipped"), std::string::npos);
    CHECK_EQ(abide_job("verify", {"a.toml", "--seed", "1", "--jobs", "1"}).errors, run.errors);
    CHECK_EQ(abide_job("call", {"a.toml", "--routine", "add_3_neon", "--", "30"}).status, 1);
    // A routine that is skipped on purpose does not count against the library.
    CHECK_EQ(abide_job("verify", {"a.toml", "--routine", "add_1*", "--routine", "later"}).status, 0);
    CHECK_EQ(abide_job("verify", {"a.toml", "--routine", "add_1*", "--routine", "unknown"}).status, 125);
}

TEST_CASE("a mistake in a spec is refused with its line") {
    const Workspace workspace;
    copy_example_library();
    const std::string spec = read_file("dsp.toml");
    for (const auto& [right, wrong, refusal] : std::initializer_list<std::array<const char*, 3>>{
             {"version = 1", "version = 2\nnew_key = 1", "dsp.toml:1: `version` is that of a later release"},
             {"version = 1", "", "`version` is missing"},
             {"\"dsp.s\"", "\"dps.s\"", "dsp.toml:2: `sources` names dps.s"},
             {"headers", "header", "dsp.toml:3: `header` is not a key"},
             {"\"smooth_neon\"", "\"smoth_neon\"", "dsp.toml:7: the sources define no routine"},
             {"\"h=1..8\"", "\"h=1..8", "dsp.toml:12"},
             {"h=1..8", "height=1..8", "dsp.toml:12: height=1..8: there is no parameter"},
             {"margin(0,0,1,1)", "margin(1)", "dsp.toml:10: src="},
             {"secret = \"tag\"", "secret = \"key\"", "dsp.toml:22: key: there is no parameter"},
             {"secret = \"tag\"", "reference = \"same\"", "dsp.toml:21: the references have no function same"}}) {
        write_file("dsp.toml", replaced(spec, right, wrong));
        abide_job("verify", {"dsp.toml"}).check_refused(refusal);
    }
}

TEST_CASE("a first spec is written from a header, and works once it is filled in") {
    const Workspace workspace;
    copy_example_library();
    make_folder("tests");
    const Words writing{"dsp.s", "--header", "dsp.h", "--reference", "dsp.c", "--write-spec", "tests/new.toml"};
    CHECK_EQ(abide_job("verify", writing).status, 0);
    abide_job("verify", writing).check_refused("is not a new file");
    const Run first = abide_job("verify", {"tests/new.toml", "--runs", "50"});
    first.check_says("1 passed, 0 failed and 2 not tested");
    first.check_says("new.toml:11: dst=inout[?]");
    // As Windows saves it.
    write_file("tests/new.toml",
               "\xef\xbb\xbf" + replaced(replaced(read_file("tests/new.toml"), "[?]", "[$3]"), "\n", "\r\n"));
    CHECK_EQ(abide_job("verify", {"tests/new.toml", "--runs", "50", "--routine", "negate_neon"}).status, 0);
}

TEST_CASE("a finding inside macros shows each line that it was expanded through") {
    const Workspace workspace;
    write_file("macros.inc", nested_macros);
    for (const auto& [file, start] : {std::pair("linux.s", ".include \"macros.inc\"\n.globl main\nmain:"),
                                      {"linux.S", "#include \"macros.inc\"\n.globl main\nmain:"},
                                      {"apple.s", ".include \"macros.inc\"\n.globl _main\n_main:"}}) {
        const Run run = abide_run({write_file(file, text("{}\nboth\nmov w0, #0\nret\n", start))});
        INFO(run.errors);
        CHECK_EQ(run.report["findings"][0]["line"], 4);
        CHECK_EQ(
            run.report["findings"][0]["macro_lines"],
            nlohmann::json::parse(
                R"([{"macro": "clear", "file": "macros.inc", "line": 5}, {"macro": "both", "file": "macros.inc", "line": 12}])"));
        run.check_says("mov \\register, #0");
    }
}

TEST_CASE("coverage names the lines inside macros, and the routines that were never entered") {
    const Workspace workspace;
    write_file("a.s",
               nested_macros + ".globl main, idle\nmain: tbz w0, #7, 1f\nclear w0, 1\n1: clear w0\nret\nidle: ret\n");
    const auto check_lcov = [](const Words& lines) {
        for (const std::string& line : lines) {
            CHECK_MESSAGE(read_file("a.info").find(line + "\n") != std::string::npos, read_file("a.info"));
        }
    };
    const Run run = abide_run({"a.s", "--lcov", "a.info"});
    CHECK_EQ(run.status, 0);
    run.check_says("never entered, of 2 routines in assembly: idle");
    check_lcov({"FN:19,idle", "FNDA:0,idle", "FNDA:1,main", "DA:3,0", "DA:5,1", "DA:16,0", "DA:17,1", "LF:7\nLH:4"});

    abide_job("verify", {"a.s", "--proto", "int main(int n)", "--arg", "n=0..99", "--lcov", "a.info", "--runs", "50"})
        .check_says("a.s:3-5 (the macro clear, from a.s:16)");
    check_lcov({"DA:3,0", "DA:5,1"});
    abide_run({"a.s", "--lcov", "a.s"}).check_refused("would overwrite");
}

} // namespace abide::test
