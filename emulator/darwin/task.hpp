#pragma once

#include <coroutine>
#include <utility>

namespace abide::darwin {

/// A function of libSystem that can stop halfway, to call the guest or to let other threads run.
class Task {
public:
    struct promise_type { // NOLINT(readability-identifier-naming): the language fixes these names
        Task get_return_object() { return Task(std::coroutine_handle<promise_type>::from_promise(*this)); }
        // NOLINTBEGIN(readability-convert-member-functions-to-static)
        std::suspend_always initial_suspend() noexcept { return {}; }
        std::suspend_always final_suspend() noexcept { return {}; }
        void return_void() {}
        [[noreturn]] void unhandled_exception() { throw; }
        // NOLINTEND(readability-convert-member-functions-to-static)
    };

    Task(Task&& other) noexcept : handle_(std::exchange(other.handle_, nullptr)) {}
    Task& operator=(Task&& other) noexcept {
        std::swap(handle_, other.handle_);
        return *this;
    }
    Task(const Task&) = delete;
    Task& operator=(const Task&) = delete;
    ~Task() {
        if (handle_) {
            handle_.destroy();
        }
    }

    void resume() const { handle_.resume(); }
    /// Also after it has thrown.
    [[nodiscard]] bool is_done() const { return handle_.done(); }

private:
    explicit Task(std::coroutine_handle<promise_type> handle) : handle_(handle) {}

    std::coroutine_handle<promise_type> handle_;
};

} // namespace abide::darwin
