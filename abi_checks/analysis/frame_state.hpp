// The model of a routine's frame at one point of its code: what the registers hold, and what has been saved where.
#pragma once

#include "abi_checks/analysis/value.hpp"

#include <array>
#include <optional>
#include <span>
#include <vector>

namespace abide {

/// Eight bytes of the stack whose contents matter to the convention.
struct StackSlot {
    std::uint32_t base = 0; ///< As in the `Value` of its address.
    std::int64_t offset = 0;
    Value value;
    bool is_stale = false; ///< It lay below sp during a call.

    friend bool operator==(const StackSlot&, const StackSlot&) = default;
};

/// What the flags were last set by.
struct Comparison {
    enum class Kind : std::uint8_t { unknown, known_flags, with_constant, of_sp };

    Kind kind = Kind::unknown;
    Register reg = Register::none; ///< That sp is compared with.
    std::uint8_t size = 0;
    std::uint32_t number = 0;   ///< Of the value that is compared with the constant.
    std::uint32_t identity = 0; ///< Of the same value: see `identity_of`.
    std::uint64_t constant = 0; ///< Or NZCV, if the flags are known.

    friend bool operator==(const Comparison&, const Comparison&) = default;
};

class FrameState {
public:
    /// Every register holds its entry value.
    FrameState();

    /// xzr reads as zero.
    [[nodiscard]] const Value& operator[](Register reg) const { return registers_[place_of(reg)]; }
    void set(Register reg, const Value& value) {
        if (reg < Register::none) {
            registers_[place_of(reg)] = value;
        }
    }
    [[nodiscard]] const Value& sp() const { return (*this)[Register::sp]; }

    /// In order of base and offset.
    [[nodiscard]] const std::vector<StackSlot>& slots() const { return slots_; }
    [[nodiscard]] const StackSlot* slot_at(const Value& address) const;
    /// Those that hold any of `size` bytes from the address.
    [[nodiscard]] std::span<const StackSlot> slots_within(const Value& address, std::int64_t size) const;
    void forget_slots(const Value& address, std::int64_t size);
    void add_slot(const Value& address, const Value& value);
    /// A call is about to build its frame there.
    void mark_slots_below_sp();

    /// Makes this hold for the paths that `other` stands for too. `place` tells this meeting of paths from others.
    /// Returns whether anything changed.
    bool merge(const FrameState& other, std::uint32_t place);

    Comparison comparison;
    /// The last bounds check that has passed: the value with this number is at most `bound`.
    std::uint32_t bounded_number = 0;
    std::uint32_t bound = 0;
    /// The entry values that have been stored where the model cannot follow them, so that any load may bring them back.
    RegisterSet escaped;

private:
    static constexpr std::size_t zero_place = index_of(Register::fpcr) + 1;
    static std::size_t place_of(Register reg) { return std::min<std::size_t>(index_of(reg), zero_place); }

    bool merge_slots(const std::vector<StackSlot>& others, std::uint32_t place);

    std::array<Value, zero_place + 1> registers_;
    std::vector<StackSlot> slots_;
};

} // namespace abide
