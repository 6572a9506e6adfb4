// A routine's result as bytes, for the way from a worker process to its parent. Both run the same program, so the
// bytes need no version.
#pragma once

#include "harness/routine/routine_result.hpp"

namespace abide {

std::string result_to_bytes(RoutineResult result);
RoutineResult result_from_bytes(std::string_view bytes);

} // namespace abide
