#include "loader/elf/properties.hpp"

#include "loader/byte_stream.hpp"

#include <elf.h>

namespace abide {

BranchProtection read_branch_protection(std::span<const std::byte> note, const std::string& file) {
    BranchProtection found;
    for (ByteStream notes(note, file, "its note of properties"); !notes.at_end();) {
        const auto header = notes.next<Elf64_Nhdr>();
        notes.next_bytes(Address{header.n_namesz}.rounded_up(4).value);
        ByteStream properties(notes.next_bytes(header.n_descsz), file, "its note of properties");
        while (header.n_type == NT_GNU_PROPERTY_TYPE_0 && !properties.at_end()) {
            const auto [type, size] = properties.next<std::array<std::uint32_t, 2>>();
            const auto value = properties.next_bytes(size);
            if (type == GNU_PROPERTY_AARCH64_FEATURE_1_AND && !value.empty()) {
                const auto bits = std::to_integer<unsigned>(value.front());
                found = {.has_landing_pads = (bits & GNU_PROPERTY_AARCH64_FEATURE_1_BTI) != 0,
                         .signs_return_addresses = (bits & GNU_PROPERTY_AARCH64_FEATURE_1_PAC) != 0};
            }
            properties.seek(Address{properties.position()}.rounded_up(8).value);
        }
        notes.seek(Address{notes.position()}.rounded_up(8).value);
    }
    return found;
}

} // namespace abide
