#include "emulator/engine/translator/instruction_writer.hpp"

namespace abide::x64 {

using namespace Xbyak::util;

void InstructionWriter::begin(const Instruction& instruction, Address address, std::size_t index,
                              std::function<bool()> are_flags_live) {
    instruction_ = &instruction;
    pc = address;
    index_ = static_cast<std::uint16_t>(index);
    are_flags_live_ = std::move(are_flags_live);
}

bool InstructionWriter::write() {
    const Instruction& in = *instruction_;
    const bool is_plain_sum = in.is_sve() && group_of(in.opcode) == OpcodeGroup::integer; // As `addvl` is.
    if (in.is_interpreted && !is_plain_sum) {
        if (!write_signing(*this, in) && !write_block_copy(*this, in) && !write_scalable(*this, in)) {
            call_interpreter();
        }
        return true;
    }
    switch (group_of(in.opcode)) {
    case OpcodeGroup::integer:
        return write_integer(*this, in);
    case OpcodeGroup::control:
        return write_system(*this, in);
    case OpcodeGroup::memory:
        return write_memory(*this, in);
    case OpcodeGroup::vector:
        return write_vector_move(*this, in) || write_vector(*this, in);
    case OpcodeGroup::floating:
        return write_floating(*this, in);
    case OpcodeGroup::crypto:
        return write_crypto(*this, in);
    default:
        return false;
    }
}

void InstructionWriter::hand_to_unicorn() {
    clobber_flags();
    runtime_->emit_exit({translation_, index_, ExitRecord::Reason::step});
}

void InstructionWriter::step_if(If condition) {
    if (step_stub_ == nullptr) {
        step_stub_ = as.cold([&] {
            runtime_->emit_exit({translation_, index_, ExitRecord::Reason::step});
            after_step_ = as.jump();
        });
    }
    as.jump(condition, step_stub_);
}

void InstructionWriter::clear_upper_segments() {
    const RegisterSet written = instruction_->writes & vector_registers;
    if (instruction_->is_interpreted) {
        cleared_ = {};
        return;
    }
    for (const Register reg : written - cleared_) {
        as.mov(Assembler::has_upper_segments(reg), 0);
    }
    cleared_ |= written;
}

void InstructionWriter::finish() {
    if (std::exchange(step_stub_, nullptr) != nullptr) {
        as.land(after_step_);
    }
    if (habits.has_long_vectors) {
        clear_upper_segments();
    }
    // No constant that an instruction can add takes an address as far as another window, even in a whole block.
    const auto& sum = instruction_->sum;
    const auto& access = instruction_->memory;
    const bool stays_near = sum && (sum->source == Register::pc || tested_.contains(sum->source)) &&
                            (!access || std::ranges::count(access->data, sum->result) == 0);
    tested_ = tested_ - instruction_->writes - RegisterSet{instruction_->signing.pointer};
    if (stays_near) {
        tested_.add(sum->result);
    }
}

Code InstructionWriter::exit_stub(ExitRecord::Reason reason) const {
    return as.cold([&] { runtime_->emit_exit({translation_, index_, reason}); });
}

void InstructionWriter::preserve_flags() {
    if (flags_.are_unsaved && are_flags_live_()) {
        orient_carry(true);
        as.lahf();
        as.seto(al);
        as.mov(as.at(context.flags), ax);
    }
    flags_.are_unsaved = false;
}

void InstructionWriter::clobber_flags() {
    preserve_flags();
    flags_ = {};
}

void InstructionWriter::set_flags(bool is_carry_inverted) {
    flags_ = {.are_guests = true, .is_carry_inverted = is_carry_inverted, .are_unsaved = true};
}

void InstructionWriter::store_flags(unsigned nzcv) {
    as.mov(eax, host_flags_of(nzcv));
    as.mov(as.at(context.flags), ax);
}

void InstructionWriter::fetch_flags() {
    if (!flags_.are_guests) {
        as.movzx(eax, as.at(context.flags));
        as.add(al, 0x7f); // It overflows if al is 1.
        as.sahf();
        flags_ = {.are_guests = true, .is_carry_inverted = true};
    }
}

void InstructionWriter::orient_carry(bool is_inverted) {
    if (std::exchange(flags_.is_carry_inverted, is_inverted) != is_inverted) {
        as.cmc();
    }
}

If InstructionWriter::condition(unsigned code) {
    constexpr std::array tests{If::equal, If::above_or_equal,   If::negative, If::overflow,
                               If::above, If::greater_or_equal, If::greater};
    fetch_flags();
    If test = tests.at(code / 2);
    if (test == If::above) {
        orient_carry(true);
    } else if (test == If::above_or_equal && !flags_.is_carry_inverted) {
        test = !test;
    }
    return code % 2 == 0 ? test : !test;
}

void InstructionWriter::test_address(const Reg32e& address) {
    flags_ = {};
    as.test(as.at(context.outside_memory), address);
    as.jump(If::not_equal, exit_stub(ExitRecord::Reason::bad_address));
}

RegExp InstructionWriter::address_of(const MemoryAccess& access) {
    preserve_flags();
    const auto offset = static_cast<std::size_t>(access.offset);
    if (access.base == Register::pc) {
        compute_address(as, access, pc);
        return r15 + rax;
    }
    if (habits.tags_pointers || access.index != Register::none) {
        flags_ = {};
        compute_address(as, access, pc);
        if (habits.tags_pointers) {
            as.and_(rax, as.constant64(untagged({~std::uint64_t{0}}).value));
        }
        test_address(rax);
        return r15 + rax;
    }
    const Reg32e base = as.use(access.base, rax);
    if (!tested_.contains(access.base)) {
        test_address(base);
        tested_.add(access.base);
    }
    return r15 + base + offset;
}

void compute_address(Assembler& as, const MemoryAccess& access, Address pc) {
    if (access.base == Register::pc) {
        return as.mov(rax, pc.moved(access.offset).value);
    }
    const Reg32e base = as.use(access.base, rax);
    if (access.index == Register::none) {
        return as.lea(rax, ptr[base + static_cast<std::size_t>(access.offset)]);
    }
    Reg32e index = rcx;
    if (access.extend == Extend::none) {
        index = as.use(access.index, rcx);
    } else if (access.extend == Extend::zero_from_32) {
        as.load(ecx, access.index);
    } else {
        as.movsxd(rcx, as.use(access.index, ecx));
    }
    constexpr unsigned largest_scale = 3;
    if (access.shift > largest_scale) {
        as.lea(rcx, ptr[index + index]);
        index = rcx;
    }
    as.lea(rax, ptr[base + index * (1 << std::min<unsigned>(access.shift, largest_scale))]);
}

} // namespace abide::x64
