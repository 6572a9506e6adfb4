#pragma once

#include "abi_checks/finding.hpp"
#include "abi_checks/rules/scene.hpp"
#include "emulator/machine.hpp"

#include "emulator/guest.hpp"
#include <optional>

namespace abide {

/// Tells how a guest that did not exit came to its end: the instruction, the address and what lies there, the open
/// calls and the likely cause. Without a scene from the checker, the calls come from the chain of frame records.
Story explain_ending(const Machine& machine, const Locator& locator, const std::optional<Scene>& scene,
                     const Ending& ending);

/// For a guest that has exited: a story if it did so by a system call of its own, and the C library still held output.
std::optional<Story> explain_lost_output(Guest& guest, const Locator& locator);

} // namespace abide
