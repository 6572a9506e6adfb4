#pragma once

#include "harness/grade/course.hpp"
#include "harness/grade/grade.hpp"
#include "report/style.hpp"

namespace abide {

/// `grade`, `merge`, or one of `lab`'s three.
struct GradeCommand {
    enum class Job : std::uint8_t { grade, merge, check_lab, new_lab, pack_lab };

    Job job = Job::grade;
    std::vector<Path> operands;
    GradeOptions options;
    std::map<std::string, Path> reports; ///< By option.
    CourseFiles course;
    bool wants_replays = false;
};

/// Reports, and returns the exit status; or, if it was interrupted, dies of that signal.
int execute(const GradeCommand& command, const OutputFile& errors, const Style& style);

} // namespace abide
