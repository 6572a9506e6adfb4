#pragma once

#include "abi_checks/dynamic/checker.hpp"

namespace abide {

/// The blocks that the user's code has allocated and not freed, as one story about the first; or nothing.
/// `handed_back` are the bytes through which a routine's caller gets pointers. With those, a block is no leak if it can
/// be reached from them or from the program's data. Without, the program has ended, and should have freed them all.
std::optional<Story> find_leaks(Checker& checker, const std::optional<std::vector<std::vector<std::byte>>>& handed_back,
                                const std::function<bool(const Location&)>& is_students);

} // namespace abide
