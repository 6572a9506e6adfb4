// sp-in-bounds.
#include "abi_checks/rules/rules.hpp"

#include <algorithm>

namespace abide {
namespace {

/// The user's call that most of the innermost frames came from, if they are a deep recursion.
const Block* recursive_call(const ShadowStack& stack) {
    constexpr std::size_t sample = 64;
    if (stack.depth() < sample) {
        return nullptr;
    }
    const auto frames = stack.frames().last(sample);
    const auto found = std::find_if(frames.rbegin(), frames.rend(), [&](const Frame& frame) {
        return !frame.call_site->origin.trusted && std::ranges::count(frames, frame.call_site, &Frame::call_site) > 2;
    });
    return found != frames.rend() ? found->call_site : nullptr;
}

/// The user's last instruction that moved sp, at or before `instruction`; or else the user's call that led here.
Address last_sp_move(const Scene& scene, Address instruction, bool moved_by_instruction) {
    const auto frames = scene.stack.frames();
    for (auto frame = frames.rbegin(); frame != frames.rend(); ++frame) {
        for (const Block* block : frame->recent_blocks()) {
            const auto step =
                std::find_if(block->sp_steps.rbegin(), block->sp_steps.rend(), [&](const SpStep& candidate) {
                    return !(AddressRange{block->start, block->end()}.contains(instruction)) ||
                           candidate.instruction < instruction ||
                           (candidate.instruction == instruction && moved_by_instruction);
                });
            if (step != block->sp_steps.rend()) {
                return step->instruction;
            }
        }
    }
    return instruction;
}

Story tell_bounds(const Scene& scene, Address culprit, bool recursion, Address sp) {
    const AddressRange bounds = scene.stack.bounds;
    const std::string routine = scene.routine(culprit);
    const std::string size =
        bounds.size() % mebibyte == 0 ? text("{} MiB", bounds.size() / mebibyte) : counted(bounds.size(), "byte");
    if (recursion) {
        return {.message = text("the recursion in {} overflows the stack", routine),
                .label = text("{} calls are open", scene.stack.depth()),
                .notes = {text("the stack has {}", size)},
                .fix = "make sure that the recursion reaches its base case; if it is meant to go this deep, raise "
                       "`ulimit -s`"};
    }
    const bool below = sp < bounds.start;
    Story story{.message = text("{} moves sp out of the stack", routine),
                .operand = Register::sp,
                .label = text("sp becomes {}, which is {}", sp, scene.context.locator.describe_memory(sp)),
                .notes = {text("the stack has {}, from {} to {}", size, bounds.start, bounds.end)},
                .fix = below ? "pop in each round of a loop what it pushes, and keep large arrays off the stack"
                             : "free no more stack than was allocated"};
    if (const Instruction move = scene.decode(culprit); !move.reads.contains(Register::sp)) {
        story.fix = "check the register that sp is set from: it does not hold a stack address";
    }
    return story;
}

} // namespace

bool report_sp_out_of_bounds(const Scene& scene, Address instruction, Address sp) {
    RuleContext& context = scene.context;
    const Block* recursion = sp < scene.stack.bounds.start ? recursive_call(scene.stack) : nullptr;
    const Address culprit = recursion != nullptr ? recursion->last_instruction()
                                                 : last_sp_move(scene, instruction,
                                                                sp != scene.cpu().read_address(Register::sp) ||
                                                                    sp == scene.stack.bounds.end);
    const RegisterSet relied_on = scene.decode(culprit).reads | RegisterSet{Register::sp, Register::fp};
    if ((scene.frame().damaged.intersects(relied_on) && context.log.last_error()) || scene.has_misplaced_frame()) {
        return true;
    }
    return context.log.report({Rule::sp_in_bounds, culprit, scene.entry_of(culprit)}, [&] {
        Story story = tell_bounds(scene, culprit, recursion != nullptr, sp);
        story.location = scene.locate(culprit);
        story.calls = scene.callers();
        return story;
    });
}

bool check_faulting_access(const Scene& scene, Address instruction) {
    const Instruction faulting = scene.decode(instruction);
    if (!faulting.memory) {
        return false;
    }
    Address sp = scene.cpu().read_address(Register::sp);
    if (const auto& sum = faulting.sum; sum && sum->result == Register::sp && sum->constant < 0) {
        sp = sp.moved(sum->constant);
    }
    const Address address = faulting.memory->range(scene.cpu(), instruction).start;
    const bool sp_is_usable = scene.memory().accessible(sp, 1, Access::write) != 0;
    const bool meant_for_stack =
        faulting.memory->base == Register::sp || (sp <= address && address < scene.stack.bounds.start);
    return !sp_is_usable && meant_for_stack && report_sp_out_of_bounds(scene, instruction, sp);
}

} // namespace abide
