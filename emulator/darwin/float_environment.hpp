// The host computes for libSystem, so it has to take on the guest's rounding mode and hand back the exceptions.
#pragma once

#include "emulator/engine/cpu.hpp"

namespace abide::darwin {

constexpr std::uint64_t rounding_bits = 0xc0'0000; ///< Of FPCR.

/// While one exists the host rounds as the guest does.
class GuestRounding {
public:
    explicit GuestRounding(const Cpu& cpu);
    GuestRounding(const GuestRounding&) = delete;
    GuestRounding& operator=(const GuestRounding&) = delete;
    ~GuestRounding();

private:
    int mode_;
};

/// The floating-point exceptions that the host raises while one exists are added to the guest's FPSR.
class GuestExceptions {
public:
    explicit GuestExceptions(Cpu& cpu);
    GuestExceptions(const GuestExceptions&) = delete;
    GuestExceptions& operator=(const GuestExceptions&) = delete;
    ~GuestExceptions();

private:
    Cpu* cpu_;
};

} // namespace abide::darwin
