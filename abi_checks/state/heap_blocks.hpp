// What malloc has handed out, and what has been freed since.
//
//      room.start   bytes.start            bytes.end               room.end
//          | header | what was asked for   | padding | next header |
//
// A header between two known blocks belongs to the room of the lower one.
// Nothing else lies in a block's room, so an access there is meant for that block. Memory outside all rooms is not
// known to be the heap's, and is never judged.
#pragma once

#include "support/address.hpp"

#include <array>
#include <map>

namespace abide {

struct HeapBlock {
    AddressRange bytes;
    AddressRange room;
    Address allocated_at; ///< The user's call. Null if a library has allocated it for itself.
    Address freed_at;     ///< Likewise.
    bool is_freed = false;
};

class HeapBlocks {
public:
    /// Forgets the blocks that were in its room.
    void add(HeapBlock block);
    void mark_freed(Address start, Address call);
    void forget(Address start);
    void clear();

    /// The first block whose room the range overlaps.
    [[nodiscard]] const HeapBlock* find(AddressRange range) const;

    [[nodiscard]] const std::map<Address, HeapBlock>& all() const { return blocks_; }

    /// What was asked for of the live block that the range begins in, or else the gap between the rooms around it.
    [[nodiscard]] AddressRange safe_around(AddressRange range) const;
    /// Counts the times that a safe range may have shrunk.
    [[nodiscard]] std::uint64_t changes() const { return changes_; }

private:
    std::map<Address, HeapBlock> blocks_; ///< By the end of the room.
    std::uint64_t changes_ = 0;
    /// The last answers of `safe_around`, by the page of the question, each with `changes_` as it was then.
    mutable std::array<std::pair<AddressRange, std::uint64_t>, 64> recent_{};
};

} // namespace abide
