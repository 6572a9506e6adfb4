// What an A64 instruction does, as far as the calling convention cares. Decoded by encoding class, after the index in
// chapter C4 of the Arm Architecture Reference Manual, and proved against the engine by a property test.
#pragma once

#include "emulator/address_space.hpp"
#include "emulator/cpu.hpp"
#include "emulator/registers.hpp"

#include <array>
#include <cstdint>
#include <optional>

namespace abide {

enum class Flow : std::uint8_t { next, trap, conditional, jump, indirect_jump, call, indirect_call, ret };

enum class Extend : std::uint8_t { none, zero_from_32, sign_from_32 };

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
    /// The registers whose low `data_size` bytes are moved, in memory order. None where lanes or bytes are rearranged.
    std::array<Register, 4> data{Register::none, Register::none, Register::none, Register::none};
    std::uint8_t data_size = 0;
    std::uint8_t signed_size = 0; ///< What a load extends its sign to, if it does.
    Elements elements;

    /// The bytes touched, if the instruction at `pc` runs now.
    [[nodiscard]] AddressRange range(const Cpu& cpu, Address pc) const { return range_from(base_address(cpu, pc)); }
    /// With the index, and without the offset.
    [[nodiscard]] Address base_address(const Cpu& cpu, Address pc) const;
    [[nodiscard]] AddressRange range_from(Address base_and_index) const {
        const Address exact = base_and_index.moved(offset);
        const Address start = untagged(rounds_down ? exact.rounded_down(size) : exact);
        return {start, start + size};
    }
};

/// result = source + constant in 64 bits: add, sub, mov, adr, adrp, and the write-back of a load or store.
struct Sum {
    Register result = Register::none;
    Register source = Register::none; ///< pc for adr and adrp.
    std::int64_t constant = 0;
};

struct Instruction {
    bool known = false; ///< An unknown one has no effects here; the engine cannot execute it either.
    RegisterSet writes;
    RegisterSet reads; ///< May hold more than is read, never less.
    bool writes_fpcr = false;
    Flow flow = Flow::next;
    Register target = Register::none; ///< Of an indirect branch or a return.
    std::int32_t distance = 0;        ///< To the target of a direct one.
    std::optional<MemoryAccess> memory;
    std::optional<Sum> sum;

    [[nodiscard]] bool is_call() const { return flow == Flow::call || flow == Flow::indirect_call; }
    /// Whether the register gets its value from memory, and not from a write-back.
    [[nodiscard]] bool loads(Register reg) const {
        return memory && memory->reads && writes.contains(reg) && (!sum || sum->result != reg);
    }
};

Instruction decode(std::uint32_t word, Address pc);

/// Unknown if nothing is mapped there.
Instruction decode_at(const AddressSpace& memory, Address pc);

/// The byte that the instruction could not access, or else the instruction itself.
Address faulting_address(const AddressSpace& memory, const Cpu& cpu, const Fault& fault);

} // namespace abide
