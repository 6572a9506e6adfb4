// Keeps the grader's own circumstances out of a mark. emulator/host_view.hpp does the same for what a guest can ask.
#pragma once

#include "support/file.hpp"

namespace abide {

/// For a process that marks one submission: the same umask and limit on open files for every grader.
void use_standard_surroundings();

/// For the same process, once it has built the submission: makes root as subject to files' permissions as any user.
void give_up_privileges(const Path& work_folder);

/// For work that has failed in the current folder. Throws a ToolFailure if a full disk may be the cause.
void require_free_space();

} // namespace abide
