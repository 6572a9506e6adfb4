#include "abi_checks/stack/call_trace.hpp"

namespace abide {
namespace {

/// The number of traced calls that are open. Untraced ones are the few inside a library.
std::uint32_t traced_depth(std::span<const Frame> frames) {
    const auto innermost =
        std::find_if(frames.rbegin(), frames.rend(), [](const Frame& frame) { return frame.trace_depth != 0; });
    return innermost != frames.rend() ? innermost->trace_depth : 0;
}

} // namespace

void CallTrace::on_call(ShadowStack& stack, const Block& caller, TraceEvent::Kind kind) {
    const std::uint32_t depth = traced_depth(stack.frames().first(stack.depth()));
    stack.top().trace_depth = depth + 1;
    const Block& callee = *stack.top().entry;
    const bool enters_library = callee.origin.trusted && callee.origin.module != caller.origin.module;
    if (const std::string_view name = enters_library ? signatures_->name_of_callee(caller, callee) : "";
        !name.empty()) {
        names_[callee.start.value] = demangled(name);
    }
    TraceEvent event = describe(kind, depth, callee.start);
    event.site = caller.origin.trusted ? Address{} : caller.last_instruction();
    event.entry = callee.start;
    event.enters_library = enters_library;
    sink_(event);
}

void CallTrace::on_return(const ShadowStack& stack) {
    sink_(describe(TraceEvent::Kind::ret, stack.top().trace_depth - 1, stack.top().entry->start));
}

void CallTrace::on_transfer(const ShadowStack& stack, TraceEvent::Kind kind, Address target) {
    sink_(describe(kind, traced_depth(stack.frames()), target));
}

TraceEvent CallTrace::describe(TraceEvent::Kind kind, std::uint32_t depth, Address routine) {
    const auto [name, is_new] = names_.try_emplace(routine.value);
    if (is_new) {
        const Location location = locator_->locate(routine);
        name->second = location.function.empty() ? location.brief() : location.function;
    }
    TraceEvent event{.kind = kind,
                     .depth = depth,
                     .routine = name->second,
                     .d0 = cpu_->read(Register::v0),
                     .sp = cpu_->read_address(Register::sp)};
    for (unsigned index = 0; index < event.x.size(); ++index) {
        event.x[index] = cpu_->read(x_register(index));
    }
    return event;
}

} // namespace abide
