#include "abi_checks/code/block_cache.hpp"

#include <algorithm>

namespace abide {

Block& BlockCache::find_or_summarize(Address start, std::uint32_t size) {
    Known& known = known_[start];
    if (known.block == nullptr) {
        known.block = &blocks_.emplace_back();
        by_number_.push_back(known.block);
        known.block->number = static_cast<std::uint32_t>(by_number_.size());
    }
    const auto code = [&] { return memory_->bytes(start, size); };
    if (!known.valid || known.block->size != size ||
        (!known.bytes.empty() && !std::ranges::equal(known.bytes, code()))) {
        const std::uint32_t number = known.block->number;
        *known.block = summarize({start, start + size});
        known.block->number = number;
        known.valid = true;
        known.bytes.clear();
        if (const Mapping* mapping = memory_->find(start);
            compares_writable_code_ && mapping != nullptr && (mapping->permissions.write || mapping->shared)) {
            known.bytes.assign(code().begin(), code().end());
        }
    }
    slot(start) = known.bytes.empty() ? known.block : nullptr;
    return *known.block;
}

bool BlockCache::has_run(Address instruction) const {
    return std::any_of(known_.lower_bound(instruction.rounded_down(page_size)), known_.upper_bound(instruction),
                       [&](const auto& entry) { return instruction < entry.second.block->end(); });
}

std::vector<AddressRange> BlockCache::take_executed() {
    std::vector<AddressRange> ranges;
    for (auto& [start, known] : known_) {
        if (known.valid && !known.block->origin.trusted &&
            (!known.block->is_stub || known.block->origin.author == Author::person)) {
            ranges.push_back({start, known.block->end()});
            known.valid = false;
            slot(start) = nullptr;
        }
    }
    return ranges;
}

void BlockCache::forget(AddressRange range) {
    // A block never crosses a page.
    const auto end = known_.lower_bound(range.end);
    for (auto next = known_.lower_bound(range.start.rounded_down(page_size)); next != end; ++next) {
        next->second.valid = false;
        slot(next->first) = nullptr;
    }
}

void BlockCache::retire(AddressRange range) {
    forget(range);
    known_.erase(known_.lower_bound(range.start), known_.lower_bound(range.end));
}

} // namespace abide
