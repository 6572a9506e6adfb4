// Temporary folders, and what becomes of them and of a running compiler when a signal ends abide.
#pragma once

#include "support/file.hpp"

#include <csignal>

namespace abide {

/// A new folder under $TMPDIR. The process that made it removes it with its contents: on destruction, or when SIGINT,
/// SIGTERM, SIGHUP or SIGQUIT ends that process.
class TemporaryFolder {
public:
    TemporaryFolder();
    TemporaryFolder(const TemporaryFolder&) = delete;
    TemporaryFolder& operator=(const TemporaryFolder&) = delete;
    ~TemporaryFolder();

    [[nodiscard]] const Path& path() const { return path_; }

private:
    static void on_signal(int number);

    Path path_;
    pid_t maker_;
    TemporaryFolder* older_ = nullptr; ///< In the list of all that exist.
};

/// While one exists the signals above wait.
class DeferredSignals {
public:
    DeferredSignals();
    DeferredSignals(const DeferredSignals&) = delete;
    DeferredSignals& operator=(const DeferredSignals&) = delete;
    ~DeferredSignals();

    [[nodiscard]] const sigset_t& mask_before() const { return mask_before_; }

private:
    sigset_t mask_before_{};
};

/// Names the process group of a tool that writes into such a folder, and has to end before the folder goes. 0 for none.
void set_running_tool(pid_t group);
[[nodiscard]] bool has_temporary_folder();

/// Removes the folder with its contents, whatever permissions a guest has left on them. Safe in a signal handler.
void remove_tree(const Path& folder);

} // namespace abide
