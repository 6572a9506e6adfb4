#include "harness/grade/roster.hpp"

#include "harness/grade/submission.hpp"

#include <re2/re2.h>

#include <algorithm>
#include <cmath>

namespace abide {
namespace {

struct Export {
    const char* system;
    std::array<const char*, 2> signs; ///< Columns that it always has.
    const char* own_id;
    const char* marks; ///< A pattern for the titles of the columns that take marks. Its group is the assignment's name.
    const char* maximum; ///< The column that holds the maximum, if one does.
};

constexpr auto exports = std::to_array<Export>({
    {"Canvas", {"Student", "ID"}, "ID", R"((.*?) ?\(\d+\))", ""},
    {"Moodle", {"Identifier", "Grade"}, "Identifier", "(?i)(grade)", "Maximum Grade"},
    {"Brightspace", {"End-of-Line Indicator", "End-of-Line Indicator"}, "", "(?i)(.*) points grade.*", ""},
    {"Gradescope", {"SID", "Total Score"}, "", "(?i)(total score)", "Max Points"},
});

constexpr std::array other_ids{"SIS User ID", "SIS Login ID", "ID number", "OrgDefinedId",
                               "Username",    "SID",          "Email",     "Email address"};

const Export* export_of(const Spreadsheet& sheet) {
    const auto* found = std::ranges::find_if(
        exports, [&](const Export& each) { return sheet.column(each.signs[0]) && sheet.column(each.signs[1]); });
    return found != exports.end() ? found : nullptr;
}

std::vector<std::size_t> rows_under(const std::map<std::string, std::vector<std::size_t>>& index,
                                    const std::string& key) {
    const auto found = index.find(key);
    return found != index.end() && !key.empty() ? found->second : std::vector<std::size_t>{};
}

std::string as_html(const std::string& words) {
    return replaced(replaced(replaced(replaced(words, "&", "&amp;"), "<", "&lt;"), ">", "&gt;"), "\n", "<br>");
}

} // namespace

std::string key_of_id(const std::string& id) {
    static const RE2 decoration(R"(^[#']*(?:participant\s*)?0*(.*?)(?:\.0+)?$)", RE2::Latin1);
    std::string key;
    RE2::FullMatch(in_lower_case(id), decoration, &key);
    return key;
}

std::string key_of_name(const std::string& name) {
    static const RE2 word(R"(([^ \t,.'_-]+))", RE2::Latin1);
    const std::string lower = replaced(in_lower_case(name), "\u2019", "'");
    re2::StringPiece rest(lower);
    Words words;
    for (std::string next; RE2::FindAndConsume(&rest, word, &next);) {
        words.push_back(next);
    }
    std::ranges::sort(words);
    return join(words, " ");
}

Roster::Roster(const Path& file, const std::optional<std::string>& column, const std::string& lab)
    : sheet_(read_spreadsheet(
          file, [](const Spreadsheet& sheet) { return export_of(sheet) != nullptr; },
          "export it in English: the gradebook of Canvas or Brightspace, Moodle's grading worksheet, or Gradescope's "
          "scores")),
      system_(export_of(sheet_)->system) {
    choose_column(column, lab);
    const Export& format = *export_of(sheet_);
    if (double stated = 0; RE2::PartialMatch(column_title(), R"((?i)MaxPoints:([\d.]+))", &stated)) {
        maximum_ = stated;
    }
    for (std::size_t index = 0; index < sheet_.rows.size(); ++index) {
        const Spreadsheet::Row& row = sheet_.rows[index];
        // Canvas has rows with no student, one of which holds the maximum.
        if (system_ == "Canvas" && sheet_.cell(row, "ID").empty()) {
            maximum_ = name_in(index).empty() ? maximum_ : sheet_.number(row, column_);
            continue;
        }
        if (const auto stated = *format.maximum != '\0' ? sheet_.column(format.maximum) : std::nullopt;
            stated && !maximum_) {
            maximum_ = sheet_.number(row, *stated);
        }
        add_student(index);
    }
}

void Roster::choose_column(const std::optional<std::string>& wanted, const std::string& lab) {
    std::map<std::size_t, std::string> candidates;
    for (std::size_t index = 0; index < sheet_.header.size(); ++index) {
        if (std::string name; RE2::FullMatch(sheet_.header[index], RE2(export_of(sheet_)->marks, RE2::Latin1), &name)) {
            candidates[index] = name;
        }
    }
    Words titles;
    std::ranges::transform(candidates, std::back_inserter(titles),
                           [](const auto& each) { return '"' + each.second + '"'; });
    if (const auto exact = wanted ? sheet_.column(*wanted) : std::nullopt) {
        candidates = {{*exact, ""}};
    } else if (wanted || candidates.size() > 1) {
        std::erase_if(candidates, [&](const auto& each) {
            return in_lower_case(each.second) != in_lower_case(wanted.value_or(lab));
        });
    }
    if (candidates.size() != 1) {
        throw Error(sheet_.path,
                    text("has {} column for \"{}\"", candidates.empty() ? "no" : "more than one", wanted.value_or(lab)),
                    titles.empty()
                        ? text("create the assignment in {}, and export the gradebook again", system_)
                        : text("name one with --column, by its whole title or as one of {}", join(titles, ", ")));
    }
    column_ = candidates.begin()->first;
}

void Roster::add_student(std::size_t row) {
    const auto add = [&](Index& index, const std::string& key) {
        if (std::ranges::count(index[key], row) == 0) {
            index[key].push_back(row);
        }
    };
    students_.push_back(row);
    add(by_own_id_,
        *export_of(sheet_)->own_id != '\0' ? key_of_id(sheet_.cell(sheet_.rows[row], export_of(sheet_)->own_id)) : "");
    for (const char* title : other_ids) {
        add(by_other_id_, key_of_id(sheet_.cell(sheet_.rows[row], title)));
    }
    add(by_name_, key_of_name(name_in(row)));
}

std::string Roster::name_in(std::size_t row) const {
    const auto cell = [&](const char* title) { return sheet_.cell(sheet_.rows[row], title); };
    for (const std::string& name :
         {cell("Student"), cell("Full name"), cell("Name"),
          std::string(trimmed(cell("First Name") + ' ' + cell("Last Name"))), cell("Username"), cell("OrgDefinedId")}) {
        if (!name.empty()) {
            return name;
        }
    }
    return system_ == "Canvas" ? "" : cell("Identifier");
}

std::vector<std::size_t> Roster::find(const std::string& id_or_name) const {
    for (const auto& rows :
         {rows_under(by_other_id_, key_of_id(id_or_name)), rows_under(by_own_id_, key_of_id(id_or_name))}) {
        if (!rows.empty()) {
            return rows;
        }
    }
    return rows_under(by_name_, key_of_name(id_or_name));
}

std::vector<std::size_t> Roster::find(const SubmissionMarks& marks) const {
    const Student& student = marks.student;
    if (student.system.empty()) {
        return find(marks.name);
    }
    if (student.system == system_ && *export_of(sheet_)->own_id != '\0') {
        return rows_under(by_own_id_, key_of_id(student.id));
    }
    // Gradescope has the school's ids. Those of the other systems mean nothing outside them, but a school may have
    // Brightspace put its own beside the name.
    Words ids{student.system == "Gradescope" ? student.id : "", student.email};
    const std::string words = replaced(replaced(student.name, " ", "\n"), "_", "\n");
    for (const std::string_view word : split_lines(words)) {
        ids.emplace_back(word.find_first_of("0123456789") != std::string_view::npos ? word : "");
    }
    for (const std::string& id : ids) {
        if (auto rows = rows_under(by_other_id_, key_of_id(id)); !rows.empty()) {
            return rows;
        }
    }
    return rows_under(by_name_, key_of_name(student.name));
}

std::optional<double> Roster::days_late(std::size_t row) const {
    static const RE2 late(R"(((?:\d+ \w+ )+)late)");
    static const RE2 amount(R"((\d+) ([ydhms]))");
    const std::map<char, double> days_in{{'y', 365}, {'d', 1}, {'h', 1.0 / 24}, {'m', 1.0 / 1440}, {'s', 1.0 / 86'400}};
    if (system_ != "Moodle" || !sheet_.column("Status")) {
        return std::nullopt;
    }
    std::string words;
    RE2::PartialMatch(sheet_.cell(sheet_.rows[row], "Status"), late, &words);
    re2::StringPiece rest(words);
    double days = 0;
    char unit = 0;
    for (double count = 0; RE2::FindAndConsume(&rest, amount, &count, &unit);) {
        days += count * days_in.at(unit);
    }
    return days;
}

void Roster::fill(std::size_t row, double score, double max_score, const std::string& comment) {
    Words& cells = sheet_.rows[row].cells;
    double mark = maximum_.value_or(0) > 0 && max_score > 0 ? score * maximum_.value_or(0) / max_score : score;
    if (system_ == "Moodle" && maximum_) {
        mark = std::min(mark, *maximum_); // It refuses more.
    }
    cells[column_] = text("{:.10g}", std::round(mark * 100) / 100);
    if (const auto comments = sheet_.column("Feedback comments"); comments && !comment.empty()) {
        cells[*comments] = as_html(comment);
    }
}

} // namespace abide
