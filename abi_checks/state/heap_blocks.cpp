#include "abi_checks/state/heap_blocks.hpp"

namespace abide {

void HeapBlocks::add(HeapBlock block) {
    auto next = blocks_.upper_bound(block.bytes.start);
    while (next != blocks_.end() && next->second.bytes.start < block.room.end) {
        next = blocks_.erase(next);
    }
    if (next != blocks_.end()) {
        next->second.room.start = std::max(next->second.room.start, block.room.end);
    }
    if (next != blocks_.begin()) {
        block.room.start = std::max(block.room.start, std::prev(next)->first);
    }
    blocks_.emplace_hint(next, block.room.end, block);
    ++changes_;
}

void HeapBlocks::mark_freed(Address start, Address call) {
    // A larger block may be a mapping of its own, whose addresses can go to any later mmap.
    constexpr std::uint64_t largest_remembered = 64 * kibibyte;
    const auto found = blocks_.upper_bound(start);
    if (found == blocks_.end() || found->second.bytes.start != start) {
        return;
    }
    found->second.is_freed = true;
    found->second.freed_at = call;
    if (found->second.bytes.size() > largest_remembered) {
        blocks_.erase(found);
    }
    ++changes_;
}

void HeapBlocks::forget(Address start) {
    if (const auto found = blocks_.upper_bound(start); found != blocks_.end() && found->second.bytes.start == start) {
        blocks_.erase(found);
    }
    ++changes_;
}

void HeapBlocks::clear() {
    blocks_.clear();
    ++changes_;
}

const HeapBlock* HeapBlocks::find(AddressRange range) const {
    const auto found = blocks_.upper_bound(range.start);
    return found != blocks_.end() && found->second.room.start < range.end ? &found->second : nullptr;
}

AddressRange HeapBlocks::safe_around(AddressRange range) const {
    auto& recent = recent_[range.start.value / page_size % recent_.size()];
    if (recent.second == changes_ && recent.first.holds(range)) {
        return recent.first;
    }
    const auto above = blocks_.upper_bound(range.start);
    AddressRange safe{above == blocks_.begin() ? Address{} : std::prev(above)->first,
                      above == blocks_.end() ? Address{~std::uint64_t{0}} : above->second.room.start};
    if (range.end > safe.end) {
        safe = above->second.is_freed ? AddressRange{} : above->second.bytes;
    }
    recent = {safe, changes_};
    return safe;
}

} // namespace abide
