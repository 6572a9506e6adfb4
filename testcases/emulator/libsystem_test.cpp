#include "emulator/darwin/libsystem.hpp"
#include "helpers/macos.hpp"

#include <regex>
#include <set>

namespace abide::test {
namespace {

Run run_c_on_macos(const std::string& body, const std::string& above = "") {
    const Workspace workspace;
    return abide_run({"--target", "macos", "--cflags=-w -fno-builtin", "--timeout", "60",
                      write_file("case.c", "#include <pthread.h>\n#include <stdio.h>\n#include <stdlib.h>\n#include "
                                           "<string.h>\n#include <unistd.h>\n" +
                                               above + "\nint main(void) {\n" + body + "\n}\n")});
}

} // namespace

TEST_CASE("portable programs print what they print on Linux under QEMU") {
    const Workspace workspace;
    for (const char* name : {"formats.c", "library.c", "file_system.c", "concurrency.c", "unix.c"}) {
        const std::string source = in_repository("testcases/programs/portable/") + name;
        const std::string input = "printf 'a 1\\nb 2' | ";
        const Run expected = shell(input + "qemu-aarch64 " +
                                   gcc("linux", {"-static", "-D_GNU_SOURCE", "-frounding-math", source, "-lm"}));
        REQUIRE_EQ(expected.status, 0);
        for (const char* flags : {"-O0", "-O2 -fstack-protector-all"}) {
            INFO(name, " ", flags);
            const Run run =
                shell(text("{}$ABIDE run --target macos --timeout 60 --check-instructions all --cflags '{}' '{}'",
                           input, flags, source));
            run.check_clean();
            CHECK_EQ(run.output, expected.output);
        }
    }
}

TEST_CASE("Darwin's own numbers, layouts and habits") {
    const Run run = abide_run({"--target", "macos", "--cflags=-w",
                               in_repository("testcases/programs/macos/differences.c"), "--", "-az", "operand", "-a"});
    CHECK_EQ(run.output,
             "0x0 000ab nan 8\n35 512 30 16384\n144 96\n16807 4 lon\n0 22 Result too large\na? 2 1 executable_path=\n");
    CHECK_EQ(run.errors, "differences: illegal option -- z\n");
}

TEST_CASE("kqueue, dispatch, JIT memory, the unwinder, dlopen and posix_spawn") {
    const Workspace workspace;
    apple_clang(
        "plugin.dylib",
        {"-dynamiclib", "-fno-builtin",
         write_file("plugin.c",
                    "int initialized;\n"
                    "__attribute__((constructor)) static void start(void) { ++*(volatile int*)&initialized; }")});
    apple_clang("program", {"-w", "-fno-builtin", in_repository("testcases/programs/macos/runtimes.c")});
    for (const char* option : {"--check=all", "--no-shortcuts"}) {
        const Run run = abide_run({option, "--timeout", "60", "./program"});
        run.check_clean();
        CHECK_EQ(run.output, "done\n");
    }
}

TEST_CASE("the SDK's numbers and sizes are those that Go has taken from Apple's headers") {
    const Workspace workspace;
    const std::string folder = in_repository(".deps/go/go/src/cmd/vendor/golang.org/x/sys/unix/");
    std::string source;
    for (const darwin::HeaderPart& part : darwin::libsystem().parts) {
        source += part.header.empty() ? "" : text("#include <{}>\n", part.header);
    }
    const std::map<std::string, std::string> structures{
        {"SizeofSockaddrInet4", "sockaddr_in"}, {"SizeofSockaddrInet6", "sockaddr_in6"},
        {"SizeofSockaddrUnix", "sockaddr_un"},  {"SizeofMsghdr", "msghdr"},
        {"SizeofCmsghdr", "cmsghdr"},           {"SizeofLinger", "linger"}};
    const std::regex definition(R"(\s*(\w+) += (?:syscall\.\w+\()?(-?0x[0-9a-f]+)\)?)");
    const std::string known =
        read_file(folder + "zerrors_darwin_arm64.go") + read_file(folder + "ztypes_darwin_arm64.go");
    int compared = 0;
    for (const std::string_view line : split_lines(known)) {
        if (std::cmatch parts; std::regex_match(line.begin(), line.end(), parts, definition)) {
            const auto structure = structures.find(parts[1]);
            source += structure != structures.end()
                          ? text("_Static_assert(sizeof(struct {}) == {}, \"\");\n", structure->second, parts.str(2))
                          : text("#ifdef {0}\n_Static_assert({0} == {1}, \"\");\n#endif\n", parts.str(1), parts.str(2));
            ++compared;
        }
    }
    CHECK_GT(compared, 1000);
    apple_clang("numbers.o", {"-c", write_file("numbers.c", source)});
}

TEST_CASE("the SDK compiles, and its stub lists just what is implemented") {
    const Workspace workspace;
    std::string source;
    std::string uses;
    std::set<std::string_view> names;
    for (const darwin::HeaderPart& part : darwin::libsystem().parts) {
        for (const darwin::Export& item : part.exports) {
            CHECK_MESSAGE(names.insert(item.name()).second, item.declaration);
            uses += part.header.empty() ? "" : text("(void*)&{},\n", item.name());
        }
        source += part.header.empty() ? "" : text("#include <{}>\n", part.header);
    }
    source += "void* all[] = {" + uses +
              "};\nint main(void) { for (unsigned i = 0; i < sizeof all / 8; ++i) { (void)*(volatile char*)all[i]; } }";
    abide_run({"./" + apple_clang("all", {"-Wall", "-Werror", write_file("all.c", source)})}).check_clean();
    apple_clang("all", {"-Wall", "-Werror", "-x", "c++", "all.c", "-lm", "-lpthread"});
    CHECK_EQ(read_file(in_repository("docs/libsystem.md")), tool({ABIDE_PROGRAM, "sdk", "--list"}));

    write_file("other/usr/include/stdio.h", "mine");
    shell("$ABIDE sdk other").check_refused("is not abide's");
    CHECK_EQ(read_file("other/usr/include/stdio.h"), "mine");
}

TEST_CASE("a routine under test can neither change the file behind a stream, nor reach outside") {
    const Workspace workspace;
    write_file("f.c", R"(#include <errno.h>
        #include <stdlib.h>
        #include <sys/socket.h>
        #include <sys/stat.h>
        #include <unistd.h>
        #define REFUSED(call) ((call) == -1 && errno == EACCES)
        int f(void) {
            return REFUSED(fchmod(0, 0)) + REFUSED(fchown(0, 1, 1)) + REFUSED(ftruncate(0, 0)) + REFUSED(futimens(0, 0)) +
                   REFUSED(socket(AF_UNIX, SOCK_STREAM, 0)) + REFUSED(fork()) + REFUSED(system("true"));
        })");
    const Run run = shell("echo kept >input && $ABIDE call --target macos f.c --proto 'int f(void)' 0<>input");
    CHECK_MESSAGE(run.output.find('7') != std::string::npos, run.output, run.errors);
    CHECK_EQ(read_file("input"), "kept\n");
}

TEST_CASE("an import that abide lacks fails only when it is used") {
    const Workspace workspace;
    apple_clang("stub.dylib",
                {"-dynamiclib", "-install_name", darwin::libsystem_install_name,
                 write_file("stub.c", "int absent(void) { return 0; } int absent_data; int maybe(void) { return 0; }"),
                 "-nostdlib"});
    apple_clang("program", {"stub.dylib", "-Wl,-fixup_chains",
                            write_file("main.c", R"(int absent(void), maybe(void) __attribute__((weak_import));
extern int absent_data;
int main(int count, char** words) { return count == 1 ? maybe != 0 : count == 2 ? absent() : absent_data; })")});
    abide_run({"./program"}).check_clean();
    abide_run({"./program", "calls"}).check_refused("uses _absent, which abide's libSystem does not have");
    abide_run({"./program", "reads", "data"}).check_refused("uses _absent_data,");
}

TEST_CASE("raw system calls report errors in the carry flag, and keep the other registers") {
    const Workspace workspace;
    const Run run = abide_run({write_file("raw.s", R"(.globl _start
.p2align 2
_start:
    mov x9, #3
    mov x0, #-2
    adr x1, name
    mov x2, #0x601
    mov x3, #0600
    mov x16, #463
    svc #0x80
    b.cs wrong
    adr x1, name
    mov x2, #4
    mov x16, #4
    svc #0x80
    b.cs wrong
    adr x0, too_deep
    mov x16, #137
    svc #0x80
    b.cc wrong
    add x0, x0, x9
wrong:
    mov x16, #1
    svc #0x80
name: .asciz "made"
too_deep: .fill 300, 1, 'a'
.byte 0
)")});
    CHECK_EQ(run.status, 63 + 3); // ENAMETOOLONG
    CHECK_EQ(read_file("made"), "made");
    CHECK_EQ(tool({"stat", "--format=%a", "made"}), "600\n");
    abide_run({write_file("linux.s", apple_main_calling_f("mov x8, #93\nsvc #0"))})
        .check_refused("looks like a Linux system call");
    abide_run({write_file("fork.s", apple_main_calling_f("mov x16, #2\nsvc #0x80"))})
        .check_refused("makes system call 2");
}

TEST_CASE("a misuse of the library is shown at the call") {
    for (const auto& [body, signal, words] : std::initializer_list<std::tuple<const char*, const char*, const char*>>{
             {"return strlen((char*)24);", "SIGSEGV", "strlen loads from 0x18"},
             {"strcpy(\"constant\", \"x\");", "SIGBUS", "strcpy stores to"},
             {"printf(\"%s\", 5);", "SIGSEGV", "inside this call to printf"},
             {"void* block = malloc(5); free(block); free(block);", "SIGABRT", "has already been freed"},
             {"char small[4]; __strcpy_chk(small, \"four\", 4);", "SIGABRT", "asks to store 5 bytes in a buffer of 4"},
             {"fputs(\"text\", (FILE*)&stdout);", "SIGABRT", "is not a FILE"},
         }) {
        const Run run = run_c_on_macos(body);
        CHECK_EQ(run.report["outcome"]["signal"], signal);
        CHECK_EQ(run.report["outcome"]["line"], 8);
        run.check_says(words);
    }
    run_c_on_macos(
        "pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER; pthread_mutex_lock(&mutex); pthread_mutex_lock(&mutex);")
        .check_says("deadlock: thread 1 waits");
    CHECK_EQ(run_c_on_macos("printf(\"lost\"); _exit(0);").output, "");
}

TEST_CASE("a handler interrupts a read, which then starts again") {
    const Run run =
        run_c_on_macos("pipe(ends); signal(SIGALRM, feed); alarm(1); return fgetc(fdopen(ends[0], \"r\"));",
                       "#include <signal.h>\nint ends[2];\nvoid feed(int number) { write(ends[1], \"*\", 1); }");
    CHECK_EQ(run.status, '*');
}

TEST_CASE("handlers run for abort and for a watchdog, and freopen takes any descriptor") {
    const std::string handler = "#include <signal.h>\nvoid leave(int number) { exit(number); }";
    CHECK_EQ(run_c_on_macos("signal(SIGABRT, leave); abort();", handler).status, 6);
    CHECK_EQ(run_c_on_macos("pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER; signal(SIGALRM, leave); alarm(1); "
                            "pthread_mutex_lock(&mutex); pthread_mutex_lock(&mutex);",
                            handler)
                 .status,
             14);
    CHECK_EQ(run_c_on_macos("close(1); freopen(NULL, \"rb\", stdin); freopen(\"out\", \"w\", stdout); printf(\"*\"); "
                            "fflush(stdout); return fgetc(fopen(\"out\", \"r\"));")
                 .status,
             '*');
}

TEST_CASE("conda-forge's bzip2, xz and sqlite3 for macOS") {
    const Workspace workspace;
    write_file("data", read_file(macos_program("sqlite3")));
    const Run packed = abide_run({macos_program("bzip2"), "-c", "data"});
    packed.check_clean();
    CHECK((packed.output == tool({"bzip2", "-c", "data"})));

    abide_run({macos_program("xz"), "--keep", "-1", "--threads=3", "--block-size=64KiB", "data"}).check_clean();
    CHECK((tool({"xz", "-dc", "data.xz"}) == read_file("data")));
    const Run unpacked = abide_run({macos_program("xz"), "-dc", "data.xz"});
    unpacked.check_clean();
    CHECK((unpacked.output == read_file("data")));

    abide_run(
        {macos_program("sqlite3"), "test.db", "create table t as select value as n from generate_series(1, 1000)"})
        .check_clean();
    const Run query = shell(text("echo 'select count(*), sum(n), round(sqrt(max(n)), 2) from t;' | $ABIDE '{}' test.db",
                                 macos_program("sqlite3")));
    query.check_clean();
    CHECK_EQ(query.output, "1000|500500|31.62\n");
}

TEST_CASE("libSystem rounds as the guest has chosen, and raises the guest's exceptions") {
    const Run run = run_c_on_macos(R"(fesetround(FE_DOWNWARD);
        printf("%g %ld %g %.1f %a ", rint(-0.5), lrint(3.5), nearbyintf(1.9f), 0.19, strtod("0.1", 0));
        fesetround(FE_TONEAREST);
        printf("%g ", rint(3.5));
        feclearexcept(FE_ALL_EXCEPT);
        log(0.0);
        printf("%d", fetestexcept(FE_ALL_EXCEPT) == FE_DIVBYZERO);)",
                                   "#include <fenv.h>\n#include <math.h>");
    CHECK_EQ(run.output, "-1 3 1 0.1 0x1.9999999999999p-4 4 1");
}

TEST_CASE("the edge cases of math are those of the A64 instructions") {
    const Run run = run_c_on_macos(
        R"(printf("%ld %lld %ld %g %g %d %d", lroundf(-1e30f), llrint(INFINITY), lround(NAN), fmin(0.0, -0.0),
               fmaxf(-0.0f, 0.0f), !!signbit(sqrt(-4.0)), !!signbit(copysignf(NAN, -2.0f)));)",
        "#include <math.h>");
    CHECK_EQ(run.output, "-9223372036854775808 9223372036854775807 0 -0 0 0 1");
}

TEST_CASE("scanf gives back what is no part of a number, and %a writes a subnormal with a leading 1") {
    const Run run = run_c_on_macos(R"(char rest[16]; float real = 0; int whole = 1;
        sscanf("2e+x", "%f%s", &real, rest); printf("%g %s ", real, rest);
        sscanf("infinite", "%f%s", &real, rest); printf("%g %s ", real, rest);
        sscanf("-0xg", "%i%s", &whole, rest); printf("%d %s ", whole, rest);
        sscanf("12345", "%3d%s", &whole, rest); printf("%d %s ", whole, rest);
        printf("%a %12A", 0x3p-1073, -0x1p-1030);)");
    CHECK_EQ(run.output, "2 e+x inf inite 0 xg 123 45 0x1.8p-1072   -0X1P-1030");
}

TEST_CASE("random is glibc's sequence for every seed but 0") {
    const Run run = run_c_on_macos(R"(printf("%ld ", random()); srandom(42); printf("%ld ", random());
        srandom(0); printf("%d", random() == 1804289383);)");
    CHECK_EQ(run.output, "1804289383 71876166 0");
}

} // namespace abide::test
