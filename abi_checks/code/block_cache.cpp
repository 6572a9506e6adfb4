#include "abi_checks/code/block_cache.hpp"

#include "loader/layout.hpp"

#include <algorithm>

namespace abide {

Block& BlockCache::find_or_summarize(Address start, std::uint32_t size) {
    std::vector<Known>& page = known_[start];
    const auto offset = static_cast<std::uint16_t>(start.value % page_size);
    auto known = std::ranges::lower_bound(page, offset, {}, &Known::offset);
    if (known == page.end() || known->offset != offset) {
        known = page.insert(known, {&blocks_.emplace_back(), offset});
        by_number_.push_back(known->block);
        known->block->number = static_cast<std::uint32_t>(by_number_.size());
    }
    Block& block = *known->block;
    const auto code = [&] { return memory_->bytes(start, size); };
    const auto copy = writable_code_.find(start);
    if (!known->valid || block.size != size ||
        (copy != writable_code_.end() && !std::ranges::equal(copy->second, code()))) {
        const std::uint32_t number = block.number;
        block = summarize({start, start + size});
        block.number = number;
        known->valid = true;
        writable_code_.erase(start);
        if (const Mapping* mapping = memory_->find(start);
            compares_writable_code_ && mapping != nullptr && (mapping->permissions.write || mapping->shared)) {
            writable_code_[start].assign(code().begin(), code().end());
        }
    }
    slot(start) = writable_code_.contains(start) ? nullptr : &block;
    return block;
}

bool BlockCache::has_run(Address instruction) const {
    const std::vector<Known>* page = known_.find(instruction);
    return page != nullptr && std::ranges::any_of(*page, [&](const Known& known) {
               return AddressRange{known.block->start, known.block->end()}.contains(instruction);
           });
}

void BlockCache::invalidate(Known& known) {
    known.valid = false;
    slot(known.block->start) = nullptr;
}

std::vector<AddressRange> BlockCache::take_executed() {
    std::vector<AddressRange> ranges;
    for (Known& known : known_.touched_by({{}, address_space_end}) | std::views::join) {
        const Block& block = *known.block;
        if (known.valid && !block.origin.trusted && (!block.is_stub || block.origin.author == Author::person)) {
            ranges.push_back({block.start, block.end()});
            invalidate(known);
        }
    }
    return ranges;
}

void BlockCache::forget(AddressRange range) {
    for (Known& known : known_.touched_by(range) | std::views::join) {
        if (known.block->start < range.end) {
            invalidate(known);
        }
    }
}

void BlockCache::retire(AddressRange range) {
    forget(range);
    known_.erase(range);
}

} // namespace abide
