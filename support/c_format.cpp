#include "support/c_format.hpp"

#include <algorithm>
#include <charconv>
#include <limits>

namespace abide {
namespace {

class FormatParser {
public:
    explicit FormatParser(std::string_view format) : rest_(format) {}

    Conversion next(FormatFamily family) {
        Conversion conversion{.literal = take(rest_.find('%'))};
        const std::string_view start = rest_;
        if (!skip('%')) {
            return conversion;
        }
        const std::optional<unsigned> numbered = position();
        const bool prints = family == FormatFamily::print;
        conversion.flags = take_any(prints ? "-+ #0'" : "*'");
        conversion.width = amount(prints);
        if (prints && skip('.')) {
            conversion.precision = amount(true);
            conversion.precision.value = conversion.precision.value.value_or(0);
        }
        conversion.length = take_any(prints ? "hlqjztL" : "mhlqjztL");
        conversion.letter = rest_.empty() ? '\0' : rest_.front();
        if (!prints && conversion.letter == '[') {
            // A ] at the start of the set is a member.
            const auto end = rest_.find(']', rest_.starts_with("[^") ? 3 : 2);
            conversion.set = take(end == std::string_view::npos ? end : end + 1);
        } else {
            take(1);
        }
        const bool takes_argument = conversion.is_integer() || conversion.is_floating() ||
                                    conversion.is_one_of("cCsSpn") || !conversion.set.empty();
        if (takes_argument && !conversion.has_flag('*')) {
            conversion.argument = numbered ? *numbered : next_argument_++;
        }
        conversion.spelling = start.substr(0, start.size() - rest_.size());
        return conversion;
    }

private:
    std::string_view take(std::size_t count) {
        const std::string_view taken = rest_.substr(0, count);
        rest_.remove_prefix(taken.size());
        return taken;
    }
    std::string_view take_any(std::string_view members) { return take(rest_.find_first_not_of(members)); }
    bool skip(char wanted) { return !take(rest_.starts_with(wanted) ? 1 : 0).empty(); }

    std::optional<int> number() {
        const std::string_view digits = take_any("0123456789");
        int value = std::numeric_limits<int>::max();
        std::from_chars(digits.begin(), digits.end(), value);
        return digits.empty() ? std::nullopt : std::optional(value);
    }
    /// `2$`
    std::optional<unsigned> position() {
        const std::string_view before = rest_;
        if (const int value = number().value_or(0); value > 0 && skip('$')) {
            return value - 1;
        }
        rest_ = before;
        return std::nullopt;
    }
    FormatAmount amount(bool may_be_argument) {
        if (!may_be_argument || !skip('*')) {
            return {.value = number()};
        }
        const std::optional<unsigned> numbered = position();
        return {.argument = numbered ? *numbered : next_argument_++};
    }

    std::string_view rest_;
    unsigned next_argument_ = 0;
};

} // namespace

unsigned Conversion::integer_size() const {
    if (length.starts_with('h')) {
        return length == "hh" ? 1 : 2;
    }
    return length.empty() && !is_one_of("DOUp") ? 4 : 8;
}

std::vector<Conversion> parse_format(std::string_view format, FormatFamily family) {
    FormatParser parser(format);
    std::vector<Conversion> conversions{parser.next(family)};
    while (conversions.back().letter != '\0') {
        conversions.push_back(parser.next(family));
    }
    return conversions;
}

} // namespace abide
