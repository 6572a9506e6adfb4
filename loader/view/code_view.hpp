// The code of a file, to be read and never run: its bytes, symbols, pointers and unwind tables, with no machine.
//
// A linked file is shown at the addresses that the linker gave it. Objects have no addresses yet, so a set of them is
// linked in memory first: see object_linker.hpp. What a file takes from another gets an address outside all its
// sections, so that a branch or a pointer to an import looks like any other.
#pragma once

#include "loader/image.hpp"
#include "loader/target.hpp"
#include "loader/unwind/unwind_table.hpp"

#include <deque>
#include <functional>
#include <optional>

namespace abide {

/// An object, a member of an archive, or a linked file.
struct CodeFile {
    std::string name;
    AddressRange range;
    bool is_hand_written = false; ///< Only an object tells that of itself as a whole.
    // What an ELF file claims for itself.
    bool names_compiler = false;
    bool has_landing_pads = false;
    bool signs_return_addresses = false;
    bool has_stack_note = false;
    std::set<Address> addressed_globals; ///< Whose addresses a hand-written object takes by name, and not by a label.
    /// Reads the debug information at the first call. Not for several threads.
    std::function<const DebugInfo&()> debug_info;
};

struct Region {
    AddressRange range;
    std::span<const std::byte> bytes;
    bool is_code = false;
    bool is_writable = false;
};

struct Import {
    std::string_view name; ///< Empty where a resolver picks the routine when the program starts.
    Address definition;    ///< If the file has a routine of that name itself.
};

/// A pointer in data or a direct branch, and where its relocation makes it lead.
struct Reference {
    Address place;
    Address target;
};

class CodeView {
public:
    CodeView() = default;
    CodeView(const CodeView&) = delete;
    CodeView& operator=(const CodeView&) = delete;
    ~CodeView() = default;

    Target target = Target::linux_os;
    std::shared_ptr<const Image> image; ///< Null for objects.
    // Each list is in order of address, once `sort` has been called.
    std::deque<CodeFile> files;
    std::vector<Region> regions;
    SymbolTable symbols;
    std::vector<Address> function_starts; ///< Those that a stripped file still shows.
    std::vector<AddressRange> data_in_code;
    std::vector<Reference> pointers;
    std::vector<Reference> named_branches; ///< In objects. Any other branch goes to a local label.
    std::vector<UnwindEntry> unwind_entries;
    /// The routines, imports too, that are marked as keeping more registers than the usual convention asks.
    std::set<std::string_view> variant_routines;
    /// Keeps alive what the members above point into.
    std::vector<std::shared_ptr<const void>> storage;

    void sort();
    /// Returns the address that stands for it.
    Address add_import(Import import);
    [[nodiscard]] const Import* import_at(Address address) const;

    [[nodiscard]] const CodeFile* file_at(Address address) const;
    [[nodiscard]] const Region* region_at(Address address) const;
    /// From the address to the end of its region. Empty if it lies in none.
    [[nodiscard]] std::span<const std::byte> bytes_from(Address address) const;
    /// A little-endian number of at most 8 bytes.
    [[nodiscard]] std::optional<std::uint64_t> number_at(Address address, unsigned size) const;
    /// The instructions around the address, up to data or the ends of the section. Empty if it holds none.
    [[nodiscard]] PlacedBytes code_around(Address address) const;
    [[nodiscard]] std::optional<Address> pointer_at(Address place) const;
    [[nodiscard]] std::optional<Address> named_target(Address branch) const;

private:
    std::vector<Import> imports_;
};

/// Of an executable or a shared library. Throws an Error that says what the file is, if it is neither.
std::unique_ptr<CodeView> view_linked_file(const Path& path);

} // namespace abide
