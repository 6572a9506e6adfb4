#pragma once

// A macOS process. There is no Apple code in it: abide stands in for dyld, libSystem and the kernel.

#include "emulator/darwin/dyld.hpp"
#include "emulator/darwin/heap.hpp"
#include "emulator/darwin/stubs.hpp"
#include "emulator/darwin/threads.hpp"

#include <csignal>
#include <typeindex>

namespace abide::darwin {

struct Export;

/// Thrown where Apple's libSystem stops the program on purpose.
struct Abort {
    std::string cause;
};

struct SignalAction {
    static constexpr Address ignore{1};

    Address handler;
    std::uint32_t mask = 0;
    int flags = 0;

    [[nodiscard]] bool is_caught() const { return handler > ignore; }
};

class Process final : public Guest {
public:
    Process(Machine& hardware, ProcessOptions given);

    [[nodiscard]] AddressSpace& memory() const { return machine.memory; }
    [[nodiscard]] Cpu& cpu() const { return machine.cpu; }
    [[nodiscard]] Thread& thread() const { return threads.current(); }

    /// What one part of libSystem keeps between calls. It is made on first use.
    template <typename State>
    State& state() {
        std::shared_ptr<void>& kept = states_[typeid(State)];
        if (!kept) {
            kept = std::make_shared<State>(*this);
        }
        return *static_cast<State*>(kept.get());
    }
    /// The guest's copy of a string that never changes.
    Address constant(const std::string& string);

    /// Runs the function for the call that the registers describe. Returns the host's errno if it set that, else 0.
    int carry_out(const Export& function);
    /// Takes over a function that has to wait, and runs it up to there.
    void open_call(Task task);
    /// Ends the thread's time slice.
    void yield() { wants_switch_ = true; }
    /// For a call that a signal has interrupted: it is made again after the handler, unless that forbids it.
    void allow_restart(std::function<void()> prepare = [] {}) { before_restart_ = std::move(prepare); }

    Heap heap;
    Threads threads;
    Stubs stubs;
    Dyld dyld;
    std::array<SignalAction, 32> signal_actions{};
    std::uint32_t pending_signals = 0; ///< Those that any thread may take.
    bool in_system_call = false;       ///< The guest came with its own `svc`, and not through a stub.

    [[nodiscard]] std::vector<ThreadView> list_threads() override;
    [[nodiscard]] ThreadNumber current_thread() const override { return threads.current().number; }
    [[nodiscard]] std::string_view buffered_output() override;
    void for_each_thread(const std::function<void(const std::string&)>& visit) override;

private:
    void before_running() override;
    void on_supervisor_call() override;
    [[nodiscard]] bool shows_bad_pointer() const override;
    void on_fault(const Fault& fault) override;
    void on_fatal_signal(int number) override;
    void on_slice_end() override { yield(); }

    void build_stack();
    void switch_threads();
    void resume_call();
    template <typename Work>
    int guarded(Work work, std::uint64_t failure_value);
    void set_errno(int host_error) const;

    std::unordered_map<std::type_index, std::shared_ptr<void>> states_;
    std::unordered_map<std::string, Address> constants_;
    bool wants_switch_ = false;
    std::function<void()> before_restart_;
};

} // namespace abide::darwin
