// What comes on top of the tests: the class list, lateness, and the teacher's own marks and comments.
#pragma once

#include "harness/grade/roster.hpp"

namespace abide {

struct CourseFiles {
    std::optional<Path> gradebook;
    std::optional<std::string> column;
    std::optional<Path> adjustments;
};

class Course {
public:
    /// Throws an Error for a file that will not do.
    Course(const CourseFiles& files, const std::string& lab);

    /// Finds each submission's row, and sets its lateness, its late penalty and its adjustment. None of that depends on
    /// the tests, so it can come before them, and refuse a mistake before the work is done. Throws an Error.
    void apply_to(Gradebook& book);

    /// The exported gradebook with the marks in it. Null if there is none.
    const Roster* filled_roster(const Gradebook& book);
    [[nodiscard]] Words absent_students() const;
    /// One for each submission whose row cannot be told.
    [[nodiscard]] const std::vector<Error>& unplaced() const { return unplaced_; }

private:
    void adjust(const Spreadsheet& sheet, const Spreadsheet::Row& row, Gradebook& book);
    void find_rows(Gradebook& book);

    std::optional<Roster> roster_;
    std::optional<Spreadsheet> adjustments_;
    std::map<std::string, std::size_t> rows_;     ///< By submission.
    std::map<std::size_t, Adjustment> of_absent_; ///< By row.
    std::set<std::string> adjusted_;
    std::vector<Error> unplaced_;
};

} // namespace abide
