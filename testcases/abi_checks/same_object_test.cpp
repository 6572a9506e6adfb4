// What two hand-written routines may rely on in each other, and what no routine may.
#include "helpers/macos.hpp"

namespace abide::test {
namespace {

/// f keeps a value in `reg` while it runs `call`, and then branches on it.
std::string keeping(const std::string& reg, const std::string& call, const std::string& rest,
                    const std::string& mark = "") {
    return main_calling_f(text("{0}mov {1}, #3\n{2}\ncbz {1}, 1f {3}\n1: {4}{5}", enter, reg, call, mark, leave, rest));
}

const std::string lost = "// <- caller-saved-use";

void check_only_warns(const Run& run, const std::string& routine) {
    INFO(run.errors);
    CHECK_EQ(run.status, 0);
    REQUIRE_EQ(run.report["findings"].size(), 1);
    CHECK_EQ(run.report["findings"][0]["severity"], "warning");
    CHECK_EQ(run.report["findings"][0]["function"], routine);
}

} // namespace

TEST_CASE("a scratch register that a neighbour leaves alone is a warning, and an error under --strict") {
    const Workspace workspace;
    for (const char* reg : {"x9", "x15"}) {
        check_only_warns(abide_run({write_file("f.s", keeping(reg, "bl g", ".globl g\ng: ret"))}), "f");
        check_marked(keeping(reg, "bl g", ".globl g\ng: ret", lost), {"--strict"});
    }
    check_only_warns(abide_run({write_file("f.s", keeping("x9", "ldr x3, =g\nblr x3", ".globl g\ng: ret"))}), "f");
    const std::string chosen = "adrp x4, g\nadd x4, x4, :lo12:g\ncmp x4, #0\ncsel x3, x4, xzr, ne\nblr x3";
    check_only_warns(abide_run({write_file("f.s", keeping("x9", chosen, ".globl g\ng: ret"))}), "f");
    check_only_warns(
        abide_run({write_file("f.s", keeping("x9", "bl g\nbl g", ".globl g\ng: ret")), "--proto", "void g(void)"}),
        "f");
}

TEST_CASE("a scratch register that a neighbour changes is an error, however it is called") {
    for (const char* call : {"bl g", "bl .Lg", "adr x3, .Lg\nblr x3"}) {
        check_marked(keeping("x11", call, ".globl g\ng:\n.Lg: mov x11, #0\nret", lost));
    }
}

TEST_CASE("no linker can redirect a call to a local label, directly or through a register") {
    for (const char* call :
         {"bl .Lg", "adr x3, .Lg\nblr x3", "ldr x4, =.Lg\ncmp x4, #0\ncsel x3, x4, xzr, ne\nblr x3"}) {
        check_marked(keeping("x11", call, ".globl g\ng:\n.Lg: ret"));
        check_marked(keeping("x11", call, ".globl g\ng:\n.Lg: ret", lost), {"--strict"});
    }
}

TEST_CASE("a scratch register kept across a call into another object is an error, even if it survives") {
    const Workspace workspace;
    const std::string other = std::filesystem::absolute(write_file("g.s", ".globl g\ng: ret\n"));
    check_marked(keeping("x9", "bl g", "", lost), {other});
}

TEST_CASE("the routine that keeps the value is blamed, and is the one that --allow matches") {
    const Workspace workspace;
    write_file("g.s", ".globl g\ng: ret\n.globl user\nuser: cbz x0, 1f\n1: ret\n");
    write_file("f.s", main_calling_f(enter + "mov x9, #3\nbl g\nmov x0, x9\nbl user\n" + leave));
    const Run run = abide_run({"f.s", "g.s"});
    REQUIRE_EQ(run.report["findings"].size(), 1);
    CHECK_EQ(run.report["findings"][0]["function"], "f");
    CHECK_EQ(abide_run({"f.s", "g.s", "--allow", "caller-saved-use:f"}).status, 0);
    CHECK_EQ(abide_run({"f.s", "g.s", "--allow", "caller-saved-use:user"}).status, 86);
}

TEST_CASE("a trampoline may pass x16 or x17 by br, but not by a branch that may get a veneer") {
    const Workspace workspace;
    const std::string target = std::filesystem::absolute(write_file("g.s", ".globl g\ng: cbz x16, 1f\n1: ret\n"));
    check_marked(main_calling_f("mov x16, #1\nadr x9, g\nbr x9"), {target});
    check_marked(main_calling_f("mov x17, #1\nadr x16, g\nbr x16\n.globl g\ng: cbz x17, 1f\n1: ret"));
    CHECK_EQ(abide_run({write_file("f.s", main_calling_f("mov x16, #1\nb g")), target}).status, 86);
}

TEST_CASE("a wrapper may hand back whatever a callee that came by pointer has left") {
    const Words prototypes{"--proto", "double f(long n)", "--proto", "void g(void)"};
    const std::string callee = ".globl g\ng: ret";
    check_marked(main_calling_f(enter + "adr x9, g\nblr x9\n" + leave + callee), prototypes);
    const Workspace workspace;
    const Run direct =
        abide_run(Words{write_file("f.s", main_calling_f(enter + "bl g\n" + leave)), write_file("g.s", callee + "\n")} +
                  prototypes);
    CHECK_EQ(direct.status, 86);
}

TEST_CASE("a value in x30 is lost at any call") {
    for (const char* call : {"bl getpid", "bl 2f", "adr x9, 2f\nblr x9"}) {
        check_marked(main_calling_f(text("{}mov x30, #7\n{}\ncbz x30, 1f {}\n1: {}2: ret", enter, call, lost, leave)));
    }
    check_marked(main_calling_f(enter + "mov x30, #7\ncbz x30, 1f\n1: bl getpid\n" + leave));
    check_marked(main_calling_f(enter + "mov x30, #7\nbl 1f\n1: mov x0, x30\ncbz x0, 2f\n2: " + leave));
}

TEST_CASE("a routine that reads past its declared stack arguments is found, whoever calls it") {
    const Workspace workspace;
    const std::string declaration = "int ninth(long, long, long, long, long, long, long, long, short a, short b)";
    write_file("main.c", declaration + ";\nint main(void) { return ninth(0, 0, 0, 0, 0, 0, 0, 0, 1, 2) == 12345; }");
    const auto rules_with = [&](const std::string& target, const std::string& load) {
        write_file("ninth.s",
                   text(".globl {0}\n.p2align 2\n{0}: {1}\nret\n", target == "macos" ? "_ninth" : "ninth", load));
        Words rules;
        for (const Run& run : {abide_run({"--target", target, "main.c", "ninth.s"}),
                               abide_job("verify", {"--target", target, "ninth.s", "--proto", declaration})}) {
            rules.push_back(run.report["findings"].empty() ? "none" : run.report["findings"][0]["rule"]);
        }
        return join(rules, " ");
    };
    CHECK_EQ(rules_with("macos", "ldrsh w0, [sp, #2]"), "none none");
    CHECK_EQ(rules_with("macos", "ldrsh w0, [sp, #8]"), "argument-placement argument-placement");
    CHECK_EQ(rules_with("linux", "ldrsh w0, [sp, #8]"), "none none");
    CHECK_EQ(rules_with("linux", "ldrsh w0, [sp, #16]"), "argument-placement argument-placement");
}

TEST_CASE("a routine that saves none of its registers gets one finding for each kind") {
    const Run run =
        check_marked(main_calling_f("mov x23, #0x71 // <- callee-saved-gpr\nmov x25, #0x72\nmov x27, #0x73\n"
                                    "fmov d10, #1.5 // <- callee-saved-fpr\nfmov d12, #2.5\nret"));
    run.check_says("x23, x25 and x27");
    run.check_says("d10 and d12");
}

TEST_CASE("a sigsetjmp may keep x19 and x30 in its buffer across both returns of setjmp") {
    const Workspace workspace;
    write_file("mark.s", R"(.globl mark
mark: str x30, [x0, #400]
    str x19, [x0, #408]
    mov x19, x0
    bl _setjmp
    ldr x30, [x19, #400]
    ldr x19, [x19, #408]
    ret
)");
    write_file("main.c", R"(#include <setjmp.h>
__attribute__((returns_twice)) int mark(void*);
long buffer[64];
__attribute__((noinline)) void leave(int value) { _longjmp((void*)buffer, value); }
int main(void) { const int value = mark(buffer); if (value < 3) leave(value + 1); return value != 3; })");
    abide_run({"--cflags=-O2", "main.c", "mark.s"}).check_clean();
}

TEST_CASE("a coroutine whose stack is a local array is checked like any other") {
    const Workspace workspace;
    write_file("main.c", R"(#include <ucontext.h>
void work(void);
static ucontext_t home, away;
static void body(void) { for (int i = 0; i < 3; i++) { swapcontext(&away, &home); } work(); }
int main(void) {
    long stack[8192];
    getcontext(&away);
    away.uc_stack = (stack_t){stack, 0, sizeof stack};
    away.uc_link = &home;
    makecontext(&away, body, 0);
    for (int i = 0; i < 4; i++) { swapcontext(&home, &away); }
    return 0;
})");
    for (const char* level : {"--cflags=-O0", "--cflags=-O2"}) {
        abide_run({level, "main.c", write_file("work.s", ".globl work\nwork: ret\n")}).check_clean();
        abide_run({level, "main.c", write_file("work.s", ".globl work\nwork: mov x26, #0x77\nret\n")})
            .check_says("work overwrites x26");
    }
}

} // namespace abide::test
