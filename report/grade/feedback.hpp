// Marks in words. What is made for a student holds nothing of a test that is not visible.
#pragma once

#include "harness/grade/marks.hpp"
#include "harness/grade/test_run.hpp"
#include "report/style.hpp"

namespace abide {

std::string test_run_text(const TestRun& test);
/// For the student, unless `most` says otherwise.
std::string feedback_text(const std::string& lab, const SubmissionMarks& marks, const Style& style,
                          Audience most = Audience::visible);
/// For the teacher: a line for each submission.
std::string class_table(const Gradebook& book, const Style& style);
/// The rules and the kinds of failure that cost it points.
std::string causes_text(const SubmissionMarks& marks);
/// A line each for lateness, and for what the teacher has added.
std::string adjustments_text(const SubmissionMarks& marks);
std::string totals_text(const Gradebook& book);
std::string progress_bar(std::size_t done, std::size_t total);

/// "2", "2.5".
std::string points_text(double points);

} // namespace abide
