#pragma once

// A macOS process. There is no Apple code in it: abide stands in for dyld, libSystem and the kernel.

#include "emulator/darwin/dyld.hpp"
#include "emulator/darwin/heap.hpp"
#include "emulator/darwin/stubs.hpp"
#include "emulator/darwin/threads.hpp"
#include "emulator/os/process.hpp"

#include <typeindex>

namespace abide::darwin {

using namespace os;

struct Export;

/// Thrown where Apple's libSystem stops the program on purpose.
struct Abort {
    std::string cause;
};

// The names of mappings that were made with MAP_JIT. The first was asked to be writable and executable.
constexpr const char* switching_jit_name = "[JIT memory]";
constexpr const char* fixed_jit_name = "[reserved JIT memory]";

class Process final : public os::Process {
public:
    Process(Machine& hardware, ProcessOptions given);

    [[nodiscard]] Pthread& pthread() { return pthreads.at({thread().read_only_pointer - Pthread::slots_offset}); }
    Pthread& add_pthread(Thread& owner);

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
    /// Goes on at `pc` in a function further up the stack, as longjmp does. Changes x16 and x30.
    void jump_outwards(Address pc, Address sp);
    /// For a function that may have parked its thread, or been interrupted. `prepare` runs if it is to be made again.
    void note_kernel_result(std::int64_t result, std::function<void()> prepare = nullptr) {
        kernel_result_ = result;
        before_repeating_ = std::move(prepare);
    }
    [[nodiscard]] bool is_interrupted() const { return kernel_result_.has_value(); }

    Heap heap;
    std::map<Address, Pthread> pthreads; ///< By handle, until they are joined.
    Stubs stubs;
    Dyld dyld;
    bool has_jit_memory = false;
    bool in_system_call = false; ///< The guest came with its own `svc`, and not through a stub.

    [[nodiscard]] std::string_view buffered_output() override;

private:
    void make_call() override;
    void before_turn() override;
    bool push_signal_frame(const SignalAction& action, const siginfo_t& info, const Fault* fault) override;
    [[nodiscard]] int signal_of(const Fault& fault) const override;
    [[nodiscard]] int holder_of(Address futex) const override;
    bool is_guest_program(std::unique_ptr<MappedFile> file) override;
    [[nodiscard]] bool shows_bad_pointer() const override;
    void on_fault(const Fault& fault) override;

    void build_stack();
    void resume_call(Address stub);
    template <typename Work>
    int guarded(Work work, std::uint64_t failure_value);
    void set_errno(int host_error);

    std::unordered_map<std::type_index, std::shared_ptr<void>> states_;
    std::unordered_map<std::string, Address> constants_;
    std::optional<std::int64_t> kernel_result_;
    std::function<void()> before_repeating_;
    bool is_jit_memory_writable_ = false;
};

} // namespace abide::darwin
