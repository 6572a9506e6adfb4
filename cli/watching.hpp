#pragma once

#include "harness/instruments/instruments.hpp"
#include "harness/replay/recorder.hpp"
#include "harness/routine/session.hpp"

namespace abide {

/// The traces and the debugger that `run` and `call` may have.
struct Watching {
    InstrumentOptions instruments;
    bool traces_calls = false;
    bool traces_instructions = false;
    bool traces_system_calls = false;
    std::optional<Path> replay;
    std::optional<Path> lcov;

    [[nodiscard]] bool traces() const { return traces_calls || traces_instructions || traces_system_calls; }
    [[nodiscard]] bool any() const { return traces() || instruments.debugs() || instruments.counts || replay; }
};

/// Prints what they yield.
class Watch {
public:
    Watch(const Watching& watching, const OutputFile& errors);

    /// A debugger that is started runs to `first_stop`.
    Watchers attach_to(ProcessEvents& events, const std::string& first_stop);
    /// Waits for the debugger, and prints the statistics.
    void finish();
    // These two do nothing unless the file was asked for.
    void write_replay(std::string title, const RunResult& result);
    void write_lcov(std::span<const RoutineCoverage> routines) const;

    Instruments instruments;

private:
    const Watching* watching_;
    const OutputFile* errors_;
    std::optional<Path> replay_path_;
    std::optional<Path> lcov_path_;
    Recorder recorder_;
};

} // namespace abide
