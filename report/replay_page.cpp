#include "report/replay_page.hpp"

#include "report/html.hpp"
#include "report/style.hpp"
#include "support/format.hpp"

#include <nlohmann/json.hpp>
#include <page_files.hpp>

namespace abide {
namespace {

using nlohmann::json;

/// No `<` is left in it that could end the element which holds it.
std::string as_data(const json& value) {
    return replaced(value.dump(-1, ' ', false, json::error_handler_t::replace), "<", "\\u003c");
}

json rare_parts(const Replay::Step& step) {
    json parts = json::object();
    for (const Replay::Region& region : step.regions) {
        parts["regions"].push_back(
            {{"name", region.name}, {"start", region.range.start.value}, {"end", region.range.end.value}});
    }
    for (const Replay::Call& call : step.calls) {
        parts["calls"].push_back({{"routine", call.routine}, {"sp", call.entry_sp.value}});
    }
    if (step.returns != 0) {
        parts["returns"] = step.returns;
    }
    if (!step.output.empty()) {
        parts["output"] = harmless(step.output);
    }
    return parts;
}

/// There are very many, so each is written straight out.
void add_step(const Replay::Step& step, std::optional<RegisterSet>& undefined, std::string& all) {
    constexpr unsigned flags_number = 64;
    all += text("[{},[", step.place ? std::int64_t{*step.place} : -1);
    for (const auto& [reg, value] : step.registers) {
        all += text("{}[{},\"{}\"]", all.back() == '[' ? "" : ",", reg == Register::nzcv ? flags_number : index_of(reg),
                    is_vector(reg) && value[1] != 0 ? text("{:x}{:016x}", value[1], value[0]) : text("{:x}", value[0]));
    }
    all += "],[";
    for (const auto& [address, value] : step.words) {
        all += text("{}[{},\"{:x}\"]", all.back() == '[' ? "" : ",", address.value, value);
    }
    json parts = rare_parts(step);
    if (std::exchange(undefined, step.undefined) != step.undefined) {
        std::uint64_t bits = 0;
        for (const Register reg : step.undefined) {
            bits |= std::uint64_t{1} << index_of(reg);
        }
        parts["undefined"] = text("{:x}", bits);
    }
    all += parts.empty() ? "]]" : text("],{}]", as_data(parts));
}

json event_json(const Replay::Event& event) {
    const Story& story = event.story;
    return {{"title", event.title},
            {"isError", event.is_error},
            {"message", story.message},
            {"label", story.label},
            {"notes", story.notes},
            {"fix", story.fix},
            {"where", story.location.brief()},
            {"step", event.step},
            {"cause", event.cause ? json(*event.cause) : json()}};
}

} // namespace

std::string replay_page(const Replay& replay) {
    json head{{"title", replay.title},  {"before", replay.steps_before}, {"after", replay.steps_after},
              {"files", json::array()}, {"places", json::array()},       {"events", json::array()}};
    std::map<Path, std::int64_t> numbers;
    for (const Location& place : replay.places) {
        const std::string& source = replay.sources.at(place.source_path);
        const auto [number, is_new] =
            numbers.try_emplace(place.source_path, source.empty() ? -1 : std::ssize(head["files"]));
        if (is_new && !source.empty()) {
            head["files"].push_back({{"name", place.file}, {"text", harmless(source)}});
        }
        head["places"].push_back({{"file", place.line != 0 ? number->second : -1},
                                  {"line", place.line},
                                  {"routine", place.routine()},
                                  {"instruction", place.instruction},
                                  {"address", place.address.value}});
    }
    std::ranges::transform(replay.events, std::back_inserter(head["events"]), event_json);
    std::string data = as_data(head);
    data.back() = ',';
    data += "\"steps\":[";
    std::optional<RegisterSet> undefined;
    for (const Replay::Step& step : replay.steps) {
        data += data.back() == '[' ? "" : ",";
        add_step(step, undefined, data);
    }
    return page_html(
        {replay.title, page_files::replay_css,
         text("{}<script type=\"application/json\" id=\"run\">{}]}}</script>\n", page_files::replay_html, data),
         page_files::replay_js});
}

} // namespace abide
