// The bytes that a load or a store touches, where one range cannot say it. An inactive lane of SVE touches nothing,
// a gather touches many places, and a copy both reads and writes.
#pragma once

#include "emulator/a64/instruction.hpp"

#include <vector>

namespace abide {

struct TouchedBytes {
    AddressRange bytes;
    bool are_written = false;
    unsigned first_lane = 0;
};

/// What one lane touches. `start` is that of `MemoryAccess::range`, and `offsets` is the vector of a gather.
inline AddressRange bytes_of_lane(const MemoryAccess& access, const LaneAccess& lanes, Address start,
                                  const VectorValue* offsets, unsigned lane) {
    const std::uint64_t size = std::uint64_t{lanes.element_size} * lanes.registers;
    if (lanes.layout == LaneAccess::Layout::gathered) {
        start = untagged(start + access.scaled(lane_of(offsets, 8U * lanes.lane_size, lane)));
    } else if (lanes.layout != LaneAccess::Layout::broadcast) {
        start = start + lane * size;
    }
    return {start, start + size};
}

/// A count is a signed number to the hardware, which takes a negative one for the largest.
constexpr std::uint64_t block_size(std::uint64_t count) {
    return std::min(count, ~std::uint64_t{0} >> 9);
}

/// Neighbouring lanes are joined. A load that may stop early touches only the lane that can fault, since it is there to
/// look past the end of the data. `registers` is a `Cpu` or a `CpuState`.
template <typename Registers>
std::vector<TouchedBytes> touched_bytes(const MemoryAccess& access, const Registers& registers, Address pc) {
    const AddressRange whole = access.range(registers, pc);
    std::vector<TouchedBytes> touched;
    if (access.count != Register::none) {
        const std::uint64_t size = block_size(registers.read(access.count));
        if (access.source != Register::none && size != 0) {
            const Address source = untagged({registers.read(access.source)});
            touched.push_back({{source, source + size}});
        }
        if (size != 0) {
            touched.push_back({{whole.start, whole.start + size}, true});
        }
        return touched;
    }
    if (!access.lanes) {
        return {{whole, access.writes}};
    }
    const LaneAccess& lanes = *access.lanes;
    const ScalableVector offsets =
        lanes.offsets != Register::none ? registers.read_scalable(lanes.offsets) : ScalableVector{};
    const bool wants_one = lanes.faults == LaneAccess::Faults::first || lanes.layout == LaneAccess::Layout::broadcast;
    for (unsigned lane = 0;
         lane < lanes.lanes && lanes.faults != LaneAccess::Faults::none && (touched.empty() || !wants_one); ++lane) {
        if (!is_active(registers.predicate(lanes.governing), lane * lanes.lane_size)) {
            continue;
        }
        const AddressRange bytes = bytes_of_lane(access, lanes, whole.start, offsets.data(), lane);
        if (lanes.offsets == Register::none && !touched.empty() && touched.back().bytes.end == bytes.start) {
            touched.back().bytes.end = bytes.end;
        } else {
            touched.push_back({bytes, access.writes, lane});
        }
    }
    return touched;
}

} // namespace abide
