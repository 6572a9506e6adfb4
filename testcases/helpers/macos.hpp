#pragma once

#include "helpers/workspace.hpp"

namespace abide::test {

/// A program that scripts/fetch-programs took from conda-forge.
std::string macos_program(const std::string& name);

/// Runs Clang with abide's SDK, which it writes to ./sdk, and LLD. Returns the output's name.
std::string apple_clang(const std::string& output, const Words& arguments);
/// Links objects with Apple's own linker.
std::string apple_ld(const std::string& output, const Words& arguments);

/// `main_calling_f` in Apple's spelling, which labels the rest `_f`.
std::string apple_main_calling_f(const std::string& rest);

} // namespace abide::test
