#include "report/grade/feedback.hpp"

#include "harness/routine/numbers.hpp"
#include "report/text.hpp"

#include <algorithm>

namespace abide {
namespace {

std::string cut_short(std::string_view words, std::size_t longest) {
    return words.size() <= longest ? std::string(words)
                                   : text("{} ... {}", words.substr(0, longest - 20), words.substr(words.size() - 20));
}

std::string one_line(const std::string& words) {
    return replaced(replaced(harmless(words), "\n", " "), "\t", " ");
}

/// The line of the text that holds the offset, or its part from there on if it is long.
std::string line_at(std::string_view all, std::size_t offset) {
    constexpr std::size_t widest = 120;
    const std::size_t line_start = all.substr(0, offset).rfind('\n') + 1;
    const std::size_t start = std::max(line_start, offset - std::min(offset, widest / 2));
    const std::string_view rest = all.substr(start);
    return rest.empty() ? "nothing more"
                        : text("{}{}", start != line_start ? "... " : "",
                               quoted_string(rest.substr(0, std::min(rest.find('\n'), widest) + 1)));
}

std::string wrong_text(const WrongText& wrong) {
    if (wrong.kind != WrongText::Kind::differs) {
        return text("{} {} {}\n  found: {}\n", wrong.place,
                    wrong.kind == WrongText::Kind::lacks_part ? "does not contain" : "has no match for the pattern",
                    wrong.kind == WrongText::Kind::lacks_part ? quoted_string(wrong.expected) : wrong.expected,
                    wrong.found.empty() ? "nothing" : cut_short(quoted_string(wrong.found), 300));
    }
    return text("{} differs in line {}\n  expected: {}\n  found:    {}\n", wrong.place,
                std::ranges::count(std::string_view(wrong.found).substr(0, wrong.found_at), '\n') + 1,
                line_at(wrong.expected, wrong.expected_at), line_at(wrong.found, wrong.found_at));
}

/// A student has no options, and no use for the grader's folders.
std::string for_student(std::string words) {
    for (const char* advice :
         {", or pass --target macos", "; or keep the name, and start there with --ldflags '-e main'",
          "; if it was written for a Mac, pass --target macos", "; if it is meant to go this deep, raise `ulimit -s`",
          "  if it reads whole aligned blocks on purpose, allow that with --read-block 16\n"}) {
        words = replaced(words, advice, "");
    }
    words = replaced(words, "add the file that defines what is missing, or a library with --ldflags",
                     "check the spelling of what is missing, or define it");
    return replaced(replaced(words, "add the file that does", "define it, with `.globl`"),
                    (current_folder() / "").native(), "");
}

std::string problem_text(const Error& problem) {
    constexpr std::size_t most_lines = 20;
    const auto lines = split_lines(problem.tool_output());
    std::string words;
    for (const std::string_view line : std::span(lines).first(std::min(lines.size(), most_lines))) {
        const std::size_t linker = line.find("/ld: ");
        words += cut_short(line.substr(linker != std::string_view::npos ? linker + 1 : 0), 300) + '\n';
    }
    return text("{}{}{}\n  fix: {}\n", words, lines.size() > most_lines ? "...\n" : "", problem.what(),
                problem.advice());
}

/// Indented, and with the paragraphs that the student has already read cut to their first line.
std::string without_repeats(const std::string& output, std::set<std::string>& seen) {
    std::string result;
    for (std::string_view rest = output; !rest.empty();) {
        const std::string_view paragraph = rest.substr(0, rest.find("\n\n"));
        rest.remove_prefix(std::min(paragraph.size() + 2, rest.size()));
        auto lines = split_lines(paragraph);
        if (lines.size() > 2 &&
            !seen.insert(lines[1].starts_with("  -->") ? text("{}{}", lines[0], lines[1]) : std::string(paragraph))
                 .second) {
            lines = {lines[0], "  as above"};
        }
        for (const std::string_view line : lines) {
            result += text("    {}\n", line);
        }
    }
    return harmless(result);
}

} // namespace

std::string points_text(double points) {
    return text("{:.10g}", points);
}

std::string test_run_text(const TestRun& test) {
    Words paragraphs;
    const std::string invocation = cut_short(test.invocation, 400);
    if (const auto& wrong = test.wrong_value) {
        paragraphs.push_back(text("{} is {}, and should be {}\n", wrong->place, cut_short(wrong->found, 100),
                                  cut_short(wrong->expected, 100)));
    }
    std::ranges::transform(test.wrong_texts, std::back_inserter(paragraphs), wrong_text);
    if (test.exited_in_routine) {
        paragraphs.emplace_back("the routine ends the program, and does not return\n");
    }
    std::ranges::transform(test.problems, std::back_inserter(paragraphs), problem_text);
    constexpr std::size_t most_findings = 10;
    const std::vector<Finding>& findings = test.run.findings;
    for (const Finding& finding : std::span(findings).first(std::min(findings.size(), most_findings))) {
        paragraphs.push_back(finding_text(finding, {}));
    }
    if (findings.size() > most_findings) {
        paragraphs.push_back(text("and {}\n", counted(findings.size() - most_findings, "more finding")));
    }
    for (const Story& story : test.breaches) {
        paragraphs.push_back(story.location.address ? story_text("requirement", story, "fix:", {}, Colour::red)
                                                    : text("requirement: {}\n", story.message));
    }
    const Ending& ending = test.run.ending;
    if (const auto& story = test.run.last_moment;
        story && (test.wrote_too_much || ending.kind == Ending::Kind::limit_reached)) {
        const std::string limit = ending.limit == Limit::memory
                                      ? "too much memory"
                                      : text("more than {} instructions", test.run.limits.instructions.value_or(0));
        Story told = *story;
        told.fix = ending.limit == Limit::memory ? "a huge .skip or array, or allocating or recursing without end"
                                                 : "a loop that never ends, or a method that is too slow";
        paragraphs.push_back(story_text(text("limit[{}]", test.wrote_too_much ? "too much output" : limit), told,
                                        "likely cause:", {}, Colour::red));
    } else if (story || test.run.lost_output) {
        paragraphs.push_back(last_moment_text(test.run, {}));
    }
    if (!paragraphs.empty() && !invocation.empty()) {
        paragraphs.insert(
            paragraphs.begin(),
            text("ran {}{}\n", invocation,
                 test.input.empty() ? "" : " with the input " + cut_short(quoted_string(test.input), 200)));
    }
    for (std::string& paragraph : paragraphs) {
        paragraph.resize(paragraph.find_last_not_of('\n') + 1);
    }
    return harmless(for_student(join(paragraphs, "\n\n")));
}

std::string adjustments_text(const SubmissionMarks& marks) {
    const Adjustment& adjustment = marks.adjustment;
    std::string words;
    if (marks.late_penalty != 0) {
        words += text("penalty -{}  late\n", points_text(marks.late_penalty));
    }
    if (adjustment.points != 0) {
        words += text("from your teacher: {:+.10g} points\n", adjustment.points);
    }
    if (adjustment.mark) {
        words += text("your teacher has set the mark to {}\n", points_text(*adjustment.mark));
    }
    return words + (adjustment.comment.empty() ? "" : text("comment: {}\n", harmless(adjustment.comment)));
}

std::string feedback_text(const std::string& lab, const SubmissionMarks& marks, const Style& style, Audience most) {
    std::string words = text("{}\n\n", style.paint(Colour::bold, one_line(text("{}: {}", lab, marks.name))));
    if (!marks.is_graded() && marks.has_mark()) {
        return words + adjustments_text(marks);
    }
    if (!marks.is_graded()) {
        return words + "Not graded, for a reason that may not be yours. This is not a mark of 0: tell your teacher.\n";
    }
    words += marks.messages.empty() ? "" : harmless(marks.messages) + '\n';
    std::set<std::string> seen;
    std::uint64_t secret = 0;
    for (const TestMark& test : marks.tests) {
        if (test.visibility > most) {
            ++secret;
            continue;
        }
        words += text("{} {}/{}  {}\n{}",
                      test.passed() ? style.paint(Colour::green, "passed") : style.paint(Colour::red, "FAILED"),
                      points_text(test.score()), points_text(test.max_score),
                      one_line(test.name) + (test.is_extra_credit ? " (extra credit)" : ""),
                      without_repeats(test.output, seen));
    }
    for (const Penalty& penalty : marks.penalties) {
        words += penalty.visibility <= most ? text("{} -{}  {}\n", style.paint(Colour::yellow, "penalty"),
                                                   points_text(penalty.points), one_line(penalty.rule))
                                            : "";
    }
    words += adjustments_text(marks);
    if (marks.adjustment.mark) {
        return words;
    }
    return words + text("\n{} of {} points{}\n", points_text(marks.score(most)), points_text(marks.max_score(most)),
                        secret == 0 ? ""
                                    : text(", without {} that {} not shown", counted(secret, "test"),
                                           secret == 1 ? "is" : "are"));
}

std::string causes_text(const SubmissionMarks& marks) {
    std::set<std::string> causes;
    for (const TestMark& test : marks.tests) {
        const auto error = std::ranges::find(test.findings, "error", &MarkedFinding::severity);
        causes.insert(error != test.findings.end() ? error->rule : test.status);
    }
    causes.erase("passed");
    if (marks.student.is_late) {
        causes.insert("late");
    }
    return one_line(join(Words(causes.begin(), causes.end()), ", "));
}

std::string totals_text(const Gradebook& book) {
    double total = 0;
    std::uint64_t graded = 0;
    for (const SubmissionMarks& marks : book.submissions) {
        total += marks.is_graded() ? marks.score() : 0;
        graded += marks.is_graded() ? 1U : 0U;
    }
    return text("{} of {} graded{}", graded, counted(book.submissions.size(), "submission"),
                graded == 0 ? "" : text(", with a mean of {:.1f}", total / static_cast<double>(graded)));
}

std::string class_table(const Gradebook& book, const Style& style) {
    constexpr std::size_t widest = 40;
    std::size_t width = 0;
    for (const SubmissionMarks& marks : book.submissions) {
        width = std::clamp(marks.name.size(), width, widest);
    }
    std::string table;
    for (const SubmissionMarks& marks : book.submissions) {
        const std::string causes = marks.is_graded() ? causes_text(marks) : "marked by hand";
        const std::string mark =
            style.paint(causes.empty() ? Colour::green : Colour::bold,
                        text("{:>9}", text("{}/{}", points_text(marks.score()), points_text(marks.max_score()))));
        const std::string rest = text("{}{}{}", mark, causes.empty() ? "" : "  ", causes);
        table += text("{:<{}} {}{}\n", one_line(marks.name), width,
                      marks.student.system.empty() ? "" : text("{:<10} ", one_line(marks.student.id)),
                      marks.has_mark() ? rest : style.paint(Colour::red, "NOT GRADED: " + one_line(marks.failure)));
    }
    return text("{}\n{}\n", table, totals_text(book));
}

std::string progress_bar(std::size_t done, std::size_t total) {
    constexpr std::size_t width = 30;
    return done == total ? "\r\x1b[K"
                         : text("\r[{:<{}}] {} of {}", std::string(width * done / total, '#'), width, done, total);
}

} // namespace abide
