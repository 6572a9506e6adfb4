// Both texts are cut into tokens, which are then compared one by one. A token is a number if there is a tolerance, a
// run of white space if that is ignored, and otherwise a byte.
#include "harness/grade/match_text.hpp"

#include <re2/re2.h>

#include <algorithm>
#include <charconv>
#include <cmath>

namespace abide {
namespace {

struct Token {
    std::size_t start = 0;
    char letter = 0;
    std::optional<double> number;
};

constexpr std::string_view white_space = " \t\n\r\f\v";

/// A sign counts as the number's unless it follows a letter or a digit, as in "1-2".
std::size_t read_number(std::string_view all, std::size_t start, Token& token) {
    const auto is_digit = [&](std::size_t at) {
        return at < all.size() && std::isdigit(static_cast<unsigned char>(all[at])) != 0;
    };
    const bool is_signed =
        all[start] == '-' && (start == 0 || std::isalnum(static_cast<unsigned char>(all[start - 1])) == 0);
    double value = 0;
    if (!is_digit(start + (is_signed ? 1 : 0))) {
        return start + 1;
    }
    const auto [end, failure] = std::from_chars(&all[start], all.end(), value);
    if (failure != std::errc{}) {
        return start + 1;
    }
    token.number = value;
    const auto after = static_cast<std::size_t>(end - all.data());
    return all[after - 1] == '.' ? after - 1 : after; // That is a full stop.
}

std::vector<Token> tokens_of(std::string_view all, const ExpectedText& how) {
    std::vector<Token> tokens;
    for (std::size_t start = 0, end = 0; start < all.size(); start = end) {
        Token token{start, how.ignores_case ? static_cast<char>(std::tolower(static_cast<unsigned char>(all[start])))
                                            : all[start]};
        end = how.tolerance ? read_number(all, start, token) : start + 1;
        if (how.ignores_whitespace && white_space.find(all[start]) != std::string_view::npos) {
            end = all.find_first_not_of(white_space, start);
            token.letter = ' ';
            if (start == 0 || end == std::string_view::npos) {
                continue;
            }
        }
        tokens.push_back(token);
    }
    return tokens;
}

/// Numbers may differ by the tolerance, or by that fraction of the expected one if it is larger than 1.
bool agree(const Token& found, const Token& expected, const ExpectedText& how) {
    if (!found.number || !expected.number) {
        return !found.number && !expected.number && found.letter == expected.letter;
    }
    constexpr double rounding = 1 + 1e-9;
    return std::abs(*found.number - *expected.number) <=
           how.tolerance.value_or(0) * std::max(1.0, std::abs(*expected.number)) * rounding;
}

std::string without_last_lines(std::string all) {
    const std::size_t last = all.find_last_not_of(white_space);
    all.resize(last == std::string::npos ? 0 : std::min(all.find('\n', last), all.size()));
    return all;
}

std::optional<WrongText> match_whole(std::string found, std::string wanted, const ExpectedText& how) {
    if (how.ignores_last_lines) {
        found = without_last_lines(std::move(found));
        wanted = without_last_lines(std::move(wanted));
    }
    if (found == wanted) {
        return std::nullopt;
    }
    const std::vector<Token> ours = tokens_of(found, how);
    const std::vector<Token> theirs = tokens_of(wanted, how);
    const auto [one, other] =
        std::ranges::mismatch(ours, theirs, [&](const Token& a, const Token& b) { return agree(a, b, how); });
    if (one == ours.end() && other == theirs.end()) {
        return std::nullopt;
    }
    return WrongText{.found = found,
                     .expected = wanted,
                     .found_at = one != ours.end() ? one->start : found.size(),
                     .expected_at = other != theirs.end() ? other->start : wanted.size()};
}

} // namespace

std::optional<WrongText> match_text(const std::string& place, std::string found, const ExpectedText& expected) {
    if (expected.whole == found && expected.parts.empty() && expected.patterns.empty()) {
        return std::nullopt;
    }
    // An expected file is cleaned of carriage returns, so the output has to be too.
    if (!expected.is_exact && expected.whole.value_or("").find('\r') == std::string::npos) {
        found = replaced(std::move(found), "\r\n", "\n");
    }
    if (auto wrong = expected.whole ? match_whole(found, *expected.whole, expected) : std::nullopt) {
        wrong->place = place;
        return wrong;
    }
    const std::vector<Token> tokens = tokens_of(expected.parts.empty() ? std::string_view() : found, expected);
    for (const std::string& part : expected.parts) {
        if (std::ranges::search(tokens, tokens_of(part, expected), [&](const Token& a, const Token& b) {
                return agree(a, b, expected);
            }).empty()) {
            return WrongText{WrongText::Kind::lacks_part, place, found, part};
        }
    }
    for (const std::string& pattern : expected.patterns) {
        if (!RE2::PartialMatch(found, (expected.ignores_case ? "(?mi)" : "(?m)") + pattern)) {
            return WrongText{WrongText::Kind::lacks_pattern, place, found, pattern};
        }
    }
    return std::nullopt;
}

} // namespace abide
