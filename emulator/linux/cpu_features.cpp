// The engine is QEMU 5.0's "max" CPU. It claims SVE, and aborts the host if that is switched on, so SVE is left out.
// Pointer authentication and BTI are left out too; their instructions in the hint space run as no-ops.
// See Linux's Documentation/arch/arm64/elf_hwcaps.rst and cpu-feature-registers.rst.
#include "emulator/linux/cpu_features.hpp"

#include <initializer_list>

namespace abide::linux_os {
namespace {

enum class Capability : std::uint8_t {
    fp = 0,
    asimd = 1,
    aes = 3,
    pmull = 4,
    sha1 = 5,
    sha2 = 6,
    crc32 = 7,
    atomics = 8,
    fphp = 9,
    asimdhp = 10,
    cpuid = 11,
    asimdrdm = 12,
    jscvt = 13,
    fcma = 14,
    lrcpc = 15,
    sha3 = 17,
    sm3 = 18,
    sm4 = 19,
    asimddp = 20,
    sha512 = 21,
    asimdfhm = 23,
    ilrcpc = 26,
    flagm = 27,
    sb = 29,
};

/// `which` is the instruction's CRm:op2.
std::uint64_t feature_register(std::uint32_t which) {
    switch (which) {
    case 000: // MIDR_EL1: QEMU's own implementer and part, so that no library tunes for a real core
        return 0x000f'0510;
    case 005: // MPIDR_EL1
        return 0x8000'0000;
    case 040: // ID_AA64PFR0_EL1: EL0 and EL1, FP and NEON with half precision
        return 0x0011'0011;
    case 060: // ID_AA64ISAR0_EL1
        return 0x0011'1111'1021'2120;
    case 061: // ID_AA64ISAR1_EL1
        return 0x0000'0010'0021'1000;
    default:
        return 0;
    }
}

} // namespace

std::uint64_t hardware_capabilities() {
    using enum Capability;
    std::uint64_t bits = 0;
    for (const Capability capability :
         {fp,    asimd, aes,   pmull, sha1, sha2, crc32,   atomics, fphp,     asimdhp, cpuid, asimdrdm,
          jscvt, fcma,  lrcpc, sha3,  sm3,  sm4,  asimddp, sha512,  asimdfhm, ilrcpc,  flagm, sb}) {
        bits |= std::uint64_t{1} << static_cast<unsigned>(capability);
    }
    return bits;
}

bool emulate_feature_register_read(Machine& machine) {
    // mrs Xt, S3_0_C0_C<0-7>_<op2>
    constexpr std::uint32_t fixed_bits = 0xffff'f800;
    constexpr std::uint32_t pattern = 0xd538'0000;
    constexpr std::uint32_t zero_register = 31;
    const Address pc = machine.cpu.read_address(Register::pc);
    const std::uint32_t word = machine.memory.try_read<std::uint32_t>(pc).value_or(0);
    if ((word & fixed_bits) != pattern) {
        return false;
    }
    if (const std::uint32_t target = word % 32; target != zero_register) {
        machine.cpu.write(x_register(target), feature_register((word - pattern) / 32));
    }
    machine.cpu.write(Register::pc, (pc + instruction_size).value);
    return true;
}

} // namespace abide::linux_os
