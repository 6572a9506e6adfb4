#pragma once

// abide never parses C. It has the compiler build the declarations, and reads their types back from DWARF.

#include "harness/build.hpp"
#include "loader/types.hpp"

namespace abide {

struct Declarations {
    Words prototypes; ///< Each may begin with the types that it needs.
    std::vector<Path> headers;

    [[nodiscard]] bool empty() const { return prototypes.empty() && headers.empty(); }
};

/// Those of `prototypes` come first. Throws an Error that holds the compiler's messages.
std::vector<Prototype> compile_declarations(const Declarations& declarations, Target target, const BuildOptions& build);

/// One declaration, which may use the headers' types.
Prototype compile_prototype(const std::string& declaration, std::span<const Path> headers, Target target,
                            const BuildOptions& build);

/// What the C sources of a macOS program declare of its routines in assembly. Clang leaves that out of the debug
/// information unless it optimises, so each is compiled once more.
std::vector<Prototype> callers_declarations(const BuildOptions& build, const BuiltProgram& program);

} // namespace abide
