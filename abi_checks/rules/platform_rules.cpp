// platform-register and frame-record. AAPCS64 leaves both to the platform, and Apple requires both.

#include "abi_checks/rules/register_history.hpp"
#include "abi_checks/rules/rules.hpp"

namespace abide {
namespace {

struct FrameRecord {
    Address caller;
    Address return_address;
};

/// An error on the platform that the code is for, and a warning on the one that it should also be fit for.
void report_for_platform(const Scene& scene, bool binds_here, Violation violation, const std::function<Story()>& tell) {
    violation.severity = binds_here ? Severity::error : Severity::warning;
    scene.context.log.report(violation, [&] {
        Story story = tell();
        story.location = scene.locate(violation.instruction);
        if (!binds_here) {
            story.notes.emplace_back(portability_note);
        }
        return story;
    });
}

bool is_record_of(const Scene& scene, std::size_t depth, Address place) {
    const Frame& frame = scene.stack.frames()[depth];
    const auto record = scene.memory().try_read<FrameRecord>(place);
    return record && scene.sp <= place && place < frame.entry_sp &&
           stripped(record->return_address) == frame.return_address &&
           record->caller.value == scene.entry_value(depth, Register::fp);
}

std::string describe_bad_record(const Scene& scene, std::size_t depth, Address fp) {
    const Frame& frame = scene.stack.frames()[depth];
    for (Address place = frame.entry_sp - sizeof(FrameRecord);
         place >= scene.sp && frame.entry_sp - place < 64 * kibibyte; place = place - 8) {
        if (is_record_of(scene, depth, place)) {
            return scene.stack.bounds.contains(fp)
                       ? text("is {} than the saved x29 and x30", describe_distance(fp, place))
                       : text("becomes {}, which is not the address of the saved x29 and x30", fp);
        }
    }
    return "does not point at a saved x29 with the saved x30 just above it";
}

} // namespace

void report_reserved_register(const Scene& scene, Address instruction) {
    const Address routine = scene.entry_of(instruction);
    const Policy& policy = scene.context.policy;
    if (!scene.is_first_at(Rule::platform_register, routine, instruction)) {
        return;
    }
    report_for_platform(scene, !policy.platform.reserved.empty(), {Rule::platform_register, instruction, routine}, [&] {
        const Instruction use = scene.decode(instruction);
        const Register reg = *((use.reads | use.writes) & policy.reserved_in(scene.block.origin)).begin();
        Story story = tell_reserved_register(scene.namer(), instruction, reg, use.writes.contains(reg));
        story.calls = scene.callers();
        return story;
    });
}

void check_frame_record(const Scene& scene, const Block& caller) {
    const auto frames = scene.stack.frames();
    const Address fp = scene.cpu().read_address(Register::fp);
    // The caller may be a private helper, which works in the frame of the routine that it helps.
    std::size_t owner = 0;
    for (std::size_t depth = scene.stack.depth() - 1;
         depth > 0 && depth >= frames[scene.stack.depth() - 1].public_depth; --depth) {
        const Frame& frame = frames[depth];
        if (frame.damaged.intersects({Register::sp, Register::fp, Register::lr}) || frame.lenient ||
            frame.has_own_convention || is_record_of(scene, depth, fp)) {
            return;
        }
        owner = frame.written.contains(Register::fp) ? depth : owner;
    }
    // Zero ends the chain. A record that a store has hit is that store's fault.
    if (owner == 0 || !fp || fp.value == scene.entry_value(owner, Register::fp) ||
        scene.context.slot_overwrites.contains(fp.value) || scene.context.slot_overwrites.contains(fp.value + 8)) {
        return;
    }
    const Address culprit = last_write_in(scene, owner, Register::fp);
    const Address routine = frames[owner].entry->start;
    if (!scene.is_first_at(Rule::frame_record, routine, culprit)) {
        return;
    }
    report_for_platform(scene, scene.context.policy.platform.requires_frame_record,
                        {Rule::frame_record, culprit, routine}, [&] {
                            Story story = tell_bad_frame_record(scene.namer(), routine, caller.last_instruction(),
                                                                describe_bad_record(scene, owner, fp));
                            story.calls = scene.callers(owner);
                            return story;
                        });
}

} // namespace abide
