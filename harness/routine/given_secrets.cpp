#include "harness/routine/given_secrets.hpp"

#include <algorithm>

namespace abide {
namespace {

/// The bits of a value's bytes from `offset` on, as far as 16, that belong to no pointer.
Bits bits_of_numbers(const Type& type, std::uint64_t offset) {
    Bits bits = ~Bits{0};
    for (const Leaf& leaf : leaves_of(type)) {
        if (leaf.type->kind == Type::Kind::pointer && leaf.bit_offset - 8 * offset < 128) {
            bits &= ~(low_bits(leaf.bit_size) << (leaf.bit_offset - 8 * offset));
        }
    }
    return bits;
}

/// `bytes` hold any number of the type. The pointers among them stay public.
void add_secret_values(const std::string& name, const Type& type, AddressRange bytes, bool is_read_only,
                       std::vector<GivenSecret>& secrets) {
    Address next = bytes.start;
    const auto add_up_to = [&](Address end) {
        secrets.push_back({.name = name, .bytes = {next, end}, .is_read_only = is_read_only});
    };
    const std::vector<Leaf> leaves = leaves_of(type);
    for (Address value = bytes.start; value < bytes.end; value = value + type.size) {
        for (const Leaf& leaf : leaves) {
            if (leaf.type->kind == Type::Kind::pointer) {
                add_up_to(value + leaf.bit_offset / 8);
                next = value + leaf.bit_offset / 8 + sizeof(Address);
            }
        }
    }
    add_up_to(bytes.end);
}

} // namespace

[[gnu::noinline]] std::vector<GivenSecret> given_secrets(const Signature& signature, const Input& input,
                                                         const PlacedInput& placed) {
    std::vector<GivenSecret> secrets;
    const std::vector<GivenBuffer>& buffers = placed.buffers.all;
    for (const Buffer& buffer : input.buffers) {
        const GivenBuffer& given = buffers[input.index_of(buffer)];
        for (std::uint64_t row = 0; buffer.is_secret && row < given.rows.full_height(); ++row) {
            const Address start = given.rows.start_of_row(given.origin, row);
            add_secret_values(buffer.name, *buffer.element, {start, start + given.rows.full_width()},
                              given.is_read_only, secrets);
        }
    }
    for (const std::size_t index : input.secret_arguments) {
        const std::string name = signature.prototype.name_of_parameter(index);
        const Type& type = *signature.prototype.parameters[index].type;
        const Place& place = signature.layout.arguments[index];
        for (const Piece& piece : place.pieces) {
            if (place.by_address) {
                add_secret_values(name, type, std::ranges::find(buffers, name, &GivenBuffer::name)->bytes, false,
                                  secrets);
            } else if (const Address start = placed.sp + piece.stack_offset; piece.reg == Register::none) {
                add_secret_values(name, type, {start, start + piece.size}, false, secrets);
            } else {
                const Bits bits =
                    low_bits(place.is_extended ? 32 : static_cast<unsigned>(8 * std::min(piece.size, sizeof(Bits))));
                secrets.push_back({name, piece.reg, bits & bits_of_numbers(type, piece.offset)});
            }
        }
    }
    return secrets;
}

} // namespace abide
