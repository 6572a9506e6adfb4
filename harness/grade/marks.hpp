// What grading yields. It is plain text and numbers, so that results can be stored and merged.
#pragma once

#include "abi_checks/finding.hpp"

#include <array>

namespace abide {

/// From the most open to the most secret. The names are Gradescope's.
enum class Audience : std::uint8_t { visible, after_due_date, after_published, hidden };
constexpr std::array<std::string_view, 4> audience_names{"visible", "after_due_date", "after_published", "hidden"};

inline std::string_view name_of(Audience audience) {
    return audience_names.at(static_cast<std::size_t>(audience));
}

struct MarkedFinding {
    std::string rule;
    std::string severity;
    std::string file; ///< Empty unless it is one of the student's.
    std::uint32_t line = 0;
    std::string message;
    std::string label;
    std::string fix;
    std::optional<FramePicture> frame;
};

struct TestMark {
    std::string name;
    double max_score = 0;
    Audience visibility = Audience::visible;
    std::string status; ///< "passed", or in a word why not.
    std::string output;
    std::vector<MarkedFinding> findings;
    bool is_extra_credit = false;
    std::optional<double> earned; ///< If a pass gets less than `max_score`, for its count of instructions.
    std::optional<std::uint64_t> instructions;

    /// What it adds to the lab's maximum.
    [[nodiscard]] double weight() const { return is_extra_credit ? 0 : max_score; }
    [[nodiscard]] bool passed() const { return status == "passed"; }
    [[nodiscard]] double score() const { return passed() ? earned.value_or(max_score) : 0; }
};

struct Penalty {
    std::string rule;
    double points = 0;
    Audience visibility = Audience::visible; ///< Of the most open test that broke the rule.
};

struct SourceText {
    std::string name;
    std::string text;
};

/// Who has handed in a submission, as a course system's download tells. All is empty for any other submission.
struct Student {
    std::string system; ///< "Canvas", "Moodle", "Brightspace" or "Gradescope".
    std::string name;
    std::string id;
    std::string email;
    std::string feedback_prefix; ///< What that system wants before the name of a file that is handed back.
    bool is_late = false;
    std::optional<double> days_late; ///< If the system tells.
};

/// What lateness costs, in percent of the lab's points. Each day that has begun counts.
struct LatePolicy {
    double percent = 0;
    double percent_per_day = 0;
};

/// What the teacher has decided for one student.
struct Adjustment {
    double points = 0;          ///< Added.
    std::optional<double> mark; ///< In place of all the rest.
    std::string comment;
};

struct SubmissionMarks {
    std::string name;
    std::string failure; ///< If not empty, why it has no mark. Its tests then mean nothing.
    std::string target;
    std::string messages; ///< The toolchain's warnings.
    std::vector<TestMark> tests;
    std::vector<Penalty> penalties;
    std::vector<SourceText> sources;
    Student student;
    double late_penalty = 0;
    Adjustment adjustment;
    std::string replay; ///< A page for the first visible test that has failed, if one was asked for. It is not stored.

    /// The teacher can give a mark where abide could not.
    [[nodiscard]] bool has_mark() const { return is_graded() || adjustment.mark; }
    [[nodiscard]] bool is_graded() const { return failure.empty(); }
    // Of the tests and penalties that are no more secret than this.
    [[nodiscard]] double score(Audience most = Audience::hidden) const;
    [[nodiscard]] double max_score(Audience most = Audience::hidden) const;
};

struct Shard {
    unsigned number = 1;
    unsigned count = 1;
};

struct Gradebook {
    std::string lab;
    std::string fingerprint; ///< Of the lab's files.
    Shard shard;
    std::vector<SubmissionMarks> submissions; ///< In order of name.
    LatePolicy late;
};

// The format is in docs/grading.md. Fields may be added, and never changed or removed.
std::string marks_json(const SubmissionMarks& marks);
std::string gradebook_json(const Gradebook& book);
SubmissionMarks parse_marks(std::string_view json);

/// Joins stored results. Throws an Error if they are of different labs, or a shard is missing.
Gradebook merge_gradebooks(std::span<const Path> files);
Gradebook read_gradebook(const Path& file);

} // namespace abide
