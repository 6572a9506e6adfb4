#include "loader/object_summary.hpp"

#include "loader/macho/macho_file.hpp"

#include <set>

namespace abide {

ObjectSummary summarize_macho(const ByteReader& object) {
    const macho::MachFile file(object);
    // Compilers always let the linker cut their sections apart at symbols; people rarely do.
    ObjectSummary summary{.target = Target::macos,
                          .may_be_compiled = (file.header().flags & macho::Header::subsections_via_symbols) != 0};
    std::set<const macho::Section*> anchored;
    const auto symbols = file.symbols();
    for (const auto& [name, entry] : symbols) {
        if (entry.is_undefined()) {
            summary.undefined_symbols.emplace_back(name);
        } else if (!entry.is_external() || entry.is_stab()) {
            summary.local_symbols.emplace_back(name);
        } else {
            summary.global_symbols.emplace_back(name);
            if (const macho::Section* section = file.section_of(entry); section != nullptr && section->holds_code() &&
                                                                        !entry.is_weak_definition() &&
                                                                        anchored.insert(section).second) {
                summary.code.push_back(
                    {std::string(macho::c_name(name)), entry.value - section->address, section->size});
            }
        }
    }
    for (const macho::Section& section : file.sections()) {
        for (const macho::Relocation relocation : file.reader().read_table<macho::Relocation>(
                 FileOffset{section.relocations_offset}, section.relocation_count * sizeof(macho::Relocation),
                 "the relocations")) {
            if ((relocation.is_page_of_symbol() || relocation.is_branch_to_symbol()) &&
                relocation.symbol() < symbols.size() && symbols[relocation.symbol()].entry.is_undefined()) {
                (relocation.is_page_of_symbol() ? summary.reached_by_page : summary.called_symbols)
                    .emplace_back(symbols[relocation.symbol()].name);
            }
        }
    }
    return summary;
}

} // namespace abide
