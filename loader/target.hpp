#pragma once

#include <cstdint>
#include <string_view>

namespace abide {

/// The operating system that code is for, which decides its file format and its variant of the calling convention.
enum class Target : std::uint8_t { linux_os, macos };

constexpr std::string_view name_of(Target target) {
    return target == Target::macos ? "macOS" : "Linux";
}

} // namespace abide
