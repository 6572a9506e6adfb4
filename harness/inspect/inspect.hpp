#pragma once

#include "abi_checks/placement/signatures.hpp"
#include "harness/run.hpp"
#include "loader/contents.hpp"

namespace abide {

/// One instruction, or a word of data among them.
struct CodeLine {
    Address address;
    std::uint32_t word = 0;
    std::string text;
    std::string target; ///< The name of what it branches to or takes the address of.
    std::vector<std::string_view> labels;
    std::vector<const Contents::Relocation*> relocations;
};

/// A file, or each member of an archive. Nothing of it is ever executed.
class Inspection {
public:
    /// With `seed` it works out the slide. Throws an Error that says what the file is, if it is not for AArch64.
    Inspection(const Path& path, const ProcessOptions& process, std::optional<std::uint64_t> seed);

    MappedFile file;
    bool is_archive = false;
    std::vector<Contents> parts;
    std::optional<std::uint64_t> slide; ///< Of an executable, in a run with that seed.
};

/// Says which libraries are found, and which imports they lack.
void resolve_imports(Contents& contents, const Path& path, const ProcessOptions& process);

/// Of one section; with `function`, only from that symbol to the next that is not a local label.
void disassemble_section(const Contents& contents, std::size_t section, const std::string& function,
                         const std::function<void(const CodeLine&)>& visit);

/// A routine's placement on Linux, then on macOS.
using Placements = std::array<Signature, 2>;
std::vector<Placements> place_on_both(const Declarations& declarations, const BuildOptions& build);

} // namespace abide
