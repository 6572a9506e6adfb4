#include "abi_checks/inline/frame_runs.hpp"

#include "abi_checks/inline/surroundings.hpp"
#include "abi_checks/stack/call_tracker.hpp"

namespace abide {
namespace {

/// A plain access at a constant distance from sp or, for a load, from x29. Or the addition of a constant.
bool may_be_in_run(const Step& step) {
    const Instruction& instruction = step.instruction;
    if (const auto& access = instruction.memory) {
        return instruction.opcode == Opcode::load_or_store && instruction.extension == Extension::none &&
               access->index == Register::none &&
               (access->base == Register::sp || (access->base == Register::fp && access->reads));
    }
    return instruction.sum && !instruction.is_interpreted &&
           (instruction.sum->result != Register::sp || moves_sp_by_constant(instruction));
}

/// sp and x29, as they will be at an instruction of the run. x29 is null once its value is not known.
struct FrameBases {
    Address sp;
    Address fp;

    [[nodiscard]] Address operator[](Register reg) const { return reg == Register::sp ? sp : fp; }

    [[nodiscard]] FrameBases after(const Instruction& instruction) const {
        FrameBases next{sp, instruction.writes.contains(Register::fp) ? Address{} : fp};
        if (const auto& sum = instruction.sum; sum && sum->source == Register::sp && sum->result == Register::sp) {
            next.sp = sp.moved(sum->constant);
        } else if (sum && sum->source == Register::sp && sum->result == Register::fp) {
            next.fp = sp.moved(sum->constant);
        }
        return next;
    }
};

/// The part of the stack around sp where an access cannot fault, and is of no concern to the heap's or a buffer's
/// rules.
AddressRange plain_stack_around(const Scene& scene, Address sp) {
    const Mapping* mapping = scene.memory().find(sp);
    if (mapping == nullptr || !mapping->permissions.write || mapping->from_file || !scene.stack.red_zone.empty()) {
        return {};
    }
    SafeSurroundings safe(scene.context, {sp, sp + 1}, true);
    safe.keep_within(mapping->range);
    safe.keep_within(scene.stack.bounds);
    return safe.is_lost() ? AddressRange{} : safe.range();
}

} // namespace

bool continues_frame_run(const Block& block, std::size_t index) {
    if (!block.origin.tracks_values || index >= block.steps.size() || !may_be_in_run(*block.steps[index])) {
        return false;
    }
    // A run begins with an instruction at which generated code always leaves.
    for (; index > 0 && may_be_in_run(*block.steps[index - 1]); --index) {
        if (block.steps[index - 1]->is_always_checked) {
            return true;
        }
    }
    return false;
}

std::uint32_t check_frame_run(CallTracker& tracker, std::size_t index) {
    const Scene scene = tracker.scene();
    const auto& steps = scene.block.steps;
    if (!continues_frame_run(scene.block, index + 1) || scene.frame().has_own_convention) {
        return 0;
    }
    FrameBases bases{scene.cpu().read_address(Register::sp), scene.cpu().read_address(Register::fp)};
    const AddressRange plain = plain_stack_around(scene, bases.sp);
    ValueFlow& values = tracker.values();
    std::uint32_t count = 0;
    for (; index < steps.size() && may_be_in_run(*steps[index]); ++index, ++count) {
        const Step& step = *steps[index];
        const FrameBases next = bases.after(step.instruction);
        AddressRange bytes;
        // Which bits of a sum are undefined can depend on the values.
        RegisterSet needed = step.reads;
        if (const auto& access = step.instruction.memory) {
            bytes.start = bases[access->base].moved(access->offset);
            bytes.end = bytes.start + access->size;
            needed |= RegisterSet{access->base} - flags_member;
            if (!plain.holds(bytes) || bytes.end < bytes.start || bytes.start < std::min(bases.sp, next.sp) ||
                (access->writes && bytes.end > scene.frame().entry_sp)) {
                break;
            }
        }
        if (!bases.sp.aligned_to(scene.context.policy.platform.stack_alignment) ||
            needed.intersects(values.undefined_registers())) {
            break;
        }
        tracker.check_ahead(scene.block.start + index * instruction_size, bases.sp, bytes);
        bases = next;
    }
    return count;
}

} // namespace abide
