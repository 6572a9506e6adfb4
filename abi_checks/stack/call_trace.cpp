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
    const Signature* signature = signatures_by_entry_[callee.start.value] = signatures_->of_call(caller, callee);
    if (signature != nullptr && signature->format && !signature->prototype.parameters.empty()) {
        const Address format = cpu_->read_address(signature->layout.arguments.back().pieces.front().reg);
        const std::string_view readable = memory_->string(format, memory_->accessible(format, page_size, Access::read));
        signature = &signatures_->with_format(*signature, readable);
    }
    if (signature != nullptr) {
        event.prototype = &signature->prototype;
        for (const Parameter& parameter : signature->prototype.parameters) {
            event.values.push_back(read_value(*parameter.type, signature->layout.arguments[event.values.size()]));
        }
    }
    sink_(event);
}

void CallTrace::on_return(const ShadowStack& stack) {
    TraceEvent event = describe(TraceEvent::Kind::ret, stack.top().trace_depth - 1, stack.top().entry->start);
    // x8 need not survive the call.
    if (const Signature* signature = signatures_by_entry_[stack.top().entry->start.value];
        signature != nullptr && !signature->layout.result.by_address) {
        event.prototype = &signature->prototype;
        event.values.push_back(read_value(*signature->prototype.result, signature->layout.result));
    }
    sink_(event);
}

std::vector<std::byte> CallTrace::read_value(const Type& type, const Place& place) const {
    const auto copy = [&](Address from, std::span<std::byte> to) {
        std::ranges::copy(memory_->bytes(from, memory_->accessible(from, to.size(), Access::read)), to.begin());
    };
    std::vector<std::byte> value(std::max(type.size, sizeof(Address)));
    for (const Piece& piece : place.pieces) {
        if (const auto to = std::span(value).subspan(piece.offset, piece.size); piece.reg == Register::none) {
            copy(cpu_->read_address(Register::sp) + piece.stack_offset, to);
        } else {
            std::memcpy(to.data(), cpu_->read_whole(piece.reg).data(), to.size());
        }
    }
    if (Address address; place.by_address) {
        std::memcpy(&address, value.data(), sizeof address);
        copy(address, value);
    }
    return value;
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
                     .sp = cpu_->read_address(Register::sp),
                     .memory = memory_};
    for (unsigned index = 0; index < event.x.size(); ++index) {
        event.x[index] = cpu_->read(x_register(index));
    }
    return event;
}

} // namespace abide
