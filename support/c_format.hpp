#pragma once

// The format strings of C's printf and scanf, with POSIX's numbered arguments.

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace abide {

/// A width or a precision.
struct FormatAmount {
    std::optional<int> value;
    std::optional<unsigned> argument; ///< For `*`.
};

struct Conversion {
    std::string_view literal; ///< The text before it.
    std::string_view spelling;
    char letter = '\0';               ///< Zero after the last literal.
    std::optional<unsigned> argument; ///< Counts the variadic arguments from 0.
    std::string_view flags;
    FormatAmount width;
    FormatAmount precision;
    std::string_view length; ///< hh, h, l, ll, q, j, z, t, L or nothing.
    std::string_view set;    ///< Of scanf's `%[...]`, with the brackets.

    [[nodiscard]] bool is_one_of(std::string_view letters) const {
        return letters.find(letter) != std::string_view::npos;
    }
    [[nodiscard]] bool has_flag(char flag) const { return flags.find(flag) != std::string_view::npos; }
    [[nodiscard]] bool is_integer() const { return is_one_of("diouxXDOU"); }
    [[nodiscard]] bool is_floating() const { return is_one_of("aAeEfFgG"); }
    [[nodiscard]] bool is_wide() const { return length == "l" || is_one_of("CS"); }
    /// The bytes of the integer that the length names.
    [[nodiscard]] unsigned integer_size() const;
};

enum class FormatFamily : std::uint8_t { print, scan };

/// Never fails: a conversion that C does not define keeps its letter and takes no argument.
std::vector<Conversion> parse_format(std::string_view format, FormatFamily family);

} // namespace abide
