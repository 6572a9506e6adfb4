#include "report/sarif.hpp"

#include "report/text.hpp"

#include <nlohmann/json.hpp>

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
                                        {"address", {{"absoluteAddress", place.unslid.value}}}};
    }
    if (!place.function.empty()) {
        location["logicalLocations"] = {{{"name", place.function}, {"kind", "function"}}};
    }
    return location;
}

/// Holds no line and no address, so it outlives edits elsewhere, another link and another seed.
std::string fingerprint_of(const Finding& finding) {
    const Location& place = finding.story.location;
    return stable_hash(text("{}\n{}\n{}\n{}\n{}", text_of(finding.rule).name, finding.function, place.function,
                            Path(place.file).filename(), place.instruction.substr(0, place.instruction.find('#'))));
}

Sarif sarif_result(const Finding& finding, const std::string& fingerprint) {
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
            {"locations", Sarif::array({sarif_location(story.location)})},
            {"stacks", {{{"frames", frames}}}},
            {"partialFingerprints", {{"abideInstruction/v1", fingerprint}}}};
}

} // namespace

std::string sarif_report(std::span<const Finding> findings, std::string_view version) {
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
        results.push_back(sarif_result(finding, text("{}:{}", fingerprint, ++uses[fingerprint])));
    }
    const Sarif run{{"tool", {{"driver", {{"name", "abide"}, {"version", version}, {"rules", rules}}}}},
                    {"results", results}};
    const Sarif log{
        {"$schema", "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"},
        {"version", "2.1.0"},
        {"runs", Sarif::array({run})}};
    return log.dump(2, ' ', false, Sarif::error_handler_t::replace) + '\n';
}

} // namespace abide
