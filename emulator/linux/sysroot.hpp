#pragma once

#include "support/file.hpp"

#include <optional>
#include <string>

namespace abide::linux_os {

/// The folder that holds the guest's dynamic linker and libraries. It is laid over the host's root for reading.
class Sysroot {
public:
    Sysroot() = default;
    /// Takes `given`, or else the first usual place that holds `interpreter`. Throws an Error if that fails.
    Sysroot(const std::optional<Path>& given, const std::string& interpreter, const Path& program);

    /// The host's path for a path that the guest reads.
    [[nodiscard]] std::string resolve(const std::string& path) const;
    [[nodiscard]] const Path& folder() const { return folder_; }

private:
    Path folder_;
};

} // namespace abide::linux_os
