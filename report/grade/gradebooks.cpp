#include "report/grade/gradebooks.hpp"

#include "harness/grade/archives.hpp"
#include "report/grade/feedback.hpp"
#include "report/html.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>

namespace abide {
namespace {

using Results = nlohmann::ordered_json;

constexpr const char* not_graded =
    "This submission could not be graded, for a reason that may not be yours. Tell your teacher.";

/// A spreadsheet would run a cell that begins like a formula.
std::string text_cell(const std::string& words) {
    const std::string_view start = trimmed(words);
    const bool is_like_formula = start.find_first_of("=+-@") == 0 || words.find_first_of("\t\r\n") == 0;
    return text("\"{}{}\"", is_like_formula ? "'" : "", replaced(harmless(words), "\"", "\"\""));
}

std::string student_cells(const SubmissionMarks& marks) {
    const Student& student = marks.student;
    const char* late = student.is_late ? "yes" : "no";
    return text(",{},{},{},{},{},{}", text_cell(student.id),
                student.days_late || student.system == "Canvas" ? late : "",
                student.days_late ? text("{:.2f}", *student.days_late) : "", points_text(marks.late_penalty),
                points_text(marks.adjustment.points), text_cell(marks.adjustment.comment));
}

std::string results_text(const Results& results) {
    return results.dump(2, ' ', false, Results::error_handler_t::replace) + '\n';
}

} // namespace

std::string gradebook_csv(const Gradebook& book) {
    // Without a byte-order mark Excel garbles accents.
    std::string csv = "\xef\xbb\xbfname,score,max_score,penalties";
    for (const TestMark& test :
         book.submissions.empty() ? std::span<const TestMark>{} : book.submissions.front().tests) {
        csv += ',' + text_cell(test.name);
    }
    const bool has_students = std::ranges::any_of(book.submissions, [](const SubmissionMarks& marks) {
        return !marks.student.system.empty() || !adjustments_text(marks).empty();
    });
    csv += has_students ? ",not_graded,id,late,days_late,late_penalty,added_points,comment\r\n" : ",not_graded\r\n";
    for (const SubmissionMarks& marks : book.submissions) {
        const auto cell = [&](double points) { return marks.is_graded() ? points_text(points) : ""; };
        double penalties = 0;
        for (const Penalty& penalty : marks.penalties) {
            penalties += penalty.points;
        }
        csv += text("{},{},{},{}", text_cell(marks.name), marks.has_mark() ? points_text(marks.score()) : "",
                    points_text(marks.max_score()), cell(penalties));
        for (const TestMark& test : marks.tests) {
            csv += ',' + cell(test.score());
        }
        csv += text(",{}{}\r\n", marks.is_graded() ? "" : text_cell(marks.failure),
                    has_students ? student_cells(marks) : "");
    }
    return csv;
}

std::string spreadsheet_csv(const Spreadsheet& sheet) {
    std::string csv;
    const auto add = [&](const Words& cells) {
        Words written;
        for (const std::string& cell : cells) {
            const bool is_number = cell.find_first_not_of("+-.0123456789") == std::string::npos;
            const bool is_plain =
                cell.find_first_of(",\"\n\t") == std::string::npos && trimmed(cell).find_first_of("=+-@") != 0;
            written.push_back(is_number || is_plain ? cell : text_cell(cell));
        }
        csv += join(written, ",") + "\r\n";
    };
    add(sheet.header);
    for (const Spreadsheet::Row& row : sheet.rows) {
        add(row.cells);
    }
    return csv;
}

std::string feedback_name(const SubmissionMarks& marks) {
    constexpr std::size_t longest = 200;
    const std::string plain = replaced(replaced(marks.name, "/", "_"), "\n", "_");
    return plain == marks.name && plain.size() <= longest
               ? plain
               : text("{}-{:.6}", plain.substr(0, longest), stable_hash(marks.name));
}

std::string feedback_zip(const Gradebook& book) {
    std::vector<ZipEntry> entries;
    for (const SubmissionMarks& marks : book.submissions) {
        const std::string& own = marks.student.feedback_prefix;
        const std::string prefix = own.empty() ? feedback_name(marks) + '-' : own;
        entries.push_back({prefix + "feedback.txt", feedback_text(book.lab, marks, {})});
        if (!marks.replay.empty()) {
            entries.push_back({prefix + "replay.html", marks.replay});
        }
    }
    return make_zip(entries);
}

std::string gradescope_json(const SubmissionMarks& marks) {
    // With no score Gradescope shows that the autograder has failed.
    if (!marks.is_graded()) {
        return results_text({{"output", not_graded}});
    }
    Results tests = Results::array();
    for (const TestMark& test : marks.tests) {
        tests.push_back({{"name", test.name},
                         {"score", test.score()},
                         {"max_score", test.weight()},
                         {"status", test.passed() ? "passed" : "failed"},
                         {"output", test.output},
                         {"output_format", "text"},
                         {"visibility", name_of(test.visibility)}});
    }
    for (const Penalty& penalty : marks.penalties) {
        tests.push_back({{"name", "penalty: " + penalty.rule},
                         {"score", -penalty.points},
                         {"max_score", 0},
                         {"status", "failed"},
                         {"visibility", name_of(penalty.visibility)}});
    }
    return results_text({{"score", marks.score()},
                         {"output", harmless(marks.messages)},
                         {"output_format", "text"},
                         {"stdout_visibility", "hidden"},
                         {"tests", tests}});
}

std::string classroom_result(const SubmissionMarks& marks) {
    Results tests = Results::array();
    // For a test that has failed, Classroom's reporter shows `line_no` unless it is 0, and `test_code`.
    const auto add = [&](const std::string& name, bool passed, double score, const std::string& message,
                         std::uint32_t line = 0) {
        tests.push_back({{"name", name},
                         {"status", passed ? "pass" : "fail"},
                         {"score", score},
                         {"message", message},
                         {"test_code", message},
                         {"line_no", line}});
    };
    // Classroom adds up the tests' scores, and shows them all to the student.
    double shown = 0;
    for (const TestMark& test : marks.tests) {
        if (test.visibility == Audience::visible) {
            add(test.name, test.passed(), test.score(), test.output,
                test.findings.empty() ? 0 : test.findings.front().line);
            shown += test.score();
        }
    }
    const double visible = marks.score(Audience::visible);
    if (std::ranges::count(marks.penalties, Audience::visible, &Penalty::visibility) != 0) {
        add("penalties", false, visible - shown, "for the findings above");
    }
    if (const double secret = marks.max_score() - marks.max_score(Audience::visible);
        secret > 0 || marks.score() != visible) {
        add("hidden tests", marks.score() - visible >= secret, marks.score() - visible, "");
    }
    Results results{{"version", 1},
                    {"status", marks.score() >= marks.max_score() ? "pass" : "fail"},
                    {"max_score", marks.max_score()},
                    {"tests", tests}};
    if (!marks.is_graded()) {
        results = {
            {"version", 1},
            {"status", "error"},
            {"max_score", 0},
            {"tests",
             {{{"name", "grading"}, {"status", "error"}, {"score", 0}, {"message", not_graded}, {"line_no", 0}}}}};
    }
    return base64(results_text(results)) + '\n';
}

} // namespace abide
