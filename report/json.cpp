#include "report/json.hpp"

#include "emulator/host_signals.hpp"
#include "report/text.hpp"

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

Json story_json(const Story& story) {
    Json json = location_json(story.location);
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
    }
    if (result.last_moment) {
        json.update(story_json(*result.last_moment));
    }
    return json;
}

} // namespace

std::string json_report(const RunResult& result) {
    Json json{{"version", 1},
              {"seed", result.seed},
              {"findings", Json::array()},
              {"outcome", outcome_json(result)},
              {"checked", nullptr},
              {"allowed", Json::array()},
              {"unsupported", result.unsupported}};
    for (const Finding& finding : result.findings) {
        json["findings"].push_back(finding_json(finding));
    }
    if (const auto& coverage = result.coverage) {
        json["checked"] = {{"calls", coverage->checked_calls},
                           {"routines", coverage->checked_routines},
                           {"routines_at_every_instruction", coverage->instruction_checked_routines},
                           {"private_calls", coverage->private_calls}};
    }
    for (const AllowedCount& allowed : result.allowed) {
        json["allowed"].push_back({{"allowance", allowed.allowance}, {"findings", allowed.findings}});
    }
    return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

} // namespace abide
