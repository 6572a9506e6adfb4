// Calls, returns and jumps inside code that has a convention of its own: see own_convention.hpp.
// One frame, that of the routine which C called, stands for all of them.
#include "abi_checks/rules/rules.hpp"
#include "abi_checks/stack/call_tracker.hpp"

namespace abide {

/// Such a call opens no frame. For one that goes to a stub, the question is asked again where the stub leads.
bool CallTracker::is_call_within_own_convention(Frame& caller, const Block& from, const Block& to) {
    OwnConventions& conventions = run_->own_conventions;
    const bool is_generated = from.origin.module == nullptr;
    if (to.is_stub || from.origin.trusted) {
        return false;
    }
    if (!caller.has_own_convention) {
        if (is_generated && !caller.is_root()) {
            conventions.add_runtime(caller.call_site->origin.module);
        }
        const bool begins = is_generated ? !conventions.is_left_for(to, from)
                                         : !run_->policy.strict && conventions.is_entered_by(from, to, caller.saved);
        if (!begins) {
            return false;
        }
        caller.has_own_convention = true;
        forget_values();
    }
    return !conventions.is_left_for(to, is_generated ? from : *caller.entry);
}

/// For a `ret` or a jump from the top frame. False if it is the return to C, or a non-local exit past the frame.
bool CallTracker::is_jump_within_own_convention(const Block& from, const Block& to) {
    Frame& frame = stack_->top();
    const AddressSpace& memory = run_->machine.memory;
    if (to.start == frame.return_address ||
        (sp_ > frame.entry_sp && memory.find(sp_ - 1) == memory.find(frame.entry_sp - 1))) {
        return false;
    }
    // Generated code resumes by `ret` wherever it likes. Only a return to its last call of C shows a lost x30.
    if (from.origin.module == nullptr && to.origin.module == nullptr && !returns_into_own_body(scene(), to.start)) {
        frame.has_own_convention = true;
    }
    return frame.has_own_convention;
}

/// An exception that C raises for such code goes to a handler which no call has announced.
bool CallTracker::land_in_own_convention(const Block& to) {
    const std::size_t owner = stack_->owner_of(sp_);
    if (owner == stack_->depth() || !stack_->bounds.contains(sp_ - 1) || !stack_->frames()[owner].has_own_convention) {
        return false;
    }
    abandon_calls(to);
    return true;
}

} // namespace abide
