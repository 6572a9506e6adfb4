// Instructions on general registers.
#include "emulator/engine/translator/instruction_writer.hpp"

namespace abide::x64 {
namespace {

using namespace Xbyak::util;

class IntegerWriter {
public:
    IntegerWriter(InstructionWriter& writer, const Instruction& instruction)
        : writer_(writer), as_(writer.as), in_(instruction), a_(sized(rax, in_.size)), c_(sized(rcx, in_.size)),
          d_(sized(rdx, in_.size)), result_(Assembler::place_for(in_.d, a_)) {}

    bool write() {
        if (write_keeping_flags()) {
            return true;
        }
        switch (in_.opcode) {
        case Opcode::add:
        case Opcode::subtract:
        case Opcode::bit_and:
        case Opcode::bit_or:
        case Opcode::bit_xor:
            writer_.clobber_flags();
            binary();
            return true;
        case Opcode::add_with_carry:
        case Opcode::subtract_with_carry:
            with_carry();
            return true;
        case Opcode::conditional_add:
        case Opcode::conditional_subtract:
            conditional_compare();
            return true;
        case Opcode::authenticate:
        case Opcode::rotate_into_flags:
        case Opcode::evaluate_into_flags:
            return false;
        default:
            if (in_.opcode == Opcode::crc32 && !__builtin_cpu_supports("pclmul")) {
                return false;
            }
            writer_.clobber_flags();
            as_.store(in_.d, compute());
            return true;
        }
    }

private:
    /// The instructions for which the host has forms that leave its flags alone.
    bool write_keeping_flags() {
        const std::uint64_t immediate = in_.immediate.value_or(0);
        switch (in_.opcode) {
        case Opcode::move_constant:
            as_.store_constant(in_.d, immediate);
            return true;
        case Opcode::move_address:
            as_.store_constant(in_.d, writer_.pc.value + immediate);
            return true;
        case Opcode::select:
            select();
            return true;
        case Opcode::shift:
            return shift();
        case Opcode::add:
        case Opcode::subtract:
            return !in_.has(trait::sets_flags) && sum();
        case Opcode::bit_or:
            return in_.n == Register::none && copy();
        default:
            return false;
        }
    }

    bool copy() {
        if (in_.immediate) {
            as_.store_constant(in_.d, *in_.immediate);
        } else if (in_.amount != 0 || in_.has(trait::inverts)) {
            return false;
        } else if (in_.size == 64 && !Assembler::pinned(in_.d)) {
            as_.store(in_.d, as_.use(in_.m, rax));
        } else {
            as_.load(result_, in_.m);
            as_.store(in_.d, result_);
        }
        return true;
    }

    bool sum() {
        const bool adds = in_.opcode == Opcode::add;
        if (in_.immediate) {
            as_.lea(result_, ptr[as_.use(in_.n, rax) + (adds ? *in_.immediate : -*in_.immediate)]);
        } else if (adds && in_.shift == Shift::left && in_.amount <= 3) {
            const Reg32e scaled = extended(in_.m, c_);
            as_.lea(result_, ptr[as_.use(in_.n, rax) + scaled.cvt64() * (1 << in_.amount)]);
        } else {
            return false;
        }
        as_.store(in_.d, result_);
        return true;
    }

    /// The low `width` bits of the register, extended into `to`.
    void extend(const Reg32e& to, Register from, unsigned width, bool is_signed) {
        const Reg32e source = as_.use(from, to);
        if (width == 32) {
            is_signed&& to.isBit(64) ? as_.movsxd(to.cvt64(), source.cvt32()) : as_.mov(to.cvt32(), source.cvt32());
        } else if (is_signed) {
            as_.movsx(to, source.changeBit(static_cast<int>(width)));
        } else {
            as_.movzx(to.cvt32(), source.changeBit(static_cast<int>(width)));
        }
    }

    Reg32e extended(Register reg, const Reg32e& scratch) {
        if (in_.source_size == in_.size) {
            return as_.use(reg, scratch);
        }
        extend(scratch, reg, in_.source_size, in_.is_signed);
        return scratch;
    }

    void move(const Reg32e& to, const Reg32e& from) {
        if (to.getIdx() != from.getIdx()) {
            as_.mov(to, from);
        }
    }

    /// m, extended, shifted and inverted; or an immediate that is too large to be part of a host instruction.
    Reg32e second_operand() {
        if (in_.immediate) {
            as_.mov(c_, *in_.immediate);
            return c_;
        }
        const Reg32e value = extended(in_.m, c_);
        if (in_.amount == 0 && !in_.has(trait::inverts)) {
            return value;
        }
        move(c_, value);
        if (const auto amount = static_cast<int>(in_.amount); amount != 0) {
            switch (in_.shift) {
            case Shift::left:
                as_.shl(c_, amount);
                break;
            case Shift::right:
                as_.shr(c_, amount);
                break;
            case Shift::signed_right:
                as_.sar(c_, amount);
                break;
            default:
                as_.ror(c_, amount);
            }
        }
        if (in_.has(trait::inverts)) {
            as_.not_(c_);
        }
        return c_;
    }

    [[nodiscard]] bool subtracts() const {
        return in_.opcode == Opcode::subtract || in_.opcode == Opcode::conditional_subtract;
    }

    template <typename Second>
    void apply(const Second& second, bool is_second_in_result) {
        const bool only_tests = in_.d == Register::none && (subtracts() || in_.opcode == Opcode::bit_and);
        if (only_tests) {
            return subtracts() ? as_.cmp(as_.use(in_.n, a_), second) : as_.test(as_.use(in_.n, a_), second);
        }
        const Reg32e place = is_second_in_result ? a_ : result_;
        move(place, as_.use(in_.n, place));
        if (subtracts()) {
            as_.sub(place, second);
        } else if (in_.opcode == Opcode::bit_and) {
            as_.and_(place, second);
        } else if (in_.opcode == Opcode::bit_or) {
            as_.or_(place, second);
        } else if (in_.opcode == Opcode::bit_xor) {
            as_.xor_(place, second);
        } else {
            as_.add(place, second);
        }
        as_.store(in_.d, place);
    }

    void binary() {
        if (in_.immediate && (in_.size == 32 || Xbyak::inner::IsInInt32(*in_.immediate))) {
            apply(static_cast<std::uint32_t>(*in_.immediate), false);
        } else {
            const Reg32e second = second_operand();
            apply(second, second.getIdx() == result_.getIdx());
        }
        if (in_.has(trait::sets_flags)) {
            writer_.set_flags(subtracts());
        }
    }

    void with_carry() {
        const bool borrows = in_.opcode == Opcode::subtract_with_carry;
        if (!in_.has(trait::sets_flags)) {
            writer_.preserve_flags();
        }
        writer_.fetch_flags();
        writer_.orient_carry(borrows);
        as_.load(a_, in_.n);
        borrows ? as_.sbb(a_, as_.use(in_.m, c_)) : as_.adc(a_, as_.use(in_.m, c_));
        as_.store(in_.d, a_);
        in_.has(trait::sets_flags) ? writer_.set_flags(borrows) : writer_.note_flags_in_memory();
    }

    [[nodiscard]] bool is_unconditional() const { return in_.condition.value_or(14) >= 14; }

    /// Without a branch, since the condition is often one that the host could not predict.
    void conditional_compare() {
        if (is_unconditional()) {
            return binary();
        }
        as_.set_if(writer_.condition(in_.condition.value_or(0)), dl);
        binary();
        writer_.orient_carry(true);
        as_.lahf();
        as_.seto(al);
        as_.mov(ecx, host_flags_of(in_.other_flags));
        as_.test(dl, dl);
        as_.cmovz(eax, ecx);
        as_.mov(as_.at(writer_.context.flags), ax);
        writer_.note_flags_in_memory();
    }

    void select() {
        if (is_unconditional()) {
            as_.load(result_, in_.n);
            return as_.store(in_.d, result_);
        }
        const If holds = writer_.condition(in_.condition.value_or(0));
        as_.load(c_, in_.m);
        if (in_.has(trait::inverts)) {
            as_.not_(c_);
        }
        if (in_.has(trait::increments)) {
            as_.lea(c_, ptr[rcx + 1]);
        }
        as_.move_if(holds, c_, as_.use(in_.n, a_));
        as_.store(in_.d, c_);
    }

    bool shift() {
        if (in_.shift == Shift::rotate) {
            return false;
        }
        const Reg32e value = as_.use(in_.n, a_);
        const Reg32e amount = as_.use(in_.m, c_);
        if (in_.shift == Shift::left) {
            as_.shlx(result_, value, amount);
        } else if (in_.shift == Shift::right) {
            as_.shrx(result_, value, amount);
        } else {
            as_.sarx(result_, value, amount);
        }
        as_.store(in_.d, result_);
        return true;
    }

    void mask(const Reg32e& value, std::uint64_t kept) {
        if (value.isBit(32) || Xbyak::inner::IsInInt32(kept)) {
            as_.and_(value, static_cast<std::uint32_t>(kept));
        } else {
            as_.and_(value, as_.constant64(kept));
        }
    }

    /// Shifts the field up to the top, and then down to its place.
    Reg32e move_field() {
        const auto [from, to, width] = in_.field;
        const Reg32e place = in_.has(trait::merges) ? c_ : result_;
        if (from == 0 && width < in_.size && (width == 8 || width == 16 || width == 32)) {
            extend(place, in_.n, width, in_.is_signed);
        } else {
            const auto spare = static_cast<int>(in_.size - width);
            as_.load(place, in_.n);
            if (spare != from && spare != to) {
                as_.shl(place, spare - from);
            }
            if (spare != to) {
                in_.is_signed ? as_.sar(place, spare) : as_.shr(place, spare);
            }
        }
        if (to != 0) {
            as_.shl(place, to);
        }
        if (in_.has(trait::merges)) {
            as_.load(result_, in_.d);
            mask(result_, ~(low_mask(width) << to));
            as_.or_(result_, place);
        }
        return result_;
    }

    Reg32e insert_constant() {
        as_.load(result_, in_.d);
        mask(result_, ~(low_mask(16) << in_.amount));
        as_.mov(c_, in_.immediate.value_or(0));
        as_.or_(result_, c_);
        return result_;
    }

    Reg32e extract() {
        const auto amount = static_cast<std::uint8_t>(in_.amount);
        if (in_.n == in_.m) {
            as_.rorx(result_, as_.use(in_.n, a_), amount);
            return result_;
        }
        as_.load(a_, in_.m);
        if (amount != 0) {
            as_.shrd(a_, as_.use(in_.n, c_), amount);
        }
        return a_;
    }

    /// The host traps on a divisor of 0, and on one of -1 if the quotient overflows.
    Reg32e divide() {
        as_.load(c_, in_.m);
        as_.load(a_, in_.n);
        Jump back;
        const std::uint8_t* by_zero_or_minus_one = as_.cold([&] {
            as_.imul(a_, c_);
            back = as_.jump();
        });
        if (in_.is_signed) {
            as_.lea(d_, ptr[rcx + 1]);
            as_.cmp(d_, 1);
            as_.jump(If::below_or_equal, by_zero_or_minus_one);
            in_.size == 64 ? as_.cqo() : as_.cdq();
            as_.idiv(c_);
        } else {
            as_.test(c_, c_);
            as_.jump(If::equal, by_zero_or_minus_one);
            as_.xor_(edx, edx);
            as_.div(c_);
        }
        as_.land(back);
        return a_;
    }

    Reg32e multiply() {
        move(a_, extended(in_.n, a_));
        as_.imul(a_, extended(in_.m, c_));
        if (in_.has(trait::negates)) {
            as_.load(c_, in_.a);
            as_.sub(c_, a_);
            return c_;
        }
        if (in_.a != Register::none) {
            as_.add(a_, as_.use(in_.a, c_));
        }
        return a_;
    }

    Reg32e reverse() {
        as_.load(a_, in_.n);
        const auto swap_neighbours = [&](unsigned unit) {
            const std::uint64_t lower_units = low_mask(64) / low_mask(2 * unit) * low_mask(unit);
            as_.mov(c_, a_);
            as_.shr(a_, static_cast<int>(unit));
            mask(c_, lower_units);
            mask(a_, lower_units);
            as_.shl(c_, static_cast<int>(unit));
            as_.or_(a_, c_);
        };
        if (in_.amount == 16) {
            swap_neighbours(8);
            return a_;
        }
        as_.bswap(a_);
        if (in_.amount < in_.size) {
            as_.rol(a_, 32);
        }
        for (unsigned unit = in_.source_size; unit < 8; unit *= 2) {
            swap_neighbours(unit);
        }
        return a_;
    }

    /// Barrett's reduction of each 32 bits, by the bit-reversed polynomial and its inverse.
    Reg32e checksum() {
        const MemoryOperand factors = as_.constant({0x1'f701'1641, 0x1'db71'0641});
        const unsigned width = std::min(in_.source_size, 32U);
        as_.load(eax, in_.n);
        as_.load(rcx, in_.m);
        for (unsigned done = 0; done < in_.source_size; done += width) {
            as_.mov(edx, eax);
            as_.xor_(edx, ecx);
            as_.shr(rcx, 32);
            as_.shr(rax, static_cast<int>(width));
            as_.shl(rdx, static_cast<int>(32 - width));
            as_.vmovd(xmm0, edx);
            as_.vpclmulqdq(xmm0, xmm0, factors, 0x00);
            as_.vpand(xmm0, xmm0, as_.constant({low_mask(32), 0}));
            as_.vpclmulqdq(xmm0, xmm0, factors, 0x10);
            as_.vpextrd(edx, xmm0, 1);
            as_.xor_(eax, edx);
        }
        return eax;
    }

    Reg32e compute() {
        switch (in_.opcode) {
        case Opcode::move_field:
            return move_field();
        case Opcode::insert_constant:
            return insert_constant();
        case Opcode::extract:
            return extract();
        case Opcode::divide:
            return divide();
        case Opcode::multiply:
            return multiply();
        case Opcode::multiply_high:
            as_.load(rax, in_.n);
            in_.is_signed ? as_.imul(as_.use(in_.m, rcx)) : as_.mul(as_.use(in_.m, rcx));
            return rdx;
        case Opcode::reverse:
            return reverse();
        case Opcode::count_leading_zeros:
            as_.lzcnt(result_, as_.use(in_.n, a_));
            return result_;
        case Opcode::count_leading_signs:
            as_.load(a_, in_.n);
            as_.lea(c_, ptr[rax + rax]);
            as_.xor_(a_, c_);
            as_.or_(a_, 1);
            as_.lzcnt(a_, a_);
            return a_;
        case Opcode::crc32:
            return checksum();
        case Opcode::crc32c:
            as_.load(eax, in_.n);
            as_.load(rcx, in_.m);
            as_.crc32(sized(rax, in_.source_size), rcx.changeBit(static_cast<int>(in_.source_size)));
            return eax;
        default: // A rotation by a register.
            as_.load(c_, in_.m);
            as_.load(a_, in_.n);
            as_.ror(a_, cl);
            return a_;
        }
    }

    InstructionWriter& writer_;
    Assembler& as_;
    const Instruction& in_;
    // rax, rcx and rdx in the instruction's size.
    Reg32e a_;
    Reg32e c_;
    Reg32e d_;
    Reg32e result_;
};

} // namespace

bool write_integer(InstructionWriter& writer, const Instruction& in) {
    return IntegerWriter(writer, in).write();
}

} // namespace abide::x64
