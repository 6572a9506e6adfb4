#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace abide {

enum class Colour : std::uint8_t { bold, red, yellow, blue, green };

/// How text for a person is written.
struct Style {
    bool coloured = false;
    bool is_for_editor = false; ///< A finding is then written as a compiler writes an error.

    [[nodiscard]] std::string paint(Colour colour, std::string_view words) const;
};

/// Names and source lines come from the user's files, and must not be able to drive a terminal.
/// Control characters other than tab and newline become question marks.
std::string harmless(std::string_view words);

} // namespace abide
