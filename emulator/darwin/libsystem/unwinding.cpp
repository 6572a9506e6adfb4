// The unwinder that Rust's panics and C++'s exceptions use: level 1 of the Itanium C++ ABI's "Exception Handling".
//
// Raising an exception walks the stack twice. The first walk asks each function's personality routine whether it has a
// handler. The second stops at each function with code to run, and jumps there. That code ends with _Unwind_Resume,
// which goes on with the second walk.

#include "emulator/darwin/arguments.hpp"
#include "emulator/darwin/libsystem/parts.hpp"
#include "loader/unwind/unwind_table.hpp"

namespace abide::darwin {
namespace {

enum UnwindReason : std::uint8_t {
    no_reason = 0,
    foreign_exception_caught = 1,
    second_walk_failed = 2,
    first_walk_failed = 3,
    end_of_stack = 5,
    handler_found = 6,
    install_context = 7,
    continue_unwinding = 8,
};

enum UnwindAction : std::uint8_t { searching = 1, cleaning_up = 2, at_handler = 4 };

struct ExceptionHeader {
    std::uint64_t language;
    Address clean_up;
    std::uint64_t unused;
    Address handlers_sp;
};

/// One function's registers at its call. The guest's routines get a pointer to a copy in its heap.
struct UnwindContext {
    std::array<std::uint64_t, 96> registers; ///< By DWARF's numbers.
    Address pc;
    Address function;
    Address language_data;
};

/// The images' unwind tables, each read when it is first needed. A damaged one counts as empty.
class UnwindTables {
public:
    explicit UnwindTables(Process& process) : process_(&process) {}

    /// Its addresses are the linker's.
    const UnwindEntry* entry_at(Address pc) {
        const LinkedImage* owner = process_->dyld.image_at(pc);
        if (owner == nullptr) {
            return nullptr;
        }
        if (!entries_.contains(owner->module)) {
            entries_[owner->module] = read(owner->image->file());
        }
        const auto& [compact, dwarf] = entries_[owner->module];
        const UnwindEntry* entry = unwind_entry_at(compact, owner->module->unslid(pc));
        return entry != nullptr ? entry : unwind_entry_at(dwarf, owner->module->unslid(pc));
    }

private:
    using CompactAndDwarf = std::pair<std::vector<UnwindEntry>, std::vector<UnwindEntry>>;

    static CompactAndDwarf read(const macho::MachFile& file) try {
        CompactAndDwarf entries;
        for (const macho::Section& section : file.sections()) {
            if (macho::text_of(section.name) == "__unwind_info") {
                entries.first = read_unwind_info(file.contents(section), file.base(), file.reader().file());
            } else if (macho::text_of(section.name) == "__eh_frame") {
                entries.second = read_eh_frame({{section.address}, file.contents(section)}, file.reader().file());
            }
        }
        std::ranges::sort(entries.second, {}, [](const UnwindEntry& entry) { return entry.range.start; });
        return entries;
    } catch (const Error&) {
        return {};
    }

    Process* process_;
    std::map<const Module*, CompactAndDwarf> entries_;
};

/// Nothing if it is damaged, or needs a DWARF expression for the caller's sp.
std::optional<UnwindRow> row_for(const UnwindEntry& entry, Address linked_pc) try {
    const UnwindRow row = entry.compact_encoding != 0 ? compact_row(entry) : row_at(rows_of(entry, ""), linked_pc);
    return row.cfa_is_expression || row.cfa_register > UnwindRow::sp ? std::nullopt : std::optional(row);
} catch (const Error&) {
    return std::nullopt;
}

/// Goes outwards from the caller of the current function of libSystem.
class StackWalk {
public:
    explicit StackWalk(Process& process) : process_(&process), place_(process.heap.allocate(sizeof(UnwindContext))) {
        for (unsigned number = 0; number < 32; ++number) {
            context_.registers.at(number) = process.cpu().read(x_register(number));
            context_.registers.at(UnwindRow::first_vector + number) = process.cpu().read(v_register(number));
        }
        context_.pc = process.cpu().read_address(Register::lr);
        first_ = context_;
        find_row();
    }

    [[nodiscard]] bool has_frame() const { return row_.has_value(); }
    [[nodiscard]] Address sp() const { return {context_.registers[UnwindRow::sp]}; }
    [[nodiscard]] Address personality() const { return personality_; }
    /// Hands the context to the guest.
    [[nodiscard]] Address shown() const {
        process_->memory().write(place_, context_);
        return place_;
    }

    void start_again() {
        context_ = first_;
        find_row();
    }

    void step() {
        using Kind = UnwindRow::Place::Kind;
        const UnwindRow row = row_.value_or(UnwindRow{});
        const auto inner = context_.registers;
        const Address outer_sp = Address{inner.at(row.cfa_register)}.moved(row.cfa_offset);
        const auto recover = [&](std::size_t number, UnwindRow::Place place) {
            std::uint64_t& value = context_.registers.at(number);
            if (place.kind == Kind::on_stack) {
                value = process_->memory().read<std::uint64_t>(outer_sp.moved(place.where));
            } else if (place.kind == Kind::in_register) {
                value = inner.at(static_cast<std::size_t>(place.where) % inner.size());
            } else if (place.kind != Kind::unchanged) {
                value = 0;
            }
        };
        for (std::size_t number = 0; number < row.general.size(); ++number) {
            recover(number, row.general.at(number));
        }
        for (std::size_t number = 0; number < row.vectors.size(); ++number) {
            recover(UnwindRow::first_vector + number, row.vectors.at(number));
        }
        const Address outer_pc{context_.registers[index_of(Register::lr)]};
        const bool goes_outwards = outer_sp > sp() || (outer_sp == sp() && outer_pc != context_.pc && ++leaves_ < 16);
        context_.registers[UnwindRow::sp] = outer_sp.value;
        context_.pc = goes_outwards ? outer_pc : Address{};
        find_row();
    }

    /// Goes on where the personality routine has said.
    void jump() const {
        const auto context = process_->memory().read<UnwindContext>(place_);
        for (unsigned number = 0; number < UnwindRow::sp; ++number) {
            process_->cpu().write(x_register(number), context.registers.at(number));
        }
        for (unsigned number = 8; number < 16; ++number) {
            process_->cpu().write(v_register(number), context.registers.at(UnwindRow::first_vector + number));
        }
        finish();
        process_->jump_outwards(context.pc, {context.registers[UnwindRow::sp]});
    }
    void finish() const { process_->heap.release(place_); }

private:
    void find_row() {
        const Address call = context_.pc - instruction_size;
        row_.reset();
        if (const UnwindEntry* entry = process_->state<UnwindTables>().entry_at(call)) {
            const Module& module = *process_->machine.modules.at(call);
            const auto slid = [&](Address linked) { return linked ? module.slid(linked) : linked; };
            row_ = row_for(*entry, module.unslid(call));
            context_.function = slid(entry->range.start);
            context_.language_data = slid(entry->landing_pad_table);
            personality_ = process_->memory().try_read<Address>(slid(entry->personality_slot)).value_or(Address{});
        } else if (process_->stubs.makes_callback_at(call)) {
            constexpr std::uint32_t only_frame_record = 0x400'0000;
            row_ = compact_row({.compact_encoding = only_frame_record});
            context_.function = process_->stubs.start_of(call);
            context_.language_data = personality_ = {};
        }
    }

    Process* process_;
    Address place_;
    UnwindContext context_{};
    UnwindContext first_{};
    std::optional<UnwindRow> row_;
    Address personality_;
    unsigned leaves_ = 0;
};

/// Without `searches` it goes on with the second walk.
Task unwind(Process& process, Address exception, bool searches) {
    AddressSpace& memory = process.memory();
    auto header = memory.read<ExceptionHeader>(exception);
    StackWalk walk(process);
    const auto ask = [&](std::uint64_t actions) {
        return GuestCall(process, walk.personality(), Word{1}, actions, header.language, exception, walk.shown());
    };
    int answer = continue_unwinding;
    for (; searches && walk.has_frame() && answer == continue_unwinding; walk.step()) {
        if (walk.personality()) {
            answer = static_cast<int>(co_await ask(searching));
            header.handlers_sp = walk.sp();
        }
    }
    if (searches && answer != handler_found) {
        walk.finish();
        give(process, int{answer == continue_unwinding ? end_of_stack : first_walk_failed});
        co_return;
    }
    memory.write(exception + offsetof(ExceptionHeader, handlers_sp), header.handlers_sp);
    walk.start_again();
    for (answer = continue_unwinding; walk.has_frame() && answer == continue_unwinding; walk.step()) {
        if (walk.personality()) {
            answer = static_cast<int>(
                co_await ask(walk.sp() == header.handlers_sp ? cleaning_up | at_handler : cleaning_up));
        }
        if (answer == install_context) {
            walk.jump();
            co_return;
        }
    }
    if (!searches) {
        throw Abort{"_Unwind_Resume has not reached the handler that was found for the exception"};
    }
    walk.finish();
    give(process, int{second_walk_failed});
}

Task raise_exception(Process& process, Address exception) {
    return unwind(process, exception, true);
}

Task visit_callers(Process& process, Address visitor, Word argument) {
    StackWalk walk(process);
    int answer = no_reason;
    for (; walk.has_frame() && answer == no_reason; walk.step()) {
        answer = static_cast<int>(co_await GuestCall(process, visitor, walk.shown(), argument));
    }
    walk.finish();
    give(process, answer != no_reason ? answer : end_of_stack);
}

int list_callers(Process& process, Address list, int room) {
    StackWalk walk(process);
    int count = 0;
    for (; walk.has_frame() && count < room; walk.step(), ++count) {
        process.memory().write(std::exchange(list, list + sizeof(Address)),
                               process.memory().read<UnwindContext>(walk.shown()).pc);
    }
    walk.finish();
    return count;
}

Task delete_exception(Process& process, Address exception) {
    if (const Address clean_up = process.memory().read<ExceptionHeader>(exception).clean_up) {
        co_await GuestCall(process, clean_up, Word{foreign_exception_caught}, exception);
    }
}

Address enclosing_function(Process& process, UnwindTables& tables, Address pc) {
    const UnwindEntry* entry = tables.entry_at(pc);
    return entry != nullptr ? process.machine.modules.at(pc)->slid(entry->range.start) : Address{};
}

std::uint64_t& register_in(UnwindContext* context, unsigned number) {
    if (number >= context->registers.size()) {
        throw Abort{text("the unwinder has no register {}", number)};
    }
    return context->registers.at(number);
}

} // namespace

Parts unwinding_parts() {
    // The compiler has its own <unwind.h>.
    return {
        {"",
         "",
         {},
         {
             function("int _Unwind_RaiseException(void *)", raise_exception),
             function("int _Unwind_Resume_or_Rethrow(void *)", raise_exception),
             function("void _Unwind_Resume(void *)",
                      [](Process& process, Address exception) { return unwind(process, exception, false); }),
             function("void _Unwind_DeleteException(void *)", delete_exception),
             function("int _Unwind_Backtrace(void *, void *)", visit_callers),
             function("void *_Unwind_FindEnclosingFunction(void *)", enclosing_function),
             function("long _Unwind_GetGR(void *, int)",
                      [](UnwindContext* context, unsigned number) { return register_in(context, number); }),
             function(
                 "void _Unwind_SetGR(void *, int, long)",
                 [](UnwindContext* context, unsigned number, Word value) { register_in(context, number) = value; }),
             function("long _Unwind_GetIP(void *)", [](UnwindContext* context) { return context->pc; }),
             function("long _Unwind_GetIPInfo(void *, int *)",
                      [](UnwindContext* context, int* is_before_instruction) {
                          *is_before_instruction = 0;
                          return context->pc;
                      }),
             function("void _Unwind_SetIP(void *, long)", [](UnwindContext* context, Address pc) { context->pc = pc; }),
             function("long _Unwind_GetCFA(void *)",
                      [](UnwindContext* context) { return context->registers[UnwindRow::sp]; }),
             function("long _Unwind_GetRegionStart(void *)", [](UnwindContext* context) { return context->function; }),
             function("long _Unwind_GetLanguageSpecificData(void *)",
                      [](UnwindContext* context) { return context->language_data; }),
             function("long _Unwind_GetDataRelBase(void *)", [] { throw Abort{"macOS has no data-relative base"}; }),
             function("long _Unwind_GetTextRelBase(void *)", [] { throw Abort{"macOS has no text-relative base"}; }),
         }},
        {"execinfo.h", "", {}, {function("int backtrace(void **, int)", list_callers)}}};
}

} // namespace abide::darwin
