// What is checked at each load and store of hand-written code: below-sp-write and below-sp-read here, and through here
// sp-aligned-access and saved-slot-overwrite.
#include "abi_checks/rules/rules.hpp"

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

/// GCC's -fstack-check touches the pages that a frame will need, by storing zero through a scratch register.
bool is_probe(const MemoryAccess& access) {
    return access.writes && !is_through_frame(access) && access.data_size != 0 && access.size == access.data_size &&
           access.data[0] == Register::none;
}

void report_below_sp(const Scene& scene, Address instruction, const MemoryAccess& access, std::uint64_t distance) {
    if (!is_probe(access) && !scene.is_first_at(Rule::below_sp_write, scene.frame().entry->start, instruction)) {
        return;
    }
    const Rule rule = access.writes ? Rule::below_sp_write : Rule::below_sp_read;
    scene.inquiry.log.report(
        {rule, instruction, scene.entry_of(instruction), is_probe(access) ? Severity::note : Severity::error}, [&] {
            const std::uint64_t frame_size =
                Address{distance}.rounded_up(scene.inquiry.policy.platform.stack_alignment).value;
            Story story{.message =
                            text("{} {} below sp", scene.routine(instruction), access.writes ? "stores" : "loads from"),
                        .location = scene.locate(instruction),
                        .label = text("touches sp-{}", distance),
                        .notes = {"a signal handler, or the next call, can overwrite that memory at any time"},
                        .fix = access.writes ? text("allocate first, with `sub sp, sp, #{}` or a `!` after the "
                                                    "brackets, and use offsets of 0 and up",
                                                    frame_size)
                                             : "load before sp is raised past the data, and keep no pointer into a "
                                               "frame that has been freed",
                        .calls = scene.callers()};
            if (const std::uint64_t red_zone = scene.inquiry.policy.platform.red_zone) {
                story.label += text(", and the red zone ends at sp-{}", red_zone);
            }
            if (is_probe(access)) {
                story.notes.emplace_back("this is only a note: a store of zero may be a stack probe");
            }
            return story;
        });
}

void check_below_sp(const Scene& scene, Address instruction, const MemoryAccess& access, Address start, Address sp) {
    constexpr std::uint64_t widest_block_read = 64;
    const Frame& frame = scene.frame();
    if (access.base != Register::sp) {
        // Elsewhere than on a thread's own stack, what lies below sp is other data.
        const bool on_own_stack = scene.stack.has_exact_bounds && scene.stack.bounds.contains(sp) &&
                                  !(frame.sp_replaced && sp > frame.entry_sp);
        // String routines read whole aligned blocks, which may begin just below a buffer at sp.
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

void check_stack_access(const Scene& scene, Address instruction, const MemoryAccess& access, AddressRange bytes) {
    const Platform& platform = scene.inquiry.policy.platform;
    const Address sp_before = scene.block.sp_steps.empty() ? scene.sp : scene.cpu().read_address(Register::sp);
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
