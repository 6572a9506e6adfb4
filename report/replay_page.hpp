#pragma once

#include "harness/replay/replay.hpp"

namespace abide {

/// One file that steps through the run in a browser. pages/replay.js describes the data that it holds.
std::string replay_page(const Replay& replay);

} // namespace abide
