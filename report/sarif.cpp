#include "report/sarif.hpp"

#include "report/text.hpp"
#include "support/error.hpp"

#include <nlohmann/json.hpp>
#include <set>

namespace abide {
namespace {

using Sarif = nlohmann::ordered_json;

std::string uri_of(std::string_view path) {
    std::string uri = path.starts_with('/') ? "file://" : "";
    for (const char each : path) {
        const auto byte = static_cast<unsigned char>(each);
        uri += std::isalnum(byte) != 0 || std::string_view("/-._~").find(each) != std::string_view::npos
                   ? std::string(1, each)
                   : text("%{:02X}", byte);
    }
    return uri;
}

Sarif sarif_location(const Location& place) {
    Sarif location = Sarif::object();
    if (place.line != 0) {
        location["physicalLocation"] = {{"artifactLocation", {{"uri", uri_of(place.file)}}},
                                        {"region", {{"startLine", place.line}}}};
    } else if (!place.image.empty()) {
        location["physicalLocation"] = {{"artifactLocation", {{"uri", uri_of(place.image)}}},
                                        {"region", {{"startLine", 1}}},
                                        {"address", {{"absoluteAddress", place.unslid.value}}}};
    }
    if (!place.function.empty()) {
        location["logicalLocations"] = {{{"name", place.function}, {"kind", "function"}}};
    }
    return location;
}

/// GitHub refuses a result that has no file. Generated code has none, and is shown at the call that led to it.
Sarif primary_location(const Story& story, const std::string& program) {
    if (!story.location.image.empty()) {
        return sarif_location(story.location);
    }
    const auto& callers = story.calls.callers;
    const auto caller = std::ranges::find_if(callers, [](const Caller& each) { return !each.site.image.empty(); });
    return sarif_location(caller != callers.end() ? caller->site
                                                  : Location{.unslid = story.location.address, .image = program});
}

Sarif sarif_result(const Finding& finding, const std::string& fingerprint, const std::string& program) {
    const Story& story = finding.story;
    std::vector<std::string> lines{story.message, story.label};
    lines.insert(lines.end(), story.notes.begin(), story.notes.end());
    lines.push_back(story.fix.empty() ? "" : "fix: " + story.fix);
    std::erase(lines, "");
    Sarif frames = {{{"location", sarif_location(story.location)}}};
    for (const Caller& caller : story.calls.callers) {
        frames.push_back({{"location", sarif_location(caller.site)}});
    }
    return {{"ruleId", text_of(finding.rule).name},
            {"ruleIndex", &text_of(finding.rule) - all_rules().data()},
            {"level", name_of(finding.severity)},
            {"message", {{"text", replaced(replaced(join(lines, "\n"), "[", "\\["), "]", "\\]")}}},
            {"locations", Sarif::array({primary_location(story, program)})},
            {"stacks", {{{"frames", frames}}}},
            {"partialFingerprints", {{"abideInstruction/v1", fingerprint}}}};
}

} // namespace

std::string fingerprint_of(const Finding& finding) {
    const Location& place = finding.story.location;
    return stable_hash(text("{}\n{}\n{}\n{}\n{}", text_of(finding.rule).name, finding.function, place.function,
                            Path(place.file).filename(), place.instruction.substr(0, place.instruction.find('#'))));
}

std::string sarif_report(std::span<const Finding> findings, const std::string& program, std::string_view version) {
    Sarif rules = Sarif::array();
    for (const RuleText& rule : all_rules()) {
        rules.push_back({{"id", rule.name},
                         {"shortDescription", {{"text", rule.summary}}},
                         {"fullDescription", {{"text", rule.reason}}},
                         {"help", {{"text", text("Run `abide explain {}`.", rule.name)}}}});
    }
    Sarif results = Sarif::array();
    std::map<std::string, int> uses;
    for (const Finding& finding : findings) {
        const std::string fingerprint = fingerprint_of(finding);
        results.push_back(sarif_result(finding, text("{}:{}", fingerprint, ++uses[fingerprint]), program));
    }
    const Sarif run{{"tool", {{"driver", {{"name", "abide"}, {"version", version}, {"rules", rules}}}}},
                    {"results", results}};
    const Sarif log{
        {"$schema", "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"},
        {"version", "2.1.0"},
        {"runs", Sarif::array({run})}};
    return log.dump(2, ' ', false, Sarif::error_handler_t::replace) + '\n';
}

struct SarifJoiner::Parts {
    Sarif log;
    std::set<std::string> places;
    std::map<std::string, int> uses;
};

SarifJoiner::SarifJoiner(std::string_view version)
    : parts_(std::make_unique<Parts>(Sarif::parse(sarif_report({}, "", version)))) {}

SarifJoiner::~SarifJoiner() = default;

void SarifJoiner::add(std::string_view report, const Path& file) try {
    const Sarif log = Sarif::parse(report);
    for (const Sarif& run : log.at("runs")) {
        if (run.at("tool").at("driver").at("name") != "abide") {
            throw Error(file, "was not written by abide", "move it out of the folder");
        }
        for (Sarif result : run.at("results")) {
            const RuleText& rule = rule_named(result.at("ruleId").get<std::string>(), file.native());
            result["ruleIndex"] = &rule - all_rules().data();
            // A stored report may lack the file for generated code, and the line for code with no source.
            Sarif& place = result.at("locations").at(0)["physicalLocation"];
            place = place.is_null() ? sarif_location({.image = file.stem().stem()})["physicalLocation"] : place;
            place.emplace("region", Sarif{{"startLine", 1}});
            Sarif& fingerprint = result.at("partialFingerprints").at("abideInstruction/v1");
            const std::string hash = fingerprint.get<std::string>().substr(0, fingerprint.get<std::string>().find(':'));
            if (parts_->places.insert(text("{} {} {}", hash, result.at("level").dump(), place.dump())).second) {
                fingerprint = text("{}:{}", hash, ++parts_->uses[hash]);
                parts_->log["runs"][0]["results"].push_back(std::move(result));
            }
        }
    }
} catch (const Sarif::exception& error) {
    throw Error(file, text("is not a SARIF report of abide's ({})", error.what()), "move it out of the folder");
}

std::string SarifJoiner::joined() const {
    return parts_->log.dump(2, ' ', false, Sarif::error_handler_t::replace) + '\n';
}

} // namespace abide
