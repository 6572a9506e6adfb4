#pragma once

#include "loader/target.hpp"
#include "support/file.hpp"

namespace abide {

/// Objects, libraries and executables say what they are for. Failing those, assembly with Apple's spellings is for
/// macOS, and anything else for Linux. Throws an Error if a binary contradicts `chosen` or another binary.
/// `declarations` is C that names the routines which are to be called.
Target choose_target(std::span<const Path> inputs, std::optional<Target> chosen, std::string_view declarations = {});

} // namespace abide
