// Marks for other programs.
#pragma once

#include "harness/grade/marks.hpp"

namespace abide {

std::string gradebook_csv(const Gradebook& book);
/// Gradescope's results.json.
std::string gradescope_json(const SubmissionMarks& marks);
/// What GitHub Classroom's reporter reads: JSON in base64.
std::string classroom_result(const SubmissionMarks& marks);

} // namespace abide
