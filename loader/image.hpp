#pragma once

#include "loader/byte_reader.hpp"
#include "loader/debug_info.hpp"
#include "loader/object_code.hpp"
#include "loader/symbols.hpp"
#include "support/address.hpp"
#include "support/file.hpp"

#include <map>
#include <memory>
#include <string>
#include <vector>

namespace abide {

class GoTable;

struct Permissions {
    bool read = false;
    bool write = false;
    bool execute = false;
    bool guarded = false; ///< By BTI. Only together with `execute`.

    friend bool operator==(Permissions, Permissions) = default;
    /// From PROT_READ, PROT_WRITE and PROT_EXEC, which are the same everywhere.
    static Permissions from_protection(std::int64_t bits) {
        return {(bits & 1) != 0, (bits & 2) != 0, (bits & 4) != 0};
    }
};

struct Segment {
    AddressRange range;
    FileOffset offset{};
    std::uint64_t file_size = 0; ///< The rest of the range is zero.
    Permissions permissions;
};

/// What it takes to map an image and start it.
struct LoadPlan {
    std::vector<Segment> segments; ///< At least one, in order of address.
    std::uint64_t alignment = page_size;
    bool position_independent = false;
    bool executable_stack = false;
    bool has_landing_pads = false; ///< It is marked for BTI.
    Address entry;
    std::string interpreter;
    Address program_headers;
    std::uint64_t program_header_count = 0;

    [[nodiscard]] AddressRange pages() const {
        return {segments.front().range.start.rounded_down(page_size), segments.back().range.end.rounded_up(page_size)};
    }
};

/// A linked executable or library. All its addresses are the linker's, before any slide.
/// Symbols and debug information are read when first asked for; where they are damaged, they are absent.
class Image {
public:
    Image() = default;
    Image(const Image&) = delete;
    Image& operator=(const Image&) = delete;
    virtual ~Image() = default;

    [[nodiscard]] virtual const Path& path() const = 0;
    [[nodiscard]] virtual const LoadPlan& plan() const = 0;
    [[nodiscard]] virtual const SymbolTable& symbols() const = 0;
    [[nodiscard]] virtual const DebugInfo& debug_info() const = 0;
    /// Where functions begin, in order, as far as a stripped image still tells: in ELF, those with unwind data.
    [[nodiscard]] virtual std::vector<Address> function_starts() const = 0;
    /// Which code came from C and which from assembly, as far as the symbol table tells. In order of address.
    [[nodiscard]] virtual std::vector<ObjectCode> object_code() const { return {}; }
    /// Null if it holds no Go code.
    [[nodiscard]] virtual const GoTable* go_table() const { return nullptr; }
    /// Where the image's own code starts to run: the entry point, or on macOS usually `main`.
    [[nodiscard]] virtual Address first_code() const { return plan().entry; }
    /// For each slot of the PLT, the function that it stands for.
    [[nodiscard]] virtual const std::map<Address, std::string_view>& imports() const;
    [[nodiscard]] std::string_view import_at(Address slot) const;
};

/// Throws an Error that says what the file is, if it is not a linked AArch64 ELF image.
std::unique_ptr<Image> load_elf_image(std::unique_ptr<MappedFile> file);

/// The same for ELF or Mach-O.
std::unique_ptr<Image> load_image(const Path& path);

} // namespace abide
