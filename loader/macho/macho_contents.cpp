#include "loader/contents.hpp"
#include "loader/macho/fixups.hpp"
#include "loader/macho/macho_file.hpp"

#include <algorithm>

namespace abide {
namespace {

using macho::MachFile;

void list_mach_regions(const MachFile& file, Contents& contents) {
    for (const macho::SegmentCommand& each :
         contents.kind == "object" ? std::span<const macho::SegmentCommand>{} : file.segments()) {
        contents.segments.push_back({std::string(macho::text_of(each.name)),
                                     {each.address},
                                     each.size,
                                     each.file_size,
                                     Permissions::from_protection(each.protection)});
    }
    for (const macho::Section& each : file.sections()) {
        const std::string_view segment = macho::text_of(each.segment_name);
        const bool is_empty = each.type() == macho::SectionType::zero_fill ||
                              each.type() == macho::SectionType::thread_zero_fill || each.file_offset == 0;
        const bool is_loaded = segment != "__DWARF" && segment != "__LD";
        contents.sections.push_back(
            {text("{},{}", segment, macho::text_of(each.name)),
             {each.address},
             each.size,
             is_empty ? 0 : each.size,
             {is_loaded, segment.starts_with("__DATA"), each.holds_code()},
             each.holds_code() && !is_empty ? file.contents(each) : std::span<const std::byte>{}});
        contents.has_debug_information = contents.has_debug_information || segment == "__DWARF";
    }
}

void list_mach_commands(const MachFile& file, Contents& contents) {
    using enum macho::Command;
    for (const macho::LoadCommand& command : file.commands()) {
        if (std::ranges::count(std::array{load_dylib, load_weak_dylib, reexport_dylib, load_upward_dylib},
                               command.command) != 0) {
            contents.libraries.push_back({std::string(file.path_in(command))});
        } else if (command.command == rpath) {
            contents.run_paths.emplace_back(file.path_in(command));
        } else if (command.command == main) {
            contents.entry = file.base() + file.body_of<macho::MainCommand>(command).entry_offset;
        } else if (command.command == unix_thread) {
            contents.entry = Address{file.body_of<macho::ThreadCommand>(command).pc};
        }
    }
}

std::string_view mach_binding_of(const macho::SymbolEntry& entry) {
    if (entry.is_private_external()) {
        return "hidden";
    }
    if (!entry.is_external()) {
        return "local";
    }
    return entry.is_weak_definition() ? "weak" : "global";
}

void list_mach_symbols(const MachFile& file, std::span<const macho::NamedEntry> symbols, Contents& contents) {
    constexpr std::uint16_t weak_reference = 0x40;
    for (const auto& [name, entry] : symbols) {
        if (const std::size_t library = entry.description >> 8; entry.is_undefined()) {
            contents.imports.push_back(
                {name, library - 1 < contents.libraries.size() ? contents.libraries[library - 1].name : "",
                 (entry.description & weak_reference) != 0});
        } else if (!entry.is_stab()) {
            contents.symbols.push_back(
                {name,
                 {entry.value},
                 0,
                 file.section_of(entry) != nullptr ? std::optional<std::size_t>(entry.section - 1) : std::nullopt,
                 mach_binding_of(entry)});
        }
        contents.has_debug_information = contents.has_debug_information || entry.is(macho::Stab::object_file);
    }
}

void list_mach_relocations(const MachFile& file, std::span<const macho::NamedEntry> symbols, Contents& contents) {
    constexpr std::array<std::string_view, 11> types{
        "UNSIGNED",        "SUBTRACTOR",         "BRANCH26",       "PAGE21",           "PAGEOFF12",
        "GOT_LOAD_PAGE21", "GOT_LOAD_PAGEOFF12", "POINTER_TO_GOT", "TLVP_LOAD_PAGE21", "TLVP_LOAD_PAGEOFF12",
        "ADDEND"};
    const auto& sections = file.sections();
    for (std::size_t index = 0; index < sections.size(); ++index) {
        const macho::Section& section = sections[index];
        for (const auto entry : file.reader().read_table<macho::Relocation>(
                 FileOffset{section.relocations_offset}, section.relocation_count * sizeof(macho::Relocation),
                 "the relocations")) {
            const std::size_t type = entry.kind >> 28;
            const bool names_symbol = (entry.kind >> 27 & 1) != 0;
            Contents::Relocation relocation{Address{section.address}.moved(entry.offset), index,
                                            type < types.size() ? text("ARM64_RELOC_{}", types.at(type))
                                                                : text("type {}", type)};
            if (type + 1 == types.size()) {
                relocation.addend = static_cast<std::int32_t>(entry.symbol() << 8) >> 8;
            } else if (names_symbol ? entry.symbol() < symbols.size() : entry.symbol() - 1 < sections.size()) {
                relocation.symbol =
                    names_symbol ? symbols[entry.symbol()].name : macho::text_of(sections[entry.symbol() - 1].name);
            }
            contents.relocations.push_back(std::move(relocation));
        }
    }
}

} // namespace

Contents macho_contents(const ByteReader& file) {
    const MachFile mach(file);
    const std::map<macho::FileType, std::string_view> kinds{{macho::FileType::object, "object"},
                                                            {macho::FileType::executable, "executable"},
                                                            {macho::FileType::dylib, "shared library"},
                                                            {macho::FileType::bundle, "shared library"}};
    Contents contents{.name = file.file(),
                      .target = Target::macos,
                      .kind = kinds.contains(mach.header().type) ? kinds.at(mach.header().type) : "other"};
    contents.is_position_independent =
        contents.kind == "shared library" || (mach.header().flags & macho::Header::position_independent) != 0;
    const std::vector<macho::NamedEntry> symbols = mach.symbols();
    list_mach_regions(mach, contents);
    list_mach_commands(mach, contents);
    list_mach_symbols(mach, symbols, contents);
    list_mach_relocations(mach, symbols, contents);
    if (contents.kind == "executable" || contents.kind == "shared library") {
        const macho::Fixups fixups = macho::read_fixups(mach);
        for (const macho::Rebase& rebase : fixups.rebases) {
            contents.relocations.push_back({rebase.place, std::nullopt, "rebase", "", rebase.target.distance_from({})});
        }
        for (const macho::Bind& bind : fixups.binds) {
            contents.relocations.push_back(
                {bind.place, std::nullopt, "bind", std::string(bind.symbol), static_cast<std::int64_t>(bind.addend)});
        }
    }
    return contents;
}

} // namespace abide
