#include "loader/macho/debug_map.hpp"

#include "loader/archive.hpp"

#include <elf.h>
#include <sys/stat.h>

#include <algorithm>
#include <unordered_map>

namespace abide::macho {
namespace {

template <typename T>
void append_bytes(std::vector<std::byte>& bytes, std::span<T> more) {
    std::ranges::copy(std::as_bytes(more), std::back_inserter(bytes));
}

/// libdw reads only ELF, so the DWARF sections are copied into an ELF file that has nothing else.
std::vector<std::byte> wrapped_in_elf(const MachFile& file) {
    std::vector<std::byte> elf(sizeof(Elf64_Ehdr));
    std::vector<Elf64_Shdr> headers(1);
    std::string names(1, '\0');
    const auto add = [&](Elf64_Word type, std::span<const std::byte> contents, std::size_t name) {
        headers.push_back({.sh_name = static_cast<Elf64_Word>(name),
                           .sh_type = type,
                           .sh_offset = elf.size(),
                           .sh_size = contents.size(),
                           .sh_addralign = 1});
        append_bytes(elf, contents);
    };
    for (const Section& section : file.sections()) {
        const std::string_view name = text_of(section.name);
        if (name.starts_with("__debug_") && elf.size() <= file.reader().bytes().size()) {
            add(SHT_PROGBITS, file.contents(section), names.size());
            // A name is cut at 16 characters.
            names += text(".{}{}", name.substr(2), name == "__debug_str_offs" ? "ets" : "") + '\0';
        }
    }
    add(SHT_STRTAB, std::as_bytes(std::span(names)), 0);
    elf.resize(Address{elf.size()}.rounded_up(alignof(Elf64_Shdr)).value);
    const Elf64_Ehdr header{.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                            .e_type = ET_EXEC,
                            .e_machine = EM_AARCH64,
                            .e_version = EV_CURRENT,
                            .e_shoff = elf.size(),
                            .e_ehsize = sizeof(Elf64_Ehdr),
                            .e_shentsize = sizeof(Elf64_Shdr),
                            .e_shnum = static_cast<Elf64_Half>(headers.size()),
                            .e_shstrndx = static_cast<Elf64_Half>(headers.size() - 1)};
    std::memcpy(elf.data(), &header, sizeof header);
    append_bytes(elf, std::span(headers));
    return elf;
}

std::optional<DwarfFile> from_dsym(const MachFile& image, const Path& path) {
    using Uuid = std::array<std::byte, 16>;
    std::error_code absent;
    // The file inside keeps its name when the image and the folder are renamed.
    for (const auto& entry : std::filesystem::directory_iterator(
             std::filesystem::canonical(path, absent).native() + ".dSYM/Contents/Resources/DWARF", absent)) {
        try {
            const MappedFile file(entry.path());
            if (const MachFile dsym(ByteReader(file.bytes(), entry.path()));
                dsym.find<Uuid>(Command::uuid) == image.find<Uuid>(Command::uuid)) {
                return dwarf_in(dsym);
            }
        } catch (const Error&) {
            continue;
        }
    }
    return std::nullopt;
}

struct MappedFunction {
    std::string_view name;
    AddressRange linked;
};

struct MappedObject {
    std::string_view path;      ///< "file.o" or "lib.a(file.o)".
    std::uint64_t modified = 0; ///< 0 if the linker left it out.
    std::vector<MappedFunction> functions;
};

std::vector<MappedObject> read_debug_map(const MachFile& image) {
    std::vector<MappedObject> objects;
    for (const auto& [name, entry] : image.symbols()) {
        if (entry.is(Stab::object_file)) {
            objects.push_back({name, entry.value});
        } else if (entry.is(Stab::function) && !objects.empty()) {
            // One entry gives the name and the address, and the next the size.
            if (auto& functions = objects.back().functions; !name.empty()) {
                functions.push_back({name, {{entry.value}, {entry.value}}});
            } else if (!functions.empty()) {
                functions.back().linked.end = functions.back().linked.start + entry.value;
            }
        }
    }
    return objects;
}

/// The linker drops a label that begins with `l`, and with it the entry for the code that follows. That code stays next
/// to the symbol before it, or at the start of a section to the one after it.
Placement with_dropped_labels(Placement placement, const Section& section, std::span<const Address> kept_symbols) {
    const auto [first, next] = std::ranges::equal_range(kept_symbols, placement.in_object);
    const AddressRange whole{{section.address}, {section.address + section.size}};
    const Address end = next != kept_symbols.end() ? std::min(*next, whole.end) : whole.end;
    const bool is_first = first == kept_symbols.begin() || !whole.contains(*std::prev(first));
    const Address start = is_first ? whole.start : placement.in_object;
    const Address linked = placement.linked.start - (placement.in_object - start);
    return {{linked, linked + (end - start)}, start};
}

std::optional<DwarfFile> place_functions(const MachFile& object, const MappedObject& mapped) {
    std::unordered_map<std::string_view, SymbolEntry> entries;
    std::vector<Address> kept_symbols;
    bool has_dropped_labels = false;
    for (const auto& [name, entry] : object.symbols()) {
        const Section* section = entry.is_in_section() ? object.section_of(entry) : nullptr;
        if (section == nullptr || !section->holds_code() || name.starts_with("ltmp")) {
            continue;
        }
        if (name.starts_with('l') && !entry.is_external()) {
            has_dropped_labels = true;
        } else {
            entries.emplace(name, entry);
            kept_symbols.push_back({entry.value});
        }
    }
    std::ranges::sort(kept_symbols);
    DwarfFile dwarf;
    for (const MappedFunction& function : mapped.functions) {
        if (const auto found = entries.find(function.name); found != entries.end()) {
            const Placement placement{function.linked, {found->second.value}};
            dwarf.placements.push_back(
                has_dropped_labels ? with_dropped_labels(placement, *object.section_of(found->second), kept_symbols)
                                   : placement);
        }
    }
    std::ranges::sort(dwarf.placements, {}, [](const Placement& each) { return each.linked.start; });
    if (dwarf.placements.empty()) {
        return std::nullopt;
    }
    dwarf.copy = wrapped_in_elf(object);
    return dwarf;
}

/// An object that has been built again since the link would give wrong lines.
bool is_as_linked(const Path& object, std::uint64_t recorded_time, const Path& image) {
    struct stat own{};
    struct stat linked{};
    return stat(object.c_str(), &own) == 0 && stat(image.c_str(), &linked) == 0 &&
           (recorded_time != 0 ? std::cmp_equal(own.st_mtime, recorded_time) : own.st_mtime <= linked.st_mtime);
}

std::optional<DwarfFile> from_object(const MappedObject& mapped, const Path& image) {
    const auto bracket = mapped.path.ends_with(')') ? mapped.path.rfind('(') : std::string_view::npos;
    const bool in_archive = bracket != std::string_view::npos;
    const Path path = mapped.path.substr(0, bracket);
    if (!is_as_linked(path, in_archive ? 0 : mapped.modified, image)) {
        return std::nullopt;
    }
    try {
        const MappedFile file(path);
        const ByteReader reader = arm64_slice({file.bytes(), path});
        if (!in_archive) {
            return place_functions(MachFile(reader), mapped);
        }
        for (const ArchiveMember& member : archive_members(reader)) {
            if (text("({})", member.name) == mapped.path.substr(bracket)) {
                return place_functions(MachFile({member.bytes, path}), mapped);
            }
        }
    } catch (const Error&) {
        return std::nullopt;
    }
    return std::nullopt;
}

} // namespace

DwarfFile dwarf_in(const MachFile& file) {
    return {.copy = wrapped_in_elf(file)};
}

std::vector<DwarfFile> find_dwarf(const MachFile& image, const Path& path) {
    std::vector<DwarfFile> files;
    if (auto dsym = from_dsym(image, path)) {
        files.push_back(std::move(*dsym));
    }
    for (const MappedObject& object : read_debug_map(image)) {
        if (auto dwarf = from_object(object, path)) {
            files.push_back(std::move(*dwarf));
        }
    }
    return files;
}

} // namespace abide::macho
