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
Parts unwinding_parts();
Parts dynamic_loading_parts();
Parts process_parts();
Parts kqueue_parts();
Parts socket_parts();
Parts host_name_parts();
Parts dispatch_parts();
Parts wide_string_parts();
Parts identity_parts();
Parts machine_fact_parts();
Parts mapping_parts();
Parts file_copy_parts();

/// These two change each function as the members of `Export` do.
Parts unconfined(Parts parts);
std::vector<Export> returning_errno(std::vector<Export> functions);

} // namespace abide::darwin
