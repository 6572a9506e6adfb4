#pragma once

#include "abi_checks/go/calls_from_c.hpp"
#include "abi_checks/rules/go_rules.hpp"
#include "abi_checks/state/run_state.hpp"

#include <memory>

namespace abide {

struct Coverage;

/// Follows one thread through the user's Go assembly, instruction by instruction. Go never pre-empts assembly, so the
/// thread stays in it up to a call or the return.
class GoFlow {
public:
    GoFlow(RunState& run, Coverage& coverage) : run_(&run), coverage_(&coverage), calls_from_c_(run, coverage) {}

    /// Any instruction of Go's may come here.
    void step(Address pc);
    /// A signal handler has sent the thread elsewhere, as for a panic.
    void abandon() { call_.reset(); }

private:
    [[nodiscard]] GoScene scene(Address pc) const { return {*run_, *call_, pc}; }
    [[nodiscard]] Address stack_top() const;
    [[nodiscard]] bool is_compiled_go(Address address) const;

    void begin();
    void resume(Address pc);
    void note_writes(const Step& step, Address pc);
    void compute(const Step& step, Address pc);
    void access_memory(const Step& step, const MemoryAccess& access, Address pc);
    void store_results(const Step& step, AddressRange bytes, Address pc);
    void load(const Step& step, const MemoryAccess& access, AddressRange bytes, Address pc);
    void branch(const Step& step, Address pc);
    void call_out(Address pc, Address target);
    void use(Register reg, Bits bits, Address pc, std::string_view how);

    RunState* run_;
    Coverage* coverage_;
    GoRoutine* routine_ = nullptr; ///< That holds the last instruction.
    std::unique_ptr<GoCall> call_;
    CallsFromC calls_from_c_;
};

} // namespace abide
