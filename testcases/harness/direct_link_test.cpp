// Grading links against a stub of libc, with no compiler driver. The program has to be the one that GCC would make.
#include "helpers/lab.hpp"

#include "harness/build.hpp"
#include "harness/direct_link.hpp"

namespace abide::test {
namespace {

/// Builds one source into the program "linked". `linking_driver` stands in for GCC at the link alone.
void build(const std::string& source, bool has_direct_link, const std::string& linking_driver) {
    Toolchain toolchain{.driver = {"aarch64-linux-gnu-gcc"}, .linker = "aarch64-linux-gnu-ld"};
    const BuildOptions options{.inputs = {source}};
    const Path folder = std::filesystem::current_path();
    const std::vector<Unit> units = Builder(options, folder, Target::linux_os, toolchain).compile_inputs();
    if (has_direct_link) {
        toolchain.direct_link = DirectLink::find(toolchain, {});
        REQUIRE(toolchain.direct_link);
    }
    toolchain.driver = {linking_driver};
    std::filesystem::remove("linked");
    static_cast<void>(Builder(options, folder, Target::linux_os, toolchain).link(units, "linked"));
}

/// What the dynamic linker reads of the program, with no addresses, and then what the program prints.
std::string describe_program() {
    const Run tables = shell("aarch64-linux-gnu-readelf -W --dyn-syms linked | awk '{print $3, $4, $5, $7, $8}' | sort;"
                             "aarch64-linux-gnu-readelf -W -r linked | awk '/R_AARCH64/ {print $3, $5}' | sort;"
                             "aarch64-linux-gnu-readelf -W -d -l linked | grep -E 'NEEDED|TEXTREL|interpreter'");
    REQUIRE_NE(tables.output.find("__libc_start_main@GLIBC"), std::string::npos);
    return tables.output + check_like_qemu({"./linked"});
}

} // namespace

TEST_CASE("a link against the stub of libc makes the program that GCC makes") {
    const Workspace workspace;
    const Words sources{write_file("calls.s", ".globl main\nmain: " + enter + "ldr x0, =words\nbl puts\nmov w0, #0\n" +
                                                  leave + ".data\nwords: .asciz \"hi\"\n"),
                        write_file("variables.c", R"(#include <errno.h>
            #include <stdio.h>
            extern char** environ;
            int main(void) { errno = 3; return fprintf(stdout, "%d %d\n", environ != 0, errno) < 0; })"),
                        // libc has to call the program's own allocator, so the program has to export it.
                        write_file("interposed.c", R"(#include <stdio.h>
            #include <string.h>
            static char pool[65536] __attribute__((aligned(16)));
            static size_t used;
            void* malloc(size_t size) { used += (size + 15) & -16; return pool + sizeof pool - used; }
            void free(void* block) { (void)block; }
            int main(int c, char** v) { return puts(strdup(v[0]) >= pool && used > 0 ? "own" : "libc's") < 0; })")};
    for (const std::string& source : sources) {
        INFO(source);
        build(source, false, "aarch64-linux-gnu-gcc");
        const std::string expected = describe_program();
        build(source, true, "false");
        CHECK_EQ(describe_program(), expected);
    }
}

TEST_CASE("a program that needs more than libc.so.6 is linked by GCC after all") {
    const Workspace workspace;
    for (const char* call : {"atexit(done)", "cbrt(8.0 * c) > 3", "(int)((long double)c / 3)"}) {
        INFO(call);
        const std::string source =
            write_file("more.c", text("#include <math.h>\n#include <stdlib.h>\nvoid done(void) {{}}\n"
                                      "int main(int c, char** v) {{ return {}; }}\n",
                                      call));
        CHECK_THROWS_AS(build(source, true, "false"), Error);
        build(source, true, "aarch64-linux-gnu-gcc");
        abide_run({"./linked"}).check_clean();
    }
}

TEST_CASE("a lab's cflags keep their effect on the link") {
    const Workspace workspace;
    // Nothing refers to this file, so a link that leaves it out does not fail.
    write_file("set_up.c",
               "#include <stdio.h>\n__attribute__((constructor)) static void greet(void) { puts(\"hi\"); }");
    for (const std::string flag : {"-O2", "-flto", "-static", "-no-pie", "-fsanitize=undefined"}) {
        write_file(
            "lab.toml",
            text("files = ['one.s']\ncflags = ['{}']\n[[test]]\nwith = ['set_up.c']\nstdout = \"hi\\n\"\n", flag));
        CHECK_MESSAGE(statuses_of(marks_of_source(".globl main\nmain: mov w0, #0\nret\n")) == "passed", flag);
    }
}

} // namespace abide::test
