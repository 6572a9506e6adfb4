#include "abi_checks/state/shadow_stack.hpp"

#include <algorithm>
#include <limits>

namespace abide {

std::vector<const Block*> Frame::recent_blocks() const {
    std::vector<const Block*> blocks;
    for (std::uint64_t age = 1; age <= std::min<std::uint64_t>(recent.size(), recent_count); ++age) {
        blocks.push_back(recent[(recent_count - age) % recent.size()]);
    }
    return blocks;
}

ShadowStack::ShadowStack(AddressRange memory, bool is_first, const Block& entry) : bounds(memory), primary(is_first) {
    frames_.push(Address{}, Address{std::numeric_limits<std::uint64_t>::max()}.rounded_down(page_size), nullptr,
                 &entry);
}

std::span<SaveRecord> ShadowStack::saves_of(std::size_t depth) const {
    const auto rest = saves.from(frames()[depth].first_save);
    return depth == this->depth() ? rest : rest.first(frames()[depth + 1].first_save - frames()[depth].first_save);
}

void ShadowStack::pop_into_caller(RegisterSet changed, bool fpcr_changed, Address sp) {
    release_slots_below(sp);
    const Frame& callee = top();
    Frame& caller = frames()[depth() - 1];
    const RegisterSet inherited = changed - caller.written;
    const bool inherits_fpcr = fpcr_changed && !caller.wrote_fpcr;
    writes.remove_from(callee.first_write, [&](const FirstWrite& write) {
        return write.reg == Register::fpcr ? !inherits_fpcr : !inherited.contains(write.reg);
    });
    for (SaveRecord& record : saves_of(depth())) {
        record.saved = record.live = record.live - caller.written - caller.saved - RegisterSet{Register::lr};
        caller.saved |= record.saved;
    }
    saves.remove_from(callee.first_save, [](const SaveRecord& record) { return record.saved.empty(); });

    const RegisterSet maybe_restored = callee.written - callee.destroyed - callee.read;
    caller.destroyed = (caller.destroyed - maybe_restored) | ((callee.destroyed & inherited) - caller.read);
    caller.read |= callee.read - caller.written;
    caller.written |= inherited;
    caller.wrote_fpcr = caller.wrote_fpcr || inherits_fpcr;
    caller.damaged |= callee.damaged;
    caller.lenient = caller.lenient || callee.lenient;
    if (sp != callee.entry_sp) {
        caller.sp_computed = caller.sp_computed || callee.sp_computed;
        caller.sp_replaced = caller.sp_replaced || callee.sp_replaced;
    }
    if (!changed.empty() || sp != callee.entry_sp) {
        const auto blocks = callee.recent_blocks();
        std::for_each(blocks.rbegin(), blocks.rend(), [&](const Block* block) { caller.remember(*block); });
    }
    frames_.pop();
}

void ShadowStack::release_slots_below(Address sp, const Block* block, Address now) const {
    for (SaveRecord& record : saves_of(depth())) {
        for (const SaveSite& site : record.block->save_sites) {
            if (record.slot(site).start < sp && (record.block != block || site.instruction < now)) {
                record.live.remove(site.reg);
            }
        }
    }
}

std::size_t ShadowStack::find(Address sp, Address return_address) const {
    for (std::size_t index = depth(); index > 0 && frames()[index].entry_sp <= sp; --index) {
        if (frames()[index].entry_sp == sp && (!return_address || frames()[index].return_address == return_address)) {
            return index;
        }
    }
    return 0;
}

std::size_t ShadowStack::owner_of(Address address) const {
    if (address < top().entry_sp) {
        return depth();
    }
    const auto inner = std::partition_point(frames().begin() + 1, frames().end(),
                                            [&](const Frame& frame) { return frame.entry_sp > address; });
    return static_cast<std::size_t>(inner - frames().begin()) - 1;
}

/// A loop that uses `bl` as a jump opens calls without end and uses no stack, so nothing else would bound the frames.
/// All the frames of such a stretch go: if some stayed, a real recursion on a stack of its own would return to the
/// wrong ones.
void ShadowStack::fold_stackless_calls(Address sp) {
    constexpr std::int64_t least_bytes_a_call = 4;
    const Address highest = std::ranges::max(frames().last(stackless_limit / 2), {}, &Frame::entry_sp).entry_sp;
    if (highest.distance_from(sp) < least_bytes_a_call * std::int64_t{stackless_limit / 2}) {
        while (depth() > 0 && top().entry_sp <= highest) {
            pop_into_caller(top().written, top().wrote_fpcr, sp);
        }
        top().lenient = true;
    }
}

} // namespace abide
