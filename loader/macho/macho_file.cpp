#include "loader/macho/macho_file.hpp"
#include <algorithm>

namespace abide::macho {
namespace {

constexpr std::uint32_t arm64 = 0x0100'000c;
constexpr const char* build_for_arm64 = "build it with -arch arm64";

/// Empty for plain arm64.
std::string other_architecture(std::uint32_t type, std::uint32_t subtype) {
    constexpr std::uint8_t arm64e = 2;
    switch (type) {
    case arm64:
        return static_cast<std::uint8_t>(subtype) == arm64e ? "arm64e" : "";
    case 0x0100'0007:
        return "x86-64";
    case 0x0200'000c:
        return "arm64_32";
    case 7:
        return "32-bit x86";
    case 12:
        return "32-bit Arm";
    default:
        return text("CPU type {:#x}", type);
    }
}

} // namespace

ByteReader arm64_slice(const ByteReader& file) {
    const std::string_view start = as_characters(file.bytes());
    const bool has_long_offsets = start.starts_with("\xca\xfe\xba\xbf");
    if (!has_long_offsets && !start.starts_with("\xca\xfe\xba\xbe")) {
        return file;
    }
    // This table alone is big-endian.
    std::uint64_t position = sizeof(std::uint32_t);
    const auto word = [&] {
        position += sizeof(std::uint32_t);
        return __builtin_bswap32(
            file.read<std::uint32_t>(FileOffset{position - sizeof(std::uint32_t)}, "the table of architectures"));
    };
    const auto offset = [&] {
        const std::uint64_t high = has_long_offsets ? word() : 0;
        return high << 32 | word();
    };
    constexpr std::uint32_t first_java_version = 45; // A class file has the same magic number.
    const std::uint32_t count = word();
    if (count == 0 || count >= first_java_version) {
        throw Error(file.file(), "not an executable: a Java class, or a damaged universal file", build_for_arm64);
    }
    std::vector<std::string> others;
    for (std::uint32_t index = 0; index < count; ++index) {
        const std::uint32_t type = word();
        others.push_back(other_architecture(type, word()));
        const FileOffset slice{offset()};
        const std::uint64_t size = offset();
        offset(); // The alignment.
        if (others.back().empty()) {
            return {file.slice(slice, size, "the arm64 part"), file.file()};
        }
    }
    throw Error(file.file(), text("a universal file for {}, with no arm64 part", prose_list(others)), build_for_arm64);
}

MachFile::MachFile(const ByteReader& file)
    : reader_(arm64_slice(file)), header_(reader_.read<Header>(FileOffset{0}, "the Mach-O header")) {
    if (const std::string other = other_architecture(header_.cpu_type, header_.cpu_subtype); other == "arm64e") {
        throw Error(file.file(), "arm64e code, whose signed pointers abide cannot load", build_for_arm64);
    } else if (!other.empty()) { // NOLINT(readability-else-after-return)
        throw Error(file.file(), text("a Mach-O file for {}, not arm64", other), build_for_arm64);
    }
    auto rest = reader_.slice(FileOffset{sizeof(Header)}, header_.commands_size, "the list of load commands");
    for (std::uint32_t index = 0; index < header_.command_count; ++index) {
        const auto [command, size] = rest.size() < sizeof(CommandHeader)
                                         ? CommandHeader{}
                                         : ByteReader(rest, {}).read<CommandHeader>(FileOffset{0}, {});
        if (size < sizeof(CommandHeader) || size > rest.size()) {
            reader_.fail("a load command has the wrong size");
        }
        commands_.push_back({command, rest.first(size)});
        rest = rest.subspan(size);
        if (command == Command::segment) {
            read_segment(commands_.back());
        }
    }
}

void MachFile::read_segment(const LoadCommand& command) {
    const SegmentCommand& segment = segments_.emplace_back(body_of<SegmentCommand>(command));
    constexpr std::uint64_t first_section = sizeof(CommandHeader) + sizeof(SegmentCommand);
    const std::uint64_t size = std::uint64_t{segment.section_count} * sizeof(Section);
    if (size > command.bytes.size() - first_section) {
        reader_.fail("a segment has more sections than its load command holds");
    }
    std::ranges::copy(ByteReader(command.bytes, {}).read_table<Section>(FileOffset{first_section}, size, {}),
                      std::back_inserter(sections_));
}

Address MachFile::base() const {
    const auto first = std::ranges::find_if(
        segments_, [](const SegmentCommand& segment) { return segment.file_offset == 0 && segment.file_size != 0; });
    return {first != segments_.end() ? first->address : 0};
}

DyldInfo MachFile::dyld_info() const {
    return find<DyldInfo>(Command::dyld_info_only).value_or(find<DyldInfo>(Command::dyld_info).value_or(DyldInfo{}));
}

std::vector<NamedEntry> MachFile::symbols() const {
    const SymtabCommand table = find<SymtabCommand>(Command::symtab).value_or(SymtabCommand{});
    const auto names = contents(table.names, "the table of names");
    std::vector<NamedEntry> found;
    for (const SymbolEntry& entry : reader_.read_table<SymbolEntry>(
             FileOffset{table.symbols_offset}, table.symbol_count * sizeof(SymbolEntry), "the symbol table")) {
        found.push_back({entry.name != 0 ? string_at(names, entry.name) : "", entry});
    }
    return found;
}

const Section* MachFile::section_of(const SymbolEntry& entry) const {
    return entry.is_in_section() && entry.section != 0 && entry.section <= sections_.size()
               ? &sections_[entry.section - 1U]
               : nullptr;
}

} // namespace abide::macho
