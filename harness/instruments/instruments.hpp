#pragma once

#include "emulator/debugger/stub.hpp"
#include "harness/instruments/steps.hpp"
#include "support/temporary_folder.hpp"

namespace abide {

struct InstrumentOptions {
    std::optional<std::string> debug_place; ///< Where to wait for a debugger.
    bool starts_debugger = false;
    std::optional<std::string> debugger; ///< By default GDB for Linux, and LLDB for macOS.
    std::string trace_scope = "user";
    std::function<void(const StepEvent&)> on_step; ///< Empty for no trace.
    bool counts = false;
    std::function<void(const std::string&)> on_listening;

    [[nodiscard]] bool debugs() const { return debug_place || starts_debugger; }
};

/// The debugger, the trace of instructions and the statistics of one run or call.
class Instruments {
public:
    explicit Instruments(InstrumentOptions options) : options_(std::move(options)) {}
    Instruments(const Instruments&) = delete;
    Instruments& operator=(const Instruments&) = delete;
    ~Instruments() { wait_for_debugger(); }

    /// Has the guests of these options stepped through, if anything is asked for. Only the first is debugged.
    /// A debugger that is started runs to `first_stop`.
    void attach_to(ProcessEvents& events, const std::string& first_stop);
    /// So that a branch is printed before the call that it makes.
    void finish_step() {
        if (steps_) {
            steps_->after_stop(false);
        }
    }
    void show_in_debugger(const std::string& finding);
    [[nodiscard]] bool is_debugged() const { return connection_ && connection_->is_open(); }
    void forget_debugger();
    /// Ends the session, and waits until the user has left a debugger that was started.
    void wait_for_debugger();

    [[nodiscard]] const Statistics& statistics() const { return statistics_; }

private:
    void start_debugger(const ProcessOptions& process, const std::string& first_stop);

    InstrumentOptions options_;
    Statistics statistics_;
    std::optional<Steps> steps_;
    std::optional<debugger::Connection> connection_;
    std::optional<debugger::Stub> stub_;
    std::optional<TemporaryFolder> folder_;
    pid_t debugger_process_ = 0;
};

} // namespace abide
