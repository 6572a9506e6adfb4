// Tells `MallocCalls` of each call of malloc and its kin, without turning the records of the open calls into frames.
//
// Every one of those calls would otherwise have to return through the tracker, and a program that allocates a lot would
// spend a third of its time there. So the first block of such a function sends a notice. The notice replaces the host's
// return address in the call's record with that of a routine which sends a second one.
#pragma once

#include "abi_checks/inline/frame_record.hpp"
#include "abi_checks/stack/malloc_calls.hpp"

namespace abide {

class MallocNotices {
public:
    MallocNotices(MallocCalls& calls, const BlockCache& blocks) : calls_(&calls), blocks_(&blocks) {}

    void attach(x64::Assembler& assembler, const std::uint8_t* notify);
    [[nodiscard]] bool is_entry(const Block& block) const { return calls_->is_entry(block.start); }
    void emit_entry(const Block& block);

    /// The scene is the tracker's, for which the record `first` stands.
    void on_notice(const Scene& scene, std::byte* stack_pointer, const FrameRecord* first);
    /// The records have been dropped, so the tracker hears of the returns.
    void forget_returns() { returns_.clear(); }

private:
    struct Shared {
        std::uint32_t entry = 0;                    ///< The number of the block that sends the notice. 0 for a return.
        const std::uint8_t* after_return = nullptr; ///< Where generated code goes on after the notice of one.
    };

    MallocCalls* calls_;
    const BlockCache* blocks_;
    x64::Assembler* as_ = nullptr;
    Shared* shared_ = nullptr;
    const std::uint8_t* notify_ = nullptr;
    const std::uint8_t* notify_of_return_ = nullptr;
    std::vector<CallEntry> returns_; ///< As they were before they were replaced, with the innermost last.
};

} // namespace abide
