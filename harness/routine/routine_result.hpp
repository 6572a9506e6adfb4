#pragma once

#include "harness/code_coverage.hpp"
#include "harness/routine/compare.hpp"
#include "harness/run_result.hpp"
#include "harness/toolchain.hpp"

namespace abide {

enum class Verdict : std::uint8_t {
    passed,
    finding,
    wrong_result,
    did_not_return, ///< It crashed, exited or reached a limit.
    not_tested,     ///< `run.failure` says why.
};

/// What `call` or `verify` found out about one routine.
struct RoutineResult {
    std::string name;
    std::string reference; ///< Empty if results were not compared.
    Verdict verdict = Verdict::passed;
    RunResult run;
    std::uint64_t calls = 0;
    std::uint64_t set_aside = 0; ///< The inputs on which the reference did not return.
    std::uint64_t too_slow = 0;  ///< Of those, the ones on which it was still running at the largest limit.
    std::optional<Words> smallest_too_slow;
    bool has_uncompared_memory = false; ///< See the function of that name.
    bool is_skipped = false;            ///< It was not tested by the user's own choice.
    Words secrets;
    bool has_lost_secrets = false; ///< See Observation.
    /// The lengths of SVE's vectors that were tried, in bits, if it uses SVE. A failure is at the last.
    std::vector<unsigned> vector_lengths;
    std::string cpu; ///< What --cpu has to say for that length, if it is not the one that the core starts with.

    // Of the one call, or of the smallest that failed.
    std::optional<Words> input;
    std::uint64_t input_seed = 0;
    bool depends_on_earlier_calls = false;
    std::string result;
    std::vector<std::pair<std::string, std::string>> changed_buffers;
    std::optional<Difference> difference;

    RoutineCoverage coverage;
};

} // namespace abide
