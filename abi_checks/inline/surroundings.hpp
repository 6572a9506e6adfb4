// How far around an access there is nothing that a rule would have to say anything about.
#pragma once

#include "abi_checks/rules/scene.hpp"

namespace abide {

/// A range around some bytes, which can only shrink. It is lost once it no longer holds them.
class SafeSurroundings {
public:
    /// It begins clear of the edges of heap blocks, and of the buffers of a routine under test.
    SafeSurroundings(const RuleContext& context, AddressRange bytes, bool writes);

    void keep_within(AddressRange outer) {
        range_ = {std::max(range_.start, outer.start), std::min(range_.end, outer.end)};
    }
    void keep_out_of(AddressRange obstacle) {
        keep_within(obstacle.start < bytes_.start ? AddressRange{obstacle.end, range_.end}
                                                  : AddressRange{{}, obstacle.start});
    }
    /// For bytes on the stack: above sp, within the frame that holds them, and for a store clear of its save slots.
    void keep_within_frame(const ShadowStack& stack, Address sp);
    void lose() { range_ = {}; }

    [[nodiscard]] bool is_lost() const { return !range_.holds(bytes_); }
    [[nodiscard]] AddressRange range() const { return range_; }

private:
    AddressRange bytes_;
    bool writes_;
    AddressRange range_{{}, address_space_end};
};

} // namespace abide
