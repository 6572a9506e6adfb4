#pragma once

#include "harness/routine/placed_input.hpp"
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

/// Reads the result and the buffers into `seen`, after a call that has returned.
void read_outputs(const Machine& machine, const Signature& signature, const Input& input, const PlacedInput& placed,
                  Observation& seen);

} // namespace abide
