// Landlock: a process gives up, for itself and its children, all of the file system but some folders.
#pragma once

#include "support/file.hpp"

namespace abide {

struct Sandbox {
    std::vector<Path> readable; ///< Those that do not exist are left out.
    Path writable;
    bool is_enforced = true; ///< If not, only the limits on time, memory and output hold.
};

bool has_landlock();

/// Not open unless the sandbox is enforced. Throws a ToolFailure.
Descriptor rules_of(const Sandbox& sandbox);
/// For the calling process. Safe after a vfork.
[[nodiscard]] bool submit_to(const Descriptor& rules);

} // namespace abide
