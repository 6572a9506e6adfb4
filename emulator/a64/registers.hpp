#pragma once

#include <bit>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <vector>

namespace abide {

/// x0-x30, sp, v0-v31, then the special registers. Read as a number, a vector register gives its low 64 bits.
/// v0-v31 also stand for SVE's z0-z31, whose low 128 bits they are.
enum class Register : std::uint8_t {
    x0 = 0,
    x1 = 1,
    x8 = 8,
    x16 = 16,
    x17 = 17,
    fp = 29,
    lr = 30,
    sp = 31,
    v0 = 32,
    fpcr = 64,
    fpsr = 65,
    nzcv = 66,
    tpidr = 67,
    pc = 68,
    none = 69, ///< xzr, or no operand.
    p0 = 70,   ///< SVE's sixteen predicates follow.
    ffr = 86,  ///< The first-fault register, which is a predicate too.
};

constexpr unsigned index_of(Register reg) {
    return static_cast<unsigned>(reg);
}
constexpr Register x_register(unsigned number) {
    return static_cast<Register>(number);
}
constexpr Register v_register(unsigned number) {
    return static_cast<Register>(index_of(Register::v0) + number % 32);
}
constexpr bool is_vector(Register reg) {
    return reg >= Register::v0 && reg < Register::fpcr;
}

constexpr unsigned predicate_count = 17;
constexpr Register p_register(unsigned number) {
    return static_cast<Register>(index_of(Register::p0) + number);
}
constexpr bool is_predicate(Register reg) {
    return reg >= Register::p0;
}
/// A set of predicates has a bit for each, at its number. FFR's number is 16.
constexpr std::uint32_t predicate_bit(Register reg) {
    return is_predicate(reg) ? 1U << (index_of(reg) - index_of(Register::p0)) : 0;
}

/// The name of the register's low `size` bytes: x19, w19, d8, s8, or z8 for more than 16.
std::string name_of(Register reg, unsigned size = 8);

/// A set of general and vector registers and sp. The special registers are never members.
class RegisterSet {
public:
    constexpr RegisterSet() = default;
    constexpr RegisterSet(std::initializer_list<Register> members) {
#pragma GCC unroll 4
        for (const Register reg : members) {
            add(reg);
        }
    }
    static constexpr RegisterSet span(Register first, Register last) {
        return RegisterSet((std::uint64_t{2} << index_of(last)) - (std::uint64_t{1} << index_of(first)));
    }

    constexpr void add(Register reg) { bits_ |= bit(reg); }
    constexpr void remove(Register reg) { bits_ &= ~bit(reg); }
    [[nodiscard]] constexpr bool contains(Register reg) const { return (bits_ & bit(reg)) != 0; }
    /// A bit for each member, at its `index_of`.
    [[nodiscard]] constexpr std::uint64_t bits() const { return bits_; }
    [[nodiscard]] constexpr bool empty() const { return bits_ == 0; }
    [[nodiscard]] constexpr bool intersects(RegisterSet other) const { return (bits_ & other.bits_) != 0; }

    friend constexpr bool operator==(RegisterSet, RegisterSet) = default;
    constexpr RegisterSet operator|(RegisterSet other) const { return RegisterSet(bits_ | other.bits_); }
    constexpr RegisterSet operator&(RegisterSet other) const { return RegisterSet(bits_ & other.bits_); }
    constexpr RegisterSet operator-(RegisterSet other) const { return RegisterSet(bits_ & ~other.bits_); }
    constexpr RegisterSet& operator|=(RegisterSet other) { return *this = *this | other; }

    struct Iterator {
        std::uint64_t rest;
        constexpr Register operator*() const { return static_cast<Register>(std::countr_zero(rest)); }
        constexpr void operator++() { rest &= rest - 1; }
        friend constexpr bool operator==(Iterator, Iterator) = default;
    };
    [[nodiscard]] constexpr Iterator begin() const { return {bits_}; }
    [[nodiscard]] static constexpr Iterator end() { return {0}; }

private:
    constexpr explicit RegisterSet(std::uint64_t bits) : bits_(bits) {}
    static constexpr std::uint64_t bit(Register reg) {
        return reg < Register::fpcr ? std::uint64_t{1} << index_of(reg) : 0;
    }

    std::uint64_t bits_ = 0;
};

constexpr RegisterSet vector_registers = RegisterSet::span(v_register(0), v_register(31));

std::vector<std::string> names_of(RegisterSet registers);

} // namespace abide
