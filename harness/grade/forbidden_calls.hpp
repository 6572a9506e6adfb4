#pragma once

#include "harness/grade/exam.hpp"

namespace abide {

/// A misspelt name in `must_not_call` would forbid nothing. Throws an Error for a name that neither a library nor the
/// lab's files have, if it is close to one that they do have. Any other such name may be that of a routine which
/// students write, and gets a line in the warnings that are returned.
std::string check_forbidden_calls(const Exam& exam);

} // namespace abide
