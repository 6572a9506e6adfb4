// `abide check`: builds the sources, and has every routine of every file judged.
#pragma once

#include "abi_checks/policy.hpp"
#include "abi_checks/static/library_check.hpp"
#include "harness/declarations.hpp"

namespace abide {

class CpuModel;

struct CheckOptions {
    BuildOptions build; ///< Its inputs may be linked files too.
    Declarations declarations;
    Policy policy;
    const CpuModel* cpu = nullptr; ///< If set, the routines that use what it lacks are marked.
};

/// Sources, objects and archives are checked together, as parts of one library, and each linked file by itself.
/// Throws an Error if a file cannot be read or built.
LibraryCheck check_files(const CheckOptions& options, const std::function<void(const std::string&)>& on_build_warnings);

} // namespace abide
