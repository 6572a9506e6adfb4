#include "harness/choose_target.hpp"
#include "helpers/macos.hpp"

namespace abide::test {
namespace {

Target target_for(const std::string& source) {
    const Path path = write_file("case.S", source);
    return choose_target({&path, 1}, std::nullopt);
}

std::string apple_program(const std::string& body) {
    return ".globl _main\n.p2align 2\n_main:\n" + body + "\nret\n.data\nvalue: .quad 1\n";
}

} // namespace

TEST_CASE("the macOS examples") {
    const auto example = [](const std::string& name) { return in_repository("examples/macos/" + name); };
    abide_run({"--target", "macos", example("add_seven/main.c"), example("add_seven/add_seven.s")}).check_clean();
    CHECK_EQ(abide_run({example("hello/hello.s")}).output, "Hello, world!\n");
    CHECK_EQ(abide_run({example("exit_status/main.s")}).status, 35);
    const Run power = abide_run({"--target", "macos", "--strict", example("my_pow/main.c"), example("my_pow/pow.s")});
    power.check_clean();
    CHECK_EQ(power.output, "Result: 256\n");
}

TEST_CASE("Apple's spellings select macOS, but not from a comment or a conditional") {
    const Workspace workspace;
    for (const char* source :
         {".global _main", "\xef\xbb\xbf.GLOBL f, _main\r\n", "f: adrp x0, a@PAGE", "adrp x0,a@gotpage",
          ".global _start\nmov X16, #1\nsvc 0", ".ascii \"//\"\n.globl _main"}) {
        CHECK_MESSAGE(target_for(source) == Target::macos, source);
    }
    for (const char* source : {".globl main // not a@PAGE", "/* .globl _main\n*/", ".asciz \"a\\\" b@PAGE\"",
                               ".globl main, _main", ".globl _f", "#ifdef __APPLE__\nadrp x0, a@PAGE\n#endif",
                               ".globl _start\nmov x8, #93\nmov x16, #1\nsvc #0x80"}) {
        CHECK_MESSAGE(target_for(source) == Target::linux_os, source);
    }
}

TEST_CASE("a macro's spellings count if it is used") {
    const Workspace workspace;
    const std::string macros =
        ".macro place name\nadrp x0, \\name@PAGE\n.endm\n#define PLACE(name) adrp x0, name@PAGE\n";
    write_file("macros.inc", macros);
    for (const std::string& start : {macros, std::string(".include \"macros.inc\"\n")}) {
        CHECK(target_for(start + "f: ret") == Target::linux_os);
        CHECK(target_for(start + "f: place a") == Target::macos);
        CHECK(target_for(start + "f: PLACE(a)") == Target::macos);
    }
}

TEST_CASE("a routine that is defined only with an underscore needs no --target") {
    const Workspace workspace;
    write_file("half.s", ".globl _half\n.p2align 2\n_half: asr x0, x0, #1\nret\n");
    abide_run({write_file("main.c", "long half(long);\nint main(void) { return half(1); }"), "half.s"}).check_clean();
    CHECK_EQ(abide_job("call", {"half.s", "--proto", "long half(long n)", "--", "14"}).output, "7\n");
    // On Linux a name may begin with an underscore too.
    CHECK_EQ(abide_job("call", {"half.s", "--proto", "long _half(long n)", "--", "14"}).output, "7\n");
}

TEST_CASE("a source for macOS may be saved in any way") {
    const Workspace workspace;
    const std::string source = apple_main_calling_f("mov x19, #1 ; it's caf\xe9\nret");
    const Run clean = abide_run({write_file("clean.s", source)});
    const Run odd = abide_run({write_file("my caf\xc3\xa9.s", "\xef\xbb\xbf" + replaced(source, "\n", "\r\n"))});
    CHECK_EQ(odd.status, 86);
    CHECK_EQ(odd.report["findings"][0]["file"], "my caf\xc3\xa9.s");
    CHECK_EQ(odd.report["findings"][0]["line"], clean.report["findings"][0]["line"]);
}

TEST_CASE("the classic failures name their stage and their cause") {
    const Workspace workspace;
    const auto check = [](const std::string& source, const char* target, const char* stage, const char* cause) {
        const Run run = abide_run({"--target", target, write_file("case.s", source)});
        run.check_refused(stage);
        run.check_says(cause);
    };
    check(".global main\nmain: ret", "macos", "the linker refused", "write `.globl _main` and `_main:`");
    check(apple_program("bl puts"), "macos", "the linker refused", "write _puts");
    check(apple_program("bl _CFRelease"), "macos", "the linker refused", "abide sdk --list");
    check(apple_program(""), "linux", "the linker refused", "the underscore of _main is Apple's spelling");
    check(".global main\nmain: bl _puts", "linux", "the linker refused", "the underscore of _puts is Apple's spelling");
    check(apple_program("adrp x0, value\nadd x0, x0, :lo12:value"), "macos", "the assembler refused", "name@PAGEOFF");
    check(apple_program("add x0, x0, :lo12:value"), "macos", "case.s:4:", ":lo12: is ELF's spelling");
    check(apple_program("add x0, x0, value@PAGEOFF"), "linux", "the assembler refused", "are Apple's spellings");
    check(apple_program(".type _main, %function"), "macos", "the assembler refused", ".type and .size are ELF's");
    check(apple_program(".size _main, 4"), "macos", "the assembler refused", ".type and .size are ELF's");
    check(apple_program("adr x0, value"), "macos", "case.s:4:", "a bare `adr`");
    check(apple_program("adrp x1, ___stdoutp@PAGE"), "macos", "the linker cannot reach", "___stdoutp@GOTPAGE");
    abide_run({write_file("one.s", ".globl _main\n.p2align 2\n_main: b _f\n.ascii \"odd\""),
               write_file("two.s", ".globl _f\n_f: ret")})
        .check_refused("put `.p2align 2` before _f");
    check(apple_program("ldr w0, =value"), "macos", "the linker refused", "an absolute address");
    check(apple_program("ldr x0, =value"), "macos", "case.s:4: the loader refused it", "`adrp x0, value@PAGE`");
}

TEST_CASE("a crash at an unslid address names the symbol") {
    const Workspace workspace;
    const auto check = [](const std::function<void(const std::string&)>& link) {
        link("0");
        const std::string symbols = tool({"llvm-nm-19", "program"});
        link("0x" + symbols.substr(symbols.find(" d value") - 16, 16));
        abide_run({"./program"}).check_says("is the unslid address of value, and the program was slid by");
    };
    const std::string load = "ldr x0, 1f\nldr x0, [x0]\nret\n.p2align 3\n1: .quad ";
    check([&](const std::string& address) {
        apple_clang("program", {write_file("case.s", apple_program(load + address))});
    });
    check([&](const std::string& address) {
        gcc("program", {write_file("case.s", replaced(apple_program(load + address), "_main", "main"))});
    });
}

} // namespace abide::test
