#define FMT_HEADER_ONLY
#include "support/format.hpp"

#include <fmt/format.h>

namespace abide {

std::string detail::vformat(fmt::string_view pattern, fmt::format_args arguments) {
    return fmt::vformat(pattern, arguments);
}

std::string detail::printable(Address address) {
    return text("{:#x}", address.value);
}

std::string join(std::span<const std::string> parts, std::string_view separator) {
    return fmt::format("{}", fmt::join(parts, separator));
}

std::string prose_list(std::span<const std::string> parts) {
    if (parts.size() < 2) {
        return join(parts, "");
    }
    return text("{} and {}", join(parts.first(parts.size() - 1), ", "), parts.back());
}

std::string counted(std::uint64_t count, std::string_view noun) {
    return text("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string replaced(std::string whole, std::string_view part, std::string_view replacement) {
    for (auto at = whole.find(part); at != std::string::npos; at = whole.find(part, at + replacement.size())) {
        whole.replace(at, part.size(), replacement);
    }
    return whole;
}

std::string_view trimmed(std::string_view line) {
    constexpr std::string_view blanks = " \t\r\n";
    const auto first = line.find_first_not_of(blanks);
    return first == std::string_view::npos ? "" : line.substr(first, line.find_last_not_of(blanks) - first + 1);
}

} // namespace abide
