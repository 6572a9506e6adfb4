#include "helpers/workspace.hpp"

#include "emulator/engine/cpu_model.hpp"

#include <pugixml.hpp>

namespace abide::test {
namespace {

void copy_sum_example() {
    std::filesystem::copy(in_repository("examples/sum"), ".");
    write_file("right.s", replaced(read_file("sum.s"), "x19", "x9"));
}

void install_abide() {
    tool({"cmake", "--install", Path(ABIDE_PROGRAM).parent_path(), "--prefix", std::filesystem::absolute("prefix")});
}

} // namespace

TEST_CASE("QEMU's options and variables mean what they mean to QEMU") {
    const Workspace workspace;
    write_file("main.c", R"(#include <stdio.h>
        #include <stdlib.h>
        #include <sys/auxv.h>
        #include <sys/utsname.h>
        int descend(int n) { volatile char frame[1000] = {1}; return n == 0 ? 0 : descend(n - 1) + frame[0]; }
        int main(int c, char** v) {
            struct utsname names;
            uname(&names);
            unsigned long id, attributes;
            __asm__("mrs %0, midr_el1\n mrs %1, id_aa64isar0_el1" : "=r"(id), "=r"(attributes));
            printf("%s %s %s %s %s %lx %lx %lx %d\n", v[0], getenv("A"), getenv("B"), getenv("GONE"), names.release, getauxval(AT_HWCAP), id, attributes, descend(20000));
        })");
    gcc("prog", {"main.c"});
    for (const char* line :
         {"GONE=3 $RUN -L /usr/aarch64-linux-gnu -cpu cortex-a53 -E A=1,B=2 -U GONE -0 name -r 5.4.0 -s 64M -seed 1 "
          "prog",
          "GONE=3 $RUN -L /usr/aarch64-linux-gnu --cpu cortex-a57 -E A=1 -E A=2 -s 67108864 prog",
          "GONE=3 QEMU_LD_PREFIX=/usr/aarch64-linux-gnu QEMU_CPU=cortex-a72 QEMU_SET_ENV=A=1 QEMU_UNSET_ENV=GONE "
          "QEMU_ARGV0=name QEMU_UNAME=5.4.0 QEMU_STACK_SIZE=64M QEMU_RAND_SEED=1 $RUN -0 other prog"}) {
        const Run run = shell(replaced(line, "$RUN", "$ABIDE"));
        run.check_clean();
        CHECK_EQ(run.output, shell(replaced(line, "$RUN", "qemu-aarch64")).output);
    }
    shell("$ABIDE -cpu pentium prog").check_refused("cortex-a53");
    shell("ABIDE_OPTIONS='--summary --seed 77' $ABIDE -s 64M -cpu max,sve=off prog").check_says("--seed 77");
    shell("ABIDE_OPTIONS=--sumary $ABIDE prog").check_refused("ABIDE_OPTIONS: --sumary");
    CHECK_EQ(split_lines(shell("$ABIDE -cpu help").output).size(), cpu_names().size());
}

TEST_CASE("an instruction that the CPU lacks is named with its extension") {
    const Workspace workspace;
    for (const auto& [instruction, extension] :
         std::initializer_list<std::pair<std::string, std::string>>{{"ptrue p0.b", "SVE"},
                                                                    {"smstart", "SME"},
                                                                    {"smmla v0.4s, v1.16b, v2.16b", "I8MM"},
                                                                    {"bfdot v0.4s, v1.8h, v2.8h", "BF16"},
                                                                    {"irg x0, sp", "MTE"},
                                                                    {"setp [x0]!, x1!, x2", "MOPS"},
                                                                    {"abs x0, x1", "CSSC"},
                                                                    {"smax x0, x1, #3", "CSSC"},
                                                                    {"ldclrp x0, x2, [x1]", "LSE128"},
                                                                    {"ldadd x0, x0, [x1]", "LSE"},
                                                                    {"sdot v0.4s, v1.16b, v2.16b", "DotProd"},
                                                                    {"fadd h0, h1, h2", "FP16"}}) {
        clang("prog", {"-march=armv9.4-a+sme+memtag+lse128+fp16", "-g",
                       write_file("main.s", text(".globl main\nmain: {}\nret\n", instruction))});
        const bool is_in_no_core = extension == "SME" || extension == "MTE" || extension == "LSE128";
        abide_run({"-cpu", "cortex-a53", "prog"})
            .check_says(
                text("the {} extension, which {} lacks", extension, is_in_no_core ? "abide" : "-cpu cortex-a53"));
    }
}

TEST_CASE("-strace decodes arguments") {
    const Workspace workspace;
    write_file("main.c", R"(#include <fcntl.h>
        #include <unistd.h>
        int main(void) { open("no file", O_WRONLY | O_DIRECTORY); write(1, "a\tb\033\n", 5); write(1, (void*)8, 1); })");
    const Run run = abide_run({"-strace", "main.c"});
    run.check_says(R"( openat(AT_FDCWD, "no file", O_WRONLY|O_DIRECTORY) = -1 ENOENT)");
    run.check_says(R"( write(1, "a\tb\x1b\n", 5) = 5)");
    run.check_says(" write(1, 0x8 (not readable), 1) = -1 EFAULT");
    run.check_says("PROT_READ|PROT_WRITE, MAP_PRIVATE|MAP_ANONYMOUS, -1, 0) = 0x");
    run.check_says(" exit_group(0) = ?");
}

TEST_CASE("a SARIF fingerprint outlives other edits") {
    const Workspace workspace;
    copy_sum_example();
    const auto result_for = [](const std::string& source) {
        abide_run({"--sarif", "out.sarif", "main.c", write_file("a sum.s", source)});
        const auto run = nlohmann::json::parse(read_file("out.sarif"))["runs"][0];
        CHECK_EQ(run["tool"]["driver"]["rules"][run["results"][0]["ruleIndex"].get<std::size_t>()]["id"],
                 run["results"][0]["ruleId"]);
        return run["results"][0];
    };
    const auto first = result_for(read_file("sum.s"));
    const auto moved = result_for("nop\n" + read_file("sum.s"));
    CHECK_EQ(first["locations"][0]["physicalLocation"],
             R"({"artifactLocation": {"uri": "a%20sum.s"}, "region": {"startLine": 7}})"_json);
    CHECK_EQ(moved["locations"][0]["physicalLocation"]["region"]["startLine"], 8);
    CHECK_EQ(first["partialFingerprints"], moved["partialFingerprints"]);
    CHECK_NE(first["partialFingerprints"],
             result_for(replaced(read_file("sum.s"), "x19", "x20"))["partialFingerprints"]);
}

TEST_CASE("JUnit reports, and folders that get a file for each run") {
    const Workspace workspace;
    copy_sum_example();
    write_file("odd.s", replaced(read_file("sum.s"), "mov x19, #0", "mov x19, #0 // <&]]> \xe9\x01"));
    shell("for s in odd right right; do $ABIDE run --junit reports/ --json reports/ main.c $s.s & done; wait");
    std::multiset<std::string> failures;
    for (const auto& entry : std::filesystem::directory_iterator("reports")) {
        if (pugi::xml_document document; entry.path().extension() == ".xml") {
            tool({"python3", "-c", "import sys, xml.dom.minidom as x; x.parse(sys.argv[1])", entry.path()});
            REQUIRE(document.load_file(entry.path().c_str()));
            failures.insert(document.select_node("//testcase/failure/@message").attribute().value());
        }
    }
    CHECK_EQ(failures, std::multiset<std::string>{
                           "", "", "callee-saved-gpr: sum_to overwrites x19 and returns without restoring it"});
    CHECK_EQ(std::distance(std::filesystem::directory_iterator("reports"), {}), 6);
    shell("$ABIDE run --sarif sum.s main.c").check_refused("would overwrite it");
    shell("$ABIDE run --sarif out --junit out main.c sum.s").check_refused("two reports");

    shell("$ABIDE verify sum.s --proto 'long sum_to(long n)' --arg n=1..9 --junit one.xml");
    CHECK_NE(read_file("one.xml").find(R"(failures="1")"), std::string::npos);
}

TEST_CASE("a run that is killed leaves a whole report in a folder, with its findings") {
    const Workspace workspace;
    copy_sum_example();
    write_file(
        "waits.c",
        "#include <unistd.h>\nlong sum_to(long);\nint main(void) { sum_to(3); write(1, \"\\n\", 1); sleep(60); }");
    gcc("waits", {"-g", "waits.c", "sum.s"});
    shell("mkfifo out; $ABIDE --json r/ --junit r/ waits first >out & read <out; kill -9 $!; wait; mv r/*.json r.json; "
          "mv r/*.xml r.xml");
    const auto report = nlohmann::json::parse(read_file("r.json"));
    CHECK_EQ(report["findings"].size(), 1);
    CHECK_EQ(report["outcome"]["kind"], "failure");
    CHECK_NE(read_file("r.xml").find(R"(name="waits first")"), std::string::npos);
}

TEST_CASE("CMake and Meson run their tests under an installed abide") {
    const Workspace workspace;
    copy_sum_example();
    install_abide();
    write_file("CMakeLists.txt", R"(cmake_minimum_required(VERSION 3.22)
        project(sum C ASM)
        enable_testing()
        foreach(name sum right)
          add_executable(${name} main.c ${name}.s)
          add_test(NAME ${name} COMMAND ${name})
        endforeach())");
    tool({"cmake", "-B", "c", "-G", "Ninja", "--toolchain",
          std::filesystem::absolute("prefix/share/abide/aarch64-linux.cmake")});
    tool({"cmake", "--build", "c"});
    CHECK_EQ(shell("ctest --test-dir c -R right").status, 0);
    CHECK_NE(shell("ctest --test-dir c -R sum --output-on-failure").output.find("error[callee-saved-gpr]"),
             std::string::npos);

    write_file("meson.build", "project('sum', 'c')\nforeach name : ['sum', 'right']\n test(name, executable(name, "
                              "'main.c', name + '.s'))\nendforeach\n");
    const std::string meson = "PATH=$PWD/prefix/bin:$PATH XDG_DATA_DIRS=$PWD/prefix/share meson ";
    CHECK_EQ(shell(meson + "setup m --cross-file abide-aarch64.ini").status, 0);
    CHECK_EQ(shell(meson + "test -C m right").status, 0);
    CHECK_NE(shell(meson + "test -C m sum --print-errorlogs").output.find("error[callee-saved-gpr]"),
             std::string::npos);
}

} // namespace abide::test
