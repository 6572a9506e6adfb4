#include "emulator/debugger/stub.hpp"

#include "emulator/a64/touched_bytes.hpp"
#include "emulator/memory/code.hpp"
#include "loader/byte_reader.hpp"

#include <algorithm>
#include <unistd.h>

namespace abide::debugger {
namespace {

/// The protocol has GDB's numbers, which are those of BSD.
int protocol_signal(int number) {
    const std::map<int, int> moved{{SIGBUS, 10}, {SIGSYS, 12}, {SIGUSR1, 30}, {SIGUSR2, 31}};
    return moved.contains(number) ? moved.at(number) : number;
}

/// "p1f.2" names thread 2, and "p1f" all threads.
std::string_view without_process(std::string_view id) {
    if (!id.starts_with('p')) {
        return id;
    }
    return id.find('.') != std::string_view::npos ? id.substr(id.find('.') + 1) : "-1";
}

Predicate as_predicate(const ScalableVector& bytes, unsigned vector_size) {
    Predicate predicate{};
    std::memcpy(predicate.data(), bytes.data(), vector_size / 8);
    return predicate;
}

template <typename Registers>
void write_value(Registers& registers, Register reg, const ScalableVector& value) {
    if (is_vector(reg)) {
        registers.write_scalable(reg, value);
    } else {
        registers.write_whole(reg, value.front());
    }
}

} // namespace

void Stub::before_instruction(Address pc) {
    if (!connection_->is_open()) {
        return;
    }
    pc_ = pc;
    must_restart_ = false;
    const bool is_step = steps_left_ != 0 && guest_->current_thread() == stepping_;
    steps_left_ -= is_step ? 1 : 0;
    const bool has_stepped = is_step && steps_left_ == 0;
    if (!std::exchange(has_started_, true)) {
        stop(SIGTRAP, "", true);
    } else if (!message_.empty() || has_stepped) {
        stop(SIGTRAP, message_.empty() ? "reason:trace;" : "", true);
    } else if (breakpoints_.contains(pc) && (steps_left_ == 0 || guest_->current_thread() != stepping_)) {
        stop(SIGTRAP, "swbreak:;reason:breakpoint;", true);
    } else if (HostSignals::take_input() && connection_->is_interrupted()) {
        stop(SIGINT, "", true);
    }
    // Debuggers expect to hear of an access before it is made, and then step over it.
    if (const std::string hit = watchpoints_.empty() || must_restart_ || guest_->ending ? "" : watchpoint_hit(pc);
        !hit.empty()) {
        stop(SIGTRAP, hit, true);
    }
}

void Stub::while_waiting() {
    if (connection_->is_open() && HostSignals::take_input() && connection_->is_interrupted()) {
        pc_ = guest_->machine.cpu.read_address(Register::pc);
        stop(SIGINT, "", false);
    }
}

void Stub::on_end() {
    pc_ = guest_->machine.cpu.read_address(Register::pc);
    const Ending ending = guest_->ending.value_or(Ending{});
    const int signal = ending.kind == Ending::Kind::signalled ? ending.code : SIGKILL;
    // The last look, at a crash, a deadlock or a finding after which the guest cannot go on.
    if (connection_->is_open() && has_started_ && (ending.is_abrupt() || !message_.empty())) {
        message_ += ending.kind == Ending::Kind::deadlock ? "abide: deadlock: every thread waits for another\n" : "";
        stop(ending.kind == Ending::Kind::signalled ? signal : SIGTRAP, "", false);
    }
    const bool has_exited = ending.kind == Ending::Kind::exited || ending.kind == Ending::Kind::replaced;
    connection_->send(has_exited ? text("W{:02x}", ending.code) : text("X{:02x}", protocol_signal(signal)));
    connection_->close();
}

std::string Stub::watchpoint_hit(Address pc) const {
    const auto access = decode_at(guest_->machine.memory, pc).memory;
    if (!access) {
        return {};
    }
    for (const TouchedBytes& run : touched_bytes(*access, guest_->machine.cpu, pc)) {
        const bool is_read = !run.are_written || (access->reads && access->is_plain());
        for (const Watchpoint& point : watchpoints_) {
            if (run.bytes.overlaps({point.start, point.start + point.size}) &&
                ((run.are_written && point.kind != '3') || (is_read && point.kind != '2'))) {
                return text("{}:{:x};",
                            std::array{"watch", "rwatch", "awatch"}.at(static_cast<std::size_t>(point.kind - '2')),
                            std::max(point.start, run.bytes.start).value);
            }
        }
    }
    return {};
}

void Stub::stop(int signal, const std::string& details, bool is_in_engine) {
    const bool is_first = stop_reply_.empty();
    selected_ = guest_->current_thread();
    steps_left_ = 0;
    is_in_engine_ = is_in_engine;
    stopped_at_ = pc_;
    must_restart_ = false;
    stop_reply_ = text("T{:02x}thread:{};{}", protocol_signal(signal), thread_id(selected_), details);
    if (const std::string message = std::exchange(message_, {}); !message.empty()) {
        connection_->send('O' + to_hex(message.substr(0, largest_packet / 4)));
        stop_reply_ += text("reason:exception;description:{};", to_hex(message.substr(0, message.find('\n'))));
    }
    if (!is_first) {
        connection_->send(stop_reply_);
    }
    while (const auto packet = connection_->receive()) {
        const std::optional<std::string> reply = answer(*packet);
        if (!reply) {
            break;
        }
        connection_->send(*reply);
    }
    if (must_restart_) {
        is_in_engine ? guest_->machine.cpu.go_to(pc_) : guest_->machine.cpu.write(Register::pc, pc_.value);
    }
}

std::optional<std::string> Stub::answer(std::string_view packet) try {
    return packet.empty() ? "" : carry_out(packet);
} catch (const std::system_error& failure) {
    return text("E{:02x}", failure.code().value());
}

std::optional<std::string> Stub::carry_out(std::string_view packet) {
    AddressSpace& memory = guest_->machine.memory;
    std::string_view rest = packet.substr(1);
    switch (packet.front()) {
    case '?':
        return stop_reply_;
    case 'g': {
        std::string all;
        for (const DescribedRegister& each : queries_.registers().all()) {
            all += read_register(each);
        }
        return all;
    }
    case 'G':
        for (unsigned number = 0; !rest.empty(); ++number) {
            const DescribedRegister& described = queries_.registers().numbered(number);
            const std::string_view digits = rest.substr(0, 2 * described.size);
            write_register(described, from_hex(digits));
            rest.remove_prefix(digits.size());
        }
        return "OK";
    case 'p':
        return read_register(queries_.registers().numbered(take_number(rest)));
    case 'P': {
        const DescribedRegister& described = queries_.registers().numbered(take_number(rest));
        write_register(described, from_hex(rest));
        return "OK";
    }
    case 'm': {
        const Address start = untagged({take_number(rest)});
        const std::uint64_t size =
            memory.accessible(start, std::min(take_number(rest), largest_packet / 2), Access::read);
        return size != 0 ? to_hex(as_characters(memory.bytes(start, size))) : "E0e";
    }
    case 'M': {
        const Address start = untagged({take_number(rest)});
        const std::uint64_t size = take_number(rest);
        const std::string bytes = from_hex(rest);
        if (memory.accessible(start, 1, Access::execute) != 0) {
            restart_block();
        }
        memory.overwrite(start, std::as_bytes(std::span(bytes)).first(size == bytes.size() ? size : 0));
        return size == bytes.size() ? "OK" : "E16";
    }
    case 'Z':
    case 'z':
        return change_point(packet);
    case 'c':
    case 'C':
    case 's':
    case 'S':
        return resume(packet.substr(0, 1));
    case 'D':
        connection_->send("OK");
        connection_->close();
        return std::nullopt;
    default:
        break;
    }
    if (packet == "k" || packet.starts_with("vKill")) {
        connection_->send(packet == "k" ? "X09" : "OK");
        connection_->close();
        guest_->ending = guest_->ending.value_or(Ending{.code = 128 + SIGKILL});
        guest_->machine.cpu.halt();
        return std::nullopt;
    }
    return packet.starts_with("vCont;") ? resume(packet.substr(6)) : thread_packet(packet);
}

/// All threads go on, and one of them may be stepping. A signal that is to go with it is left out.
std::optional<std::string> Stub::resume(std::string_view actions) {
    if (const std::size_t step = actions.find_first_of("sS"); step != std::string_view::npos) {
        std::string_view action = actions.substr(step, actions.find(';', step) - step);
        action.remove_prefix(std::min(action.find(':'), action.size() - 1) + 1);
        action = without_process(action);
        stepping_ = action.empty() || action == "-1" ? selected_ : take_number(action) - 1;
        // The instruction that it has stopped before is otherwise still to come.
        steps_left_ = is_in_engine_ && stepping_ == guest_->current_thread() && !must_restart_ ? 1 : 2;
    }
    return std::nullopt;
}

std::string Stub::thread_packet(std::string_view packet) {
    const auto threads = guest_->list_threads();
    const auto named = [&](std::size_t prefix) {
        std::string_view rest = without_process(packet.substr(prefix));
        const std::uint64_t id = rest == "-1" ? 0 : take_number(rest);
        if (id != 0 && std::ranges::count(threads, id - 1, &Guest::ThreadView::number) == 0) {
            fail_with(ESRCH);
        }
        return id != 0 ? id - 1 : guest_->current_thread();
    };
    if (packet.starts_with("Hg") || packet.starts_with("Hc") || packet.starts_with('T')) {
        const ThreadNumber thread = named(packet.starts_with('T') ? 1 : 2);
        selected_ = packet.starts_with("Hg") ? thread : selected_;
        return "OK";
    }
    if (packet == "qfThreadInfo") {
        std::vector<std::string> ids;
        std::ranges::transform(threads, std::back_inserter(ids),
                               [&](const Guest::ThreadView& each) { return thread_id(each.number); });
        return 'm' + join(ids, ",");
    }
    if (constexpr std::string_view prefix = "qThreadStopInfo"; packet.starts_with(prefix)) {
        return named(prefix.size()) == guest_->current_thread() ? stop_reply_
                                                                : text("T00thread:{:x};", named(prefix.size()) + 1);
    }
    if (packet == "QStartNoAckMode") {
        connection_->stop_acknowledging();
        return "OK";
    }
    // GDB's `record` fails an assertion of its own unless threads are named with their process. LLDB can do without.
    if (packet.starts_with("qSupported:multiprocess+")) {
        names_process_ = true;
        stop_reply_ =
            replaced(stop_reply_, text("thread:{:x};", selected_ + 1), text("thread:{};", thread_id(selected_)));
        return queries_.answer(packet) + ";multiprocess+";
    }
    return packet == "qC" ? "QC" + thread_id(guest_->current_thread()) : queries_.answer(packet);
}

std::string Stub::thread_id(ThreadNumber thread) const {
    return names_process_ ? text("p{:x}.{:x}", getpid(), thread + 1) : text("{:x}", thread + 1);
}

std::string Stub::change_point(std::string_view packet) {
    constexpr std::size_t most_points = 100'000;
    std::string_view rest = packet.substr(1);
    const std::uint64_t kind = take_number(rest);
    const Address start = untagged({take_number(rest)});
    const Watchpoint point{static_cast<char>('0' + kind), start, take_number(rest)};
    if (kind > 4 || (packet.front() == 'Z' && breakpoints_.size() + watchpoints_.size() >= most_points)) {
        return kind > 4 ? "" : "E1c";
    }
    if (kind >= 2) {
        packet.front() == 'Z' ? static_cast<void>(watchpoints_.insert(point))
                              : static_cast<void>(watchpoints_.erase(point));
    } else if (packet.front() == 'Z') {
        breakpoints_.insert(start);
    } else {
        static_cast<void>(breakpoints_.extract(start));
    }
    return "OK";
}

/// The translation that the engine is in the middle of no longer fits.
void Stub::restart_block() {
    if (Observer* observer = guest_->machine.observer; observer != nullptr && !must_restart_) {
        observer->on_debuggers_change(stopped_at_, true);
    }
    must_restart_ = true;
}

CpuState* Stub::parked_registers() const {
    const auto threads =
        selected_ != guest_->current_thread() ? guest_->list_threads() : std::vector<Guest::ThreadView>{};
    const auto found = std::ranges::find(threads, selected_, &Guest::ThreadView::number);
    return found != threads.end() ? found->registers : nullptr;
}

std::string Stub::read_register(const DescribedRegister& described) const {
    if (const CpuState* parked = parked_registers()) {
        return to_hex(described.read(*parked, *parked));
    }
    const Cpu& cpu = guest_->machine.cpu;
    return to_hex(described.reg == Register::pc ? as_characters(std::as_bytes(std::span(&pc_, 1)))
                                                : described.read(cpu, cpu.state()));
}

void Stub::write_register(const DescribedRegister& described, std::string_view bytes) {
    if (to_hex(bytes) == read_register(described)) {
        return;
    }
    if (bytes.size() != described.size || described.derived != DescribedRegister::Derived::no) {
        fail_with(EINVAL);
    }
    const Register reg = described.reg;
    ScalableVector value{};
    std::memcpy(value.data(), bytes.data(), bytes.size());
    value[0][0] &= reg == Register::nzcv ? 0xf000'0000 : ~std::uint64_t{0};
    if (CpuState* parked = parked_registers()) {
        if (is_predicate(reg)) {
            parked->predicate(reg) = as_predicate(value, parked->vector_size);
        } else {
            write_value(*parked, reg, value);
        }
        return;
    }
    if (reg == Register::pc || reg == Register::sp) {
        restart_block();
        pc_ = reg == Register::pc ? Address{value[0][0]} : pc_;
    } else if (Observer* observer = guest_->machine.observer) {
        observer->on_debuggers_change(stopped_at_, false);
    }
    if (Cpu& cpu = guest_->machine.cpu; is_predicate(reg)) {
        cpu.write_predicate(reg, as_predicate(value, cpu.vector_size()));
    } else if (reg != Register::pc) {
        write_value(cpu, reg, value);
    }
}

} // namespace abide::debugger
