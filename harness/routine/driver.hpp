#pragma once

// A routine runs inside an ordinary program, so that it can call the C library. The program's last constructor is the
// driver: a loop that traps to abide, and then calls whatever abide has put in x30.

#include "harness/build.hpp"

namespace abide {

constexpr const char* driver_symbol = "abide_driver";
/// The addresses of fflush and then of the symbols that abide needs, as the linkers have resolved them.
constexpr const char* routine_table_symbol = "abide_routines";

/// Its table holds the global `symbols`. The callbacks' shims are described in callbacks.hpp.
Driver driver_for(const Words& symbols, Target target, bool has_callback_shims = false);
/// For Linux routines that need no library. Its table has no fflush and no routine.
Driver bare_driver();

} // namespace abide
