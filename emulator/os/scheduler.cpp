#include "emulator/os/scheduler.hpp"

#include <unistd.h>

#include <algorithm>

namespace abide::os {
namespace {

/// Above any process id and within a futex's 30 bits. Processes that share a mutex need different ones, too.
int thread_id_for(int process_id, ThreadNumber number) {
    constexpr std::uint64_t first = 1 << 22;
    constexpr std::uint64_t end = 1 << 28;
    return static_cast<int>(first + (static_cast<std::uint64_t>(process_id) * 4096 + number) % (end - first));
}

std::chrono::nanoseconds host_processor_time() {
    timespec now{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return std::chrono::seconds(now.tv_sec) + std::chrono::nanoseconds(now.tv_nsec);
}

} // namespace

Scheduler::Scheduler(Machine& machine, const HostView& host)
    : machine_(&machine), host_(&host), current_(&threads_[host.process_id()]) {
    current_->id = host.process_id();
}

Thread* Scheduler::find(int id) {
    const auto found = threads_.find(id);
    return found != threads_.end() && !found->second.has_ended ? &found->second : nullptr;
}

std::chrono::nanoseconds Scheduler::processor_time(const Thread& thread) const {
    return &thread == current_ ? thread.processor_time + host_processor_time() - turn_start_ : thread.processor_time;
}

Thread& Scheduler::add(StackExtent stack) {
    while (threads_.contains(thread_id_for(host_->process_id(), ++last_number_))) {
    }
    const int id = thread_id_for(host_->process_id(), last_number_);
    Thread& added = threads_[id] = {.id = id,
                                    .number = last_number_,
                                    .name = current_->name,
                                    .stack = stack,
                                    .registers = machine_->cpu.state(),
                                    .size_after_exec = current_->size_after_exec,
                                    .blocked_signals = current_->blocked_signals};
    ready_.push_back(&added);
    return added;
}

void Scheduler::keep_only_current() {
    turn_start_ = current_->processor_time = {};
    auto kept = threads_.extract(current_->id);
    for (const auto& [id, other] : threads_) {
        if (machine_->observer != nullptr) {
            machine_->observer->on_thread_end(other.number);
        }
    }
    threads_.clear();
    ready_.clear();
    sleepers_.clear();
    futex_waiters_.clear();
    pollers_.clear();
    kept.key() = kept.mapped().id = host_->process_id();
    threads_.insert(std::move(kept));
}

void Scheduler::park(Wait wait) {
    if (wait.until) {
        sleepers_.emplace(*wait.until, current_->id);
    }
    if (wait.futex) {
        futex_waiters_[wait.futex].push_back(current_);
    }
    if (!wait.descriptors.empty()) {
        pollers_.insert(current_->id);
    }
    current_->wait = std::move(wait);
    wants_switch_ = has_parked_ = true;
}

void Scheduler::wake(Thread& thread) {
    const std::optional<Wait> wait = std::exchange(thread.wait, std::nullopt);
    if (!wait) {
        return;
    }
    if (wait->until) {
        sleepers_.erase({*wait->until, thread.id});
    }
    if (const auto queue = futex_waiters_.find(wait->futex); queue != futex_waiters_.end()) {
        queue->second.erase(std::ranges::find(queue->second, &thread));
        if (queue->second.empty()) {
            futex_waiters_.erase(queue);
        }
    }
    pollers_.erase(thread.id);
    ready_.push_back(&thread);
}

int Scheduler::wake_futex(Address futex, int count, std::uint32_t bitset) {
    std::vector<Thread*> woken;
    if (const auto queue = futex_waiters_.find(futex); queue != futex_waiters_.end()) {
        for (auto next = queue->second.begin(); next != queue->second.end() && std::ssize(woken) < count; ++next) {
            if (const auto& wait = (*next)->wait; wait && (wait->bitset & bitset) != 0) {
                woken.push_back(*next);
            }
        }
    }
    for (Thread* thread : woken) {
        thread->progress.was_woken = true;
        wake(*thread);
    }
    return static_cast<int>(woken.size());
}

int Scheduler::move_waiters(Address from, Address to, int count) {
    int moved = 0;
    for (; moved < count && from != to && futex_waiters_.contains(from); ++moved) {
        std::list<Thread*>& queue = futex_waiters_[from];
        if (auto& wait = queue.front()->wait) {
            wait->futex = to;
        }
        futex_waiters_[to].splice(futex_waiters_[to].end(), queue, queue.begin());
        if (queue.empty()) {
            futex_waiters_.erase(from);
        }
    }
    return moved;
}

bool Scheduler::choose() {
    if (!wants_switch_) {
        return true;
    }
    const bool goes_on = !current_->has_ended && !has_parked_;
    constexpr unsigned switches_between_polls = 16;
    wake_sleepers();
    if (!pollers_.empty() && (goes_on || ++switches_ % switches_between_polls == 0)) {
        poll_descriptors(false);
    }
    if (goes_on) {
        ready_.push_back(current_);
    }
    if (ready_.empty()) {
        return false;
    }
    wants_switch_ = has_parked_ = false;
    change_to(*ready_.front());
    ready_.pop_front();
    return true;
}

void Scheduler::idle() {
    poll_descriptors(true);
}

void Scheduler::change_to(Thread& next) {
    Thread& left = *std::exchange(current_, &next);
    if (&left == &next) {
        return;
    }
    left.registers = machine_->cpu.state();
    machine_->cpu.restore(next.registers);
    machine_->memory.note_thread_switch();
    machine_->cpu.set_read_only_pointer(next.read_only_pointer);
    const auto now = host_processor_time();
    left.processor_time += now - std::exchange(turn_start_, now);
    if (Observer* observer = machine_->observer) {
        observer->on_thread_switch(next.number, next.stack);
        if (left.has_ended) {
            observer->on_thread_end(left.number);
        }
    }
    if (left.has_ended) {
        threads_.erase(left.id);
    }
}

void Scheduler::wake_sleepers() {
    while (!sleepers_.empty() && sleepers_.begin()->first <= Clock::now()) {
        wake(threads_.at(sleepers_.begin()->second));
    }
}

void Scheduler::poll_descriptors(bool sleeps) {
    // Each descriptor once, since poll takes no more than a process may have open.
    std::map<int, pollfd> wanted;
    std::vector<std::pair<Thread*, pollfd>> requests;
    for (const int id : pollers_) {
        Thread& thread = threads_.at(id);
        for (const pollfd request : thread.wait ? std::span(thread.wait->descriptors) : std::span<pollfd>{}) {
            pollfd& merged = wanted[request.fd];
            merged = {request.fd, static_cast<short>(merged.events | request.events)};
            requests.emplace_back(&thread, request);
        }
    }
    std::vector<pollfd> all;
    all.reserve(wanted.size());
    for (const auto& [number, request] : wanted) {
        all.push_back(request);
    }
    if (sleeps) {
        HostSignals::sleep(sleepers_.empty() ? std::nullopt : std::optional(sleepers_.begin()->first - Clock::now()),
                           all);
    } else {
        poll(all.data(), all.size(), 0);
    }
    for (const auto& [thread, request] : requests) {
        const pollfd found = *std::ranges::lower_bound(all, request.fd, {}, &pollfd::fd);
        if ((found.revents & (request.events | POLLERR | POLLHUP | POLLNVAL)) != 0) {
            wake(*thread);
        }
    }
}

} // namespace abide::os
