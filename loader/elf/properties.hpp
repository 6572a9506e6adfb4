#pragma once

#include <span>
#include <string>

namespace abide {

/// What a file's note of GNU properties claims of all its code. See "Program Property" in Arm's SYSVABI64.
struct BranchProtection {
    bool has_landing_pads = false;
    bool signs_return_addresses = false;
};

/// Throws an Error that names the file if the note is cut short.
BranchProtection read_branch_protection(std::span<const std::byte> note, const std::string& file);

} // namespace abide
