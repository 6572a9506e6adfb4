#include "report/json.hpp"

#include "emulator/host_signals.hpp"
#include "report/routine_text.hpp"
#include "report/text.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace abide {
namespace {

using Json = nlohmann::ordered_json;

Json or_null(const std::string& words) {
    return words.empty() ? Json() : Json(words);
}

/// Addresses are strings, since many readers keep only 53 bits of a number.
Json location_json(const Location& location) {
    return {{"function", or_null(location.function)},
            {"file", or_null(location.file)},
            {"line", location.line != 0 ? Json(location.line) : Json()},
            {"image", or_null(location.image)},
            {"address", text("{}", location.address)},
            {"unslid_address", text("{}", location.unslid)},
            {"instruction", or_null(location.instruction)}};
}

Json macro_lines_json(const MacroLines& lines) {
    Json json = Json::array();
    for (const MacroLine& line : lines) {
        json.push_back({{"macro", line.macro}, {"file", line.file}, {"line", line.line}});
    }
    return json;
}

Json story_json(const Story& story) {
    Json json = location_json(story.location);
    json["macro_lines"] = macro_lines_json(story.macro_lines);
    json["message"] = story.message;
    json["label"] = or_null(story.label);
    json["notes"] = story.notes;
    json["fix"] = or_null(story.fix);
    json["callers"] = Json::array();
    for (const Caller& caller : story.calls.callers) {
        json["callers"].emplace_back(location_json(caller.site))["repeats"] = caller.repeats;
    }
    return json;
}

Json finding_json(const Finding& finding) {
    Json json{{"rule", text_of(finding.rule).name}, {"severity", name_of(finding.severity)}};
    json.update(story_json(finding.story));
    json["symbol"] = json["function"];
    json["function"] = or_null(finding.function);
    return json;
}

Json outcome_json(const RunResult& result) {
    const Ending& ending = result.ending;
    if (result.failure) {
        return {{"kind", "failure"}, {"message", result.failure->what()}};
    }
    Json json{{"kind", "finding"}};
    if (ending.kind == Ending::Kind::exited) {
        json = {{"kind", "exit"}, {"status", ending.code}};
    } else if (ending.kind == Ending::Kind::signalled) {
        json = {{"kind", "signal"}, {"signal", signal_name(ending.code)}};
    } else if (ending.kind == Ending::Kind::limit_reached) {
        json = {{"kind", "limit"}, {"limit", name_of(ending.limit)}};
    } else if (ending.kind == Ending::Kind::deadlock) {
        json = {{"kind", "deadlock"}, {"other_threads", Json::array()}};
        std::ranges::transform(result.other_threads, std::back_inserter(json["other_threads"]), story_json);
    }
    if (result.fatal_finding) {
        json["rule"] = text_of(result.fatal_finding->rule).name;
        json.update(story_json(result.fatal_finding->story));
    }
    if (result.last_moment) {
        json.update(story_json(*result.last_moment));
    }
    return json;
}

Json run_json(const RunResult& result) {
    Json json{{"version", 1},        {"program", or_null(result.program)}, {"arguments", result.arguments},
              {"seed", result.seed}, {"findings", Json::array()},          {"outcome", outcome_json(result)},
              {"checked", nullptr},  {"allowed", Json::array()},           {"unsupported", result.unsupported}};
    for (const Finding& finding : result.findings) {
        json["findings"].push_back(finding_json(finding));
    }
    if (const auto& coverage = result.coverage) {
        json["checked"] = {{"calls", coverage->checked_calls},
                           {"routines", coverage->checked_routines},
                           {"routines_at_every_instruction", coverage->instruction_checked_routines},
                           {"private_calls", coverage->private_calls},
                           {"unknown_instructions", 0}};
    }
    for (const AllowedCount& allowed : result.allowed) {
        json["allowed"].push_back({{"allowance", allowed.allowance}, {"findings", allowed.findings}});
    }
    return json;
}

Json routine_json(const RoutineResult& result, const Words& command) {
    // After a failure the search has stopped early, so what it has not reached means nothing.
    const RoutineCoverage coverage = result.verdict == Verdict::passed ? result.coverage : RoutineCoverage{};
    Json json{{"name", result.name},
              {"verdict", name_of(result.verdict)},
              {"reference", or_null(result.reference)},
              {"calls", result.calls},
              {"set_aside", result.set_aside},
              {"too_slow", result.too_slow},
              {"uncompared_memory", result.has_uncompared_memory},
              {"input", result.input ? Json(*result.input) : Json()},
              {"command", or_null(command_to_repeat(result, command))},
              {"result", or_null(result.result)},
              {"changed", Json::object()},
              {"difference", nullptr},
              {"outcome", result.verdict == Verdict::passed || result.verdict == Verdict::wrong_result
                              ? Json()
                              : outcome_json(result.run)},
              {"skipped", result.is_skipped},
              {"secrets", result.secrets},
              {"secrets_lost_in_library", result.has_lost_secrets},
              {"vector_lengths", result.vector_lengths},
              {"instructions", coverage.size},
              {"unreached", Json::array()}};
    for (const auto& [name, contents] : result.changed_buffers) {
        json["changed"][name] = contents;
    }
    if (const auto& difference = result.difference) {
        json["difference"] = {
            {"place", difference->place}, {"found", difference->found}, {"expected", difference->expected}};
    }
    for (const auto& [location, was_reached, macro_lines] : coverage.instructions) {
        if (!was_reached) {
            json["unreached"].emplace_back(location_json(location))["macro_lines"] = macro_lines_json(macro_lines);
        }
    }
    return json;
}

std::string dumped(const Json& json) {
    return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

} // namespace

std::string as_unicode(const std::string& words) {
    return Json::parse(dumped(words));
}

std::string json_report(const RunResult& result) {
    return dumped(run_json(result));
}

std::string json_report(const std::vector<RoutineResult>& results, const Words& command) {
    const auto failed = std::ranges::find_if(
        results, [](const RoutineResult& each) { return each.verdict != Verdict::passed && !each.is_skipped; });
    RunResult whole = (failed != results.end() ? *failed : results.front()).run;
    whole.findings.clear();
    Json routines = Json::array();
    for (const RoutineResult& result : results) {
        whole.findings.insert(whole.findings.end(), result.run.findings.begin(), result.run.findings.end());
        routines.push_back(routine_json(result, command));
    }
    Json json = run_json(whole);
    json["routines"] = routines;
    return dumped(json);
}

} // namespace abide
