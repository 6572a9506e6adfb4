// Ordered, exclusive and atomic accesses. They are atomic on the host too, since another process may share the memory.
//
// A load-exclusive notes its address and its value. The store-exclusive succeeds if it is to that address and memory
// still holds that value, as under QEMU.
#include "emulator/engine/translator/instruction_writer.hpp"

namespace abide::x64 {
namespace {

using namespace Xbyak::util;

/// The host's address is in rdx throughout.
class AtomicWriter {
public:
    AtomicWriter(InstructionWriter& writer, const Instruction& instruction, const MemoryAccess& access)
        : as_(writer.as), context_(writer.context), in_(instruction), access_(access), bits_(8U * access.size),
          place_(Xbyak::AddressFrame(std::min(bits_, 64U))[rdx]) {
        writer.clobber_flags();
        if (in_.opcode == Opcode::exclusive_access && access.writes) {
            // The address needs no test, since nothing is stored unless it is the one that was loaded from.
            as_.load(rdx, access.base);
            as_.and_(rdx, as_.constant64(untagged({~std::uint64_t{0}}).value));
            as_.add(rdx, r15);
            return;
        }
        as_.lea(rdx, ptr[writer.address_of(access)]);
        as_.test(dl, access.size - 1U);
        writer.step_if(If::not_equal);
    }

    void write() {
        switch (in_.opcode) {
        case Opcode::ordered_access:
            return access_.reads ? load() : exchange(access_.data[0]);
        case Opcode::exclusive_access:
            return access_.reads ? load_exclusive() : store_exclusive();
        case Opcode::swap:
            exchange(in_.m);
            return store_result();
        case Opcode::atomic_add:
            as_.load(rax, in_.m);
            as_.lock();
            as_.xadd(place_, part(rax));
            return store_result();
        case Opcode::compare_and_swap:
            as_.load(rax, in_.d);
            as_.load(rcx, in_.a);
            compare_and_exchange();
            return store_result();
        default:
            update();
            return store_result();
        }
    }

private:
    [[nodiscard]] Xbyak::Reg part(const Reg64& reg) const { return reg.changeBit(static_cast<int>(bits_)); }

    void zero_extend(const Xbyak::Operand& from) {
        bits_ < 32 ? as_.movzx(eax, from) : as_.mov(sized(rax, bits_), from);
    }

    void store_result() {
        zero_extend(part(rax));
        as_.store(in_.d, rax);
    }

    void exchange(Register value) {
        as_.load(rax, value);
        as_.xchg(place_, part(rax));
    }

    void compare_and_exchange() {
        as_.lock();
        as_.cmpxchg(place_, part(rcx));
    }

    void load() {
        zero_extend(place_);
        as_.store(access_.data[0], rax);
    }

    void load_exclusive() {
        zero_extend(place_);
        as_.mov(as_.at(context_.exclusive_address), rdx);
        as_.mov(as_.at(context_.exclusive_value[0]), rax);
        if (access_.size == 16) {
            as_.mov(rcx, qword[rdx + 8]);
            as_.mov(as_.at(context_.exclusive_value[1]), rcx);
        } else if (access_.size != access_.data_size) {
            as_.mov(rcx, rax);
            as_.shr(rcx, 32);
            as_.mov(eax, eax);
        }
        as_.store(access_.data[0], rax);
        as_.store(access_.data[1], rcx);
    }

    /// cmpxchg16b needs rbx, which holds a register of the guest's. A load goes first, to take any fault.
    void exchange_pair() {
        as_.lock();
        as_.or_(qword[rdx], 0);
        as_.load(rax, access_.data[0]);
        as_.load(rcx, access_.data[1]);
        as_.push(rbx);
        as_.push(rsi);
        as_.mov(rbx, rax);
        as_.mov(rsi, rdx);
        as_.mov(rax, as_.at(context_.exclusive_value[0]));
        as_.mov(rdx, as_.at(context_.exclusive_value[1]));
        as_.lock();
        as_.cmpxchg16b(ptr[rsi]);
        as_.pop(rsi);
        as_.pop(rbx);
    }

    void store_exclusive() {
        as_.cmp(rdx, as_.at(context_.exclusive_address));
        const Jump is_elsewhere = as_.jump(If::not_equal);
        if (access_.size == 16) {
            exchange_pair();
        } else {
            as_.load(sized(rcx, 8U * access_.data_size), access_.data[0]);
            if (access_.size != access_.data_size) {
                as_.load(eax, access_.data[1]);
                as_.shl(rax, 32);
                as_.or_(rcx, rax);
            }
            as_.mov(rax, as_.at(context_.exclusive_value[0]));
            compare_and_exchange();
        }
        as_.land(is_elsewhere);
        as_.setne(al);
        as_.movzx(eax, al);
        as_.store(in_.d, eax);
        as_.mov(rcx, no_exclusive_address);
        as_.mov(as_.at(context_.exclusive_address), rcx);
    }

    void update() {
        zero_extend(place_);
        Code again = as_.here();
        as_.load(rcx, in_.m);
        if (in_.opcode == Opcode::atomic_clear) {
            as_.andn(rcx, rcx, rax);
        } else if (in_.opcode == Opcode::atomic_xor) {
            as_.xor_(rcx, rax);
        } else if (in_.opcode == Opcode::atomic_set) {
            as_.or_(rcx, rax);
        } else {
            const If is_greater = in_.is_signed ? If::greater : If::above;
            as_.cmp(part(rax), part(rcx));
            as_.move_if(in_.opcode == Opcode::atomic_maximum ? is_greater : !is_greater, rcx, rax);
        }
        compare_and_exchange();
        as_.jump(If::not_equal, again);
    }

    Assembler& as_;
    Context& context_;
    const Instruction& in_;
    const MemoryAccess& access_;
    unsigned bits_;
    MemoryOperand place_;
};

} // namespace

bool write_atomic(InstructionWriter& writer, const Instruction& in, const MemoryAccess& access) {
    if (in.opcode == Opcode::compare_and_swap_pair) {
        return false;
    }
    AtomicWriter(writer, in, access).write();
    return true;
}

} // namespace abide::x64
