// What an instruction can do to undefined bits, when the values of its operands are not known.
#pragma once

#include "abi_checks/state/shadow.hpp"

namespace abide {

/// The bits of each register that may be undefined. sp's place stands for the flags.
class WorstCase {
public:
    [[nodiscard]] Bits of(Register reg) const {
        return set_member(reg) < Register::fpcr ? bits_.at(index_of(set_member(reg))) : 0;
    }
    [[nodiscard]] RegisterSet registers() const { return registers_; }

    void set(Register reg, Bits bits);
    void define(RegisterSet registers);
    /// Adds the other's bits. Returns whether any was new.
    bool join(const WorstCase& other);

private:
    RegisterSet registers_;
    std::array<Bits, 64> bits_{};
};

/// Holds every bit that `evaluate` gives, for any values and for any part of the undefined bits. It has no blame.
Outcome worst_outcome(const Transfer& transfer, const WorstCase& undefined);

} // namespace abide
