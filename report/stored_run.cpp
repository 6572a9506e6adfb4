#include "report/stored_run.hpp"

#include "emulator/host_signals.hpp"
#include "report/routine_text.hpp"
#include "report/text.hpp"

#include <nlohmann/json.hpp>

namespace abide {
namespace {

using nlohmann::json;

/// Empty for a member that is null or absent.
std::string string_in(const json& object, const char* name) {
    const auto found = object.find(name);
    return found != object.end() && !found->is_null() ? found->get<std::string>() : "";
}

Address address_in(const json& object, const char* name) {
    return {std::strtoull(string_in(object, name).c_str(), nullptr, 16)};
}

/// The value of an enumeration that has this name, or else its first.
template <typename Enumeration>
Enumeration named(const std::string& name, Enumeration last) {
    auto value = last;
    while (value != Enumeration{} && name_of(value) != name) {
        value = static_cast<Enumeration>(static_cast<int>(value) - 1);
    }
    return value;
}

Location read_location(const json& place, const char* function_member) {
    return {.address = address_in(place, "address"),
            .unslid = address_in(place, "unslid_address"),
            .image = string_in(place, "image"),
            .function = string_in(place, function_member),
            .file = string_in(place, "file"),
            .line = place.at("line").is_null() ? 0 : place.at("line").get<std::uint32_t>(),
            .instruction = string_in(place, "instruction")};
}

Story read_story(const json& stored, const char* function_member = "function") {
    Story story{.message = stored.at("message"),
                .location = read_location(stored, function_member),
                .label = string_in(stored, "label"),
                .notes = stored.at("notes"),
                .fix = string_in(stored, "fix")};
    for (const json& caller : stored.at("callers")) {
        story.calls.callers.push_back({read_location(caller, "function"), caller.at("repeats")});
    }
    return story;
}

void read_outcome(const json& outcome, RunResult& run) {
    const std::string kind = outcome.is_null() ? "exit" : outcome.at("kind");
    if (kind == "exit") {
        run.ending.code = outcome.is_null() ? 0 : outcome.at("status").get<int>();
    } else if (kind == "failure") {
        run.failure = Error(run.program, outcome.at("message"), "see the run's own output");
    } else if (kind == "signal") {
        run.ending = {.kind = Ending::Kind::signalled, .code = SIGRTMAX};
        while (run.ending.code > 1 && signal_name(run.ending.code) != string_in(outcome, "signal")) {
            --run.ending.code;
        }
    } else if (kind == "limit") {
        run.ending = {.kind = Ending::Kind::limit_reached, .limit = named(outcome.at("limit"), Limit::memory)};
    } else {
        run.ending.kind = kind == "deadlock" ? Ending::Kind::deadlock : Ending::Kind::halted_by_observer;
    }
    if (run.ending.is_abrupt() && outcome.contains("callers")) {
        run.last_moment = read_story(outcome);
    }
}

RoutineResult read_routine(const json& stored, const RunResult& whole) {
    RoutineResult routine{.name = stored.at("name"),
                          .reference = string_in(stored, "reference"),
                          .verdict = named(stored.at("verdict"), Verdict::not_tested),
                          .run = {.program = stored.at("name"), .seed = whole.seed},
                          .calls = stored.at("calls"),
                          .has_uncompared_memory = stored.value("uncompared_memory", false),
                          .is_skipped = stored.value("skipped", false)};
    read_outcome(stored.at("outcome"), routine.run);
    std::ranges::copy_if(whole.findings, std::back_inserter(routine.run.findings),
                         [&](const Finding& finding) { return finding.function == routine.name; });
    if (const json& input = stored.at("input"); !input.is_null()) {
        routine.input = input.get<Words>();
    }
    if (const json& difference = stored.at("difference"); !difference.is_null()) {
        routine.difference = {difference.at("place"), difference.at("found"), difference.at("expected")};
    }
    return routine;
}

} // namespace

bool is_stored_run(const Path& file) {
    return json::parse(read_text(file), nullptr, false).contains("findings");
}

StoredRun read_stored_run(const Path& file) try {
    const json report = json::parse(read_text(file));
    if (report.at("version") != 1) {
        throw Error(file, "was written by a later release of abide", "merge with that release");
    }
    // A report in a folder is named PROGRAM.NUMBER.json.
    const std::string program = string_in(report, "program");
    StoredRun stored{{.program = program.empty() ? file.stem().stem().native() : program,
                      .arguments = report.value("arguments", Words{}),
                      .seed = report.at("seed"),
                      .coverage = report.at("checked").is_null() ? std::nullopt : std::optional(Coverage{})}};
    for (const json& finding : report.at("findings")) {
        stored.run.findings.push_back({rule_named(finding.at("rule").get<std::string>(), file.native()).rule,
                                       named(finding.at("severity"), Severity::note), string_in(finding, "function"),
                                       read_story(finding, "symbol")});
    }
    read_outcome(report.at("outcome"), stored.run);
    // The routines of `abide check` have no result beyond its findings.
    const bool was_run = report.value("command", "") != "check";
    for (const json& routine : was_run ? report.value("routines", json::array()) : json::array()) {
        stored.routines.push_back(read_routine(routine, stored.run));
    }
    return stored;
} catch (const json::exception& error) {
    throw Error(file, text("is not the JSON report of a run ({})", error.what()), "move it out of the folder");
}

} // namespace abide
