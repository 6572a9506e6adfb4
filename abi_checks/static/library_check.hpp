// What `abide check` finds out about a set of files. The report layer lays it out.
#pragma once

#include "abi_checks/finding.hpp"

namespace abide {

enum class StaticVerdict : std::uint8_t { proved, broken, unknown };

struct CheckedRoutine {
    std::string name; ///< Its address in the file, if it has no symbol.
    std::string file;
    Address address; ///< Null in an object.
    StaticVerdict verdict = StaticVerdict::proved;
    std::string reason; ///< Why it is unknown.
    bool is_hand_written = false;
    std::vector<std::string> missing_extensions; ///< Those that it uses and the chosen core lacks.
};

struct LibraryCheck {
    std::vector<CheckedRoutine> routines;
    std::vector<Finding> findings;
    std::vector<AllowedCount> allowed;
    std::uint64_t in_baseline = 0; ///< Findings that are left out, since an earlier report has them.
};

} // namespace abide
