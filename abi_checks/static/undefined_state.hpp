// Which bits may be undefined at one point of a hand-written routine, and how an instruction carries them on.
// It uses the same dependencies of bits as a run does. Where the outcome hangs on data, as for `csel` or a mask in a
// register, the bits count as undefined, and a use of them is a doubt and no break.
#pragma once

#include "abi_checks/analysis/evaluator.hpp"
#include "abi_checks/state/shadow.hpp"

namespace abide {

struct MaybeUndefined : Undefined {
    Address set_at; ///< Where the routine had given the register a value, before a call took it.
    bool is_sure = true;
};

class UndefinedState {
public:
    /// The flags are `Register::nzcv` here, and have sp's place in a set.
    [[nodiscard]] RegisterSet undefined() const { return undefined_; }
    [[nodiscard]] MaybeUndefined get(Register reg, Bits wanted = ~Bits{0}) const;
    [[nodiscard]] Address last_write(Register reg) const { return last_writes_.at(index_of(set_member(reg))); }
    void set(Register reg, const MaybeUndefined& value);
    /// The register gets a value that no instruction of the routine has made.
    void replace(Register reg, const MaybeUndefined& value);
    /// At most 16 bytes, at an offset from sp on entry.
    void set_stack(std::int64_t offset, unsigned size, const MaybeUndefined& value);

    /// `address` is that of its access, if it has one.
    void step(const Instruction& instruction, Address pc, const FrameState& frame, const Value& address);
    /// The bits that decide a conditional branch.
    [[nodiscard]] MaybeUndefined condition_of(const Instruction& branch, const FrameState& frame) const;

    /// Returns whether anything changed.
    bool merge(const UndefinedState& other);
    /// Tells states apart by where the bits lie that come from the same event and register.
    [[nodiscard]] std::uint64_t key_for(const Taint& origin) const;

private:
    [[nodiscard]] MaybeUndefined get_stack(std::int64_t offset, unsigned size) const;
    /// The undefined bits of the result and of the flags.
    [[nodiscard]] std::pair<MaybeUndefined, Bits> outcome_of(Transfer transfer, const FrameState& frame) const;
    void move_bytes(const Instruction& instruction, const MemoryAccess& access, Address pc, const Value& address);

    RegisterSet undefined_;
    std::array<MaybeUndefined, 64> registers_{};
    std::array<Address, 64> last_writes_{};
    std::map<std::int64_t, MaybeUndefined> stack_; ///< A byte each.
};

} // namespace abide
