#pragma once

#include "harness/toolchain.hpp"
#include "loader/object_summary.hpp"
#include "support/file.hpp"

#include <functional>

namespace abide {

struct BuildOptions {
    std::vector<Path> inputs;
    std::optional<Target> target; ///< By default the inputs decide.
    std::optional<std::string> compiler;
    Words compile_flags; ///< They go to the link as well, as -flto and -fsanitize need.
    Words link_flags;
};

struct BuiltProgram {
    Path executable;
    Target target = Target::linux_os;
    std::vector<Path> libraries;
    std::vector<CodeSection> assembled_code;
    std::string warnings; ///< The compiler's.
};

/// The assembly that a program starts in. It is linked last.
struct Driver {
    std::string source;
    Words imports;
};

/// Writes it, given what the inputs define.
using DriverMaker = std::function<Driver(std::span<const ObjectSummary>, Target)>;

/// Compiles and links into `folder`, with debug information. Throws an Error that holds the toolchain's messages.
BuiltProgram build_program(const BuildOptions& options, const Path& folder, const DriverMaker& make_driver = {});

} // namespace abide
