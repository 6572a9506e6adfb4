#pragma once

#include "abi_checks/convention.hpp"
#include "loader/target.hpp"

namespace abide {

/// What a system makes of the choices that AAPCS64 leaves to it.
struct Platform {
    Target target = Target::linux_os;
    std::uint64_t stack_alignment = 16;
    std::uint64_t red_zone = 0; ///< The bytes below sp that a routine may use.
    RegisterSet reserved;       ///< They belong to the system, which may change them at any moment.
    bool requires_frame_record = false;
    bool variadics_on_stack = false;
    bool packs_stack_arguments = false;   ///< At their own size and alignment, and not in slots of eight bytes.
    bool skips_empty_records = false;     ///< Even one that has a size, as an empty class of C++ has.
    bool pairs_start_even = true;         ///< For a value that is aligned to 16.
    bool extends_narrow_integers = false; ///< Whoever passes or returns one extends it to 32 bits.
    std::uint64_t long_double_size = 16;
    RegisterSet set_by_system_call{Register::x0}; ///< sp stands for the flags.
    std::string_view exit_call;                   ///< How an entry point ends the program, in words.
};

constexpr Platform linux_platform{.exit_call = "`bl exit`, or with system call 93"};

/// See "Writing ARM64 code for Apple platforms".
constexpr Platform apple_platform{.target = Target::macos,
                                  .red_zone = 128,
                                  .reserved = {x_register(18)},
                                  .requires_frame_record = true,
                                  .variadics_on_stack = true,
                                  .packs_stack_arguments = true,
                                  .skips_empty_records = true,
                                  .pairs_start_even = false,
                                  .extends_narrow_integers = true,
                                  .long_double_size = 8,
                                  .set_by_system_call = {Register::x0, Register::x1, Register::sp},
                                  .exit_call = "system call 1"};

constexpr const Platform& platform_of(Target target) {
    return target == Target::macos ? apple_platform : linux_platform;
}

} // namespace abide
