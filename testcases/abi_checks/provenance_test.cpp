// Which code counts as hand-written, and what counts as its prototype, however the program was built.
#include "helpers/macos.hpp"

namespace abide::test {

TEST_CASE("assembly with .type and .size is checked at every instruction without -g") {
    const Workspace workspace;
    write_file("main.c", "long f(long);\nstatic long twice(long n) { return 2 * n; }\n"
                         "int main(void) { return f(twice(0)); }");
    const std::string body = "str x0, [sp, #-16]\nldr x0, [sp, #-16]\nret\n";
    const std::string source = ".text\n.globl f\n.type f, %function\nf:\n{}.size f, .-f\n";
    write_file("plain.s", replaced(source, "{}", body));
    write_file("unwound.S", replaced(source, "{}", ".cfi_startproc\n" + body + ".cfi_endproc\n"));
    for (const std::string& program :
         {gcc("first", {"plain.s", "main.c"}), gcc("last", {"main.c", "unwound.S"}),
          gcc("apart", {"main.c", gcc("plain.o", {"-c", "plain.s"})}),
          gcc("static", {"-static", "main.c", "unwound.S"}), clang("lld", {"main.c", "plain.s"})}) {
        INFO(program);
        const Run run = abide_run({"./" + program});
        CHECK_EQ(run.report["findings"][0]["rule"], "below-sp-write");
        // A static program holds assembly of the C library's too.
        CHECK((program == "static" || run.report["checked"]["routines_at_every_instruction"] == 1));
    }
}

TEST_CASE("a compiler's object stays compiled code when it is stripped") {
    // GCC keeps values in the scratch registers that it knows `step` to leave alone.
    const Workspace workspace;
    write_file("a.c", "long total, table[9];\n__attribute__((noinline)) void step(void) { total++; }\n"
                      "__attribute__((noinline)) void fill(long from, long to) {\n"
                      "for (; from != to; from += 2) { step(); table[from & 7] = total; } }\n"
                      "int main(int count, char** words) { fill(count, count + 6); return 0; }");
    for (const char* flags : {"-O2", "-O2 -fno-ident", "-O2 -fno-asynchronous-unwind-tables -fno-unwind-tables"}) {
        for (const char* strip : {"-R .comment", "-R .comment --strip-unneeded", "-R .comment --strip-debug"}) {
            INFO(text("{} {}", flags, strip));
            shell(text("aarch64-linux-gnu-gcc {} -c a.c && aarch64-linux-gnu-objcopy {} a.o && $ABIDE run a.o && "
                       "aarch64-linux-gnu-gcc a.o && $ABIDE ./a.out",
                       flags, strip))
                .check_clean();
        }
    }
}

TEST_CASE("what GCC declares for a call of its own making is no prototype") {
    const Workspace workspace;
    write_file("main.cpp",
               "long counter;\n"
               "__attribute__((noipa)) long next() { return __atomic_fetch_add(&counter, 1, __ATOMIC_RELAXED) + 1; }\n"
               "int main() { return next() != 1; }");
    write_file("add.s", ".globl __aarch64_ldadd8_relax\n__aarch64_ldadd8_relax: ldr x2, [x1]\nadd x0, x0, x2\n"
                        "str x0, [x1]\nmov x0, x2\nret\n");
    abide_run({"--cflags=-O2", "main.cpp", "add.s"}).check_clean();
}

TEST_CASE("on macOS an empty C++ class takes no register") {
    const Workspace workspace;
    write_file("main.cpp", "struct Tag {};\nextern \"C\" long second(Tag, long n);\n"
                           "int main() { return second(Tag{}, 7) != 7; }");
    abide_run({"--target", "macos", "main.cpp",
               write_file("a.s", ".globl _second\n.p2align 2\n_second: add x0, x0, #0\nret\n")})
        .check_clean();
    abide_run({"main.cpp", write_file("b.s", ".globl second\nsecond: mov x0, x1\nret\n")}).check_clean();
    CHECK_EQ(abide_run({"--target", "macos", "main.cpp",
                        write_file("c.s", ".globl _second\n.p2align 2\n_second: mov x0, x1\nret\n")})
                 .status,
             86);
}

TEST_CASE("on macOS a loop's label is no routine, whatever it begins with") {
    for (const char* label : {"loop", "label_1", "again"}) {
        const Run run = check_marked(apple_main_calling_f(
            text("{0}: sub x0, x0, #1\ncbnz x0, {0}\nlast: mov x23, #0x77 // <- callee-saved-gpr\nret", label)));
        CHECK_EQ(run.report["findings"][0]["function"], "f");
    }
}

} // namespace abide::test
