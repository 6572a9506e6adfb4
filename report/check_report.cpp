#include "report/check_report.hpp"

#include "report/json.hpp"
#include "report/sarif.hpp"
#include "report/stored_run.hpp"
#include "report/text.hpp"

#include <nlohmann/json.hpp>

namespace abide {
namespace {

std::string_view name_of_verdict(StaticVerdict verdict) {
    return std::array{"proved", "broken", "unknown"}.at(static_cast<std::size_t>(verdict));
}

/// `describe` gives nothing for a routine that does not belong in the list.
std::string list_of_routines(const LibraryCheck& check, const std::string& title, bool lists_all,
                             const std::function<std::string(const CheckedRoutine&)>& describe) {
    constexpr std::size_t most_named = 10;
    std::string lines;
    std::size_t count = 0;
    for (const CheckedRoutine& routine : check.routines) {
        if (const std::string words = describe(routine); !words.empty() && (++count <= most_named || lists_all)) {
            lines += text("  {}: {}\n", harmless(demangled(routine.name)), harmless(words));
        }
    }
    if (count > most_named && !lists_all) {
        lines += text("  and {} more; --summary and --json list them all\n", count - most_named);
    }
    return count != 0 ? text("{}\n{}", title, lines) : "";
}

} // namespace

std::string check_closing_text(const LibraryCheck& check, std::string_view cpu, bool lists_all, const Style& style) {
    const auto count = [&](StaticVerdict verdict) {
        return static_cast<std::uint64_t>(std::ranges::count(check.routines, verdict, &CheckedRoutine::verdict));
    };
    std::string closing = omitted_findings_text(check.findings.size());
    closing += list_of_routines(check, style.paint(Colour::yellow, "unknown:"), lists_all,
                                [](const CheckedRoutine& routine) { return routine.reason; });
    closing +=
        list_of_routines(check, style.paint(Colour::yellow, text("with instructions that {} lacks:", cpu)), lists_all,
                         [](const CheckedRoutine& routine) { return prose_list(routine.missing_extensions); });
    std::vector<std::string> others;
    for (const StaticVerdict verdict : {StaticVerdict::broken, StaticVerdict::unknown}) {
        if (count(verdict) != 0) {
            others.push_back(text("{} {}", count(verdict), name_of_verdict(verdict)));
        }
    }
    for (const Severity severity : {Severity::error, Severity::warning}) {
        if (const auto found = std::ranges::count(check.findings, severity, &Finding::severity); found != 0) {
            others.push_back(counted(static_cast<std::uint64_t>(found), name_of(severity)));
        }
    }
    closing += text("abide: proved {} of {}{}{}\n", count(StaticVerdict::proved),
                    counted(check.routines.size(), "routine"), others.empty() ? "" : "; ", join(others, ", "));
    for (const AllowedCount& allowed : check.allowed) {
        closing += text("  allowed by {}: {}\n", harmless(allowed.allowance), allowed.findings);
    }
    return closing + (check.in_baseline != 0 ? text("  in the baseline: {}\n", check.in_baseline) : "");
}

RunResult as_run(const LibraryCheck& check, const std::string& subject) {
    return {.program = subject,
            .findings = check.findings,
            .allowed = check.allowed,
            .coverage = Coverage{.checked_routines = check.routines.size()}};
}

std::string check_json(const LibraryCheck& check, const std::string& subject) {
    auto json = nlohmann::ordered_json::parse(json_report(as_run(check, subject)));
    json["command"] = "check";
    json["in_baseline"] = check.in_baseline;
    auto& routines = json["routines"] = nlohmann::ordered_json::array();
    for (const CheckedRoutine& routine : check.routines) {
        auto& entry = routines.emplace_back();
        entry["name"] = routine.name;
        entry["verdict"] = name_of_verdict(routine.verdict);
        entry["reason"] = routine.reason.empty() ? nlohmann::ordered_json() : nlohmann::ordered_json(routine.reason);
        entry["image"] = routine.file;
        entry["address"] =
            routine.address ? nlohmann::ordered_json(text("{}", routine.address)) : nlohmann::ordered_json();
        entry["hand_written"] = routine.is_hand_written;
        entry["missing_extensions"] = routine.missing_extensions;
    }
    return json.dump(2, ' ', false, nlohmann::ordered_json::error_handler_t::replace) + '\n';
}

void apply_baseline(LibraryCheck& check, const Path& report) {
    const StoredRun earlier = read_stored_run(report);
    std::map<std::string, int> known;
    for (const Finding& finding : earlier.run.findings) {
        ++known[fingerprint_of(finding)];
    }
    check.in_baseline =
        std::erase_if(check.findings, [&](const Finding& finding) { return known[fingerprint_of(finding)]-- > 0; });
}

} // namespace abide
