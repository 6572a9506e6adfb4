#include "report/text.hpp"

#include "emulator/host_signals.hpp"
#include "harness/toolchain.hpp"
#include "report/excerpt.hpp"

#include <array>
#include <csignal>

namespace abide {
namespace {

std::string describe_caller(const Caller& caller) {
    const Location& site = caller.site;
    std::string place = site.brief();
    if (!site.function.empty()) {
        place = site.line != 0 ? text("{} ({})", site.function, place) : text("{} in {}", place, site.image);
    }
    return text("called from {}{}", place, caller.repeats > 1 ? text(", {} times", caller.repeats) : "");
}

std::string limit_title(const RunResult& result) {
    switch (result.ending.limit) {
    case Limit::time:
        return text("limit[--timeout {}]", result.limits.seconds.value_or(0));
    case Limit::instructions:
        return text("limit[--max-instructions {}]", result.limits.instructions.value_or(0));
    default:
        return text("limit[--max-memory {}]", result.limits.memory.value_or(0));
    }
}

std::string deadlock_text(const Story& first, const std::vector<Story>& others, const Style& style) {
    constexpr std::size_t most_shown = 15;
    std::string report = story_text("deadlock", first, "", style, Colour::red);
    for (const Story& other : std::span(others).first(std::min(others.size(), most_shown))) {
        report += story_text("and", other, "", style, Colour::red);
    }
    report += others.size() > most_shown ? text("and {} more\n", others.size() - most_shown) : "";
    return report + text("  {} no thread can go on: release each lock, take locks in one order, and signal what others "
                         "wait for\n\n",
                         style.paint(Colour::green, "fix:"));
}

std::string summary_text(const RunResult& result) {
    std::vector<std::string> counts{counted(result.count(Severity::error), "error")};
    for (const Severity severity : {Severity::warning, Severity::note}) {
        if (result.count(severity) != 0) {
            counts.push_back(counted(result.count(severity), name_of(severity)));
        }
    }
    const std::string stopped = result.fatal_finding ? text("; the program could not go on after the {} error at {}",
                                                            text_of(result.fatal_finding->rule).name,
                                                            harmless(result.fatal_finding->story.location.brief()))
                                                     : "";
    std::string summary = text("abide: {}{} (--seed {})\n",
                               result.coverage ? prose_list(counts) : "nothing was checked", stopped, result.seed);
    if (const auto& coverage = result.coverage) {
        summary += text("  checked {} to {} at the call and the return, and {} at every instruction\n",
                        counted(coverage->checked_calls, "call"), counted(coverage->checked_routines, "routine"),
                        counted(coverage->instruction_checked_routines, "routine"));
        if (coverage->private_calls != 0) {
            summary += text("  not held to the convention: {} to local or unnamed routines (--strict includes them)\n",
                            counted(coverage->private_calls, "call"));
        }
    }
    for (const AllowedCount& allowed : result.allowed) {
        summary += text("  allowed by {}: {}\n", harmless(allowed.allowance), allowed.findings);
    }
    return summary;
}

std::string for_editor(const Story& story, std::string_view severity, std::string_view title) {
    const auto start_of = [](const Location& place, std::size_t column) {
        return place.line != 0 ? text("{}:{}:{}", place.file, place.line, column)
                               : text("{}:1:1", place.image.empty() ? "abide" : place.image);
    };
    const std::string start = start_of(story.location, column_of(story));
    std::string lines = text("{}: {}: {} [{}]\n", start, severity, story.message, title);
    for (const std::string& note :
         Words{story.label} + story.notes + Words{story.fix.empty() ? "" : "fix: " + story.fix}) {
        lines += note.empty() ? "" : text("{}: note: {}\n", start, note);
    }
    for (const MacroLine& line : story.macro_lines) {
        lines += text("{}:{}:1: note: in the macro {}\n", line.file, line.line, line.macro);
    }
    for (const Caller& caller : story.calls.callers) {
        lines += caller.site.line != 0 ? text("{}: note: called from here\n", start_of(caller.site, 1)) : "";
    }
    return harmless(lines);
}

} // namespace

std::string_view name_of(Severity severity) {
    return std::array{"error", "warning", "note"}.at(static_cast<std::size_t>(severity));
}

std::string_view name_of(Limit limit) {
    return std::array{"timeout", "max-instructions", "max-memory"}.at(static_cast<std::size_t>(limit));
}

std::string story_text(const std::string& title, const Story& story, std::string_view advice_title, const Style& style,
                       Colour colour) {
    if (style.is_for_editor) {
        return for_editor(story, colour == Colour::red ? "error" : "warning", title);
    }
    std::string result = text("{}{}\n{}", style.paint(colour, title), style.paint(Colour::bold, ": " + story.message),
                              excerpt(story, style, colour));
    for (const std::string& note : story.notes) {
        result += note.empty() ? "" : text("  {}\n", harmless(note));
    }
    for (const Caller& caller : story.calls.callers) {
        result += text("  {}\n", harmless(describe_caller(caller)));
    }
    if (story.calls.omitted != 0) {
        result += text("  and {} more\n", story.calls.omitted);
    }
    if (!story.fix.empty()) {
        result += text("  {} {}\n", style.paint(Colour::green, advice_title), harmless(story.fix));
    }
    return result;
}

std::string finding_text(const Finding& finding, const Style& style) {
    const std::string_view rule = text_of(finding.rule).name;
    if (style.is_for_editor) {
        return for_editor(finding.story, name_of(finding.severity), rule);
    }
    const Colour colour = finding.severity == Severity::error ? Colour::red : Colour::yellow;
    return story_text(text("{}[{}]", name_of(finding.severity), rule), finding.story, "fix:", style, colour) +
           text("  more: abide explain {}\n\n", rule);
}

std::string findings_text(std::span<const Finding> findings, const Style& style) {
    std::string words;
    for (const Finding& finding : findings.first(std::min(findings.size(), most_findings_told))) {
        words += finding_text(finding, style);
    }
    return words;
}

std::string omitted_findings_text(std::size_t findings) {
    if (findings <= most_findings_told) {
        return {};
    }
    return text("abide: and {}, not shown; --json, --sarif and --junit keep them all\n\n",
                counted(findings - most_findings_told, "more finding"));
}

std::string error_text(const Error& error, const Style& style) {
    return text("{}{} {}\n  {} {}\n", harmless(error.tool_output()), style.paint(Colour::red, "abide:"),
                harmless(error.what()), style.paint(Colour::green, "fix:"), harmless(error.advice()));
}

std::string last_moment_text(const RunResult& result, const Style& style) {
    const Ending& ending = result.ending;
    if (result.lost_output) {
        return story_text("note[lost output]", *result.lost_output, "fix:", style, Colour::yellow) + "\n";
    }
    // A closed pipe is how `| head` ends a program, and no shell mentions it.
    if (!result.last_moment || (ending.kind == Ending::Kind::signalled && ending.code == SIGPIPE)) {
        return {};
    }
    if (ending.kind == Ending::Kind::deadlock) {
        return deadlock_text(*result.last_moment, result.other_threads, style);
    }
    std::string title = limit_title(result);
    if (ending.kind == Ending::Kind::signalled) {
        title = text("{}[{}]", ending.from_outside ? "stopped" : "crash", signal_name(ending.code));
    }
    Story story = *result.last_moment;
    if (ending.fault && result.count(Severity::error) != 0) {
        story.fix = "the errors above; correct those first";
    }
    return story_text(title, story, "likely cause:", style, Colour::red) + "\n";
}

std::string childs_closing_text(const RunResult& result, const Style& style) {
    if (result.failure) {
        return error_text(*result.failure, style);
    }
    return result.ending.fault || result.ending.kind == Ending::Kind::deadlock ? last_moment_text(result, style) : "";
}

std::string closing_text(const RunResult& result, bool wants_summary, const Style& style) {
    std::string closing = omitted_findings_text(result.findings.size()) + last_moment_text(result, style);
    if (result.failure) {
        closing += error_text(*result.failure, style);
    }
    if (!result.guest_succeeded() && !result.unsupported.empty()) {
        closing += text("abide: the program failed, perhaps because abide does not support {}\n",
                        prose_list(result.unsupported));
    }
    const bool has_news = !result.findings.empty() || (!closing.empty() && !result.failure);
    return has_news || wants_summary ? closing + summary_text(result) : closing;
}

} // namespace abide
