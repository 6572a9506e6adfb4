#pragma once

#include <cstddef>
#include <functional>

namespace abide {

/// Calls `work` once for each number below `count`, on threads. It throws what the first call to fail threw.
void for_each_on_all_cores(std::size_t count, const std::function<void(std::size_t)>& work);

} // namespace abide
