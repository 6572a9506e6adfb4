#include "report/routine_text.hpp"

#include "report/text.hpp"
#include <algorithm>

namespace abide {
namespace {

std::string shell_word(const std::string& word) {
    const bool is_plain = !word.empty() && std::ranges::all_of(word, [](char letter) {
        return std::isalnum(static_cast<unsigned char>(letter)) != 0 ||
               std::string_view("-_./=:,+@%").find(letter) != std::string_view::npos;
    });
    return is_plain ? word : text("'{}'", replaced(word, "'", "'\\''"));
}

std::string shortened(const std::string& value) {
    constexpr std::size_t longest = 80;
    return value.size() <= longest ? value : text("{} ...", value.substr(0, longest));
}

std::string call_expression(const RoutineResult& result) {
    Words values = result.input.value_or(Words{});
    std::ranges::transform(values, values.begin(), shortened);
    return text("{}({})", result.name, join(values, ", "));
}

/// The findings, and what went wrong besides.
std::string trouble_text(const RoutineResult& result, const Style& style) {
    std::string words = findings_text(result.run.findings, style);
    const Ending& ending = result.run.ending;
    if (const auto& difference = result.difference; difference && result.verdict == Verdict::wrong_result) {
        words += text("{}{}\n  {} is {}, and {} gives {}\n\n", style.paint(Colour::red, "wrong result"),
                      style.paint(Colour::bold, ": " + call_expression(result)), harmless(difference->place),
                      harmless(shortened(difference->found)), harmless(result.reference),
                      harmless(shortened(difference->expected)));
    } else if (result.verdict == Verdict::did_not_return && ending.kind == Ending::Kind::exited) {
        words += text("{}{}\n\n", style.paint(Colour::red, "exit"),
                      style.paint(Colour::bold, text(": {} ends the program with status {}, and does not return",
                                                     call_expression(result), ending.code)));
    }
    return words;
}

std::vector<CoveredInstruction> unreached_in(const RoutineResult& result) {
    std::vector<CoveredInstruction> unreached = result.coverage.instructions;
    std::erase_if(unreached, [](const CoveredInstruction& each) { return each.was_reached; });
    return unreached;
}

bool continues_run(const CoveredInstruction& one, const CoveredInstruction& next) {
    if (next.location.address != one.location.address + instruction_size || next.location.file != one.location.file) {
        return false;
    }
    if (one.macro_lines.empty() || next.macro_lines.empty()) {
        return one.macro_lines.empty() && next.macro_lines.empty();
    }
    const MacroLine& line = one.macro_lines.front();
    const MacroLine& next_line = next.macro_lines.front();
    return one.location.line == next.location.line && line.macro == next_line.macro && line.line <= next_line.line;
}

/// "pow.s:14-16", or "dsp.S:3-4 (the macro clip, from dsp.S:20)".
std::string run_text(const CoveredInstruction& first, const CoveredInstruction& last) {
    const Location& start = first.location;
    if (!first.macro_lines.empty()) {
        const MacroLine& line = first.macro_lines.front();
        const std::uint32_t end = last.macro_lines.front().line;
        return text("{}:{}{} (the macro {}, from {})", line.file, line.line, end != line.line ? text("-{}", end) : "",
                    line.macro, start.brief());
    }
    const std::string end = start.line != 0 ? text("-{}", last.location.line)
                                            : text("..{:#x}", start.offset + (last.location.address - start.address));
    return start.brief() + (start.brief() != last.location.brief() ? end : "");
}

/// "pow.s:14-16 and pow.s:20".
std::string unreached_text(const std::vector<CoveredInstruction>& unreached, std::size_t most) {
    Words runs;
    for (auto first = unreached.begin(); first != unreached.end();) {
        auto last = std::adjacent_find(first, unreached.end(), std::not_fn(continues_run));
        last = last == unreached.end() ? std::prev(last) : last;
        if (const std::string run = run_text(*first, *last); std::ranges::count(runs, run) == 0) {
            runs.push_back(run);
        }
        first = std::next(last);
    }
    if (runs.size() > most) {
        runs[most] = counted(runs.size() - most, "more place");
        runs.resize(most + 1);
    }
    return prose_list(runs);
}

std::string comparison_text(const RoutineResult& result) {
    if (result.reference.empty()) {
        return "results not compared, for want of a --reference";
    }
    if (result.has_uncompared_memory) {
        return text("compared with {} only in part", harmless(result.reference));
    }
    return "all like the reference " + harmless(result.reference);
}

constexpr std::string_view uncompared_note =
    "the pointers that it gives back are valid, but what they point to was not compared: its size is unknown\n";

constexpr std::string_view lost_secrets_note = "it calls the C library, through which secrets are not followed";

std::string secrets_text(const RoutineResult& result) {
    return result.has_lost_secrets ? std::string(lost_secrets_note)
                                   : text("no branch, address or division depends on {}", join(result.secrets, " or "));
}

/// "128, 256 and 512 bits".
std::string vector_lengths_text(std::vector<unsigned> lengths) {
    std::ranges::sort(lengths);
    Words numbers;
    std::ranges::transform(lengths, std::back_inserter(numbers), [](unsigned bits) { return std::to_string(bits); });
    return prose_list(numbers) + " bits";
}

/// Empty unless the routine uses SVE.
std::string failing_length_text(const RoutineResult& result) {
    return result.vector_lengths.empty() ? ""
                                         : ", with vectors of " + vector_lengths_text({result.vector_lengths.back()});
}

std::string passed_text(const RoutineResult& result, const Style& style) {
    std::string words = text("{} {}: {}, {} (--seed {})\n", style.paint(Colour::green, "passed"), harmless(result.name),
                             counted(result.calls, "call"), comparison_text(result), result.run.seed);
    if (result.has_uncompared_memory) {
        words += text("  {}", uncompared_note);
    }
    if (!result.vector_lengths.empty()) {
        words += text("  with vectors of {}\n", vector_lengths_text(result.vector_lengths));
    }
    if (result.set_aside != result.too_slow) {
        words += text("  set aside {} on which the reference itself crashes\n",
                      counted(result.set_aside - result.too_slow, "input"));
    }
    if (const auto& smallest = result.smallest_too_slow) {
        words += text("  set aside {} on which the reference loops or is too slow, the smallest ({}); to compare "
                      "more, raise --max-instructions\n",
                      counted(result.too_slow, "input"), harmless(shortened(join(*smallest, ", "))));
    }
    if (!result.secrets.empty()) {
        words += text("  {}\n", harmless(secrets_text(result)));
    }
    if (const std::vector<CoveredInstruction> unreached = unreached_in(result); !unreached.empty()) {
        words += text("  no input reached {} of its {}: {}\n", unreached.size(),
                      counted(result.coverage.size, "instruction"), harmless(unreached_text(unreached, 12)));
    } else if (result.coverage.size != 0) {
        words += text("  every instruction was reached\n");
    }
    for (const AllowedCount& allowed : result.run.allowed) {
        words += text("  allowed by {}: {}\n", harmless(allowed.allowance), allowed.findings);
    }
    return words;
}

/// The last column of the table.
std::string remark_on(const RoutineResult& result) {
    if (result.run.ending.from_outside) {
        return "interrupted, like all those after it";
    }
    if (const auto& failure = result.run.failure) {
        const std::string cause = failure->what();
        const std::string own_name = result.name + ": ";
        return text("{}{}", cause.substr(cause.starts_with(own_name) ? own_name.size() : 0),
                    result.is_skipped ? "" : "; " + failure->advice());
    }
    if (result.verdict == Verdict::finding) {
        const Finding& error = *std::ranges::find(result.run.findings, Severity::error, &Finding::severity);
        return text("{} at {}{}", text_of(error.rule).name, error.story.location.brief(), failing_length_text(result));
    }
    if (result.verdict != Verdict::passed) {
        return (result.difference ? text("wrong result in {}", result.difference->place) : "it did not return") +
               failing_length_text(result);
    }
    Words remarks{result.reference.empty()
                      ? "no reference"
                      : text("{} {}", result.has_uncompared_memory ? "in part like" : "like", result.reference)};
    if (!result.secrets.empty()) {
        remarks.push_back(secrets_text(result));
    }
    if (!result.vector_lengths.empty()) {
        remarks.push_back("vectors of " + vector_lengths_text(result.vector_lengths));
    }
    if (result.set_aside != 0) {
        remarks.push_back(text("set aside {} on which the reference fails", counted(result.set_aside, "input")));
    }
    for (const AllowedCount& allowed : result.run.allowed) {
        if (allowed.findings != 0) {
            remarks.push_back("allowed " + allowed.allowance);
        }
    }
    if (const std::vector<CoveredInstruction> unreached = unreached_in(result); !unreached.empty()) {
        remarks.push_back("never reached " + unreached_text(unreached, 3));
    }
    return join(remarks, "; ");
}

} // namespace

std::string details_text(const RoutineResult& result, const Words& command, const Style& style) {
    if (result.verdict == Verdict::passed || result.verdict == Verdict::not_tested) {
        return findings_text(result.run.findings, style);
    }
    return verify_text(result, command, style) + "\n";
}

std::string verdict_table(std::span<const RoutineResult> results, const Style& style) {
    const std::string title = "Routine";
    std::size_t width = title.size();
    for (const RoutineResult& result : results) {
        width = std::max(width, result.name.size());
    }
    std::string table = style.paint(Colour::bold, text("{:<{}}  Verdict       Calls  Reached", title, width)) + "\n";
    const std::array<std::pair<std::string_view, Colour>, 3> kinds{
        {{"passed", Colour::green}, {"not tested", Colour::yellow}, {"FAILED", Colour::red}}};
    std::array<std::size_t, 3> counts{};
    // What needs attention comes last, where it stays on the screen.
    for (std::size_t kind = 0; kind < kinds.size(); ++kind) {
        for (const RoutineResult& result : results) {
            const std::size_t unless_passed =
                result.verdict == Verdict::not_tested || result.run.ending.from_outside ? 1 : 2;
            if ((result.verdict == Verdict::passed ? 0 : unless_passed) != kind) {
                continue;
            }
            ++counts.at(kind);
            const std::uint64_t size = kind == 0 ? result.coverage.size : 0;
            table += text("{:<{}}  {}  {:>7}  {:>7}  {}\n", harmless(result.name), width,
                          style.paint(kinds.at(kind).second, text("{:<10}", kinds.at(kind).first)),
                          kind != 1 ? std::to_string(result.calls) : "",
                          size != 0 ? text("{}%", 100 * (size - unreached_in(result).size()) / size) : "",
                          harmless(remark_on(result)));
        }
    }
    return table + text("abide: {} passed, {} failed and {} not tested (--seed {})\n", counts[0], counts[2], counts[1],
                        results.front().run.seed);
}

std::string_view name_of(Verdict verdict) {
    return std::array{"passed", "finding", "wrong-result", "did-not-return", "not-tested"}.at(
        static_cast<std::size_t>(verdict));
}

std::string command_to_repeat(const RoutineResult& result, const Words& command) {
    if (!result.input || result.verdict == Verdict::passed || command.empty()) {
        return {};
    }
    Words words = command + (result.cpu.empty() ? Words{} : Words{"--cpu", result.cpu}) +
                  Words{"--seed", std::to_string(result.input_seed)};
    std::ranges::replace(words, routine_placeholder, result.name);
    words = result.input->empty() ? words : words + Words{"--"} + *result.input;
    std::ranges::transform(words, words.begin(), shell_word);
    return join(words, " ");
}

std::string call_output(const RoutineResult& result) {
    std::string output = result.result.empty() ? "" : result.result + "\n";
    for (const auto& [name, contents] : result.changed_buffers) {
        output += text("{} = {}\n", name, contents);
    }
    return output;
}

std::string call_text(const RoutineResult& result, bool wants_summary, const Style& style) {
    const bool compared_in_part = result.verdict == Verdict::passed && result.has_uncompared_memory;
    return trouble_text(result, style) + (compared_in_part ? text("abide: {}", uncompared_note) : "") +
           (result.has_lost_secrets ? text("abide: {}\n", lost_secrets_note) : "") +
           closing_text(result.run, wants_summary, style);
}

std::string verify_text(const RoutineResult& result, const Words& command, const Style& style) {
    if (result.run.failure) {
        return error_text(*result.run.failure, style);
    }
    std::string trouble = trouble_text(result, style) + omitted_findings_text(result.run.findings.size()) +
                          last_moment_text(result.run, style);
    if (result.verdict == Verdict::passed) {
        return trouble + passed_text(result, style);
    }
    if (result.run.ending.from_outside) {
        return trouble;
    }
    const bool may_be_slow =
        result.verdict == Verdict::did_not_return && result.run.ending.kind == Ending::Kind::limit_reached;
    return text(
        "{}{} {}: at call {}{} (--seed {})\n  {}: {}\n{}{}{}", trouble, style.paint(Colour::red, "FAILED"),
        harmless(result.name), result.calls, failing_length_text(result), result.run.seed,
        result.depends_on_earlier_calls ? "the input, which fails only after the earlier calls"
                                        : "the smallest input found",
        harmless(call_expression(result)),
        may_be_slow ? "  if it is only slow on such an input, limit the inputs with --arg NAME=LO..HI\n" : "",
        result.run.unsupported.empty() ? "" : text("  abide does not support {}\n", prose_list(result.run.unsupported)),
        command.empty() ? "" : text("  to repeat it: {}\n", harmless(command_to_repeat(result, command))));
}

} // namespace abide
