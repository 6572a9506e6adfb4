#include "harness/routine/sve_registers.hpp"

#include "abi_checks/code/reach.hpp"
#include "emulator/memory/code.hpp"
#include "harness/routine/junk.hpp"

namespace abide {

bool has_sve_instruction(const Machine& machine, const Locator& locator, Address entry) {
    return std::ranges::any_of(instructions_of(machine, locator, entry),
                               [&](Address pc) { return decode_at(machine.memory, pc).is_sve(); });
}

void fill_sve_registers(CpuState& registers, std::uint64_t seed) {
    Junk junk(~seed);
    ScalableVector value{};
    for (const Register reg : RegisterSet::span(v_register(0), v_register(31))) {
        junk.fill(std::as_writable_bytes(std::span(value)).first(registers.vector_size));
        value.front() = registers.vector(reg);
        registers.write_scalable(reg, value);
    }
    for (Predicate& predicate : registers.predicates) {
        junk.fill(std::as_writable_bytes(std::span(predicate)).first(registers.vector_size / 8));
    }
}

void write_scalable_value(CpuState& registers, const Place& place, std::span<const std::byte> value) {
    for (const Piece& piece : place.pieces) {
        ScalableVector vector{};
        std::memcpy(vector.data(), &value[piece.offset], piece.size);
        registers.write_scalable(piece.reg, vector);
    }
    for (std::size_t index = 0; index < place.predicates.size(); ++index) {
        const std::size_t size = value.size() / place.predicates.size();
        std::memcpy(registers.predicate(place.predicates[index]).data(), &value[index * size], size);
    }
}

void read_scalable_value(const CpuState& registers, const Place& place, std::span<std::byte> value) {
    for (const Piece& piece : place.pieces) {
        std::memcpy(&value[piece.offset], registers.read_scalable(piece.reg).data(), piece.size);
    }
    for (std::size_t index = 0; index < place.predicates.size(); ++index) {
        const std::size_t size = value.size() / place.predicates.size();
        std::memcpy(&value[index * size], registers.predicate(place.predicates[index]).data(), size);
    }
}

} // namespace abide
