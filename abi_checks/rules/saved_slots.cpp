// saved-slot-overwrite. Writing into a caller's frame is legal, since that is what a pointer argument is for. Only the
// slots where a caller keeps its saved registers are off limits.
#include "abi_checks/rules/rules.hpp"

#include <algorithm>

namespace abide {
namespace {

/// Of the hit slots of the frame at `depth`, those that it still needs. A register that holds what its slot holds has
/// been restored, or was stored as data for the callee to work on.
RegisterSet still_needed(const Scene& scene, std::size_t depth, const SaveRecord& record, RegisterSet hit) {
    for (const SaveSite& site : record.block->save_sites) {
        const bool in_frame_record = site.reg == Register::fp || site.reg == Register::lr;
        if (hit.contains(site.reg) && !in_frame_record &&
            scene.memory().try_read<std::uint64_t>(record.slot(site).start) == scene.entry_value(depth + 1, site.reg)) {
            hit.remove(site.reg);
        }
    }
    return hit;
}

/// A trusted library's saves are not recorded. Its first block stands in for them, if x29 shows that it is still in
/// force.
std::optional<SaveRecord> library_saves(const Scene& scene, std::size_t depth) {
    const Frame& frame = scene.stack.frames()[depth];
    const Block& entry = *frame.entry;
    const SaveRecord record{&entry, frame.entry_sp, {}, entry.saves, entry.saves};
    const auto fp_site = std::ranges::find(entry.save_sites, Register::fp, &SaveSite::reg);
    const bool in_force = fp_site != entry.save_sites.end() && !entry.saves_through_fp &&
                          record.slot(*fp_site).start == Address{scene.entry_value(depth + 1, Register::fp)} &&
                          scene.saved_link_at(record.slot(*fp_site).end) == frame.return_address;
    return in_force ? std::optional(record) : std::nullopt;
}

Story tell_overwrite(const Scene& scene, Address instruction, AddressRange bytes, const SaveRecord& record,
                     RegisterSet hit) {
    const std::vector<std::string> names = names_of(hit);
    const Address save = std::ranges::find(record.block->save_sites, *hit.begin(), &SaveSite::reg)->instruction;
    const Location owner = scene.locate(save);
    const Address entry_sp = scene.frame().entry_sp;
    const Register base = scene.decode(instruction).memory.value_or(MemoryAccess{}).base;
    const bool through_frame = base == Register::sp || base == Register::fp;
    const std::uint64_t excess =
        Address{bytes.end - entry_sp}.rounded_up(scene.context.policy.platform.stack_alignment).value;
    return {.message = text("{} overwrites the {} that {} saved", scene.routine(instruction), prose_list(names),
                            record.block->origin.trusted ? text("its caller in {}", owner.image) : owner.routine()),
            .location = scene.locate(instruction),
            .label = through_frame
                         ? text("reaches {} above where sp was at the call", counted(bytes.end - entry_sp, "byte"))
                         : text("stores to {}", bytes.start),
            .notes = {text("{} was saved at {}", names.front(), owner.brief())},
            .fix = through_frame
                       ? text("allocate before storing, and at least {} more than here; or use a smaller offset",
                              counted(excess, "byte"))
                       : "check the pointer and the length: the store runs past the buffer that it was given",
            .calls = scene.callers()};
}

/// A record is made when its block starts, before the save and whatever precedes that.
bool is_in_force(const Scene& scene, Address instruction, const SaveRecord& record, const SaveSite& site) {
    const bool is_yet_to_come =
        record.block == &scene.block && record.sp == scene.sp && instruction <= site.instruction;
    return record.live.contains(site.reg) && !is_yet_to_come;
}

/// Takes the slots that the store hits out of the record, and returns their registers.
RegisterSet take_hit_slots(const Scene& scene, Address instruction, AddressRange bytes, SaveRecord& record,
                           bool by_public_callee) {
    RegisterSet hit;
    for (const SaveSite& site : record.block->save_sites) {
        if (record.slot(site).overlaps(bytes) && is_in_force(scene, instruction, record, site)) {
            hit.add(site.reg);
            scene.context.slot_overwrites[record.slot(site).start.value] = {instruction, by_public_callee};
        }
    }
    record.live = record.live - hit;
    return hit;
}

/// libgcc's unwinder has memcpy put the landing pad's registers into its own save slots, and then "restores" them.
bool may_be_unwinder(const Scene& scene, const Frame& owner) {
    const Symbol* routine = scene.context.locator.routine_at(owner.entry->start);
    return routine != nullptr ? routine->name.starts_with("_Unwind_") : scene.block.origin.author != Author::person;
}

void check_frame(const Scene& scene, Address instruction, AddressRange bytes, std::size_t depth) {
    Frame& owner = scene.stack.frames()[depth];
    if (owner.has_own_convention) {
        return;
    }
    const bool by_public_callee = scene.frame().public_depth > depth;
    std::span<SaveRecord> records = scene.stack.saves_of(depth);
    auto stand_in = owner.entry->origin.trusted && by_public_callee ? library_saves(scene, depth) : std::nullopt;
    if (stand_in) {
        records = {&*stand_in, 1};
    }
    for (SaveRecord& record : records) {
        RegisterSet hit = take_hit_slots(scene, instruction, bytes, record, by_public_callee);
        if (by_public_callee && !stand_in) {
            hit = still_needed(scene, depth, record, hit);
        }
        if (hit.empty() || !by_public_callee || may_be_unwinder(scene, owner)) {
            continue; // If it matters, the restore will show it.
        }
        owner.damaged |= hit;
        if (!scene.frame().damaged.intersects({Register::sp, Register::fp}) &&
            scene.is_first_at(Rule::saved_slot_overwrite, scene.frame().entry->start, instruction)) {
            scene.context.log.report({Rule::saved_slot_overwrite, instruction, scene.entry_of(instruction)},
                                     [&] { return tell_overwrite(scene, instruction, bytes, record, hit); });
        }
    }
}

/// Whether the slot holds another register's save or half of its own, or the routine has kept the value nowhere.
bool cannot_restore(const Scene& scene, Address instruction, Register reg, Address slot) {
    const Frame& frame = scene.frame();
    if (frame.read.contains(reg)) {
        return false; // It may have a copy elsewhere.
    }
    if (!frame.saved.contains(reg)) {
        return slot < frame.entry_sp && !frame.sp_replaced && !frame.is_root();
    }
    return std::ranges::any_of(scene.stack.saves_of(scene.stack.depth()), [&](const SaveRecord& record) {
        return std::ranges::any_of(record.block->save_sites, [&](const SaveSite& site) {
            const AddressRange saved = record.slot(site);
            // Two halves that were saved as a pair are loaded as one.
            return (site.size < sizeof(Address)
                        ? site.reg == reg && saved.start <= slot && slot - saved.start <= site.size
                        : site.reg != reg && saved.start == slot) &&
                   is_in_force(scene, instruction, record, site);
        });
    });
}

} // namespace

void note_load_from_frame(const Scene& scene, Address instruction, const MemoryAccess& access, AddressRange bytes) {
    Frame& frame = scene.frame();
    RegisterSet lost;
    Address slot = bytes.start;
    for (const Register reg : access.data) {
        if (standard_pcs.callee_saved.contains(reg) && cannot_restore(scene, instruction, reg, slot)) {
            lost.add(reg);
        }
        slot = slot + access.data_size;
    }
    for (Address later = instruction + instruction_size; !lost.empty() && later < scene.block.end();
         later = later + instruction_size) {
        lost = lost - scene.decode(later).writes;
    }
    frame.destroyed |= lost;
}

void check_store_over_saves(const Scene& scene, Address instruction, AddressRange bytes) {
    // The root was not called, so nothing that it stores is a save.
    const std::size_t outermost = std::max<std::size_t>(scene.stack.owner_of(bytes.end - 1), 1);
    for (std::size_t depth = scene.stack.owner_of(bytes.start); depth >= outermost; --depth) {
        check_frame(scene, instruction, bytes, depth);
    }
}

} // namespace abide
