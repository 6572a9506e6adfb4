#pragma once

#include <string_view>

namespace abide {

std::string_view version();

} // namespace abide
