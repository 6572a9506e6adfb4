// Recognises code that keeps a calling convention of its own: a JavaScript engine's built-ins, OCaml, or whatever a
// just-in-time compiler generates. Such code owes the standard nothing, except at its edge with C.
//
// C enters it in one of two ways:
//
//  - It calls generated code, which lies in no image.
//  - It calls an entry routine that saves all of x19-x28 and d8-d15, puts the runtime's pointers into some of them,
//    and calls code that uses those without having been passed them.
//
// A test wrapper such as checkasm's saves them all too. It fills them with junk and not with pointers, and its
// callee does not use them, so that call stays an ordinary one.
//
// From there on calls and returns mean nothing to the checker, until a call leaves for C. The routine that C called
// answers at its return for all that was done in between.
#pragma once

#include "abi_checks/code/block.hpp"
#include "abi_checks/code/provenance.hpp"
#include "emulator/machine.hpp"

#include <map>
#include <set>

namespace abide {

class OwnConventions {
public:
    OwnConventions(const Machine& machine, const Provenance& provenance)
        : machine_(&machine), provenance_(&provenance) {}

    /// For a call that is about to run, from a routine that has saved the registers in `saved`.
    bool is_entered_by(const Block& caller, const Block& callee, RegisterSet saved);
    /// The module has called generated code, and may hold helpers for it.
    void add_runtime(const Module* module) { runtimes_.insert(module); }
    /// For a call from such code, which C entered at `edge`.
    bool is_left_for(const Block& callee, const Block& edge);

private:
    bool uses_runtimes_pointer(const Block& callee);

    const Machine* machine_;
    const Provenance* provenance_;
    std::set<const Module*> runtimes_; ///< The images that hold such code.
    std::set<Address> entering_calls_;
    std::map<std::pair<const Module*, Address>, RegisterSet> pointers_by_routine_;
};

} // namespace abide
