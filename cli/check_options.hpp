#pragma once

#include "cli/command_line.hpp"

namespace abide {

/// The words after `abide check`.
Command parse_check(const Words& words, EditLoop& loop);

} // namespace abide
