// What is known of a register's contents without running anything.
//
// The calling convention asks whether a register gets back the value that it had on entry, so most of what is known has
// the form "what x19 held on entry" or "sp on entry, minus 32". A value that is not known still remembers which entry
// values may have gone into it. That separates a break from a doubt: after `mov x19, #1` the caller's x19 is gone for
// certain, while after `eor x19, x19, x0` a second `eor` may bring it back.
#pragma once

#include "emulator/a64/registers.hpp"
#include "support/address.hpp"

#include <algorithm>

namespace abide {

struct Value {
    enum class Kind : std::uint8_t {
        opaque,      ///< `base` tells one such value from another, unless it is 0.
        entry,       ///< What the register `base` held on entry, plus the offset.
        constant,    ///< The offset.
        address,     ///< The offset, as an address in the file or of an import.
        link,        ///< The offset, as the return address that a call has left in x30.
        lowered_sp,  ///< An address at least `limit` bytes below sp on entry, plus the offset, as `alloca` gives.
        signed_link, ///< x30 on entry, signed with the key `base` and with sp at the offset from where it was.
        jump_table,  ///< One of the targets or entries of the table with the number `base`.
    };
    /// The kind of code whose address it is, or may have been worked out from.
    enum class Code : std::uint8_t { none, routine, label };
    static constexpr std::uint32_t no_limit = ~0U;

    Kind kind = Kind::opaque;
    std::uint8_t alignment = 0; ///< How many low bits are known to be zero, before the offset is added.
    Code code = Code::none;
    bool is_loaded = false; ///< It came from memory that other code may write to.
    std::uint32_t base = 0;
    std::int64_t offset = 0;
    RegisterSet traces;             ///< The entry values that it may hold in some other form.
    std::uint32_t number = 0;       ///< Equal numbers mean equal low halves, as far as the size of a table goes.
    std::uint32_t limit = no_limit; ///< The most that the low half can be.

    friend bool operator==(const Value&, const Value&) = default;

    static Value on_entry(Register reg) {
        return {.kind = Kind::entry,
                .alignment = static_cast<std::uint8_t>(reg == Register::sp ? 4 : 0),
                .base = index_of(reg),
                .number = index_of(reg) + 1};
    }
    static Value of_constant(std::uint64_t bits) {
        return {.kind = Kind::constant, .alignment = 63, .offset = static_cast<std::int64_t>(bits)};
    }
    static Value of_address(Address address, Kind kind = Kind::address) {
        return {.kind = kind, .offset = static_cast<std::int64_t>(address.value)};
    }

    [[nodiscard]] std::uint64_t bits() const { return static_cast<std::uint64_t>(offset); }
    [[nodiscard]] Address address() const { return {bits()}; }
    [[nodiscard]] bool is_address() const { return kind == Kind::address || kind == Kind::link; }
    [[nodiscard]] bool is_entry_of(Register reg) const { return kind == Kind::entry && base == index_of(reg); }
    [[nodiscard]] bool is_on_stack() const { return is_entry_of(Register::sp) || kind == Kind::lowered_sp; }
    [[nodiscard]] bool is_from_code() const { return code != Code::none; }
    /// How far at least a place on the stack lies below sp on entry.
    [[nodiscard]] std::uint32_t least_depth() const {
        constexpr std::int64_t most = INT32_MAX;
        return static_cast<std::uint32_t>(std::clamp<std::int64_t>(
            (kind == Kind::lowered_sp ? limit : 0) - std::clamp(offset, -most, most), 0, most));
    }
    /// Whether the two differ by a known constant.
    [[nodiscard]] bool shares_base(const Value& other) const {
        return kind == other.kind && base == other.base && (kind != Kind::opaque || base != 0) &&
               kind != Kind::jump_table;
    }
    [[nodiscard]] bool equals(const Value& other) const { return shares_base(other) && offset == other.offset; }

    [[nodiscard]] unsigned low_zero_bits() const {
        return std::min<unsigned>(alignment, static_cast<unsigned>(std::countr_zero(bits())));
    }
    /// The entry values that it holds or may hold.
    [[nodiscard]] RegisterSet all_traces() const {
        switch (kind) {
        case Kind::entry:
            return traces | RegisterSet{static_cast<Register>(base)};
        case Kind::lowered_sp:
            return traces | RegisterSet{Register::sp};
        case Kind::signed_link:
            return traces | RegisterSet{Register::lr};
        default:
            return traces;
        }
    }
};

/// A value number that follows from two others. It is never 0.
constexpr std::uint32_t mixed(std::uint64_t one, std::uint64_t other) {
    return static_cast<std::uint32_t>(((one * 0x9e37'79b9'7f4a'7c15) ^ other) * 0xbf58'476d'1ce4'e5b9 >> 32) | 1U << 31;
}

/// What is known of a value that is one or the other. `name` is the number for it, if theirs differ.
inline Value either(const Value& one, const Value& other, std::uint32_t name) {
    const bool is_same =
        one.equals(other) || (one.kind == Value::Kind::jump_table && other.kind == one.kind && one.base == other.base);
    if (!is_same && one.is_on_stack() && other.is_on_stack() &&
        (one.kind == Value::Kind::lowered_sp || other.kind == Value::Kind::lowered_sp)) {
        // A depth that keeps shrinking is given up at once, so that a loop's states settle.
        const bool shrinks_again = one.base == name && other.least_depth() < one.least_depth();
        return {.kind = Value::Kind::lowered_sp,
                .alignment = static_cast<std::uint8_t>(std::min(one.low_zero_bits(), other.low_zero_bits())),
                .base = name,
                .limit = shrinks_again ? 0 : std::min(one.least_depth(), other.least_depth())};
    }
    Value both = is_same ? one : Value{.base = name};
    both.traces = is_same ? one.traces | other.traces : one.all_traces() | other.all_traces();
    both.alignment = static_cast<std::uint8_t>(is_same ? std::min(one.alignment, other.alignment)
                                                       : std::min(one.low_zero_bits(), other.low_zero_bits()));
    both.code = std::max(one.code, other.code);
    both.is_loaded = one.is_loaded || other.is_loaded;
    both.number = one.number == other.number ? one.number : name;
    const auto most = [](const Value& value) {
        const bool is_small = value.kind == Value::Kind::constant && value.bits() < Value::no_limit;
        const std::uint32_t bound = value.kind == Value::Kind::lowered_sp ? Value::no_limit : value.limit;
        return is_small ? static_cast<std::uint32_t>(value.bits()) : bound;
    };
    both.limit =
        both.kind == Value::Kind::lowered_sp ? std::min(one.limit, other.limit) : std::max(most(one), most(other));
    return both;
}

} // namespace abide
