#pragma once

#include <optional>
#include <string>
#include <vector>

namespace abide {

using Words = std::vector<std::string>;

/// The user's compiler driver, with the flags that make it build for AArch64 Linux.
struct Toolchain {
    Words driver;
    Words link_flags;
};

/// Takes `chosen`, or else GCC's cross compiler, or else Clang. Throws an Error that says what to install.
Toolchain find_toolchain(const std::optional<std::string>& chosen);

} // namespace abide
