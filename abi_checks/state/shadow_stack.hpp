// The checker's record of the calls that are open on one guest stack.
//
// Nothing is read at a call. A register's value is taken just before a block first writes it, when it still is the
// value at the call, and compared at the return. So a routine pays only for the registers that it uses.
#pragma once

#include "abi_checks/code/block.hpp"
#include "abi_checks/state/pile.hpp"

#include <array>
#include <span>
#include <vector>

namespace abide {

/// The first write of a register in an activation.
struct FirstWrite {
    std::uint64_t entry_value = 0;
    const Block* block = nullptr;
    Register reg = Register::none;
};

/// Registers that one block saved.
struct SaveRecord {
    const Block* block = nullptr;
    Address sp; ///< At the start of the block.
    Address fp;
    RegisterSet saved;
    RegisterSet live; ///< Neither popped nor overwritten since.

    [[nodiscard]] AddressRange slot(const SaveSite& site) const {
        const Address start = (site.base == Register::sp ? sp : fp).moved(site.offset);
        return {start, start + site.size};
    }
};

/// One activation of a routine.
struct Frame {
    // NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): `recent` is read only up to `recent_count`.
    Frame(Address link, Address sp, const Block* site, const Block* first)
        : return_address(link), entry_sp(sp), call_site(site), entry(first) {}

    Address return_address;
    Address entry_sp;
    const Block* call_site;         ///< Null for the root, which nobody called.
    const Block* entry;             ///< After a tail call, the new routine's.
    std::uint32_t depth = 0;        ///< The root's is 0.
    std::uint32_t public_depth = 0; ///< Of the nearest frame, this one included, that is not private.
    std::uint32_t first_write = 0;
    std::uint32_t first_save = 0;
    std::uint32_t trace_depth = 0; ///< 0 unless the call is in the trace.
    CallClass call_class = CallClass::private_call;
    bool sp_computed = false;
    bool sp_replaced = false;
    bool wrote_fpcr = false;
    bool lenient = false;         ///< Frames above it were lost, so a return that matches nothing proves nothing.
    bool linked_by_hand = false;  ///< No call instruction stands before its return address.
    bool concerns_values = false; ///< The flow of values has to hear of its return.
    bool strayed = false;         ///< It has once returned into its own body.
    bool went_astray = false;     ///< It was open when control or sp went wrong. What it does after that is not judged.
    bool has_own_convention = false; ///< It stands for all the calls of such code: see own_convention.hpp.
    bool is_proven = false;          ///< Only the inline checks set and read this: see inline/proof.hpp.

    RegisterSet written;
    RegisterSet saved;
    RegisterSet read;      ///< Before being written. Kept only in hand-written code.
    RegisterSet destroyed; ///< Written without having been read, or restored by half: right only by luck.
    RegisterSet damaged;   ///< Wrong through a fault that has already been reported. May hold sp.

    const Block* sender = nullptr;  ///< While a stub passes a call on: the block that made it.
    const Block* left_by = nullptr; ///< The user's last jump to another routine.
    const Block* last_call = nullptr;
    const Block* unbalanced_return = nullptr; ///< The last return of a private callee that left sp changed.
    std::uint64_t recent_count = 0;
    std::array<const Block*, 4> recent; ///< A ring of the last watched blocks, in which to look for the restores.

    [[nodiscard]] bool is_root() const { return call_site == nullptr; }
    [[nodiscard]] const Block* newest_block() const {
        return recent_count != 0 ? recent[(recent_count - 1) % recent.size()] : nullptr;
    }
    /// A block that only writes stays the newest until the next comes, and is then forgotten: in a loop such blocks
    /// would soon push out the restores.
    void remember(const Block& block) {
        recent_count -= newest_block() != nullptr && newest_block()->only_writes ? 1U : 0U;
        recent[recent_count++ % recent.size()] = &block;
    }
    /// Newest first.
    [[nodiscard]] std::vector<const Block*> recent_blocks() const;
};

/// The instruction that left sp misaligned.
struct Misalignment {
    Address instruction;
    Address from_sp;
    Address owner; ///< The entry sp of the frame that it ran in.
};

/// A store below sp that the platform allows.
struct RedZoneStore {
    AddressRange bytes;
    Address instruction;
    // These three tell the activation that made it.
    const Block* entry = nullptr;
    Address entry_sp;
    std::uint32_t depth = 0;
    const Block* call = nullptr; ///< The first call that was made over it.
};

class ShadowStack {
public:
    ShadowStack(AddressRange memory, bool is_first, const Block& entry);

    AddressRange bounds;
    bool primary;                  ///< A thread's own stack.
    bool has_exact_bounds = false; ///< If not, other data may lie within them.
    Misalignment misalignment;
    Address resumed_sp; ///< Where the last non-local exit or change of stack left sp.
    Pile<FirstWrite> writes;
    Pile<SaveRecord> saves;
    std::vector<RedZoneStore> red_zone;

    [[nodiscard]] Frame& top() const { return frames_.top(); }
    [[nodiscard]] std::span<Frame> frames() const { return frames_.from(0); }
    [[nodiscard]] std::size_t depth() const { return top().depth; }

    [[nodiscard]] std::span<const FirstWrite> top_writes() const { return writes.from(top().first_write); }
    [[nodiscard]] std::span<SaveRecord> saves_of(std::size_t depth) const;
    [[nodiscard]] std::uint64_t bytes_in_use() const {
        return frames_.size() * sizeof(Frame) + writes.size() * sizeof(FirstWrite) + saves.size() * sizeof(SaveRecord);
    }

    Frame& push(Address return_address, Address sp, const Block& call_site, const Block& entry) {
        if ((top().depth + 1) % stackless_limit == 0) [[unlikely]] {
            fold_stackless_calls(sp);
        }
        const std::uint32_t depth = top().depth + 1;
        const std::uint32_t public_depth = top().public_depth;
        Frame& frame = frames_.push(return_address, sp, &call_site, &entry);
        frame.depth = depth;
        frame.public_depth = public_depth;
        frame.first_write = static_cast<std::uint32_t>(writes.size());
        frame.first_save = static_cast<std::uint32_t>(saves.size());
        return frame;
    }

    /// Forgets the top frame and all that it did.
    void pop() {
        writes.shrink_to(top().first_write);
        saves.shrink_to(top().first_save);
        frames_.pop();
    }

    /// Pops the top frame, and charges its caller with the registers in `changed` and the saves that lie above `sp`.
    void pop_into_caller(RegisterSet changed, bool fpcr_changed, Address sp);
    /// The slots of the top frame that lie below `sp` are no longer its own, unless `block` fills them after `now`.
    void release_slots_below(Address sp, const Block* block = nullptr, Address now = {}) const;
    /// The depth of the innermost frame that was called with this sp, and this return address if one is given; or 0.
    [[nodiscard]] std::size_t find(Address sp, Address return_address = {}) const;
    /// The depth of the frame whose part of the stack holds the address.
    [[nodiscard]] std::size_t owner_of(Address address) const;

    /// At each multiple of this depth the frames are looked over.
    static constexpr std::size_t stackless_limit = 4096;

private:
    void fold_stackless_calls(Address sp);

    Pile<Frame> frames_;
};

} // namespace abide
