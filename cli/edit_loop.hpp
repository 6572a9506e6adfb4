#pragma once

#include "harness/toolchain.hpp"

#include <functional>

namespace abide {

/// Runs the job in a process of its own, and again whenever a file that the words name is saved, or a source, a header
/// or a lab file beside one. A run that is still going is then ended. It returns only by a signal.
[[noreturn]] void run_on_each_save(const Words& words, const OutputFile& errors, const std::function<int()>& job);

} // namespace abide
