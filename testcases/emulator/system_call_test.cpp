#include "helpers/workspace.hpp"

#include "emulator/linux/system_call.hpp"

namespace abide::test {
namespace {

std::string build(const std::string& name) {
    return gcc(std::filesystem::absolute("prog"), {"-O1", "-g", in_repository("testcases/programs/" + name)});
}

} // namespace

TEST_CASE("files and folders") {
    const Workspace workspace;
    check_like_qemu({build("files.c")});
}

TEST_CASE("memory, and generated code") {
    const Workspace workspace;
    check_like_qemu({build("memory.c")});
    check_like_qemu({"prog"}, {"--no-check"});
}

TEST_CASE("time, terminals, identity, signals and the CPU") {
    const Workspace workspace;
    check_like_qemu({build("system.c"), "two words", "--seed"});
}

TEST_CASE("a guest can raise its stack limit, read its auxiliary vector, and be built with -pg") {
    const Workspace workspace;
    write_file("deep.c", R"(#include <stdio.h>
        #include <sys/auxv.h>
        #include <sys/resource.h>
        int descend(int n) { volatile char frame[1000] = {1}; return n == 0 ? 0 : descend(n - 1) + frame[0]; }
        int main(void) {
            struct rlimit limit = {64 << 20, 64 << 20};
            setrlimit(RLIMIT_STACK, &limit);
            unsigned long pair[2];
            FILE* vector = fopen("/proc/self/auxv", "r");
            while (fread(pair, sizeof pair, 1, vector) == 1 && pair[0] != AT_ENTRY) {}
            return descend(20000) != 20000 || pair[1] != getauxval(AT_ENTRY);
        })");
    abide_run({"--cflags", "-pg", "deep.c"}).check_clean();
}

TEST_CASE("larger pages") {
    const Workspace workspace;
    write_file("pages.c", R"(#include <fcntl.h>
        #include <stdio.h>
        #include <sys/mman.h>
        #include <unistd.h>
        int main(void) {
            long size = sysconf(_SC_PAGESIZE);
            char* one = mmap(0, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            char* file = mmap(0, 1, PROT_READ, MAP_PRIVATE, open("pages.c", O_RDONLY), 0);
            printf("%ld %ld %d %d", size, ((long)one | (long)file) % size, one[size - 1] + file[size - 1], munmap(one + 4096, 1));
        })");
    gcc("static", {"-static", "pages.c"});
    CHECK_EQ(abide_run({"--page-size", "16K", "pages.c"}).output, "16384 0 0 -1");
    CHECK_EQ(shell("$ABIDE -p 65536 ./static").output, "65536 0 0 -1");
    CHECK_EQ(shell("$ABIDE --page-size 8K ./static").status, 125);
    gcc("small", {"-Wl,-z,max-page-size=4096,-Tdata=0x21000", "pages.c"});
    abide_run({"--page-size", "64K", "./small"}).check_refused("was linked for pages smaller than 64 KiB");
}

TEST_CASE("code that is rewritten has to be flushed, unless one branch replaces another") {
    const Workspace workspace;
    const auto program = [](std::string_view first, std::string_view second, std::string_view flush) {
        return write_file("jit.c", text(R"(#include <sys/mman.h>
            int main(void) {{
                unsigned* code = mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
                code[1] = code[2] = 0xd65f03c0;
                for (int round = 0; round < 50; ++round) {{
                    mprotect(code, 4096, PROT_READ | PROT_WRITE);
                    code[0] = round < 40 ? {} : {};
                    mprotect(code, 4096, PROT_READ | PROT_EXEC);
                    {};
                    ((void (*)(void))code)();
                }}
            }})",
                                        first, second, flush));
    };
    for (const char* option : {"--check=all", "--no-shortcuts"}) {
        const Run run = abide_run(
            {option, program("0x52800020", "0x52800040", "if (round < 30) __builtin___clear_cache(code, code + 1)")});
        REQUIRE_EQ(run.report["findings"].size(), 1);
        CHECK_EQ(run.report["findings"][0]["rule"], "code-not-flushed");
        CHECK_EQ(run.report["findings"][0]["line"], 10);
        run.check_says("was `mov w0, #1` when it last ran, and is now `mov w0, #2`");
        abide_run({option, program("0x52800020", "0x52800040", "__builtin___clear_cache(code, code + 1)")})
            .check_clean();
        abide_run({option, program("0x14000001", "0x14000002", "")}).check_clean();
    }
}

TEST_CASE("system starts an AArch64 program through the sysroot's shell") {
    const Workspace workspace;
    make_folder("root/bin");
    std::filesystem::copy_file(debian_sysroot() + "/bin/busybox", "root/bin/sh");
    gcc("prog",
        {"-static",
         write_file(
             "main.c",
             "#include <stdlib.h>\nint main(int count) { return count > 1 ? 7 : system(\"./prog again\") >> 8; }"),
         "-w"});
    CHECK_EQ(abide_run({"-L", "root", "./prog"}).status, 7);
}

TEST_CASE("wild pointers are refused") {
    const Workspace workspace;
    const Run run = abide_run({build("wild_calls.c")});
    CHECK_EQ(run.output, "");
    run.check_clean();
}

TEST_CASE("the table's names and numbers are those of the kernel's headers") {
    using namespace linux_os;
    const Workspace workspace;
    std::string source = "#include <sys/syscall.h>\n";
    const std::string manual = read_file(in_repository("docs/linux.md"));
    std::set<std::uint32_t> numbers;
    for (const SystemCallRows rows : all_system_calls()) {
        for (const SystemCallRow& row : rows) {
            const auto* refusal = std::get_if<Refusal>(&row.action);
            const auto is_listed = [&](std::string_view line) {
                return line.find(text("`{}`", row.name)) != std::string_view::npos &&
                       line.find(refusal->reason) != std::string_view::npos;
            };
            CHECK_MESSAGE((refusal == nullptr || std::ranges::any_of(split_lines(manual), is_listed)), row.name);
            CHECK_MESSAGE(numbers.insert(row.number).second, row.name);
            // The last two are newer than Debian 12's headers.
            source += row.number <= 450 ? text("_Static_assert(SYS_{} == {}, \"\");\n", row.name, row.number) : "";
            CHECK_MESSAGE((!std::holds_alternative<long>(row.action) ||
                           std::ranges::count(row.signature, Argument::Kind::pointer, &Argument::kind) == 0),
                          row.name);
        }
    }
    gcc("numbers.o", {"-c", write_file("numbers.c", source)});
    for (std::uint32_t number = 0; number <= 452; ++number) {
        const bool is_in_gap = (number >= 244 && number < 260) || (number >= 295 && number < 424);
        CHECK_MESSAGE(numbers.contains(number) != is_in_gap, number);
    }
}

TEST_CASE("an unknown call returns ENOSYS, and is named only if the run fails") {
    const Workspace workspace;
    write_file("unknown.c", R"(#include <errno.h>
        #include <unistd.h>
        int main(int argc, char** argv) { return syscall(280) == -1 && syscall(999) == -1 && errno == ENOSYS ? argc - 1 : 9; })");
    abide_run({"unknown.c"}).check_clean();
    const Run run = abide_run({"unknown.c", "--", "fail"});
    CHECK_EQ(run.status, 1);
    run.check_says("system call bpf (280) and system call 999");
}

TEST_CASE("a guest that closes or replaces its descriptors, or leaves the folder, loses no report") {
    const Workspace workspace;
    write_file("main.c", R"(#include <unistd.h>
        void f(void);
        int main(void) { for (int n = 0; n < 1100; ++n) { if (dup2(1, n) != n && n < 1024) return 1; if (n > 1) close(n); } chdir("/"); f(); })");
    write_file("f.s", ".globl f\nf: add x19, x19, #1\nret\n");
    const Run run = shell("$ABIDE run --json out.json main.c f.s");
    run.check_says("f: add x19, x19, #1");
    CHECK_EQ(run.output, "");
    CHECK_EQ(nlohmann::json::parse(read_file("out.json"))["findings"].size(), 1);
}

} // namespace abide::test
