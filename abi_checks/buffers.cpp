#include "abi_checks/buffers.hpp"

#include "support/format.hpp"

#include <algorithm>

namespace abide {

AddressRange Rows::extent(Address origin) const {
    if (full_height() == 0) {
        return {origin, origin};
    }
    const Address first = start_of_row(origin, 0);
    const Address last = start_of_row(origin, full_height() - 1);
    return {std::min(first, last), std::max(first, last) + full_width()};
}

std::string Rows::subscript(std::uint64_t offset, std::uint64_t element_size) const {
    const auto column = static_cast<std::int64_t>(offset % full_width() / element_size - left / element_size);
    if (stride == 0 && full_height() == 1) {
        return text("[{}]", column - pointer / static_cast<std::int64_t>(element_size));
    }
    return text("[{}][{}]", static_cast<std::int64_t>(offset / full_width() - above), column);
}

AddressRange GivenBuffer::allowed_near(Address byte, bool writes, std::uint64_t read_block) const {
    const Rows allowed = writes ? Rows{rows.width, rows.height, rows.stride} : rows;
    if ((writes && is_read_only) || allowed.full_height() == 0) {
        return {};
    }
    const std::uint64_t in_block = writes ? 0 : read_block - 1; // A mask, since this is too hot for a division.
    AddressRange range = allowed.extent(origin);
    if (const auto distance = static_cast<std::uint64_t>(std::abs(rows.stride)); distance > allowed.full_width()) {
        const Address last_of_block = std::max(Address{byte.value | in_block}, range.start);
        range.start =
            range.start + std::min((last_of_block - range.start) / distance, allowed.full_height() - 1) * distance;
        range.end = range.start + allowed.full_width();
    }
    return {{range.start.value & ~in_block}, {(range.end.value + in_block) & ~in_block}};
}

std::int64_t GivenBuffer::row_near(Address byte) const {
    const std::int64_t distance = std::abs(rows.stride);
    if (distance == 0) {
        return 0;
    }
    // The first half of a gap belongs to the row below it in memory, and the second half to the row above it.
    const std::int64_t half_gap =
        std::max<std::int64_t>(distance - static_cast<std::int64_t>(rows.full_width()), 0) / 2;
    const std::int64_t offset = byte.distance_from(origin - rows.left) + half_gap;
    const std::int64_t row = offset / distance - (offset % distance < 0 ? 1 : 0);
    return rows.stride < 0 ? -row : row;
}

AddressRange GivenBuffers::allowed_at(Address byte, bool writes) const {
    for (const GivenBuffer& buffer : all) {
        if (!buffer.neighbourhood.contains(byte)) {
            continue;
        }
        if (const AddressRange range = buffer.allowed_near(byte, writes, read_block); range.contains(byte)) {
            return range;
        }
    }
    return {};
}

} // namespace abide
