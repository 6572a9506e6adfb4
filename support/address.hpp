#pragma once

#include <compare>
#include <cstdint>

namespace abide {

/// An address in the guest, kept apart from sizes, file offsets and host pointers. Arithmetic wraps, as the guest's
/// does.
struct Address {
    std::uint64_t value = 0;

    friend constexpr auto operator<=>(Address, Address) = default;
    constexpr explicit operator bool() const { return value != 0; }
    constexpr Address operator+(std::uint64_t bytes) const { return {value + bytes}; }
    constexpr Address operator-(std::uint64_t bytes) const { return {value - bytes}; }
    constexpr std::uint64_t operator-(Address other) const { return value - other.value; }
    [[nodiscard]] constexpr Address moved(std::int64_t bytes) const {
        return *this + static_cast<std::uint64_t>(bytes);
    }
    [[nodiscard]] constexpr std::int64_t distance_from(Address other) const {
        return static_cast<std::int64_t>(value - other.value);
    }
    /// For a power of two.
    [[nodiscard]] constexpr bool aligned_to(std::uint64_t size) const { return (value & (size - 1)) == 0; }
    [[nodiscard]] constexpr Address rounded_down(std::uint64_t size) const { return {value - value % size}; }
    [[nodiscard]] constexpr Address rounded_up(std::uint64_t size) const {
        return (*this + (size - 1)).rounded_down(size);
    }
};

/// The addresses from `start` up to, and not including, `end`.
struct AddressRange {
    Address start;
    Address end;

    [[nodiscard]] constexpr std::uint64_t size() const { return end - start; }
    [[nodiscard]] constexpr bool contains(Address address) const { return start <= address && address < end; }
    [[nodiscard]] constexpr bool holds(AddressRange part) const { return start <= part.start && part.end <= end; }
    [[nodiscard]] constexpr bool overlaps(AddressRange other) const { return start < other.end && other.start < end; }
};

constexpr std::uint64_t kibibyte = 1024;
constexpr std::uint64_t mebibyte = 1024 * kibibyte;
constexpr std::uint64_t gibibyte = 1024 * mebibyte;
constexpr std::uint64_t page_size = 4 * kibibyte;
constexpr std::uint64_t instruction_size = 4;

/// The whole pages that hold `size` bytes from `start`.
constexpr AddressRange pages_of(Address start, std::uint64_t size) {
    return {start.rounded_down(page_size), (start + size).rounded_up(page_size)};
}

} // namespace abide
