// Unicorn's translator calls abort() on a few invalid encodings, and any guest that runs into data can reach them.
#pragma once

#include <functional>

namespace abide {

/// Returns false if `work` aborted. Whatever it was using is then in no state to be used or freed.
bool survive_abort(const std::function<void()>& work);

} // namespace abide
