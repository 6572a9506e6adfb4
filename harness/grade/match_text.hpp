#pragma once

#include "harness/grade/lab.hpp"

namespace abide {

/// A stream or a file that does not hold what it should.
struct WrongText {
    enum class Kind : std::uint8_t { differs, lacks_part, lacks_pattern };

    Kind kind = Kind::differs;
    std::string place; ///< "the output", or a file's name.
    std::string found;
    std::string expected;
    // If it differs, where the first difference that counts begins in each.
    std::size_t found_at = 0;
    std::size_t expected_at = 0;
};

std::optional<WrongText> match_text(const std::string& place, std::string found, const ExpectedText& expected);

} // namespace abide
