#pragma once

#include "abi_checks/checker.hpp"
#include "emulator/guest.hpp"
#include "harness/build.hpp"
#include "harness/routine/buffer_arena.hpp"
#include "harness/run_result.hpp"

#include <map>

namespace abide {

/// What came of one call.
struct Observation {
    bool returned = false;
    Bytes result;
    std::optional<std::string> result_string; ///< What a returned `char *` points to.
    std::vector<AddressRange> places;         ///< Of the buffers.
    std::vector<Bytes> buffers;
    /// The pointers in the result and in the buffers that lead elsewhere than into a buffer, each with whether there is
    /// memory there that outlives the call.
    std::map<Address, bool> outside_pointers;
    std::uint64_t instructions = 0;
    std::optional<RunResult> trouble; ///< If there is a finding, or it did not return.
    std::vector<Observation> nudged;  ///< Of a reference: see nudge_inputs.

    /// A pointer just past a buffer's end counts as its own.
    [[nodiscard]] std::optional<std::size_t> buffer_holding(Address pointer) const;
};

/// Either may be empty.
struct Watchers {
    CallTrace::Sink on_trace;
    FindingLog::Sink on_finding;
};

/// A program with the driver, loaded once and then called again and again.
class Session {
public:
    /// Without a policy nothing is checked.
    Session(const BuiltProgram& program, ProcessOptions process, std::optional<Policy> policy,
            std::uint64_t read_block = 1, Watchers watchers = {});
    Session(const Session&) = delete;
    Session& operator=(const Session&) = delete;
    ~Session();

    /// `routine` counts in the order in which they were chosen for the driver.
    Observation call(std::size_t routine, const Signature& signature, const Input& input,
                     std::uint64_t most_instructions);
    /// Calls the global symbol that the signature names.
    Observation call(const Signature& signature, const Input& input, std::uint64_t most_instructions);
    /// Makes the program as it was before any call. Call it before the first one too.
    void start_afresh();
    void set_read_block(std::uint64_t size);
    void inspect(const std::function<void(Checker&, const Locator&)>& look);
    [[nodiscard]] Machine& machine();
    /// Writes out what the routine has printed.
    void flush();

    /// The findings that are not errors, what was allowed, and how much was checked.
    RunResult totals();
    /// The routine's instructions that no call has reached, and how many it has.
    [[nodiscard]] std::pair<std::vector<Location>, std::uint64_t> unreached(std::size_t routine) const;

private:
    struct Loaded;

    void load();
    Observation call_at(Address entry, const Signature& signature, const Input& input, std::uint64_t most_instructions);
    void set_registers(const Signature& signature, const Input& input, Random& junk);
    void pass_argument(const Type& type, const Place& place, std::span<const std::byte> value, Address sp);
    Bytes read_result(const Signature& signature);
    void note_pointers(const Type& type, std::span<const std::byte> values, Observation& seen) const;
    bool run(Address target, std::uint64_t most_instructions);
    RunResult describe_trouble(bool returned);

    const BuiltProgram* program_;
    ProcessOptions process_;
    std::optional<Policy> policy_;
    std::uint64_t read_block_;
    Watchers watchers_;
    std::unique_ptr<Loaded> loaded_;
};

} // namespace abide
