#pragma once

#include "support/file.hpp"

#include "support/sandbox.hpp"
#include <optional>
#include <string>
#include <vector>

namespace abide {

struct CommandResult {
    int status = 0; ///< The exit status, or 128 plus the signal.
    std::string output;
    std::string errors;
};

struct Restraints {
    std::optional<unsigned> cpu_seconds; ///< With this, its output and its memory are capped too.
    const Sandbox* sandbox = nullptr;    ///< With this, it gets none of the environment but PATH.
};

/// Runs a host program with no shell and no input, and waits for it. Throws a ToolFailure if it cannot start.
CommandResult run_command(const std::vector<std::string>& command, const Restraints& restraints = {});

/// Starts one on abide's own standard streams, and returns its process id. Throws a ToolFailure.
pid_t start_command(const std::vector<std::string>& command);

std::optional<Path> find_on_path(const std::string& program);

} // namespace abide
