#include "helpers/lab.hpp"

namespace abide::test {

TEST_CASE("the example labs give these marks") {
    for (const char* target : {"linux", "macos"}) {
        const Workspace workspace;
        copy_example_lab(target);
        auto marks = marks_of("submissions/*");
        const std::map<std::string, std::pair<int, std::string>> expected{
            {"right", {10, "passed passed passed"}},      {"wrong", {5, "passed wrong-result passed"}},
            {"unsaved-x19", {7, "passed passed passed"}}, {"frame-too-small", {0, "finding finding finding"}},
            {"loops", {0, "limit limit limit"}},          {"syntax-error", {0, "not-built not-built not-built"}}};
        for (const auto& [name, wanted] : expected) {
            CHECK_EQ(marks[name]["score"], wanted.first);
            CHECK_EQ(marks[name]["max_score"], 10);
            CHECK_EQ(statuses_of(marks[name]), wanted.second);
        }
        CHECK_EQ(shell("$ABIDE lab check lab.toml").status, 0);
        CHECK_EQ(shell("$ABIDE lab check lab.toml submissions/unsaved-x19").status, 1);
    }
}

TEST_CASE("a starter lab passes its own check, and replaces nothing") {
    const Workspace workspace;
    CHECK_EQ(shell("$ABIDE lab new 'my lab' && $ABIDE lab check 'my lab/lab.toml'").status, 0);
    shell("$ABIDE lab new 'my lab'").check_refused("exists already");
}

TEST_CASE("submissions as they arrive get the mark of a clean copy") {
    const Workspace workspace;
    copy_example_lab();
    const std::string clean = example_submission("unsaved-x19");
    write_in_folder("in/Zoë Ñ/lab 3/POW.S",
                    "\xef\xbb\xbf" + replaced(clean.substr(0, clean.size() - 1), "\n", " // caf\xe9\r\n"));
    write_in_folder("in/Zoë Ñ/__MACOSX/lab 3/pow.s", "litter");
    write_in_folder("in/Zoë Ñ/lab 3/._pow.s", "litter");
    write_in_folder("in/twice/a/pow.s", clean);
    write_in_folder("in/twice/b/pow.s", replaced(clean, "\n", "\r\n"));
    write_file("in/single file.s", clean);
    write_in_folder("in/downloaded/pow (1).s", clean);
    write_in_folder("in/twice/pow-2.s", "older");
    write_in_folder("in/=cmd()/pow.s", clean);
    shell("cd in && tar czf gz.tar.gz Zo* && tar cJf xz.tar.xz Zo* && tar cf plain.tar Zo* && python3 -m zipfile -c "
          "Zipped.ZIP Zo* && mkdir outer && cp Zipped.ZIP outer/x.zip")
        .check_clean();
    const auto marks = marks_of("in/*");
    CHECK_EQ(marks.size(), 10);
    for (const auto& [name, each] : marks) {
        CHECK_EQ(each["score"], 7);
        CHECK_EQ(each["tests"][0]["findings"][0]["line"], 5);
    }
    CHECK(marks.contains("Zoë Ñ"));
    CHECK(marks.contains("gz"));
    CHECK_EQ(marks_of("submissions/right/pow.s submissions/wrong/pow.s")["submissions/wrong/pow.s"]["score"], 5);
}

TEST_CASE("a missing, doubled or unreadable file is said to be so") {
    const Workspace workspace;
    copy_example_lab();
    write_in_folder("in/missing/power.s", example_submission("right"));
    write_in_folder("in/doubled/pow.s", example_submission("right"));
    write_in_folder("in/doubled/old/pow.s", example_submission("wrong"));
    write_in_folder("in/wide/pow.s", std::string("\xff\xfe.\0t\0", 6));
    write_in_folder("in/empty/pow.s", "\n");
    write_in_folder("in/local/pow.s", replaced(example_submission("right"), ".globl my_pow", ""));
    write_in_folder("in/pasted/pow.s", replaced(example_submission("right"), "    ", "\u00a0 "));
    write_file("in/damaged.zip", "PK\3\4 and no more");
    auto marks = marks_of("in/* submissions/right");
    for (const auto& [name, words] :
         std::map<std::string, std::string>{{"missing", "is missing from the submission, which holds power.s"},
                                            {"doubled", "2 different candidates for it: old/pow.s and pow.s"},
                                            {"wide", "UTF-16"},
                                            {"pasted", "no-break spaces"},
                                            {"empty", "is empty"},
                                            {"local", ".globl"},
                                            {"damaged", "the archive cannot be read"}}) {
        CHECK_EQ(marks[name]["score"], 0);
        check_mentions(marks[name], words);
    }
    CHECK_EQ(marks["right"]["score"], 10);
    shell("$ABIDE grade lab.toml nobody").check_refused("nobody: no such submission");
}

TEST_CASE("a broken routine or file costs only its own tests") {
    const Workspace workspace;
    std::string lab = "files = ['a.s', 'b.s']\nmax_instructions = 1000\n";
    for (const char* name :
         {"counts", "crashes", "counts", "loops", "absent", "calls_absent", "exits", "in_b", "counts"}) {
        lab += text("[[test]]\nproto = 'int {}(void)'\nreturns = 1\n", name);
    }
    write_file("lab.toml", lab);
    const std::string routines =
        ".globl counts, crashes, loops, calls_absent, exits\n"
        "counts: adrp x1, n\nldr w0, [x1, :lo12:n]\nadd w0, w0, #1\nstr w0, [x1, :lo12:n]\nret\n"
        "crashes: mov x0, #0\nldr x0, [x0]\nloops: b loops\nexits: mov x0, #0\nmov x8, #93\nsvc #0\n.data\nn: .word "
        "0\n.text\n";
    write_in_folder("one/a.s", routines + "calls_absent: b nowhere\n");
    write_in_folder("one/b.s", ".globl in_b\nin_b: mov w0, #1\nret\n");
    write_in_folder("two/a.s", routines + "calls_absent: b counts\n");
    write_in_folder("two/b.s", "nonsense\n");
    auto marks = marks_of("one two");
    CHECK_EQ(statuses_of(marks["one"]), "passed crash passed limit not-built not-built crash passed passed");
    check_mentions(marks["one"]["tests"][5], "nowhere");
    CHECK_EQ(statuses_of(marks["two"]), "passed crash passed limit not-built passed crash not-built passed");
}

TEST_CASE("values, buffers, output, files and statuses are compared") {
    const Workspace workspace;
    write_file("expected.txt", "\xef\xbb\xbfhello one\r\nread 5\r\n");
    const std::string lab = R"lab(files = ["all.c"]
        test = [
          { proto = "void twice(int *to, const int *from, int n)", args = [{ value = "out[3]" }, [1, 2, 3], 3], buffers = { to = [2, 4, 6] } },
          { proto = "char *upper(char *s)", args = ["a\tb"], returns = "A\tB", buffers = { s = "A\tB" } },
          { proto = "struct p { int x; double y; }; struct p swap(struct p a)", args = [[2, 3.0]], returns = [3, 2.0] },
          { proto = "void greet(const char *name)", args = ["null"], stdout = "hello null\n" },
          { args = ["one"], stdin = "5", stdout = { file = "expected.txt" } },
          { args = ["two"], stdin = "5", status = 5 },
          { args = ["one"], stdin = "5", stdout = "hello   one read 5", ignore_whitespace = true },
          { args = ["one"], input_files = { "in.txt" = "x" }, output_files = { "out.txt" = "y" } },
        ])lab";
    const std::string right = R"(#include <ctype.h>
        #include <stdio.h>
        struct p { int x; double y; };
        void twice(int* to, const int* from, int n) { while (n--) to[n] = from[n] * 2 + OFF; }
        char* upper(char* s) { for (char* p = s; *p; ++p) *p = toupper(*p) + OFF; return s; }
        struct p swap(struct p a) { return (struct p){a.y, a.x + OFF}; }
        void greet(const char* name) { printf("hello %s\n", name + OFF); }
        int main(int c, char** v) {
            int n = 0;
            FILE* in = fopen("in.txt", "r");
            if (in) fputc(fgetc(in) + 1 + OFF, fopen("out.txt", "w"));
            greet(v[1]); scanf("%d", &n); printf("read %d\n", n); return n + OFF;
        })";
    write_in_folder("right/all.c", replaced(right, "OFF", "0"));
    write_in_folder("wrong/all.c", replaced(right, "OFF", "1"));
    for (const char* target : {"linux", "macos"}) {
        write_file("lab.toml", text("target = '{}'\n{}", target, lab));
        auto marks = marks_of("right wrong");
        CHECK_MESSAGE(marks["right"]["score"] == 8, marks["right"].dump());
        CHECK_EQ(statuses_of(marks["wrong"]), join(Words(8, "wrong-result"), " "));
        check_mentions(marks["wrong"], "to[0] is 3, and should be 2");
        check_mentions(marks["wrong"], "the output differs in line 1");
    }
}

TEST_CASE("a lab can require and forbid calls and instructions") {
    const Workspace workspace;
    write_file("main.c",
               "#include <stdio.h>\nint f(int);\nint main(int c, char** v) { printf(\"%d\", f(c * 3) * c); }");
    const std::string call = "proto = 'int f(int n)', args = [3], returns = 0";
    write_file("lab.toml", text("files = ['f.s']\ntarget = 'both'\ntest = [{{ {0}, must_recurse = true }}, {{ {0}, "
                                "must_not_use = ['*mul*'] }}, {{ {0}, must_not_call = ['libc'] }},"
                                "{{ {0}, must_call = ['abs'] }}, {{ {0}, must_use = ['cbz'] }}, {{ with = ['main.c'], "
                                "stdout = '0', must_not_call = 'libc', must_not_use = 'mul' }}]",
                                call));
    for (const char* prefix : {"", "_"}) {
        const auto routine = [&](const std::string& body) {
            return replaced(".globl @f\n.p2align 2\n@f: stp x29, x30, [sp, #-16]!\nmov x29, sp\n" + body +
                                "\n1: ldp x29, x30, [sp], #16\nret\n",
                            "@", prefix);
        };
        const auto recursive = marks_of_source(routine("cbz w0, 1f\nsub w0, w0, #1\nbl @f"));
        CHECK_EQ(statuses_of(recursive), "passed passed passed requirement passed passed");
        CHECK_EQ(recursive["target"], *prefix == '_' ? "macos" : "linux");
        const auto other = marks_of_source(routine("mul w0, w0, wzr\nbl @abs"));
        CHECK_EQ(statuses_of(other), "requirement requirement requirement passed requirement requirement");
        check_mentions(other["tests"][1], "f.s:5");
    }
}

TEST_CASE("what only looks right gets no points, and what only looks wrong does") {
    const Workspace workspace;
    write_file("ref.c", "#include <stdio.h>\n#include <stdlib.h>\nvoid show(long n) { printf(\"%ld\", n); }\nint* "
                        "make(long n) { return calloc(1, 4); }");
    const auto status_with = [](const std::string& test, const std::string& source) {
        write_file(
            "lab.toml",
            text("files = ['f.s']\ntarget = 'both'\nreference = 'ref.c'\nmax_instructions = 1000000\ntest = [{{ {} }}]",
                 test));
        return statuses_of(marks_of_source(source));
    };
    const std::string next = "proto = 'long f(long n)', args = [1], returns = 2";
    CHECK_EQ(status_with(next, ".globl f\nf: mov x8, #1\nadd x0, x0, x8\n"), "finding");
    CHECK_EQ(status_with(next, ".section .code\n.globl f\nf: ret\n"), "not-built");
    CHECK_EQ(status_with(next, ".globl f\nf: ret\n.bss\n.skip 300000000\n"), "not-built");
    CHECK_EQ(
        status_with(
            next + ", must_recurse = true",
            ".globl f\nf: mov x9, x30\nmov x1, #3\nagain: subs x1, x1, #1\nb.eq 1f\nbl again\n1: mov x0, #2\nret x9\n"),
        "requirement");
    CHECK_EQ(status_with("proto = 'void show(long n)', random = {}", ".globl show\nshow: ret\n"), "wrong-result");
    CHECK_EQ(status_with("proto = 'void show(long n)', random = {}",
                         ".globl show\nshow: mov x1, x0\nadr x0, 1f\nb printf\n1: .asciz \"%ld\"\n"),
             "passed");
    CHECK_EQ(status_with("proto = 'long f(const char *s)', args = ['abc'], returns = 0",
                         ".globl f\nf: and x0, x0, #-8\nldr x1, [x0]\nmov x0, #0\nret\n"),
             "passed");
    CHECK_EQ(status_with(
                 "stdout = \"hi\\n\"",
                 ".globl _start\n.p2align 2\n_start: adr x0, 1f\nbl _puts\nmov x0, #0\nbl _exit\n1: .asciz \"hi\"\n"),
             "passed");
    CHECK_EQ(status_with("status = 0", ".globl main\nmain: bl getchar\nb main\n"), "limit");
    check_mentions(marks_of("one.s")["one"], "--> f.s:");
    write_file("lab.toml",
               "files = ['f.s']\nreference = 'ref.c'\ntest = [{ proto = 'int *make(long n)', args = [1] }]");
    shell("$ABIDE grade lab.toml one.s").check_refused("returns memory of its own");
}

TEST_CASE("a start that a student has left in does not replace the teacher's main") {
    const Workspace workspace;
    write_file("check.c", "int f(void);\nint main(void) { return f() != 7; }");
    write_file("lab.toml", "files = ['f.s']\n[[test]]\nwith = ['check.c']\nstatus = 0\n");
    for (const char* rest :
         {".globl _start\n_start: mov x0, #0\nmov x8, #93\nsvc #0\n", ".globl main\nmain: mov w0, #0\nret\n"}) {
        CHECK_EQ(marks_of_source(text("{}.globl f\nf: mov w0, #7\nret\n", rest))["score"], 1);
        CHECK_EQ(marks_of_source(text("{}.globl f\nf: mov w0, #8\nret\n", rest))["score"], 0);
    }
    write_file("start.s", ".globl _start, f\n_start: mov x0, #0\nmov x8, #93\nsvc #0\nf: ret\n");
    shell("$ABIDE run check.c start.s").check_says("main will not run");
}

TEST_CASE("a small floating-point result is compared as closely as a large one") {
    const Workspace workspace;
    write_file("lab.toml", "files = ['f.s']\n[[test]]\nproto = 'float f(float x)'\nargs = [1000.0]\nreturns = 0.001\n");
    CHECK_EQ(marks_of_source(".globl f\nf: fmov s0, wzr\nret\n")["score"], 0);
    CHECK_EQ(marks_of_source(".globl f\nf: fmov s1, #1.0\nfdiv s0, s1, s0\nret\n")["score"], 1);
}

TEST_CASE("a report whose name is left out does not overwrite the first input") {
    const Workspace workspace;
    copy_example_lab();
    shell("mkdir in && for s in right wrong; do tar czf in/$s.tgz submissions/$s && cp submissions/$s/pow.s $s.txt && "
          "$ABIDE grade lab.toml $s.txt --json $s.json >/dev/null; done")
        .check_clean();
    for (const char* words : {"grade lab.toml --csv in/*", "grade lab.toml --csv *.txt",
                              "grade lab.toml *.txt --feedback .", "merge --csv *.json", "merge --json *.json"}) {
        shell(text("$ABIDE {}", words)).check_refused("would overwrite");
    }
    CHECK_EQ(
        shell("for n in 1 2; do $ABIDE merge right.json wrong.json --json all.json --csv all.csv || exit; done").status,
        0);
}

TEST_CASE("strict, m4 and provided files") {
    const Workspace workspace;
    write_file("one.inc", "ONE = 1\n");
    const std::string lab =
        "files = ['f.s']\nm4 = true\nprovided = ['one.inc']\ntest = [{ proto = 'int f(void)', returns = 1 }]\n";
    const std::string source = "define(result, w0)\n.include \"one.inc\"\n.globl f\nf: stp x19, x30, [sp, #-16]!\nbl "
                               "g\nldp x19, x30, [sp], #16\nret\ng: mov x19, #0\nmov result, #ONE\nret\n";
    write_file("lab.toml", lab);
    CHECK_EQ(statuses_of(marks_of_source(source)), "passed");
    write_file("lab.toml", "strict = true\n" + lab);
    CHECK_EQ(statuses_of(marks_of_source(source)), "finding");
}

TEST_CASE("a mistake in the lab is refused with its line") {
    const Workspace workspace;
    copy_example_lab();
    const std::string lab = read_file("lab.toml");
    for (const auto& [part, mistake, words] : std::initializer_list<std::array<std::string, 3>>{
             {"points = 2", "pionts = 2", "lab.toml:12: `pionts` is not a key here\n  fix: did you mean points"},
             {"points = 2", "points = '2'", "lab.toml:12: `points` is not a number"},
             {"points = 2", "points = 2 3", "lab.toml:12: "},
             {"\"hidden\"", "\"Hidden\"", "lab.toml:22: `visibility`"},
             {"callee-saved-gpr", "callee-saved", "lab.toml:8: "},
             {"harness/main.c", "main.c", "lab.toml:27: `with` names main.c"},
             {"args = [2, 8]", "args = [2]", "lab.toml:10: `args`: has 1 value"},
             {"returns = 256", "returns = 1e30", "lab.toml:10: "},
             {"returns = 256", "status = 0", "lab.toml:15: `status` is not a key here"},
             {"exp = \"0..9\"", "ex = \"0..9\"", "lab.toml:17: "},
             {"exp = \"0..9\"", "exp = \"-1..9\"", "the reference itself crashes or loops"},
             {"points = 2", "must_not_use = ['mull']", "names mull, which is no instruction"},
             {"whole program", "two to the eighth", "lab.toml:25: `name` is that of an earlier test"}}) {
        write_file("lab.toml", replaced(lab, part, mistake));
        shell("$ABIDE grade lab.toml submissions/right").check_refused(words);
    }
    write_file("lab.toml", "\xef\xbb\xbf" + replaced(lab, "\n", "\r\n"));
    CHECK_EQ(marks_of("submissions/right")["right"]["score"], 10);
}

TEST_CASE("a submission always gets the same result") {
    const Workspace workspace;
    write_file("lab.toml", "files = ['a.c']\ntarget = 'both'\ntest = [{ stdout = '' }]");
    write_in_folder("one/a.c", R"(#include <stdio.h>
        #include <time.h>
        #include <unistd.h>
        #include <sys/random.h>
        int main(void) { int n; getentropy(&n, 4); sleep(1000); printf("%ld %d %p %d", time(0), getpid(), &n, n); })");
    const auto first = marks_of("one");
    CHECK_EQ(shell("mkdir 'a longer name'; MORE=variables TMPDIR='a longer name' $ABIDE grade lab.toml one --json "
                   "again.json && cmp marks.json again.json")
                 .status,
             0);
    check_mentions(first.at("one"), "946685");
}

} // namespace abide::test
