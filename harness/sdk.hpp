#pragma once

// What Clang and LLD need to build for macOS without Apple's SDK: C headers, and a text stub that lists libSystem's
// symbols. Both are written from the table of what abide implements.

#include "support/file.hpp"

namespace abide {

/// Writes usr/include and usr/lib under the folder, for `-isysroot`. Replaces no file that it did not write.
void write_sdk(const Path& folder);

struct CoveredHeader {
    std::string header; ///< Empty for what only compilers and the loader use.
    std::vector<std::string> names;
};

struct SdkCoverage {
    std::vector<CoveredHeader> headers;
    std::vector<std::string> system_calls;
};

SdkCoverage sdk_coverage();

} // namespace abide
