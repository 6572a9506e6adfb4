#include "abi_checks/code/call_class.hpp"

namespace abide {

CallClass classify_call(const Origin& caller, const Origin& callee, Reached reached) {
    if (callee.entry == Entry::own_convention || (caller.trusted && callee.trusted)) {
        return CallClass::private_call;
    }
    const bool crosses_images = caller.module != callee.module && callee.module != nullptr;
    const bool enters_assembly = caller.author == Author::compiler && callee.author == Author::person;
    if (crosses_images || enters_assembly || callee.entry == Entry::linkable) {
        return CallClass::public_call;
    }
    if (reached == Reached::directly || caller.module == nullptr) {
        return CallClass::private_call;
    }
    // Compiled code expects the convention of whatever a pointer leads to. Assembly may know its own routines better.
    const bool crosses_objects = callee.unit != 0 && callee.unit != caller.unit && callee.entry != Entry::none;
    if (caller.author == Author::compiler || caller.trusted || crosses_objects) {
        return CallClass::public_call;
    }
    return caller.author == Author::person ? CallClass::private_call : CallClass::doubtful;
}

} // namespace abide
