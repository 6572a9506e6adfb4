// The reasons for which an engine stops running the guest.
#pragma once

#include "emulator/memory/address_space.hpp"

#include <variant>

namespace abide {

/// The guest did something that hardware refuses.
struct Fault {
    enum class Kind : std::uint8_t {
        memory,
        past_end_of_file, ///< A mapped page with no file contents behind it.
        misaligned_data,
        misaligned_pc,
        undefined_instruction,
        breakpoint,
        missing_landing_pad, ///< pc is the target of the indirect branch at `branch`.
        failed_authentication,
    };
    Kind kind = Kind::memory;
    Address pc;
    Address page; ///< Of a bad access.
    Access access = Access::read;
    Address byte; ///< Of a bad access, where the instruction alone does not tell.
    Address branch;
};

struct SupervisorCall {}; ///< pc is already past the `svc`.
struct BudgetSpent {};
struct Halted {}; ///< By Cpu::halt.
/// By Cpu::go_to.
struct Redirected {
    Address pc;
};
using Stop = std::variant<SupervisorCall, Fault, BudgetSpent, Halted, Redirected>;

/// The fault that the access raises on the page that holds the address, if any. Its pc is left out.
std::optional<Fault> fault_on_page(const AddressSpace& memory, Address address, Access access);

} // namespace abide
