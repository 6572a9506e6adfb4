// A proof that the flow of values has nothing to report in a call of a hand-written routine, whatever the data.
//
// Programs such as video codecs call short routines from C millions of times. Following the undefined bits through each
// call would take far longer than the routine does, and nearly always comes out the same. So abide follows them once,
// along all paths together and with the worst values. If no path uses one, later calls with the same prototype need no
// flow of values. Generated code then keeps a record of the call as it does for compiled code, and tests each access.
//
// The proof takes a routine that leaves sp and the callee-saved registers alone, and that branches only directly. It
// may call private helpers of the same kind, with x30 kept in another register. Every other routine, and any that may
// use an undefined bit on some path, is followed instruction by instruction. So a proof never gives a finding.
#pragma once

#include "abi_checks/code/block_cache.hpp"
#include "abi_checks/rules/scene.hpp"
#include "abi_checks/values/value_flow.hpp"

#include <map>
#include <set>
#include <tuple>

namespace abide {

class Proofs {
public:
    explicit Proofs(BlockCache& blocks) : blocks_(&blocks) {}

    /// For the call that the scene's block has just been entered by. The answer is worked out once.
    bool prove(const Scene& scene, const ValueFlow::Entrance& entrance);
    /// Whether a proof has been through the block that starts there.
    [[nodiscard]] bool covers(Address block) const { return covered_.contains(block); }
    [[nodiscard]] bool empty() const { return covered_.empty(); }
    /// The entries for which a proof has held.
    [[nodiscard]] std::size_t routines() const { return entries_.size(); }
    /// Drops all proofs if one rests on code in the range. Returns whether it has.
    bool forget(AddressRange range);

private:
    /// The entry, the prototype, the registers that are undefined there, and whether the routine is given buffers.
    using Key = std::tuple<const Block*, const Signature*, std::uint64_t, bool>;

    BlockCache* blocks_;
    std::map<Key, bool> answers_;
    std::set<Address> covered_;
    std::set<Address> entries_;
};

} // namespace abide
