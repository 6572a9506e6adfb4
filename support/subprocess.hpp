#pragma once

#include "support/file.hpp"

#include <optional>
#include <string>
#include <vector>

namespace abide {

struct CommandResult {
    int status = 0; ///< The exit status, or 128 plus the signal.
    std::string output;
    std::string errors;
};

/// Runs a host program with no shell and no input, and waits for it. Throws an Error if it cannot start.
/// With `cpu_seconds` it is killed once it has used so much time, and its output and memory are capped too.
CommandResult run_command(const std::vector<std::string>& command, std::optional<unsigned> cpu_seconds = {});

std::optional<Path> find_on_path(const std::string& program);

} // namespace abide
