// Crashes, signals and limits.
#include "helpers/workspace.hpp"

#include <csignal>

namespace abide::test {
namespace {

/// The crash must be reported at the last line of `body`, with the cause.
void check_crash(const std::string& body, int signal, std::string_view cause, const std::string& rest = "") {
    const Workspace workspace;
    const std::string source = main_calling_f(body);
    const Run run = abide_run({write_file("crash.s", source + rest + "\n")});
    INFO(body, "\n", run.errors);
    CHECK_EQ(run.status, 128 + signal);
    CHECK(run.report["findings"].empty());
    CHECK_EQ(run.report["outcome"]["line"], split_lines(source).size());
    run.check_says(cause);
    run.check_says("called from main (crash.s:17)");
    run.check_says("--seed ");
}

} // namespace

TEST_CASE("a crash is reported at its instruction, with its cause") {
    check_crash("mov x1, #0\nldr x0, [x1, #24]", SIGSEGV, "0x18 is not mapped");
    check_crash("adr x1, table\nstr x0, [x1, #8]", SIGSEGV, "table+0x8, in read-only",
                ".section .rodata\ntable: .quad 1, 2");
    check_crash("mov x1, sp\nmov w1, w1\nldr x0, [x1]", SIGSEGV, "only the low half of the address");
    check_crash("adr x1, b\n1: strb w0, [x1], #1", SIGSEGV, "past the end", "b 1b\n.bss\nb: .skip 8");
    check_crash("mov x1, #0\nblr x1", SIGSEGV, "f goes to 0x0");
    check_crash("adr x1, d\nbr x1", SIGSEGV, "that is data", ".data\nd: .quad 0");
    check_crash("adr x1, 1f\nbr x1", SIGBUS, ".p2align 2", ".byte 1\n1: .byte 0, 0, 0\nret");
    check_crash("add x1, sp, #1\nldaxr x0, [x1]", SIGBUS, "multiple of their size");
    check_crash("nop\nudf #0", SIGILL, "a `ret` or an exit may be missing");
    check_crash("mrs x0, sctlr_el1", SIGILL, "privileged");
    check_crash(".arch armv9-a+sme\nsmstart", SIGILL, "SME");
    check_crash("brk #1000", SIGTRAP, "breakpoint");
}

TEST_CASE("a word on which the engine aborts is an illegal instruction like any other") {
    const Workspace workspace;
    const Run run = abide_run({write_file("abort.s", main_calling_f("nop\n.inst 0x0e780800"))});
    CHECK_EQ(run.status, 128 + SIGILL);
    CHECK_EQ(run.report["outcome"]["line"], 26);
}

TEST_CASE("a crash inside the C library is shown at the user's call") {
    check_crash("str x30, [sp, #-16]!\nbl puts", SIGSEGV, "inside this call to puts");
    check_crash("bl abort", SIGABRT, "the program aborts");
}

TEST_CASE("a main that is not code, and a _start that does not end") {
    const Workspace workspace;
    const Run in_data = abide_run({write_file("data.s", ".data\n.globl main\nmain: ret\n")});
    in_data.check_says("main cannot be executed");
    in_data.check_says("`.text`");
    const Run endless = abide_run({write_file("endless.s", ".globl _start\n_start: mov x7, #93\nsvc #0\n")});
    endless.check_says("--> endless.s:3");
    endless.check_says("belongs in x8");
}

TEST_CASE("_start cannot return") {
    const Workspace workspace;
    const Run run = abide_run({write_file("start.s", ".globl _start\n_start: ret\n")});
    CHECK_EQ(run.status, 128 + SIGSEGV);
    run.check_says("nothing called the entry point");
}

TEST_CASE("without checks a crash still has its place and its callers") {
    const Workspace workspace;
    const Run run = abide_run({"--no-check", write_file("crash.s", main_calling_f("ldr x0, [x0]"))});
    CHECK_EQ(run.status, 128 + SIGSEGV);
    run.check_says("--> crash.s:25");
    run.check_says("called from main (crash.s:17)");
    abide_run({"--no-check", write_file("deep.s", main_calling_f("stp x29, x30, [sp, #-16]!\nbl f"))})
        .check_says("the stack has overflowed");
}

TEST_CASE("a finding decides the status, whatever the guest does next") {
    const Workspace workspace;
    for (const char* next : {"udf #0", "1: b 1b", "mov w0, #3\nbl exit"}) {
        const Run run = abide_run({"--max-instructions", "1000000",
                                   write_file("bad.s", main_calling_f(text("str x0, [sp, #-8]\n{}", next)))});
        CHECK_EQ(run.status, 86);
        CHECK_EQ(run.report["findings"].size(), 1);
    }
}

TEST_CASE("a mapped file that is too short is the guest's SIGBUS, not abide's") {
    const Workspace workspace;
    write_file("short.c", R"(#include <stdio.h>
        #include <sys/mman.h>
        #include <unistd.h>
        int main(int argc, char** argv) {
            int file = fileno(tmpfile());
            ftruncate(file, 4096);
            volatile char* area = mmap(0, 8192, PROT_READ, MAP_SHARED, file, 0);
            if (argc > 1) { area[0]; ftruncate(file, 0); }
            return area[argc > 1 ? 0 : 4096];
        })");
    for (const Words& arguments : {Words{}, {"--", "cut"}}) {
        const Run run = abide_run(Words{"short.c"} + arguments);
        CHECK_EQ(run.status, 128 + SIGBUS);
        run.check_says("past the end of the file");
    }
}

TEST_CASE("each limit stops a run with status 124, and says where it was") {
    const Workspace workspace;
    write_file("loop.s", main_calling_f("1: b 1b"));
    for (const Words& limit : {Words{"--timeout", "0.5"}, {"--max-instructions", "1000000"}}) {
        for (const char* checks : {"--strict", "--no-check"}) {
            const Run run = abide_run(limit + Words{checks, "loop.s"});
            CHECK_EQ(run.status, 124);
            CHECK_EQ("--" + run.report["outcome"]["limit"].get<std::string>(), limit[0]);
            run.check_says(text("limit[{} {}]", limit[0], limit[1]));
        }
    }
    CHECK_EQ(abide_run({"--max-instructions", "1000000", "loop.s"}).report["outcome"]["line"], 25);
    write_file("sleep.c", "#include <signal.h>\n#include <unistd.h>\nint main(void) { sigset_t s; sigfillset(&s); "
                          "sigprocmask(SIG_BLOCK, &s, 0); for (;;) pause(); }");
    CHECK_EQ(abide_run({"--timeout", "0.5", "sleep.c"}).status, 124);
    write_file(
        "greedy.c",
        "#include <stdlib.h>\nint main(int n, char** v) { for (int i = 0; i < 20; ++i) *(char*)malloc(1 << 20) = 1; }");
    CHECK_EQ(abide_run({"--max-memory", "16M", "greedy.c"}).report["outcome"]["limit"], "max-memory");
    abide_run({"--max-memory", "32M", "greedy.c"}).check_clean();
}

TEST_CASE("the instruction limit is exact for a program that ends") {
    const std::string three_instructions = in_repository("examples/exit_status/start.s");
    CHECK_EQ(abide_run({"--max-instructions", "3", three_instructions}).status, 35);
    CHECK_EQ(abide_run({"--max-instructions", "2", three_instructions}).status, 124);
}

TEST_CASE("a signal from outside ends the run with its report written") {
    const Workspace workspace;
    gcc("loop", {write_file("loop.c", "#include <stdio.h>\nint main(void) { for (;;) puts(\"y\"); }")});
    const Run piped = shell("$ABIDE run --json pipe.json loop | head -n 1; exit ${PIPESTATUS[0]}");
    CHECK_EQ(piped.status, 128 + SIGPIPE);
    CHECK_EQ(piped.errors, "");
    CHECK_EQ(nlohmann::json::parse(read_file("pipe.json"))["outcome"]["signal"], "SIGPIPE");
    const Run killed =
        shell("$ABIDE run --json term.json loop >out & until [ -s out ]; do sleep 0.01; done; kill $!; wait $!");
    CHECK_EQ(killed.status, 128 + SIGTERM);
    CHECK_EQ(nlohmann::json::parse(read_file("term.json"))["outcome"]["signal"], "SIGTERM");
}

TEST_CASE("abide starts with little address space, and with a closed standard error") {
    const Workspace workspace;
    gcc("hello", {in_repository("scripts/workloads/hello.c")});
    CHECK_EQ(shell(memory_cap(1000) + "$ABIDE hello").output, "hello\n");
    CHECK_EQ(shell("$ABIDE hello 2>&-").output, "hello\n");
}

} // namespace abide::test
