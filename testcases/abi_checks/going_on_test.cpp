// A finding ends a run only where the guest could not have gone on, and no finding is lost on the way to the report.
#include "helpers/macos.hpp"

namespace abide::test {

TEST_CASE("a routine with no ret at the end of its file is found, whatever follows it") {
    const std::string last = "add x0, x0, #1\nadd x0, x0, #2 // <- return-address";
    const Workspace workspace;
    check_marked(main_calling_f(last));
    check_marked(apple_main_calling_f(last));
    check_marked(main_calling_f(last), {std::filesystem::absolute(write_file("next.s", ".globl g\ng: ret\n"))});
    check_marked(main_calling_f(last), {std::filesystem::absolute(write_file("next.c", "void g(void) {}"))});
    check_marked(main_calling_f("add x0, x0, #1\n.globl g\ng: ret"));
}

TEST_CASE("a program that survives a wrong return under QEMU runs to its end") {
    const Workspace workspace;
    write_file("main.c", "#include <stdio.h>\nvoid outer(void);\nint main(void) { outer(); puts(\"end\"); return 3; }");
    write_file("f.s", ".globl outer, skip\nouter: stp x29, x30, [sp, #-16]!\nbl skip\nbrk #0\n"
                      "ldp x29, x30, [sp], #16\nret\nskip: add x30, x30, #4\nret\n");
    const Run run = abide_run({"main.c", "f.s"});
    CHECK_EQ(run.output, "end\n");
    CHECK_EQ(run.status, 86);
    CHECK_EQ(run.report["findings"].size(), 1);
    CHECK_EQ(run.report["outcome"], nlohmann::json{{"kind", "exit"}, {"status", 3}});
}

TEST_CASE("a run that cannot go on says which finding ended it") {
    for (const char* fault : {"bl getpid // <- return-address\nret", "mov x30, #0 // <- return-address\nret"}) {
        const Run run = check_marked(main_calling_f(fault));
        run.check_says("could not go on after the return-address error at case.s:25");
        CHECK_EQ(run.report["outcome"]["rule"], "return-address");
        CHECK_EQ(run.report["outcome"]["line"], 25);
    }
}

TEST_CASE("the text stops at twenty findings, and the reports for machines keep them all") {
    const Workspace workspace;
    std::string calls;
    std::string routines;
    for (int number = 0; number < 27; ++number) {
        calls += text("bl g{}\n", number);
        routines += text(".globl g{0}\ng{0}: str x0, [sp, #-16]\nret\n", number);
    }
    write_file("f.s", main_calling_f("str x30, [sp, #-16]!\n" + calls + "ldr x30, [sp], #16\nret\n" + routines));
    const Run run = abide_run({"f.s", "--sarif", "all.sarif", "--junit", "all.xml"});
    run.check_says("g19 ");
    CHECK_FALSE(run.says("g20 "));
    run.check_says("and 7 more findings");
    CHECK_EQ(run.report["findings"].size(), 27);
    CHECK_EQ(nlohmann::json::parse(read_file("all.sarif"))["runs"][0]["results"].size(), 27);
    CHECK_NE(read_file("all.xml").find("g26 "), std::string::npos);
}

TEST_CASE("a child's finding reaches the status, whatever limits the child sets") {
    const Workspace workspace;
    write_file("f.s", ".globl f\nf: mov x24, #0x77\nret\n");
    for (const char* limit : {"setrlimit(RLIMIT_FSIZE, &none)", "setrlimit(RLIMIT_NOFILE, &none)",
                              "for (int file = 0; file < 1100; file++) close(file)"}) {
        write_file("main.c",
                   text("#include <sys/resource.h>\n#include <sys/wait.h>\n#include <unistd.h>\nvoid f(void);\n"
                        "int main(void) {{ struct rlimit none = {{0, 0}};\n"
                        "if (fork() == 0) {{ {}; f(); _exit(0); }} wait(0); return 0; }}",
                        limit));
        const Run run = abide_run({"main.c", "f.s"});
        INFO(std::string(limit));
        CHECK_EQ(run.status, 86);
        CHECK_EQ(run.report["findings"][0]["function"], "f");
    }
}

} // namespace abide::test
