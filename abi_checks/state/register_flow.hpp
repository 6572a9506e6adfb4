// Carries undefined bits from register to register. The flow of values adds memory and calls to this, and so does the
// checker of Go's assembly, each by its own convention.
#pragma once

#include "abi_checks/state/shadow.hpp"
#include "emulator/engine/cpu.hpp"

namespace abide {

/// The top byte of an address is ignored.
constexpr Bits address_bits = low_bits(56);

/// The registers that make an address, each with the bits of it that count. Some may be `Register::none`.
inline std::array<std::pair<Register, Bits>, 4> address_parts(const MemoryAccess& access) {
    return {{{access.base < Register::sp ? access.base : Register::none, address_bits},
             {access.source, address_bits},
             {access.count, address_bits},
             {access.index, access.extend != Extend::none ? low_bits(32) : address_bits >> access.shift}}};
}

/// Each function is for an instruction that is about to run on the core.
class RegisterFlow : public ShadowRegisters {
public:
    explicit RegisterFlow(const Cpu& cpu) : cpu_(&cpu) {}

    [[nodiscard]] Bits value(Register reg) const;
    /// The undefined bits of its results. For a branch, whether its choice is undefined.
    [[nodiscard]] Outcome outcome_of(const Step& step) const {
        return step.reads.intersects(undefined()) ? evaluate_now(step.transfer) : Outcome{};
    }
    /// Gives the instruction's results that outcome.
    void compute(const Step& step, Address pc, const Outcome& outcome);

private:
    [[nodiscard]] Outcome evaluate_now(const Transfer& transfer) const;

    const Cpu* cpu_;
};

} // namespace abide
