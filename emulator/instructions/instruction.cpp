#include "emulator/instructions/instruction.hpp"

#include "emulator/instructions/encoding.hpp"

namespace abide {
namespace {

/// The top level of the encoding index.
std::span<const a64::Encoding> table_for(a64::Word word) {
    if (word.bit(27) && !word.bit(25)) {
        return a64::memory_encodings();
    }
    if (word.bits(27, 25) == 0b111) {
        return a64::vector_encodings();
    }
    return word.bits(28, 26) == 0b101 ? a64::branch_encodings() : a64::integer_encodings();
}

} // namespace

Instruction decode(std::uint32_t word, Address pc) {
    for (const a64::Encoding& encoding : table_for({word, pc})) {
        if ((word & encoding.mask) == encoding.match) {
            Instruction instruction = encoding.effects({word, pc});
            instruction.known = true;
            return instruction;
        }
    }
    return {};
}

Instruction decode_at(const AddressSpace& memory, Address pc) {
    return decode(memory.try_read<std::uint32_t>(pc).value_or(0), pc);
}

Address faulting_address(const AddressSpace& memory, const Cpu& cpu, const Fault& fault) {
    using Kind = Fault::Kind;
    if (fault.access == Access::execute || fault.kind == Kind::misaligned_pc ||
        fault.kind == Kind::undefined_instruction || fault.kind == Kind::breakpoint) {
        return fault.pc;
    }
    const auto access = decode_at(memory, fault.pc).memory;
    // An access that straddles two pages faults at the start of the second.
    const Address start = access ? access->range(cpu, fault.pc).start : fault.page;
    return start.rounded_down(page_size) + page_size == fault.page ? fault.page : start;
}

Address MemoryAccess::base_address(const Cpu& cpu, Address pc) const {
    Address start = base == Register::pc ? pc : Address{};
    if (base != Register::pc && base != Register::none) {
        start = cpu.read_address(base);
    }
    if (index != Register::none) {
        std::uint64_t value = cpu.read(index);
        if (extend == Extend::zero_from_32) {
            value = static_cast<std::uint32_t>(value);
        } else if (extend == Extend::sign_from_32) {
            value = static_cast<std::uint64_t>(std::int64_t{static_cast<std::int32_t>(value)});
        }
        start = start + (value << shift);
    }
    return start;
}

} // namespace abide
