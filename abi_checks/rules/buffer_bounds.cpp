// buffer-bounds.

#include "abi_checks/rules/value_rules.hpp"
#include <algorithm>

namespace abide {

void check_buffer_access(const Scene& scene, Address instruction, bool writes, AddressRange bytes) {
    const GivenBuffers& buffers = *scene.inquiry.buffers;
    const auto buffer = std::ranges::find_if(
        buffers.all, [&](const GivenBuffer& each) { return each.neighbourhood.contains(bytes.start); });
    if (buffer == buffers.all.end()) {
        return;
    }
    const AddressRange own = buffer->bytes;
    const std::uint64_t block = writes ? 1 : buffers.read_block;
    const bool is_inside = bytes.start >= own.start.rounded_down(block) && bytes.end <= own.end.rounded_up(block);
    // An access inside a library is the fault of the call that led there.
    const Address culprit =
        instruction == scene.inquiry.last_library_call ? instruction : scene.users_instruction(instruction);
    if ((is_inside && !(writes && buffer->is_read_only)) || scene.inquiry.undefined_uses != 0 ||
        !scene.is_first_at(Rule::buffer_bounds, buffer->neighbourhood.start, culprit)) {
        return;
    }
    scene.inquiry.log.report({Rule::buffer_bounds, culprit, scene.entry_of(culprit)}, [&] {
        const bool is_before = bytes.start < own.start;
        Story story{.message = text("{} {} {} {}", scene.routine(culprit), writes ? "stores" : "loads from",
                                    is_before ? "before the start of" : "past the end of", buffer->name),
                    .location = scene.locate(culprit),
                    .label = text("{}touches bytes {} to {}, and {} has {}",
                                  scene.decode(culprit).flow != Flow::next ? "this call " : "",
                                  bytes.start.distance_from(own.start), bytes.end.distance_from(own.start) - 1,
                                  buffer->name, own.size()),
                    .fix = "check the loop's first and last round, and finish a length that is no multiple of the step "
                           "with smaller accesses",
                    .calls = scene.callers()};
        if (is_inside) {
            story.message = text("{} stores to {}, which it may only read", scene.routine(culprit), buffer->name);
            story.fix = "store elsewhere; or, if it is meant to change, drop `const` and describe it as inout[...]";
        } else if (!writes && buffers.read_block == 1) {
            story.notes.emplace_back("if it reads whole aligned blocks on purpose, allow that with --read-block 16");
        }
        return story;
    });
}

} // namespace abide
