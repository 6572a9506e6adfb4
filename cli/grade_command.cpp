#include "cli/grade_command.hpp"

#include "cli/exit_status.hpp"
#include "cli/report_files.hpp"
#include "harness/grade/lab_tools.hpp"
#include "report/grade/feedback.hpp"
#include "report/grade/gradebooks.hpp"
#include "report/grade/page.hpp"
#include "report/junit.hpp"

#include <unistd.h>

#include "cli/version.hpp"
#include "harness/grade/archives.hpp"
#include "harness/grade/submission.hpp"
#include "report/merge.hpp"
#include "report/replay_page.hpp"
#include "report/text.hpp"
#include <algorithm>

namespace abide {
namespace {

bool holds_only_feedback(const Path& zip) try {
    bool is_feedback = true;
    for_each_in_archive(zip, [&](const ArchiveEntry& entry) {
        is_feedback = is_feedback && (entry.path.ends_with("feedback.txt") || entry.path.ends_with("replay.html"));
    });
    return is_feedback;
} catch (const Error&) {
    return false;
}

/// With the report's name left out, its option takes the first of the inputs.
bool looks_like_input(const GradeCommand& command, const std::string& option, const Path& path) {
    if (option == "--feedback") {
        return std::ranges::any_of(command.operands, [&](const Path& input) {
            std::error_code absent;
            return input.extension() == ".txt" &&
                   equivalent(std::filesystem::absolute(input).parent_path(), path, absent);
        });
    }
    const bool is_of_its_kind = path.extension() == (option == "--junit" ? ".xml" : "." + option.substr(2)) ||
                                (option == "--gradescope" && path.extension() == ".json") ||
                                (option == "--filled" && path.extension() == ".csv");
    if (option == "--feedback-zip") {
        return std::filesystem::is_regular_file(path) && !holds_only_feedback(path);
    }
    return !is_of_its_kind && std::filesystem::is_regular_file(path) &&
           (is_archive_name(path) || std::ranges::any_of(command.operands, [&](const Path& input) {
                return std::filesystem::is_regular_file(input) && input.extension() == path.extension();
            }));
}

/// Before the work, so that it is not lost to a slip.
void check_report_paths(const GradeCommand& command, std::size_t submissions) {
    std::set<Path> used;
    std::vector<Path> inputs = command.operands;
    inputs.insert(inputs.end(), {command.course.gradebook.value_or("/"), command.course.adjustments.value_or("/")});
    for (const Path& operand : inputs) {
        used.insert(std::filesystem::weakly_canonical(std::filesystem::absolute(operand)));
    }
    for (const auto& [option, path] : command.reports) {
        if (option == "--feedback") {
            make_folder(path);
        } else {
            ReportPaths{path}.refuse_to_overwrite_inputs();
        }
        if (!used.insert(std::filesystem::weakly_canonical(std::filesystem::absolute(path))).second ||
            path.extension() == ".toml" || looks_like_input(command, option, path) ||
            (option != "--feedback" && std::filesystem::is_directory(path))) {
            throw Error(path, text("is a folder, an input or another report, and {} would overwrite it", option),
                        "put the name of the report after its option");
        }
        const Path folder = option == "--feedback" ? path : std::filesystem::absolute(path).parent_path();
        if (access(folder.c_str(), W_OK | X_OK) != 0 && !std::filesystem::is_character_file(path)) {
            throw Error(path, "cannot be written: " + describe_errno(errno),
                        "name a file in a folder that you can write to");
        }
        if ((option == "--gradescope" || option == "--classroom") && submissions != 1) {
            throw Error(option, "is for one submission", "use --csv for a class");
        }
    }
}

/// Writes files one by one, so that one which cannot be written costs none of the others.
class ReportWriter {
public:
    void write(const Path& path, const std::string& contents) {
        try {
            replace_file(path, contents);
        } catch (const Error& error) {
            failures_.push_back(error);
        }
    }

    /// Returns whether there were none.
    [[nodiscard]] bool tell_failures(const OutputFile& errors, const Style& style) const {
        for (const Error& failure : failures_) {
            errors.try_write(error_text(failure, style));
        }
        return failures_.empty();
    }

private:
    std::vector<Error> failures_;
};

void write_feedback(const GradeCommand& command, const std::string& lab, const SubmissionMarks& marks,
                    ReportWriter& writer) {
    if (const auto folder = command.reports.find("--feedback"); folder != command.reports.end()) {
        const Path stem = folder->second / feedback_name(marks);
        writer.write(stem.native() + ".txt", feedback_text(lab, marks, {}));
        if (!marks.replay.empty()) {
            writer.write(stem.native() + ".html", marks.replay);
        } else if (std::error_code absent; command.wants_replays) {
            std::filesystem::remove(stem.native() + ".html", absent); // It shows a failure that is no more.
        }
    }
}

/// What the teacher has to know before uploading.
std::string course_text(const Course& course, const Roster* roster, const Gradebook& book) {
    std::string words;
    if (const Words absent = course.absent_students(); !absent.empty()) {
        words +=
            text("{} for {}: {}\n", course.unplaced().empty() ? "nothing was handed in" : "no submission was found",
                 counted(absent.size(), "student"), join(absent, "; "));
    }
    const double most = book.submissions.empty() ? 0 : book.submissions.front().max_score();
    if (const double maximum = roster != nullptr ? roster->maximum().value_or(0) : 0; maximum > 0 && maximum != most) {
        words += text("the marks in \"{}\" are scaled from {} to {} points\n", roster->column_title(),
                      points_text(most), points_text(maximum));
    }
    return harmless(words);
}

int report_class(const GradeCommand& command, const Gradebook& book, Course& course, ReportWriter& writer,
                 const OutputFile& errors, const Style& style) {
    const Roster* roster = course.filled_roster(book);
    const std::map<std::string, std::function<std::string()>> makers{
        {"--json", [&] { return gradebook_json(book); }},
        {"--csv", [&] { return gradebook_csv(book); }},
        {"--filled", [&] { return spreadsheet_csv(roster->sheet()); }},
        {"--feedback-zip", [&] { return feedback_zip(book); }},
        {"--junit", [&] { return junit_report(book); }},
        {"--html", [&] { return class_page(book); }},
        {"--gradescope", [&] { return gradescope_json(book.submissions.at(0)); }},
        {"--classroom", [&] { return classroom_result(book.submissions.at(0)); }}};
    for (const auto& [option, path] : command.reports) {
        if (makers.contains(option)) {
            writer.write(path, makers.at(option)());
        }
    }
    const OutputFile output(STDOUT_FILENO, "standard output");
    const Style own_style{.coloured = style.coloured && output.is_terminal()};
    const bool is_all_graded = std::ranges::all_of(book.submissions, &SubmissionMarks::has_mark);
    const bool is_of_student = command.job == GradeCommand::Job::grade && command.operands.size() == 2 &&
                               book.submissions.size() == 1 && is_all_graded &&
                               book.submissions.front().student.system.empty();
    output.write(is_of_student ? feedback_text(book.lab, book.submissions.front(), own_style)
                               : class_table(book, own_style));
    output.write(course_text(course, roster, book));
    for (const Error& problem : course.unplaced()) {
        errors.try_write(error_text(problem, style));
    }
    return writer.tell_failures(errors, style) && is_all_graded && course.unplaced().empty() ? 0 : status_cannot_do_job;
}

std::function<void(const std::string&)> warning_printer(const OutputFile& errors) {
    return [&](const std::string& warnings) { errors.try_write(harmless(warnings)); };
}

int grade_class(const GradeCommand& command, const OutputFile& errors, const Style& style) {
    const Lab lab = read_lab(command.operands.front());
    GradeOptions options = command.options;
    options.submissions.assign(command.operands.begin() + 1, command.operands.end());
    check_report_paths(command, options.shard.count == 1 ? options.submissions.size() : 0);
    ReportWriter writer;
    const auto on_progress = [&](std::size_t done, std::size_t total, const SubmissionMarks* marks) {
        if (marks != nullptr) {
            write_feedback(command, lab.name, *marks, writer);
        }
        if (errors.is_terminal()) {
            errors.try_write(progress_bar(done, total));
        }
    };
    options.may_be_download = !command.reports.contains("--gradescope") && !command.reports.contains("--classroom");
    Course course(command.course, lab.name);
    const Describe describe{test_run_text, command.wants_replays ? replay_page : nullptr};
    const Grading grading =
        grade(lab, options,
              {describe, on_progress, warning_printer(errors), [&](Gradebook& book) { course.apply_to(book); }});
    errors.try_write(errors.is_terminal() ? progress_bar(0, 0) : "");
    const int status = report_class(command, grading.book, course, writer, errors, style);
    return grading.interrupted_by != 0 ? die_of(grading.interrupted_by) : status;
}

/// `merge --json part1.json part2.json` is an easy slip.
void refuse_to_lose_marks(const Path& path, const Gradebook& book) {
    Gradebook old;
    try {
        old = read_gradebook(path);
    } catch (const Error&) {
        return; // It holds no marks.
    }
    for (const SubmissionMarks& marks : old.submissions) {
        if (std::ranges::find(book.submissions, marks.name, &SubmissionMarks::name) == book.submissions.end()) {
            throw Error(path, text("has marks for {}, which --json would overwrite", marks.name),
                        "put the name of the report after its option, or delete the file");
        }
    }
}

int merge_classes(const GradeCommand& command, const OutputFile& errors, const Style& style) {
    if (command.reports.contains("--sarif")) {
        throw Error("--sarif", "is for the reports of run, call and verify", "use --junit or --csv for marks");
    }
    Gradebook book = merge_gradebooks(command.operands);
    Course course(command.course, book.lab);
    course.apply_to(book);
    check_report_paths(command, book.submissions.size());
    if (const auto json = command.reports.find("--json"); json != command.reports.end()) {
        refuse_to_lose_marks(json->second, book);
    }
    ReportWriter writer;
    for (const SubmissionMarks& marks : book.submissions) {
        write_feedback(command, book.lab, marks, writer);
    }
    return report_class(command, book, course, writer, errors, style);
}

int merge_runs(const GradeCommand& command) {
    const auto other = std::ranges::find_if(
        command.reports, [](const auto& report) { return report.first != "--sarif" && report.first != "--junit"; });
    if (command.reports.empty() || other != command.reports.end()) {
        throw Error(other != command.reports.end() ? other->first : "merge",
                    "the reports of run, call and verify can be joined only into SARIF or JUnit",
                    "add --sarif FILE or --junit FILE");
    }
    check_report_paths(command, 0);
    for (const auto& [option, path] : command.reports) {
        replace_file(path, option == "--sarif" ? merged_sarif(command.operands, path, version())
                                               : merged_junit(command.operands, path));
    }
    return 0;
}

int check_lab(const GradeCommand& command, const OutputFile& errors, const Style& style) {
    const Lab lab = read_lab(command.operands.front());
    GradeOptions options = command.options;
    options.submissions.assign(command.operands.begin() + 1, command.operands.end());
    if (options.submissions.empty() && !lab.solution) {
        throw Error(lab.path, "names no model solution", R"(add solution = "FOLDER", or name one after the lab file)");
    }
    if (options.submissions.empty()) {
        options.submissions.push_back(lab.solution.value_or(""));
    }
    const Grading grading =
        grade(lab, options,
              {{test_run_text}, [](std::size_t, std::size_t, const SubmissionMarks*) {}, warning_printer(errors)});
    const OutputFile output(STDOUT_FILENO, "standard output");
    for (const std::string& note : lab.notes) {
        errors.try_write(harmless(text("abide: note: {}\n", note)));
    }
    bool is_perfect = true;
    for (const SubmissionMarks& marks : grading.book.submissions) {
        if (!marks.is_graded()) {
            throw Error(marks.name, "could not be graded: " + marks.failure, "try again");
        }
        output.write(
            feedback_text(lab.name, marks, {.coloured = style.coloured && output.is_terminal()}, Audience::hidden));
        is_perfect =
            is_perfect && marks.penalties.empty() && std::ranges::all_of(marks.tests, [](const TestMark& test) {
                return test.passed() && test.score() == test.max_score;
            });
    }
    return is_perfect ? 0 : status_wrong_result;
}

} // namespace

int execute(const GradeCommand& command, const OutputFile& errors, const Style& style) {
    const Path& first = command.operands.front();
    switch (command.job) {
    case GradeCommand::Job::grade:
        return grade_class(command, errors, style);
    case GradeCommand::Job::merge:
        return holds_run_reports(first) ? merge_runs(command) : merge_classes(command, errors, style);
    case GradeCommand::Job::check_lab:
        return check_lab(command, errors, style);
    case GradeCommand::Job::new_lab:
        write_starter_lab(first);
        errors.try_write(harmless(text("abide: wrote {0}; try `abide lab check {0}`\n", first / "lab.toml")));
        return 0;
    default:
        if (command.operands.back().extension() != ".zip") {
            throw Error(command.operands.back(), "does not end in .zip",
                        "run abide lab gradescope LAB.toml autograder.zip");
        }
        replace_file(command.operands.back(), autograder_zip(read_lab(first), command.options.is_confined));
        return 0;
    }
}

} // namespace abide
