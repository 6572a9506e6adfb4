#include "harness/routine/observation.hpp"

#include "harness/routine/sve_registers.hpp"

#include <algorithm>

namespace abide {
namespace {

Bytes read_result(const Machine& machine, const Signature& signature, Address result_block) {
    Bytes result(signature.prototype.result->size);
    if (signature.layout.result.by_address) {
        std::ranges::copy(machine.memory.bytes(result_block, result.size()), result.begin());
        return result;
    }
    if (signature.layout.result.is_scalable) {
        read_scalable_value(machine.cpu.state(), signature.layout.result, result);
        return result;
    }
    for (const Piece& piece : signature.layout.result.pieces) {
        const VectorValue value =
            is_vector(piece.reg) ? machine.cpu.read_whole(piece.reg) : VectorValue{machine.cpu.read(piece.reg)};
        std::memcpy(&result[piece.offset], value.data(), piece.size);
    }
    return result;
}

/// `values` holds any number of the type.
void note_pointers(const AddressSpace& memory, const Type& type, std::span<const std::byte> values, Observation& seen) {
    if (type.size == 0 || (type.is_scalar() && type.kind != Type::Kind::pointer)) {
        return;
    }
    for (const Leaf& leaf : leaves_of(type)) {
        for (std::size_t start = 0; leaf.type->kind == Type::Kind::pointer && start < values.size();
             start += type.size) {
            const Address pointer{static_cast<std::uint64_t>(read_leaf(values.subspan(start), leaf))};
            if (pointer && !seen.buffer_holding(pointer)) {
                const Address place = untagged(pointer);
                const bool is_mapped =
                    memory.accessible(place, 1, Access::read) + memory.accessible(place - 1, 1, Access::read) != 0;
                // The stack and the arena lie at the same addresses in every program.
                seen.outside_pointers[pointer] = is_mapped && !call_stack.contains(place) && !BufferArena::holds(place);
            }
        }
    }
}

} // namespace

std::optional<std::size_t> Observation::buffer_holding(Address pointer) const {
    const auto found = std::ranges::find_if(
        places, [&](const BufferPlace& place) { return place.bytes.start <= pointer && pointer <= place.bytes.end; });
    return found != places.end() ? std::optional(static_cast<std::size_t>(found - places.begin())) : std::nullopt;
}

void read_outputs(const Machine& machine, const Signature& signature, const Input& input, const PlacedInput& placed,
                  Observation& seen) {
    const AddressSpace& memory = machine.memory;
    seen.places.reserve(input.buffers.size());
    seen.buffers.reserve(input.buffers.size());
    for (const GivenBuffer& buffer : std::span(placed.buffers.all).first(input.buffers.size())) {
        seen.places.push_back({buffer.bytes, buffer.pointer()});
        seen.buffers.push_back(placed.arena.read(buffer));
    }
    // A pointer to a symbol that is still as it was given reads as null, as in the input.
    for (const auto& [site, pointer] : std::span(placed.pointers).subspan(input.buffers.size())) {
        if (site.is_inside_buffer &&
            std::memcmp(&seen.buffers[site.holder][site.offset], &pointer, sizeof pointer) == 0) {
            std::fill_n(&seen.buffers[site.holder][site.offset], sizeof pointer, std::byte{0});
        }
    }
    const Type& type = *signature.prototype.result;
    seen.result = read_result(machine, signature, placed.result_block);
    note_pointers(memory, type, seen.result, seen);
    for (std::size_t index = 0; index < input.buffers.size(); ++index) {
        note_pointers(memory, *input.buffers[index].element, seen.buffers[index], seen);
    }
    if (type.kind != Type::Kind::pointer) {
        return;
    }
    const Address start = untagged({static_cast<std::uint64_t>(read_leaf(seen.result, leaves_of(type).front()))});
    if (const auto size = input.result.size) {
        if (memory.accessible(start, *size, Access::read) == *size) {
            const auto bytes = memory.bytes(start, *size);
            seen.result_memory.assign(bytes.begin(), bytes.end());
            note_pointers(memory, *type.element, seen.result_memory, seen);
        }
    } else if (type.element->is_character) {
        const std::string_view readable =
            as_characters(memory.bytes(start, memory.accessible(start, mebibyte, Access::read)));
        // A pointer into a buffer that holds no string, as memchr gives, leads to no text.
        const auto buffer = seen.buffer_holding(start);
        const std::size_t end =
            readable.substr(0, buffer ? seen.places[*buffer].bytes.end - start : mebibyte).find('\0');
        seen.result_string =
            end != std::string_view::npos ? std::optional<std::string>(readable.substr(0, end)) : std::nullopt;
    }
}

} // namespace abide
