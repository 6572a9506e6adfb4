// Marks for other programs.
#pragma once

#include "harness/grade/marks.hpp"
#include "harness/grade/spreadsheet.hpp"

namespace abide {

std::string gradebook_csv(const Gradebook& book);
/// With commas and decimal points, which every course system takes.
std::string spreadsheet_csv(const Spreadsheet& sheet);
/// Each student's feedback and replay, named as the course system takes them back.
std::string feedback_zip(const Gradebook& book);
/// For a student's files, without an ending.
std::string feedback_name(const SubmissionMarks& marks);
/// Gradescope's results.json.
std::string gradescope_json(const SubmissionMarks& marks);
/// What GitHub Classroom's reporter reads: JSON in base64.
std::string classroom_result(const SubmissionMarks& marks);

} // namespace abide
