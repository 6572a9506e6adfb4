#pragma once

#include "harness/run.hpp"

#include <variant>

namespace abide {

struct RunCommand {
    RunOptions options;
    std::optional<Path> json;
    bool traces_calls = false;
    bool wants_summary = false;
};

/// Help, the version, or the explanation of a rule.
struct PrintCommand {
    std::string output;
};

struct SdkCommand {
    Path folder;
};

using Command = std::variant<RunCommand, PrintCommand, SdkCommand>;

/// `words` lacks the program's name. Throws an Error for a bad option.
Command parse_command_line(Words words);

} // namespace abide
