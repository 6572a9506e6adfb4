#include "emulator/darwin/threads.hpp"
#include <algorithm>

namespace abide::darwin {
namespace {

bool can_run(const Thread& thread, std::uint32_t signals) {
    if (thread.has_ended || !thread.wait) {
        return !thread.has_ended;
    }
    return thread.wait->has_ended() || ((signals | thread.pending_signals) & ~thread.blocked_signals) != 0;
}

} // namespace

Thread* Threads::find(Address handle) {
    const auto found = std::ranges::find(all_, handle, &Thread::handle);
    return found != all_.end() && !(found->has_ended && found->is_detached) ? &*found : nullptr;
}

Thread& Threads::add() {
    std::erase_if(all_, [](const Thread& thread) { return thread.has_ended && thread.is_detached; });
    return all_.emplace_back(Thread{
        .number = ++last_number_, .context = machine_->cpu.state(), .blocked_signals = current_->blocked_signals});
}

std::ptrdiff_t Threads::count_alive() const {
    return std::ranges::count(all_, false, &Thread::has_ended);
}

bool Threads::run_next(std::uint32_t signals) {
    const auto is_ready = [&](const Thread& thread) { return can_run(thread, signals); };
    auto next = std::find_if(std::next(current_), all_.end(), is_ready);
    next = next != all_.end() ? next : std::ranges::find_if(all_, is_ready);
    if (next == all_.end() || next == current_) {
        return next == current_;
    }
    change_to(next);
    return true;
}

void Threads::for_each(const std::function<void()>& visit) {
    for (auto each = all_.begin(); each != all_.end(); ++each) {
        if (!each->has_ended) {
            if (each != current_) {
                change_to(each);
            }
            visit();
        }
    }
}

void Threads::change_to(std::list<Thread>::iterator next) {
    Thread& left = *std::exchange(current_, next);
    if (!left.has_ended) {
        left.context = machine_->cpu.state();
    }
    if (const auto context = std::exchange(next->context, std::nullopt)) {
        machine_->cpu.restore(*context);
    }
    if (Observer* observer = machine_->observer) {
        observer->on_thread_switch(next->number, {next->stack});
        if (left.has_ended) {
            observer->on_thread_end(left.number);
        }
    }
}

std::optional<Clock::time_point> Threads::earliest_deadline() const {
    std::optional<Clock::time_point> earliest;
    for (const Thread& thread : all_) {
        if (thread.wait && thread.wait->deadline) {
            earliest = std::min(*thread.wait->deadline, earliest.value_or(Clock::time_point::max()));
        }
    }
    return earliest;
}

} // namespace abide::darwin
