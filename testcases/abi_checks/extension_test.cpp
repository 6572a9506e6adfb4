// The rules on code for SVE, MOPS, BTI and pointer authentication.
#include "helpers/workspace.hpp"

namespace abide::test {
namespace {

Words with_vector_bytes(int bytes) {
    return {"--cpu", text("max,sve-default-vector-length={}", bytes)};
}

/// On both engines, and with short and long vectors.
Run check_extended_f(const std::string& body, const Words& more = {}) {
    check_marked(main_calling_f(body), more + with_vector_bytes(16));
    check_marked(main_calling_f(body), more + with_vector_bytes(256) + Words{"--no-shortcuts"});
    return check_marked(main_calling_f(body), more);
}

Run check_in_frame(const std::string& body) {
    return check_extended_f(enter + body + "\n1: mov sp, x29\n" + leave);
}

const std::string marked_for_bti = R"(
.section .note.gnu.property, "a"
.p2align 3
.word 4, 16, 5
.asciz "GNU"
.word 0xc0000000, 4, 1, 0
)";

/// A static program with no C library, all of whose code is guarded.
Run check_guarded(const std::string& start, const std::string& rest) {
    return check_marked(".globl _start\n_start: " + start + "\nmov x0, #0\nmov x8, #93\nsvc #0\n" + rest +
                        marked_for_bti);
}

} // namespace

TEST_CASE("a predicate is undefined until it is set, and after a call") {
    check_in_frame("ptest p5, p5.b // <- unpassed-register-use\nb.none 1f");
    check_in_frame("ptrue p2.b\nbl getpid\ncntp x0, p2, p2.b // <- caller-saved-use\ncbz x0, 1f")
        .check_says("set p2 again after the call");
    check_in_frame("ld1b {z0.b}, p7/z, [sp] // <- unpassed-register-use").check_says("decides which lanes");
    check_in_frame(
        "ptrue p0.b\nldff1b {z0.b}, p0/z, [sp, xzr]\nrdffrs p1.b, p0/z // <- unpassed-register-use\nb.nlast 1f");
    check_in_frame("ptrue p0.b\nsetffr\nldff1b {z0.b}, p0/z, [sp, xzr]\nrdffrs p1.b, p0/z\nb.nlast 1f");
    check_in_frame("pfalse p0.b\nands p1.b, p0/z, p9.b, p9.b\nb.none 1f");
    check_in_frame("addvl sp, sp, #-1\nptrue p2.s\nstr p2, [sp]\nbl getpid\nldr p2, [sp]\nptest p2, p2.b\nb.none 1f");
    // It shows only once the loop has been translated.
    check_in_frame("mov x1, #3000\n2: subs x1, x1, #1\nb.eq 3f\nptrue p1.b\nb 4f\n3: bl getpid\nmov x1, #0\n"
                   "4: ptest p1, p1.b // <- caller-saved-use\nb.none 5f\n5: cbnz x1, 2b");
}

TEST_CASE("only the active lanes of a vector count") {
    const auto with_one_lane = [&](const std::string& mark, const std::string& rest) {
        return "ptrue p0.s\nptrue p1.s, vl1\nmov z16.s, p1/m, #1 " + mark + "\n" + rest;
    };
    check_in_frame(with_one_lane("", "uaddv d0, p1, z16.s\nfmov x0, d0\ncbz x0, 1f"));
    check_in_frame(with_one_lane("", "cmpeq p2.s, p1/z, z16.s, #1\nb.none 1f"));
    check_in_frame(with_one_lane("// <- unpassed-register-use", "uaddv d0, p0, z16.s\nfmov x0, d0\ncbz x0, 1f"));
    check_in_frame(with_one_lane("// <- unpassed-register-use", "cmpeq p2.s, p0/z, z16.s, #5\nb.none 1f"));
    check_in_frame(with_one_lane("", "ld1b {z0.s}, p1/z, [sp, z16.s, uxtw]"));
    check_in_frame("ptrue p0.s\nmovprfx z17.s, p0/z, z0.s\nmov z17.s, p0/m, #3\neor z18.d, z19.d, z19.d\n"
                   "add z17.s, z17.s, z18.s\nlastb w0, p0, z17.s\ncbz w0, 1f");
    check_in_frame(
        "movi v0.4s, #0\nusdot v20.4s, v0.16b, v0.16b // <- unpassed-register-use\nfmov w0, s20\ncbz w0, 1f");

    // The first 128 bits are set, and the rest is not.
    const auto above = [](const std::string& mark) {
        return main_calling_f("ptrue p0.s\nptrue p1.s, vl4\nmov z16.s, p1/m, #1 " + mark +
                              "\nuaddv d0, p0, z16.s\nfmov x0, d0\ncbz x0, 1f\n1: ret");
    };
    check_marked(above(""), with_vector_bytes(16));
    check_marked(above("// <- unpassed-register-use"), with_vector_bytes(32));
}

TEST_CASE("the marks of lanes pass through the stack") {
    const std::string frame = "addvl sp, sp, #-2\nptrue p0.b\nptrue p1.b, vl4\nmov z0.b, #1\n";
    check_in_frame(frame + "st1b {z0.b}, p1, [sp]\nldr w0, [sp]\ncbz w0, 1f");
    check_in_frame(frame + "st1b {z0.b}, p1, [sp]\nldr w0, [sp, #4]\ncbz w0, 1f // <- undefined-stack-use");
    check_in_frame(frame + "st1b {z0.b}, p1, [sp]\nld1b {z1.b}, p1/z, [sp]\ncmpne p2.b, p0/z, z1.b, #1\nb.none 1f");
    check_in_frame(frame + "st1b {z0.b}, p1, [sp]\nld1b {z1.b}, p0/z, [sp]\n"
                           "cmpne p2.b, p0/z, z1.b, #1 // <- undefined-stack-use\nb.none 1f");
    check_in_frame(frame + "str z16, [sp]\nldr z1, [sp]\nlastb w0, p0, z1.b // <- unpassed-register-use\ncbz w0, 1f");
    // A scan stops at the end of a string, whatever lies behind it.
    check_in_frame(frame + "str wzr, [sp]\nld1b {z1.b}, p0/z, [sp]\ncmpeq p2.b, p0/z, z1.b, #0\nb.none 1f\n"
                           "brkb p2.b, p0/z, p2.b\ncntp x0, p0, p2.b\ncbnz x0, 1f");
}

TEST_CASE("an inactive lane touches no memory") {
    const std::string block = "mov x0, #8\nbl malloc\nmov z0.b, #0\n";
    check_in_frame(block + "ptrue p0.b, vl8\nst1b {z0.b}, p0, [x0]\nld1b {z0.b}, p0/z, [x0]");
    check_in_frame(block + "ptrue p0.b, vl16\nst1b {z0.b}, p0, [x0] // <- heap-bounds");
    check_in_frame(block + "ptrue p0.d, vl1\nindex z1.d, #0, #9\nst1b {z0.d}, p0, [x0, z1.d]");
    check_in_frame(block + "ptrue p0.d, vl2\nindex z1.d, #0, #9\nst1b {z0.d}, p0, [x0, z1.d] // <- heap-bounds");
    check_in_frame(
        "sub x0, sp, #4\nptrue p0.s, vl2\nptrue p1.s, vl1\nbic p0.b, p0/z, p0.b, p1.b\nld1w {z0.s}, p0/z, [x0]");
    check_in_frame("ptrue p0.s\nmov z0.s, #0\nst1w {z0.s}, p0, [sp, #-1, mul vl] // <- below-sp-write");
}

TEST_CASE("a fill or a copy of MOPS is checked as a whole") {
    const auto fill = [](int size, const std::string& mark) {
        return text(".arch armv8.8-a\nmov x0, #8\nbl malloc\nmov x1, #{}\nsetp [x0]!, x1!, xzr {}\n"
                    "setm [x0]!, x1!, xzr\nsete [x0]!, x1!, xzr",
                    size, mark);
    };
    check_in_frame(fill(8, ""));
    check_in_frame(fill(9, "// <- heap-bounds"));
}

TEST_CASE("z8 is d8, and a frame may have a scalable size") {
    check_extended_f("mov z8.d, #1 // <- callee-saved-fpr\nret");
    check_extended_f("addvl sp, sp, #-1\nstr z8, [sp]\nmov z8.d, #1\nldr z8, [sp]\naddvl sp, sp, #1\nret");
    check_extended_f("addvl sp, sp, #-2\naddvl sp, sp, #1\nret // <- sp-restored");
}

TEST_CASE("a routine of the vector PCS keeps v8-v23 whole") {
    const std::string mark = ".variant_pcs f\n";
    check_extended_f(mark + "movi v23.4s, #1 // <- variant-pcs-saved\nret");
    check_extended_f(mark + "movi v24.4s, #1\nptrue p4.b\nret");
    check_extended_f(mark + "str q16, [sp, #-16]!\nmovi v16.4s, #1\nldr q16, [sp], #16\nret");
    const auto twice = [&](const std::string& callee) {
        return enter +
               "mov x0, #2000\n2: movi v17.4s, #7\nstr x0, [sp, #-16]!\nbl g\nldr x0, [sp], #16\nmov w1, v17.s[3]\n"
               "cbz w1, 1f\n1: subs x0, x0, #1\nb.ne 2b\n" +
               leave + ".globl g\n.variant_pcs g\ng: " + callee;
    };
    check_extended_f(twice("ret"));
    check_extended_f(twice("str d17, [sp, #-16]!\nldr d17, [sp], #16 // <- variant-pcs-saved\nret"));
    check_extended_f(twice("cmp x0, #1\nb.ne 3f\nmovi v17.4s, #1 // <- variant-pcs-saved\n3: ret"));
}

TEST_CASE("a routine of the SVE PCS keeps z8-z23 and p4-p15") {
    const auto check_g = [](const std::string& callee) {
        return check_marked(main_calling_f(enter +
                                           "ptrue p0.b\nptrue p4.b\nmov z0.s, #1\nmov z16.s, #1\nbl g\n"
                                           "cmpne p1.s, p4/z, z16.s, #1\nb.none 1f\n1:" +
                                           leave + ".globl g\ng: " + callee),
                            {"--proto", "svint32_t g(svbool_t active, svint32_t lanes)"});
    };
    check_g("ptest p0, p0.b\nb.none 2f\n2: ptrue p3.b\nmov z24.s, #2\nret");
    check_marked(main_calling_f("ret // <- result-set"), {"--proto", "svbool_t f(int n)"});
    check_marked(main_calling_f("ptrue p0.b\nret"), {"--proto", "svbool_t f(int n)"});
    check_g("pfalse p4.b // <- variant-pcs-saved\nret");
    check_g("str q16, [sp, #-16]!\nmov z16.s, #2\nldr q16, [sp], #16 // <- variant-pcs-saved\nret");
    check_g("addvl sp, sp, #-1\nstr z16, [sp]\nmov z16.s, #2\nldr z16, [sp]\naddvl sp, sp, #1\nret");
    check_g("ptest p0, p1.b // <- unpassed-register-use\nb.none 2f\n2: ret");
}

TEST_CASE("a signed return address has to be authenticated as it was signed") {
    const std::string body = "stp x29, x30, [sp, #-16]!\nmov x29, sp\nbl getpid\nldp x29, x30, [sp], #16\n";
    check_extended_f("paciasp\n" + body + "autiasp\nret");
    check_extended_f("pacibsp\n" + body + "retab");
    check_extended_f("paciasp\n" + body + "autiasp\nb getpid");
    check_extended_f("paciasp\n" + body + "ret // <- pac-balanced");
    check_extended_f("paciasp\n" + body + "b getpid // <- pac-balanced");
    check_extended_f(body + "autiasp // <- pac-balanced\nret");
    check_extended_f("paciasp\n" + body + "autibsp // <- pac-balanced\nret").check_says("key");
    check_extended_f("paciasp\nsub sp, sp, #16\nautiasp // <- pac-balanced\nadd sp, sp, #16\nret").check_says("sp");
    check_marked(main_calling_f("paciasp\n" + body + "autibsp // <- pac-balanced\nret"), {"--cpu", "neoverse-v1"});
    check_marked(main_calling_f("paciasp\n" + body + "ret"), {"--cpu", "max,pauth=off"});
}

TEST_CASE("the other rules see through a signature") {
    check_extended_f("paciasp\nbl getpid // <- return-address\nautiasp\nret");
    check_extended_f("paciasp\nstp x29, x30, [sp, #-32]!\nbl getpid\nldr x30, [sp, #16] // <- return-address\n"
                     "add sp, sp, #32\nautiasp\nret");
    check_extended_f("paciasp\n" + enter +
                     "bl g\nldp x29, x30, [sp], #16\nretaa\n"
                     ".globl g\ng: str xzr, [sp, #8] // <- saved-slot-overwrite\nret");
    check_extended_f("paciasp\nretaa // <- result-set", {"--proto", "double f(int n)"});
    check_extended_f("paciasp\n" + enter + "bl getpid\nldp x29, x30, [sp], #16\nretaa", {"--portable-to", "macos"});
}

TEST_CASE("an indirect branch into guarded code needs a landing pad") {
    const std::string call = "adr x1, f\nblr x1";
    check_guarded(call, "f: bti c\nret");
    check_guarded(call, "f: paciasp\nretaa");
    check_guarded("bl f", "f: ret");
    check_guarded("adr x16, 1f\nbr x16\n1: bti c", "");
    check_guarded(call, "f: nop // <- bti-landing-pad\nret").check_says("bti c");
    check_guarded(call, "f: bti j // <- bti-landing-pad\nret");
    check_guarded("adr x1, 1f\nbr x1\n1: bti c // <- bti-landing-pad", "").check_says("bti j");
}

TEST_CASE("a program sees of signatures what it sees under QEMU") {
    const Workspace workspace;
    write_file("signs.c", R"(
        #include <stdint.h>
        #include <stdio.h>
        #include <sys/wait.h>
        #include <unistd.h>
        #define WITH(name, value, modifier) \
            ({ uint64_t changed = (uint64_t)(value); asm volatile(name " %0, %1" : "+r"(changed) : "r"(modifier)); changed; })
        #define ALONE(name, value) ({ uint64_t changed = (uint64_t)(value); asm volatile(name " %0" : "+r"(changed)); changed; })
        #define TRY(sign, authenticate, strip) { \
            int changed = 0, restored = 0, stripped = 0; \
            for (uint64_t modifier = 1; modifier <= 64; ++modifier) { \
                const uint64_t pointer = WITH(sign, &data, modifier); \
                changed += pointer != (uint64_t)&data; \
                restored += WITH(authenticate, pointer, modifier) == (uint64_t)&data; \
                stripped += ALONE(strip, pointer) == (uint64_t)&data; \
            } \
            printf("%s %d %d %d\n", sign, changed > 50, restored, stripped); }
        uint64_t data[2] = {41, 42};
        int seven(void) { return 7; }
        uint64_t generic(uint64_t value) { asm("pacga %0, %0, %1" : "+r"(value) : "r"(3L)); return value; }
        int main(void) {
            TRY("pacia", "autia", "xpaci") TRY("pacib", "autib", "xpaci") TRY("pacda", "autda", "xpacd") TRY("pacdb", "autdb", "xpacd")
            printf("%d\n", ALONE("autdzb", ALONE("pacdzb", &data)) == (uint64_t)&data);
            printf("%d %d\n", (uint32_t)generic(1) == 0, generic(1) != generic(2));
            uint64_t pointer = ALONE("pacdza", &data), loaded;
            asm volatile("ldraa %0, [%1, #8]!" : "=&r"(loaded), "+r"(pointer));
            printf("%d %d\n", (int)loaded, pointer == (uint64_t)&data[1]);
            register int result asm("w0");
            asm volatile("blrab %1, %2" : "=r"(result) : "r"(WITH("pacib", seven, 9L)), "r"(9L) : "x30");
            printf("%d\n", result);
            int deaths = 0;
            for (uint64_t modifier = 1; modifier <= 16; ++modifier) {
                int status = 0;
                if (fork() == 0) {
                    close(2);
                    _exit(*(volatile uint64_t*)WITH("autda", WITH("pacda", &data, 0L), modifier) != 41);
                }
                wait(&status);
                deaths += WIFSIGNALED(status);
            }
            printf("%d\n", deaths > 12);
        })");
    const std::string program = gcc("signs", {"-O1", "-march=armv8.3-a", "signs.c"});
    const std::string expected = shell("ulimit -c 0; qemu-aarch64 -L /usr/aarch64-linux-gnu ./signs").output;
    CHECK(expected.starts_with("pacia 1 64 64\n"));
    CHECK_EQ(abide_run({"--seed", "1", program}).output, expected);
    CHECK_EQ(abide_run({"--seed", "1", "--no-shortcuts", program}).output, expected);
}

} // namespace abide::test
