#pragma once

#include "support/address.hpp"

namespace abide {

/// Hears of every instruction of a guest, which makes the guest many times slower.
class Stepper {
public:
    Stepper() = default;
    Stepper(const Stepper&) = delete;
    Stepper& operator=(const Stepper&) = delete;
    virtual ~Stepper() = default;

    /// The observer has already heard of it.
    virtual void before_instruction(Address pc) = 0;
    /// The engine has stopped, and any system call has been made. With `has_faulted` the last instruction did not run.
    virtual void after_stop(bool /*has_faulted*/) {}
    /// All threads wait, and a signal has come.
    virtual void while_waiting() {}
    /// The guest has ended, or has returned from the routine that it was to call.
    virtual void on_end() {}
};

} // namespace abide
