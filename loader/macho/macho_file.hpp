#pragma once

#include "loader/byte_reader.hpp"
#include "loader/macho/format.hpp"
#include "support/address.hpp"

#include <algorithm>
#include <optional>

namespace abide::macho {

struct LoadCommand {
    Command command;
    std::span<const std::byte> bytes; ///< With its header, from which the offsets of its strings count.
};

struct NamedEntry {
    std::string_view name;
    SymbolEntry entry;
};

/// The arm64 part of a universal file; any other file whole. Throws an Error if a universal file has no such part.
ByteReader arm64_slice(const ByteReader& file);

/// A Mach-O file for arm64. Making one of any other throws an Error that says what it is.
class MachFile {
public:
    explicit MachFile(const ByteReader& file);

    [[nodiscard]] const ByteReader& reader() const { return reader_; }
    [[nodiscard]] const Header& header() const { return header_; }
    [[nodiscard]] const std::vector<LoadCommand>& commands() const { return commands_; }
    [[nodiscard]] const std::vector<SegmentCommand>& segments() const { return segments_; }
    [[nodiscard]] const std::vector<Section>& sections() const { return sections_; }
    /// Where the header is mapped. The offsets in fixups and exports count from there.
    [[nodiscard]] Address base() const;

    template <typename Body>
    [[nodiscard]] Body body_of(const LoadCommand& command) const {
        if (command.bytes.size() < sizeof(CommandHeader) + sizeof(Body)) {
            reader_.fail("a load command is too short");
        }
        return ByteReader(command.bytes, {}).read<Body>(FileOffset{sizeof(CommandHeader)}, {});
    }
    template <typename Body>
    [[nodiscard]] std::optional<Body> find(Command wanted) const {
        const auto found = std::ranges::find(commands_, wanted, &LoadCommand::command);
        return found != commands_.end() ? std::optional(body_of<Body>(*found)) : std::nullopt;
    }
    /// The path in a command that names a library or a folder.
    [[nodiscard]] std::string_view path_in(const LoadCommand& command) const {
        return string_at(command.bytes, body_of<std::uint32_t>(command));
    }
    [[nodiscard]] DyldInfo dyld_info() const;
    [[nodiscard]] std::span<const std::byte> contents(Extent extent, std::string_view part) const {
        return reader_.slice(FileOffset{extent.offset}, extent.size, part);
    }
    [[nodiscard]] std::span<const std::byte> contents(const Section& section) const {
        return reader_.slice(FileOffset{section.file_offset}, section.size, "a section");
    }

    [[nodiscard]] std::vector<NamedEntry> symbols() const;
    /// Null for a symbol that lies in none.
    [[nodiscard]] const Section* section_of(const SymbolEntry& entry) const;

private:
    void read_segment(const LoadCommand& command);

    ByteReader reader_;
    Header header_{};
    std::vector<LoadCommand> commands_;
    std::vector<SegmentCommand> segments_;
    std::vector<Section> sections_;
};

inline std::string_view text_of(const Name& name) {
    return string_at(std::as_bytes(std::span(name)), 0);
}

/// Mach-O puts an underscore before every name that C can see.
inline std::string_view c_name(std::string_view symbol) {
    return symbol.substr(symbol.starts_with('_') && symbol.size() > 1 ? 1 : 0);
}

} // namespace abide::macho
