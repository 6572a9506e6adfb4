#pragma once

#include "abi_checks/rules/scene.hpp"
#include "abi_checks/stories/register_stories.hpp"
#include "abi_checks/stories/stack_stories.hpp"

#include <optional>

namespace abide {

/// Reconstructs it from the frame's records and the code. `entry_value` is what the register held at the call.
RegisterHistory history_of(const Scene& scene, Register reg, std::uint64_t entry_value);

/// The latest write of the register that is known of, in the frame at `depth`, which must have written it.
Address last_write_in(const Scene& scene, std::size_t depth, Register reg);

/// The instructions that moved sp in the top frame, as far as they are known, as a sentence; or nothing.
std::string describe_sp_moves(const Scene& scene);

/// For a slot that no watched store has hit: `notes`, and the call that is likely to have done it.
std::vector<std::string> with_suspect(const Scene& scene, const RegisterHistory& history,
                                      std::vector<std::string> notes);

/// `last` is the block with which a private routine returned.
std::string describe_unbalanced(const Scene& scene, const Block& last);

} // namespace abide
