// red-zone-across-call. The red zone is safe from signals, but a callee builds its frame there.

#include "abi_checks/rules/rules.hpp"
#include "abi_checks/stories/stack_stories.hpp"
#include <algorithm>

namespace abide {

void note_call_over_red_zone(const Scene& scene, const Block& caller) {
    for (RedZoneStore& store : scene.stack.red_zone) {
        if (store.call == nullptr && store.bytes.start < scene.sp) {
            store.call = &caller;
        }
    }
}

void check_red_zone(const Scene& scene, Address instruction, const MemoryAccess& access, AddressRange bytes,
                    Address sp) {
    std::vector<RedZoneStore>& stores = scene.stack.red_zone;
    const Frame& frame = scene.frame();
    // The stores of routines that have returned mean nothing.
    std::erase_if(stores, [&](const RedZoneStore& store) {
        return store.entry_sp < frame.entry_sp || store.depth > frame.depth ||
               (store.depth == frame.depth &&
                (store.entry != frame.entry || (access.writes && store.bytes.overlaps(bytes))));
    });
    if (access.writes) {
        if (bytes.start < sp && sp - bytes.start <= scene.context.policy.platform.red_zone) {
            stores.push_back({bytes, instruction, frame.entry, frame.entry_sp, frame.depth});
        }
        return;
    }
    const auto store = std::ranges::find_if(stores, [&](const RedZoneStore& each) {
        return each.call != nullptr && each.depth == frame.depth && each.bytes.overlaps(bytes);
    });
    if (store == stores.end() ||
        !scene.is_first_at(Rule::red_zone_across_call, frame.entry->start, store->instruction)) {
        return;
    }
    scene.context.log.report({Rule::red_zone_across_call, store->instruction, scene.entry_of(store->instruction)}, [&] {
        Story story =
            tell_red_zone_across_call(scene.namer(), store->instruction, store->call->last_instruction(), instruction);
        story.calls = scene.callers();
        return story;
    });
}

} // namespace abide
