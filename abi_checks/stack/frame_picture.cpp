#include "abi_checks/stack/frame_picture.hpp"

#include <algorithm>

namespace abide {

namespace {

void draw_saves(FramePicture& picture, std::span<const SaveRecord> records, Address entry_sp, bool are_its_own) {
    for (const SaveRecord& record : records) {
        for (const SaveSite& site : record.block->save_sites) {
            if (record.saved.contains(site.reg) && (!are_its_own || record.slot(site).start < entry_sp)) {
                picture.saves.push_back(
                    {record.slot(site).start.distance_from(entry_sp), site.size,
                     text("{}saved {}", are_its_own ? "" : "the caller's ", name_of(site.reg, site.size))});
            }
        }
    }
}

} // namespace

std::optional<FramePicture> picture_frame(const Scene& scene, const Finding& finding) {
    using enum Rule;
    constexpr std::array of_accesses{below_sp_write, below_sp_read, saved_slot_overwrite, caller_frame_write};
    constexpr std::array of_sp{sp_restored, sp_aligned_call, sp_aligned_access};
    const bool is_of_access = std::ranges::count(of_accesses, finding.rule) != 0;
    // At a call the callee's frame is already there.
    const std::size_t depth =
        scene.stack.depth() - (finding.rule == sp_aligned_call && scene.stack.depth() > 0 ? 1 : 0);
    if (depth == 0 || finding.severity != Severity::error ||
        (!is_of_access && std::ranges::count(of_sp, finding.rule) == 0)) {
        return std::nullopt;
    }
    const Address entry_sp = scene.stack.frames()[depth].entry_sp;
    FramePicture picture{.sp = scene.cpu().read_address(Register::sp).distance_from(entry_sp)};
    draw_saves(picture, scene.stack.saves_of(depth - 1), entry_sp, false);
    draw_saves(picture, scene.stack.saves_of(depth), entry_sp, true);
    const Address instruction = finding.story.location.address;
    if (const auto access = scene.decode(instruction).memory;
        access && is_of_access && AddressRange{scene.block.start, scene.block.end()}.contains(instruction)) {
        picture.accesses.push_back({access->range(scene.cpu(), instruction).start.distance_from(entry_sp), access->size,
                                    access->writes ? "this store" : "this load"});
    }
    return picture;
}

} // namespace abide
