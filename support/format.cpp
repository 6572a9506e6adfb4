#define FMT_HEADER_ONLY
#include "support/format.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <set>
#include <utility>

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

namespace {

/// Levenshtein's, without regard to case.
std::size_t edit_distance(std::string_view one, std::string_view other) {
    std::vector<std::size_t> row(other.size() + 1);
    std::iota(row.begin(), row.end(), 0);
    for (const char letter : one) {
        std::size_t diagonal = row.front()++;
        for (std::size_t index = 1; index < row.size(); ++index) {
            const bool is_same = std::tolower(static_cast<unsigned char>(letter)) ==
                                 std::tolower(static_cast<unsigned char>(other[index - 1]));
            diagonal =
                std::exchange(row[index], std::min({row[index] + 1, row[index - 1] + 1, diagonal + (is_same ? 0 : 1)}));
        }
    }
    return row.back();
}

} // namespace

std::vector<std::string> nearest_words(std::string_view word, std::span<const std::string> candidates) {
    constexpr std::size_t most = 3;
    std::set<std::pair<std::size_t, std::string>> near;
    for (const std::string& candidate : candidates) {
        const std::size_t distance = edit_distance(word, candidate);
        const bool one_holds_other =
            word.size() > 2 && candidate.size() > 2 &&
            (candidate.find(word) != std::string::npos || word.find(candidate) != std::string_view::npos);
        if (distance <= word.size() / 3 + 1 || one_holds_other) {
            near.emplace(distance, candidate);
        }
    }
    std::vector<std::string> words;
    for (auto next = near.begin(); next != near.end() && words.size() < most; ++next) {
        words.push_back(next->second);
    }
    return words;
}

std::string stable_hash(std::string_view bytes) {
    std::uint64_t hash = 0xcbf2'9ce4'8422'2325; // FNV-1a
    for (const char each : bytes) {
        hash = (hash ^ static_cast<unsigned char>(each)) * 0x100'0000'01b3;
    }
    return text("{:016x}", hash);
}

std::string_view trimmed(std::string_view line) {
    constexpr std::string_view blanks = " \t\r\n";
    const auto first = line.find_first_not_of(blanks);
    return first == std::string_view::npos ? "" : line.substr(first, line.find_last_not_of(blanks) - first + 1);
}

} // namespace abide
