#pragma once

#include "abi_checks/finding.hpp"
#include "abi_checks/state/shadow_stack.hpp"

#include "abi_checks/placement/signatures.hpp"
#include <functional>
#include <unordered_map>

namespace abide {

/// Turns the shadow stack's events into the lines of a call tree.
class CallTrace {
public:
    using Sink = std::function<void(const TraceEvent&)>;

    CallTrace(const Machine& machine, const Locator& locator, Signatures& signatures, Sink sink)
        : cpu_(&machine.cpu), memory_(&machine.memory), locator_(&locator), signatures_(&signatures),
          sink_(std::move(sink)) {}

    /// These two are about the top frame.
    void on_call(ShadowStack& stack, const Block& caller, TraceEvent::Kind kind);
    void on_return(const ShadowStack& stack);
    void on_transfer(const ShadowStack& stack, TraceEvent::Kind kind, Address target);

private:
    TraceEvent describe(TraceEvent::Kind kind, std::uint32_t depth, Address routine);

    [[nodiscard]] std::vector<std::byte> read_value(const Type& type, const Place& place) const;

    const Cpu* cpu_;
    const AddressSpace* memory_;
    const Locator* locator_;
    Signatures* signatures_;
    Sink sink_;
    std::unordered_map<std::uint64_t, std::string> names_;
    std::unordered_map<std::uint64_t, const Signature*> signatures_by_entry_;
};

} // namespace abide
