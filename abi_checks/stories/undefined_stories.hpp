// The rules whose name comes from why a value is undefined: caller-saved-use, flags-across-call, ip-across-veneer,
// unpassed-register-use, narrow-argument-bits, narrow-result-bits and undefined-stack-use. A value that nothing ever
// set is argument-placement or result-set where it is declared.
#pragma once

#include "abi_checks/state/event.hpp"
#include "abi_checks/state/shadow.hpp"
#include "abi_checks/state/use.hpp"
#include "abi_checks/stories/namer.hpp"

namespace abide {

struct Blame {
    Rule rule{};
    Address culprit;
    Address routine; ///< That answers for it. Across a call, that is the one which kept the value.
    Address set_at;  ///< Where that routine had set the register before the call, if it had.
};

Blame blame_undefined(const Namer& namer, const Undefined& value, const Use& use);
Story tell_undefined(const Namer& namer, const Undefined& value, const Use& use);

} // namespace abide
