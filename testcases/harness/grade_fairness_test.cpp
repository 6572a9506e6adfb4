// A mark depends on the submission alone, and nothing that goes wrong for the grader costs one.
#include "helpers/lab.hpp"

#include <set>

namespace abide::test {
namespace {

const std::string identity_test = "[[test]]\nproto = 'int f(int n)'\nargs = [3]\nreturns = 3\n";
const std::string identity = ".globl f\nf: ret\n";

} // namespace

TEST_CASE("a routine that ends the program does not pass for the teacher's main") {
    const Workspace workspace;
    write_file("check.c", "#include <stdlib.h>\nint f(void);\nint main(void) { exit(f() != 7); }");
    write_file("lab.toml", "files = ['f.s']\ntarget = 'both'\n[[test]]\nwith = ['check.c']\nstatus = 0\n");
    CHECK_EQ(marks_of_source(".globl f\nf: mov w0, #7\nret\n")["score"], 1);
    for (const char* cheat :
         {".globl f\nf: mov w0, #0\nbl exit\n", ".globl f\nf: mov w0, #0\nb _exit\n",
          ".globl f\nf: mov w0, #0\nmov x8, #94\nsvc #0\n", ".globl _f\n.p2align 2\n_f: mov w0, #0\nbl _exit\n"}) {
        CHECK_MESSAGE(marks_of_source(cheat)["score"] == 0, std::string(cheat));
    }
}

TEST_CASE("two handed-in files that define one routine are not built") {
    const Workspace workspace;
    write_file("lab.toml", "files = ['a.s', 'b.s']\n" + identity_test);
    write_in_folder("twice/a.s", identity);
    write_in_folder("twice/b.s", identity);
    write_in_folder("once/a.s", identity + ".globl main\nmain: ret\n");
    write_in_folder("once/b.s", ".globl main\nmain: ret\n");
    auto marks = marks_of("twice once");
    CHECK_EQ(statuses_of(marks["twice"]), "not-built");
    CHECK_EQ(statuses_of(marks["once"]), "passed");
}

TEST_CASE("a name in must_not_call that forbids nothing is refused or warned of") {
    const Workspace workspace;
    write_file("f.s", identity);
    const auto grade_with = [](const std::string& name) {
        write_file("lab.toml", text("files = ['f.s']\n{}must_not_call = ['{}']\n", identity_test, name));
        return shell("$ABIDE grade lab.toml f.s");
    };
    for (const char* slip : {"strlne", "Strlen", "strlen()", "srtlen"}) {
        grade_with(slip).check_refused("did you mean strlen");
    }
    grade_with("students_own_helper").check_says("warning");
    for (const char* known : {"strlen", "str*", "libc", "pow"}) {
        grade_with(known).check_clean();
    }
}

TEST_CASE("a report that cannot be written costs none of the others") {
    const Workspace workspace;
    write_file("lab.toml", "files = ['f.s']\n" + identity_test);
    for (const char* name : {"ann", "bob", "cy"}) {
        write_in_folder(Path(name) / "f.s", identity);
    }
    std::filesystem::create_directories("out/ann.txt");
    const Run run = shell("$ABIDE grade lab.toml ann bob cy --feedback out --csv marks.csv --json marks.json");
    CHECK_EQ(run.status, 125);
    run.check_says("out/ann.txt");
    CHECK(std::filesystem::exists("out/cy.txt"));
    CHECK_EQ(split_lines(read_file("marks.csv")).size(), 4);
    CHECK_EQ(nlohmann::json::parse(read_file("marks.json"))["submissions"].size(), 3);
}

TEST_CASE("a folder that cannot be written is not called missing") {
    const Workspace workspace;
    write_file("lab.toml", "files = ['f.s']\n" + identity_test);
    const Run run =
        shell("$ABIDE grade lab.toml " + write_file("f.s", identity) + " --feedback /sys/kernel/feedback/new");
    CHECK_EQ(run.status, 125);
    CHECK_FALSE(run.says("No such file"));
}

TEST_CASE("a full disk gives no mark, and not a zero") {
    const Workspace workspace;
    write_file("lab.toml", "files = ['f.s']\n" + identity_test);
    write_file("f.s", identity + "nonsense\n");
    CHECK_EQ(marks_of("f.s")["f"]["score"], 0);
    // The same failure of the assembler, where there is no room for a file.
    const Run run = shell(with_failing_call("fallocate", "ENOSPC") + "$ABIDE grade lab.toml f.s --json marks.json");
    CHECK_EQ(run.status, 125);
    CHECK(nlohmann::json::parse(read_file("marks.json"))["submissions"][0]["score"].is_null());
}

TEST_CASE("names that are not UTF-8 stay apart") {
    const Workspace workspace;
    write_file("lab.toml", "files = ['f.s']\n" + identity_test);
    write_in_folder("in/Ren\xe9/f.s", identity);
    write_in_folder("in/Ren\xe8/f.s", ".globl f\nf: mov w0, #0\nret\n");
    auto marks = marks_of("in/* --feedback out");
    CHECK_EQ(marks["Ren%E9"]["score"], 1);
    CHECK_EQ(marks["Ren%E8"]["score"], 0);
    CHECK_EQ(std::distance(std::filesystem::directory_iterator("out"), {}), 2);
}

TEST_CASE("the lab's limits cover abide's own memory, and the work that libSystem does") {
    const Workspace workspace;
    write_file("lab.toml", "files = ['f.s']\n" + identity_test);
    write_file("f.s", ".globl f\nf: bl g\n.globl g\ng: bl f\n");
    const Run run = shell(memory_cap(1100) + "$ABIDE grade lab.toml f.s --json marks.json");
    CHECK_EQ(run.status, 0);
    CHECK_EQ(nlohmann::json::parse(read_file("marks.json"))["submissions"][0]["score"], 0);

    write_file("lab.toml", "files = ['f.c']\ntarget = 'macos'\nmax_instructions = 100000\n" + identity_test);
    for (const auto& [size, status] : {std::pair(1000, "passed"), {4'000'000, "limit"}}) {
        write_file("f.c", text("#include <string.h>\nchar big[4000000];\n"
                               "int f(int n) {{ memset(big, n, {}); return big[9]; }}",
                               size));
        CHECK_EQ(statuses_of(marks_of("f.c")["f"]), status);
    }
}

TEST_CASE("a submission sees the same machine under every grader") {
    const Workspace workspace;
    write_file("f.c", R"(#include <fcntl.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>
int main(void) {
    long counter;
    struct rusage used;
    struct rlimit stack;
    struct stat file;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(counter));
    getrusage(RUSAGE_SELF, &used);
    getrlimit(RLIMIT_STACK, &stack);
    fstat(open("made", O_CREAT | O_WRONLY, 0666), &file);
    open("locked", O_CREAT | O_WRONLY, 0);
    printf("%ld %ld %ld %ld %ld %ld %ld %o %d %d %d", counter, (long)used.ru_utime.tv_usec, used.ru_maxrss, (long)stack.rlim_cur,
           (long)file.st_ino, (long)file.st_mtime, (long)file.st_uid, file.st_mode, getuid(), getpid(), open("locked", O_RDONLY));
})");
    for (const char* target : {"linux", "macos"}) {
        write_file("lab.toml", text("files = ['f.c']\ntarget = '{}'\n[[test]]\nstdout = 'x'\n", target));
        std::set<std::string> outputs;
        for (const char* setting : {"true", "umask 077; ulimit -s 4000; ulimit -n 2000; export TZ=Asia/Tokyo"}) {
            outputs.insert(shell(text("{}; $ABIDE grade lab.toml f.c", setting)).output);
        }
        INFO(*outputs.begin(), *outputs.rbegin());
        CHECK_EQ(outputs.size(), 1);
        CHECK_NE(outputs.begin()->find(" 100644 "), std::string::npos);
        CHECK_NE(outputs.begin()->find(" -1"), std::string::npos); // Not even root can open it.
    }
}

} // namespace abide::test
