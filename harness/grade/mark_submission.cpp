#include "harness/grade/mark_submission.hpp"

#include "harness/grade/surroundings.hpp"
#include "harness/grade/test_runner.hpp"

#include <algorithm>

namespace abide {
namespace {

/// A report quotes the lines of the files that locations name, and a `.loc` directive can name any file.
void keep_to_students_files(Story& story, const Lab& lab, const Path& work) {
    const auto restrict = [&](Location& location) {
        if (std::ranges::count(lab.files, location.file) == 0 ||
            location.source_path.lexically_normal() != work / location.file) {
            location.source_path.clear();
            location.file = Path(location.file).filename();
        }
    };
    restrict(story.location);
    for (Caller& caller : story.calls.callers) {
        restrict(caller.site);
    }
    const std::string lab_folder = lab.folder / "";
    for (std::string& note : story.notes) {
        note = replaced(note, lab_folder, "");
    }
}

std::string status_of_test(const TestRun& test, const Lab& lab) {
    const Ending& ending = test.run.ending;
    const bool breaks_rule = std::ranges::any_of(test.run.findings, [&](const Finding& finding) {
        return finding.severity == Severity::error && !lab.penalties.contains(finding.rule);
    });

    if (breaks_rule || ending.kind == Ending::Kind::halted_by_observer) {
        return "finding";
    }
    if (test.wrote_too_much || ending.kind == Ending::Kind::limit_reached || ending.kind == Ending::Kind::deadlock) {
        return "limit";
    }
    if (ending.kind == Ending::Kind::signalled || test.exited_in_routine) {
        return "crash";
    }
    if (test.wrong_value || !test.wrong_texts.empty()) {
        return "wrong-result";
    }
    if (!test.problems.empty()) {
        return "not-built";
    }
    return test.breaches.empty() ? "passed" : "requirement";
}

MarkedFinding marked(std::string rule, std::string severity, const Story& story,
                     std::optional<FramePicture> frame = {}) {
    const bool is_students = !story.location.source_path.empty();
    return {std::move(rule),
            std::move(severity),
            is_students ? story.location.file : "",
            is_students ? story.location.line : 0,
            story.message,
            story.label,
            story.fix,
            std::move(frame)};
}

void charge(std::vector<Penalty>& penalties, const Penalty& penalty) {
    const auto known = std::ranges::find(penalties, penalty.rule, &Penalty::rule);
    Penalty& charged = known != penalties.end() ? *known : penalties.emplace_back(penalty);
    charged.visibility = std::min(charged.visibility, penalty.visibility);
}

/// Returns what the student is told of it.
std::string mark_speed(const LabTest& test, std::uint64_t instructions, TestMark& mark) {
    const auto& steps = test.points_by_instructions;
    const auto reached = steps.lower_bound(instructions);
    mark.earned = reached != steps.end() ? reached->second : test.points;
    const std::string better = reached == steps.begin() ? ""
                                                        : text("; at most {} would get {:.10g} points",
                                                               std::prev(reached)->first, std::prev(reached)->second);
    return text("took {}{}", counted(instructions, "instruction"), better);
}

void mark_test(TestRun test, const LabTest& given, const Lab& lab, const Describe& describe, TestMark& mark,
               std::vector<Penalty>& penalties) {
    constexpr std::size_t longest_output = 16 * kibibyte;
    const Path work = current_folder();
    mark.status = status_of_test(test, lab);
    for (const Finding& finding : test.run.findings) {
        // A test that fails anyway costs its own points and no more.
        if (mark.passed() && finding.severity == Severity::error) {
            charge(penalties,
                   {std::string(text_of(finding.rule).name), lab.penalties.at(finding.rule), mark.visibility});
        }
    }
    for (Finding& finding : test.run.findings) {
        keep_to_students_files(finding.story, lab, work);
        mark.findings.push_back(marked(std::string(text_of(finding.rule).name),
                                       finding.severity == Severity::error ? "error" : "warning", finding.story,
                                       finding.frame));
    }
    for (Story& story : test.breaches) {
        keep_to_students_files(story, lab, work);
        mark.findings.push_back(marked("requirement", "error", story));
    }
    test.run.other_threads.clear();
    test.run.fatal_finding.reset(); // It is among the findings.
    if (auto& story = test.run.lost_output) {
        keep_to_students_files(*story, lab, work);
    }
    if (auto& story = test.run.last_moment) {
        keep_to_students_files(*story, lab, work);
        mark.findings.push_back(marked(test.run.ending.fault ? "crash" : "limit", "error", *story));
    }
    Words paragraphs{describe.in_words(test).substr(0, longest_output)};
    if (test.problems.empty()) {
        mark.instructions = test.instructions;
    }
    if (mark.passed() && !given.points_by_instructions.empty()) {
        paragraphs.push_back(mark_speed(given, test.instructions, mark));
    }
    if (mark.score() < mark.max_score && !given.hint.empty()) {
        paragraphs.push_back("hint: " + given.hint);
    }
    std::erase(paragraphs, "");
    mark.output = join(paragraphs, "\n\n");
}

} // namespace

SubmissionMarks blank_marks(const Lab& lab, const std::string& name, const std::string& failure) {
    SubmissionMarks marks{.name = name, .failure = failure};
    for (const LabTest& test : lab.tests) {
        marks.tests.push_back({.name = test.name,
                               .max_score = test.most_points(),
                               .visibility = test.visibility,
                               .status = "not-graded",
                               .is_extra_credit = test.is_extra_credit});
    }
    return marks;
}

SubmissionMarks mark_submission(const Exam& exam, const Path& submission, const std::string& name, const Path& work,
                                const Describe& describe) try {
    const Lab& lab = exam.lab;
    SubmissionMarks marks = blank_marks(lab, name, "");
    const std::vector<HandedIn> files = read_submission(submission, lab.files);
    for (std::size_t index = 0; index < files.size(); ++index) {
        if (const auto* contents = std::get_if<std::string>(&files[index])) {
            marks.sources.push_back({lab.files[index], contents->substr(0, 128 * kibibyte)});
        }
    }
    std::filesystem::current_path(work);
    use_standard_surroundings();
    const Work built(exam, files);
    marks.target = built.paper().target == Target::macos ? "macos" : "linux";
    marks.messages = built.warnings().substr(0, 4 * kibibyte);
    // The guests are confined already. This holds even if abide has a fault.
    if (!submit_to(rules_of(exam.sandbox_for(work, true)))) {
        throw ToolFailure("Landlock", describe_errno(errno), "grade it again");
    }
    give_up_privileges(work);
    // Never taken down: this process exits next, which frees the engine much sooner than its destructor would.
    TestRunner& runner = *std::make_unique<TestRunner>(exam, built).release();
    std::optional<std::pair<std::size_t, TestRun>> first_failure;
    for (std::size_t index = 0; index < lab.tests.size(); ++index) {
        const TestRun run = runner.run(index);
        TestMark& mark = marks.tests[index];
        mark_test(run, lab.tests[index], lab, describe, mark, marks.penalties);
        if (!first_failure && !mark.passed() && mark.visibility == Audience::visible && run.problems.empty()) {
            first_failure = {index, run};
        }
    }
    if (first_failure && describe.as_page) {
        Replay replay = runner.replay(first_failure->first, first_failure->second);
        for (Replay::Event& event : replay.events) {
            keep_to_students_files(event.story, lab, work);
        }
        marks.replay = replay.steps.empty() ? "" : describe.as_page(replay);
    }
    return marks;
} catch (const Error& error) {
    return blank_marks(exam.lab, name, text("{:.2000}{}; {}", error.tool_output(), error.what(), error.advice()));
} catch (const std::exception& error) {
    return blank_marks(exam.lab, name, error.what());
}

} // namespace abide
