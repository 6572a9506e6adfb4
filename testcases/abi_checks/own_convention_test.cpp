// Code with a convention of its own is checked only at its edge with C.
#include "helpers/workspace.hpp"

namespace abide::test {
namespace {

/// Runs `code` from a copy in fresh memory, as a just-in-time compiler would. It gets a C function in x0.
Run run_generated(const std::string& code, const std::string& callback = "ret") {
    const Workspace workspace;
    write_file("code.s", text(".section .rodata\n.globl code, code_end\n.p2align 2\ncode:\n{}\ncode_end:\n", code));
    write_file("main.c", R"(#include <string.h>
#include <sys/mman.h>
extern const char code[], code_end[];
void routine(void);
void callback(void) { routine(); }
int main(void) {
    char* copy = mmap(0, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(copy, code, code_end - code);
    __builtin___clear_cache(copy, copy + 4096);
    for (int round = 0; round < 3; round++) { ((void (*)(void (*)(void)))copy)(callback); }
    return 0;
})");
    return abide_run({"main.c", "code.s", write_file("routine.s", text(".globl routine\nroutine: {}\n", callback))});
}

/// It saves x19 and d8, and its helper changes them and leaves sp lower.
std::string with_private_helper(const std::string& restore) {
    return R"(stp x29, x30, [sp, #-32]!
    mov x29, sp
    str x19, [sp, #16]
    str d8, [sp, #24]
    adr x9, 1f
    blr x9
    blr x19
    mov sp, x29
    ldr x19, [sp, #16]
    )" + restore +
           R"(
    ldp x29, x30, [sp], #32
    ret
1:  mov x19, x0
    fmov d8, #1.5
    sub sp, sp, #32
    ret)";
}

/// `enter` saves x19-x28, and d8-d15 as a runtime's entry routine does, puts x1 into x28, and calls x0.
std::string entry_routine(const std::string& before_return = "", bool saves_vectors = true) {
    std::string saves;
    std::string restores;
    for (int reg = 19; reg < 29; reg += 2) {
        saves += text("stp x{}, x{}, [sp, #{}]\n", reg, reg + 1, 8 * (reg - 17));
        restores += text("ldp x{}, x{}, [sp, #{}]\n", reg, reg + 1, 8 * (reg - 17));
    }
    for (int reg = 8; reg < 16 && saves_vectors; reg += 2) {
        saves += text("stp d{}, d{}, [sp, #{}]\n", reg, reg + 1, 8 * (reg + 4));
        restores += text("ldp d{}, d{}, [sp, #{}]\n", reg, reg + 1, 8 * (reg + 4));
    }
    return text(".globl enter\nenter: stp x29, x30, [sp, #-160]!\nmov x29, sp\n{}mov x28, x1\nblr x0\n{}{}\n"
                "ldp x29, x30, [sp], #160\nret\n",
                saves, restores, before_return);
}

Run run_entered(const std::string& entry, const std::string& code, const std::string& value,
                const Words& options = {}) {
    const Workspace workspace;
    write_file("main.c", "void enter(void*, void*), inner(void);\nlong state[4];\nvoid in_c(void) {}\n"
                         "int main(void) { enter(inner, " +
                             value + "); return 0; }");
    return abide_run(options + Words{"main.c", write_file("enter.s", entry), write_file("inner.s", code)});
}

/// Keeps a counter in x27 and its state at x28, from one global routine to the next.
const std::string runtime_code = R"(.globl inner, bump
inner: str x30, [sp, #-16]!
    ldr x27, [x28]
    bl bump
    bl in_c
    bl bump
    str x27, [x28]
    ldr x30, [sp], #16
    ret
bump: add x27, x27, #1
    ret
)";

} // namespace

TEST_CASE("generated code may do as it likes between its own routines") {
    run_generated(with_private_helper("ldr d8, [sp, #24]")).check_clean();
    // A generator keeps the place at which it yields, and the next call resumes there.
    run_generated("str x30, [sp, #-16]!\nadr x9, 4f\nldr x10, [x9]\ncbz x10, 1f\nret x10\n1: bl 2f\nb 3f\n"
                  "2: str x30, [x9]\n3: ldr x30, [sp], #16\nret\n4: .quad 0")
        .check_clean();
    // A handler is entered by `ret`, with the call that raised the exception still open.
    run_generated("str x30, [sp, #-16]!\nadr x9, 2f\nbl 1f\nbrk #0\n1: mov x30, x9\nret\n2: ldr x30, [sp], #16\nret")
        .check_clean();
}

TEST_CASE("generated code answers to the C that called it") {
    const Run run = run_generated(with_private_helper("nop"));
    CHECK_EQ(run.status, 86);
    REQUIRE_EQ(run.report["findings"].size(), 1);
    CHECK_EQ(run.report["findings"][0]["rule"], "callee-saved-fpr");
}

TEST_CASE("checking starts again where generated code calls C") {
    run_generated(with_private_helper("ldr d8, [sp, #24]"), "mov x24, #0x77\nret").check_says("routine overwrites x24");
    const Run run =
        run_generated("stp x29, x30, [sp, #-16]!\nbl 1f\nldp x29, x30, [sp], #16\nret\n"
                      "1: str x30, [sp, #-16]!\nsub sp, sp, #8\nblr x0\nadd sp, sp, #8\nldr x30, [sp], #16\nret");
    CHECK_EQ(run.report["findings"][0]["rule"], "sp-aligned-call");
}

TEST_CASE("a runtime's own code is known by the pointers that its entry routine hands it") {
    run_entered(entry_routine(), runtime_code, "state").check_clean();
    CHECK_EQ(run_entered(entry_routine(), runtime_code, "state", {"--strict"}).status, 86);
    run_entered(entry_routine("fmov d9, #1.5"), runtime_code, "state").check_says("d9");
}

TEST_CASE("a routine that saves x19-x28 by habit is no entry to a runtime") {
    run_entered(entry_routine("", false), runtime_code, "state").check_says("error[unpassed-register-use]");
}

TEST_CASE("a test wrapper that saves every register does not excuse its callee") {
    for (const char* value : {"(void*)0x1234567812345678", "state"}) {
        run_entered(entry_routine(), ".globl inner\ninner: mov x27, #0x77\nret\n", value)
            .check_says("inner overwrites x27");
    }
}

} // namespace abide::test
