#pragma once

#include "loader/target.hpp"
#include "support/file.hpp"

#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace abide {

using Words = std::vector<std::string>;

inline Words operator+(Words left, const Words& right) {
    left.insert(left.end(), right.begin(), right.end());
    return left;
}

class DirectLink;

/// The user's compiler driver, with the flags that make it build for the target.
struct Toolchain {
    Words driver;
    Words link_flags;
    // GNU's own two, where it is worth finding them: they start several times faster without the driver.
    std::string assembler;
    std::string linker;
    std::shared_ptr<const DirectLink> direct_link; ///< May be null.
};

/// Takes `chosen`, or else for Linux GCC's cross compiler, or else Clang. Throws an Error that says what to install.
/// For macOS it writes the SDK into `scratch`.
Toolchain find_toolchain(Target target, const std::optional<std::string>& chosen, const Path& scratch);

std::optional<std::string> find_clang();

} // namespace abide
