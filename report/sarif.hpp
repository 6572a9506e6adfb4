#pragma once

#include "abi_checks/finding.hpp"

#include <span>

namespace abide {

/// SARIF 2.1.0, as code-scanning services read it.
std::string sarif_report(std::span<const Finding> findings, std::string_view version);

} // namespace abide
