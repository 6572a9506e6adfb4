// The copies and fills of MOPS, which glibc uses for every memcpy and memset on a core that has them.
//
// The first of the three instructions does all the work, so the other two mostly find a count of zero. That case is
// written out, and so is a short block that lies within one page. Any other case calls the interpreter.
#include "emulator/engine/translator/instruction_writer.hpp"
#include "emulator/engine/translator/lanes.hpp"

namespace abide::x64 {
namespace {

using namespace Xbyak::util;

class BlockCopyWriter {
public:
    BlockCopyWriter(InstructionWriter& writer, const Instruction& instruction, const MemoryAccess& access)
        : writer_(writer), as_(writer.as), in_(instruction), access_(access) {}

    void write() {
        const bool is_first_part = in_.has(trait::sets_flags);
        writer_.clobber_flags();
        as_.load(rcx, access_.count);
        as_.test(rcx, rcx);
        const Jump is_empty = as_.jump(If::equal);
        Jump is_moved;
        if (is_first_part) {
            move_short_block();
            is_moved = as_.jump();
            std::ranges::for_each(unusual_, [&](Jump each) { as_.land(each); });
        }
        writer_.call_interpreter();
        as_.land(is_empty);
        if (is_first_part) {
            as_.land(is_moved);
            writer_.store_flags(0);
        }
    }

private:
    static constexpr unsigned longest = 64;

    [[nodiscard]] bool copies() const { return access_.source != Register::none; }
    void leave_if(If condition) { unusual_.push_back(as_.jump(condition)); }

    /// Uses rcx.
    void find_on_host(const Reg64& host, Register pointer) {
        as_.load(host, pointer);
        as_.test(as_.at(writer_.context.outside_memory), host);
        leave_if(If::not_equal);
        as_.mov(ecx, host.cvt32());
        as_.and_(ecx, page_size - 1);
        as_.cmp(ecx, page_size - longest);
        leave_if(If::above);
        as_.add(host, r15);
    }

    void move_short_block() {
        as_.cmp(rcx, longest);
        leave_if(If::above);
        find_on_host(rax, access_.base);
        if (copies()) {
            find_on_host(rdx, access_.source);
            // A copy that goes backwards leaves other values in its registers.
            if (!in_.has(trait::increments)) {
                as_.mov(rcx, rax);
                as_.sub(rcx, rdx);
                as_.cmp(rcx, longest);
                leave_if(If::below);
            }
        } else {
            as_.vmovd(xmm0, as_.use(in_.m, edx).cvt32());
            as_.vpbroadcastb(xmm0, xmm0);
        }
        as_.load(rcx, access_.count);
        std::vector<Jump> done;
        for (unsigned half = longest / 2; half > 1; half /= 2) {
            as_.cmp(ecx, half);
            const Jump is_shorter = as_.jump(If::below);
            move_both_ends(half);
            done.push_back(as_.jump());
            as_.land(is_shorter);
        }
        move_both_ends(1);
        std::ranges::for_each(done, [&](Jump each) { as_.land(each); });
        for (const Register pointer : RegisterSet{access_.base, access_.source}) {
            as_.lea(rax, ptr[as_.use(pointer, rax) + rcx]);
            as_.store(pointer, rax);
        }
        as_.store_constant(access_.count, 0);
    }

    /// Moves so many bytes at the block's start, and as many at its end. All are loaded before any is stored.
    void move_both_ends(unsigned bytes) {
        const unsigned size = std::min(bytes, segment_size);
        std::vector<RegExp> offsets;
        for (unsigned offset = 0; offset < bytes; offset += size) {
            offsets.emplace_back(offset);
            offsets.push_back(rcx - (offset + size));
        }
        const auto holder = [&](std::size_t index) { return Xmm(copies() ? static_cast<int>(index) : 0); };
        for (std::size_t index = 0; index < offsets.size() && copies(); ++index) {
            const MemoryOperand from = Xbyak::AddressFrame(8 * size)[rdx + offsets[index]];
            size == segment_size ? as_.vmovdqu(holder(index), from)
                                 : LaneWriter(as_).insert(8 * size, holder(index), holder(index), from, 0);
        }
        for (std::size_t index = 0; index < offsets.size(); ++index) {
            const MemoryOperand to = Xbyak::AddressFrame(8 * size)[rax + offsets[index]];
            size == segment_size ? as_.vmovdqu(to, holder(index))
                                 : LaneWriter(as_).extract(8 * size, to, holder(index), 0);
        }
    }

    InstructionWriter& writer_;
    Assembler& as_;
    const Instruction& in_;
    const MemoryAccess& access_;
    std::vector<Jump> unusual_;
};

} // namespace

bool write_block_copy(InstructionWriter& writer, const Instruction& in) {
    if (!in.memory || in.memory->count == Register::none) {
        return false;
    }
    BlockCopyWriter(writer, in, *in.memory).write();
    return true;
}

} // namespace abide::x64
