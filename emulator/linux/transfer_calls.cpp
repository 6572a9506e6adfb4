// Reading and writing.
#include "emulator/linux/confinement.hpp"
#include "emulator/linux/proc_files.hpp"
#include "emulator/linux/repeatable.hpp"
#include "emulator/linux/system_call.hpp"
#include "emulator/os/transfer.hpp"

#include <fcntl.h>

#include <climits>

namespace abide::linux_os {
namespace {

template <Access Direction>
std::int64_t move_bytes(SystemCall& call) {
    return read_or_write(call.process, call.descriptor(0),
                         {host_span(call.memory(), call.address(1), call.number(2), Direction)}, Direction);
}

template <Access Direction>
std::int64_t move_spans(SystemCall& call) {
    const Spans spans = host_spans(call.memory(), call.address(1), call.number(2), Direction);
    if (Direction == Access::read && call.integer(0) == STDERR_FILENO && call.process.in_interpreter()) {
        std::string& complaint = call.process.interpreter_complaint;
        complaint.clear();
        for (const iovec& span : spans) {
            complaint.append(static_cast<const char*>(span.iov_base), std::min<std::size_t>(span.iov_len, PATH_MAX));
        }
    }
    return read_or_write(call.process, call.descriptor(0), spans, Direction);
}

// These two are for files with positions, which never keep anyone waiting.
template <long HostNumber, Access Direction>
std::int64_t move_bytes_at(SystemCall& call) {
    const int descriptor = call.descriptor(0);
    const iovec span = host_span(call.memory(), call.address(1), call.number(2), Direction);
    return result_of(syscall(HostNumber, descriptor, span.iov_base, span.iov_len, call.number(3)));
}

template <long HostNumber, Access Direction>
std::int64_t move_spans_at(SystemCall& call) {
    const int descriptor = call.descriptor(0);
    const Spans spans = host_spans(call.memory(), call.address(1), call.number(2), Direction);
    return result_of(
        syscall(HostNumber, descriptor, spans.data(), spans.size(), call.number(3), call.number(4), call.number(5)));
}

/// The other parameters are the arguments that hold the two descriptors and the count.
template <long HostNumber, unsigned From, unsigned To, unsigned Count>
std::int64_t move_between(SystemCall& call) {
    for (const auto& [index, events] : {std::pair<unsigned, short>{From, POLLIN}, {To, POLLOUT}}) {
        if (const int descriptor = call.descriptor(index); may_hold_up(call.process, descriptor, events)) {
            if (!is_ready(descriptor, events)) {
                return wait_until_ready(call.process, descriptor, events);
            }
            call.arguments[Count] = std::min<std::uint64_t>(call.number(Count), index == To ? PIPE_BUF : SSIZE_MAX);
        }
    }
    constexpr Argument position = arg::output(sizeof(off_t));
    constexpr Signature with_positions = HostNumber == SYS_sendfile
                                             ? Signature{arg::number, arg::number, position}
                                             : Signature{arg::number, position, arg::number, position};
    return forward(call, HostNumber, HostNumber == SYS_tee ? Signature{} : with_positions);
}

std::int64_t splice_memory(SystemCall& call) {
    const int descriptor = call.descriptor(0);
    if (fcntl(descriptor, F_GETPIPE_SZ) < 0) {
        return -EBADF;
    }
    const bool writes = (fcntl(descriptor, F_GETFL) & O_ACCMODE) != O_RDONLY;
    const short events = writes ? POLLOUT : POLLIN;
    const Access access = writes ? Access::read : Access::write;
    const Spans spans = host_spans(call.memory(), call.address(1), call.number(2), access);
    if ((call.integer(3) & SPLICE_F_NONBLOCK) == 0 && may_hold_up(call.process, descriptor, events) &&
        !is_ready(descriptor, events)) {
        return wait_until_ready(call.process, descriptor, events);
    }
    return result_of(
        syscall(SYS_vmsplice, descriptor, spans.data(), spans.size(), call.integer(3) & SPLICE_F_NONBLOCK));
}

std::int64_t read_folder(SystemCall& call) {
    const auto threads =
        list_threads_in_proc(call.process, call.descriptor(0), call.address(1), static_cast<unsigned>(call.integer(2)));
    call.arguments[2] = static_cast<unsigned>(call.integer(2));
    return threads ? *threads : move_bytes_at<SYS_getdents64, Access::write>(call);
}

} // namespace

SystemCallRows transfer_calls() {
    using namespace arg;
    static constexpr auto rows = std::to_array<SystemCallRow>({
        {63, "read", {descriptor, pointer, number}, move_bytes<Access::write>, allowed::on_own_descriptor},
        {64, "write", {descriptor, input(1, 2), number}, move_bytes<Access::read>, allowed::on_own_descriptor},
        {65, "readv", {descriptor, pointer, integer}, move_spans<Access::write>, allowed::on_own_descriptor},
        {66, "writev", {descriptor, pointer, integer}, move_spans<Access::read>, allowed::on_own_descriptor},
        {67,
         "pread64",
         {descriptor, pointer, number, number},
         move_bytes_at<SYS_pread64, Access::write>,
         allowed::on_own_descriptor},
        {68,
         "pwrite64",
         {descriptor, input(1, 2), number, number},
         move_bytes_at<SYS_pwrite64, Access::read>,
         allowed::if_it_owns_folder},
        {61, "getdents64", {descriptor, pointer, integer}, read_folder, allowed::if_it_owns_folder, list_folder},
        {69, "preadv", {descriptor, pointer, integer, number}, move_spans_at<SYS_preadv, Access::write>},
        {70, "pwritev", {descriptor, pointer, integer, number}, move_spans_at<SYS_pwritev, Access::read>},
        {286,
         "preadv2",
         {descriptor, pointer, integer, number, maybe(number), integer},
         move_spans_at<SYS_preadv2, Access::write>},
        {287,
         "pwritev2",
         {descriptor, pointer, integer, number, maybe(number), integer},
         move_spans_at<SYS_pwritev2, Access::read>},
        {71, "sendfile", {descriptor, descriptor, pointer, number}, move_between<SYS_sendfile, 1, 0, 3>},
        {76, "splice", {descriptor, pointer, descriptor, pointer, number, integer}, move_between<SYS_splice, 0, 2, 4>},
        {285,
         "copy_file_range",
         {descriptor, pointer, descriptor, pointer, number, integer},
         move_between<SYS_copy_file_range, 0, 2, 4>},
        {77, "tee", {descriptor, descriptor, number, integer}, move_between<SYS_tee, 0, 1, 2>},
        {75, "vmsplice", {descriptor, pointer, number, integer}, splice_memory},
    });
    return rows;
}

} // namespace abide::linux_os
