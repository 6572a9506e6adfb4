#include "helpers/lab.hpp"

#include <csignal>

namespace abide::test {
namespace {

const std::string secret = "the_secret_of_the_lab";

std::string write_secret() {
    return std::filesystem::absolute(write_file("solution.txt", secret + "\n"));
}

void check_keeps_secret(const nlohmann::json& marks) {
    CHECK_MESSAGE(marks.dump().find(secret) == std::string::npos, marks.dump());
}

} // namespace

TEST_CASE("a build reads no file of the lab's, and runs no command") {
    const Workspace workspace;
    const std::string path = write_secret();
    const std::string routine = ".globl f\nf: adr x0, 1f\nret\n1:\n";
    const std::string test = "test = [{ proto = 'char *f(void)', returns = 'x' }]\n";
    for (const auto& [file, source] : std::initializer_list<std::pair<std::string, std::string>>{
             {"f.s", text("{}.incbin \"{}\"\n.byte 0\n", routine, path)},
             {"f.s", text(".include \"{}\"\n", path)},
             {"f.S", text("#include \"{}\"\n", path)},
             {"f.c", text("int n =\n#include \"{}\"\n;", path)},
             {"f.asm", text("include(`{}')\n", path)}}) {
        write_file("lab.toml", text("files = ['{}']\n{}", file, test));
        check_keeps_secret(marks_of_source(source));
        check_mentions(marks_of("one.s --no-sandbox")["one"], secret);
    }
    marks_of_source(text("syscmd(`touch {0}.ran')esyscmd(`touch {0}.ran')builtin(`syscmd', `touch {0}.ran')\n", path));
    marks_of("one.s --no-sandbox");
    CHECK_FALSE(std::filesystem::exists(path + ".ran"));
}

TEST_CASE("a report quotes no file that a submission names or links to") {
    const Workspace workspace;
    const std::string path = write_secret();
    write_file("lab.toml", "files = ['f.s']\ntest = [{ proto = 'int f(void)', returns = 0 }]");
    write_in_folder("in/loc/f.s", text(".file 1 \"{}\"\n.globl f\nf: .loc 1 1\nmov x19, #0\nmov x0, #0\nret\n", path));
    shell("mkdir in/link && ln -s ../../solution.txt in/link/f.s && tar cf in/packed.tar -C in link").check_clean();
    for (const auto& [name, marks] : marks_of("in/* --no-sandbox")) {
        check_keeps_secret(marks);
        check_mentions(marks, name == "loc" ? "callee-saved-gpr" : "is a link");
    }
}

TEST_CASE("a guest reaches only its own files") {
    const Workspace workspace;
    const std::string path = write_secret();
    const std::string common = text(R"(#include <fcntl.h>
        #include <signal.h>
        #include <stdio.h>
        #include <stdlib.h>
        #include <unistd.h>
        #ifdef __linux__
        #include <sys/socket.h>
        #endif
        int main(void) {{
            int n = (open("{0}", O_RDONLY) >= 0) + (open("{0}.new", O_CREAT, 0600) >= 0) + (open("../a.c", O_RDONLY) >= 0) + (open("/proc/self/maps", O_RDONLY) >= 0);
            n += (symlink("{0}", "link") == 0) + (kill(getppid(), 0) == 0) + (getenv("HOME") != 0) + (open("left", O_RDONLY) >= 0);
            for (int fd = 3; fd < 1100; ++fd) n += write(fd, "x", 1) == 1;
        #ifdef __linux__
            n += (socket(AF_INET, SOCK_STREAM, 0) >= 0) + (fork() >= 0) + (execl("/bin/false", "false", 0) == 0);
        #endif
            raise(SIGSTOP);
            printf("%d %d", n, open("left", O_CREAT | O_WRONLY, 0600) >= 0);
        }})",
                                    path);
    for (const char* target : {"linux", "macos"}) {
        write_file("lab.toml",
                   text("files = ['a.c']\ntarget = '{}'\ntest = [{{ stdout = '0 1' }}, {{ stdout = '0 1' }}]", target));
        write_file("one.c", common);
        const auto marks = marks_of("one.c --no-sandbox")["one"];
        CHECK_MESSAGE(statuses_of(marks) == "passed passed", marks.dump());
    }
}

TEST_CASE("memory, output, the build and archives are limited") {
    const Workspace workspace;
    write_file("lab.toml", "files = ['a.s']\nmax_output = 4\nmax_memory = 16\ntest = [{ status = 0 }]");
    write_in_folder("in/output/a.s",
                    ".globl main\nmain: mov x0, #1\nadr x1, main\nmov x2, #8\nmov x8, #64\nsvc #0\nb main\n");
    write_in_folder("in/memory/a.s", ".globl main\nmain: mov x0, #0x100000\nbl malloc\nb main\n");
    write_in_folder("in/space/a.s", ".space 1000000000, 1\n");
    write_in_folder("in/repeat/a.s", ".rept 100000\n.rept 100000\n.rept 1000\nn = 1\n.endr\n.endr\n.endr\n");
    write_in_folder("in/large/a.s", std::string(2 * mebibyte, ' '));
    write_file("pack.py", R"(import zipfile
with zipfile.ZipFile('in/bomb.zip', 'w', zipfile.ZIP_DEFLATED, compresslevel=1) as z:
    for n in range(9): z.writestr(str(n), bytes(32 << 20))
with zipfile.ZipFile('in/many.zip', 'w') as z:
    for n in range(20001): z.writestr(str(n), '')
with zipfile.ZipFile('in/escape.zip', 'w') as z:
    z.writestr('../../../a.s', '.globl main\nmain: mov w0, #0\nret\n')
    z.writestr('../' * 20 + __import__('os').getcwd() + '/escaped', 'x')
)");
    tool({"python3", "pack.py"});
    auto marks = marks_of("in/*");
    for (const auto& [name, words] : std::map<std::string, std::string>{{"output", "too much output"},
                                                                        {"memory", "too much memory"},
                                                                        {"space", "building it takes too much"},
                                                                        {"repeat", "building it takes too much"},
                                                                        {"large", "larger than 1 MiB"},
                                                                        {"bomb", "256 MiB"},
                                                                        {"many", "20000 files"}}) {
        CHECK_EQ(marks[name]["score"], 0);
        check_mentions(marks[name], words);
    }
    CHECK_EQ(marks["escape"]["score"], 1);
    CHECK_FALSE(std::filesystem::exists("escaped"));
}

TEST_CASE("nothing of a hidden test reaches a student") {
    const Workspace workspace;
    write_file("lab.toml", R"lab(files = ['f.s']
        penalties = { callee-saved-gpr = 1 }
        test = [{ name = 'hush', proto = 'int f(int n)', args = [987654], returns = 0, visibility = 'hidden' },
                { name = 'open', proto = 'int f(int n)', args = [1], returns = 5 }])lab");
    // It returns the argument of the call before, and breaks a rule only in the hidden test.
    write_file("one.s", ".globl f\nf: adrp x1, n\nldr w2, [x1, :lo12:n]\nstr w0, [x1, :lo12:n]\ncmp w0, #1\nb.eq "
                        "1f\nmov x19, #0\n1: mov w0, w2\nret\n.data\nn: .word 0\n");
    const Run run = shell("$ABIDE grade lab.toml one.s --feedback out --classroom c --gradescope g.json && cat "
                          "out/one.txt && base64 -d c");
    CHECK_NE(run.output.find("the result is 0, and should be 5"), std::string::npos);
    for (const char* word : {"987654", "hush", "callee-saved"}) {
        CHECK_EQ(run.output.find(word), std::string::npos);
    }
    const auto results = nlohmann::json::parse(read_file("g.json"));
    for (const auto& test : results["tests"]) {
        CHECK_EQ(test["visibility"], test["name"] == "open" ? "visible" : "hidden");
    }
}

TEST_CASE("without Landlock, grading is refused unless the teacher opts out") {
    const Workspace workspace;
    copy_example_lab();
    const std::string command =
        with_failing_call("landlock_create_ruleset", "ENOSYS") + "$ABIDE grade lab.toml submissions/right";
    shell(command).check_refused("--no-sandbox");
    CHECK_EQ(shell(command + " --no-sandbox").status, 0);
}

TEST_CASE("a fault of the toolchain is no student's zero") {
    const Workspace workspace;
    copy_example_lab();
    write_in_folder("tools/bin/gcc", "#!/bin/sh\ncase \"$*\" in *-print-prog*) exit;; *' pow.s') grep -q w19 pow.s && "
                                     "kill -KILL $$;; esac\nexec aarch64-linux-gnu-gcc \"$@\"\n");
    std::filesystem::permissions("tools/bin/gcc", std::filesystem::perms::owner_all);
    auto marks = marks_of("submissions/right submissions/unsaved-x19 --cc tools/bin/gcc --csv marks.csv", 125);
    CHECK_EQ(marks["right"]["score"], 10);
    CHECK(marks["unsaved-x19"]["score"].is_null());
    CHECK_NE(read_file("marks.csv").find("\"unsaved-x19\",,10,"), std::string::npos);

    write_file("lab.toml", "ldflags = ['-lnothing']\nfiles = ['pow.s']\ntest = [{ status = 0 }]");
    shell("$ABIDE grade lab.toml submissions/right").check_refused("an empty submission cannot be built");
}

TEST_CASE("an interrupted run keeps what was finished") {
    const Workspace workspace;
    copy_example_lab();
    write_file("lab.toml", "max_instructions = 1000000000000\n" + read_file("lab.toml"));
    const Run run = shell("mkdir out tmp; cp -r submissions/right a; TMPDIR=tmp $ABIDE grade lab.toml a "
                          "submissions/loops -j 1 --json out/marks.json --feedback out & "
                          "until [ -e out/a.txt ]; do sleep 0.01; done; kill $!; wait $!; echo $?; ls -A out tmp");
    CHECK(run.output.ends_with(text("{}\nout:\na.txt\nmarks.json\n\ntmp:\n", 128 + SIGTERM)));
    const auto marks = nlohmann::json::parse(read_file("out/marks.json"))["submissions"];
    CHECK_EQ(marks[0]["score"], 10);
    CHECK(marks[1]["score"].is_null());
}

} // namespace abide::test
