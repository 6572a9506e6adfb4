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
    write_file("a.c", "long total;\n__attribute__((noinline)) void step(void) { total++; }\n"
                      "__attribute__((noinline)) long run(long a, long b) { step(); return a > b ? a : b; }\n"
                      "int main(int count, char** words) { return run(count, 0) != count; }");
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
    write_file("main.cpp", "struct Big { long words[100]; } one, other;\n"
                           "__attribute__((noipa)) long copy() { one = other; return one.words[3]; }\n"
                           "int main() { return copy(); }");
    write_file("memcpy.s", ".globl memcpy\nmemcpy: cbz x2, 2f\n1: sub x2, x2, #1\nldrb w3, [x1, x2]\n"
                           "strb w3, [x0, x2]\ncbnz x2, 1b\n2: ret\n");
    abide_run({"--cflags=-O2", "main.cpp", "memcpy.s"}).check_clean();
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
