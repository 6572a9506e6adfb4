#include "abi_checks/analysis/frame_state.hpp"

#include "abi_checks/convention.hpp"

#include <cstring>
#include <utility>

namespace abide {
namespace {

constexpr std::int64_t slot_size = 8;
constexpr RegisterSet preserved_registers = standard_pcs.callee_saved | RegisterSet{Register::lr};

std::pair<std::uint32_t, std::int64_t> position_of(const StackSlot& slot) {
    return {slot.base, slot.offset};
}

/// The comparison of bytes is several times as quick, and most registers are the same on both paths.
bool is_identical(const Value& one, const Value& other) {
    static_assert(std::has_unique_object_representations_v<Value>);
    return std::memcmp(&one, &other, sizeof(Value)) == 0;
}

/// Whether `own` has already lost all that a merge with `other` under that name could take from it.
bool has_absorbed(const Value& own, const Value& other, std::uint32_t name) {
    return own.kind == Value::Kind::opaque && own.base == name && own.number == name && own.offset == 0 &&
           own.alignment == 0 && own.limit == Value::no_limit && own.code >= other.code &&
           (own.is_loaded || !other.is_loaded) && (other.all_traces() - own.traces).empty();
}

/// Returns whether `own` has changed.
bool merge_value(Value& own, const Value& other, std::uint32_t name) {
    return !has_absorbed(own, other, name) && !is_identical(std::exchange(own, either(own, other, name)), own);
}

std::uint32_t name_of_slot(const StackSlot& slot, std::uint32_t place) {
    return mixed(place, mixed(slot.base, static_cast<std::uint64_t>(slot.offset)));
}

/// Returns whether `own` has changed.
bool merge_slot(StackSlot& own, const StackSlot& other, std::uint32_t place) {
    const bool becomes_stale = other.is_stale && !own.is_stale;
    own.is_stale |= other.is_stale;
    return (!is_identical(own.value, other.value) && merge_value(own.value, other.value, name_of_slot(own, place))) ||
           becomes_stale;
}

} // namespace

FrameState::FrameState() {
    static const auto on_entry = [] {
        decltype(registers_) all;
        for (unsigned index = 0; index < zero_place; ++index) {
            all.at(index) = Value::on_entry(static_cast<Register>(index));
        }
        all.back() = Value::of_constant(0);
        return all;
    }();
    registers_ = on_entry;
}

const StackSlot* FrameState::slot_at(const Value& address) const {
    const std::pair wanted(address.base, address.offset);
    const auto found = std::ranges::lower_bound(slots_, wanted, {}, position_of);
    return address.is_on_stack() && found != slots_.end() && position_of(*found) == wanted ? &*found : nullptr;
}

std::span<const StackSlot> FrameState::slots_within(const Value& address, std::int64_t size) const {
    if (!address.is_on_stack()) {
        return {};
    }
    const auto from = [&](std::int64_t distance) {
        return std::pair(address.base, static_cast<std::int64_t>(address.address().moved(distance).value));
    };
    const auto first = std::ranges::upper_bound(slots_, from(-slot_size), {}, position_of);
    return {first, std::ranges::lower_bound(first, slots_.end(), from(size), {}, position_of)};
}

void FrameState::forget_slots(const Value& address, std::int64_t size) {
    if (const auto hit = slots_within(address, size); !hit.empty()) {
        const auto first = slots_.begin() + (hit.data() - slots_.data());
        slots_.erase(first, first + std::ssize(hit));
    }
}

void FrameState::add_slot(const Value& address, const Value& value) {
    const StackSlot slot{address.base, address.offset, value};
    slots_.insert(std::ranges::lower_bound(slots_, position_of(slot), {}, position_of), slot);
}

void FrameState::mark_slots_below_sp() {
    for (StackSlot& slot : slots_) {
        slot.is_stale |= slot.base == sp().base && slot.offset < sp().offset;
    }
}

bool FrameState::merge(const FrameState& other, std::uint32_t place) {
    bool has_changed = false;
    const auto update = [&](auto& own, const auto& merged) {
        has_changed |= !(own == merged);
        own = merged;
    };
    for (std::size_t index = 0; index < registers_.size(); ++index) {
        if (!is_identical(registers_[index], other.registers_[index])) {
            has_changed |= merge_value(registers_[index], other.registers_[index], mixed(place, index));
        }
    }
    update(comparison, comparison == other.comparison ? comparison : Comparison{});
    update(bounded_number, bounded_number == other.bounded_number ? bounded_number : 0);
    update(bound, bounded_number != 0 ? std::max(bound, other.bound) : 0);
    update(escaped, escaped | other.escaped);
    if (!std::ranges::equal(slots_, other.slots_, {}, position_of, position_of)) {
        return merge_slots(other.slots_, place) || has_changed;
    }
    for (std::size_t index = 0; index < slots_.size(); ++index) {
        has_changed |= merge_slot(slots_[index], other.slots_[index], place);
    }
    return has_changed;
}

bool FrameState::merge_slots(const std::vector<StackSlot>& others, std::uint32_t place) {
    std::vector<StackSlot> merged;
    merged.reserve(slots_.size());
    auto own = slots_.begin();
    for (auto other = others.begin(); own != slots_.end() || other != others.end();) {
        const bool takes_own =
            other == others.end() || (own != slots_.end() && position_of(*own) <= position_of(*other));
        const bool takes_other =
            own == slots_.end() || (other != others.end() && position_of(*other) <= position_of(*own));
        StackSlot slot = takes_own ? *own++ : *other++;
        if (takes_own && takes_other) {
            merge_slot(slot, *other++, place);
        } else {
            merge_value(slot.value, Value{}, name_of_slot(slot, place));
        }
        // A slot that only one path has filled matters only for what it may hold.
        if ((takes_own && takes_other) || slot.value.traces.intersects(preserved_registers)) {
            merged.push_back(slot);
        }
    }
    slots_.swap(merged);
    return slots_ != merged;
}

} // namespace abide
