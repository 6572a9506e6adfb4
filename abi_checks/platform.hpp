#pragma once

#include "emulator/registers.hpp"

#include <cstdint>

namespace abide {

/// A variant of the calling convention, as data.
struct Platform {
    RegisterSet callee_saved; ///< Of a vector register, only the low 64 bits.
    std::uint64_t stack_alignment = 0;
    std::uint64_t red_zone = 0; ///< The bytes below sp that a routine may use.
};

constexpr Platform linux_platform{.callee_saved = RegisterSet::span(x_register(19), Register::fp) |
                                                  RegisterSet::span(v_register(8), v_register(15)),
                                  .stack_alignment = 16,
                                  .red_zone = 0};

} // namespace abide
