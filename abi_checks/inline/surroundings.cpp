#include "abi_checks/inline/surroundings.hpp"

namespace abide {

SafeSurroundings::SafeSurroundings(const RuleContext& context, AddressRange bytes, bool writes)
    : bytes_(bytes), writes_(writes) {
    keep_within(context.heap.safe_around(bytes));
    if (context.buffers == nullptr) {
        return;
    }
    if (const AddressRange allowed = context.buffers->allowed_at(bytes.start, writes); allowed.size() != 0) {
        keep_within(allowed);
        return;
    }
    for (const GivenBuffer& buffer : context.buffers->all) {
        keep_out_of(buffer.neighbourhood);
    }
}

void SafeSurroundings::keep_within_frame(const ShadowStack& stack, Address sp) {
    const std::size_t owner = stack.owner_of(bytes_.start);
    const Frame& frame = stack.frames()[owner];
    if (!stack.red_zone.empty() || (writes_ && frame.entry->origin.trusted)) {
        return lose();
    }
    keep_within(stack.bounds);
    keep_within({owner == stack.depth() ? sp : std::max(sp, stack.frames()[owner + 1].entry_sp), frame.entry_sp});
    for (const SaveRecord& record : writes_ ? stack.saves_of(owner) : std::span<SaveRecord>{}) {
        for (const SaveSite& site : record.block->save_sites) {
            if (record.live.contains(site.reg)) {
                keep_out_of(record.slot(site));
            }
        }
    }
}

} // namespace abide
