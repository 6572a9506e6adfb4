// Floating point.
//
// For ordinary numbers the host gives the same results and exceptions as Arm, in every rounding mode. The two differ
// in:
//
// | Case                                 | Difference                                                 |
// |--------------------------------------|------------------------------------------------------------|
// | A NaN                                | Which one comes out                                        |
// | A result of the smallest normal size | Arm detects underflow before rounding, and the host after  |
// | A conversion that overflows          | Arm saturates                                              |
// | Flushing to zero                     | Which exceptions are raised                                |
//
// Each of those is tested for, and Unicorn then executes the instruction. The exceptions that the host has raised by
// then are among those that Arm raises. A lane that the instruction does not use must raise none.
#pragma once

#include "emulator/engine/translator/instruction_writer.hpp"
#include "emulator/engine/translator/lanes.hpp"

namespace abide::x64 {

/// The sources are in xmm1-xmm3 unless they are pinned. The result is made in xmm0.
class FloatWriter {
public:
    FloatWriter(InstructionWriter& writer, const Instruction& instruction)
        : writer_(writer), as_(writer.as), lanes_(writer.as), in_(instruction),
          size_(std::max(in_.opcode == Opcode::integer_to_float ? in_.size : in_.source_size, 32U)),
          takes_upper_half_(in_.is_upper), is_scalar_(in_.lanes == 1) {}

    void write();
    static bool translates_halves(const Instruction& in);

private:
    /// The predicates of `cmpps`.
    enum class Predicate : std::uint8_t {
        equal = 0x00,
        unordered = 0x03,
        equal_or_unordered = 0x08,
        signalling_at_least = 0x0d,
        signalling_greater = 0x0e,
        not_less = 0x15,
    };

    /// The ends of the host's opcodes for arithmetic. A prefix chooses the size, and scalar or vector.
    enum class Operation : std::uint8_t {
        square_root = 0x51,
        add = 0x58,
        multiply = 0x59,
        subtract = 0x5c,
        minimum = 0x5d,
        divide = 0x5e,
        maximum = 0x5f,
    };

    // float_writer.cpp
    [[nodiscard]] bool is_double() const { return size_ == 64; }
    [[nodiscard]] std::uint64_t sign_bit() const { return std::uint64_t{1} << (size_ - 1); }
    MemoryOperand number(double value);
    /// Xbyak has a function for each operation and form. All are encoded like the addition, but for the opcode.
    void apply(Operation operation, const Xbyak::Xmm& to, const Xbyak::Xmm& left, const Xbyak::Operand& right);
    void compare_lanes(Predicate predicate, const Xbyak::Xmm& to, const Xbyak::Xmm& left, const Xbyak::Operand& right);
    void step_if_any(const Xbyak::Xmm& lanes);
    void step_if(Predicate predicate, const Xbyak::Xmm& left, const Xbyak::Operand& right);
    void magnitude(const Xbyak::Xmm& to, const Xbyak::Xmm& from) {
        as_.vpand(to, from, as_.repeated(sign_bit() - 1, size_));
    }
    void check_rounded_result();
    /// If no operand is this small, but for zero, then no result is subnormal either.
    void check_for_flushing(const Xbyak::Xmm& operand, bool is_divisor);
    /// If a lane is not zero, and is below that power of two.
    void step_if_tiny(const Xbyak::Xmm& value, int exponent);
    /// Two singles are repeated in the upper half, where they raise no other exceptions.
    Xbyak::Xmm prepared(Xbyak::Xmm value, const Xbyak::Xmm& scratch, bool is_divisor = false);
    Xbyak::Xmm first() { return prepared(as_.use_vector(in_.n, Xbyak::util::xmm1), Xbyak::util::xmm1); }
    Xbyak::Xmm second();
    void step_unless_below(const Xbyak::Xmm& value, double limit);

    // floating.cpp
    void change_sign(bool clears, const Xbyak::Xmm& from);
    void select();
    void compare();
    /// For zeros of both signs the host gives its second operand, so both orders are combined.
    void extreme(const Xbyak::Xmm& left, const Xbyak::Xmm& right);
    void multiply_add(const Xbyak::Xmm& left, const Xbyak::Xmm& right);
    /// 2 - n * m, or half of 3 - n * m. Nothing overflows on the way if the operands are not huge.
    void newton_step(const Xbyak::Xmm& left, const Xbyak::Xmm& right);
    void add_product(const Xbyak::Xmm& left, const Xbyak::Xmm& right, bool negates_addend, bool negates_product);
    void compare_into_lanes(Xbyak::Xmm left, Xbyak::Xmm right);
    void binary(const Xbyak::Xmm& left, const Xbyak::Xmm& right);
    void combine_pairs(const Xbyak::Xmm& left, const Xbyak::Xmm& right);
    void compute();

    // floating_conversions.cpp
    void round_with(unsigned mode, const Xbyak::Xmm& to, const Xbyak::Xmm& from);
    /// To an integral number, in xmm0. The host cannot round a tie away from zero, so that is done in exact steps.
    void round(const Xbyak::Xmm& value, bool signals_inexact);
    void to_integer();
    /// From rax. `fjcvtzs` sets Z if the integer is the very same number.
    void store_integer(const Xbyak::Xmm& value);
    /// Converts rax. The host takes only signed integers, so a larger one is halved, keeping its last bit for the
    /// rounding.
    void from_rax(const Xbyak::Xmm& to);
    void from_integer();
    void change_precision();

    // floating_halves.cpp
    /// From the singles in xmm0 to its low half.
    void round_to_halves();
    void compute_halves();

    InstructionWriter& writer_;
    Assembler& as_;
    LaneWriter lanes_;
    const Instruction& in_;
    unsigned size_;         ///< Of the numbers that are worked on.
    bool takes_upper_half_; ///< Of sources whose lanes are narrower than that.
    bool is_scalar_;
};

} // namespace abide::x64
