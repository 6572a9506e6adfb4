// The SVE instructions that loops and the C library's memcpy spend their time in, for vectors of up to 512 bits.
//
// Only the usual case is written out: every lane active, or for a load or a store the first so many. Arithmetic is then
// that of Advanced SIMD, once for each segment of 128 bits. Any other case calls the interpreter.
#include "emulator/engine/translator/instruction_writer.hpp"

namespace abide::x64 {
namespace {

using namespace Xbyak::util;

/// Its predicate fits a general register.
constexpr unsigned largest_translated_vector = 64;

/// The bytes from `largest_translated_vector - n` on are a mask of n bytes, and those in the upper half are zeros.
alignas(2 * largest_translated_vector) constexpr auto falling_bytes = [] {
    std::array<std::uint8_t, std::size_t{2} * largest_translated_vector> bytes{};
    std::fill_n(bytes.begin(), largest_translated_vector, 0xff);
    return bytes;
}();

/// Whether Advanced SIMD's writers can do it for one segment.
bool is_like_advanced_simd(const Instruction& in) {
    const bool has_usual_sources = is_vector(in.n) && in.shape != Shape::pairwise && in.shape != Shape::across_lanes &&
                                   in.shape != Shape::wide_second;
    const bool has_wide_lanes = std::max(in.size, in.source_size) == 64;
    switch (in.opcode) {
    case Opcode::vector_constant:
        return true;
    case Opcode::duplicate:
        return !in.element;
    case Opcode::vector_add:
    case Opcode::vector_subtract:
    case Opcode::vector_and:
    case Opcode::vector_or:
    case Opcode::vector_xor:
    case Opcode::maximum:
    case Opcode::minimum:
    case Opcode::shift_left:
    case Opcode::shift_right:
    case Opcode::add_pairs_long:
    case Opcode::absolute:
    case Opcode::negate:
        return has_usual_sources;
    case Opcode::absolute_difference:
    case Opcode::vector_multiply:
        return !in.has(trait::halves) && (!has_wide_lanes || in.shape == Shape::widening);
    case Opcode::doubling_multiply:
        return !has_wide_lanes && in.size > 8 && !in.has(trait::accumulates);
    case Opcode::dot_product:
    case Opcode::matrix_multiply:
        return !has_wide_lanes;
    case Opcode::float_add:
    case Opcode::float_subtract:
    case Opcode::float_multiply:
    case Opcode::float_divide:
    case Opcode::float_multiply_add:
    case Opcode::float_maximum:
    case Opcode::float_minimum:
    case Opcode::float_absolute:
    case Opcode::float_negate:
        return has_usual_sources && in.size >= 32;
    case Opcode::integer_to_float:
    case Opcode::float_to_integer:
        return in.size == 32 && in.source_size == 32;
    default:
        return false;
    }
}

bool is_simple_access(const MemoryAccess& access) {
    const auto& lanes = access.lanes;
    return lanes && lanes->layout == LaneAccess::Layout::contiguous && lanes->faults == LaneAccess::Faults::all &&
           lanes->registers == 1 && (lanes->element_size == lanes->lane_size || access.reads);
}

class ScalableWriter {
public:
    ScalableWriter(InstructionWriter& writer, const Instruction& instruction)
        : writer_(writer), as_(writer.as), in_(instruction), segments_(std::max(in_.vector_size / segment_size, 1U)),
          lane_bytes_(in_.is_sve() ? in_.vector_size / in_.lanes : 1),
          all_lanes_(first_lanes(in_.vector_size, std::min(lane_bytes_, 8U)).front()) {}

    /// Returns false, having written nothing, if it lacks the instruction.
    bool write() {
        if (in_.opcode == Opcode::while_in_order && !in_.is_upper && !in_.has(trait::or_equal)) {
            count_lanes_below_bound();
        } else if (in_.opcode == Opcode::predicate_constant && !in_.has(trait::sets_flags)) {
            as_.mov(rcx, first_lanes(in_.amount * lane_bytes_, lane_bytes_).front());
            as_.mov(predicate(in_.d), rcx);
        } else if (const auto& access = in_.memory; access && is_simple_access(*access)) {
            access_memory(*access, access->lanes.value_or(LaneAccess{}));
        } else if (is_like_advanced_simd(in_)) {
            compute_each_segment();
        } else {
            return false;
        }
        if (!unusual_.empty()) {
            const Jump done = as_.jump();
            std::ranges::for_each(unusual_, [&](Jump each) { as_.land(each); });
            writer_.call_interpreter();
            as_.land(done);
        }
        return true;
    }

private:
    static MemoryOperand predicate(Register reg) {
        return Assembler::in_state(
            offsetof(CpuState, predicates) + (index_of(reg) - index_of(Register::p0)) * sizeof(Predicate), 64);
    }
    void leave_if(If condition) { unusual_.push_back(as_.jump(condition)); }

    void count_lanes_below_bound() {
        writer_.clobber_flags();
        for (const auto& [host, guest] : {std::pair{rax, in_.m}, {rcx, in_.n}}) {
            as_.load(sized(host, in_.source_size), guest);
            if (in_.is_signed && in_.source_size == 32) {
                as_.movsxd(host, host.cvt32());
            }
        }
        as_.sub(rax, rcx);
        as_.move_if(in_.is_signed ? If::less : If::below, rax, as_.constant64(0));
        as_.mov(edx, host_flags_of(0b1010));
        as_.cmp(rax, in_.lanes);
        as_.move_if(If::above_or_equal, rdx, as_.constant64(host_flags_of(0b1000)));
        as_.move_if(If::above_or_equal, rax, as_.constant64(in_.lanes));
        as_.imul(eax, eax, static_cast<int>(lane_bytes_));
        as_.test(eax, eax);
        as_.move_if(If::equal, rdx, as_.constant64(host_flags_of(0b0110)));
        as_.mov(as_.at(writer_.context.flags), dx);
        as_.bzhi(rax, as_.constant64(all_lanes_), rax);
        as_.mov(predicate(in_.d), rax);
    }

    /// Sets the host's zero flag if all lanes are active, and leaves the others in rdx, and the predicate in rcx.
    void find_inactive_lanes() {
        as_.mov(rcx, predicate(in_.governing));
        as_.andn(rdx, rcx, as_.constant64(all_lanes_));
    }

    /// The interpreter fills in the zeros of a register that has nothing above its 128 bits.
    void require_upper_segments(RegisterSet sources) {
        for (const Register reg : segments_ > 1 ? sources & vector_registers : RegisterSet{}) {
            as_.cmp(Assembler::has_upper_segments(reg), 0);
            leave_if(If::equal);
        }
    }

    void note_upper_segments(Register reg) {
        if (writer_.habits.has_long_vectors) {
            as_.mov(Assembler::has_upper_segments(reg), segments_ > 1 ? 1 : 0);
        }
    }

    void compute_each_segment() {
        Instruction segment = in_;
        const bool is_floating = group_of(in_.opcode) == OpcodeGroup::floating;
        segment.lanes = in_.lanes / segments_;
        segment.rounding = in_.opcode == Opcode::float_to_integer ? Rounding::to_zero : in_.rounding;
        if (in_.governing != Register::none || segments_ > 1 || is_floating) {
            writer_.clobber_flags();
        }
        if (in_.governing != Register::none) {
            segment.traits &= ~trait::merges;
            find_inactive_lanes();
            leave_if(If::not_equal);
        }
        require_upper_segments(in_.reads);
        // Floating point may still be handed over at any segment, so its results wait until the last is known.
        const bool are_staged = is_floating && segments_ > 1;
        for (unsigned number = 0; number < segments_; ++number) {
            as_.select_segment(number, are_staged ? &writer_.context.staged_segments.at(number) : nullptr);
            static_cast<void>(is_floating ? write_floating(writer_, segment)
                                          : write_vector_move(writer_, segment) || write_vector(writer_, segment));
        }
        for (unsigned number = 0; number < segments_ && are_staged; ++number) {
            as_.vmovdqa(xmm0, as_.at(writer_.context.staged_segments.at(number)));
            as_.select_segment(number);
            as_.store_vector(in_.d, xmm0);
        }
        as_.select_segment(0);
        note_upper_segments(in_.d);
    }

    void access_memory(const MemoryAccess& access, const LaneAccess& lanes) {
        writer_.clobber_flags();
        require_upper_segments(in_.reads);
        compute_address(as_, access, writer_.pc);
        as_.test(as_.at(writer_.context.outside_memory), rax);
        leave_if(If::not_equal);
        as_.add(rax, r15);
        find_inactive_lanes();
        const Jump are_all_active = as_.jump(If::equal);
        as_.and_(rcx, as_.constant64(all_lanes_));
        as_.tzcnt(rdx, rdx);
        as_.shrx(rcx, rcx, rdx);
        as_.test(rcx, rcx);
        leave_if(If::not_equal);
        access.reads ? load_first_lanes(access, lanes) : store_first_bytes(lanes.first);
        const Jump done = as_.jump();
        as_.land(are_all_active);
        for (unsigned number = 0; number < segments_; ++number) {
            as_.select_segment(number);
            if (access.reads) {
                load_segment(lanes, number);
                as_.store_vector(lanes.first, xmm0);
            } else {
                as_.vmovdqu(ptr[rax + std::size_t{number} * segment_size], as_.use_vector(lanes.first, xmm0));
            }
        }
        as_.select_segment(0);
        as_.land(done);
        if (access.reads) {
            note_upper_segments(lanes.first);
        }
    }

    /// From the host's address in rax to xmm0.
    void load_segment(const LaneAccess& lanes, unsigned number) {
        using Load = void (Assembler::*)(const Xmm&, const Xbyak::Operand&);
        // By the sum of the two sizes.
        const std::map<unsigned, std::pair<Load, Load>> extensions{
            {1 + 2, {&Assembler::vpmovzxbw, &Assembler::vpmovsxbw}},
            {1 + 4, {&Assembler::vpmovzxbd, &Assembler::vpmovsxbd}},
            {1 + 8, {&Assembler::vpmovzxbq, &Assembler::vpmovsxbq}},
            {2 + 4, {&Assembler::vpmovzxwd, &Assembler::vpmovsxwd}},
            {2 + 8, {&Assembler::vpmovzxwq, &Assembler::vpmovsxwq}},
            {4 + 8, {&Assembler::vpmovzxdq, &Assembler::vpmovsxdq}}};
        const MemoryOperand elements =
            ptr[rax + std::size_t{number} * segment_size / lanes.lane_size * lanes.element_size];
        if (lanes.element_size == lanes.lane_size) {
            return as_.vmovdqu(xmm0, elements);
        }
        const auto [unsigned_load, signed_load] = extensions.at(lanes.element_size + lanes.lane_size);
        (as_.*(in_.is_signed ? signed_load : unsigned_load))(xmm0, elements);
    }

    /// They take rdx bytes of the vector. The other lanes may be read too if they lie in the same page.
    void load_first_lanes(const MemoryAccess& access, const LaneAccess& lanes) {
        as_.mov(rcx, std::bit_cast<std::uint64_t>(&falling_bytes[largest_translated_vector]));
        as_.neg(rdx);
        as_.move_if(If::equal, rax, rcx);
        as_.add(rdx, rcx);
        as_.mov(ecx, eax);
        as_.and_(ecx, page_size - 1);
        as_.cmp(ecx, static_cast<std::uint32_t>(page_size - access.size));
        leave_if(If::above);
        for (unsigned number = 0; number < segments_; ++number) {
            as_.select_segment(number);
            load_segment(lanes, number);
            as_.vpand(xmm0, xmm0, ptr[rdx + std::size_t{number} * segment_size]);
            as_.store_vector(lanes.first, xmm0);
        }
        as_.select_segment(0);
    }

    /// Just rdx of them, since another process may own the next. Each size of move covers up to twice its own.
    void store_first_bytes(Register reg) {
        const auto source = [&](const RegExp& offset) { return ptr[Assembler::whole_vector(reg) + offset]; };
        as_.vmovdqa(source(RegExp(0)), as_.use_vector(reg, xmm0));
        std::vector<Jump> done;
        for (unsigned size = std::bit_floor(in_.vector_size - 1); size >= lane_bytes_; size /= 2) {
            as_.cmp(edx, size);
            const Jump is_less = as_.jump(If::below);
            for (const RegExp& start : {RegExp(0), RegExp(rdx) - size}) {
                for (unsigned offset = 0; offset < size && size >= segment_size; offset += segment_size) {
                    as_.vmovdqu(xmm0, source(start + offset));
                    as_.vmovdqu(ptr[rax + start + offset], xmm0);
                }
                if (size < segment_size) {
                    const Xbyak::Reg scratch = rcx.changeBit(static_cast<int>(8 * size));
                    as_.mov(scratch, source(start));
                    as_.mov(ptr[rax + start], scratch);
                }
            }
            done.push_back(as_.jump());
            as_.land(is_less);
        }
        std::ranges::for_each(done, [&](Jump each) { as_.land(each); });
    }

    InstructionWriter& writer_;
    Assembler& as_;
    const Instruction& in_;
    unsigned segments_;
    unsigned lane_bytes_;
    std::uint64_t all_lanes_;
    std::vector<Jump> unusual_; ///< To the call of the interpreter.
};

} // namespace

bool write_scalable(InstructionWriter& writer, const Instruction& in) {
    return in.vector_size <= largest_translated_vector && ScalableWriter(writer, in).write();
}

} // namespace abide::x64
