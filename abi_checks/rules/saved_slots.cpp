// saved-slot-overwrite. Writing into a caller's frame is legal, since that is what a pointer argument is for. Only the
// slots where a caller keeps its saved registers are off limits.
#include "abi_checks/rules/rules.hpp"

#include <algorithm>

namespace abide {
namespace {

Register base_of(const Scene& scene, Address instruction) {
    return scene.decode(instruction).memory.value_or(MemoryAccess{}).base;
}

/// The value that x29 had when the frame at `depth` was called.
Address entry_fp(const Scene& scene, std::size_t depth) {
    const auto writes = scene.stack.writes.from(scene.stack.frames()[depth].first_write);
    const auto write = std::ranges::find(writes, Register::fp, &FirstWrite::reg);
    return write != writes.end() ? Address{write->entry_value} : scene.cpu().read_address(Register::fp);
}

/// A trusted library's saves are not recorded. Its first block stands in for them, if x29 shows that it is still in
/// force.
std::optional<SaveRecord> library_saves(const Scene& scene, std::size_t depth) {
    const Frame& frame = scene.stack.frames()[depth];
    const Block& entry = *frame.entry;
    const SaveRecord record{&entry, frame.entry_sp, {}, entry.saves, entry.saves};
    const auto fp_site = std::ranges::find(entry.save_sites, Register::fp, &SaveSite::reg);
    const bool in_force = fp_site != entry.save_sites.end() && !entry.saves_through_fp &&
                          record.slot(*fp_site).start == entry_fp(scene, depth + 1) &&
                          scene.memory().try_read<Address>(record.slot(*fp_site).end) == frame.return_address;
    return in_force ? std::optional(record) : std::nullopt;
}

Story tell_overwrite(const Scene& scene, Address instruction, AddressRange bytes, const SaveRecord& record,
                     RegisterSet hit) {
    const std::vector<std::string> names = names_of(hit);
    const Address save = std::ranges::find(record.block->save_sites, *hit.begin(), &SaveSite::reg)->instruction;
    const Location owner = scene.locate(save);
    const Address entry_sp = scene.frame().entry_sp;
    const Register base = base_of(scene, instruction);
    const std::uint64_t excess =
        Address{bytes.end - entry_sp}.rounded_up(scene.inquiry.policy.platform.stack_alignment).value;
    return {.message = text("{} overwrites the {} that {} saved", scene.routine(instruction), prose_list(names),
                            record.block->origin.trusted ? text("its caller in {}", owner.image) : owner.routine()),
            .location = scene.locate(instruction),
            .label = text("reaches {} past the top of its own frame", counted(bytes.end - entry_sp, "byte")),
            .notes = {text("{} was saved at {}", names.front(), owner.brief())},
            .fix = base == Register::sp || base == Register::fp
                       ? text("use a smaller offset, or make the frame {} larger", counted(excess, "byte"))
                       : "check the pointer and the length: the store runs past the buffer that it was given",
            .calls = scene.callers()};
}

/// Takes the slots that the store hits out of the record, and returns their registers.
RegisterSet take_hit_slots(const Scene& scene, Address instruction, AddressRange bytes, SaveRecord& record) {
    RegisterSet hit;
    for (const SaveSite& site : record.block->save_sites) {
        // The record is made when its block starts, before the save and whatever precedes that.
        const bool not_saved_yet =
            record.block == &scene.block && record.sp == scene.sp && instruction <= site.instruction;
        if (record.live.contains(site.reg) && record.slot(site).overlaps(bytes) && !not_saved_yet) {
            hit.add(site.reg);
            scene.inquiry.slot_overwrites[record.slot(site).start.value] = instruction;
        }
    }
    record.live = record.live - hit;
    return hit;
}

/// libgcc's unwinder has memcpy put the landing pad's registers into its own save slots, and then "restores" them.
bool may_be_unwinder(const Scene& scene, const Frame& owner) {
    const Symbol* routine = scene.inquiry.locator.routine_at(owner.entry->start);
    return routine != nullptr ? routine->name.starts_with("_Unwind_") : scene.block.origin.author != Author::person;
}

void check_frame(const Scene& scene, Address instruction, AddressRange bytes, std::size_t depth) {
    Frame& owner = scene.stack.frames()[depth];
    const bool by_public_callee = scene.frame().public_depth > depth;
    std::span<SaveRecord> records = scene.stack.saves_of(depth);
    auto stand_in = owner.entry->origin.trusted && by_public_callee ? library_saves(scene, depth) : std::nullopt;
    if (stand_in) {
        records = {&*stand_in, 1};
    }
    for (SaveRecord& record : records) {
        RegisterSet hit = take_hit_slots(scene, instruction, bytes, record);
        // A register that its routine has not changed may have been stored as data, for the callee to work on.
        hit = stand_in ? hit : hit & (owner.written | RegisterSet{Register::fp, Register::lr});
        if (hit.empty() || !by_public_callee || may_be_unwinder(scene, owner)) {
            continue; // If it matters, the restore will show it.
        }
        owner.damaged |= hit;
        if (!scene.frame().damaged.intersects({Register::sp, Register::fp}) &&
            scene.is_first_at(Rule::saved_slot_overwrite, scene.frame().entry->start, instruction)) {
            scene.inquiry.log.report({Rule::saved_slot_overwrite, instruction, scene.entry_of(instruction)},
                                     [&] { return tell_overwrite(scene, instruction, bytes, record, hit); });
        }
        // The routine is wrong about where its frame is, so its own epilogue will be wrong in the same way.
        if (base_of(scene, instruction) == Register::sp) {
            scene.frame().misplaced = true;
        }
    }
}

} // namespace

void check_store_over_saves(const Scene& scene, Address instruction, AddressRange bytes) {
    // The root was not called, so nothing that it stores is a save.
    const std::size_t outermost = std::max<std::size_t>(scene.stack.owner_of(bytes.end - 1), 1);
    for (std::size_t depth = scene.stack.owner_of(bytes.start); depth >= outermost; --depth) {
        check_frame(scene, instruction, bytes, depth);
    }
}

} // namespace abide
