#pragma once

#include <map>
#include <string_view>

namespace abide::test {

/// Each takes any bytes, and may only accept them or refuse them with an Error.
const std::map<std::string_view, void (*)(std::string_view)>& fuzz_targets();

} // namespace abide::test
