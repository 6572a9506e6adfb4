#pragma once

#include "harness/grade/lab.hpp"
#include "harness/grade/test_run.hpp"

namespace abide {

struct GradeOptions {
    std::vector<Path> submissions;
    Shard shard;
    unsigned jobs = 0; ///< 0 for all cores.
    std::optional<std::string> compiler;
    bool is_confined = true;
    bool may_be_download = true; ///< If not, each submission is known to be one student's.
};

struct GradeEvents {
    Describe describe;
    /// The number that are done, of how many; and the one that has just been, or null at the start.
    std::function<void(std::size_t, std::size_t, const SubmissionMarks*)> on_progress;
    std::function<void(const std::string&)> on_warning = [](const std::string&) {}; ///< About the lab.
    /// For the class before any is graded. It may add what the teacher knows of each student, or throw an Error.
    std::function<void(Gradebook&)> on_class = [](Gradebook&) {};
};

struct Grading {
    Gradebook book;
    int interrupted_by = 0; ///< The signal. Then the submissions that were not finished have no mark.
};

/// Grades each submission in a process of its own. Throws an Error, before it grades any, if the lab will not do.
Grading grade(const Lab& lab, const GradeOptions& options, const GradeEvents& events);

} // namespace abide
