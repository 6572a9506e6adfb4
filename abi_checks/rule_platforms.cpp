// How each rule differs on macOS and in Go.
#include "abi_checks/rule.hpp"
#include "support/format.hpp"

namespace abide {
namespace {

std::string_view on_macos(Rule rule) {
    using enum Rule;
    switch (rule) {
    case below_sp_write:
    case below_sp_read:
        return "On macOS the 128 bytes below sp, the red zone, may be used between calls. Linux has no red zone.";
    case platform_register:
        return "On Linux x18 is a scratch register, and `--portable-to macos` warns of its use.";
    case frame_record:
        return "On Linux a frame record is optional, and `--portable-to macos` warns of a missing one.";
    case red_zone_across_call:
        return "Linux has no red zone, so there the store itself breaks below-sp-write.";
    case caller_saved_use:
        return "On macOS x18 is reserved instead. A system call changes x1 and the flags there, and on Linux only x0.";
    case narrow_argument_bits:
        return "On macOS the caller extends a char, a short or a bool to 32 bits, so only bits 32 to 63 are undefined.";
    case narrow_result_bits:
        return "On macOS a routine extends a narrow result to 32 bits, so only bits 32 to 63 are undefined.";
    case argument_placement:
        return "On macOS variadic arguments always go on the stack, and other stack arguments are packed.\n`abide "
               "inspect --proto` shows both placements.";
    case argument_extended:
    case result_extended:
        return "On Linux nobody extends, and the receiver must not rely on the upper bits.";
    case bool_value:
        return "On Linux only the low byte counts, and on macOS the whole w register.";
    case caller_frame_write:
        return "On macOS stack arguments are packed, so their area may be smaller than on Linux.";
    default:
        return "It is the same on Linux and macOS.";
    }
}

std::string_view in_go(Rule rule) {
    using enum Rule;
    switch (rule) {
    case callee_saved_gpr:
        return "In Go assembly only g (R28) must survive.";
    case callee_saved_fpr:
        return "Go preserves no vector register.";
    case platform_register:
        return "In Go assembly R18 must survive on every system.";
    case caller_saved_use:
        return "A call to Go code preserves no register but g, R18, R29 and RSP.";
    case unpassed_register_use:
    case argument_placement:
        return "Go assembly gets all its arguments on the stack.";
    case result_set:
        return "Go assembly returns its results on the stack.";
    default:
        return {};
    }
}

} // namespace

std::string platform_differences(Rule rule) {
    return text("{}{}{}", on_macos(rule), in_go(rule).empty() ? "" : "\n", in_go(rule));
}

} // namespace abide
