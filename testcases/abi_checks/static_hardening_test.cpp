// `abide check`: signing, landing pads, unwind tables and property notes.
#include "helpers/macos.hpp"
#include "helpers/static_check.hpp"

namespace abide::test::statics {
namespace {

const std::string claims_bti =
    "\n.section .note.gnu.property, \"a\"\n.p2align 3\n.long 4, 16, 5, 0x554e47, 0xc0000000, 4, 1, 0";

/// A routine with a frame of 32 bytes that holds x19, x29 and x30, and these directives after its two saves.
std::string framed(const std::string& after_record, const std::string& after_x19) {
    return text(
        ".cfi_startproc\nstp x29, x30, [sp, #-32]!{}\nstr x19, [sp, #16]{}\nmov x19, x0\nbl other\nldr x19, [sp, #16]\n"
        "ldp x29, x30, [sp], #32\nret\n.cfi_endproc",
        after_record, after_x19);
}
const std::string describes_record = "\n.cfi_def_cfa_offset 32\n.cfi_offset 29, -32\n.cfi_offset 30, -24";

} // namespace

TEST_CASE("check follows the signature in x30") {
    const std::string arch = ".arch armv8.3-a\n";
    proved(arch + "paciasp\n" + enter + "bl other\nldp x29, x30, [sp], #16\nretaa");
    proved(arch + "pacibsp\nautibsp\nb other");
    proved(arch + "paciasp\nxpaclri\nret");
    broken(arch + "paciasp\ncbz x0, 1f\nautiasp\nret\n1: b other // <- pac-balanced").check_says("still signed");
    broken(arch + "paciasp\nautibsp // <- pac-balanced\nret").check_says("another key");
    broken(arch + "paciasp\nsub sp, sp, #16\nautiasp // <- pac-balanced\nadd sp, sp, #16\nret")
        .check_says("16 bytes lower");
    broken(arch + "retaa // <- pac-balanced").check_says("not signed");
    broken(arch + "paciasp\npaciasp // <- pac-balanced\nautiasp\nret").check_says("twice");
}

TEST_CASE("check wants a landing pad wherever a pointer leads, in a file that claims BTI") {
    proved("ret");
    proved("hint #34\nret" + claims_bti);
    proved("hint #25\nhint #29\nret" + claims_bti);
    broken("hint #36 // <- bti-landing-pad\nret" + claims_bti);
    broken("hint #34\nadr x9, 1f\nbr x9\n1: ret // <- bti-landing-pad" + claims_bti);
    proved("hint #34\nadr x16, 1f\nbr x16\n1: hint #34\nret" + claims_bti);
    const std::string with_local = "hint #34\nret\n.type g, %function\ng: ret";
    proved(with_local + claims_bti);
    CHECK_EQ(verdict_of(proved(with_local + " // <- bti-landing-pad\n.data\n.quad g" + claims_bti), "g"), "broken");
}

TEST_CASE("check compares DWARF's rows with the code") {
    proved(framed(describes_record, "\n.cfi_offset 19, -16"));
    broken(framed(" // <- unwind-info\n.cfi_def_cfa_offset 16", "")).check_says(".cfi_def_cfa sp, 32");
    broken(framed(describes_record, " // <- unwind-info")).check_says(".cfi_offset x19, -16");
    broken(framed(describes_record, " // <- unwind-info\n.cfi_offset 19, -8"));
    broken(".cfi_startproc\nstr x30, [sp, #-16]! // <- unwind-info\n.cfi_def_cfa_offset 16\nbl other\nldr x30, [sp], "
           "#16\nret\n.cfi_endproc");
    broken(".cfi_startproc\nhint #25 // <- unwind-info\nstr x30, [sp, #-16]!\n.cfi_def_cfa_offset 16\n.cfi_offset 30, "
           "-16\nbl abort\n.cfi_endproc")
        .check_says("negate_ra_state");
    // A table that describes an epilogue claims to hold between calls too.
    broken(".cfi_startproc\nsub sp, sp, #32 // <- unwind-info\n.cfi_def_cfa_offset 16\nadd sp, sp, "
           "#32\n.cfi_def_cfa_offset 0\nret\n.cfi_endproc");
    proved(".cfi_startproc\nsub sp, sp, #32\nadd sp, sp, #32\nret\n.cfi_endproc");
}

TEST_CASE("check compares Apple's compact encoding with the code, in an object and after either linker") {
    const Workspace workspace;
    const auto source = [](int offset) {
        return text(".globl _main\n.p2align 2\n_main: .cfi_startproc\nstp x20, x19, [sp, #-{0}]!\nstp x29, x30, [sp, "
                    "#{1}]\nadd x29, sp, #{1}\n"
                    ".cfi_def_cfa w29, 16\n.cfi_offset w30, -8\n.cfi_offset w29, -16\n.cfi_offset w19, "
                    "-24\n.cfi_offset w20, -32\n"
                    "mov x19, #0\nbl _getpid\nldp x29, x30, [sp, #{1}]\nldp x20, x19, [sp], #{0}\nret\n.cfi_endproc\n",
                    offset + 16, offset);
    };
    for (const int offset : {16, 32}) {
        apple_clang("f.o", {"-c", write_file("f.s", source(offset))});
        for (const std::string& file :
             {std::string("f.o"), apple_clang("by-lld", {"f.o"}), apple_ld("by-apple", {"f.o", "-lSystem"})}) {
            const Run run = abide_job("check", {file});
            INFO(file, run.errors);
            CHECK_EQ(verdict_of(run, "main"), offset == 16 ? "proved" : "broken");
            CHECK_EQ(run.says("compact encoding"), offset != 16);
        }
    }
}

TEST_CASE("check compares Go's frame sizes with the code, and holds Go's assembly to Go's rules") {
    const Workspace workspace;
    write_file("go.mod", "module cases\n");
    write_file("main.go", "package main\nfunc right()\nfunc leaf()\nfunc hides()\nfunc loses()\nfunc other() {}\nfunc "
                          "main() { right(); leaf(); hides(); loses() }\n");
    write_file(
        "f_arm64.s",
        "TEXT ·right(SB), $32\nMOVD $1, R19\nCALL ·other(SB)\nRET\nTEXT ·leaf(SB), 4, $32\nMOVD R0, 8(RSP)\nRET\n"
        "TEXT ·hides(SB), $0\nWORD $0xd10043ff\nWORD $0x910043ff\nRET\nTEXT ·loses(SB), $0\nMOVD $0, g\nRET\n");
    shell(text("GOARCH=arm64 GOTOOLCHAIN=local GOPROXY=off GOFLAGS=-buildvcs=false '{}' build -o prog",
               in_repository(".deps/go/bin/go")))
        .check_clean();
    const Run run = abide_job("check", {"prog"});
    INFO(run.errors);
    CHECK_EQ(verdict_of(run, "main.right"), "proved");
    CHECK_EQ(verdict_of(run, "main.leaf"), "proved");
    REQUIRE_EQ(run.report["findings"].size(), 2);
    CHECK_EQ(run.report["findings"][0]["rule"], "unwind-info");
    CHECK_EQ(run.report["findings"][0]["line"], 9);
    CHECK_EQ(run.report["findings"][1]["rule"], "callee-saved-gpr");
}

TEST_CASE("check warns of what one object lacks and the others have") {
    const Workspace workspace;
    const Words others{write_file("a.c", "void f(void); int a(void) { f(); return 1; }"), "--cflags",
                       "-mbranch-protection=standard"};
    const std::string stack_note = "\n.section .note.GNU-stack, \"\", %progbits";
    check_file("f.s", ".globl f\nf: ret // <- warning property-note" + stack_note, others).check_says("BTI and PAC");
    check_file("f.s", ".globl f\nf: ret // <- warning property-note", {"a.c"}).check_says(".note.GNU-stack");
    const Run run = check_file(
        "f.s", ".globl f\nf: " + enter + "bl other // <- warning unwind-info\n" + leave + stack_note, {"a.c"});
    CHECK_EQ(verdict_of(run, "f"), "proved");
}

TEST_CASE("a run names the frame at which an exception or a backtrace stops") {
    const Workspace workspace;
    write_file("main.cpp", R"(#include <execinfo.h>
        extern "C" void f(int);
        extern "C" void other(int how) { void* frames[9]; if (how == 1) throw 1; if (how == 2) backtrace(frames, 9); try { throw 2; } catch (int) {} }
        int main(int count, char**) { try { f(count); } catch (int) {} })");
    const auto findings = [](const std::string& body, const Words& arguments) {
        gcc("prog", {"-g", "main.cpp", write_file("f.s", ".globl f\n.type f, %function\nf: " + body + "\n")});
        Words found;
        const Run run = abide_run(Words{"./prog"} + arguments);
        for (const auto& finding : run.report["findings"]) {
            found.push_back(text("{} {} in {}", finding["severity"].get<std::string>(),
                                 finding["rule"].get<std::string>(), finding["function"].get<std::string>()));
        }
        return join(found, "; ");
    };
    const std::string bare = enter + "bl other\n" + leave;
    CHECK_EQ(findings(bare, {}), "warning unwind-info in f");
    CHECK_EQ(findings(bare, {"backtrace"}), "warning unwind-info in f");
    CHECK_EQ(findings(bare, {"caught", "inside"}), "");
    CHECK_EQ(findings(framed(describes_record, "\n.cfi_offset 19, -16"), {}), "");
    CHECK(findings(framed("\n.cfi_def_cfa_offset 16\n.cfi_offset 29, -16\n.cfi_offset 30, -8", ""), {"backtrace"})
              .starts_with("error unwind-info in f"));
}

} // namespace abide::test::statics
