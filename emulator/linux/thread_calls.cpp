// The start and the end of threads, and how they are scheduled.
#include "emulator/linux/fork.hpp"
#include "emulator/linux/futex.hpp"
#include "emulator/linux/signals.hpp"
#include "emulator/linux/system_call.hpp"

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
    if (call.is_alone()) {
        call.arguments[0] = static_cast<std::uint8_t>(process.first_threads_status);
        return exit_process(call);
    }
    release_robust_locks(process, thread);
    if (call.memory().accessible(thread.cleared_at_exit, sizeof(int), Access::write) == sizeof(int)) {
        call.memory().write(thread.cleared_at_exit, 0);
        wake_waiters(process, thread.cleared_at_exit, 1);
    }
    thread.has_ended = true;
    process.scheduler.yield();
    mirror_masks(process);
    return no_result;
}

std::int64_t clone_thread_or_process(SystemCall& call) {
    constexpr std::uint64_t shares_all = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD;
    const std::uint64_t flags = call.number(0);
    if ((flags & CLONE_THREAD) == 0) {
        return fork_process(call);
    }
    if ((flags & shares_all) != shares_all) {
        return call.unsupported("a thread that does not share all of its process", EINVAL);
    }
    call.process.start_time_slices();
    const Thread& child = add_cloned_thread(call);
    for (const auto& [flag, index] : {std::pair{CLONE_PARENT_SETTID, 2U}, {CLONE_CHILD_SETTID, 4U}}) {
        if ((call.integer(0) & flag) != 0 &&
            call.memory().accessible(call.address(index), sizeof(int), Access::write) == sizeof(int)) {
            call.memory().write(call.address(index), child.id);
        }
    }
    return child.id;
}

std::int64_t set_address_to_clear(SystemCall& call) {
    call.thread.cleared_at_exit = call.address(0);
    return call.thread.id;
}

std::int64_t yield_turn(SystemCall& call) {
    call.process.scheduler.yield();
    return call.is_alone() ? sched_yield() : 0;
}

/// One CPU sees all memory in order.
std::int64_t order_memory(SystemCall& call) {
    constexpr int commands = 0x7f;
    if (call.integer(0) == MEMBARRIER_CMD_QUERY) {
        return commands;
    }
    return (call.integer(0) & commands) != 0 ? 0 : -EINVAL;
}

/// The C libraries fall back on older ways.
std::int64_t decline(SystemCall& /*call*/) {
    return -ENOSYS;
}

constexpr auto thread_rows = std::to_array<SystemCallRow>({
    {"clone", clone_thread_or_process},
    {"clone3", decline},
    {"rseq", decline},
    {"exit", exit_thread},
    {"exit_group", exit_process},
    {"gettid", [](SystemCall& call) -> std::int64_t { return call.thread.id; }},
    {"set_tid_address", set_address_to_clear},
    {"sched_yield", yield_turn},
    {"membarrier", order_memory},
    forwarded("getpriority", SYS_getpriority, {arg::number, arg::thread}),
    forwarded("setpriority", SYS_setpriority, {arg::number, arg::thread}),
    forwarded("getcpu", SYS_getcpu, {arg::output(sizeof(int)), arg::output(sizeof(int)), arg::output(0)}),
    forwarded("sched_getaffinity", SYS_sched_getaffinity, {arg::thread, arg::number, arg::output(1, 1)}),
    forwarded("sched_setaffinity", SYS_sched_setaffinity, {arg::thread, arg::number, arg::input(1, 1)}),
    forwarded("sched_getscheduler", SYS_sched_getscheduler, {arg::thread}),
    forwarded("sched_setscheduler", SYS_sched_setscheduler, {arg::thread, arg::number, arg::input(sizeof(int))}),
    forwarded("sched_getparam", SYS_sched_getparam, {arg::thread, arg::output(sizeof(int))}),
    forwarded("sched_setparam", SYS_sched_setparam, {arg::thread, arg::input(sizeof(int))}),
    forwarded("sched_rr_get_interval", SYS_sched_rr_get_interval, {arg::thread, arg::output(sizeof(timespec))}),
    forwarded("sched_get_priority_max", SYS_sched_get_priority_max),
    forwarded("sched_get_priority_min", SYS_sched_get_priority_min),
});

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

} // namespace

Thread& add_cloned_thread(const SystemCall& call) {
    Cpu& cpu = call.process.machine.cpu;
    const std::uint64_t sp = cpu.read(Register::sp);
    const std::uint64_t thread_pointer = cpu.read(Register::tpidr);
    cpu.write(Register::x0, 0);
    cpu.write(Register::sp, call.number(1) != 0 ? call.number(1) : sp);
    cpu.write(Register::tpidr, (call.number(0) & CLONE_SETTLS) != 0 ? call.number(3) : thread_pointer);
    Thread& child = call.process.scheduler.add(stack_below(call.memory(), untagged(cpu.read_address(Register::sp))));
    cpu.write(Register::sp, sp);
    cpu.write(Register::tpidr, thread_pointer);
    child.cleared_at_exit = (call.number(0) & CLONE_CHILD_CLEARTID) != 0 ? call.address(4) : Address{};
    return child;
}

std::span<const SystemCallRow> thread_calls() {
    return thread_rows;
}

} // namespace abide::linux_os
