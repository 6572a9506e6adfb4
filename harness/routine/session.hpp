#pragma once

#include "abi_checks/dynamic/checker.hpp"
#include "emulator/guest.hpp"
#include "harness/build.hpp"
#include "harness/checked_process.hpp"
#include "harness/code_coverage.hpp"
#include "harness/routine/buffer_arena.hpp"
#include "harness/run_result.hpp"

#include <map>

namespace abide {

struct BufferPlace {
    AddressRange bytes;
    Address pointer;
};

/// What came of one call.
struct Observation {
    bool returned = false;
    Bytes result;
    std::optional<std::string> result_string; ///< What a returned `char *` points to.
    Bytes result_memory; ///< What a returned pointer points to, if the input tells its size and it can be read.
    std::vector<BufferPlace> places;
    std::vector<Bytes> buffers;
    /// The pointers in the result and in the buffers that lead elsewhere than into a buffer, each with whether there is
    /// memory there that outlives the call.
    std::map<Address, bool> outside_pointers;
    std::uint64_t instructions = 0;
    bool has_lost_secrets = false; ///< The routine has called a runtime library, where secrets are not followed.
    std::shared_ptr<const RunResult> trouble; ///< If there is a finding, or it did not return.
    std::vector<Observation> nudged;          ///< Of a reference: see nudge_inputs.

    /// A pointer just past a buffer's end counts as its own.
    [[nodiscard]] std::optional<std::size_t> buffer_holding(Address pointer) const;
};

/// A program with the driver, loaded once and then called again and again.
class Session {
public:
    /// Without a policy nothing is checked.
    Session(const BuiltProgram& program, ProcessOptions process, std::optional<Policy> policy, Watchers watchers = {});
    Session(const Session&) = delete;
    Session& operator=(const Session&) = delete;
    ~Session();

    /// Calls the symbol that the signature names.
    Observation call(const Signature& signature, const Input& input, std::uint64_t most_instructions);
    /// Makes the program as it was before any call. Call it before the first one too.
    void start_afresh();
    /// Frees the translations of the start-up code. Call it before forking, so that no fork has to copy their pages.
    void drop_translations();
    void set_read_block(std::uint64_t size);
    /// Of SVE's vectors, in bytes, for the calls from now on. A signature's types have to be of that size.
    void set_vector_size(unsigned bytes) { vector_size_ = bytes; }
    /// Whether the routine has an instruction of SVE, or another one of the user's that has run does.
    bool uses_sve(const std::string& routine);
    /// See Checker::set_hook.
    void set_hook(InstructionHook hook);
    void inspect(const std::function<void(Checker&, const Locator&)>& look);
    [[nodiscard]] Machine& machine();
    /// Writes out what the routine has printed.
    void flush();

    /// The findings that are not errors, what was allowed, and how much was checked.
    RunResult totals();
    /// Empty if nothing is checked. See coverage_of_routine.
    RoutineCoverage coverage(const std::string& routine, bool lists_reached);

private:
    struct Loaded;

    void load();
    Address address_of(const std::string& symbol);
    Address address_for(const SymbolPointer& pointer, Junk& junk);
    void place_pointees(const Input& input, Junk& junk);
    void prepare_call(const Signature& signature, const Input& input);
    void pass_argument(const Type& type, const Place& place, std::span<const std::byte> value, CpuState& registers);
    void mark_secrets(const Signature& signature, const Input& input);
    void read_outputs(const Signature& signature, const Input& input, Observation& seen);
    Bytes read_result(const Signature& signature);
    void note_pointers(const Type& type, std::span<const std::byte> values, Observation& seen) const;
    bool run(Address target, std::uint64_t most_instructions);
    RunResult describe_trouble(bool returned);

    const BuiltProgram* program_;
    ProcessOptions process_;
    std::optional<Policy> policy_;
    std::uint64_t read_block_ = 1;
    unsigned vector_size_;
    InstructionHook hook_;
    Watchers watchers_;
    std::unique_ptr<Loaded> loaded_;
};

} // namespace abide
