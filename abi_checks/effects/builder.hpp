#pragma once

// The parts that the tables of transfers are made of. All positions and sizes are in bits.

#include "abi_checks/effects/transfer.hpp"
#include "emulator/instructions/encoding.hpp"

namespace abide::a64 {

using TransferRow = Row<Transfer>;

/// `count` lanes of `size` bits, the first at `start`, and each `step` after the last.
struct Lanes {
    unsigned size = 0;
    unsigned count = 1;
    unsigned start = 0;
    unsigned step = size;

    [[nodiscard]] constexpr Lanes at(unsigned first) const { return {size, count, first, step}; }
    /// A field of each lane.
    [[nodiscard]] constexpr Lanes part(unsigned offset, unsigned bits) const {
        return {bits, count, start + offset, step};
    }
    /// Every second lane, beginning with lane `first`.
    [[nodiscard]] constexpr Lanes alternate(unsigned first) const {
        return {size, count / 2, start + first * step, 2 * step};
    }
    [[nodiscard]] constexpr Lanes half(unsigned which) const {
        return {size, count / 2, start + which * (count / 2) * step, step};
    }
    /// One element, for every lane.
    [[nodiscard]] constexpr Lanes element(unsigned index) const { return {size, count, index * size, 0}; }
};

class Builder {
public:
    explicit Builder(Register result, unsigned width = 128)
        : transfer_{.known = true, .result = result, .width = static_cast<std::uint8_t>(width)} {}

    /// The terms that follow go into this operand.
    Builder& operand(unsigned index) {
        operand_ = index;
        return *this;
    }
    /// Each bit of the source's lanes goes to its own place.
    Builder& copy(Register source, Lanes from, Lanes to) { return add(source, from, to, 0); }
    Builder& copy(Register source, Lanes lanes) { return copy(source, lanes, lanes); }
    /// Each of the source's lanes affects a whole lane of the result.
    Builder& mix(Register source, Lanes from, Lanes to) { return add(source, from, to, to.size); }
    Builder& mix(Register source, Lanes lanes) { return mix(source, lanes, lanes); }
    /// Into wider lanes.
    Builder& extend(Register source, Lanes from, Lanes to, bool is_signed) {
        copy(source, from, to);
        return is_signed && to.size > from.size
                   ? mix(source, from.part(from.size - 1, 1), to.part(from.size, to.size - from.size))
                   : *this;
    }
    /// Within each lane. The amount may be the whole lane.
    Builder& shift(Register source, Lanes lanes, Shift kind, unsigned amount) {
        const unsigned kept = lanes.size - amount;
        if (kind == Shift::left) {
            return copy(source, lanes.part(0, kept), lanes.part(amount, kept));
        }
        copy(source, lanes.part(amount, kept), lanes.part(0, kept));
        if (kind == Shift::rotate) {
            return copy(source, lanes.part(0, amount), lanes.part(kept, amount));
        }
        return kind == Shift::right || amount == 0
                   ? *this
                   : mix(source, lanes.part(lanes.size - 1, 1), lanes.part(kept, amount));
    }
    /// Reverses the order of the units within each lane.
    Builder& reverse(Register source, Lanes lanes, unsigned unit) {
        for (unsigned offset = 0; offset < lanes.size; offset += unit) {
            copy(source, lanes.part(offset, unit), lanes.part(lanes.size - unit - offset, unit));
        }
        return *this;
    }
    Builder& carry(unsigned lane) { return set(&Transfer::carry_lane, static_cast<std::uint8_t>(lane)); }
    Builder& combine(Combine how) { return set(&Transfer::combine, how); }
    Builder& when(unsigned condition) {
        return set(&Transfer::condition, std::optional(static_cast<std::uint8_t>(condition)));
    }
    /// Of the first two operands, in which a lane of zeros makes the other's irrelevant.
    Builder& product(unsigned lane) {
        return combine(Combine::product).set(&Transfer::settling_lane, static_cast<std::uint8_t>(lane));
    }
    template <typename T>
    Builder& set(T Transfer::* member, std::type_identity_t<T> value) {
        transfer_.*member = value;
        return *this;
    }

    operator Transfer() const { return transfer_; } // NOLINT(google-explicit-constructor)

private:
    Builder& add(Register source, Lanes from, Lanes to, unsigned spread) {
        const auto byte = [](unsigned value) { return static_cast<std::uint8_t>(value); };
        // Fields that an invalid encoding puts outside the register are dropped.
        const auto fits = [&](Lanes lanes, unsigned size) {
            return size <= 128 && lanes.start + (to.count - 1) * lanes.step + size <= 128;
        };
        if (source != Register::none && from.size != 0 && to.count != 0 && fits(from, from.size) &&
            fits(to, spread != 0 ? spread : from.size)) {
            transfer_.terms.push_back({source, byte(operand_), byte(from.start), byte(from.size), byte(to.start),
                                       byte(spread), byte(to.count), byte(from.step), byte(to.step)});
        }
        return *this;
    }

    Transfer transfer_;
    unsigned operand_ = 0;
};

constexpr Lanes flag_bits{4, 1, 28};

/// In each table the first match wins.
std::span<const TransferRow> integer_transfers();
std::span<const TransferRow> control_transfers();
std::span<const TransferRow> floating_transfers();
std::span<const TransferRow> vector_arithmetic_transfers();
std::span<const TransferRow> vector_move_transfers();
std::span<const TransferRow> crypto_transfers();

inline std::array<std::span<const TransferRow>, 6> all_transfers() {
    return {integer_transfers(), control_transfers(),     floating_transfers(),
            crypto_transfers(),  vector_move_transfers(), vector_arithmetic_transfers()};
}

} // namespace abide::a64
