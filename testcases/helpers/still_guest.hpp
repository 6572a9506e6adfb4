// For tests that call the checker's parts directly. The program is loaded and never runs: the test sets the registers,
// and says which block comes next.
#pragma once

#include "abi_checks/code/block_cache.hpp"
#include "abi_checks/stack/call_tracker.hpp"
#include "emulator/guest.hpp"
#include "helpers/workspace.hpp"

namespace abide::test {

class StillGuest {
public:
    /// The source follows the label `_start`, and the tracker begins there. `f` and `g` are global.
    explicit StillGuest(const std::string& source, Policy checks = {});

    [[nodiscard]] Address at(std::string_view label) const;
    const Block& block(Address start);
    const Block& block(std::string_view label) { return block(at(label)); }
    [[nodiscard]] Step step_at(std::string_view label) const { return make_step(decode_at(machine.memory, at(label))); }
    [[nodiscard]] Address sp() const { return machine.cpu.read_address(Register::sp); }
    void set(Register reg, std::uint64_t value) { machine.cpu.write(reg, value); }
    void move_sp(std::int64_t distance) { set(Register::sp, sp().moved(distance).value); }

    /// Tells the tracker of the block at the label. If the last block ends in a call, sets x30 first.
    void enter(std::string_view label);
    [[nodiscard]] Scene scene() const { return tracker.scene(); }
    /// Each as its rule and the label of its instruction: "callee-saved-gpr at spoil".
    Words findings();

    Workspace workspace;
    Machine machine;
    Locator locator{machine};
    Policy policy;
    Provenance provenance{policy, machine.modules};
    FindingLog log{policy, locator, [](Finding&) {}};
    RunState run{machine, policy, locator, provenance, log};
    BlockCache blocks{machine.memory, policy, provenance};
    Coverage coverage;
    CallTracker tracker{run, coverage, nullptr};

private:
    std::unique_ptr<Guest> guest_;
};

/// Links the source, as for a StillGuest, into the current folder.
std::string bare_program(const std::string& source);
Address address_of(const SymbolTable& symbols, std::string_view label);

} // namespace abide::test
