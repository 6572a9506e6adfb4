#include "loader/elf/go_module.hpp"

#include <algorithm>

namespace abide {
namespace {

/// With the pointers that the dynamic linker would fill in.
std::vector<std::uint64_t> words_of(const ElfFile& elf, const Elf64_Shdr& data) {
    std::vector<std::uint64_t> words = elf.table<std::uint64_t>(data);
    for (const Elf64_Shdr& section : elf.sections()) {
        for (const Elf64_Rela& relocation :
             section.sh_type == SHT_RELA ? elf.table<Elf64_Rela>(section) : std::vector<Elf64_Rela>{}) {
            if (const std::uint64_t index = (relocation.r_offset - data.sh_addr) / 8;
                index < words.size() && ELF64_R_TYPE(relocation.r_info) == R_AARCH64_RELATIVE) {
                words[index] = static_cast<std::uint64_t>(relocation.r_addend);
            }
        }
    }
    return words;
}

} // namespace

std::unique_ptr<GoTable> find_go_table(const ElfFile& elf, const LoadPlan& plan) {
    if (std::ranges::none_of(elf.sections(),
                             [&](const Elf64_Shdr& section) { return elf.name_of(section) == ".go.buildinfo"; })) {
        return nullptr;
    }
    try {
        for (const Elf64_Shdr& section : elf.sections()) {
            const std::string_view name = elf.name_of(section);
            if (auto table = name == ".go.module" || name == ".noptrdata"
                                 ? find_go_table_in(words_of(elf, section), elf.reader(), plan)
                                 : nullptr) {
                return table;
            }
        }
    } catch (const Error&) {
        return std::make_unique<GoTable>(plan.pages());
    }
    // Whatever else is true of it, C's rules are the wrong ones.
    return std::make_unique<GoTable>(plan.pages());
}

} // namespace abide
