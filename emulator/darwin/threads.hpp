// What libSystem keeps for a thread, beside what the scheduler does.
#pragma once

#include "emulator/darwin/task.hpp"
#include "emulator/os/thread.hpp"

namespace abide::darwin {

/// A call into libSystem that is waiting, for a callback or for another thread.
struct OpenCall {
    Task task;
    Address stub;
    Address sp;
};

struct Pthread {
    // A pthread_t points to memory in the guest. TPIDRRO_EL0 points to the slots in it, which runtimes read directly:
    // the first holds the pthread_t, the second the address of errno, and the later ones the values of the keys.
    static constexpr std::uint64_t errno_offset = 8;
    static constexpr std::uint64_t slots_offset = 224;
    static constexpr std::uint64_t first_key = 256;
    static constexpr std::uint64_t slot_count = 768;

    Address handle;
    os::Thread* thread = nullptr; ///< Null once it has ended.
    std::vector<OpenCall> open_calls;
    std::map<const Module*, Address> variables;                 ///< Its copies of the images' thread-local data.
    std::vector<std::pair<Address, std::uint64_t>> destructors; ///< Of those variables, each with its argument.
    std::string loader_complaint;                               ///< For dlerror.
    bool writes_jit_memory = false;
    bool is_detached = false;
    bool is_awaited = false;
    Address result;

    [[nodiscard]] Address errno_place() const { return handle + errno_offset; }
    [[nodiscard]] Address slot(std::uint64_t index) const { return handle + slots_offset + index * sizeof(Address); }
};

} // namespace abide::darwin
