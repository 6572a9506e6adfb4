// The test of each load and store in a routine that has a proof: see proof.hpp.
//
// Such routines are short, and get other pointers at each call. So the harmless ranges are looked up by address, in a
// table with an entry for each 256 bytes, and outlast the call.
//
// A load from the stack is harmless anywhere above sp, which needs no table. A range for stores there lies in the frame
// of a caller, between its save slots, and holds only while that frame stays as it is. The caller's record gets the bit
// `has_safe_ranges`. That takes its next save and its return off their quickest paths, to code that drops the ranges.
#pragma once

#include "abi_checks/inline/frame_record.hpp"
#include "abi_checks/inline/surroundings.hpp"

namespace abide {

class ProvenAccesses {
public:
    ProvenAccesses(const RuleContext& context, const BlockCache& blocks) : context_(&context), blocks_(&blocks) {}

    void attach(x64::Assembler& assembler);
    /// Returns the jumps that are taken unless the access is known to be harmless.
    std::vector<x64::Jump> emit_test(const MemoryAccess& access, Address pc);
    /// Generated code calls it to drop the ranges on the stack below the address in rdx. It changes only the flags.
    [[nodiscard]] const std::uint8_t* routine_to_forget_stack() const { return forget_stack_; }

    /// Drops the ranges that may no longer hold after the tracker has run.
    void revise(const ShadowStack& stack);
    /// Returns whether the access is harmless, and if so notes the range around it. `records` are those of the open
    /// calls, from the innermost to the first.
    bool learn(const ShadowStack& stack, std::span<FrameRecord> records, AddressRange bytes, bool writes);

private:
    static constexpr unsigned granule_bits = 8;
    static constexpr std::size_t table_size = 16384;
    static constexpr std::size_t most_on_stack = 128;

    struct StackEntry {
        Address start;
        AddressRange* entry = nullptr;
    };
    struct Shared {
        std::array<AddressRange*, 2> tables{}; ///< For loads, and for stores.
        Address end_of_stack;                  ///< Null if a heap block or a buffer lies in the stack.
        StackEntry* lowest = nullptr;
        /// From the highest address to the lowest. The first is above every address, and stands for no entry.
        std::array<StackEntry, most_on_stack> on_stack{};
    };
    void keep_within_owner(SafeSurroundings& safe, const ShadowStack& stack, std::span<FrameRecord> records,
                           Address start, bool writes) const;
    void change_stack(AddressRange bounds);
    void note(AddressRange range, Address near, bool writes, bool is_on_stack);
    void forget_stack_below(Address end);
    void forget_all();

    const RuleContext* context_;
    const BlockCache* blocks_;
    x64::Assembler* as_ = nullptr;
    Shared* shared_ = nullptr;
    const std::uint8_t* forget_stack_ = nullptr;
    std::pair<std::uint64_t, std::uint64_t> changes_; ///< Of the heap and of the buffers, when the ranges were made.
    /// The stacks that have been in use lately, with the current one first. No lasting range reaches into any, so
    /// that the ranges outlive a change of thread.
    std::vector<AddressRange> stacks_;
    std::vector<AddressRange*> elsewhere_; ///< The entries in use that are for no stack.
};

} // namespace abide
