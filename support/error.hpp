#pragma once

#include "support/format.hpp"

#include <stdexcept>
#include <string>
#include <system_error>
#include <utility>

namespace abide {

/// abide cannot do the job. Says what the trouble is with (a file, an option), the cause, and what to do.
class Error : public std::runtime_error {
public:
    Error(const std::string& subject, const std::string& cause, std::string advice, std::string tool_output = {})
        : std::runtime_error(text("{}: {}", subject, cause)), advice_(std::move(advice)),
          tool_output_(std::move(tool_output)) {}

    [[nodiscard]] const std::string& advice() const { return advice_; }
    /// What the compiler, the linker or the dynamic linker said.
    [[nodiscard]] const std::string& tool_output() const { return tool_output_; }

private:
    std::string advice_;
    std::string tool_output_;
};

/// The machine, the toolchain or abide itself is at fault, and not what it was given.
class ToolFailure : public Error {
public:
    using Error::Error;
};

inline std::string describe_errno(int number) {
    return std::generic_category().message(number);
}

} // namespace abide
