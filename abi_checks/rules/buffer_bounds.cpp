// buffer-bounds.

#include "abi_checks/rules/value_rules.hpp"
#include <algorithm>

namespace abide {
namespace {

/// The first byte of the access that it may not touch, or else its end.
Address first_forbidden_byte(const GivenBuffers& buffers, bool writes, AddressRange bytes) {
    Address next = bytes.start;
    while (next < bytes.end) {
        const AddressRange allowed = buffers.allowed_at(next, writes);
        if (allowed.size() == 0) {
            return next;
        }
        next = allowed.end;
    }
    return bytes.end;
}

/// Of buffers that overlap, a store is meant for one that may change.
const GivenBuffer* buffer_meant(const GivenBuffers& buffers, bool writes, Address byte) {
    const GivenBuffer* meant = nullptr;
    for (const GivenBuffer& buffer : buffers.all) {
        if (buffer.neighbourhood.contains(byte) && (meant == nullptr || meant->is_read_only == writes)) {
            meant = &buffer;
        }
    }
    return meant;
}

void tell_place_in_array(const GivenBuffer& buffer, AddressRange bytes, Story& story) {
    const Rows& rows = buffer.rows;
    story.message +=
        text(" {} {}", bytes.start < buffer.origin ? "before the start of" : "past the end of", buffer.name);
    story.label += text("touches bytes {} to {}, and {} has {}", bytes.start.distance_from(buffer.origin),
                        bytes.end.distance_from(buffer.origin) - 1, buffer.name, rows.width);
}

void tell_place_in_rows(const GivenBuffer& buffer, AddressRange bytes, Story& story) {
    const Rows& rows = buffer.rows;
    const std::int64_t row = buffer.row_near(bytes.start);
    const Address start = buffer.origin.moved(row * rows.stride);
    story.message += text(" outside the rows of {}", buffer.name);
    story.label += text("touches bytes {} to {} of row {}, and {} has {} of {}", bytes.start.distance_from(start),
                        bytes.end.distance_from(start) - 1, row, buffer.name, counted(rows.height, "row"),
                        counted(rows.width, "byte"));
    story.notes.push_back(text("its stride is {} bytes, and any gap between rows is out of bounds", rows.stride));
}

} // namespace

void check_buffer_access(const Scene& scene, Address instruction, bool writes, AddressRange bytes) {
    const GivenBuffers& buffers = *scene.context.buffers;
    if (first_forbidden_byte(buffers, writes, bytes) == bytes.end) {
        return;
    }
    const GivenBuffer* buffer = buffer_meant(buffers, writes, bytes.start);
    if (buffer == nullptr || scene.context.undefined_uses != 0) {
        return;
    }
    // An access inside a library is the fault of the call that led there.
    const Address culprit =
        instruction == scene.context.last_library_call ? instruction : scene.users_instruction(instruction);
    if (!scene.is_first_at(Rule::buffer_bounds, buffer->neighbourhood.start, culprit)) {
        return;
    }
    scene.context.log.report({Rule::buffer_bounds, culprit, scene.entry_of(culprit)}, [&] {
        const Rows& rows = buffer->rows;
        Story story{.message = text("{} {}", scene.routine(culprit), writes ? "stores" : "loads from"),
                    .location = scene.locate(culprit),
                    .label = scene.decode(culprit).flow != Flow::next ? "this call " : "",
                    .fix = "check the loop's first and last round, and finish a length that is no multiple of the step "
                           "with smaller accesses",
                    .calls = scene.callers()};
        (rows.stride == 0 ? tell_place_in_array : tell_place_in_rows)(*buffer, bytes, story);
        if (rows.full_width() != rows.width || rows.full_height() != rows.height) {
            story.notes.push_back(text(
                "its margins may only be read: {} before and {} after{}", counted(rows.left, "byte"), rows.right,
                rows.stride == 0 ? ""
                                 : text(" each row, {} above and {} below", counted(rows.above, "row"), rows.below)));
        }
        if (buffer->is_read_only && writes && buffer->allowed_near(bytes.start, false, 1).holds(bytes)) {
            story.message = text("{} stores to {}, which it may only read", scene.routine(culprit), buffer->name);
            story.fix = "store elsewhere; or, if it is meant to change, drop `const` and describe it as inout[...]";
        } else if (!writes && buffers.read_block == 1) {
            story.notes.emplace_back(
                rows.stride == 0 ? "if it reads whole aligned blocks on purpose, allow that with --read-block 16"
                                 : "if callers leave room for such a load, describe that with margin(...)");
        }
        return story;
    });
}

} // namespace abide
