// The gradebook that a course system exports: who is in the class, and where this lab's marks go.
#pragma once

#include "harness/grade/marks.hpp"
#include "harness/grade/spreadsheet.hpp"

namespace abide {

class Roster {
public:
    /// `column` is the title of the lab's column, or how that begins. Without it the only column for marks is taken, or
    /// the one that is named like the lab. Throws an Error.
    Roster(const Path& file, const std::optional<std::string>& column, const std::string& lab);

    /// The indexes of the rows that stand for students.
    [[nodiscard]] const std::vector<std::size_t>& students() const { return students_; }
    [[nodiscard]] std::string name_in(std::size_t row) const;
    /// The rows of which this is an id or an address, or failing that the name. More than one means that it is
    /// ambiguous.
    [[nodiscard]] std::vector<std::size_t> find(const std::string& id_or_name) const;
    [[nodiscard]] std::vector<std::size_t> find(const SubmissionMarks& marks) const;
    /// Moodle's download does not tell, and its grading worksheet does.
    [[nodiscard]] std::optional<double> days_late(std::size_t row) const;

    /// Scaled to the column's own maximum, if it states one.
    void fill(std::size_t row, double score, double max_score, const std::string& comment);
    [[nodiscard]] std::optional<double> maximum() const { return maximum_; }
    [[nodiscard]] const std::string& column_title() const { return sheet_.header[column_]; }
    [[nodiscard]] const Spreadsheet& sheet() const { return sheet_; }

private:
    void choose_column(const std::optional<std::string>& wanted, const std::string& lab);
    void add_student(std::size_t row);

    Spreadsheet sheet_;
    std::string system_;
    std::size_t column_ = 0;
    std::optional<double> maximum_;
    std::vector<std::size_t> students_;
    using Index = std::map<std::string, std::vector<std::size_t>>;
    Index by_own_id_; ///< The system's own, which its download has too.
    Index by_other_id_;
    Index by_name_;
};

// What is compared of an id, and of a name. Spreadsheets drop leading zeros, and systems put the family name first or
// last.
std::string key_of_id(const std::string& id);
std::string key_of_name(const std::string& name);

} // namespace abide
