#pragma once

#include "abi_checks/policy.hpp"
#include "support/file.hpp"

namespace abide {

/// Reads RULE or RULE:SYMBOL. `subject` names the place for an Error.
Allowance parse_allowance(std::string_view entry, std::string_view subject);

/// One allowance to a line. Blank lines are skipped, and so is what follows a #.
std::vector<Allowance> read_allow_list(const Path& path);

} // namespace abide
