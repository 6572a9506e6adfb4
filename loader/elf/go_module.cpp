// A C linker may merge the section that holds Go's table into another, and stripping removes its symbol. So it is found
// through the runtime's moduledata, which begins with a pointer to it and one to the names just after its header.
#include "loader/elf/go_module.hpp"

#include <algorithm>

namespace abide {
namespace {

/// The file's bytes from that address to the end of its segment.
ByteReader bytes_from(const ElfFile& elf, const LoadPlan& plan, Address address) {
    for (const Segment& segment : plan.segments) {
        if (segment.range.contains(address) && address - segment.range.start < segment.file_size) {
            return {elf.reader()
                        .slice(segment.offset, segment.file_size, "a segment")
                        .subspan(address - segment.range.start),
                    elf.reader().file()};
        }
    }
    return {{}, elf.reader().file()};
}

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

std::unique_ptr<GoTable> find_in_section(const ElfFile& elf, const LoadPlan& plan, const Elf64_Shdr& section) {
    constexpr std::uint64_t largest_header = 128;
    constexpr std::size_t text_word = 22;
    constexpr std::size_t data_word = 40; // Two fewer before Go 1.20.
    const std::vector<std::uint64_t> words = words_of(elf, section);
    for (std::size_t index = 0; index + data_word < words.size(); ++index) {
        const ByteReader table = words[index + 1] - words[index] - 1 < largest_header
                                     ? bytes_from(elf, plan, {words[index]})
                                     : ByteReader{{}, {}};
        const auto magic =
            table.bytes().size() > largest_header ? table.read<std::uint32_t>(FileOffset{0}, "Go's table") : 0;
        if (magic == GoTable::magic_of_1_18 || magic == GoTable::magic_of_1_20) {
            const Address data{words[index + data_word - (magic == GoTable::magic_of_1_18 ? 2 : 0)]};
            return std::make_unique<GoTable>(table, Address{words[index + text_word]}, bytes_from(elf, plan, data));
        }
    }
    return nullptr;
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
            if (auto table =
                    name == ".go.module" || name == ".noptrdata" ? find_in_section(elf, plan, section) : nullptr) {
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
