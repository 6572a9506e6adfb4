// Where things go in the guest. The layout is that of an arm64 Linux kernel with 39-bit addresses.
#pragma once

#include "support/address.hpp"

#include "loader/image.hpp"
#include "loader/target.hpp"
#include <cstdint>
#include <optional>

namespace abide {

/// The stack and everything that abide places lie below this. Sanitizers choose their own layout by that.
constexpr Address usual_address_space_end{512 * gibibyte};
/// What lies between the two is for a mapping that asks for such an address, or is too large for any other.
constexpr Address address_space_end{2048 * gibibyte};
/// Nothing is mapped below this, so that a null pointer plus an offset faults.
constexpr Address lowest_mapping{32 * kibibyte};

constexpr std::uint64_t darwin_page_size = 16 * kibibyte;
constexpr std::uint64_t largest_stack = 2 * gibibyte;

struct Layout {
    Address executable_base;    ///< For a position-independent executable.
    std::uint64_t heap_gap = 0; ///< Between the end of the executable and the start of the heap.
    Address mappings_top;       ///< The dynamic linker, libraries and other mappings go downwards from here.
    Address stack_top;
    std::uint64_t darwin_slide = 0; ///< Of a Mach-O executable, on top of its own size.
};

/// Where the first page of a position-independent executable goes.
Address base_of_program(const LoadPlan& plan, const Layout& layout, Target target);

/// The simulated ASLR. Without a seed the places are fixed.
Layout choose_layout(std::optional<std::uint64_t> seed, std::uint64_t stack_size);

} // namespace abide
