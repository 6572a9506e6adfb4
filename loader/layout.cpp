#include "loader/layout.hpp"

#include "support/random.hpp"

namespace abide {

Address base_of_program(const LoadPlan& plan, const Layout& layout, Target target) {
    // On macOS no slid address is also an unslid one, so that a missing slide always faults.
    return target == Target::macos ? plan.pages().end.rounded_up(darwin_page_size) + layout.darwin_slide
                                   : layout.executable_base.rounded_down(plan.alignment);
}

Layout choose_layout(std::optional<std::uint64_t> seed, std::uint64_t stack_size) {
    Random random(seed.value_or(0), Random::Purpose::layout);
    const auto slide = [&](std::uint64_t most, std::uint64_t step) {
        return seed ? random.below(most / step) * step : 0;
    };
    // A frame too large for the stack must land on nothing, and not on a library.
    constexpr std::uint64_t gap_below_stack = 4 * gibibyte;
    constexpr std::uint64_t usual_segment_alignment = 64 * kibibyte;

    Layout layout;
    layout.executable_base = Address{340 * gibibyte} + slide(4 * gibibyte, usual_segment_alignment);
    layout.heap_gap = slide(32 * mebibyte, page_size);
    layout.stack_top = usual_address_space_end - gibibyte - slide(gibibyte, page_size);
    layout.mappings_top = layout.stack_top - stack_size - gap_below_stack - slide(gibibyte, page_size);
    layout.darwin_slide = 16 * mebibyte + slide(64 * mebibyte, darwin_page_size);
    return layout;
}

} // namespace abide
