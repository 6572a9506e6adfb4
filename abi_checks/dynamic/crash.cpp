#include "abi_checks/dynamic/crash.hpp"

#include "emulator/host_signals.hpp"
#include "loader/layout.hpp"

#include <csignal>

namespace abide {
namespace {

struct CrashSite {
    const Machine& machine;
    const Locator& locator;
    const Scene* scene; ///< Null if nothing was checked.

    [[nodiscard]] std::string describe(Address address) const {
        return text("{} is {}", address, locator.describe_memory(address));
    }
    [[nodiscard]] bool is_code(Address address) const {
        return machine.memory.accessible(address, 1, Access::execute) != 0;
    }

    /// What to change, if `address` is where the linker put a symbol of the program before the slide.
    [[nodiscard]] std::optional<std::string> as_unslid(Address address) const {
        const Module& program = machine.modules.executable();
        const Symbol* symbol = program.image->symbols().covering(address);
        if (program.slide == 0 || symbol == nullptr || machine.memory.find(address) != nullptr ||
            (address < lowest_mapping && symbol->address != address)) {
            return std::nullopt;
        }
        return text("{} is the unslid address of {}{}, and the program was slid by {:#x}: take the address with `adrp` "
                    "and `add`",
                    address, demangled(symbol->name),
                    address == symbol->address ? "" : text("+{:#x}", address - symbol->address), program.slide);
    }
    /// The full address, if `address` is the low half of one that is mapped.
    [[nodiscard]] std::optional<Address> uncut(Address address) const {
        constexpr std::uint64_t half = std::uint64_t{1} << 32;
        const std::uint64_t upper = address.value / half;
        if (upper == 0 || upper == half - 1 || upper == untagged({~std::uint64_t{0}}).value / half) {
            for (const auto& [start, mapping] : machine.memory.mappings()) {
                if (const Address whole = start.rounded_down(half) + address.value % half;
                    start.value >= half && mapping.range.contains(whole)) {
                    return whole;
                }
            }
        }
        return std::nullopt;
    }
};

CallStack follow_frame_records(const CrashSite& site, Address pc) {
    struct FrameRecord {
        Address next;
        Address return_address;
    };
    std::vector<Address> sites;
    const auto add = [&](Address return_address) {
        const bool is_call =
            site.is_code(return_address) && decode_at(site.machine.memory, return_address - instruction_size).is_call();
        if (is_call) {
            sites.push_back(return_address - instruction_size);
        }
        return is_call;
    };
    Address fp = site.machine.cpu.read_address(Register::fp);
    // A leaf routine has no record, and its caller is in x30.
    const Address link = stripped(site.machine.cpu.read_address(Register::lr));
    if (site.locator.routine_at(link) != site.locator.routine_at(pc) &&
        stripped(site.machine.memory.try_read<FrameRecord>(fp).value_or(FrameRecord{}).return_address) != link) {
        add(link);
    }
    for (auto record = site.machine.memory.try_read<FrameRecord>(fp);
         record && add(stripped(record->return_address)) && record->next > fp;
         record = site.machine.memory.try_read<FrameRecord>(fp)) {
        fp = record->next;
    }
    return describe_calls(site.locator, pc, sites);
}

std::string likely_cause_of_access(const CrashSite& site, const MemoryAccess& access, Address address, Access kind) {
    const std::string base = name_of(access.base);
    const AddressRange stack = site.machine.stack;
    if (const auto advice = site.as_unslid(address)) {
        return *advice;
    }
    if (address < lowest_mapping) {
        return text("{} holds a null pointer, or a small number where an address belongs", base);
    }
    if (const Mapping* mapping = site.machine.memory.find(address)) {
        return kind == Access::write && mapping->allows(Access::read)
                   ? "what a program changes must be in .data, .bss, the heap or the stack"
                   : "the program has protected this memory";
    }
    if (address < stack.start && stack.start - address < gibibyte) {
        return "the stack has overflowed";
    }
    if (const auto whole = site.uncut(address)) {
        return text("{} holds only the low half of the address {}: keep pointers in x registers, not w registers", base,
                    *whole);
    }
    if (site.machine.memory.find(address - page_size) != nullptr ||
        site.machine.memory.find(address + page_size) != nullptr) {
        return "an index or a loop has run past the end of its memory";
    }
    return text("{} does not hold a valid address",
                access.index == Register::none ? base : text("{} plus {}", base, name_of(access.index)));
}

Address accessed_address(const CrashSite& site, const Fault& fault) {
    return faulting_address(site.machine.memory, site.machine.cpu, fault);
}

Story explain_access(const CrashSite& site, const Fault& fault) {
    Story story{.location = site.locator.locate(fault.pc)};
    const auto access = decode_at(site.machine.memory, fault.pc).memory;
    const Address address = accessed_address(site, fault);
    const bool stores =
        fault.kind == Fault::Kind::misaligned_data ? access && access->writes : fault.access == Access::write;
    story.message = text("{} {} {}", story.location.routine(), stores ? "stores to" : "loads from", address);
    story.operand = access ? access->base : Register::none;
    story.label = site.describe(address);
    if (fault.kind == Fault::Kind::past_end_of_file) {
        story.fix = "this page of the mapping lies past the end of the file";
    } else if (fault.kind == Fault::Kind::misaligned_data) {
        story.fix = "exclusive and atomic accesses need an address that is a multiple of their size";
    } else if (access) {
        story.fix = likely_cause_of_access(site, *access, address, fault.access);
    } else {
        story.fix = "an argument is not a valid pointer";
    }
    return story;
}

/// pc is where no instruction can be. The one to show is the last that ran.
Story explain_jump(const CrashSite& site, const Fault& fault) {
    const Block* last = site.scene != nullptr && site.scene->block.size != 0 ? &site.scene->block : nullptr;
    // When the C library calls a main that lies in data or at an odd address, the thing to show is main.
    if (last != nullptr && last->origin.trusted && site.locator.routine_at(fault.pc) != nullptr) {
        last = nullptr;
    }
    Story story{.location = site.locator.locate(last != nullptr ? last->last_instruction() : fault.pc),
                .label = site.describe(fault.pc)};
    story.message = last != nullptr ? text("{} goes to {}", story.location.routine(), fault.pc)
                                    : text("{} cannot be executed", story.location.routine());
    story.operand = last != nullptr ? last->exit_register : Register::none;
    if (last != nullptr && last->exit == Flow::ret && site.scene->frame().is_root()) {
        story.fix = text("nothing called the entry point, so it cannot return: end it with {}",
                         site.scene->context.policy.platform.exit_call);
    } else if (const auto advice = site.as_unslid(fault.pc)) {
        story.fix = *advice;
    } else if (fault.kind == Fault::Kind::misaligned_pc && site.is_code(fault.pc)) {
        story.fix = "code must start at a multiple of 4: put `.p2align 2` between data and the label that follows it";
    } else if (last != nullptr && fault.pc == last->end()) {
        story.fix = "execution has run off the end of the code: a `ret` or an exit is missing";
    } else if (site.machine.memory.find(fault.pc) != nullptr) {
        story.fix = "that is data, not code: check the branch's target, and that `.text` stands above the routine";
    } else {
        story.fix = "a function pointer or a return address is null or has been overwritten";
    }
    return story;
}

Story explain_instruction(const CrashSite& site, const Fault& fault) {
    Story story{.location = site.locator.locate(fault.pc)};
    const std::string& instruction = story.location.instruction;
    if (fault.kind == Fault::Kind::breakpoint) {
        story.message = text("{} reaches a breakpoint instruction", story.location.routine());
        story.fix = "compilers put `brk` where __builtin_trap is called, and where behaviour is undefined";
        return story;
    }
    if (fault.kind == Fault::Kind::failed_authentication) {
        story.message = text("{} authenticates a pointer whose signature is wrong", story.location.routine());
        story.fix = "the pointer has been changed since it was signed, or the key or the modifier is another";
        return story;
    }
    if (fault.kind == Fault::Kind::missing_landing_pad) {
        story.message =
            text("an indirect branch arrives in {}, where there is no landing pad", story.location.routine());
        story.fix = "its page is guarded by BTI: put `bti c` where calls arrive, and `bti j` where jumps do";
        return story;
    }
    story.message = text("{} reaches an instruction that cannot be executed", story.location.routine());
    story.label = instruction;
    const bool is_data = instruction.starts_with(".inst") || instruction.starts_with("udf");
    if (const Location before = site.locator.locate(fault.pc - instruction_size);
        story.location.line == 0 && before.line != 0) {
        return {.message = text("{} runs off the end of its code", before.routine()),
                .location = before,
                .label = "the last instruction",
                .fix = "a `ret` or an exit is missing after it"};
    }
    const CpuModel& core = site.machine.cpu.model();
    const Instruction decoded = decode_at(site.machine.memory, fault.pc);
    const Extension extension =
        decoded.is_sve() && core.executes(decoded.extension) ? Extension::sve : decoded.extension;
    if (!core.executes(extension)) {
        story.fix =
            text("{}it belongs to the {} extension, which {} lacks: test for that with getauxval, or build without it",
                 is_data && !decoded.is_known() ? "this is data, or " : "", name_of(extension),
                 extension >= Extension::sme ? std::string("abide") : text("-cpu {}", core.name));
    } else {
        story.fix = is_data ? "this is data or padding, not code: a `ret` or an exit may be missing before it"
                            : "it is privileged, or it is data";
    }
    return story;
}

Story explain_fault(const CrashSite& site, const Fault& fault) {
    if (fault.kind == Fault::Kind::misaligned_pc || fault.access == Access::execute) {
        return explain_jump(site, fault);
    }
    if (fault.kind >= Fault::Kind::undefined_instruction) {
        return explain_instruction(site, fault);
    }
    return explain_access(site, fault);
}

Story explain_stop(const CrashSite& site, const Ending& ending, Address pc) {
    Story story{.location = site.locator.locate(pc)};
    story.message = text("the program was in {}", story.location.routine());
    if (ending.kind == Ending::Kind::signalled && !ending.from_outside) {
        story.message = ending.code == SIGABRT ? "the program aborts"
                                               : text("the program sends itself {}", signal_name(ending.code));
    }
    story.fix = ending.cause;
    return story;
}

/// A crash inside a runtime library is nearly always the caller's doing, so the story moves to the user's call.
void move_to_users_call(const CrashSite& site, const Ending& ending, Story& story) {
    auto& callers = story.calls.callers;
    const auto frames = site.scene->stack.frames();
    const auto call = std::find_if(frames.rbegin(), frames.rend(), [](const Frame& frame) {
        return frame.is_root() || !frame.call_site->origin.trusted;
    });
    if (call->is_root() || callers.empty() || callers.front().site.address != call->call_site->last_instruction()) {
        return;
    }
    const std::string callee = site.locator.locate(call->entry->start).routine();
    if (const Module* module = site.scene->block.origin.module; !story.label.empty()) {
        story.notes.push_back(
            module != nullptr && module->is_built_in
                ? story.label
                : text("`{}` at {}: {}", story.location.instruction, story.location.brief(), story.label));
    }
    if (ending.fault && ending.fault->kind == Fault::Kind::memory) {
        const bool is_constant = ending.fault->access == Access::write &&
                                 site.machine.memory.accessible(ending.fault->page, 1, Access::read) != 0;
        story.fix = is_constant
                        ? text("{} has to change memory that is read-only: put the variable in .data or .bss", callee)
                        : site.as_unslid(accessed_address(site, *ending.fault))
                              .value_or(text(
                                  "an argument of {} is not a valid pointer, or memory that it uses has been corrupted",
                                  callee));
    }
    story.message = replaced(story.message, story.location.routine(), callee);
    story.label = text("inside this call to {}", callee);
    story.operand = Register::none;
    story.location = callers.front().site;
    callers.erase(callers.begin());
}

/// If the bad address is the low half of one that an `adrp` just before has begun, the story moves to what cut it.
void move_to_cut(const CrashSite& site, Address address, Story& story) {
    constexpr std::uint64_t reach = 64 * instruction_size;
    const std::optional<Address> whole =
        site.machine.memory.find(address) == nullptr ? site.uncut(address) : std::nullopt;
    const Address use = story.location.address;
    for (Address pc = use - instruction_size; whole && use - pc < reach; pc = pc - instruction_size) {
        const auto page = decode_at(site.machine.memory, pc).sum;
        if (!page || page->source != Register::pc ||
            pc.moved(page->constant).rounded_down(page_size) != whole->rounded_down(page_size)) {
            continue;
        }
        for (Address next = pc + instruction_size; next < use; next = next + instruction_size) {
            const Location place = site.locator.locate(next);
            if (decode_at(site.machine.memory, next).reads.contains(page->result) &&
                place.instruction.find(", " + name_of(page->result, 4)) != std::string::npos) {
                story.notes.push_back(text("the crash comes at {}", story.location.brief()));
                story.location = place;
                story.operand = page->result;
                story.label = text("keeps only the low half of the address {}", *whole);
                story.fix = "an address has 64 bits: use x registers here, not w registers";
                return;
            }
        }
    }
}

} // namespace

std::optional<Story> explain_lost_output(Guest& guest, const Locator& locator) {
    const Address call = guest.machine.cpu.read_address(Register::pc) - instruction_size;
    const Module* module = guest.machine.modules.at(call);
    const Symbol* routine = module == &guest.machine.modules.executable() && module->go_table_for(call) == nullptr
                                ? locator.routine_at(call)
                                : nullptr;
    // Whoever calls _exit knows what it does.
    const std::uint64_t lost =
        routine != nullptr && routine->name != "_exit" && routine->name != "_Exit" ? guest.buffered_output().size() : 0;
    if (lost == 0) {
        return std::nullopt;
    }
    return Story{.message = text("{} that printf or puts was given never reached the output", counted(lost, "byte")),
                 .location = locator.locate(call),
                 .label = "ends the program behind the C library's back",
                 .fix = "end with `bl exit` or return from main, which write what is buffered"};
}

Story explain_ending(const Machine& machine, const Locator& locator, const std::optional<Scene>& scene,
                     const Ending& ending) {
    const CrashSite site{machine, locator, scene ? &*scene : nullptr};
    const Address pc = machine.cpu.read_address(Register::pc);
    Story story = ending.fault ? explain_fault(site, *ending.fault) : explain_stop(site, ending, pc);
    story.calls = scene ? scene->callers() : follow_frame_records(site, pc);
    if (scene && scene->block.origin.trusted &&
        (AddressRange{scene->block.start, scene->block.end() + instruction_size}.contains(story.location.address) ||
         (!ending.fault && scene->context.provenance.origin_of(pc).trusted))) {
        move_to_users_call(site, ending, story);
    }
    if (ending.fault && ending.fault->kind == Fault::Kind::memory && ending.fault->access != Access::execute) {
        move_to_cut(site, accessed_address(site, *ending.fault), story);
    }
    // A stop between two blocks may fall in a stub, or just inside a library.
    if (scene && !ending.fault && story.location.line == 0 &&
        (scene->block.is_stub || story.location.function.empty())) {
        const Location last = locator.locate(scene->block.last_instruction());
        if (const Location nearest =
                last.line != 0 || story.calls.callers.empty() ? last : story.calls.callers.front().site;
            nearest.line != 0) {
            story.message = replaced(story.message, story.location.routine(), nearest.routine());
            story.location = nearest;
        }
    }
    return story;
}

} // namespace abide
