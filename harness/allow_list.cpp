#include "harness/allow_list.hpp"

#include "support/error.hpp"

namespace abide {

Allowance parse_allowance(std::string_view entry, std::string_view subject) {
    const auto colon = entry.find(':');
    Allowance allowance{rule_named(trimmed(entry.substr(0, colon)), subject).rule};
    if (colon != std::string_view::npos) {
        allowance.symbol = trimmed(entry.substr(colon + 1));
        if (allowance.symbol.empty()) {
            throw Error(std::string(subject), "no symbol follows the colon",
                        "name a routine, or drop the colon to allow the rule everywhere");
        }
    }
    return allowance;
}

std::vector<Allowance> read_allow_list(const Path& path) {
    const std::string contents = read_text(path);
    std::vector<Allowance> allowances;
    std::size_t number = 0;
    for (const std::string_view line : split_lines(contents)) {
        ++number;
        if (const std::string_view entry = trimmed(line.substr(0, line.find('#'))); !entry.empty()) {
            allowances.push_back(parse_allowance(entry, text("{}:{}", path, number)));
        }
    }
    return allowances;
}

} // namespace abide
