#pragma once

#include "cli/command_line.hpp"

namespace abide {

/// `job` is grade, merge or lab.
Command parse_grading(const std::string& job, Words words, EditLoop& loop);

} // namespace abide
