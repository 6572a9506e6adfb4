#include "abi_checks/inline/safe_ranges.hpp"

#include "abi_checks/inline/surroundings.hpp"
#include "abi_checks/values/value_flow.hpp"

#include <bit>

namespace abide {
namespace {

void avoid_stack_hazards(SafeSurroundings& safe, const Scene& scene, const ValueFlow* values,
                         const MemoryAccess& access, AddressRange bytes) {
    const Address sp = scene.cpu().read_address(Register::sp);
    const bool may_be_argument = scene.stack.owner_of(bytes.start) < scene.frame().public_depth && values != nullptr &&
                                 values->pointers().contains(access.base);
    if (!sp.aligned_to(scene.context.policy.platform.stack_alignment) || may_be_argument) {
        return safe.lose();
    }
    safe.keep_within_frame(scene.stack, sp);
    if (values != nullptr && !safe.is_lost()) {
        safe.keep_within(values->defined_around(bytes, safe.range()));
    }
}

} // namespace

void SafeRanges::learn(const Scene& scene, const ValueFlow* values, const MemoryAccess& access, AddressRange bytes) {
    if (access.writes && premises_.sees_every_store) {
        return;
    }
    SafeSurroundings safe(scene.context, bytes, access.writes);
    const bool is_on_stack = access.base == Register::sp || scene.stack.bounds.contains(bytes.start);
    if (is_on_stack) {
        avoid_stack_hazards(safe, scene, values, access, bytes);
    } else {
        safe.keep_out_of(scene.stack.bounds);
    }
    if (safe.is_lost()) {
        return;
    }
    const std::size_t index = index_of(access);
    const bool is_followed = is_on_stack || (access.writes && scene.context.buffers != nullptr);
    table_->at(index) = {safe.range(), is_followed ? ~std::uint32_t{0} : 0};
    const std::uint64_t bit = std::uint64_t{1} << index;
    in_use_ |= bit;
    on_stack_ = is_on_stack ? on_stack_ | bit : on_stack_ & ~bit;
}

void SafeRanges::revise(const Scene& scene, const ValueFlow* values) {
    const Premises now{scene.context.heap.changes(), scene.context.buffer_changes, scene.stack.bounds.start,
                       scene.stack.bounds.end, values != nullptr && values->has_to_see_every_store()};
    if (std::exchange(premises_, now) != now) {
        forget(in_use_);
    }
    const StackPremises on_stack{values != nullptr ? values->undefined_marks() : 0,
                                 values != nullptr ? values->pointers() : RegisterSet{}, !scene.stack.red_zone.empty()};
    if (std::exchange(stack_premises_, on_stack) != on_stack) {
        forget_stack();
    }
}

void SafeRanges::forget(std::uint64_t entries) {
    in_use_ &= ~entries;
    on_stack_ &= ~entries;
    for (; entries != 0; entries &= entries - 1) {
        (*table_)[static_cast<std::size_t>(std::countr_zero(entries))] = {};
    }
}

} // namespace abide
