#include "abi_checks/stories/stack_stories.hpp"

namespace abide {
namespace {

std::optional<std::int64_t> constant_step_of_sp(const Instruction& instruction) {
    const auto& sum = instruction.sum;
    return sum && sum->source == Register::sp && sum->result == Register::sp ? std::optional(sum->constant)
                                                                             : std::nullopt;
}

std::string alignment_fix(const Instruction& instruction, std::int64_t alignment) {
    const auto step = constant_step_of_sp(instruction);
    if (!step) {
        return text("round the new value down to a multiple of {} before it goes into sp", alignment);
    }
    const std::int64_t amount = std::abs(*step);
    return text("move sp by {} and not by {}, here and where this is undone{}",
                (amount + alignment - 1) / alignment * alignment, amount,
                instruction.memory && amount < alignment ? "; or push two registers at a time with `stp`" : "");
}

} // namespace

std::string describe_distance(Address address, Address reference) {
    const std::int64_t distance = address.distance_from(reference);
    return distance < 0 ? counted(reference - address, "byte") + " lower"
                        : counted(address - reference, "byte") + " higher";
}

std::string describe_sp_moves(const Namer& namer, std::span<const std::pair<Address, Instruction>> moves) {
    constexpr std::size_t most = 6;
    std::vector<std::string> parts;
    for (const auto& [address, instruction] : moves.first(std::min(most, moves.size()))) {
        const auto step = constant_step_of_sp(instruction);
        parts.push_back(step ? text("by {:+} at {}", *step, namer.place(address))
                             : text("to a computed value at {}", namer.place(address)));
    }
    return parts.empty() ? "" : "sp moves " + prose_list(parts);
}

Story tell_unrestored_sp(const Namer& namer, Address routine, Address exit, std::int64_t distance) {
    const Address sp = Address{}.moved(distance);
    return {.message = text("{} returns with sp {} than it was at the call", namer.routine(routine),
                            describe_distance(sp, {})),
            .location = namer.locate(exit),
            .label = "sp is not back where it was",
            .fix = distance < 0 ? text("free {} more before this instruction", counted(Address{} - sp, "byte"))
                                : text("free {} less, or allocate them on entry", counted(sp.value, "byte"))};
}

Story tell_misaligned_sp(const Namer& namer, const MisalignedUse& misuse) {
    const std::uint64_t alignment = namer.platform->stack_alignment;
    const std::string routine = namer.routine(misuse.use);
    const std::string sp = misuse.sp ? text("{}", *misuse.sp) : "misaligned";
    const bool is_call = !misuse.callee.empty();
    return {.message = is_call ? text("{} calls {} with sp misaligned", routine, misuse.callee)
                               : text("{} accesses memory through a misaligned sp", routine),
            .location = namer.locate(misuse.culprit),
            .operand = Register::sp,
            .label = text("leaves sp {} off a multiple of {}", counted(misuse.remainder, "byte"), alignment),
            .notes = {text("at the {}, {}, sp is {}; on hardware {} raises SIGBUS", is_call ? "call" : "access",
                           namer.place(misuse.use), sp, is_call ? "the callee's first use of it" : "this")},
            .fix = alignment_fix(misuse.instruction, static_cast<std::int64_t>(alignment))};
}

bool is_stack_probe(const MemoryAccess& access) {
    return access.writes && access.base != Register::sp && access.base != Register::fp && access.data_size != 0 &&
           access.size == access.data_size && access.data[0] == Register::none;
}

Story tell_below_sp(const Namer& namer, Address instruction, const MemoryAccess& access, std::uint64_t distance) {
    const std::uint64_t frame_size = Address{distance}.rounded_up(namer.platform->stack_alignment).value;
    Story story{
        .message = text("{} {} below sp", namer.routine(instruction), access.writes ? "stores" : "loads from"),
        .location = namer.locate(instruction),
        .label = text("touches sp-{}", distance),
        .notes = {"a signal handler, or the next call, can overwrite that memory at any time"},
        .fix =
            access.writes
                ? text(
                      "allocate first, with `sub sp, sp, #{}` or a `!` after the brackets, and use offsets of 0 and up",
                      frame_size)
                : "load before sp is raised past the data, and keep no pointer into a frame that has been freed"};
    if (const std::uint64_t red_zone = namer.platform->red_zone) {
        story.label += text(", and the red zone ends at sp-{}", red_zone);
    }
    if (is_stack_probe(access)) {
        story.notes.emplace_back("this is only a note: a store of zero may be a stack probe");
    }
    return story;
}

Story tell_red_zone_across_call(const Namer& namer, Address store, Address call, Address load) {
    return {.message = text("{} keeps data below sp across a call", namer.routine(store)),
            .location = namer.locate(store),
            .label = "stores in the red zone",
            .notes = {text("the call at {} may overwrite it", namer.place(call)),
                      text("it is loaded again at {}", namer.place(load))},
            .fix = "a routine that makes calls needs a frame: lower sp first, and use offsets of 0 and up"};
}

Story tell_bad_frame_record(const Namer& namer, Address routine, Address call, std::string label) {
    return {.message = text("{} makes a call while x29 does not point at its frame record", namer.routine(routine)),
            .operand = Register::fp,
            .label = std::move(label),
            .notes = {text("the call is at {}", namer.place(call))},
            .fix = "put `mov x29, sp` straight after `stp x29, x30, [sp, #-16]!`, and use x29 for nothing else"};
}

} // namespace abide
