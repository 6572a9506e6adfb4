#include "abi_checks/state/shadow.hpp"

#include <algorithm>
#include <cstring>
#include <span>
#include <utility>

namespace abide {

Undefined ScalableUndefined::bytes(unsigned offset, unsigned size) const {
    Undefined part{0, taint};
    std::memcpy(&part.bits, std::as_bytes(std::span(bits)).subspan(offset, size).data(), size);
    return part;
}

void ScalableUndefined::add_bytes(unsigned offset, unsigned size, const Undefined& part) {
    if (part.bits != 0) {
        std::memcpy(std::as_writable_bytes(std::span(bits)).subspan(offset, size).data(), &part.bits, size);
        taint = part.taint;
    }
}

ScalableUndefined ShadowRegisters::get_scalable(Register reg) const {
    ScalableUndefined found;
    if (!has_undefined_bits(reg)) {
        return found;
    }
    const bool is_untouched = is_predicate(reg) ? (predicates_as_event_left_them_ & predicate_bit(reg)) != 0
                                                : as_event_left_them_.contains(reg) || whole_above_.contains(reg);
    if (!is_untouched && (is_predicate(reg) || listed_above_.contains(reg))) {
        return scalable_.at(reg);
    }
    if (is_untouched && (is_predicate(reg) || is_vector(reg))) {
        found.bits.fill({~std::uint64_t{0}, ~std::uint64_t{0}});
    }
    if (is_predicate(reg)) {
        found.taint = {.event = predicates_event_, .reg = reg};
    } else {
        found.add_bytes(0, sizeof(Bits), get(reg));
    }
    return found;
}

void ShadowRegisters::set_scalable(Register reg, const ScalableUndefined& value) {
    const bool has_bits = value.bits != ScalableVector{};
    if (is_predicate(reg)) {
        define_predicates(predicate_bit(reg));
        undefined_predicates_ |= has_bits ? predicate_bit(reg) : 0;
        predicates_as_event_left_them_ &= ~predicate_bit(reg);
    } else if (is_vector(reg) && has_bits) {
        set(reg, {1, value.taint});
        slots_.at(index_of(reg)).bits = value.bytes(0, sizeof(Bits)).bits;
        listed_above_.add(reg);
    } else {
        return set(reg, value.bytes(0, sizeof(Bits)));
    }
    scalable_[reg] = value;
}

void ShadowMemory::grow(std::size_t depth) {
    const auto old_masks = std::exchange(masks_, decltype(masks_)(depth));
    const auto old_taints = std::exchange(taints_, decltype(taints_)(depth / granule + 1));
    // Only what is marked is copied. The rest stands for the frames of compiled code, and its pages stay untouched.
    if (marked_.size() != 0) {
        const std::size_t first = depth_of(marked_.end);
        const std::size_t last = first + marked_.size() - 1;
        std::copy_n(&old_masks[first], marked_.size(), &masks_[first]);
        std::copy_n(&old_taints[first / granule], last / granule - first / granule + 1, &taints_[first / granule]);
    }
}

bool ShadowMemory::make_room(AddressRange range) {
    if (range.start < stack_.start || range.end > stack_.end || range.start >= range.end) {
        return false;
    }
    if (const std::size_t depth = depth_of(range.start); depth > masks_.size()) {
        grow(std::bit_ceil(depth));
    }
    ++marks_;
    marked_ = marked_.size() == 0
                  ? range
                  : AddressRange{std::min(marked_.start, range.start), std::max(marked_.end, range.end)};
    return true;
}

Undefined ShadowMemory::get(AddressRange range) const {
    Undefined found;
    if (covers_everything_) {
        for (std::uint64_t offset = 0; offset < range.size(); ++offset) {
            if (const auto byte = anywhere_.find(range.start.value + offset); byte != anywhere_.end()) {
                found = {found.bits | byte->second.bits << (8 * offset), byte->second.taint};
            }
        }
        return found;
    }
    // The masks lie in the opposite order to the bytes, so the highest byte comes first.
    const AddressRange part{std::max(range.start, marked_.start), std::min(range.end, marked_.end)};
    if (part.start >= part.end) {
        return found;
    }
    for (const std::uint8_t mask : std::span(masks_).subspan(depth_of(part.end), part.size())) {
        found.bits = found.bits << 8 | mask;
    }
    if (found.bits != 0) {
        const auto low = static_cast<std::uint64_t>(found.bits);
        const int zeros =
            low != 0 ? std::countr_zero(low) : 64 + std::countr_zero(static_cast<std::uint64_t>(found.bits >> 64));
        found.taint = taints_[depth_of(part.start + static_cast<unsigned>(zeros) / 8 + 1) / granule];
        found.bits <<= 8 * (part.start - range.start);
    }
    return found;
}

bool ShadowMemory::is_defined(AddressRange range) const {
    if (covers_everything_) {
        return anywhere_.empty(); // `get` tells more.
    }
    range = {std::max(range.start, marked_.start), std::min(range.end, marked_.end)};
    if (range.start >= range.end) {
        return true;
    }
    // All the masks are zero if the first is, and each is the same as the next.
    const std::uint8_t* first = &masks_[depth_of(range.end)];
    return *first == 0 && std::memcmp(first, first + 1, range.size() - 1) == 0;
}

AddressRange ShadowMemory::defined_around(AddressRange bytes, AddressRange limits) const {
    constexpr std::uint64_t reach = 16 * kibibyte;
    if (!marked_.overlaps(limits)) {
        return limits;
    }
    if (!is_defined(bytes)) {
        return {};
    }
    // Each side grows by strides that double while they succeed, and then halve.
    const auto grow = [&](std::uint64_t room, auto next_part) {
        std::uint64_t grown = 0;
        for (std::uint64_t stride = granule; stride != 0 && grown < room;) {
            const std::uint64_t size = std::min(stride, room - grown);
            const AddressRange part = next_part(grown, size);
            const bool succeeds = (grown < reach || !marked_.overlaps(part)) && is_defined(part);
            grown += succeeds ? size : 0;
            stride = succeeds ? 2 * stride : stride / 4;
        }
        return grown;
    };
    return {bytes.start - grow(bytes.start - limits.start,
                               [&](std::uint64_t grown, std::uint64_t size) {
                                   return AddressRange{bytes.start - grown - size, bytes.start - grown};
                               }),
            bytes.end + grow(limits.end - bytes.end, [&](std::uint64_t grown, std::uint64_t size) {
                return AddressRange{bytes.end + grown, bytes.end + grown + size};
            })};
}

void ShadowMemory::set(AddressRange range, const Undefined& value) {
    if (covers_everything_) {
        define(range);
        for (std::uint64_t offset = 0; offset < range.size(); ++offset) {
            if (const Bits bits = value.bits >> (8 * offset) & 0xff; bits != 0) {
                anywhere_[range.start.value + offset] = {bits, value.taint};
            }
        }
        return;
    }
    if (value.bits == 0 || !make_room(range)) {
        return define(range);
    }
    std::size_t last_tainted = taints_.size();
    Bits rest = value.bits;
    for (std::size_t index = depth_of(range.start); index-- > depth_of(range.end); rest >>= 8) {
        masks_[index] = static_cast<std::uint8_t>(rest);
        if (masks_[index] != 0 && std::exchange(last_tainted, index / granule) != index / granule) {
            taints_[index / granule] = value.taint;
        }
    }
}

void ShadowMemory::undefine(AddressRange range, const Taint& taint) {
    if (covers_everything_) {
        for (Address byte = range.start; byte < range.end; byte = byte + 1) {
            anywhere_[byte.value] = {0xff, taint};
        }
    } else if (make_room(range)) {
        const std::size_t first = depth_of(range.end);
        std::fill_n(&masks_[first], range.size(), 0xff);
        std::fill(&taints_[first / granule], &taints_[(depth_of(range.start) - 1) / granule] + 1, taint);
    }
}

void ShadowMemory::define(AddressRange range) {
    if (covers_everything_) {
        for (Address byte = range.start; byte < range.end; byte = byte + 1) {
            anywhere_.erase(byte.value);
        }
        return;
    }
    range = {std::max(range.start, marked_.start), std::min(range.end, marked_.end)};
    if (range.start >= range.end) {
        return;
    }
    std::fill_n(&masks_[depth_of(range.end)], range.size(), 0);
    if (range.start == marked_.start) {
        marked_.start = range.end;
    } else if (range.end == marked_.end) {
        marked_.end = range.start;
    }
    marked_ = marked_.size() == 0 ? AddressRange{} : marked_;
}

} // namespace abide
