#pragma once

#include "harness/sdk.hpp"

namespace abide {

/// docs/libsystem.md, which also reads well on a terminal.
std::string coverage_markdown(const SdkCoverage& coverage);

} // namespace abide
