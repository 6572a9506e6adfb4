#include "helpers/macos.hpp"

namespace abide::test {
namespace {

/// Runs `body` on both platforms with a block of `size` bytes in x19. `@` stands before the name of a C function.
void check_with_block(int size, const std::string& body) {
    const std::string source =
        text("stp x29, x30, [sp, #-32]!\nmov x29, sp\nstp x19, x20, [sp, #16]\nmov x0, #{}\n"
             "bl @malloc\nmov x19, x0\n{}\nldp x19, x20, [sp, #16]\nldp x29, x30, [sp], #32\nret\n"
             "Lwords: .asciz \"eight ch\"",
             size, body);
    check_marked(main_calling_f(replaced(source, "@", "")));
    check_marked(apple_main_calling_f(replaced(source, "@", "_")));
}

const std::string outside = " // <- heap-bounds";

} // namespace

TEST_CASE("a store past a block is found, whatever malloc has rounded its size to") {
    for (const int size : {8, 16, 24, 32}) {
        check_with_block(size, text("str xzr, [x19, #{}]", size - 8));
        check_with_block(size, text("strb wzr, [x19, #{}]{}", size, outside));
    }
}

TEST_CASE("a loop that goes one round too far is found, with and without the shortcuts") {
    const std::string loop = main_calling_f(enter + "mov x0, #400\nbl malloc\nmov x1, #101\n1: ldr w2, [x0]" + outside +
                                            "\nadd x0, x0, #4\nsubs x1, x1, #1\nb.ne 1b\n" + leave);
    check_marked(loop).check_says("loads past the end of a heap block of 400 bytes");
    check_marked(loop, {"--no-shortcuts"});
    check_marked(loop, {"--ldflags=-static"});
    check_marked(main_calling_f(enter + "mov x0, #40\nbl malloc\nldr x1, [x0, #-8]" + outside + "\n" + leave))
        .check_says("before the start");
}

TEST_CASE("the aligned loads of a string routine may reach past the end") {
    check_with_block(3, "ldr x1, [x19]\nldr q0, [x19]\nand x1, x19, #-32\nld1 {v0.16b, v1.16b}, [x1]");
    check_with_block(8, "ldr x1, [x19, #8]" + outside);
}

TEST_CASE("a block that is freed or replaced may not be used") {
    check_with_block(16, "mov x0, x19\nbl @free\nldr x1, [x19, #8]" + outside);
    check_with_block(
        16, "mov x0, #16\nbl @malloc\nmov x0, x19\nmov x1, #2000\nbl @realloc\nstr xzr, [x0, #1992]\nstr xzr, [x19]" +
                outside);
    check_with_block(16, "mov x0, x19\nmov x1, #24\nbl @realloc\nstr xzr, [x0, #16]");
}

TEST_CASE("what the library allocates for itself takes the place of a freed block") {
    check_with_block(4, "mov x0, x19\nbl @free\nadr x0, Lwords\nbl @strdup\nldrb w1, [x0, #8]");
    check_marked(main_calling_f(enter +
                                "mov x0, #1\nbl malloc\nstp x0, x0, [sp, #-16]!\nbl malloc_usable_size\n"
                                "ldr x1, [sp], #16\nadd x1, x1, x0\nstrb wzr, [x1, #-1]\n" +
                                leave));
}

TEST_CASE("a string or memory function that is sent outside a block is found at the call") {
    check_with_block(8, "mov x0, x19\nadr x1, Lwords\nbl @strcpy" + outside);
    check_with_block(9, "mov x0, x19\nadr x1, Lwords\nbl @strcpy\nmov x0, x19\nbl @strlen");
    check_with_block(8, "mov x0, x19\nmov w1, #65\nmov x2, #9\nbl @memset" + outside);
    check_with_block(8, "mov x0, x19\nmov w1, #65\nmov x2, #8\nbl @memset\nmov x0, x19\nbl @strlen" + outside);
}

TEST_CASE("call and verify check the heap too, and compiled code is left alone") {
    const Workspace workspace;
    write_file("f.s", ".globl f\nf: " + enter + "mov x0, #4\nbl malloc\nstr xzr, [x0]\n" + leave);
    for (const char* job : {"call", "verify"}) {
        CHECK_EQ(abide_job(job, {"f.s", "--proto", "void f(void)"}).report["findings"][0]["rule"], "heap-bounds");
    }
    write_file("f.c", "#include <stdlib.h>\nvoid f(void) { volatile char* p = malloc(4); p[5] = 0; }");
    abide_job("call", {"f.c", "--cflags=-w", "--proto", "void f(void)"}).check_clean();
}

TEST_CASE("a scanf into a variable that is too small is named") {
    const auto source = [](const char* room, const char* mark) {
        return main_calling_f(
            text("{}adr x0, 1f\nadr x1, 2f\nadr x2, n\nbl sscanf{}\n{}1: .asciz \"7\"\n2: .asciz \"%ld\"\n"
                 ".data\n.p2align 3\nn: {} 0\nm: .word 0",
                 enter, mark, leave, room));
    };
    check_marked(source(".word", " // <- buffer-bounds")).check_says("%ld stores 8 bytes, and n has 4");
    check_marked(source(".quad", ""));
}

TEST_CASE("a system call that fails with EFAULT is named") {
    const Workspace workspace;
    for (const std::string& source :
         {main_calling_f("mov x0, #1\nmov x1, #65\nmov x2, #1\nmov x8, #64\nsvc #0\nret"),
          apple_main_calling_f("mov x0, #1\nmov x1, #65\nmov x2, #1\nmov x16, #4\nsvc #0x80\nret")}) {
        const Run run = abide_run({write_file("f.s", source)});
        run.check_says("fails with EFAULT");
        CHECK_EQ(run.report["findings"][0]["line"], 29);
        CHECK_EQ(run.status, 0);
    }
}

} // namespace abide::test
