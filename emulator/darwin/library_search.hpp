#pragma once

#include "emulator/darwin/dyld.hpp"

namespace abide::darwin {

/// The files that an install name may stand for, best first: see dyld(1).
std::vector<Path> places_of_library(std::string_view install_name, const LinkedImage& user,
                                    const ProcessOptions& options);

/// libSystem, or one of the names under which a Mac offers its parts.
bool is_libsystem(std::string_view install_name);
/// A library that comes with every Mac, and only there.
bool is_part_of_macos(std::string_view install_name);

} // namespace abide::darwin
