// The one description of an A64 instruction: an opcode with typed operands, and the effects that follow from them.
// The translator, the checker and the listings all work from it, and nothing else looks at the bits of a word.
// table/ has the encodings. Property tests prove both against the engines.
#pragma once

#include "emulator/a64/cpu_state.hpp"
#include "emulator/a64/opcode.hpp"

#include <array>
#include <cstdint>
#include <optional>

namespace abide {

enum class Flow : std::uint8_t { next, trap, conditional, jump, indirect_jump, call, indirect_call, ret };

constexpr bool is_direct_branch(Flow flow) {
    return flow == Flow::conditional || flow == Flow::jump || flow == Flow::call;
}

/// Whether the next instruction may run after this one, at once or when a call has returned.
constexpr bool may_reach_next(Flow flow) {
    return flow <= Flow::conditional || flow == Flow::call || flow == Flow::indirect_call;
}

constexpr bool needs_landing_pad(Flow flow) {
    return flow == Flow::indirect_jump || flow == Flow::indirect_call;
}

enum class Extend : std::uint8_t { none, zero_from_32, sign_from_32 };

enum class Shift : std::uint8_t { left, right, signed_right, rotate };

/// How ld1-ld4 and st1-st4 spread memory over the lanes of consecutive registers, an element to each in turn.
struct Elements {
    Register first = Register::none;
    std::uint8_t registers = 0;
    std::uint8_t size = 0;
    std::uint8_t lanes = 0;
    std::uint8_t first_lane = 0;
    bool replicates = false;
    bool keeps_other_lanes = false;
};

/// How SVE loads or stores the active lanes of its vectors. Sizes are in bytes.
struct LaneAccess {
    enum class Layout : std::uint8_t {
        contiguous,
        repeated,  ///< The first `lanes`, again and again.
        broadcast, ///< One element, for every lane.
        gathered,  ///< Each at the address plus its own lane of `offsets`, which is extended and shifted.
    };
    /// The lanes that may fault. A load stops early in place of any other fault, and FFR says where.
    enum class Faults : std::uint8_t { all, first, none };

    Layout layout = Layout::contiguous;
    Faults faults = Faults::all;
    Register governing = Register::none;
    Register first = Register::none;
    Register offsets = Register::none;
    std::uint8_t registers = 1;    ///< An element goes to each in turn.
    std::uint8_t element_size = 0; ///< In memory.
    std::uint8_t lane_size = 0;
    std::uint16_t lanes = 0;
};

/// All sizes here are in bytes.
struct MemoryAccess {
    bool reads = false;
    bool writes = false;
    Register base = Register::none; ///< pc for a literal.
    std::int64_t offset = 0;
    Register index = Register::none;
    Extend extend = Extend::none;
    std::uint8_t shift = 0;
    std::uint16_t size = 0;
    bool rounds_down = false; ///< To a multiple of the size, as `dc zva` does.
    bool is_base_signed = false;
    /// The registers whose low `data_size` bytes are moved, in memory order. None where lanes or bytes are rearranged.
    std::array<Register, 4> data{Register::none, Register::none, Register::none, Register::none};
    std::uint8_t data_size = 0;
    std::uint8_t signed_size = 0;   ///< What a load extends its sign to, if it does.
    Register step = Register::none; ///< It is added to the base afterwards.
    Elements elements;
    std::optional<LaneAccess> lanes; ///< `size` is then that of all the lanes, if they are contiguous.
    // For a whole copy or fill, which has no `size`.
    Register count = Register::none;
    Register source = Register::none;

    /// Whether `range` says all that there is to say. If not, see touched_bytes.hpp.
    [[nodiscard]] bool is_plain() const { return !lanes && count == Register::none; }

    /// The bytes touched, if the instruction at `pc` runs now. `registers` is a `Cpu` or a `CpuState`.
    template <typename Registers>
    [[nodiscard]] AddressRange range(const Registers& registers, Address pc) const {
        Address exact = (base == Register::pc ? pc : Address{}).moved(offset);
        if (base <= Register::sp) {
            exact = exact + (registers.read(base) & (is_base_signed ? ~signature_bits : ~std::uint64_t{0}));
        }
        if (index != Register::none) {
            exact = exact + scaled(registers.read(index));
        }
        const Address start = untagged(rounds_down ? exact.rounded_down(size) : exact);
        return {start, start + size};
    }
    /// What an index adds to the address.
    [[nodiscard]] std::uint64_t scaled(std::uint64_t value) const { return extended(value) << shift; }

private:
    [[nodiscard]] std::uint64_t extended(std::uint64_t value) const {
        if (extend == Extend::sign_from_32) {
            return static_cast<std::uint64_t>(std::int64_t{static_cast<std::int32_t>(value)});
        }
        return extend == Extend::zero_from_32 ? static_cast<std::uint32_t>(value) : value;
    }
};

/// result = source + constant in 64 bits: add, sub, mov, adr, adrp, and the write-back of a load or store.
struct Sum {
    Register result = Register::none;
    Register source = Register::none; ///< pc for adr and adrp.
    std::int64_t constant = 0;
};

/// The bits that a bit-field instruction moves.
struct BitField {
    std::uint8_t from = 0;
    std::uint8_t to = 0;
    std::uint8_t width = 0;
};

/// What an instruction does to the signature in a pointer's top bits.
struct Signing {
    enum class Action : std::uint8_t { none, sign, authenticate, strip };

    Action action = Action::none;
    Key key = Key::instruction_a;
    Register pointer = Register::none;
    Register modifier = Register::none;

    [[nodiscard]] bool uses_key_b() const { return key == Key::instruction_b || key == Key::data_b; }
};

/// The indirect branches that may arrive at an instruction where BTI is on. In the order of `bti`'s operand.
enum class LandingPad : std::uint8_t { none, calls, jumps, both };

struct Instruction {
    Opcode opcode = Opcode::unknown;
    Extension extension = Extension::none;
    bool is_interpreted = false; ///< Unicorn lacks it.
    unsigned traits = 0;

    // The result and the sources, named as in the Arm manual. An absent source reads as zero.
    Register d = Register::none;
    Register n = Register::none;
    Register m = Register::none;
    Register a = Register::none;
    /// The predicate that says which lanes are active. The others keep their values with `trait::merges`, and else
    /// become zero.
    Register governing = Register::none;
    /// Takes the place of m, or of n if only that is absent. For a vector it is repeated in each 64 bits.
    std::optional<std::uint64_t> immediate;

    unsigned size = 0;        ///< In bits: of the result, or of each of its lanes.
    unsigned source_size = 0; ///< The same for the sources. If they differ, for the narrower one.
    unsigned lanes = 1;
    unsigned vector_size = 0; ///< Only for SVE: the bytes in a vector, for which it was decoded.
    unsigned amount = 0;      ///< Of a shift, unless the opcode says otherwise.
    Shift shift = Shift::left;
    Shape shape = Shape::same;
    bool is_signed = false;
    /// The "2" form: narrow lanes lie in the upper half, or a permutation makes its second part. For SVE, the "top"
    /// form: the narrow lanes of n, or of the result, are the odd ones.
    bool is_upper = false;
    bool is_second_upper = false;        ///< The same for m, in SVE.
    bool is_second_signed = false;       ///< For a dot product or a matrix that is interpreted.
    std::optional<std::uint8_t> element; ///< The one lane that is taken from the last source, in each segment.
    std::uint8_t result_element = 0;
    std::optional<std::uint8_t> condition;
    std::uint8_t other_flags = 0; ///< NZCV if the condition fails.
    Rounding rounding = Rounding::as_fpcr_says;
    BitField field;
    SystemRegister system_register{};

    Flow flow = Flow::next;
    Register target = Register::none; ///< Of an indirect branch or a return.
    std::int32_t distance = 0;        ///< To the target of a direct one, or to the literal of a prefetch.
    std::optional<MemoryAccess> memory;
    Signing signing;
    LandingPad landing_pad = LandingPad::none;

    // What follows from the above.
    RegisterSet writes;
    RegisterSet reads;                   ///< May hold more than is read, never less.
    std::uint32_t writes_predicates = 0; ///< See `predicate_bit`.
    std::uint32_t reads_predicates = 0;
    std::optional<Sum> sum;

    /// No engine executes an unknown instruction, and `decode` gives it no effects.
    [[nodiscard]] bool is_known() const { return opcode != Opcode::unknown; }
    [[nodiscard]] bool is_sve() const { return vector_size != 0; }
    /// Whether it has any of these traits.
    [[nodiscard]] bool has(unsigned wanted) const { return (traits & wanted) != 0; }
    [[nodiscard]] bool is_call() const { return flow == Flow::call || flow == Flow::indirect_call; }
    /// Whether it branches, or always traps.
    [[nodiscard]] bool ends_block() const {
        return flow != Flow::next || !is_known() || opcode == Opcode::raise_exception ||
               opcode == Opcode::read_id_register || opcode == Opcode::instruction_barrier;
    }
    /// Whether what it does depends on where it lies.
    [[nodiscard]] bool is_pc_relative() const {
        return (opcode >= Opcode::branch && opcode < Opcode::branch_to_register) || opcode == Opcode::move_address ||
               n == Register::pc;
    }
    [[nodiscard]] bool writes_fpcr() const {
        return opcode == Opcode::write_system_register && system_register == SystemRegister::fpcr;
    }
    [[nodiscard]] bool reads_flags() const;
    /// Whether it gives all four flags new values.
    [[nodiscard]] bool sets_all_flags() const;
    /// Whether the register gets its value from memory, and not from a write-back.
    [[nodiscard]] bool loads(Register reg) const {
        return memory && memory->reads && writes.contains(reg) && (!sum || sum->result != reg);
    }
};

/// SVE's vectors have `vector_size` bytes.
Instruction decode(std::uint32_t word, Address pc, unsigned vector_size = segment_size);

/// The same, for a reader who does not know the registers' values. It has the effects of SME and the other extensions
/// that no engine executes, and an access that is not plain has no place. Nothing if the word is no instruction, or if
/// its effects are not known.
std::optional<Instruction> decode_effects(std::uint32_t word, Address pc, unsigned vector_size);

/// Whether the condition holds for NZCV, given as a number below 16.
bool condition_holds(unsigned condition, unsigned flags);

} // namespace abide
