// Disassembly, with symbols and relocations in place.
#include "emulator/a64/disassembler.hpp"
#include "emulator/a64/instruction.hpp"
#include "harness/inspect/inspect.hpp"

#include <algorithm>
#include <unordered_map>

namespace abide {
namespace {

/// In an ELF object every section begins at 0, so only the section's own names count.
class Names {
public:
    Names(const Contents& contents, std::size_t section) : contents_(&contents), section_(section) {}

    [[nodiscard]] std::span<const Contents::Name> in_section(std::size_t section) const {
        return std::ranges::equal_range(contents_->symbols, std::optional(section), {}, &Contents::Name::section);
    }

    [[nodiscard]] std::span<const Contents::Relocation> relocations_at(Address place) const {
        const auto key = std::pair(contents_->kind == "object" ? std::optional(section_) : std::nullopt, place);
        return std::ranges::equal_range(contents_->relocations, key, {}, [](const Contents::Relocation& each) {
            return std::pair(each.section, each.place);
        });
    }

    /// "main", "table+0x8", "printf (stub)", or nothing.
    [[nodiscard]] std::string name_of(Address address) const {
        const auto& sections = contents_->sections;
        const auto holder = contents_->kind == "object"
                                ? sections.begin() + static_cast<std::ptrdiff_t>(section_)
                                : std::ranges::find_if(sections, [&](const Contents::Region& each) {
                                      return each.permissions.read && address - each.address < each.size;
                                  });
        if (holder == sections.end()) {
            return {};
        }
        const auto symbols = in_section(static_cast<std::size_t>(holder - sections.begin()));
        const auto above = std::ranges::upper_bound(symbols, address, {}, &Contents::Name::address);
        const Contents::Name* symbol = above != symbols.begin() ? &*std::prev(above) : nullptr;
        if (symbol == nullptr || (symbol->size != 0 && address - symbol->address >= symbol->size)) {
            const std::string import = import_behind(*holder, address);
            return import.empty() ? text("{}+{:#x}", holder->name, address - holder->address) : import;
        }
        return address == symbol->address ? std::string(symbol->name)
                                          : text("{}+{:#x}", symbol->name, address - symbol->address);
    }

    /// A stub takes the page of a slot, loads from it, and the slot's relocation names the import.
    [[nodiscard]] std::string import_behind(const Contents::Region& section, Address address) const {
        const auto at = [&](Address pc) {
            return pc - section.address + instruction_size <= section.code.size() ? decode(word_at(section, pc), pc)
                                                                                  : Instruction{};
        };
        const auto page = at(address).sum;
        const auto load = at(address + instruction_size).memory;
        const bool is_stub = page && load && page->source == Register::pc && page->result == Register::x16 &&
                             load->base == Register::x16;
        for (const Contents::Relocation& relocation :
             relocations_at(is_stub ? address.moved(page->constant + load->offset) : address)) {
            if (!relocation.symbol.empty() && contents_->kind != "object") {
                return text("{} ({})", relocation.symbol, is_stub ? "stub" : "pointer");
            }
        }
        return {};
    }

    static std::uint32_t word_at(const Contents::Region& section, Address address) {
        std::uint32_t word = 0;
        std::memcpy(&word, &section.code[address - section.address],
                    std::min(sizeof word, section.code.size() - (address - section.address)));
        return word;
    }

private:
    const Contents* contents_;
    std::size_t section_;
};

/// Capstone is slow, and most instructions come many times.
class InstructionTexts {
public:
    std::string of(std::uint32_t word, const Instruction& instruction, Address pc) {
        if (instruction.is_pc_relative() || !instruction.is_known()) {
            return disassemble(word, pc);
        }
        std::string& known = known_[word];
        if (known.empty()) {
            known = disassemble(word, pc);
        }
        return known;
    }

private:
    std::unordered_map<std::uint32_t, std::string> known_; ///< Those that read the same at any address.
};

AddressRange range_of_function(std::span<const Contents::Name> symbols, const std::string& function,
                               Address section_end) {
    const auto first = std::ranges::find_if(
        symbols, [&](const Contents::Name& each) { return each.name == function || each.name == '_' + function; });
    if (first == symbols.end()) {
        return {};
    }
    const auto next = std::find_if(first, symbols.end(), [&](const Contents::Name& each) {
        return each.address > first->address &&
               (each.binding != "local" || each.size != 0 || each.name.starts_with('_'));
    });
    const Address limit = next != symbols.end() ? next->address : section_end;
    return {first->address, std::min(section_end, first->size != 0 ? first->address + first->size : limit)};
}

/// The address that the instruction names, by itself or with the `adrp` before it.
std::optional<Address> address_in(const Instruction& instruction, Address pc, std::pair<Register, Address>& page) {
    const auto& sum = instruction.sum;
    const auto& access = instruction.memory;
    const auto [page_register, page_address] = page;
    page.first =
        instruction.writes.contains(page.first) || instruction.flow != Flow::next ? Register::none : page.first;
    if (is_direct_branch(instruction.flow)) {
        return pc.moved(instruction.distance);
    }
    if (sum && instruction.opcode == Opcode::move_address && instruction.has(trait::rounds)) {
        page = {sum->result, pc.moved(sum->constant)};
    } else if (access && (access->base == Register::pc || access->base == page_register) &&
               access->index == Register::none) {
        return (access->base == Register::pc ? pc : page_address).moved(access->offset);
    } else if (sum && (sum->source == Register::pc || sum->source == page_register)) {
        return (sum->source == Register::pc ? pc : page_address).moved(sum->constant);
    }
    return std::nullopt;
}

} // namespace

void disassemble_section(const Contents& contents, std::size_t section, const std::string& function,
                         const std::function<void(const CodeLine&)>& visit) {
    const Contents::Region& region = contents.sections[section];
    const Names names(contents, section);
    const auto symbols = names.in_section(section);
    const AddressRange whole{region.address, region.address + region.code.size()};
    const AddressRange range = function.empty() ? whole : range_of_function(symbols, function, whole.end);
    auto label = std::ranges::lower_bound(symbols, range.start, {}, &Contents::Name::address);
    auto data =
        std::ranges::lower_bound(contents.data_in_code, section, {}, &std::pair<std::size_t, AddressRange>::first);
    std::pair page{Register::none, Address{}};
    InstructionTexts texts;
    for (Address pc = range.start; range.contains(pc) && whole.contains(pc); pc = pc + instruction_size) {
        CodeLine line{pc, Names::word_at(region, pc)};
        for (; label != symbols.end() && label->address < pc + instruction_size; ++label) {
            line.labels.push_back(label->name);
        }
        std::ranges::transform(names.relocations_at(pc), std::back_inserter(line.relocations),
                               [](const Contents::Relocation& each) { return &each; });
        data = std::find_if(data, contents.data_in_code.end(),
                            [&](const auto& each) { return each.first != section || each.second.end > pc; });
        if (data != contents.data_in_code.end() && data->first == section && data->second.contains(pc)) {
            line.text = text(".word {:#010x}", line.word);
        } else {
            const Instruction instruction = decode(line.word, pc);
            line.text = texts.of(line.word, instruction, pc);
            const auto target = address_in(instruction, pc, page);
            line.target = target && line.relocations.empty() ? names.name_of(*target) : "";
        }
        visit(line);
    }
}

} // namespace abide
