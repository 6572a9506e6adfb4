#include "harness/grade/course.hpp"

#include "support/error.hpp"

#include <algorithm>
#include <cmath>

namespace abide {
namespace {

constexpr std::array adjustment_columns{"student", "points", "mark", "days_late", "comment", "gradebook_id"};

Spreadsheet read_adjustments(const Path& file) {
    const std::string expected =
        "its first row names the columns: student, and any of points, mark, days_late, comment and gradebook_id";
    Spreadsheet sheet = read_spreadsheet(
        file, [](const Spreadsheet& each) { return each.header.size() > 1 && each.column("student"); }, expected);
    for (std::size_t index = 0; index < sheet.header.size(); ++index) {
        if (!sheet.header[index].empty() &&
            std::ranges::none_of(adjustment_columns, [&](const char* known) { return sheet.column(known) == index; })) {
            throw Error(file, text("has a column \"{}\", which means nothing here", sheet.header[index]), expected);
        }
    }
    return sheet;
}

std::vector<SubmissionMarks*> submissions_named(const std::string& key, Gradebook& book) {
    std::vector<SubmissionMarks*> exact;
    std::vector<SubmissionMarks*> alike;
    for (SubmissionMarks& marks : book.submissions) {
        const Student& student = marks.student;
        if (marks.name == key || (!student.id.empty() && key_of_id(student.id) == key_of_id(key)) ||
            (!student.email.empty() && key_of_id(student.email) == key_of_id(key))) {
            exact.push_back(&marks);
        } else if (key_of_name(student.name.empty() ? marks.name : student.name) == key_of_name(key)) {
            alike.push_back(&marks);
        }
    }
    return exact.empty() ? alike : exact;
}

void set_days_late(Student& student, double days) {
    student.days_late = days;
    student.is_late = days > 0;
}

double late_penalty(const SubmissionMarks& marks, const LatePolicy& late) {
    const Student& student = marks.student;
    const bool is_unknown = student.system != "Canvas" && !student.system.empty() && !student.days_late;
    if (is_unknown && (late.percent != 0 || late.percent_per_day != 0)) {
        throw Error(marks.name,
                    text("the lab has a late penalty, and nothing tells whether this submission from {} is late",
                         student.system),
                    student.system == "Moodle" ? "give the grading worksheet with --gradebook"
                                               : "give the lab's [late] a `due`");
    }
    if (student.is_late && !student.days_late && late.percent_per_day != 0) {
        throw Error(marks.name, "is late, and Canvas's download does not tell by how many days",
                    "use `percent` in place of `percent_per_day`, or give days_late in the file of --adjust");
    }
    const double percent = late.percent + late.percent_per_day * std::ceil(student.days_late.value_or(0) - 1e-9);
    return student.is_late ? std::round(marks.max_score() * std::min(percent, 100.0) * 1e4) / 1e6 : 0;
}

} // namespace

Course::Course(const CourseFiles& files, const std::string& lab) {
    if (files.gradebook) {
        roster_.emplace(*files.gradebook, files.column, lab);
    }
    if (files.adjustments) {
        adjustments_ = read_adjustments(*files.adjustments);
    }
}

void Course::find_rows(Gradebook& book) {
    for (SubmissionMarks& marks : book.submissions) {
        if (const auto rows = roster_ ? roster_->find(marks) : std::vector<std::size_t>{}; rows.size() == 1) {
            rows_[marks.name] = rows.front();
            if (const auto days = roster_ ? roster_->days_late(rows.front()) : std::nullopt) {
                set_days_late(marks.student, *days);
            }
        }
    }
}

void Course::adjust(const Spreadsheet& sheet, const Spreadsheet::Row& row, Gradebook& book) {
    const auto number = [&](const char* title) {
        const auto index = sheet.column(title);
        return index ? sheet.number(row, *index) : std::nullopt;
    };
    const std::string key = sheet.cell(row, "student");
    const Adjustment adjustment{number("points").value_or(0), number("mark"), sheet.cell(row, "comment")};
    if ((adjustment.mark && adjustment.points != 0) || adjustment.mark.value_or(0) < 0 ||
        number("days_late").value_or(0) < 0) {
        throw Error(sheet.place(row), "has both points and a mark, or a mark or days below 0",
                    "`points` adds or subtracts, and `mark` replaces the whole mark");
    }
    std::vector<SubmissionMarks*> found = key.empty() ? std::vector<SubmissionMarks*>{} : submissions_named(key, book);
    const auto listed = roster_ && found.empty() ? roster_->find(key) : std::vector<std::size_t>{};
    for (SubmissionMarks& marks : book.submissions) {
        if (const auto placed = rows_.find(marks.name);
            listed.size() == 1 && placed != rows_.end() && placed->second == listed.front()) {
            found.push_back(&marks);
        }
    }
    if (found.size() != 1 && listed.size() != 1) {
        throw Error(
            sheet.place(row),
            text("\"{}\" names {}", key, found.empty() && listed.empty() ? "no student" : "more than one student"),
            "write the student's id, or the name as the table of marks has it");
    }
    if (!adjusted_.insert(found.empty() ? text("row {}", listed.front()) : found.front()->name).second) {
        throw Error(sheet.place(row), text("is a second row for \"{}\"", key), "give each student one row");
    }
    if (found.empty()) {
        of_absent_[listed.front()] = adjustment;
        return;
    }
    SubmissionMarks& marks = *found.front();
    marks.adjustment = adjustment;
    if (const std::string id = sheet.cell(row, "gradebook_id"); roster_ && !id.empty()) {
        if (roster_->find(id).size() != 1) {
            throw Error(sheet.place(row), text("\"{}\" is not the id of one row of the gradebook", id),
                        "copy it from there");
        }
        rows_[marks.name] = roster_->find(id).front();
    }
    if (const auto days = number("days_late")) {
        set_days_late(marks.student, *days);
    }
}

void Course::apply_to(Gradebook& book) {
    find_rows(book);
    if (adjustments_) {
        for (SubmissionMarks& marks : book.submissions) {
            marks.adjustment = {}; // Stored results may hold those of an earlier file.
        }
        for (const Spreadsheet::Row& row : adjustments_->rows) {
            adjust(*adjustments_, row, book);
        }
    }
    std::map<std::size_t, unsigned> claims;
    for (const auto& [name, row] : rows_) {
        ++claims[row];
    }
    std::erase_if(rows_, [&](const auto& each) { return claims[each.second] > 1; });
    for (SubmissionMarks& marks : book.submissions) {
        if (roster_ && !rows_.contains(marks.name)) {
            unplaced_.emplace_back(roster_->sheet().path,
                                   text("has no row that is surely that of {}, whose mark is left out", marks.name),
                                   "export it again with names and ids, in UTF-8; or give the row's id under "
                                   "gradebook_id in the file of --adjust");
            marks.student.days_late =
                marks.student.system == "Moodle" ? marks.student.days_late.value_or(0) : marks.student.days_late;
        }
        // The teacher's files come only with the merge of the shards.
        marks.late_penalty = book.shard.count == 1 ? late_penalty(marks, book.late) : 0;
    }
}

const Roster* Course::filled_roster(const Gradebook& book) {
    if (!roster_) {
        return nullptr;
    }
    for (const SubmissionMarks& marks : book.submissions) {
        if (const auto row = rows_.find(marks.name); row != rows_.end() && marks.has_mark()) {
            roster_->fill(row->second, marks.score(), marks.max_score(), marks.adjustment.comment);
        }
    }
    for (const auto& [row, adjustment] : of_absent_) {
        if (adjustment.mark || adjustment.points != 0) {
            roster_->fill(row, adjustment.mark.value_or(std::max(adjustment.points, 0.0)),
                          book.submissions.empty() ? 0 : book.submissions.front().max_score(), adjustment.comment);
        }
    }
    return &*roster_;
}

Words Course::absent_students() const {
    Words names;
    if (!roster_) {
        return names;
    }
    std::set<std::size_t> present;
    std::ranges::transform(rows_, std::inserter(present, present.end()), [](const auto& each) { return each.second; });
    for (const std::size_t row : roster_->students()) {
        if (!present.contains(row)) {
            names.push_back(roster_->name_in(row));
        }
    }
    return names;
}

} // namespace abide
