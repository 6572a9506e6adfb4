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

    [[nodiscard]] bool is_tool_failure() const { return is_tool_failure_; }

private:
    friend class ToolFailure;

    bool is_tool_failure_ = false;
    std::string advice_;
    std::string tool_output_;
};

/// The machine, the toolchain or abide itself is at fault, and not what it was given.
class ToolFailure : public Error {
public:
    ToolFailure(const std::string& subject, const std::string& cause, std::string advice, std::string tool_output = {})
        : Error(subject, cause, std::move(advice), std::move(tool_output)) {
        is_tool_failure_ = true;
    }
};

inline std::string describe_errno(int number) {
    return std::generic_category().message(number);
}

} // namespace abide
