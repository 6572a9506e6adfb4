#include "helpers/workspace.hpp"

#include "loader/image.hpp"
#include "support/random.hpp"

namespace abide::test {
namespace {

constexpr const char* print_addresses = R"(#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>
int main(void) {
    unsigned long entropy;
    getrandom(&entropy, sizeof entropy, 0);
    printf("%p\n%p\n%p\n%p\n%lx\n", (void*)main, (void*)puts, (void*)&entropy, malloc(1), entropy);
})";

std::string executable(const std::string& name, std::string_view contents) {
    std::filesystem::permissions(write_file(name, contents), std::filesystem::perms::owner_all);
    return name;
}

std::string hello() {
    return in_repository("scripts/workloads/hello.c");
}

} // namespace

TEST_CASE("every kind of executable runs") {
    const Workspace workspace;
    for (const Words& flags : {Words{"-static"},
                               {"-static-pie"},
                               {"-pie"},
                               {"-no-pie"},
                               {"-s"},
                               {"-static", "-s"},
                               {"-Wl,-z,max-page-size=4096"}}) {
        for (const auto build : {gcc, clang}) {
            const Run run = abide_run({build("hello", flags + Words{hello()})});
            run.check_clean();
            CHECK_EQ(run.output, "hello\n");
        }
    }
}

TEST_CASE("the seed decides the addresses of the executable, the libraries, the stack and the heap") {
    const Workspace workspace;
    gcc("prog", {write_file("prog.c", print_addresses)});
    const auto output = [](const Words& options) { return abide_run(options + Words{"prog"}).output; };
    const std::string seven = output({"--seed", "7"});
    CHECK_EQ(output({"--seed", "7"}), seven);
    for (const std::string& other : {output({"--seed", "8"}), output({})}) {
        REQUIRE_EQ(split_lines(other).size(), 5);
        for (std::size_t line = 0; line < 5; ++line) {
            CHECK_NE(split_lines(other)[line], split_lines(seven)[line]);
        }
    }
    const std::string fixed = output({"--no-aslr"});
    const std::string again = output({"--no-aslr"});
    CHECK_EQ(split_lines(fixed)[0], split_lines(again)[0]);
    CHECK_EQ(split_lines(fixed)[3], split_lines(again)[3]);
    CHECK_NE(split_lines(fixed)[4], split_lines(again)[4]);
}

TEST_CASE("lines come from every form of DWARF") {
    const Workspace workspace;
    write_file("inc/bad.h", "__attribute__((noinline)) void f(void) {\n__asm__ volatile(\"add x23, x23, #1\");\n}\n");
    write_file("src/main.c", "#include \"../inc/bad.h\"\n\n\nint main(void) { f(); }\n");
    for (const Words& flags : {Words{"-gdwarf-2"},
                               {"-gdwarf-4", "-ffunction-sections"},
                               {"-gdwarf-5", "-ffunction-sections"},
                               {"-g", "-gz"},
                               {"-g", "-flto"}}) {
        for (const auto build : {gcc, clang}) {
            INFO(join(flags, " "));
            const Run run = abide_run({build("bad", flags + Words{"-O2", "src/main.c"})});
            CHECK_EQ(run.report["findings"][0]["file"], "inc/bad.h");
            run.check_says("   2 | __asm__");
            CHECK_EQ(run.report["findings"][0]["line"], 2);
        }
    }
}

TEST_CASE("a file that cannot be run is refused with its name and the cause") {
    const Workspace workspace;
    abide_run({"absent"}).check_refused("absent: No such file");
    abide_run({"."}).check_refused(".: is a folder");
    abide_run({executable("empty", "")}).check_refused("empty: the file is empty");
    abide_run({executable("notes", "some text, longer than any header would be, and then some more\n")})
        .check_refused("notes: not an executable");
    abide_run({executable("script", "#!/bin/sh\n")}).check_refused("script: a script");
    abide_run({executable("mac", "\xcf\xfa\xed\xfe....")}).check_refused("mac: truncated");
    abide_run({"/bin/true"}).check_refused("/bin/true: x86-64 object, not AArch64");
    abide_run({gcc("library", {"-shared", "-fPIC", hello()})}).check_refused("library: a shared library");
    abide_run({gcc("object", {"-c", hello()})}).check_refused("object: an object file");
    const std::string start = in_repository("examples/exit_status/start.s");
    abide_run({gcc("big", {"-mbig-endian", "-nostdlib", "-static", start})}).check_refused("big: big-endian AArch64");
    tool({"clang-19", "--target=armv7-linux-gnueabi", "-c", write_file("nothing.c", "int n;"), "-o", "arm.o"});
    abide_run({"arm.o"}).check_refused("arm.o: 32-bit Arm object, not AArch64");

    const std::string whole = read_file(gcc("hello", {hello()}));
    for (const std::size_t size :
         {std::size_t{2}, std::size_t{40}, std::size_t{200}, whole.size() / 2, whole.size() - 1}) {
        abide_run({executable("cut", whole.substr(0, size))}).check_refused("cut: truncated");
    }
    abide_run({write_file("plain", whole)}).check_refused("chmod +x plain");
}

TEST_CASE("a missing sysroot, dynamic linker or library is named") {
    const Workspace workspace;
    gcc("hello", {hello()});
    abide_run({"-L", "nowhere", "hello"}).check_refused("nowhere: the sysroot is not a folder");
    abide_run({"-L", ".", "hello"}).check_refused("needs the dynamic linker /lib/ld-linux-aarch64.so.1");
    abide_run({gcc("musl", {hello(), "-Wl,--dynamic-linker=/lib/ld-musl-aarch64.so.1"})})
        .check_refused("no sysroot that holds it");
    shell("QEMU_LD_PREFIX=nowhere $ABIDE hello").check_refused("nowhere: the sysroot");

    gcc("libgone.so", {"-shared", write_file("gone.c", "void gone(void) {}")});
    gcc("needy", {write_file("needy.c", "void gone(void); int main(void) { gone(); }"), "-L.", "-lgone"});
    const Run run = abide_run({"needy"});
    run.check_refused("needy: needs the library libgone.so");
    CHECK_EQ(run.report["outcome"]["kind"], "failure");
    shell("LD_LIBRARY_PATH=. $ABIDE needy").check_clean();
    gcc("libgone.so", {"-shared", write_file("gone.c", "int other;")});
    shell("LD_LIBRARY_PATH=. $ABIDE needy").check_refused("the dynamic linker could not load it");
}

TEST_CASE("an absolute link in a sysroot stays in the sysroot") {
    const Workspace workspace;
    tool({"bash", "-c",
          "mkdir -p root/lib root/real && cp /usr/aarch64-linux-gnu/lib/{ld-linux-aarch64.so.1,libc.so.6} root/real && "
          "ln -s /real/ld-linux-aarch64.so.1 /real/libc.so.6 root/lib"});
    CHECK_EQ(abide_run({"-L", "root", gcc("hello", {hello()})}).output, "hello\n");
}

TEST_CASE("a damaged image is read or refused, and nothing worse") {
    const Workspace workspace;
    const std::string whole = read_file(clang("prog", {"-g", "-fdebug-compilation-dir=.", "-Wl,-z,max-page-size=4096",
                                                       in_repository("testcases/programs/runtime.c"), "-lm"}));
    Random random(3, Random::Purpose::test);
    int loaded = 0;
    int refused = 0;
    for (int round = 0; round < 1500; ++round) {
        std::string damaged = whole;
        for (int change = 0; change < 12; ++change) {
            // The headers are at the start, and the symbols, DWARF and section table in the last third.
            const std::size_t at = change == 0 ? random.below(600) : whole.size() - 1 - random.below(whole.size() / 3);
            damaged[at] = static_cast<char>(random.next());
        }
        try {
            const auto image = load_elf_image(std::make_unique<MappedFile>(write_file("damaged", damaged)));
            for (const Symbol& symbol : image->symbols().all()) {
                static_cast<void>(image->debug_info().line_at(symbol.address));
                static_cast<void>(image->debug_info().has_own_convention(symbol.address));
            }
            static_cast<void>(image->function_starts());
            ++loaded;
        } catch (const Error&) {
            ++refused;
        }
    }
    CHECK_GT(loaded, 100);
    CHECK_GT(refused, 100);
}

} // namespace abide::test
