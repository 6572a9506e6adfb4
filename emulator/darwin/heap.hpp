#pragma once

#include "emulator/guest.hpp"

#include <unordered_map>

namespace abide::darwin {

/// malloc's memory. The records are kept on the host, where the guest cannot damage them.
class Heap {
public:
    explicit Heap(Guest& guest) : guest_(&guest) {}

    /// `alignment` is a power of two. Throws ENOMEM.
    Address allocate(std::uint64_t size, std::uint64_t alignment = 16);
    Address allocate_zeroed(std::uint64_t size);
    Address copy_of(std::string_view string);
    /// False if no block that is in use starts there.
    bool release(Address block);
    /// 0 in the same case.
    [[nodiscard]] std::uint64_t size_of(Address block) const;
    /// The same for a guest that asks, and may from then on use all of it.
    [[nodiscard]] std::uint64_t grant_whole(Address block) const;
    /// Tells the observer how much of the block the guest may use.
    void note_size(Address block, std::uint64_t size) const;

private:
    /// Memory that is cut into blocks of one size.
    struct Slab {
        AddressRange range;
        std::uint64_t block_size = 0;
        std::vector<bool> in_use;
    };

    Address add_slab(std::uint64_t block_size, std::uint64_t alignment);

    Guest* guest_;
    std::unordered_map<std::uint64_t, Slab> slabs_; ///< By start. Every block starts in the first granule.
    std::unordered_map<std::uint64_t, std::vector<Address>> free_blocks_; ///< By size.
};

} // namespace abide::darwin
