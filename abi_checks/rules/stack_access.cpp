// What is checked at each load and store of hand-written code: below-sp-write and below-sp-read here, and through here
// sp-aligned-access and saved-slot-overwrite.
#include "abi_checks/rules/rules.hpp"
#include "abi_checks/stories/stack_stories.hpp"

#include <algorithm>

namespace abide {
namespace {

/// sp during the access: after a pre-index write-back, and before a post-index one.
Address sp_during(const Scene& scene, Address instruction, const MemoryAccess& access, Address sp) {
    const bool lowers_sp_first =
        access.base == Register::sp && access.offset < 0 &&
        std::ranges::find(scene.block.sp_steps, instruction, &SpStep::instruction) != scene.block.sp_steps.end();
    return lowers_sp_first ? sp.moved(access.offset) : sp;
}

bool is_through_frame(const MemoryAccess& access) {
    return access.base == Register::sp || access.base == Register::fp;
}

void report_below_sp(const Scene& scene, Address instruction, const MemoryAccess& access, std::uint64_t distance) {
    if (!is_stack_probe(access) && !scene.is_first_at(Rule::below_sp_write, scene.frame().entry->start, instruction)) {
        return;
    }
    const Rule rule = access.writes ? Rule::below_sp_write : Rule::below_sp_read;
    scene.context.log.report(
        {rule, instruction, scene.entry_of(instruction), is_stack_probe(access) ? Severity::note : Severity::error},
        [&] {
            Story story = tell_below_sp(scene.namer(), instruction, access, distance);
            story.calls = scene.callers();
            return story;
        });
}

void check_below_sp(const Scene& scene, Address instruction, const MemoryAccess& access, Address start, Address sp) {
    const Frame& frame = scene.frame();
    if (access.base != Register::sp) {
        // Elsewhere than on a thread's own stack, what lies below sp is other data.
        const bool on_own_stack = scene.stack.has_exact_bounds && scene.stack.bounds.contains(sp) &&
                                  !(frame.sp_replaced && sp > frame.entry_sp);

        const bool rounded_down =
            !access.writes && !is_through_frame(access) && start >= sp.rounded_down(widest_block_read);
        if (!on_own_stack || rounded_down) {
            return;
        }
    }
    if (!frame.damaged.intersects({Register::sp, access.base})) {
        report_below_sp(scene, instruction, access, sp - start);
    }
}

} // namespace

void check_stack_access(const Scene& scene, Address instruction, const MemoryAccess& access, AddressRange bytes,
                        Address sp_before) {
    const Platform& platform = scene.context.policy.platform;
    if (access.base == Register::sp && !sp_before.aligned_to(platform.stack_alignment)) {
        report_misaligned_access(scene, instruction, sp_before);
    }
    if (const Address sp = sp_during(scene, instruction, access, sp_before); bytes.start + platform.red_zone < sp) {
        check_below_sp(scene, instruction, access, bytes.start, sp);
    } else if (bytes.start < sp || !scene.stack.red_zone.empty()) {
        check_red_zone(scene, instruction, access, bytes, sp);
    }
    if (access.writes) {
        check_store_over_saves(scene, instruction, bytes);
    } else if (scene.block.origin.author == Author::person && scene.frame().entry->origin.author == Author::person) {
        note_load_from_frame(scene, instruction, access, bytes);
    }
}

} // namespace abide
