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

/// "pow.s:14-16 and pow.s:20".
std::string unreached_text(const std::vector<Location>& unreached) {
    constexpr std::size_t most = 12;
    Words runs;
    for (auto first = unreached.begin(); first != unreached.end();) {
        auto last = std::adjacent_find(first, unreached.end(), [](const Location& one, const Location& next) {
            return next.address != one.address + instruction_size || next.file != one.file;
        });
        last = last == unreached.end() ? std::prev(last) : last;
        const std::string end = first->line != 0 ? text("-{}", last->line)
                                                 : text("..{:#x}", first->offset + (last->address - first->address));
        if (const std::string run = first->brief() + (first->brief() != last->brief() ? end : "");
            std::ranges::count(runs, run) == 0) {
            runs.push_back(run);
        }
        first = std::next(last);
    }
    if (runs.size() > most) {
        runs[most] = text("{} more places", runs.size() - most);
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

std::string passed_text(const RoutineResult& result, const Style& style) {
    std::string words = text("{} {}: {}, {} (--seed {})\n", style.paint(Colour::green, "passed"), harmless(result.name),
                             counted(result.calls, "call"), comparison_text(result), result.run.seed);
    if (result.has_uncompared_memory) {
        words += text("  {}", uncompared_note);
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
    if (!result.unreached.empty()) {
        words += text("  no input reached {} of its {}: {}\n", result.unreached.size(),
                      counted(result.instructions, "instruction"), harmless(unreached_text(result.unreached)));
    } else if (result.instructions != 0) {
        words += text("  every instruction was reached\n");
    }
    for (const AllowedCount& allowed : result.run.allowed) {
        words += text("  allowed by {}: {}\n", harmless(allowed.allowance), allowed.findings);
    }
    return words;
}

} // namespace

std::string_view name_of(Verdict verdict) {
    return std::array{"passed", "finding", "wrong-result", "did-not-return", "not-tested"}.at(
        static_cast<std::size_t>(verdict));
}

std::string command_to_repeat(const RoutineResult& result, const Words& command) {
    if (!result.input || result.verdict == Verdict::passed || command.empty()) {
        return {};
    }
    Words words = command + Words{"--seed", std::to_string(result.input_seed)};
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
        "{}{} {}: at call {} (--seed {})\n  {}: {}\n{}{}{}", trouble, style.paint(Colour::red, "FAILED"),
        harmless(result.name), result.calls, result.run.seed,
        result.depends_on_earlier_calls ? "the input, which fails only after the earlier calls"
                                        : "the smallest input found",
        harmless(call_expression(result)),
        may_be_slow ? "  if it is only slow on such an input, limit the inputs with --arg NAME=LO..HI\n" : "",
        result.run.unsupported.empty() ? "" : text("  abide does not support {}\n", prose_list(result.run.unsupported)),
        command.empty() ? "" : text("  to repeat it: {}\n", harmless(command_to_repeat(result, command))));
}

} // namespace abide
