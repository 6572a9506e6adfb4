#include "loader/object_summary.hpp"

#include "loader/elf/elf_file.hpp"

#include <algorithm>
#include <set>

namespace abide {
namespace {

bool is_short_address(const Elf64_Rela& relocation) {
    const auto type = ELF64_R_TYPE(relocation.r_info);
    return type == R_AARCH64_ABS32 || type == R_AARCH64_ABS16 ||
           (type >= R_AARCH64_MOVW_UABS_G0 && type <= R_AARCH64_MOVW_SABS_G2);
}

bool has_short_addresses(const ElfFile& elf) {
    const auto& sections = elf.sections();
    return std::ranges::any_of(sections, [&](const Elf64_Shdr& section) {
        return section.sh_type == SHT_RELA && section.sh_info < sections.size() &&
               (sections[section.sh_info].sh_flags & SHF_ALLOC) != 0 &&
               std::ranges::any_of(elf.table<Elf64_Rela>(section), is_short_address);
    });
}

} // namespace

ObjectSummary summarize_elf(const ByteReader& object) {
    const ElfFile elf(object);
    ObjectSummary summary{.has_short_addresses = has_short_addresses(elf)};
    summary.names_its_compiler = std::ranges::any_of(
        elf.sections(), [&](const Elf64_Shdr& section) { return elf.name_of(section) == ".comment"; });
    std::set<const Elf64_Shdr*> anchored;
    for (const auto& [name, entry] : elf.symbols()) {
        const Elf64_Shdr* section = elf.section_of(entry);
        if (ELF64_ST_TYPE(entry.st_info) == STT_FILE) {
            summary.names_its_compiler |= !name.ends_with(".s") && !name.ends_with(".S");
        } else if (entry.st_shndx == SHN_UNDEF && !name.empty()) {
            summary.undefined_symbols.emplace_back(name);
        } else if (ELF64_ST_BIND(entry.st_info) == STB_LOCAL) {
            summary.local_symbols.emplace_back(name);
        } else {
            summary.global_symbols.emplace_back(name);
            if (section != nullptr && (section->sh_flags & SHF_ALLOC) == 0 &&
                !elf.name_of(*section).starts_with(".gnu") && !elf.name_of(*section).starts_with(".debug")) {
                summary.unloaded.emplace_back(name, elf.name_of(*section));
            }
            // A weak symbol may lose to another object's, and would then lead to the wrong code.
            if (section != nullptr && (section->sh_flags & SHF_EXECINSTR) != 0 &&
                ELF64_ST_BIND(entry.st_info) == STB_GLOBAL && anchored.insert(section).second) {
                summary.code.push_back({std::string(name), entry.st_value, section->sh_size});
            }
        }
    }
    return summary;
}

} // namespace abide
