#pragma once

// Each buffer has a region of the address space to itself, and lies at or near a page that is not mapped. So code that
// is not watched, such as the C library's, faults or hits a guard byte when it goes too far.

#include "abi_checks/buffers.hpp"
#include "emulator/memory/address_space.hpp"
#include "harness/routine/input.hpp"
#include "support/random.hpp"

namespace abide {

class BufferArena {
public:
    /// The same in every guest, so that pointers compare equal between a routine and its reference.
    static constexpr Address start{64 * gibibyte};

    [[nodiscard]] static bool holds(Address address);

    explicit BufferArena(AddressSpace& memory) : memory_(&memory) {}

    /// Maps and fills the next region. Call `clear` first for each call.
    GivenBuffer place(const Buffer& buffer, Random& junk);
    void clear() { guards_.clear(); }
    /// The first guard byte that has changed.
    [[nodiscard]] std::optional<Address> damaged_guard() const;

private:
    struct Guard {
        Address start;
        Bytes bytes;
    };

    AddressSpace* memory_;
    std::vector<Guard> guards_; ///< Two for each buffer.
};

} // namespace abide
