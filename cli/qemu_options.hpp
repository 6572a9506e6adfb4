// qemu-aarch64's spellings, so that a build can name abide in its place and change nothing else.
#pragma once

#include "harness/toolchain.hpp"

namespace abide {

/// abide's option for one of QEMU's, and any other word unchanged.
std::string own_spelling(const std::string& word);

/// The options that QEMU's variables stand for.
Words options_from_qemu_variables();

/// abide's own environment, changed by -U and -E. Each of these is a list with commas.
Words guest_environment(const Words& removed, const Words& added);

} // namespace abide
