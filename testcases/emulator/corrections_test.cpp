// What Unicorn gets wrong by itself, and code that changes under it.
#include "helpers/macos.hpp"

namespace abide::test {
namespace {

/// On both engines.
Run run_c(const std::string& body, const std::string& above = "") {
    const Workspace workspace;
    write_file("case.c", "#define _GNU_SOURCE\n#include <errno.h>\n#include <signal.h>\n#include <sys/mman.h>\n"
                         "#include <sys/wait.h>\n#include <unistd.h>\n" +
                             above + "\nint main(void) {\n" + body + "\n}\n");
    Run run = abide_run({"--cflags=-O1", "case.c"});
    const Run on_unicorn = abide_run({"--no-shortcuts", "--cflags=-O1", "case.c"});
    CHECK_EQ(on_unicorn.status, run.status);
    CHECK_EQ(on_unicorn.output, run.output);
    return run;
}

} // namespace

TEST_CASE("the corrected instructions do what they do under QEMU") {
    const Workspace workspace;
    const std::string output = check_like_qemu(
        {gcc("corrected", {"-O1", "-march=armv8.3-a+fp16", in_repository("testcases/programs/corrected.c")})});
    check_like_qemu({"corrected"}, {"--no-shortcuts"});
    CHECK_NE(output.find("ldar %0, [%1] faults at 15"), std::string::npos);
}

TEST_CASE("the instructions that QEMU 7.2 gets wrong too do what Arm's manual says") {
    const std::string start = ".arch armv8.3-a+fp16\n";
    // A half that is converted to fixed point clears the rest of its register.
    check_marked(main_calling_f(start + "fmov h1, #-2.5\nfcvtzs h1, h1, #2\nfmov x0, d1\n"
                                        "mov x1, #0xfff6\ncmp x0, x1\nb.eq 1f\nbrk #0\n1: ret"));
    // The conversion of a subnormal is not exact, even where FPCR has it flushed to zero.
    check_marked(main_calling_f(start + "mov x1, #0x1000000\nmsr fpcr, x1\nfmov d0, x1\nfjcvtzs w0, d0\n"
                                        "msr fpcr, xzr\nb.ne 1f\nbrk #0\n1: ret"));
    const Workspace workspace;
    write_file("f.s", main_calling_f(start + "add x1, sp, #15\nldaprh w0, [x1]\nret"));
    CHECK_EQ(abide_run({"f.s"}).report["outcome"]["signal"], "SIGBUS");
}

TEST_CASE("C's atomic maximum is signed on macOS") {
    const Workspace workspace;
    write_file("most.c", "int main(void) { short most = -300; __atomic_fetch_max(&most, 2, __ATOMIC_SEQ_CST); "
                         "return most != 2; }");
    abide_run({"--target", "macos", "--cflags=-O2", "most.c"}).check_clean();
}

TEST_CASE("a program outlives the filling of Unicorn's code buffer") {
    // Each round makes the engine translate a page of loads, which take much room.
    run_c(R"(unsigned* code = mmap(0, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        static char data[64];
        for (int index = 0; index < 20; index++) { code[index] = 0x4c400000; /* ld4 {v0.16b-v3.16b}, [x0] */ }
        code[21] = 0xd65f03c0; /* ret */
        for (unsigned round = 0; round < 6000; round++) {
            code[20] = 0x52800000 | round << 5; /* mov w0, #round */
            __builtin___clear_cache((char*)code, (char*)(code + 22));
            if (((unsigned (*)(char*))code)(data) != round) { return 1; }
        })")
        .check_clean();
}

TEST_CASE("code that a store rewrites runs anew, even when it was hot and called directly") {
    run_c(R"(unsigned* code = mmap(0, 8192, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        code[0] = 0x14000400;    /* b to the next page */
        code[1025] = 0xd65f03c0; /* ret */
        for (unsigned round = 0; round < 50; round++) {
            code[1024] = 0x52800000 | round << 5; /* mov w0, #round */
            __builtin___clear_cache((char*)code, (char*)(code + 1026));
            for (int again = 0; again < 5; again++) {
                if (((unsigned (*)(void))code)() != round) { return 1; }
            }
        })")
        .check_clean();
}

TEST_CASE("code that is rewritten through another mapping, or through its file, runs anew") {
    for (const char* store : {"writable[300] = word", "pwrite(file, &word, 4, 1200)"}) {
        run_c(text(R"(const int file = memfd_create("code", 0);
            if (ftruncate(file, 4096) != 0) {{ return 2; }}
            unsigned* writable = mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
            unsigned* code = mmap(0, 4096, PROT_READ | PROT_EXEC, MAP_SHARED, file, 0);
            writable[301] = 0xd65f03c0;
            for (unsigned round = 0; round < 5; round++) {{
                const unsigned word = 0x52800000 | round << 5;
                {};
                __builtin___clear_cache((char*)(code + 300), (char*)(code + 302));
                if (((unsigned (*)(void))(code + 300))() != round) {{ return 1; }}
            }})",
                   store))
            .check_clean();
    }
}

TEST_CASE("madvise does what it claims, or fails") {
    const std::string page = "char* page = mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);\n"
                             "*page = 1;\nint status = 0;\n";
    run_c(page + "return madvise(page, 4096, 777) != -1 || errno != EINVAL;").check_clean();
    run_c(page + "return madvise(page, 4096, MADV_WILLNEED) != 0 || *page != 1;").check_clean();
    run_c(page + "return madvise(page, 4096, MADV_DONTNEED) != 0 || *page != 0;").check_clean();
    run_c(page + "if (madvise(page, 4096, MADV_WIPEONFORK) != 0) { return errno != EINVAL; }\n"
                 "if (fork() == 0) { _exit(*page); }\nwait(&status);\nreturn status != 0;")
        .check_clean();
    run_c(page + "if (madvise(page, 4096, MADV_DONTFORK) != 0) { return 2; }\n"
                 "if (fork() == 0) { _exit(msync(page, 4096, MS_ASYNC) == 0); }\nwait(&status);\nreturn status != 0;")
        .check_clean();
}

TEST_CASE("a library that is loaded and unloaded again and again is checked each time, in little memory") {
    const Workspace workspace;
    gcc("libgood.so", {"-g", "-shared", write_file("good.s", ".globl f\nf: mov x0, #1\nret\n")});
    gcc("libbad.so", {"-g", "-shared", write_file("bad.s", ".globl f\nf: mov x25, #0x77\nret\n")});
    write_file("main.c", R"(#include <dlfcn.h>
int main(void) {
    for (int round = 0; round <= 1000; round++) {
        void* library = dlopen(round < 1000 ? "./libgood.so" : "./libbad.so", RTLD_NOW);
        ((void (*)(void))dlsym(library, "f"))();
        dlclose(library);
    }
})");
    const Run run = shell(memory_cap(1000) + "$ABIDE " + gcc("./main", {"main.c"}));
    run.check_says("--> bad.s:2");
    CHECK_EQ(run.status, 86);
}

} // namespace abide::test
