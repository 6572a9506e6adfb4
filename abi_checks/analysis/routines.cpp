#include "abi_checks/analysis/routines.hpp"

#include "abi_checks/analysis/evaluator.hpp"
#include "abi_checks/code/special_routines.hpp"

#include <algorithm>

namespace abide {
namespace {

bool never_returns(std::string_view name) {
    static const std::set<std::string_view> names{"abort",
                                                  "exit",
                                                  "_exit",
                                                  "_Exit",
                                                  "quick_exit",
                                                  "pthread_exit",
                                                  "thrd_exit",
                                                  "err",
                                                  "errx",
                                                  "verr",
                                                  "verrx",
                                                  "longjmp",
                                                  "_longjmp",
                                                  "siglongjmp",
                                                  "__longjmp_chk",
                                                  "__assert_fail",
                                                  "__assert_rtn",
                                                  "__stack_chk_fail",
                                                  "__chk_fail",
                                                  "__libc_start_main",
                                                  "__cxa_throw",
                                                  "__cxa_rethrow",
                                                  "__cxa_bad_cast",
                                                  "__cxa_bad_typeid",
                                                  "__cxa_call_unexpected",
                                                  "__cxa_throw_bad_array_new_length",
                                                  "_Unwind_Resume",
                                                  "_ZSt9terminatev"};
    const bool is_of_cxx_library = name.starts_with("_ZSt") && name.find("__throw_") != std::string_view::npos;
    // Go's morestack starts its caller again, on a larger stack.
    return names.contains(name) || is_of_cxx_library || name.starts_with("runtime.morestack");
}

/// Whether the entry describes a whole function, and not a part that the compiler has moved out of one.
bool begins_with_empty_frame(const UnwindEntry& entry, const std::string& file) try {
    const UnwindRow row = rows_of(entry, file).front();
    return !row.cfa_is_expression && row.cfa_register == UnwindRow::sp && row.cfa_offset == 0 &&
           !entry.is_signal_frame && row.general[UnwindRow::link].kind != UnwindRow::Place::Kind::undefined;
} catch (const Error&) {
    return true; // The routine's own check says that its table is damaged.
}

} // namespace

Routines::Routines(const CodeView& view, const Policy& policy) : view_(&view), policy_(&policy) {
    if (view.image) {
        provenance_.emplace(policy, modules_).add(modules_.add({view.image}));
    }
    add_declared_entries();
    for (const Address entry : declared_entries_) {
        add(entry);
    }
    if (view.image && view.image->go_table() != nullptr) {
        GoCode go_code;
        go_code.add(modules_.executable(), policy);
        for (const Symbol& function : view.image->go_table()->functions()) {
            if (go_code.routine_at(function.address) != nullptr) {
                by_entry_[function.address] = &routines_.emplace_back(
                    Routine{function.address, &function, Visibility::global, true, false, false, true});
            }
        }
    }
}

void Routines::add_declared_entries() {
    for (const Symbol& symbol : view_->symbols.all()) {
        if (symbol.in_code && (symbol.typed_function || symbol.visibility != Visibility::local)) {
            declared_entries_.push_back(symbol.address);
        }
    }
    for (const UnwindEntry& entry : view_->unwind_entries) {
        declared_entries_.push_back(entry.range.start);
    }
    // In a Mach-O file each label counts as the start of a function.
    std::ranges::copy_if(view_->function_starts, std::back_inserter(declared_entries_),
                         [&](Address start) { return view_->symbols.at(start) == nullptr && !is_hand_written(start); });
    std::ranges::sort(declared_entries_);
    declared_entries_.erase(std::ranges::unique(declared_entries_).begin(), declared_entries_.end());
}

const Routine* Routines::at(Address entry) const {
    const auto found = by_entry_.find(entry);
    return found != by_entry_.end() ? found->second : nullptr;
}

Routine* Routines::add(Address entry) {
    const CodeFile* file = view_->file_at(entry);
    if (by_entry_.contains(entry) || file == nullptr || view_->code_around(entry).bytes.empty() ||
        go_table_for(entry) != nullptr) {
        return nullptr;
    }
    const Symbol* symbol = view_->symbols.at(entry);
    const UnwindEntry* unwind = unwind_entry_at(view_->unwind_entries, entry);
    Routine routine{.entry = entry,
                    .symbol = symbol,
                    .visibility = symbol != nullptr ? symbol->visibility : Visibility::local,
                    .is_hand_written = is_hand_written(entry),
                    .has_unwind_entry = unwind != nullptr,
                    .is_special = symbol != nullptr && has_convention_of_its_own(symbol->name)};
    const bool is_fragment = unwind != nullptr && unwind->compact_encoding == 0 && unwind->range.start == entry &&
                             routine.visibility == Visibility::local && !begins_with_empty_frame(*unwind, file->name);
    // Nothing calls a program's entry point, so it owes nobody anything.
    const bool is_start = (view_->image && entry == view_->image->plan().entry && entry != Address{}) ||
                          (symbol != nullptr && symbol->name == "_start");
    const bool is_of_toolchain = provenance_ && provenance_->origin_of(entry).trusted;
    if (is_fragment || is_of_toolchain || (is_start && (symbol == nullptr || symbol->name.ends_with("start")))) {
        return nullptr;
    }
    by_entry_[entry] = &routines_.emplace_back(std::move(routine));
    return &routines_.back();
}

AddressRange Routines::between_entries(Address address) const {
    const auto next = by_entry_.upper_bound(address);
    const Region* region = view_->region_at(address);
    AddressRange range = region != nullptr ? region->range : AddressRange{};
    range.start = next != by_entry_.begin() ? std::max(range.start, std::prev(next)->first) : range.start;
    range.end = next != by_entry_.end() ? std::min(range.end, next->first) : range.end;
    return range;
}

bool Routines::is_declared_entry(Address address) const {
    const GoTable* go = go_table_for(address);
    return go != nullptr ? go->function_at(address)->address == address
                         : std::ranges::binary_search(declared_entries_, address);
}

bool Routines::is_hand_written(Address address) const {
    if (provenance_) {
        const Origin origin = provenance_->origin_of(address);
        return origin.author == Author::person && !origin.may_be_compiled;
    }
    const CodeFile* file = view_->file_at(address);
    return file != nullptr && file->is_hand_written;
}

const GoTable* Routines::go_table_for(Address address) const {
    return view_->image ? modules_.executable().go_table_for(address) : nullptr;
}

Address Routines::behind_stubs(Address target) const {
    constexpr int longest_stub = 6;
    constexpr RegisterSet for_stubs{Register::x16, Register::x17};
    std::optional<FrameState> state;
    Evaluator evaluator(*this);
    for (Address pc = target; pc < target + longest_stub * instruction_size; pc = pc + instruction_size) {
        const Instruction instruction = instruction_at(*view_, pc);
        if (instruction.flow == Flow::indirect_jump && state && for_stubs.contains(instruction.target)) {
            const Value& reached = (*state)[instruction.target];
            const Symbol* symbol = view_->symbols.at(target);
            const bool is_routine = symbol != nullptr && symbol->visibility != Visibility::local;
            return reached.is_address() && !is_routine ? reached.address() : target;
        }
        if (instruction.opcode == Opcode::hint && instruction.signing.pointer != Register::lr) {
            continue;
        }
        if (instruction.flow != Flow::next || instruction.writes.empty() || !(instruction.writes - for_stubs).empty()) {
            break;
        }
        evaluator.step(state ? *state : state.emplace(), instruction, pc);
    }
    return target;
}

bool Routines::is_public_call(Address branch, const Routine& routine) const {
    if (routine.is_special || policy_->strict || routine.is_go) {
        return !routine.is_special;
    }
    const bool is_from_assembly = is_hand_written(branch);
    if (routine.is_hand_written && !is_from_assembly) {
        return true;
    }
    // A branch within an object that has no relocation names a local label, though a global one may stand there too.
    const CodeFile* file = view_->file_at(branch);
    const bool is_by_named_pointer = file != nullptr && file->addressed_globals.contains(routine.entry) &&
                                     instruction_at(*view_, branch).target != Register::none;
    const bool names_local_label =
        !view_->image && view_->target == Target::linux_os && !view_->named_target(branch) && !is_by_named_pointer;
    if (routine.visibility == Visibility::hidden) {
        return !routine.is_hand_written;
    }
    return routine.visibility == Visibility::global && !(names_local_label && is_from_assembly);
}

Callee Routines::callee(Address branch, Address target) const {
    Callee callee{.address = target};
    if (const Import* import = view_->import_at(target)) {
        callee.name = import->name;
        callee.definition = at(import->definition);
    } else if (const GoTable* go = go_table_for(target)) {
        callee.name = go->function_at(target)->name;
    } else {
        callee.definition = callee.routine = at(target);
        const Symbol* symbol = callee.routine != nullptr ? callee.routine->symbol : view_->symbols.at(target);
        callee.name = symbol != nullptr ? symbol->name : "";
        callee.is_public = callee.routine != nullptr ? is_public_call(branch, *callee.routine)
                                                     : policy_->strict || view_->code_around(target).bytes.empty();
    }
    callee.convention = view_->variant_routines.contains(callee.name) ? &vector_pcs : &standard_pcs;
    const Summary* summary = callee.definition != nullptr ? &callee.definition->summary : nullptr;
    if ((callee.is_public && never_returns(callee.name)) || (summary != nullptr && !summary->may_return)) {
        callee.returns = Callee::Returns::never;
    } else if (!target || (summary != nullptr && summary->conduct != Summary::Conduct::not_analysed)) {
        callee.returns = Callee::Returns::surely;
    }
    return callee;
}

} // namespace abide
