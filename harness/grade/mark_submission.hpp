#pragma once

#include "harness/grade/exam.hpp"
#include "harness/grade/test_run.hpp"

namespace abide {

/// With the lab's tests, and no result yet.
SubmissionMarks blank_marks(const Lab& lab, const std::string& name, const std::string& failure);

/// Only for a process of its own: it moves into the empty folder `work`, gives up the rest of the file system, and
/// takes over the standard streams.
SubmissionMarks mark_submission(const Exam& exam, const Path& submission, const std::string& name, const Path& work,
                                const Describe& describe);

} // namespace abide
