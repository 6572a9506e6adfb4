#include "harness/routine/buffer_arena.hpp"
#include <algorithm>

namespace abide {

namespace {

constexpr std::uint64_t region_size = 256 * mebibyte;
constexpr std::uint64_t most_buffers = 1000;

} // namespace

bool BufferArena::holds(Address address) {
    return AddressRange{start, start + most_buffers * region_size}.contains(address);
}

GivenBuffer BufferArena::place(const Buffer& buffer, Random& junk) {

    constexpr std::uint64_t guard_size = 64;
    const std::uint64_t index = guards_.size() / 2;
    if (index == most_buffers) {
        throw Error(buffer.name, "a call may have 1000 buffers at most", "build larger structures in a wrapper in C");
    }
    const AddressRange region{start + index * region_size, start + (index + 1) * region_size};
    // Half of them end where their pages do. The others begin there, or a little later, at any alignment.
    const std::uint64_t size = buffer.bytes.size();
    const std::uint64_t style = junk.below(4);
    const std::uint64_t gap = style % 2 == 0 ? 0 : guard_size + junk.below(guard_size);
    const bool ends_pages = style < 2;
    const Address edge = ends_pages ? region.end - 32 * mebibyte : region.start + 32 * mebibyte;
    const Address first =
        ends_pages ? (edge - gap - size).rounded_down(buffer.alignment) : (edge + gap).rounded_up(buffer.alignment);
    const AddressRange guarded{ends_pages ? first - guard_size : std::max(first - guard_size, edge),
                               ends_pages ? std::min(first + size + guard_size, edge) : first + size + guard_size};
    if (const AddressRange pages = pages_of(guarded.start, guarded.size());
        memory_->accessible(pages.start, pages.size(), Access::write) != pages.size()) {
        memory_->map(pages, read_write);
    }
    const std::span<std::byte> bytes = memory_->writable_bytes(guarded.start, guarded.size());
    const std::span<std::byte> own = bytes.subspan(first - guarded.start, size);
    for (const std::span<std::byte> guard :
         {std::span(bytes.begin(), own.begin()), std::span(own.end(), bytes.end())}) {
        junk.fill(guard);
        guards_.push_back({memory_->address_of(guard.data()), {guard.begin(), guard.end()}});
    }
    if (buffer.direction == Direction::out) {
        junk.fill(own);
    } else {
        std::ranges::copy(buffer.bytes, own.begin());
    }
    return {buffer.name, {first, first + size}, region, buffer.direction == Direction::in, buffer.element.get()};
}

std::optional<Address> BufferArena::damaged_guard() const {
    for (const auto& [first, bytes] : guards_) {
        const auto now = memory_->bytes(first, memory_->accessible(first, bytes.size(), Access::read));
        if (const auto changed = std::ranges::mismatch(now, bytes).in1; changed != now.end()) {
            return memory_->address_of(&*changed);
        }
    }
    return std::nullopt;
}

} // namespace abide
