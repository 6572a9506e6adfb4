#pragma once

#include "loader/byte_reader.hpp"
#include "loader/target.hpp"
#include "support/file.hpp"

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace abide {

/// An object's section of code, to be found again after linking by a global symbol inside it.
struct CodeSection {
    std::string symbol;
    std::uint64_t symbol_offset = 0;
    std::uint64_t size = 0;
    /// The offsets of the instructions that have a relocation, in order. Any other branch goes to a local label.
    /// Absent for Mach-O, where a branch to a global symbol of the same section has none either.
    std::optional<std::vector<std::uint64_t>> relocated;
    /// The global symbols whose addresses its code takes by name, other than to branch there. Only for ELF.
    std::vector<std::string> addressed_symbols;
    std::uint32_t object = 0; ///< The same for all sections of one object in a program.
};

/// What a relocatable object says about how it has to be linked.
struct ObjectSummary {
    Target target = Target::linux_os;
    std::vector<std::string> global_symbols;
    std::vector<std::string> weak_symbols; ///< Of the global ones, those that may be defined again. Only for ELF.
    std::vector<std::string> local_symbols;
    std::vector<std::string> undefined_symbols;
    std::vector<std::string> reached_by_page; ///< Of the undefined ones, those that it takes with @PAGE.
    std::vector<std::string> called_symbols;  ///< And those that it branches to. Both only for Mach-O.
    std::vector<std::pair<std::string, std::string>>
        unloaded; ///< Global symbols, with sections that no program would hold.
    std::vector<CodeSection> code;
    bool has_short_addresses = false; ///< It holds addresses that the dynamic linker cannot slide.
    bool may_be_compiled = false;
};

/// One summary for an object, or one for each member of an archive. Throws an Error if they are not for AArch64.
std::vector<ObjectSummary> summarize_objects(const Path& path);

ObjectSummary summarize_elf(const ByteReader& object);
ObjectSummary summarize_macho(const ByteReader& object);

} // namespace abide
