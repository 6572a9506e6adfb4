#pragma once

// Each file in this folder has one family of libSystem's functions, and ends with their rows of the table.

#include "emulator/darwin/libsystem.hpp"

namespace abide::darwin {

using Parts = std::vector<HeaderPart>;

Parts runtime_parts();
Parts type_parts();
Parts stdio_parts();
Parts printf_parts();
Parts scanf_parts();
Parts string_parts();
Parts character_parts();
Parts allocation_parts();
Parts stdlib_parts();
Parts number_parts();
Parts math_parts();
Parts time_parts();
Parts jump_parts();
Parts descriptor_parts();
Parts path_parts();
Parts terminal_parts();
Parts option_parts();
Parts signal_parts();
Parts thread_parts();
Parts lock_parts();
Parts system_parts();

} // namespace abide::darwin
