// This folder words the findings that both a run and `abide check` make. Each function takes plain evidence and a
// Namer, and reads no machine.
#pragma once

#include "abi_checks/finding.hpp"
#include "abi_checks/platform.hpp"

#include <functional>

namespace abide {

constexpr const char* portability_note = "this is legal on Linux, and is reported because of --portable-to macos";

/// Turns addresses into the user's names.
struct Namer {
    std::function<Location(Address)> locate;
    /// The entry of the routine that holds the instruction.
    std::function<Address(Address)> entry_of;
    const Platform* platform = nullptr;

    [[nodiscard]] std::string place(Address address) const { return locate(address).brief(); }
    [[nodiscard]] std::string routine(Address address) const { return locate(address).routine(); }
};

} // namespace abide
