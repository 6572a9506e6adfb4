// Splits what a course system hands the teacher into one submission for each student.
#pragma once

#include "harness/grade/lab.hpp"

namespace abide {

struct Submission {
    Path path; ///< Absolute.
    Student student;
};

/// The operands are one download, as an archive or a folder, or else the files or folders that it held. Each student's
/// last attempt is copied into `scratch`. Returns the submissions by name, or none if the operands are no download.
/// Throws an Error for what looks like a class and cannot be split.
std::map<std::string, Submission> split_download(std::span<const Path> operands, const Lab& lab, const Path& scratch);

/// The course system by which the paths name the `wanted` files of more than one student. Empty if there is none.
std::string system_of_class(const Words& paths, const Words& wanted);

} // namespace abide
