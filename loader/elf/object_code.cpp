// Tells assembly from C in a linked program that has no debug information.
//
// A linker lists the local symbols object by object. A compiler's object opens with a file symbol that names its
// source. An assembler's has none, so GNU ld makes one from the object's own name. The mapping symbols that follow,
// $x and $d, give the address of each of the object's sections:
//
//     FILE main.c      $x at 0x714 in .text      $d in .eh_frame
//     FILE sum.o       $x at 0x72c in .text
//
// `strip` removes the file symbol too, and distributions strip their archives. So a name such as sum.o is weighed
// with other signs: compilers give every function an unwind table unless told not to, and write no labels or data
// between instructions.
#include "loader/elf/object_code.hpp"

#include "support/file.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <set>

namespace abide {
namespace {

struct Object {
    std::string name; ///< Empty if the linker gave none.
    std::uint32_t number = 0;
    std::vector<AddressRange> code; ///< Each ends with its section at first.
    bool has_unwind_table = false;
    bool has_labels_or_data = false; ///< Between its instructions.
    bool has_compilers_names = false;
};

bool matches_any(const std::string& name, std::initializer_list<const char*> patterns) {
    return std::ranges::any_of(patterns, [&](const char* pattern) { return fnmatch(pattern, name.c_str(), 0) == 0; });
}

bool is_linked_by_lld(const ElfFile& elf) {
    return std::ranges::any_of(elf.sections(), [&](const Elf64_Shdr& section) {
        return elf.name_of(section) == ".comment" &&
               as_characters(elf.contents(section)).find("LLD ") != std::string_view::npos;
    });
}

class ObjectReader {
public:
    explicit ObjectReader(const ElfFile& elf) : elf_(&elf), omits_file_symbols_(is_linked_by_lld(elf)) {}

    void add(std::string_view name, const Elf64_Sym& entry) {
        const Elf64_Shdr* section = elf_->section_of(entry);
        if (ELF64_ST_TYPE(entry.st_info) == STT_FILE) {
            // GNU ld lists its own symbols under an empty name.
            objects.push_back({name.empty() ? "the linker" : std::string(name), ++files_});
            is_past_file_ = false;
        } else if (section != nullptr && !objects.empty() && ELF64_ST_BIND(entry.st_info) == STB_LOCAL) {
            add_local(name, entry, *section);
        }
    }

    std::vector<Object> objects;

private:
    void add_local(std::string_view name, const Elf64_Sym& entry, const Elf64_Shdr& section) {
        const bool is_code = (section.sh_flags & SHF_EXECINSTR) != 0;
        if (!is_mapping_symbol(name)) {
            const auto type = ELF64_ST_TYPE(entry.st_info);
            objects.back().has_labels_or_data |= is_code && type == STT_NOTYPE && !name.empty();
            // Such as `pad.part.0`, or `buffer.1` for a static variable of a function.
            objects.back().has_compilers_names |=
                (type == STT_FUNC || type == STT_OBJECT) && name.find('.', 1) != std::string_view::npos;
            return;
        }
        const bool marks_data = name.starts_with("$d");
        if (is_code && is_past_file_ && !marks_data && !is_in_data_) {
            objects.push_back({.number = files_ + unnamed});
        }
        is_in_data_ = is_code && marks_data;
        objects.back().has_labels_or_data |= is_in_data_;
        if (is_code) {
            objects.back().code.push_back({{entry.st_value}, {section.sh_addr + section.sh_size}});
        } else if (elf_->name_of(section) == ".eh_frame") {
            objects.back().has_unwind_table = true;
            is_past_file_ = omits_file_symbols_;
        }
    }

    /// Neighbours with no name may be one object or several, and share a number.
    static constexpr std::uint32_t unnamed = 1U << 31;

    const ElfFile* elf_;
    bool omits_file_symbols_;
    /// An assembler writes .eh_frame last, so code after it belongs to an object that LLD gave no file symbol.
    bool is_past_file_ = false;
    bool is_in_data_ = false;
    std::uint32_t files_ = 0;
};

/// Ends each piece where the next mapping symbol of any object stands.
void cut_pieces(std::vector<Object>& objects) {
    std::vector<Address> starts;
    for (const Object& object : objects) {
        std::ranges::transform(object.code, std::back_inserter(starts), &AddressRange::start);
    }
    std::ranges::sort(starts);
    for (Object& object : objects) {
        for (AddressRange& piece : object.code) {
            if (const auto next = std::ranges::upper_bound(starts, piece.start); next != starts.end()) {
                piece.end = std::min(piece.end, *next);
            }
        }
    }
}

/// Returns whether the object holds a routine that other objects can call, as a linker's veneer does not.
bool read_contents(Object& object, const SymbolTable& symbols, std::span<const Address> unwind_starts) {
    bool is_linkable = false;
    for (const AddressRange piece : object.code) {
        const auto unwound = std::ranges::lower_bound(unwind_starts, piece.start);
        object.has_unwind_table |= unwound != unwind_starts.end() && *unwound < piece.end;
        for (const Symbol& symbol : symbols.within(piece)) {
            is_linkable |= symbol.visibility != Visibility::local;
            object.has_compilers_names |= symbol.name == "__libc_start_main";
        }
    }
    return is_linkable;
}

std::string ending_of(const Object& object) {
    return Path(object.name).extension();
}

/// `stripped_endings` are those of the image's objects that a compiler made and that have no unwind table, as in musl.
std::optional<ObjectCode::Source> source_of(const Object& object, const std::set<std::string>& stripped_endings) {
    if (matches_any(object.name, {"*.[cC]", "*.cc", "*.cpp", "*.cxx"})) {
        return ObjectCode::Source::c;
    }
    // The last two are the temporary objects of GCC and Clang, which nobody has stripped.
    if (matches_any(object.name, {"*.[sS]", "*.sx", "*.asm", "*.[sS].o", "*.asm.o",
                                  "cc[![:punct:]][![:punct:]][![:punct:]][![:punct:]][![:punct:]][![:punct:]].o",
                                  "*-[0-9a-f][0-9a-f][0-9a-f][0-9a-f][0-9a-f][0-9a-f].o"}) &&
        !object.has_compilers_names) {
        return ObjectCode::Source::assembly;
    }
    if (object.has_compilers_names || !matches_any(object.name, {"", "*.o", "*.lo", "*.o[sS]", "*.obj"})) {
        return std::nullopt;
    }
    if (object.has_labels_or_data || (!object.has_unwind_table && !stripped_endings.contains(ending_of(object)))) {
        return ObjectCode::Source::probably_assembly;
    }
    return std::nullopt;
}

} // namespace

std::vector<ObjectCode> find_object_code(const ElfFile& elf, const SymbolTable& symbols,
                                         std::span<const Address> unwind_starts) {
    ObjectReader reader(elf);
    for (const auto& [name, entry] : elf.symbols()) {
        reader.add(name, entry);
    }
    cut_pieces(reader.objects);
    std::set<std::string> stripped_endings;
    for (Object& object : reader.objects) {
        if (!read_contents(object, symbols, unwind_starts) && object.name.empty()) {
            object.code.clear();
        }
        if (object.has_compilers_names && !object.has_unwind_table && !object.code.empty()) {
            stripped_endings.insert(ending_of(object));
        }
    }

    std::vector<ObjectCode> pieces;
    for (const Object& object : reader.objects) {
        const auto source = source_of(object, stripped_endings);
        if (!source) {
            continue;
        }
        const std::size_t first = pieces.size();
        for (const AddressRange range : object.code) {
            if (pieces.size() > first && pieces.back().range.end == range.start) {
                pieces.back().range.end = range.end;
            } else if (range.start < range.end) {
                pieces.push_back({range, object.number, *source});
            }
        }
    }
    std::ranges::sort(pieces, {}, [](const ObjectCode& piece) { return piece.range.start; });
    return pieces;
}

} // namespace abide
