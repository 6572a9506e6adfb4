#pragma once

#include "harness/grade/match_text.hpp"
#include "harness/replay/replay.hpp"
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
    std::vector<WrongText> wrong_texts;
    std::vector<Story> breaches;
    std::uint64_t instructions = 0; ///< Of all its calls, or of the program.
    std::size_t question = 0;       ///< The last that was asked.
    bool wrote_too_much = false;
    bool exited_in_routine = false;
};

struct Describe {
    std::function<std::string(const TestRun&)> in_words; ///< For the student.
    std::function<std::string(const Replay&)> as_page;   ///< Empty if no replays are wanted.
};

} // namespace abide
