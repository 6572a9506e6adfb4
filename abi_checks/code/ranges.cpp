#include "abi_checks/code/ranges.hpp"

#include <algorithm>

namespace abide {

std::vector<AddressRange> joined(std::vector<AddressRange> ranges, std::uint64_t gap) {
    std::erase_if(ranges, [](AddressRange range) { return range.start >= range.end; });
    std::ranges::sort(ranges, {}, &AddressRange::start);
    std::vector<AddressRange> result;
    for (const AddressRange range : ranges) {
        if (!result.empty() && (range.start <= result.back().end || range.start - result.back().end <= gap)) {
            result.back().end = std::max(result.back().end, range.end);
        } else {
            result.push_back(range);
        }
    }
    return result;
}

std::vector<AddressRange> few_ranges(std::vector<AddressRange> ranges) {
    constexpr std::size_t most = 6;
    for (std::uint64_t gap = 64; ranges.size() > most; gap *= 2) {
        ranges = joined(std::move(ranges), gap);
    }
    return ranges;
}

} // namespace abide
