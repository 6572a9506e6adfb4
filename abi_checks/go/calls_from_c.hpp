// C code may get a pointer to a function that is written in Go assembly. It then relies on C's callee-saved registers,
// which Go's own convention leaves free.
#pragma once

#include "abi_checks/code/go_code.hpp"
#include "emulator/a64/cpu_state.hpp"

namespace abide {

struct Coverage;
struct RuleContext;

/// Follows one thread's calls from C to the user's Go assembly.
class CallsFromC {
public:
    CallsFromC(RuleContext& context, Coverage& coverage) : context_(&context), coverage_(&coverage) {}

    /// The instruction, which lies in the routine, is about to run.
    void step(const GoRoutine& routine, Address pc);

private:
    struct OpenCall {
        Address entry;
        CpuState at_entry;
        std::map<Register, Address> first_writes;
    };

    void check_return(const OpenCall& call, Address pc) const;

    RuleContext* context_;
    Coverage* coverage_;
    std::vector<OpenCall> open_;
};

} // namespace abide
