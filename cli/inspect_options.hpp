#pragma once

#include "cli/command_line.hpp"

namespace abide {

Command parse_inspection(const Words& words);

} // namespace abide
