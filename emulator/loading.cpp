#include "emulator/loading.hpp"

#include "loader/layout.hpp"

#include <algorithm>
#include <unistd.h>

namespace abide {
namespace {

void map_segment(AddressSpace& memory, const OpenImage& source, const Segment& segment, std::uint64_t slide) {
    const Address start = segment.range.start + slide;
    const AddressRange pages = memory.whole_pages(start, segment.range.size());
    const auto offset = static_cast<std::uint64_t>(segment.offset);
    const std::uint64_t lead = start - pages.start;
    if (segment.file_size == 0 || segment.file_size < segment.range.size()) {
        memory.map(pages, read_write);
    }
    if (segment.file_size != 0) {
        if (offset % page_size == lead % page_size && offset % memory.guest_page_size != lead) {
            throw Error(source.image->path(),
                        text("was linked for pages smaller than {} KiB", memory.guest_page_size / kibibyte),
                        "link it again with -z max-page-size=65536");
        }
        if (offset % memory.guest_page_size != lead) {
            throw Error(source.image->path(), "malformed: a segment's address and file offset differ within a page",
                        "link it again, without -N or -n");
        }
        const AddressRange from_file = memory.whole_pages(start, segment.file_size);
        memory.map(from_file, read_write,
                   {.descriptor = source.file.number(),
                    .offset = offset - lead,
                    .name = std::filesystem::absolute(source.image->path())});
        if (const Address end = start + segment.file_size; segment.file_size < segment.range.size()) {
            std::ranges::fill(memory.writable_bytes(end, from_file.end - end), std::byte{0});
        }
    }
    memory.protect(pages, segment.permissions);
}

} // namespace

void require_execute_permission(const Path& program) {
    if (access(program.c_str(), X_OK) != 0) {
        throw Error(program, "not executable: it lacks execute permission", text("run chmod +x {}", program));
    }
}

const Module& map_image(Machine& machine, OpenImage source, Address base) {
    const LoadPlan& plan = source.image->plan();
    const std::uint64_t slide =
        plan.position_independent ? base - plan.pages().start.rounded_down(machine.memory.guest_page_size) : 0;
    try {
        for (const Segment& segment : plan.segments) {
            map_segment(machine.memory, source, segment, slide);
        }
    } catch (const std::system_error& failure) {
        throw Error(source.image->path(),
                    text("cannot be mapped at {}: {}", plan.pages().start + slide, failure.what()),
                    text("link it above {}, and make sure that its data fits in memory", lowest_mapping));
    }
    return machine.add_module({std::move(source.image), slide});
}

} // namespace abide
