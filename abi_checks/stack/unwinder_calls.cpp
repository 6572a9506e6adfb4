#include "abi_checks/stack/unwinder_calls.hpp"

#include "abi_checks/stories/hardening_stories.hpp"

namespace abide {
namespace {

/// What is wrong with the row for the call that opened the frame at `depth`, if anything is.
std::optional<Story> compare_with_open_call(const Scene& scene, std::size_t depth, const UnwindRow& row) {
    const Frame& callee = scene.stack.frames()[depth];
    const Frame& caller = scene.stack.frames()[depth - 1];
    const UnwindRow::Place link = row.general[UnwindRow::link];
    const bool is_from_sp = row.cfa_register == UnwindRow::sp;
    if (row.cfa_is_expression || (!is_from_sp && row.cfa_register != UnwindRow::frame_pointer) ||
        (link.kind != UnwindRow::Place::Kind::on_stack && link.kind != UnwindRow::Place::Kind::unchanged)) {
        return std::nullopt;
    }
    const Address base = is_from_sp ? callee.entry_sp : Address{scene.entry_value(depth, Register::fp)};
    const char* base_name = is_from_sp ? "sp" : "x29";
    if (base.moved(row.cfa_offset) != caller.entry_sp) {
        const std::int64_t distance = caller.entry_sp.distance_from(base);
        return Story{.message = "has the wrong address for its frame",
                     .label = text("here sp at the call is {0}{1:+}, and the table says {0}{2:+}", base_name, distance,
                                   row.cfa_offset),
                     .fix = text("describe the frame with `.cfi_def_cfa {}, {}`, after the instruction that makes it",
                                 base_name, distance)};
    }
    const Address saved = scene.saved_link_at(caller.entry_sp.moved(link.where));
    if (link.kind == UnwindRow::Place::Kind::unchanged || saved != caller.return_address) {
        return Story{.message = "has the wrong place for the caller's x30",
                     .label = "the return address is not where the table says",
                     .fix = "put `.cfi_offset x30, OFFSET` after the save; `abide check` gives the offset"};
    }
    return std::nullopt;
}

} // namespace

bool UnwinderCalls::add(const Module& module) {
    const bool is_static = module.number == 1 && module.image->plan().interpreter.empty();
    if (module.is_built_in || (!is_static && !module.name().starts_with("libgcc_s.so"))) {
        return false;
    }
    const auto symbols = module.image->symbols().all();
    const auto finder = std::ranges::find(symbols, "_Unwind_Find_FDE", &Symbol::name);
    if (finder != symbols.end()) {
        entries_.push_back(module.slid(finder->address));
    }
    return finder != symbols.end();
}

const CodeView* UnwinderCalls::view_of(const Module& module) {
    const auto [known, is_new] = views_.try_emplace(&module);
    try {
        return is_new ? (known->second = view_linked_file(module.image->path())).get() : known->second.get();
    } catch (const Error&) {
        return nullptr;
    }
}

void UnwinderCalls::on_entry(const Scene& scene) try {
    // It asks for the last byte of the call.
    const Address return_address = scene.cpu().read_address(Register::x0) + 1;
    const Address call = return_address - instruction_size;
    const Origin origin = scene.context.provenance.origin_of(call);
    if (origin.author != Author::person || origin.may_be_compiled) {
        return;
    }
    const auto frames = scene.stack.frames();
    std::size_t depth = frames.size() - 1;
    while (depth > 1 && frames[depth].return_address != return_address) {
        --depth;
    }
    // Nothing lies beyond the program's entry point.
    const CodeView* view = depth > 1 ? view_of(*origin.module) : nullptr;
    if (view == nullptr) {
        return;
    }
    const Address linked = origin.module->unslid(call);
    const UnwindEntry* entry = unwind_entry_at(view->unwind_entries, linked);
    std::optional<Story> story = entry != nullptr
                                     ? compare_with_open_call(scene, depth, row_at(rows_of(*entry, {}), linked))
                                     : tell_missing_unwind_table(scene.namer(), call);
    if (!story) {
        return;
    }
    scene.context.log.report(
        {Rule::unwind_info, call, scene.entry_of(call), entry != nullptr ? Severity::error : Severity::warning}, [&] {
            story->message = entry != nullptr ? text("the unwind table of {} {}", scene.routine(call), story->message)
                                              : story->message;
            story->location = scene.locate(call);
            story->notes.emplace_back("an exception or a backtrace has just come to this frame");
            story->calls = scene.callers(depth - 1);
            return *story;
        });
} catch (const Error&) {
    return; // A damaged table is for the unwinder to meet.
}

} // namespace abide
