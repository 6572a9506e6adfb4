// What a core says of itself, and what Linux does with the registers that extensions add. QEMU 10 is the oracle.
#include "helpers/workspace.hpp"

#include "emulator/engine/cpu_model.hpp"
#include "support/error.hpp"
#include "support/random.hpp"

#include <csignal>

namespace abide::test {
namespace {

CommandResult under_qemu_10(const Words& words) {
    return run_command(Words{in_repository(".deps/qemu10/bin/qemu-execve-aarch64")} + words);
}

std::string random_vector_properties(Random& random) {
    std::string spelling = random.below(4) == 0 ? "neoverse-v1" : "max";
    for (std::uint64_t count = 1 + random.below(3); count > 0; --count) {
        const std::uint64_t parts = random.below(2) == 0 ? 1 + random.below(16) : 1U << random.below(5);
        spelling +=
            std::array{text(",sve{}=on", 128 * parts), text(",sve{}=off", 128 * parts), text(",sve{}=off", 128 * parts),
                       text(",sve-max-vq={}", parts), text(",sve-default-vector-length={}", 16 * parts)}
                .at(random.below(5));
    }
    return spelling;
}

void check_identity_like_qemu(const std::string& core) {
    INFO(core);
    const CommandResult expected = under_qemu_10({"-cpu", core, "prog"});
    const Run run = abide_run({"--no-check", "--cpu", core, "prog"});
    CHECK_EQ(run.output, expected.output);
    CHECK_EQ(run.status, expected.status == 0 ? 0 : 125);
}

Run run_instruction(const std::string& instruction, const Words& options) {
    return abide_run(options +
                     Words{write_file("main.s", text(".globl main\nmain: {}\nmov w0, #0\nret\n", instruction))});
}

} // namespace

TEST_CASE("each of QEMU's cores, with its properties, says what it says under QEMU") {
    const Workspace workspace;
    gcc("prog", {"-static", in_repository("testcases/programs/cpu_identity.c")});
    const std::string listed = under_qemu_10({"-cpu", "help"}).output;
    const auto cores = split_lines(listed);
    REQUIRE_GT(cores.size(), 10);
    for (const std::string_view core : std::span(cores).subspan(1)) {
        check_identity_like_qemu(std::string(trimmed(core)));
    }
    for (const char* core : {"max,sve=off", "max,pauth=off,sme=off", "max,sve256=off", "max,sve=off,sve256=on",
                             "max,sve-default-vector-length=-1", "max,sve-default-vector-length=24", "max,sve",
                             "neoverse-n2,pauth=off", "cortex-a53,sve=on", "max,sve=perhaps", "max,"}) {
        check_identity_like_qemu(core);
    }
    Random random(1, Random::Purpose::test);
    for (int round = 0; round < 40; ++round) {
        check_identity_like_qemu(random_vector_properties(random));
    }
}

TEST_CASE("a property that abide cannot honour is refused") {
    for (const char* core : {"max,sme=on", "max,sme256=on", "max,pauth-qarma5=on", "max,neon=off,vfp=off", "max,x=1"}) {
        CHECK_THROWS_AS(cpu_named(core), Error);
    }
}

TEST_CASE("a machine lists the features that Linux lists on the real one") {
    const auto features_of = [](const char* name) { return join(cpu_named(name).feature_names(), " "); };
    const std::string armv8_2 = "fp asimd aes pmull sha1 sha2 crc32 atomics fphp asimdhp cpuid asimdrdm";
    CHECK_EQ(features_of("raspberry-pi-4"), "fp asimd crc32 cpuid");
    CHECK_EQ(features_of("raspberry-pi-5"), armv8_2 + " lrcpc dcpop asimddp");
    CHECK_EQ(features_of("graviton2"), armv8_2 + " lrcpc dcpop asimddp ssbs");
    CHECK_EQ(features_of("graviton3"),
             armv8_2 + " jscvt fcma lrcpc dcpop sha3 sm3 sm4 asimddp sha512 sve asimdfhm dit "
                       "uscat ilrcpc flagm ssbs paca pacg dcpodp svei8mm svebf16 i8mm bf16 dgh rng");
    CHECK_EQ(features_of("graviton4"),
             armv8_2 +
                 " jscvt fcma lrcpc dcpop sha3 asimddp sha512 sve asimdfhm dit uscat ilrcpc flagm ssbs sb paca pacg "
                 "dcpodp sve2 sveaes svepmull svebitperm svesha3 flagm2 frint svei8mm svebf16 i8mm bf16 dgh rng bti");
    CHECK_EQ(features_of("apple-m1"), armv8_2 + " jscvt fcma lrcpc dcpop sha3 asimddp sha512 asimdfhm dit uscat ilrcpc "
                                                "flagm ssbs sb paca pacg dcpodp flagm2 frint");
    for (const std::string& name : cpu_names()) {
        const Words features = cpu_named(name).feature_names();
        CHECK_EQ(std::ranges::count(features, "sme") + std::ranges::count(features, "mte"), 0);
    }
}

TEST_CASE("a source with no .arch line may use what the core has") {
    const Workspace workspace;
    const std::string instructions =
        "fadd h0, h0, h0\nptrue p0.b\nsmmla v0.4s, v1.16b, v2.16b\nabs x0, x0\nmsr dit, #1";
    for (const char* compiler : {"aarch64-linux-gnu-gcc", "clang-19"}) {
        run_instruction(instructions, {"--cc", compiler}).check_clean();
        run_instruction("aese v0.16b, v0.16b", {"--cc", compiler, "--cpu", "raspberry-pi-5"}).check_clean();
        run_instruction("aese v0.16b, v0.16b", {"--cc", compiler, "--cpu", "raspberry-pi-4"}).check_refused("aese");
    }
    run_instruction("fadd h0, h0, h0", {"--cflags=-march=armv8-a"}).check_refused("fadd");
    const Run mistake = run_instruction("ptrue p0.b\nadd x0", {});
    mistake.check_refused("main.s:3");
    CHECK_FALSE(mistake.says("ptrue"));
}

TEST_CASE("macOS tells of the core's features, and has no SVE") {
    const Workspace workspace;
    write_file("main.c", R"(#include <stdio.h>
        #include <sys/sysctl.h>
        int has(const char* name) { int value = -1; size_t size = sizeof value; sysctlbyname(name, &value, &size, 0, 0); return value; }
        int main(void) {
            printf("%d %d %d\n", has("hw.optional.arm.FEAT_I8MM"), has("hw.optional.arm.FEAT_SME"), has("hw.optional.armv8_2_sha3"));
            fflush(stdout);
            __asm__(".inst 0x2518e3e0"); // ptrue p0.b
        })");
    const Run run = abide_run({"--target", "macos", "main.c"});
    CHECK_EQ(run.output, "1 0 1\n");
    CHECK_EQ(run.status, 128 + SIGILL);
    run.check_says("the SVE extension");
    CHECK_EQ(abide_run({"--target", "macos", "--cpu", "apple-m1", "main.c"}).output, "0 0 1\n");
}

TEST_CASE("signals, threads, system calls and exec treat SVE's registers and the keys as Linux does") {
    const Workspace workspace;
    gcc("prog",
        {"-static", "-g", "-O1", "-march=armv8.5-a+sve", in_repository("testcases/programs/extension_state.c")});
    const CommandResult expected = under_qemu_10({"prog"});
    REQUIRE_EQ(expected.status, 0);
    for (const Words& options : {Words{"--no-check"}, Words{"--no-shortcuts", "--allow", "bti-landing-pad"}}) {
        const Run run = abide_run(options + Words{"prog"});
        CHECK_EQ(run.status, 0);
        CHECK_EQ(run.output, expected.output);
    }
    // As Linux's sve.rst and pointer-authentication.rst say.
    CHECK_EQ(abide_run({"prog", "linux"}).output, R"(getauxval(AT_MINSIGSTKSZ) = 9984 
z5 starts with 1 and ends in 0, p3 0
prctl(PR_PAC_GET_ENABLED_KEYS, 0, 0, 0, 0) = 15 
prctl(PR_PAC_SET_ENABLED_KEYS, PR_PAC_APIAKEY, 0, 0, 0) = 0 
prctl(PR_PAC_GET_ENABLED_KEYS, 0, 0, 0, 0) = 14 
signatures() = 0 
prctl(PR_SVE_SET_VL, 32 | PR_SVE_SET_VL_ONEXEC) = 32 
vector_size() = 64 
after exec 0x20
after exec 0x40
after exec 0x20020
after exec 0x20020
)");
}

TEST_CASE("copies and fills of each short size, and their faults, are as under QEMU") {
    const Workspace workspace;
    gcc("prog", {"-static", "-O1", in_repository("testcases/programs/block_copies.c")});
    const CommandResult expected = under_qemu_10({"prog"});
    REQUIRE_EQ(expected.status, 0);
    for (const Words& options : {Words{}, Words{"--no-shortcuts"}, Words{"--check", "all"}}) {
        const Run run = abide_run(options + Words{"--timeout", "60", "prog"});
        run.check_clean();
        CHECK_EQ(run.output, expected.output);
    }
}

TEST_CASE("the seed decides the keys") {
    const Workspace workspace;
    gcc("prog", {"-static", "-march=armv8.3-a", write_file("main.c", R"(#include <stdio.h>
        int main(void) { long code; __asm__("pacga %0, xzr, %1" : "=r"(code) : "r"(1L)); printf("%lx", code); })")});
    const auto code_for = [](const char* seed) { return abide_run({"--seed", seed, "prog"}).output; };
    CHECK_EQ(code_for("1"), code_for("1"));
    CHECK_NE(code_for("1"), code_for("2"));
}

} // namespace abide::test
