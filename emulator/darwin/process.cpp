#include "emulator/darwin/process.hpp"

#include "emulator/darwin/float_environment.hpp"
#include "emulator/darwin/libsystem.hpp"
#include "emulator/darwin/streams.hpp"
#include "emulator/darwin/system_calls.hpp"
#include "emulator/loading.hpp"
#include "emulator/os/signals.hpp"
#include "loader/identify.hpp"

#include <stdio_ext.h>
#include <unistd.h>

namespace abide::darwin {
namespace {

[[noreturn]] void refuse_use(const Path& program, const AbsentSymbol& symbol) {
    if (symbol.library.empty()) {
        throw ToolFailure(program, text("uses {}, which abide's libSystem does not have", symbol.name),
                          "do without it: `abide sdk --list` shows what there is");
    }
    std::string part = text("{}, which only a Mac has", symbol.library);
    if (symbol.library.find("libobjc") != std::string_view::npos) {
        part = "the Objective-C runtime";
    } else if (symbol.library.find(".framework/") != std::string_view::npos) {
        part = text("the framework {}", Path(symbol.library).filename());
    }
    throw Error(program, text("uses {} from {}", symbol.name, part),
                "abide supplies libSystem alone: keep the code under test free of Apple's other libraries");
}

} // namespace

Process::Process(Machine& hardware, ProcessOptions given)
    : os::Process(hardware, std::move(given)), heap(*this), stubs(*this), dyld(*this, stubs) {
    ignored_by_default |= signal_bit(SIGIO) | signal_bit(SIGPWR); // The second stands for SIGINFO.
    dyld.load_program();
    thread().name.clear();
    thread().stack = {machine.stack};
    add_pthread(thread());
    cpu().set_read_only_pointer(thread().read_only_pointer);
    build_stack();
}

Pthread& Process::add_pthread(Thread& owner) {
    const Address handle = heap.allocate_zeroed(Pthread::slots_offset + Pthread::slot_count * sizeof(Address));
    Pthread& added = pthreads[handle] = {handle, &owner};
    memory().write(added.slot(0), std::array{handle, added.errno_place()});
    owner.read_only_pointer = added.slot(0).value;
    owner.end_futex = handle;
    return added;
}

/// From sp upwards: argc, argv, null, envp, null, and Apple's own strings with a null.
void Process::build_stack() {
    StackBuilder stack(memory(), machine.stack.end - sizeof(Address));
    const auto apple = stack.push_all({"executable_path=" + options.program.native()});
    const auto environment = stack.push_all(options.environment);
    const auto arguments = stack.push_all(options.arguments);
    std::vector<std::uint64_t> words{options.arguments.size()};
    for (const auto& list : {arguments, environment, apple}) {
        words.insert(words.end(), list.begin(), list.end());
    }
    const Address sp = stack.push(std::as_bytes(std::span(words)), 16);
    memory().write(stubs.address_of("environ"), sp + (1 + arguments.size()) * sizeof(Address));
    cpu().write(Register::sp, sp.value);

    const LinkedImage& program = dyld.program();
    const bool has_main{program.image->linkage().main};
    cpu().write(Register::pc,
                (has_main ? stubs.address_of("start") : program.module->slid(program.image->plan().entry)).value);
}

Address Process::constant(const std::string& string) {
    Address& copy = constants_[string];
    return copy = copy ? copy : heap.copy_of(string);
}

template <typename Work>
int Process::guarded(Work work, std::uint64_t failure_value) {
    errno = 0;
    try {
        work();
        return errno;
    } catch (const Abort& abort) {
        ending = {.kind = Ending::Kind::signalled, .code = SIGABRT, .cause = abort.cause};
        return 0;
    } catch (const std::system_error& failure) {
        // The kernel refuses a bad pointer, and the library trips over it.
        if (const auto* bad = dynamic_cast<const BadPointer*>(&failure);
            bad != nullptr && !in_system_call && !wraps_system_call(*this)) {
            const Fault fault{
                .pc = cpu().read_address(Register::pc) - instruction_size, .page = bad->address, .access = bad->access};
            if (catches_fault(*this, fault)) {
                repeat_call();
            }
            thread().progress = {};
            on_fault(fault);
            return 0;
        }
        cpu().write(Register::x0, failure_value);
        return failure.code().value();
    }
}

int Process::carry_out(const Export& function) {
    const std::uint64_t first_argument = cpu().read(Register::x0);
    const GuestRounding rounding(cpu());
    bool has_returned = false;
    const int error = guarded(
        [&] {
            if (function.is_unconfined && options.confined) {
                fail_with(EACCES);
            }
            function.call(*this);
            has_returned = true;
        },
        function.failure_value);
    if (function.returns_errno && (has_returned || error != 0)) {
        cpu().write(Register::x0, has_returned ? 0 : static_cast<std::uint64_t>(darwin_errno(error)));
        return 0;
    }
    if (!kernel_result_ && !thread().progress.is_resumed) {
        return error;
    }
    const auto prepare = std::exchange(before_repeating_, nullptr);
    if (const auto result = finish_call(std::exchange(kernel_result_, std::nullopt).value_or(0))) {
        return *result < 0 ? static_cast<int>(-*result) : error;
    }
    if (prepare) {
        prepare();
    }
    cpu().write(Register::x0, first_argument);
    return 0;
}

void Process::open_call(Task task) {
    const Address stub = stubs.start_of(cpu().read_address(Register::pc));
    pthread().open_calls.push_back({std::move(task), stub, cpu().read_address(Register::sp)});
    resume_call(stub);
    errno = 0;
}

void Process::resume_call(Address stub) {
    std::vector<OpenCall>& calls = pthread().open_calls;
    const auto latest = std::find_if(calls.rbegin(), calls.rend(), [&](const OpenCall& each) {
        return each.stub == stub && each.sp == cpu().read_address(Register::sp);
    });
    // A callback that breaks sp is the checker's to report.
    const auto found = latest != calls.rend() ? latest : calls.rbegin();
    if (found == calls.rend()) {
        ending = {.kind = Ending::Kind::signalled,
                  .code = SIGABRT,
                  .cause = "it has returned into a call to libSystem that had already ended"};
        return;
    }
    OpenCall call = std::move(*found);
    calls.erase(std::next(found).base());
    const int error = guarded(
        [&] {
            call.task.resume();
            errno = 0;
        },
        ~std::uint64_t{0});
    if (!call.task.is_done()) {
        calls.push_back(std::move(call));
    }
    set_errno(error);
}

/// The guest's own code moves sp, so that the checker sees the jump as it would on a Mac.
void Process::jump_outwards(Address pc, Address sp) {
    std::erase_if(pthread().open_calls, [&](const OpenCall& call) { return call.sp <= sp; });
    cpu().write(Register::x16, sp.value);
    cpu().write(Register::lr, pc.value);
    cpu().write(Register::pc, stubs.non_local_jump().value);
}

/// See libsystem/mappings.cpp.
void Process::before_turn() {
    const bool is_writable = pthread().writes_jit_memory;
    if (std::exchange(is_jit_memory_writable_, is_writable) == is_writable || !has_jit_memory) {
        return;
    }
    std::vector<AddressRange> ranges;
    for (const auto& [start, mapping] : memory().mappings()) {
        if (mapping.name == switching_jit_name) {
            ranges.push_back(mapping.range);
        }
    }
    for (const AddressRange range : ranges) {
        memory().protect(range, {.read = true, .write = is_writable, .execute = !is_writable});
    }
}

void Process::set_errno(int host_error) {
    if (host_error != 0 && !thread().has_ended &&
        memory().accessible(pthread().errno_place(), sizeof(int), Access::write) == sizeof(int)) {
        memory().write(pthread().errno_place(), darwin_errno(host_error));
    }
}

void Process::make_call() {
    const Address instruction = cpu().read_address(Register::pc) - instruction_size;
    if (const Export* function = stubs.entered_at(instruction)) {
        set_errno(carry_out(*function));
    } else if (stubs.contains(instruction)) {
        resume_call(stubs.start_of(instruction));
    } else {
        dispatch_system_call(*this);
    }
    charge_bytes(memory().take_work());
}

std::string_view Process::buffered_output() try {
    FILE* stream = state<Streams>().standard(STDOUT_FILENO);
    return {stream->_IO_write_base, __fpending(stream)};
} catch (...) {
    return {}; // The program has closed it.
}

bool Process::shows_bad_pointer() const {
    constexpr std::uint64_t carry = 1U << 29;
    return machine.cpu.read(Register::x0) == EFAULT && (machine.cpu.read(Register::nzcv) & carry) != 0;
}

/// Darwin keeps SIGSEGV for an address at which nothing is mapped.
int Process::signal_of(const Fault& fault) const {
    return fault.kind == Fault::Kind::memory && memory().find(fault.page) != nullptr ? SIGBUS : signal_for(fault.kind);
}

/// A mutex has its owner after its signature.
int Process::holder_of(Address futex) const {
    const auto owner = pthreads.find(memory().try_read<Address>(futex + sizeof(long)).value_or(Address{}));
    return owner != pthreads.end() && owner->second.thread != nullptr ? owner->second.thread->id : 0;
}

bool Process::is_guest_program(std::unique_ptr<MappedFile> file) {
    try {
        return target_of({file->bytes(), file->path()}) == Target::macos &&
               macho::MachImage(std::move(file)).file().header().type == macho::FileType::executable;
    } catch (const Error&) {
        return false;
    }
}

void Process::on_fault(const Fault& fault) {
    if (const AbsentSymbol* absent = stubs.absent_at(fault.page)) {
        refuse_use(options.program, *absent);
    }
    os::Process::on_fault(fault);
}

} // namespace abide::darwin
