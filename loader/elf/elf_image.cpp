// A linked ELF file as an Image. Relocations are left alone: the guest's own dynamic linker or start-up code applies
// them.
#include "loader/elf/elf_file.hpp"
#include "loader/image.hpp"
#include "loader/layout.hpp"

#include "loader/elf/go_module.hpp"
#include "loader/elf/object_code.hpp"
#include "loader/elf/properties.hpp"
#include <algorithm>
#include <array>
#include <bit>
#include <map>
#include <optional>

namespace abide {
namespace {

Segment read_segment(const ByteReader& reader, const Elf64_Phdr& header) {
    const std::uint64_t limit = address_space_end.value;
    if (header.p_filesz > header.p_memsz) {
        reader.fail("a segment is larger in the file than in memory");
    }
    if (header.p_vaddr >= limit || header.p_memsz > limit - header.p_vaddr) {
        throw Error(reader.file(),
                    text("a segment at {:#x} lies outside the guest's 39-bit address space", header.p_vaddr),
                    "link it at a lower address, or as a position-independent executable");
    }
    if (header.p_filesz != 0) {
        static_cast<void>(reader.slice(FileOffset{header.p_offset}, header.p_filesz, "a segment"));
    }
    return {.range = {{header.p_vaddr}, {header.p_vaddr + header.p_memsz}},
            .offset = FileOffset{header.p_offset},
            .file_size = header.p_filesz,
            .permissions = {(header.p_flags & PF_R) != 0, (header.p_flags & PF_W) != 0, (header.p_flags & PF_X) != 0}};
}

LoadPlan read_plan(const ElfFile& elf) {
    const ByteReader& reader = elf.reader();
    const Elf64_Ehdr& header = elf.header();
    if (header.e_type == ET_REL) {
        throw Error(reader.file(), "an object file, not an executable",
                    "give it a name that ends in .o, and abide links it");
    }
    if (header.e_type != ET_EXEC && header.e_type != ET_DYN) {
        throw Error(reader.file(), header.e_type == ET_CORE ? "a core dump, not an executable" : "not an executable",
                    "name a linked program");
    }
    LoadPlan plan{.position_independent = header.e_type == ET_DYN,
                  .entry = {header.e_entry},
                  .program_header_count = header.e_phnum};
    for (const Elf64_Phdr& part : elf.program_headers()) {
        if (part.p_type == PT_LOAD && part.p_memsz != 0) {
            const Segment segment = read_segment(reader, part);
            if (!plan.segments.empty() && segment.range.start < plan.segments.back().range.end) {
                reader.fail("its segments overlap or are out of order");
            }
            plan.segments.push_back(segment);
            if (std::has_single_bit(part.p_align) && part.p_align <= gibibyte) {
                plan.alignment = std::max(plan.alignment, part.p_align);
            }
            if (header.e_phoff >= part.p_offset && header.e_phoff - part.p_offset < part.p_filesz) {
                plan.program_headers = segment.range.start + (header.e_phoff - part.p_offset);
            }
        } else if (part.p_type == PT_INTERP) {
            plan.interpreter =
                string_at(reader.slice(FileOffset{part.p_offset}, part.p_filesz, "the interpreter's name"), 0);
        } else if (part.p_type == PT_GNU_STACK) {
            plan.executable_stack = (part.p_flags & PF_X) != 0;
        } else if (part.p_type == PT_GNU_PROPERTY) {
            const auto note = reader.slice(FileOffset{part.p_offset}, part.p_filesz, "its note of properties");
            plan.has_landing_pads = read_branch_protection(note, reader.file()).has_landing_pads;
        }
    }
    if (plan.segments.empty()) {
        reader.fail("it has no segment to load");
    }
    return plan;
}

Visibility visibility_of(const Elf64_Sym& entry, bool made_local_by_linker) {
    const auto declared = ELF64_ST_VISIBILITY(entry.st_other);
    if (declared == STV_HIDDEN || declared == STV_INTERNAL) {
        return Visibility::hidden;
    }
    if (ELF64_ST_BIND(entry.st_info) != STB_LOCAL) {
        return Visibility::global;
    }
    return made_local_by_linker ? Visibility::hidden : Visibility::local;
}

SymbolTable read_symbols(const ElfFile& elf) {
    std::vector<Symbol> symbols;
    // GNU ld turns hidden symbols into plain local ones, and lists them after a file symbol with no name.
    bool made_local_by_linker = false;
    for (const auto& [name, entry] : elf.symbols()) {
        const auto type = ELF64_ST_TYPE(entry.st_info);
        if (type == STT_FILE) {
            made_local_by_linker = name.empty();
        }
        const Elf64_Shdr* section = elf.section_of(entry);
        if (section == nullptr || (section->sh_flags & SHF_ALLOC) == 0 || name.empty() || type == STT_SECTION ||
            type == STT_TLS || is_mapping_symbol(name) || entry.st_value - section->sh_addr >= section->sh_size) {
            continue;
        }
        const bool is_function = type == STT_FUNC || type == STT_GNU_IFUNC;
        symbols.push_back({.name = name,
                           .address = {entry.st_value},
                           .size = entry.st_size,
                           .section_end = {section->sh_addr + section->sh_size},
                           .visibility = visibility_of(entry, made_local_by_linker),
                           .in_code = (section->sh_flags & SHF_EXECINSTR) != 0 && type != STT_OBJECT,
                           .typed_function = is_function,
                           .is_bare = !is_function || entry.st_size == 0,
                           .is_variant_pcs = (entry.st_other & STO_AARCH64_VARIANT_PCS) != 0});
    }
    symbols.shrink_to_fit();
    return SymbolTable(std::move(symbols));
}

/// Reads the search table of .eh_frame_hdr (Linux Standard Base, 10.6.2) in the one encoding that linkers write.
std::vector<Address> read_unwind_starts(const ElfFile& elf) {
    struct Row {
        std::int32_t function;
        std::int32_t description;
    };
    constexpr std::string_view version_and_encodings = "\x01\x1b\x03\x3b";
    constexpr std::uint64_t header_size = 12;
    std::vector<Address> starts;
    for (const Elf64_Shdr& section : elf.sections()) {
        const auto bytes = elf.contents(section);
        if (elf.name_of(section) == ".eh_frame_hdr" && bytes.size() > header_size &&
            as_characters(bytes).starts_with(version_and_encodings)) {
            for (const Row& row : elf.reader().read_table<Row>(FileOffset{section.sh_offset + header_size},
                                                               bytes.size() - header_size, "a section")) {
                starts.push_back(Address{section.sh_addr}.moved(row.function));
            }
        }
    }
    std::ranges::sort(starts);
    return starts;
}

std::map<Address, std::string_view> read_imports(const ElfFile& elf) {
    std::map<Address, std::string_view> imports;
    const std::vector<ElfSymbol> symbols = elf.symbols(SHT_DYNSYM);
    for (const Elf64_Shdr& section : elf.sections()) {
        for (const Elf64_Rela& relocation : elf.name_of(section) == ".rela.plt" && section.sh_type == SHT_RELA
                                                ? elf.table<Elf64_Rela>(section)
                                                : std::vector<Elf64_Rela>{}) {
            if (ELF64_R_TYPE(relocation.r_info) == R_AARCH64_JUMP_SLOT &&
                ELF64_R_SYM(relocation.r_info) < symbols.size()) {
                imports.emplace(Address{relocation.r_offset}, symbols[ELF64_R_SYM(relocation.r_info)].name);
            }
        }
    }
    return imports;
}

class ElfImage final : public Image {
public:
    explicit ElfImage(std::unique_ptr<MappedFile> file)
        : file_(std::move(file)), elf_(ByteReader(file_->bytes(), file_->path())), plan_(read_plan(elf_)) {}

    [[nodiscard]] const Path& path() const override { return file_->path(); }
    [[nodiscard]] const LoadPlan& plan() const override { return plan_; }
    [[nodiscard]] const SymbolTable& symbols() const override {
        return symbols_ ? *symbols_ : symbols_.emplace(read_symbols(elf_));
    }
    [[nodiscard]] const DebugInfo& debug_info() const override {
        return debug_info_ ? *debug_info_
                           : debug_info_.emplace(std::vector{DwarfFile{.elf = file_->bytes(), .mapping = file_.get()}});
    }
    [[nodiscard]] std::vector<Address> function_starts() const override { return read_unwind_starts(elf_); }
    [[nodiscard]] std::vector<ObjectCode> object_code() const override {
        const bool is_stripped = std::ranges::count(elf_.sections(), SHT_SYMTAB, &Elf64_Shdr::sh_type) == 0;
        return is_stripped ? std::vector<ObjectCode>{} : find_object_code(elf_, symbols(), function_starts());
    }
    [[nodiscard]] const GoTable* go_table() const override {
        return (go_table_ ? *go_table_ : go_table_.emplace(find_go_table(elf_, plan_))).get();
    }
    [[nodiscard]] const std::map<Address, std::string_view>& imports() const override {
        return imports_ ? *imports_ : imports_.emplace(read_imports(elf_));
    }

private:
    mutable std::optional<std::map<Address, std::string_view>> imports_;
    std::unique_ptr<MappedFile> file_;
    ElfFile elf_;
    LoadPlan plan_;
    mutable std::optional<SymbolTable> symbols_;
    mutable std::optional<std::unique_ptr<GoTable>> go_table_;
    mutable std::optional<DebugInfo> debug_info_;
};

} // namespace

std::unique_ptr<Image> load_elf_image(std::unique_ptr<MappedFile> file) {
    return std::make_unique<ElfImage>(std::move(file));
}

} // namespace abide
