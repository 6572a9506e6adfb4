#include "harness/routine/placed_input.hpp"

#include "harness/routine/sve_registers.hpp"

namespace abide {

void PlacedInput::pass_argument(const Type& type, const Place& place, std::span<const std::byte> value,
                                CpuState& registers) const {
    if (place.is_scalable) {
        return write_scalable_value(registers, place, value);
    }
    for (const Piece& piece : place.pieces) {
        const auto bytes = value.subspan(piece.offset, piece.size);
        if (piece.reg == Register::none) {
            machine_->memory.write_bytes(sp + piece.stack_offset, bytes);
            continue;
        }
        std::memcpy(&registers[piece.reg], bytes.data(), bytes.size());
        if (const Leaf leaf{&type, 0, static_cast<unsigned>(8 * type.size)};
            type.is_whole_number() && type.size < 8 && (place.is_extended || trusts_narrow_arguments)) {
            std::uint64_t& bits = registers[piece.reg];
            const auto mask = static_cast<std::uint64_t>(low_bits(trusts_narrow_arguments ? 64 : 32));
            bits =
                (bits & ~mask) | (static_cast<std::uint64_t>(integer_of(bits & low_bits(leaf.bit_size), leaf)) & mask);
        }
    }
}

[[gnu::noinline]] void PlacedInput::place_pointees(const Input& input, Junk& junk) {
    std::vector<GivenBuffer>& placed = buffers.all;
    arena.place(input.buffers, placed);
    for (const Buffer& buffer : input.buffers) {
        pointers.emplace_back(buffer.site, placed[input.index_of(buffer)].pointer());
    }
    for (const SymbolPointer& symbol : input.symbols) {
        pointers.emplace_back(symbol.site, address_for(symbol, junk));
    }
    for (const auto& [site, pointer] : pointers) {
        if (site.is_inside_buffer) {
            const GivenBuffer& holder = placed[site.holder];
            const std::uint64_t width = holder.rows.full_width();
            machine_->memory.write(holder.rows.start_of_row(holder.origin, site.offset / width) + site.offset % width,
                                   pointer);
        }
    }
}

void PlacedInput::place(const Signature& signature, const Input& input, unsigned vector_size, bool is_routine_sve) {
    constexpr std::uint64_t junk_below_sp = 256;
    Junk junk(input.seed);
    CpuState& registers = machine_->cpu.replace_state();
    registers.modes = 0;
    junk.fill(std::as_writable_bytes(std::span(registers.general)));
    junk.fill(std::as_writable_bytes(std::span(registers.vectors)));

    if (registers.vector_size != vector_size || registers.upper.any() || is_routine_sve) {
        registers.set_vector_size(vector_size);
    }
    if (is_routine_sve) {
        fill_sve_registers(registers, input.seed);
    }
    registers[Register::nzcv] = junk.next() & static_cast<std::uint64_t>(all_flags);
    registers[Register::fpcr] = 0;
    sp = (call_stack.end - page_size - signature.layout.stack_size).rounded_down(16);
    junk.fill(machine_->memory.writable_bytes(sp - junk_below_sp,
                                              junk_below_sp + signature.layout.stack_size + sizeof(Bits)));

    std::vector<GivenBuffer>& placed = buffers.all;
    placed.clear();
    pointers.clear();
    arena.begin(input.seed);
    if (!input.buffers.empty() || !input.symbols.empty()) {
        place_pointees(input, junk);
    }
    const auto place_copy = [&](const std::string& name, const TypeRef& type, Bytes bytes, Direction direction) {
        const Buffer copy{name, type, std::move(bytes), direction, std::max(type->alignment, type->declared_alignment)};
        arena.place({&copy, 1}, placed);
        return placed.back().pointer();
    };
    for (std::size_t index = 0; index < input.arguments.size(); ++index) {
        const TypeRef& type = signature.prototype.parameters[index].type;
        const Place& place = signature.layout.arguments[index];
        if (pointers.empty() && !place.by_address) {
            pass_argument(*type, place, input.arguments[index], registers);
            continue;
        }
        argument_ = input.arguments[index];
        for (const auto& [site, pointer] : pointers) {
            if (!site.is_inside_buffer && site.holder == index) {
                std::memcpy(&argument_[site.offset], &pointer, sizeof(Address));
            }
        }
        const Address copy = place.by_address ? place_copy(signature.prototype.name_of_parameter(index), type,
                                                           argument_, Direction::inout)
                                              : Address{};
        pass_argument(*type, place, place.by_address ? std::as_bytes(std::span(&copy, 1)) : argument_, registers);
    }
    if (const TypeRef& type = signature.prototype.result; signature.layout.result.by_address) {
        result_block = place_copy("the result", type, Bytes(type->size), Direction::out);
        registers[Register::x8] = result_block.value;
    }
}

} // namespace abide
