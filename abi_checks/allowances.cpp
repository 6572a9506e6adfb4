#include "abi_checks/allowances.hpp"

#include <fnmatch.h>

#include <algorithm>

namespace abide {
namespace {

bool names(const std::string& pattern, const Symbol* symbol) {
    if (symbol == nullptr) {
        return false;
    }
    const std::string source_name = demangled(symbol->name);
    const std::array spellings{std::string(symbol->name), text("_{}", symbol->name), source_name,
                               source_name.substr(0, source_name.find('('))};
    return std::ranges::any_of(spellings, [&](const std::string& name) {
        return name == pattern || fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
    });
}

} // namespace

std::vector<AllowedCount> unused_allowances(const Policy& policy) {
    std::vector<AllowedCount> counts;
    counts.reserve(policy.allowances.size());
    for (const auto& [rule, symbol] : policy.allowances) {
        counts.push_back({text("{}{}{}", text_of(rule).name, symbol.empty() ? "" : ":", symbol)});
    }
    return counts;
}

bool count_if_allowed(const Policy& policy, std::span<AllowedCount> counts, Rule rule,
                      std::initializer_list<const Symbol*> routines) {
    for (std::size_t index = 0; index < counts.size(); ++index) {
        const Allowance& allowance = policy.allowances[index];
        const auto is_named = [&](const Symbol* routine) { return names(allowance.symbol, routine); };
        if (allowance.rule == rule && (allowance.symbol.empty() || std::ranges::any_of(routines, is_named))) {
            ++counts[index].findings;
            return true;
        }
    }
    return false;
}

} // namespace abide
