#include "abi_checks/inline/proven_accesses.hpp"

#include "emulator/engine/translator/instruction_writer.hpp"

#include <algorithm>

namespace abide {
namespace {

using namespace Xbyak::util;
using x64::If;

bool are_same(AddressRange one, AddressRange other) {
    return one.start == other.start && one.end == other.end;
}

} // namespace

static_assert(sizeof(AddressRange) == 16 && offsetof(AddressRange, start) == 0);

void ProvenAccesses::attach(x64::Assembler& assembler) {
    x64::Assembler& as = assembler;
    as_ = &as;
    shared_ = &as.allocate<Shared>();
    for (AddressRange*& table : shared_->tables) {
        // Fresh pages hold empty ranges, and cost nothing until they are used.
        table = reinterpret_cast<AddressRange*>(as.allocate_bytes(table_size * sizeof(AddressRange), page_size));
    }

    shared_->lowest = shared_->on_stack.data();
    shared_->lowest->start = {~std::uint64_t{0}};

    forget_stack_ = as.here();
    as.push(rax);
    as.push(rcx);
    as.mov(rcx, as.at(shared_->lowest));
    x64::Code again = as.here();
    as.cmp(rdx, qword[rcx + offsetof(StackEntry, start)]);
    const x64::Jump is_done = as.jump(If::below_or_equal);
    as.mov(rax, qword[rcx + offsetof(StackEntry, entry)]);
    as.mov(qword[rax + offsetof(AddressRange, end)], 0);
    as.sub(rcx, sizeof(StackEntry));
    as.jump(again);
    as.land(is_done);
    as.mov(as.at(shared_->lowest), rcx);
    as.pop(rcx);
    as.pop(rax);
    as.ret();
}

std::vector<x64::Jump> ProvenAccesses::emit_test(const MemoryAccess& access, Address pc) {
    x64::Assembler& as = *as_;
    x64::compute_address(as, access, pc);
    as.rorx(ecx, eax, granule_bits - std::countr_zero(sizeof(AddressRange)));
    as.and_(ecx, (table_size - 1) * sizeof(AddressRange));
    as.add(rcx, as.at(shared_->tables.at(access.writes ? 1 : 0)));
    as.lea(rdx, ptr[rax + access.size]);
    std::vector<x64::Jump> failures;
    as.cmp(rdx, qword[rcx + offsetof(AddressRange, end)]);
    failures.push_back(as.jump(If::above));
    as.cmp(rax, qword[rcx + offsetof(AddressRange, start)]);
    failures.push_back(as.jump(If::below));
    if (access.writes) {
        return failures;
    }
    const std::vector<x64::Jump> misses = std::exchange(failures, {});
    x64::Code passed = as.here();
    as.cold([&] {
        for (const x64::Jump miss : misses) {
            as.land(miss);
        }
        as.cmp(rax, as.use(Register::sp, rcx));
        failures.push_back(as.jump(If::below));
        as.cmp(rdx, as.at(shared_->end_of_stack));
        as.jump(If::below_or_equal, passed);
        failures.push_back(as.jump());
    });
    return failures;
}

void ProvenAccesses::revise(const ShadowStack& stack) {
    if (const std::pair now(context_->heap.changes(), context_->buffer_changes); std::exchange(changes_, now) != now) {
        forget_all();
    }
    if (stacks_.empty() || !are_same(stacks_.front(), stack.bounds)) {
        change_stack(stack.bounds);
    }
    // Until generated code leaves again, no frame but the top one can change.
    forget_stack_below(stack.top().entry_sp);
}

void ProvenAccesses::change_stack(AddressRange bounds) {
    constexpr std::size_t most_stacks = 32;
    if (const auto known = std::ranges::find_if(stacks_, [&](AddressRange each) { return are_same(each, bounds); });
        known != stacks_.end()) {
        std::iter_swap(stacks_.begin(), known);
        forget_stack_below(address_space_end);
        shared_->end_of_stack = {};
        return;
    }
    stacks_.resize(std::min(stacks_.size(), most_stacks));
    stacks_.insert(stacks_.begin(), bounds);
    forget_all();
}

bool ProvenAccesses::learn(const ShadowStack& stack, std::span<FrameRecord> records, AddressRange bytes, bool writes) {
    SafeSurroundings safe(*context_, bytes, writes);
    const bool is_on_stack = stack.bounds.contains(bytes.start);
    is_on_stack ? keep_within_owner(safe, stack, records, bytes.start, writes) : safe.keep_out_of(stack.bounds);
    const bool is_on_some_stack = std::ranges::any_of(stacks_, [&](AddressRange each) { return each.overlaps(bytes); });
    if (!is_on_some_stack) {
        std::ranges::for_each(stacks_, [&](AddressRange each) { safe.keep_out_of(each); });
    }
    if (safe.is_lost()) {
        return false;
    }
    if (is_on_stack && !writes && !SafeSurroundings(*context_, stack.bounds, false).is_lost()) {
        shared_->end_of_stack = stack.bounds.end;
    } else {
        note(safe.range(), bytes.start, writes, is_on_some_stack);
    }
    return true;
}

void ProvenAccesses::keep_within_owner(SafeSurroundings& safe, const ShadowStack& stack, std::span<FrameRecord> records,
                                       Address start, bool writes) const {
    // The routine that runs has no frame, so sp is as it was at its call.
    Address sp = records.front().entry_sp;
    auto owner = records.begin();
    for (; owner->entry_sp <= start && owner + 1 != records.end(); ++owner) {
        sp = std::max(sp, owner->entry_sp);
    }
    const bool is_first = owner + 1 == records.end();
    owner->unwritten |= FrameRecord::has_safe_ranges;
    if (is_first) {
        safe.keep_within_frame(stack, sp);
    } else if (writes && blocks_->numbered(owner->activation >> 2).origin.trusted) {
        safe.lose();
    } else {
        safe.keep_within(stack.bounds);
        safe.keep_within({sp, owner->entry_sp});
    }
    if (!writes) {
        return;
    }
    owner->for_each_first_writer(*blocks_, is_first ? stack.top().written : RegisterSet{}, sp,
                                 [&](const Block& block, Address sp_at_start, std::uint32_t unwritten) {
                                     for (const SaveSite& site : block.save_sites) {
                                         if ((mask_of({site.reg}) & unwritten) != 0) {
                                             safe.keep_out_of(SaveRecord{&block, sp_at_start}.slot(site));
                                         }
                                     }
                                 });
}

/// Fills the entries for the part of the range that lies near the address.
void ProvenAccesses::note(AddressRange range, Address near, bool writes, bool is_on_stack) {
    const std::uint64_t reach = is_on_stack ? kibibyte : 4 * kibibyte;
    const std::uint64_t first = (near - std::min(near - range.start, reach)).value >> granule_bits;
    const std::uint64_t last = (near + std::min(range.end - near - 1, reach)).value >> granule_bits;
    if (elsewhere_.size() > 2 * table_size) {
        forget_all();
    } else if (is_on_stack && last - first + 1 >= static_cast<std::size_t>(shared_->on_stack.end() - shared_->lowest)) {
        forget_stack_below(address_space_end);
    }
    for (std::uint64_t granule = first; granule <= last; ++granule) {
        AddressRange& entry = shared_->tables.at(writes ? 1 : 0)[granule % table_size];
        if (is_on_stack) {
            StackEntry* place = ++shared_->lowest;
            for (; place[-1].start < range.start; --place) {
                *place = place[-1];
            }
            *place = {range.start, &entry};
        } else if (!entry.end) {
            elsewhere_.push_back(&entry);
        }
        entry = range;
    }
}

void ProvenAccesses::forget_stack_below(Address end) {
    for (; shared_->lowest->start < end; --shared_->lowest) {
        *shared_->lowest->entry = {};
    }
}

void ProvenAccesses::forget_all() {
    forget_stack_below(address_space_end);
    for (AddressRange* entry : elsewhere_) {
        *entry = {};
    }
    elsewhere_.clear();
    shared_->end_of_stack = {};
}

} // namespace abide
