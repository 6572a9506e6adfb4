// What generated code notes about one activation of a routine, in its entry on the host's stack.
//
// It is the least from which the `Frame` that the tracker would have made can be made later. Most activations return
// with nothing wrong, and their records are dropped unread. Whenever generated code leaves between two blocks, those of
// the open calls are turned into frames. The first record stands for the tracker's top frame, and holds only what has
// happened to that since generated code was entered.
#pragma once

#include "abi_checks/code/block_cache.hpp"
#include "emulator/engine/translator/inline_checks.hpp"

namespace abide {

/// The callee-saved registers and x30 differ modulo 32, so 32 bits hold a set of them.
constexpr std::uint32_t mask_of(RegisterSet registers) {
    return static_cast<std::uint32_t>(registers.bits() | registers.bits() >> 32);
}

struct FrameRecord {
    static constexpr RegisterSet tracked = standard_pcs.callee_saved | RegisterSet{Register::lr};
    static constexpr std::size_t tracked_count = 20;
    static constexpr std::uint32_t recent_size = 4;
    // Only the first record has these bits of `unwritten`, which stand for no register.
    static constexpr std::uint32_t is_first = 1;
    static constexpr std::uint32_t is_unusual = 2; ///< An indirect jump in it may be more than a jump.
    static constexpr std::uint32_t has_computed_sp = 4;
    static constexpr std::uint32_t has_replaced_sp = 8;
    static constexpr std::uint32_t has_safe_ranges = 16; ///< Any record may have this one: see proven_accesses.hpp.

    /// One for each tracked register.
    struct Slot {
        std::uint64_t entry_value; ///< Of the register that `slot_of` gives this slot, once that is written.
        // A block that has been the first to write a register, if that many had been written before it.
        std::uint32_t first_writer;
        std::uint32_t sp; ///< The low bits, at the start of that block.
    };

    CallEntry call;
    Address entry_sp;
    std::uint32_t unwritten;
    std::uint32_t recent_count;
    // Blocks are given by their numbers, and 0 is none.
    std::uint32_t last_writer; ///< Newer than any of `recent`.
    std::uint32_t last_call;
    std::uint32_t left_by;
    std::uint32_t unwritten_when_freed; ///< With `is_first` set, if the routine has freed its whole frame and gone on.
    std::uint32_t activation;           ///< See `activation_of`.
    std::array<std::uint32_t, recent_size> recent;
    std::array<Slot, tracked_count> slots;

    /// The registers that most routines use come first, so that a record touches few cache lines.
    static constexpr std::size_t slot_of(Register reg) {
        if (is_vector(reg)) {
            return index_of(reg) - index_of(v_register(8)) + 11;
        }
        return reg == Register::fp ? 0 : index_of(reg) - 18;
    }
    /// Calls `visit` for each block that has been the first to write a register, in order, with sp and the mask of the
    /// unwritten registers at its start. `written` are those from before the record, and sp lay within 2 GiB of
    /// `nearby`.
    template <typename Visit>
    void for_each_first_writer(const BlockCache& blocks, RegisterSet written, Address nearby, Visit visit) const {
        constexpr std::uint32_t all = mask_of(tracked);
        for (std::uint32_t rest = mask_of(tracked - written); rest != (unwritten & all);) {
            const Slot& slot = slots.at(static_cast<std::size_t>(std::popcount(all & ~rest)));
            const Block& block = blocks.numbered(slot.first_writer);
            visit(block, nearby.moved(static_cast<std::int32_t>(slot.sp - static_cast<std::uint32_t>(nearby.value))),
                  rest);
            rest &= ~mask_of(block.writes);
        }
    }

    static constexpr std::uint32_t class_bits = 3;
    static std::uint32_t activation_of(const Block& entry, CallClass call_class) {
        return entry.number << 2 | static_cast<std::uint32_t>(call_class);
    }
};

static_assert(std::is_standard_layout_v<FrameRecord> && offsetof(FrameRecord, call) == 0);
static_assert(offsetof(FrameRecord, recent_count) == offsetof(FrameRecord, unwritten) + 4, "one store sets both");
static_assert(offsetof(FrameRecord, activation) == offsetof(FrameRecord, last_writer) + 16, "one store clears four");

} // namespace abide
