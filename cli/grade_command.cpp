#include "cli/grade_command.hpp"

#include "cli/exit_status.hpp"
#include "cli/report_files.hpp"
#include "harness/grade/lab_tools.hpp"
#include "report/grade/feedback.hpp"
#include "report/grade/gradebooks.hpp"
#include "report/grade/page.hpp"
#include "report/junit.hpp"

#include <unistd.h>

#include "harness/grade/submission.hpp"
#include <algorithm>

namespace abide {
namespace {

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
                                (option == "--gradescope" && path.extension() == ".json");
    return !is_of_its_kind && std::filesystem::is_regular_file(path) &&
           (is_archive_name(path) || std::ranges::any_of(command.operands, [&](const Path& input) {
                return std::filesystem::is_regular_file(input) && input.extension() == path.extension();
            }));
}

/// Before the work, so that it is not lost to a slip.
void check_report_paths(const GradeCommand& command, std::size_t submissions) {
    std::set<Path> used;
    for (const Path& operand : command.operands) {
        used.insert(std::filesystem::weakly_canonical(std::filesystem::absolute(operand)));
    }
    for (const auto& [option, path] : command.reports) {
        std::error_code reported_below;
        if (option == "--feedback") {
            std::filesystem::create_directories(path, reported_below);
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

void write_feedback(const GradeCommand& command, const std::string& lab, const SubmissionMarks& marks) {
    if (const auto folder = command.reports.find("--feedback"); folder != command.reports.end()) {
        constexpr std::size_t longest = 200;
        const std::string plain = replaced(replaced(marks.name, "/", "_"), "\n", "_");
        const std::string name = plain == marks.name && plain.size() <= longest
                                     ? plain
                                     : text("{}-{:.6}", plain.substr(0, longest), stable_hash(marks.name));
        replace_file(folder->second / (name + ".txt"), feedback_text(lab, marks, {}));
    }
}

int report_class(const GradeCommand& command, const Gradebook& book, const Style& style) {
    const std::map<std::string, std::function<std::string()>> makers{
        {"--json", [&] { return gradebook_json(book); }},
        {"--csv", [&] { return gradebook_csv(book); }},
        {"--junit", [&] { return junit_report(book); }},
        {"--html", [&] { return class_page(book); }},
        {"--gradescope", [&] { return gradescope_json(book.submissions.at(0)); }},
        {"--classroom", [&] { return classroom_result(book.submissions.at(0)); }}};
    for (const auto& [option, path] : command.reports) {
        if (makers.contains(option)) {
            replace_file(path, makers.at(option)());
        }
    }
    const OutputFile output(STDOUT_FILENO, "standard output");
    const Style own_style{.coloured = style.coloured && output.is_terminal()};
    const bool is_all_graded = std::ranges::all_of(book.submissions, &SubmissionMarks::is_graded);
    const bool is_of_student = command.job == GradeCommand::Job::grade && command.operands.size() == 2 &&
                               book.submissions.size() == 1 && is_all_graded;
    output.write(is_of_student ? feedback_text(book.lab, book.submissions.front(), own_style)
                               : class_table(book, own_style));
    return is_all_graded ? 0 : status_cannot_do_job;
}

int grade_class(const GradeCommand& command, const OutputFile& errors, const Style& style) {
    const Lab lab = read_lab(command.operands.front());
    GradeOptions options = command.options;
    options.submissions.assign(command.operands.begin() + 1, command.operands.end());
    check_report_paths(command, options.shard.count == 1 ? options.submissions.size() : 0);
    const Grading grading =
        grade(lab, options, {test_run_text, [&](std::size_t done, std::size_t total, const SubmissionMarks* marks) {
                                 if (marks != nullptr) {
                                     write_feedback(command, lab.name, *marks);
                                 }
                                 if (errors.is_terminal()) {
                                     errors.try_write(progress_bar(done, total));
                                 }
                             }});
    errors.try_write(errors.is_terminal() ? progress_bar(0, 0) : "");
    const int status = report_class(command, grading.book, style);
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

int merge_classes(const GradeCommand& command, const Style& style) {
    const Gradebook book = merge_gradebooks(command.operands);
    check_report_paths(command, book.submissions.size());
    if (const auto json = command.reports.find("--json"); json != command.reports.end()) {
        refuse_to_lose_marks(json->second, book);
    }
    for (const SubmissionMarks& marks : book.submissions) {
        write_feedback(command, book.lab, marks);
    }
    return report_class(command, book, style);
}

int check_lab(const GradeCommand& command, const Style& style) {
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
        grade(lab, options, {test_run_text, [](std::size_t, std::size_t, const SubmissionMarks*) {}});
    const OutputFile output(STDOUT_FILENO, "standard output");
    bool is_perfect = true;
    for (const SubmissionMarks& marks : grading.book.submissions) {
        if (!marks.is_graded()) {
            throw Error(marks.name, "could not be graded: " + marks.failure, "try again");
        }
        output.write(
            feedback_text(lab.name, marks, {.coloured = style.coloured && output.is_terminal()}, Audience::hidden));
        is_perfect = is_perfect && marks.penalties.empty() && std::ranges::all_of(marks.tests, &TestMark::passed);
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
        return merge_classes(command, style);
    case GradeCommand::Job::check_lab:
        return check_lab(command, style);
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
