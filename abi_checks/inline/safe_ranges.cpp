#include "abi_checks/inline/safe_ranges.hpp"

#include "abi_checks/values/value_flow.hpp"

#include <bit>

namespace abide {
namespace {

/// A range around some bytes, which can only shrink. It is lost once it no longer holds them.
class Surroundings {
public:
    explicit Surroundings(AddressRange bytes) : bytes_(bytes) {}

    void keep_within(AddressRange outer) {
        range_ = {std::max(range_.start, outer.start), std::min(range_.end, outer.end)};
    }
    void keep_out_of(AddressRange obstacle) {
        keep_within(obstacle.start < bytes_.start ? AddressRange{obstacle.end, range_.end}
                                                  : AddressRange{{}, obstacle.start});
    }
    void lose() { range_ = {}; }
    [[nodiscard]] bool is_lost() const { return !range_.holds(bytes_); }
    [[nodiscard]] AddressRange range() const { return range_; }

private:
    AddressRange bytes_;
    AddressRange range_{{}, address_space_end};
};

void avoid_buffer_edges(Surroundings& safe, const GivenBuffers& buffers, bool writes, AddressRange bytes) {
    if (const AddressRange allowed = buffers.allowed_at(bytes.start, writes); allowed.size() != 0) {
        return safe.keep_within(allowed);
    }
    for (const GivenBuffer& buffer : buffers.all) {
        safe.keep_out_of(buffer.neighbourhood);
    }
}

void avoid_stack_hazards(Surroundings& safe, const Scene& scene, const ValueFlow* values, const MemoryAccess& access,
                         AddressRange bytes) {
    const ShadowStack& stack = scene.stack;
    const Address sp = scene.cpu().read_address(Register::sp);
    const std::size_t owner = stack.owner_of(bytes.start);
    const Frame& frame = stack.frames()[owner];
    const bool may_be_argument =
        owner < scene.frame().public_depth && values != nullptr && values->pointers().contains(access.base);
    if (!sp.aligned_to(scene.inquiry.policy.platform.stack_alignment) || !stack.red_zone.empty() || may_be_argument ||
        (access.writes && frame.entry->origin.trusted)) {
        return safe.lose();
    }
    safe.keep_within(stack.bounds);
    safe.keep_within({owner == stack.depth() ? sp : std::max(sp, stack.frames()[owner + 1].entry_sp), frame.entry_sp});
    for (const SaveRecord& record : access.writes ? stack.saves_of(owner) : std::span<SaveRecord>{}) {
        for (const SaveSite& site : record.block->save_sites) {
            if (record.live.contains(site.reg)) {
                safe.keep_out_of(record.slot(site));
            }
        }
    }
    if (values != nullptr && !safe.is_lost()) {
        safe.keep_within(values->defined_around(bytes, safe.range()));
    }
}

} // namespace

void SafeRanges::learn(const Scene& scene, const ValueFlow* values, const MemoryAccess& access, AddressRange bytes) {
    if (access.writes && premises_.sees_every_store) {
        return;
    }
    Surroundings safe(bytes);
    safe.keep_within(scene.inquiry.heap.safe_around(bytes));
    const GivenBuffers* buffers = scene.inquiry.buffers;
    if (buffers != nullptr) {
        avoid_buffer_edges(safe, *buffers, access.writes, bytes);
    }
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
    const bool is_followed = is_on_stack || (access.writes && buffers != nullptr);
    table_->at(index) = {safe.range(), is_followed ? ~std::uint32_t{0} : 0};
    const std::uint64_t bit = std::uint64_t{1} << index;
    in_use_ |= bit;
    on_stack_ = is_on_stack ? on_stack_ | bit : on_stack_ & ~bit;
}

void SafeRanges::revise(const Scene& scene, const ValueFlow* values) {
    const Premises now{scene.inquiry.heap.changes(), scene.inquiry.buffer_changes, scene.stack.bounds.start,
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
