#pragma once

#include "emulator/engine/cpu.hpp"
#include "loader/target.hpp"

namespace abide {

/// What the kernel takes from the registers for one system call.
struct SystemCallShape {
    Register number_register = Register::none;
    std::string name;            ///< Empty if the call is not known.
    std::vector<unsigned> sizes; ///< In bytes, of the arguments that it always uses.
};

/// Of the call that the registers describe now.
SystemCallShape shape_of_system_call(const Cpu& cpu, Target target);

} // namespace abide
