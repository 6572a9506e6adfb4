#pragma once

#include "harness/routine/compare.hpp"
#include "harness/run_result.hpp"

namespace abide {

/// What happened in one test of one submission.
struct TestRun {
    std::vector<Error> problems; ///< It could not be built.
    std::string invocation;      ///< The call that failed, or the program's arguments.
    std::string input;
    RunResult run;
    std::optional<Difference> wrong_value;
    std::vector<Difference> wrong_texts; ///< Each whole.
    std::vector<Story> breaches;
    bool wrote_too_much = false;
    bool exited_in_routine = false;
};

/// Puts it into words for the student.
using Describe = std::function<std::string(const TestRun&)>;

} // namespace abide
