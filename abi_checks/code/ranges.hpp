#pragma once

#include "support/address.hpp"

#include <vector>

namespace abide {

/// Sorts the ranges, and joins those that are at most `gap` apart.
std::vector<AddressRange> joined(std::vector<AddressRange> ranges, std::uint64_t gap);

/// The engine walks the list of ranges at each watched instruction, so a few loose ones beat many exact ones.
std::vector<AddressRange> few_ranges(std::vector<AddressRange> ranges);

} // namespace abide
