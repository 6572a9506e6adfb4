#pragma once

#include "abi_checks/code/block.hpp"
#include "support/page_map.hpp"

#include <array>
#include <deque>
#include <map>
#include <memory_resource>

namespace abide {

/// The summaries of the blocks that have run. A Block keeps its place in memory, so call stacks can point to it.
class BlockCache {
public:
    BlockCache(const AddressSpace& memory, const Policy& policy, const Provenance& provenance)
        : memory_(&memory), policy_(&policy), provenance_(&provenance) {}

    const Block& at(Address start, std::uint32_t size) {
        const Block* block = slot(start);
        return block != nullptr && block->start == start && block->size == size ? *block
                                                                                : find_or_summarize(start, size);
    }
    [[nodiscard]] const Block& numbered(std::uint32_t number) const { return *by_number_.at(number - 1); }
    /// A summary that is not kept, of a block that may never run.
    [[nodiscard]] Block summarize(AddressRange range) {
        return summarize_block(*memory_, range, *policy_, *provenance_, steps_);
    }

    /// From now on `forget` is called even for code that the guest overwrites by a store.
    void trust_writable_code() { compares_writable_code_ = false; }
    void forget(AddressRange range);
    /// For a range that now holds another image. Its blocks get new places in memory, so that what callers have learnt
    /// about the old ones is not taken for them.
    void retire(AddressRange range);
    /// Forgets the untrusted blocks, and returns where they are.
    std::vector<AddressRange> take_executed();
    [[nodiscard]] bool has_run(Address instruction) const;

private:
    struct Known {
        Block* block = nullptr;
        std::uint16_t offset = 0; ///< Of its start in the page.
        bool valid = false;
    };
    static constexpr std::size_t slot_count = 1U << 14;

    Block*& slot(Address start) { return recent_[start.value / instruction_size % slot_count]; }
    Block& find_or_summarize(Address start, std::uint32_t size);
    void invalidate(Known& known);

    std::array<Block*, slot_count> recent_{};
    std::vector<const Block*> by_number_;
    bool compares_writable_code_ = true;
    const AddressSpace* memory_;
    const Policy* policy_;
    const Provenance* provenance_;
    StepTable steps_;
    std::pmr::monotonic_buffer_resource arena_;
    std::pmr::deque<Block> blocks_{&arena_};
    PageMap<std::vector<Known>> known_; ///< In order. A block never crosses a page.
    /// What each block was summarised from, if the guest can overwrite it without a system call.
    std::map<Address, std::vector<std::byte>> writable_code_;
};

} // namespace abide
