// fmt's formatting code is compiled once, in format.cpp. Every other file sees only the light <fmt/core.h>.
#pragma once

#include "support/address.hpp"

#include <fmt/core.h>

#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace abide {

namespace detail {

std::string vformat(fmt::string_view pattern, fmt::format_args arguments);

template <typename T>
const T& printable(const T& value) {
    return value; // NOLINT(bugprone-return-const-ref-from-parameter): used within the caller's expression
}
std::string printable(Address address);
inline const std::string& printable(const std::filesystem::path& path) {
    return path.native();
}

} // namespace detail

/// fmt::format that also takes paths, and addresses, which it writes in hexadecimal.
template <typename... T>
std::string text(fmt::format_string<decltype(detail::printable(std::declval<const T&>()))...> pattern,
                 const T&... arguments) {
    return detail::vformat(pattern, fmt::make_format_args(detail::printable(arguments)...));
}

std::string join(std::span<const std::string> parts, std::string_view separator);

/// "a", "a and b", "a, b and c".
std::string prose_list(std::span<const std::string> parts);

/// "1 call", "2 calls".
std::string counted(std::uint64_t count, std::string_view noun);

std::string replaced(std::string whole, std::string_view part, std::string_view replacement);

/// Up to three of the candidates that `word` may be a slip for, the nearest first.
std::vector<std::string> nearest_words(std::string_view word, std::span<const std::string> candidates);
/// 16 hexadecimal digits that are the same in every release. Not for secrets.
std::string stable_hash(std::string_view bytes);

std::string_view trimmed(std::string_view line);

} // namespace abide
