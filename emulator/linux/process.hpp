#pragma once

#include "emulator/linux/sysroot.hpp"
#include "emulator/os/process.hpp"

namespace abide::linux_os {

using namespace os;

constexpr std::string_view thread_stack_name = "[stack of a thread]";

/// What only Linux keeps for a process.
class Process final : public os::Process {
public:
    Process(Machine& hardware, ProcessOptions given);
    Process(const Process&) = delete;
    Process& operator=(const Process&) = delete;
    ~Process() override;

    Sysroot sysroot;
    Path executable; ///< Absolute, as /proc/self/exe gives it.
    const Module* interpreter = nullptr;
    std::string interpreter_complaint; ///< The last thing that the dynamic linker wrote to standard error.
    std::string auxiliary_vector;
    Address first_sp;
    AddressRange argument_strings;
    AddressRange environment_strings;
    int last_opened = -1;
    /// By device, inode and time of change, so that a library which is opened again and again is read once.
    std::map<std::tuple<dev_t, ino_t, std::time_t, long>, std::shared_ptr<const Image>> libraries;
    Address heap_start;
    Address heap_end;

    int first_threads_status = 0;
    struct ProcFile {
        int thread = 0;
        bool sets_name = false;
    };
    std::map<int, ProcFile> proc_files; ///< By descriptor, those that belong to a thread's folder in /proc.
    std::map<Address, std::uint64_t> attached_segments; ///< System V's, with their sizes.
    std::uint64_t descriptor_signals = 0;               ///< Have been asked for with signalfd.
    Address signal_return_code;
    Random key_source{~options.seed, Random::Purpose::guest_entropy}; ///< For pointer authentication.

    [[nodiscard]] bool in_interpreter() const;
    [[nodiscard]] std::string_view buffered_output() override;
    [[nodiscard]] std::string resolve(const std::string& path) const override { return sysroot.resolve(path); }

private:
    void make_call() override;
    bool push_signal_frame(const SignalAction& action, const siginfo_t& info, const Fault* fault) override;
    [[nodiscard]] bool is_signal_return(Address instruction) const override;
    [[nodiscard]] int holder_of(Address futex) const override;
    bool is_guest_program(std::unique_ptr<MappedFile> file) override;
    [[nodiscard]] bool shows_bad_pointer() const override;
    void on_fault(const Fault& fault) override;

    Address standard_output_; ///< glibc's FILE, once it has been looked for.
};

} // namespace abide::linux_os
