#pragma once

#include "abi_checks/rule.hpp"

#include <string>

namespace abide {

std::string rule_list_text();
std::string rule_text(const RuleText& rule);
/// docs/rules.md.
std::string rules_markdown();

} // namespace abide
