#include "report/inspection.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>

namespace abide {
namespace {

using Described = nlohmann::ordered_json;

template <typename Row, typename Describe>
Described rows_json(const std::vector<Row>& rows, Describe describe) {
    Described list = Described::array();
    std::ranges::transform(rows, std::back_inserter(list), describe);
    return list;
}

Described part_json(const Contents& contents, std::optional<std::uint64_t> slide, const InspectionView& view) {
    const auto at = [&](Address address, Described row) {
        row["address"] = text("{}", address);
        if (slide) {
            row["run_time_address"] = text("{}", address + *slide);
        }
        return row;
    };
    const auto section = [&](std::optional<std::size_t> index) {
        return index ? Described(contents.sections[*index].name) : Described();
    };
    const auto region = [&](const Contents::Region& each) {
        return at(each.address, {{"name", each.name},
                                 {"size", each.size},
                                 {"file_size", each.file_size},
                                 {"permissions", permissions_text(each.permissions)}});
    };
    const auto relocation = [&](const Contents::Relocation& each) {
        return at(each.place, {{"section", section(each.section)},
                               {"type", each.type},
                               {"symbol", each.symbol},
                               {"addend", each.addend}});
    };
    Described json{{"name", contents.name},
                   {"format", contents.target == Target::macos ? "Mach-O" : "ELF"},
                   {"machine", "AArch64"},
                   {"kind", contents.kind},
                   {"position_independent", contents.is_position_independent},
                   {"entry", contents.entry ? Described(text("{}", *contents.entry)) : Described()},
                   {"interpreter", contents.interpreter}};
    const std::map<std::string_view, std::function<Described()>> makers{
        {"segments", [&] { return rows_json(contents.segments, region); }},
        {"sections", [&] { return rows_json(contents.sections, region); }},
        {"libraries",
         [&] {
             return rows_json(contents.libraries, [](const Contents::Library& each) {
                 return Described{{"name", each.name}, {"found_at", each.found_at}};
             });
         }},
        {"imports",
         [&] {
             return rows_json(contents.imports, [](const Contents::Import& each) {
                 return Described{{"name", each.name},
                                  {"library", each.library},
                                  {"weak", each.is_weak},
                                  {"missing", each.is_missing}};
             });
         }},
        {"symbols",
         [&] {
             return rows_json(contents.symbols, [&](const Contents::Name& each) {
                 return at(each.address, {{"name", each.name},
                                          {"size", each.size},
                                          {"binding", each.binding},
                                          {"section", section(each.section)}});
             });
         }},
        {"relocations", [&] { return rows_json(contents.relocations, relocation); }},
        {"code", [&] {
             Described lines = Described::array();
             for (std::size_t index = 0; index < contents.sections.size(); ++index) {
                 disassemble_section(contents, index, view.function, [&](const CodeLine& line) {
                     lines.push_back(at(line.address, {{"section", section(index)},
                                                       {"word", line.word},
                                                       {"text", line.text},
                                                       {"target", line.target},
                                                       {"labels", line.labels}}));
                 });
             }
             return lines;
         }}};
    for (const std::string_view part : inspection_parts) {
        if (view.shows(part)) {
            json[std::string(part)] = makers.at(part)();
        }
    }
    return json;
}

Described placement_json(const Signature& signature) {
    return {{"arguments", rows_json(signature.layout.arguments, place_text)},
            {"result", place_text(signature.layout.result)},
            {"stack_size", signature.layout.stack_size}};
}

} // namespace

void write_inspection_json(const Inspection* inspection, std::span<const Placements> routines,
                           const InspectionView& view, const TextSink& write) {
    Described json{{"version", 1}, {"files", Described::array()}, {"routines", Described::array()}};
    if (inspection != nullptr) {
        json["files"] = rows_json(inspection->parts,
                                  [&](const Contents& each) { return part_json(each, inspection->slide, view); });
    }
    for (const auto& [on_linux, on_macos] : routines) {
        json["routines"].push_back({{"name", on_linux.prototype.name},
                                    {"linux", placement_json(on_linux)},
                                    {"macos", placement_json(on_macos)}});
    }
    write(json.dump(-1, ' ', false, Described::error_handler_t::replace) + '\n');
}

} // namespace abide
