// Finds the lines inside assembler macros that an instruction came from.
//
// A line table names only the line that invokes the outermost macro. So a copy of the source is assembled on the side,
// with a label before each line. The labels are numbered as the assembler meets them, so in the copy's symbol table
// they spell out each expansion, with conditions and repeats resolved. The program itself is built from the original.
#pragma once

#include "harness/build.hpp"
#include "harness/code_coverage.hpp"
#include "harness/run_result.hpp"

#include <map>

namespace abide {

class MacroMap {
public:
    explicit MacroMap(BuildOptions build) : build_(std::move(build)), start_folder_(current_folder()) {}

    /// Otherwise the sources are read when they are first needed. That runs the assembler, so it must not happen while
    /// a guest runs.
    void read_sources();

    // These leave alone what lies outside all macros, or in a source whose copy cannot be assembled.
    void add_lines_to(Story& story);
    void add_lines_to(RunResult& result);
    void add_lines_to(RoutineCoverage& coverage);

private:
    /// A section of an object, and an offset in it.
    using Offset = std::pair<std::size_t, std::uint64_t>;
    struct Expansions {
        std::vector<Path> files;
        std::map<std::string, Offset> symbols;
        std::map<Offset, MacroLines> lines; ///< From each offset up to the next.
    };

    void read_source(const Path& source, Target target, const Toolchain& toolchain, const Path& folder);
    MacroLines lines_at(const Location& location);

    BuildOptions build_;
    Path start_folder_;
    bool has_read_sources_ = false;
    std::vector<Expansions> sources_;
};

} // namespace abide
