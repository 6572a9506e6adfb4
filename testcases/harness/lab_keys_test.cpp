// What a lab can say of an assignment.
#include "helpers/lab.hpp"

namespace abide::test {
namespace {

/// Grades the source with one test for each line of `tests`.
nlohmann::json marks_with(const std::string& file, const std::string& source, const std::string& tests,
                          const std::string& top = "") {
    std::string lab = text("files = ['{}']\n{}\ntest = [\n", file, top);
    for (const std::string_view line : split_lines(tests)) {
        lab += text("{{ {} }},\n", line);
    }
    write_file("lab.toml", lab + "]\n");
    return marks_of(write_file(file, source)).begin()->second;
}

const std::string talker = R"(#include <stdio.h>
int main(void) { int n = 0; scanf("%d", &n); printf("Value? Half is %.4f.\nDone\n", n / 2.0); fputs("Oops\n", stderr); return n == 9; })";

} // namespace

TEST_CASE("output is matched in part, by a pattern, by its numbers or in any case") {
    const Workspace workspace;
    const auto marks = marks_with("p.c", talker, R"(stdin = '5', stdout = { contains = ['Half', 'is 2.5'] }
stdin = '5', stdout = { contains = 'half' }
stdin = '5', stdout = { contains = 'half', ignore_case = true }
stdin = '5', stdout = { regex = '^Done$' }
stdin = '5', stdout = { regex = '^Half' }
stdin = '5', stdout = { equals = "Value? Half is 2.501.\nDone\n", tolerance = 0.01 }
stdin = '5', stdout = { contains = 'is 2.6', tolerance = 0.01 }
stdin = '-50', stdout = { contains = 'is 25', tolerance = 0.01 }
stderr = { contains = 'Oops' }
stderr = '')");
    CHECK_EQ(statuses_of(marks),
             "passed wrong-result passed passed wrong-result passed wrong-result wrong-result passed wrong-result");
    check_mentions(marks, "the output does not contain");
    write_file("lab.toml", "files = ['p.c']\n[[test]]\nstdout = { regex = '(' }\n");
    shell("$ABIDE grade lab.toml p.c").check_refused("lab.toml:3: `regex` cannot be read");
}

TEST_CASE("a program is compared with the reference program") {
    const Workspace workspace;
    write_file("ref.c", talker);
    const std::string tests =
        "stdin = '5'\nstdin = '5', stdout = { ignore_case = true }\nstdin = '9', ignore_case = true";
    CHECK_EQ(statuses_of(marks_with("p.c", talker, tests, "reference = 'ref.c'")), "passed passed passed");
    CHECK_EQ(statuses_of(marks_with("p.c", replaced(replaced(talker, "Done", "DONE"), "n == 9", "0"), tests,
                                    "reference = 'ref.c'")),
             "wrong-result passed wrong-result");
}

TEST_CASE("what an editor does to an expected file costs nothing, and an input can be exact") {
    const Workspace workspace;
    write_file("bare.txt", "Value? Half is 0.0000.\nDone");
    write_file("saved.txt", "\xef\xbb\xbfValue? Half is 0.0000.\r\nDone\r\n\r\n \r\n");
    CHECK_EQ(statuses_of(marks_with("p.c", talker,
                                    "stdout = { file = 'bare.txt' }\nstdout = { file = 'saved.txt' }\nstdout = { file "
                                    "= 'bare.txt', exact = true }")),
             "passed passed wrong-result");
    write_file("in.txt", "\r\n");
    CHECK_EQ(
        marks_with("p.c", "int getchar(void);\nint main(void) { return getchar(); }",
                   "stdin = { file = 'in.txt', exact = true }, status = 13\nstdin = { file = 'in.txt' }, status = 10")
            ["score"],
        2);
    shell("$ABIDE lab check lab.toml p.c").check_says("lab.toml:5: in.txt loses its carriage returns");
}

TEST_CASE("a file that is missing or broken costs only the tests that are about it") {
    const Workspace workspace;
    write_in_folder("one/a.s", ".globl main\nmain: mov w0, #1\nret\n");
    write_in_folder("one/b.s", "nonsense\n");
    write_file("lab.toml", "files = ['a.s', 'b.s', 'c.s']\ntest = [{ files = ['a.s'], status = 1 }, { files = ['b.s'], "
                           "status = 1 }, { files = ['c.s'], status = 1 }]");
    const auto marks = marks_of("one")["one"];
    CHECK_EQ(statuses_of(marks), "passed not-built not-built");
    CHECK_EQ(marks["tests"][0]["output"], "");
}

TEST_CASE("penalties by default, allowances and hints for one test, extra credit, and points for speed") {
    const Workspace workspace;
    const std::string call = "proto = 'int f(int n)', args = [1], returns = ";
    const std::string sloppy = ".globl f\nf: mov x23, #0x77\nnop\nret\n";
    CHECK_EQ(statuses_of(marks_with("f.s", sloppy, call + "1, allow = ['callee-saved-gpr']\n" + call + "1")),
             "passed finding");
    CHECK_EQ(marks_with("f.s", sloppy, call + "1, points = 5", "penalties = { default = 2 }")["score"], 3);
    CHECK_EQ(
        marks_with("f.s", sloppy, call + "1, points = 5", "penalties = { default = 2, callee-saved-gpr = 1 }")["score"],
        4);
    const auto marks =
        marks_with("f.s", ".globl f\nf: nop\nnop\nret\n",
                   call + "1, hint = 'unseen'\n" + call + "2, hint = 'add one'\n" + call + "1, extra_credit = true\n" +
                       call + "1, points_by_instructions = { 2 = 10, 3 = 6, 9 = 1 }");
    CHECK_EQ(marks["score"], 8);
    CHECK_EQ(marks["max_score"], 12);
    CHECK_EQ(marks["tests"][3]["instructions"], 3);
    check_mentions(marks, "hint: add one");
    CHECK_EQ(marks.dump().find("unseen"), std::string::npos);
    shell("$ABIDE merge marks.json --json again.json && cmp marks.json again.json").check_clean();
}

TEST_CASE("a large structure is filled with zeros") {
    const Workspace workspace;
    const std::string call =
        "proto = 'struct big { int n; int a[32768]; }; int f(struct big *b)', returns = 7, args = ";
    CHECK_EQ(
        statuses_of(marks_with(
            "f.s",
            ".globl f\nf: ldp w1, w2, [x0]\nadd x0, x0, #0x20000\nldr w0, [x0]\nadd w0, w0, w1\nadd w0, w0, w2\nret\n",
            call + "[[[3, [4, '...']]]]\n" + call + "[{ value = '{7, ...}' }]\n" + call + "[{ value = 'zero[1]' }]")),
        "passed passed wrong-result");
}

TEST_CASE("a test sets and checks labels, for a routine and for a program") {
    const Workspace workspace;
    const std::string source =
        ".globl f, main\nmain:\nf: adr x1, total\nldp w2, w3, [x1]\nadd w2, w2, w3\nstr w2, [x1]\nmov w0, #0\nret\n"
        ".data\ntotal: .word 1\ntable: .word 2, 3\n";
    const auto marks = marks_with(
        "f.s", source, R"(proto = 'void f(void)', before = { total = 10, table = [5, 6] }, after = { total = 15 }
proto = 'void f(void)', after = { total = 3 }
before = { total = 20 }, after = { total = 22, table = [2, 3] }
after = { table = [2, 4] }
after = { absent = 0 })",
        "labels = 'int total, table[2], absent;'");
    CHECK_EQ(statuses_of(marks), "passed passed passed wrong-result not-built");
    check_mentions(marks, "table[1] is 3, and should be 4");
}

TEST_CASE("a returned pointer is followed into a list or an array, and a leak can be forbidden") {
    const Workspace workspace;
    const std::string types = "typedef struct node { struct node *next; int value; } Node; ";
    const std::string source = "#include <stdlib.h>\n" + types + R"(
Node *reverse(Node *list) { Node *done = 0; while (list) { Node *next = list->next; list->next = done; done = list; list = next; } return done; }
short *count(int n) { short *all = malloc(2 * n); for (int i = 0; i < n; i++) all[i] = i; if (n == 2) malloc(5); return all; }
int main(int n, char **words) { free(count(n)); })";
    const std::string list =
        "proto = '" + types + "Node *reverse(Node *list)', args = [{ list = [1, 2, 3, 4, 5, 6, 7] }], returns = ";
    const auto marks = marks_with("f.c", source,
                                  list + "{ list = [7, 6, 5, 4, 3, 2, 1] }\n" + list +
                                      "{ list = [7, 6, 5, 4, 3, 2, 9] }\n" + list + R"({ list = [7, 6] }
proto = 'short *count(int n)', args = [3], returns = [0, 1, 2]
proto = 'short *count(int n)', args = [2], returns = [0, 1]
status = 0
status = 0, args = ['x'])",
                                  "no_leaks = true\ncflags = ['-w']");
    CHECK_EQ(statuses_of(marks), "passed wrong-result wrong-result passed requirement passed requirement");
    check_mentions(marks, "the result->next (6 times)->value is 1, and should be 9");
    check_mentions(marks, "5 bytes in 1 block");
}

} // namespace abide::test
