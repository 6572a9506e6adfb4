#pragma once

#include "harness/routine/session.hpp"

namespace abide {

/// The first thing that the two calls left different.
struct Difference {
    std::string place; ///< "the result", or "dst[3]".
    std::string found;
    std::string expected;
};

/// What the reference gives if the floating-point inputs are each off by a rounding error or some. That tells a result
/// which is small because terms cancel, and so depends on their order, from one that is just small.
std::vector<Observation> nudge_inputs(const Prototype& prototype, const Input& input,
                                      const std::function<Observation(const Input&)>& call_reference);

/// Floating-point numbers may differ by `tolerance` times the larger of them, or by what `expected.nudged` shows.
std::optional<Difference> compare_calls(const Prototype& prototype, const Input& input, const Observation& found,
                                        const Observation& expected, std::optional<double> tolerance);

/// For two floating-point numbers that have no inputs to be judged by.
bool are_close(Bits one, Bits other, const Type& type, std::optional<double> tolerance);

/// Whether the reference gave back a pointer to memory of its own, other than a string that is its result. Nothing
/// tells how much lies there, so the routine's pointer only has to be valid.
bool has_uncompared_memory(const Observation& expected);

/// Empty for void.
std::string result_text(const Prototype& prototype, const Input& input, const Observation& seen);
/// Each buffer that the call may have been meant to change and did, with its name.
std::vector<std::pair<std::string, std::string>> changed_buffers(const Input& input, const Observation& seen);

} // namespace abide
