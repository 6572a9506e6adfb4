// The start and the end of threads, and how they are scheduled.
#include "emulator/linux/confinement.hpp"
#include "emulator/linux/futex.hpp"
#include "emulator/linux/repeatable.hpp"
#include "emulator/linux/system_call.hpp"
#include "emulator/os/fork.hpp"

#include <linux/membarrier.h>
#include <sched.h>

namespace abide::linux_os {
namespace {

[[noreturn]] void explain_interpreter_failure(const Process& process) {
    // "prog: error while loading shared libraries: libz.so.1: cannot open shared object file: No such file..."
    const std::string_view complaint = trimmed(process.interpreter_complaint);
    const auto name_end = complaint.find(": cannot open shared object file");
    const Path& sysroot = process.sysroot.folder();
    if (name_end == std::string_view::npos) {
        throw Error(process.options.program, "the dynamic linker could not load it",
                    "give -L a sysroot with the libraries that it was linked against");
    }
    const std::string_view before = complaint.substr(0, name_end);
    throw Error(process.options.program,
                text("needs the library {}, which is not in the sysroot {}", before.substr(before.rfind(": ") + 2),
                     sysroot.empty() ? "/" : sysroot),
                "give -L a sysroot that holds it, or add its folder to LD_LIBRARY_PATH");
}

std::int64_t exit_process(SystemCall& call) {
    const int status = static_cast<std::uint8_t>(call.number(0));
    if (status != 0 && call.process.in_interpreter() && !call.process.is_forked) {
        explain_interpreter_failure(call.process);
    }
    call.process.ending = {.kind = Ending::Kind::exited, .code = status};
    return no_result;
}

std::int64_t exit_thread(SystemCall& call) {
    Process& process = call.process;
    Thread& thread = call.thread;
    if (thread.id == process.host.process_id()) {
        process.first_threads_status = call.integer(0);
    }
    if (call.process.is_alone()) {
        call.arguments[0] = static_cast<std::uint8_t>(process.first_threads_status);
        return exit_process(call);
    }
    release_robust_locks(process, thread);
    if (call.memory().accessible(thread.end_futex, sizeof(int), Access::write) == sizeof(int)) {
        call.memory().write(thread.end_futex, 0);
        wake_waiters(process, thread.end_futex, 1);
    }
    process.end_thread();
    return no_result;
}

/// A C library maps a thread's stack with MAP_STACK, above a guard page. Any other may lie among other data.
StackExtent stack_below(const AddressSpace& memory, Address sp) {
    const Mapping* mapping = memory.find(sp - 1);
    if (mapping == nullptr) {
        return {{sp, sp}, false};
    }
    const Mapping* guard = memory.find(mapping->range.start - 1);
    const bool is_exact = mapping->name == thread_stack_name && guard != nullptr && !guard->allows(Access::read);
    return {{mapping->range.start, is_exact ? sp : mapping->range.end}, is_exact};
}

/// The thread that a clone call describes, with its stack, its thread pointer and 0 in x0.
Thread& add_cloned_thread(const SystemCall& call) {
    const Address sp = call.address(1) ? Address{call.number(1)} : call.process.cpu().read_address(Register::sp);
    Thread& child = call.process.scheduler.add(stack_below(call.memory(), untagged(sp)));
    child.registers[Register::x0] = 0;
    child.registers[Register::sp] = sp.value;
    if ((call.number(0) & CLONE_SETTLS) != 0) {
        child.registers[Register::tpidr] = call.number(3);
    }
    return child;
}

/// If the call has the flag, stores the id where that argument points.
void tell_id(const SystemCall& call, std::uint64_t flag, unsigned index, int id) {
    if ((call.number(0) & flag) != 0 &&
        call.memory().accessible(call.address(index), sizeof id, Access::write) == sizeof id) {
        call.memory().write(call.address(index), id);
    }
}

void set_up_child(const SystemCall& call, Thread& child) {
    child.end_futex = (call.number(0) & CLONE_CHILD_CLEARTID) != 0 ? call.address(4) : Address{};
    child.robust_list = {};
    tell_id(call, CLONE_CHILD_SETTID, 4, child.id);
}

std::int64_t clone_process(SystemCall& call) {
    Process& process = call.process;
    const std::uint64_t flags = call.number(0);
    if ((flags & (CLONE_FILES | CLONE_SIGHAND)) != 0 || (flags & (CLONE_VM | CLONE_VFORK)) == CLONE_VM) {
        return call.unsupported("a process that shares its parent's memory or descriptors", EINVAL);
    }
    int pidfd = -1;
    const std::int64_t child = fork_process(process, flags, &pidfd);
    if (child > 0) {
        tell_id(call, CLONE_PARENT_SETTID, 2, static_cast<int>(child));
        tell_id(call, CLONE_PIDFD, 2, pidfd);
    } else if (child == 0) {
        if (call.address(1)) { // On another stack it is another thread to the observer.
            Thread& successor = add_cloned_thread(call);
            successor.signal_stack = call.thread.signal_stack;
            process.scheduler.change_to(successor);
            process.scheduler.keep_only_current();
        }
        set_up_child(call, process.thread());
    }
    return child;
}

std::int64_t clone_thread_or_process(SystemCall& call) {
    constexpr std::uint64_t shares_all = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD;
    const std::uint64_t flags = call.number(0);
    if ((flags & CLONE_THREAD) == 0) {
        return clone_process(call);
    }
    if ((flags & shares_all) != shares_all) {
        return call.unsupported("a thread that does not share all of its process", EINVAL);
    }
    call.process.start_time_slices();
    Thread& child = add_cloned_thread(call);
    tell_id(call, CLONE_PARENT_SETTID, 2, child.id);
    set_up_child(call, child);
    return child.id;
}

std::int64_t set_address_to_clear(SystemCall& call) {
    call.thread.end_futex = call.address(0);
    return call.thread.id;
}

std::int64_t yield_turn(SystemCall& call) {
    call.process.scheduler.yield();
    return call.process.is_alone() ? sched_yield() : 0;
}

/// One CPU sees all memory in order.
std::int64_t order_memory(SystemCall& call) {
    constexpr int commands = 0x7f;
    if (call.integer(0) == MEMBARRIER_CMD_QUERY) {
        return commands;
    }
    return (call.integer(0) & commands) != 0 ? 0 : -EINVAL;
}

/// The structure begins with its own size, for which 0 stands for the first version's.
std::int64_t set_scheduling(SystemCall& call) {
    constexpr std::uint32_t first_size = 48;
    call.arguments[3] = std::max(call.memory().read<std::uint32_t>(call.address(1)), first_size);
    return forward(call, SYS_sched_setattr, {arg::thread, arg::output(1, 3)});
}

} // namespace

SystemCallRows thread_calls() {
    using namespace arg;
    static constexpr auto rows = std::to_array<SystemCallRow>({
        {220,
         "clone",
         {pointer, pointer, maybe(pointer), pointer, pointer},
         clone_thread_or_process,
         allowed::for_thread},
        {93, "exit", {integer}, exit_thread, allowed::always},
        {94, "exit_group", {integer}, exit_process, allowed::always},
        {178, "gettid", {}, [](SystemCall& call) -> std::int64_t { return call.thread.id; }, allowed::always},
        {96, "set_tid_address", {pointer}, set_address_to_clear, allowed::always},
        {124, "sched_yield", {}, yield_turn, allowed::always},
        {283, "membarrier", {integer, integer}, order_memory},
        {141, "getpriority", {integer, thread}, SYS_getpriority},
        {140, "setpriority", {integer, thread, integer}, SYS_setpriority},
        {168, "getcpu", {output(sizeof(int)), output(sizeof(int)), maybe(output(0))}, SYS_getcpu},
        {123,
         "sched_getaffinity",
         {thread, integer, output(1, 1)},
         SYS_sched_getaffinity,
         allowed::always,
         tell_processors},
        {122, "sched_setaffinity", {thread, integer, input(1, 1)}, SYS_sched_setaffinity},
        {120, "sched_getscheduler", {thread}, SYS_sched_getscheduler},
        {119, "sched_setscheduler", {thread, integer, input(sizeof(int))}, SYS_sched_setscheduler},
        {121, "sched_getparam", {thread, output(sizeof(int))}, SYS_sched_getparam},
        {118, "sched_setparam", {thread, input(sizeof(int))}, SYS_sched_setparam},
        {127, "sched_rr_get_interval", {thread, output(sizeof(timespec))}, SYS_sched_rr_get_interval},
        {125, "sched_get_priority_max", {integer}, SYS_sched_get_priority_max},
        {126, "sched_get_priority_min", {integer}, SYS_sched_get_priority_min},
        {274, "sched_setattr", {thread, pointer, integer}, set_scheduling},
        {275, "sched_getattr", {thread, output(1, 2), integer, integer}, SYS_sched_getattr},
        {30, "ioprio_set", {integer, thread, integer}, SYS_ioprio_set},
        {31, "ioprio_get", {integer, thread}, SYS_ioprio_get},
    });
    return rows;
}

} // namespace abide::linux_os
