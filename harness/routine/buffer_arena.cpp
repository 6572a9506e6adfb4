#include "harness/routine/buffer_arena.hpp"

#include "support/error.hpp"

#include <algorithm>

namespace abide {
namespace {

constexpr std::uint64_t region_size = 256 * mebibyte;
constexpr std::uint64_t most_buffers = 1000;
constexpr std::uint64_t guard_size = 64;

AddressRange extent_around(Address pointer, const Buffer& buffer) {
    const Rows rows = buffer.layout();
    return rows.extent(pointer.moved(-rows.pointer));
}

void write_rows(AddressSpace& memory, const GivenBuffer& buffer, const Bytes& contents) {
    const std::span<std::byte> all = memory.writable_bytes(buffer.bytes.start, buffer.bytes.size());
    const std::uint64_t width = buffer.rows.full_width();
    for (std::uint64_t row = 0; row * width < contents.size(); ++row) {
        std::memcpy(&all[buffer.rows.start_of_row(buffer.origin, row) - buffer.bytes.start], &contents[row * width],
                    width);
    }
}

} // namespace

bool BufferArena::holds(Address address) {
    return AddressRange{start, start + most_buffers * region_size}.contains(address);
}

void BufferArena::begin(std::uint64_t seed) {
    junk_ = Junk(~seed);
    guarded_.clear();
}

Address BufferArena::place_in_region(AddressRange region, AddressRange extent, std::uint64_t alignment) {
    // Half of them end where their pages do. The others begin there, or a little later, at any alignment.
    const std::uint64_t style = junk_.next() % 4;
    const std::uint64_t gap = style % 2 == 0 ? 0 : guard_size + junk_.next() % guard_size;
    const bool ends_pages = style < 2;
    const Address edge = ends_pages ? region.end - 32 * mebibyte : region.start + 32 * mebibyte;
    const Address pointer = ends_pages ? (edge - gap - (extent.end - start)).rounded_down(alignment)
                                       : (edge + gap + (start - extent.start)).rounded_up(alignment);
    const Address first = pointer - (start - extent.start);
    const Address end = first + extent.size();
    const AddressRange guarded{ends_pages ? first - guard_size : std::max(first - guard_size, edge),
                               ends_pages ? std::min(end + guard_size, edge) : end + guard_size};
    if (const AddressRange pages = pages_of(guarded.start, guarded.size());
        memory_->accessible(pages.start, pages.size(), Access::write) != pages.size()) {
        memory_->map(pages, read_write);
    }
    junk_.fill(memory_->writable_bytes(guarded.start, guarded.size()));
    guarded_.push_back(guarded);
    return pointer;
}

void BufferArena::place(std::span<const Buffer> buffers, std::vector<GivenBuffer>& placed) {
    const std::size_t first = placed.size();
    if (first + buffers.size() > most_buffers) {
        throw Error(buffers.back().name, "a call may have 1000 buffers at most",
                    "build larger structures in a wrapper in C");
    }
    placed.resize(first + buffers.size());
    const auto put = [&](std::size_t index, Address pointer, AddressRange region) {
        const Buffer& buffer = buffers[index];
        const Rows rows = buffer.layout();
        placed[first + index] = {buffer.name,
                                 extent_around(pointer, buffer),
                                 region,
                                 buffer.direction == Direction::in,
                                 buffer.is_scratch ? nullptr : buffer.element.get(),
                                 pointer.moved(-rows.pointer),
                                 rows};
    };
    for (std::size_t index = 0; index < buffers.size(); ++index) {
        if (buffers[index].overlap) {
            continue;
        }
        const auto for_each_over = [&](auto visit) {
            for (std::size_t other = 0; other < buffers.size(); ++other) {
                if (const auto& overlap = buffers[other].overlap; overlap && overlap->other == index) {
                    visit(other, overlap->distance);
                }
            }
        };
        AddressRange extent = extent_around(start, buffers[index]);
        std::uint64_t alignment = buffers[index].alignment;
        for_each_over([&](std::size_t other, std::int64_t distance) {
            const AddressRange more = extent_around(start.moved(distance), buffers[other]);
            extent = {std::min(extent.start, more.start), std::max(extent.end, more.end)};
            alignment = std::max(alignment, buffers[other].alignment);
        });
        if (extent.size() > region_size / 2) {
            throw Error(buffers[index].name, "it spans more than 128 MiB with those that lie over it",
                        "put them closer together");
        }
        const AddressRange region{start + (first + index) * region_size, start + (first + index + 1) * region_size};
        const Address pointer = place_in_region(region, extent, alignment);
        put(index, pointer, region);
        for_each_over([&](std::size_t other, std::int64_t distance) { put(other, pointer.moved(distance), region); });
    }
    // Where buffers overlap, a string's NUL has to stay. So the strings are written last.
    for (const bool strings : {false, true}) {
        for (std::size_t index = 0; index < buffers.size(); ++index) {
            if (buffers[index].direction != Direction::out && buffers[index].is_string == strings) {
                write_rows(*memory_, placed[first + index], buffers[index].bytes);
            }
        }
    }
}

Bytes BufferArena::read(const GivenBuffer& buffer) const {
    const std::uint64_t width = buffer.rows.full_width();
    Bytes contents(width * buffer.rows.full_height());
    // The routine may have unmapped it.
    if (contents.empty() ||
        memory_->accessible(buffer.bytes.start, buffer.bytes.size(), Access::read) != buffer.bytes.size()) {
        return contents;
    }
    const std::span<const std::byte> all = memory_->bytes(buffer.bytes.start, buffer.bytes.size());
    for (std::uint64_t row = 0; row < buffer.rows.full_height(); ++row) {
        std::memcpy(&contents[row * width], &all[buffer.rows.start_of_row(buffer.origin, row) - buffer.bytes.start],
                    width);
    }
    return contents;
}

void BufferArena::remember_contents() {
    remembered_.clear();
    for (const AddressRange range : guarded_) {
        const auto bytes = memory_->bytes(range.start, range.size());
        remembered_.insert(remembered_.end(), bytes.begin(), bytes.end());
    }
}

std::optional<Address> BufferArena::first_forbidden_change(const GivenBuffers& buffers) const {
    std::span<const std::byte> before = remembered_;
    for (const AddressRange range : guarded_) {
        const auto now = memory_->bytes(range.start, memory_->accessible(range.start, range.size(), Access::read));
        for (std::uint64_t offset = 0; offset < now.size();) {
            if (now[offset] == before[offset]) {
                ++offset;
            } else if (const AddressRange allowed = buffers.allowed_at(range.start + offset, true);
                       allowed.size() != 0) {
                offset = allowed.end - range.start;
            } else {
                return range.start + offset;
            }
        }
        before = before.subspan(range.size());
    }
    return std::nullopt;
}

} // namespace abide
