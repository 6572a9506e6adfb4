#pragma once

// Each buffer has a region of the address space to itself, and lies at or near a page that is not mapped. So code that
// is not watched, such as the C library's, faults or hits a guard byte when it goes too far. Buffers that overlap share
// a region.

#include "emulator/memory/address_space.hpp"
#include "harness/routine/input.hpp"
#include "harness/routine/junk.hpp"

namespace abide {

class BufferArena {
public:
    /// The same in every guest, so that pointers compare equal between a routine and its reference.
    static constexpr Address start{64 * gibibyte};

    [[nodiscard]] static bool holds(Address address);

    explicit BufferArena(AddressSpace& memory) : memory_(&memory) {}

    /// Comes first in each call. The seed and the buffers alone decide where they lie.
    void begin(std::uint64_t seed);
    /// Maps and fills a region for each, and adds it to `placed`.
    void place(std::span<const Buffer> buffers, std::vector<GivenBuffer>& placed);
    /// What the buffer holds now, in the form of `Buffer::bytes`.
    [[nodiscard]] Bytes read(const GivenBuffer& buffer) const;

    /// Copies the buffers and the guard bytes around them, for `first_forbidden_change`.
    void remember_contents();
    /// The first byte that has changed since then, and that no store may touch.
    [[nodiscard]] std::optional<Address> first_forbidden_change(const GivenBuffers& buffers) const;

private:
    /// Returns the address for a pointer around which lie `extent`'s bytes, which count from `Address{start}`.
    Address place_in_region(AddressRange region, AddressRange extent, std::uint64_t alignment);

    AddressSpace* memory_;
    Junk junk_{0};
    std::vector<AddressRange> guarded_; ///< For each region in use.
    Bytes remembered_;
};

} // namespace abide
