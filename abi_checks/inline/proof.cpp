#include "abi_checks/inline/proof.hpp"

#include "abi_checks/code/call_class.hpp"
#include "abi_checks/inline/worst_case.hpp"

#include <algorithm>

namespace abide {
namespace {

constexpr std::size_t deepest_helper = 3;
/// How many instructions a proof may go through, repeats included, before it is given up.
constexpr std::size_t longest_proof = 20'000;

/// A block, with the return addresses of the helpers that are open when it runs.
struct ProofPoint {
    Address block;
    std::vector<Address> returns;

    friend auto operator<=>(const ProofPoint&, const ProofPoint&) = default;
};

/// What holds on every path to a point.
struct ProofState {
    WorstCase undefined;
    /// For the routine and each open helper, the registers that hold its return address.
    std::array<RegisterSet, deepest_helper + 1> links{};

    void forget_links_in(RegisterSet registers) {
        for (RegisterSet& holders : links) {
            holders = holders - registers;
        }
    }

    /// Returns whether less holds now.
    bool join(const ProofState& other) {
        const auto before = links;
        std::ranges::transform(links, other.links, links.begin(), std::bit_and{});
        return undefined.join(other.undefined) || links != before;
    }
};

/// Each function that returns a bool returns false if the proof fails. They go by values/instructions.cpp.
class Prover {
public:
    Prover(const Scene& scene, const ValueFlow::Entrance& entrance, BlockCache& summaries)
        : context_(&scene.context), summaries_(&summaries), entry_(&scene.block), signature_(entrance.signature) {
        ProofState state{.links = {RegisterSet{Register::lr}}};
        for (const Register member : entrance.registers->undefined()) {
            state.undefined.set(member, entrance.registers->bits(member == Register::sp ? Register::nzcv : member));
        }
        reach({entry_->start}, state);
    }

    bool run() {
        while (!pending_.empty()) {
            const ProofPoint point = std::move(pending_.extract(pending_.begin()).value());
            const Block* block = block_at(point.block);
            length_ += block != nullptr ? block->steps.size() : 0;
            if (block == nullptr || length_ > longest_proof) {
                return false;
            }
            ProofState state = states_.at(point);
            if (!std::ranges::all_of(block->steps, [&](const Step* step) { return follow(*step, state); }) ||
                !leave(*block, point.returns, state)) {
                return false;
            }
        }
        return true;
    }

    [[nodiscard]] const std::map<Address, Block>& blocks() const { return blocks_; }

private:
    void reach(const ProofPoint& point, const ProofState& state) {
        if (const auto [known, is_new] = states_.try_emplace(point, state); is_new || known->second.join(state)) {
            pending_.insert(point);
        }
    }

    /// Null unless it is of the kind that a proof takes.
    const Block* block_at(Address start) {
        if (const auto known = blocks_.find(start); known != blocks_.end()) {
            return &known->second;
        }
        const AddressSpace& memory = context_->machine.memory;
        const Mapping* mapping = memory.find(start);
        if (mapping == nullptr || !mapping->allows(Access::execute) || mapping->permissions.write || mapping->shared) {
            return nullptr;
        }
        Address last = start;
        while (!is_last_of_block(decode_at(memory, last), last)) {
            last = last + instruction_size;
        }
        Block block = summaries_->summarize({start, last + instruction_size});
        const bool is_followed = block.origin.author == Author::person && block.origin.tracks_values &&
                                 block.steps.size() * instruction_size == block.size;
        const bool has_frame =
            !block.sp_steps.empty() || !block.saves.empty() || !(block.writes - RegisterSet{Register::lr}).empty();
        if (!is_followed || has_frame || block.irregular || block.link_by_hand || block.is_stub) {
            return nullptr;
        }
        return &blocks_.emplace(start, std::move(block)).first->second;
    }

    static Outcome outcome_of(const Step& step, const ProofState& state) {
        return step.reads.intersects(state.undefined.registers()) ? worst_outcome(step.transfer, state.undefined)
                                                                  : Outcome{};
    }

    bool follow(const Step& step, ProofState& state) const {
        const Instruction& instruction = step.instruction;
        const Outcome outcome = outcome_of(step, state);
        if (instruction.flow != Flow::next) {
            return outcome.result == 0;
        }
        if (!step.transfer.known || (instruction.reads.contains(Register::sp) && !instruction.memory) ||
            instruction.writes_fpcr()) {
            return false;
        }
        if (instruction.memory) {
            state.forget_links_in(instruction.writes);
            return follow_access(step, *instruction.memory, outcome.result, state.undefined);
        }
        const auto& sum = instruction.sum;
        for (RegisterSet& holders : state.links) {
            const bool is_copy = sum && sum->constant == 0 && holders.contains(sum->source);
            holders = (holders - instruction.writes) | RegisterSet{is_copy ? sum->result : Register::none};
        }
        state.undefined.define(step.writes);
        state.undefined.set(step.transfer.result, outcome.result);
        if (step.transfer.writes_flags()) {
            state.undefined.set(Register::nzcv, outcome.flags);
        }
        return true;
    }

    /// What a pointer leads to is defined: at the call nothing in memory is undefined but the padding of the routine's
    /// own stack arguments, to which its caller has no pointer to give.
    bool follow_access(const Step& step, const MemoryAccess& access, Bits in_new_base, WorstCase& undefined) const {
        const Bits in_index = undefined.of(access.index) & low_bits(access.extend != Extend::none ? 32 : 64);
        const bool is_base_usable = access.base == Register::sp
                                        ? loads_stack_argument(access)
                                        : access.base != Register::none && undefined.of(access.base) == 0;
        if (!is_base_usable || in_index != 0 || in_new_base != 0 || access.rounds_down) {
            return false;
        }
        const auto bytes_of = [](const ByteMove& move) { return low_bits(8U * move.size) << (8 * move.in_register); };
        // The flow of values has to hear of undefined bits that go into a buffer of `verify`'s.
        if (access.writes && context_->buffers != nullptr && std::ranges::any_of(step.moves, [&](const ByteMove& move) {
                return (undefined.of(move.reg) & bytes_of(move)) != 0;
            })) {
            return false;
        }
        if (!access.reads || !access.elements.keeps_other_lanes) {
            undefined.define(step.writes);
            return true;
        }
        for (const ByteMove& move : step.moves) {
            undefined.set(move.reg, undefined.of(move.reg) & ~bytes_of(move));
        }
        return true;
    }

    [[nodiscard]] bool loads_stack_argument(const MemoryAccess& access) const {
        return !access.writes && access.index == Register::none && access.offset >= 0 &&
               (signature_ == nullptr || is_declared(static_cast<std::uint64_t>(access.offset), access.size));
    }

    /// Whether each of the bytes at this offset from sp belongs to an argument.
    [[nodiscard]] bool is_declared(std::uint64_t offset, std::uint64_t size) const {
        std::uint64_t next = offset;
        for (const Place& place : signature_->layout.arguments) {
            for (const Piece& piece : place.pieces) {
                if (piece.reg == Register::none && piece.stack_offset <= next) {
                    next = std::max(next, piece.stack_offset + piece.size);
                }
            }
        }
        return next >= offset + size;
    }

    bool leave(const Block& block, std::vector<Address> returns, ProofState& state) {
        if (block.may_get_veneer) {
            for (const Register reg : {Register::x16, Register::x17, Register::nzcv}) {
                state.undefined.set(reg, ShadowRegisters::whole(reg));
            }
        }
        switch (block.exit) {
        case Flow::conditional:
            reach({block.branch_target, returns}, state);
            [[fallthrough]];
        case Flow::next:
            reach({block.end(), returns}, state);
            return true;
        case Flow::jump:
            reach({block.branch_target, returns}, state);
            return is_private(block) || (returns.empty() && block.branch_target == entry_->start);
        case Flow::call:
            return call_helper(block, std::move(returns), state);
        case Flow::ret:
            return leave_by_return(block, std::move(returns), state);
        default:
            return false;
        }
    }

    [[nodiscard]] bool is_private(const Block& block) const {
        const Origin target = context_->provenance.origin_of(block.branch_target);
        return classify_call(block.origin, target, Reached::directly) == CallClass::private_call && !target.is_global;
    }

    bool call_helper(const Block& block, std::vector<Address> returns, ProofState& state) {
        if (!is_private(block) || context_->policy.strict || returns.size() == deepest_helper ||
            block.branch_target == block.end()) {
            return false;
        }
        returns.push_back(block.end());
        state.forget_links_in({Register::lr});
        state.links.at(returns.size()) = {Register::lr};
        state.undefined.set(Register::lr, 0);
        reach({block.branch_target, std::move(returns)}, state);
        return true;
    }

    bool leave_by_return(const Block& block, std::vector<Address> returns, ProofState& state) {
        if (!std::exchange(state.links.at(returns.size()), {}).contains(block.exit_register) ||
            block.steps.back()->instruction.signing.action != Signing::Action::none) {
            return false;
        }
        if (returns.empty()) {
            return is_result_defined(state.undefined);
        }
        const Address next = returns.back();
        returns.pop_back();
        // The call may have overwritten a value that the routine kept in x30.
        state.undefined.set(Register::lr, ShadowRegisters::whole(Register::lr));
        reach({next, std::move(returns)}, state);
        return true;
    }

    /// The rules for a narrow integer and for a result in memory look at more than undefined bits.
    [[nodiscard]] bool is_result_defined(const WorstCase& undefined) const {
        if (signature_ == nullptr) {
            return true;
        }
        const Type& type = *signature_->prototype.result;
        const bool is_narrow = type.is_whole_number() && type.size < 4;
        return !is_narrow && std::ranges::none_of(signature_->layout.result.pieces, [&](const Piece& piece) {
            return (undefined.of(piece.reg) & low_bits(static_cast<unsigned>(8 * piece.size))) != 0;
        });
    }

    const RuleContext* context_;
    BlockCache* summaries_;
    const Block* entry_;
    const Signature* signature_;
    std::map<Address, Block> blocks_; ///< Apart from the checker's, which are those that have run.
    std::map<ProofPoint, ProofState> states_;
    std::set<ProofPoint> pending_;
    std::size_t length_ = 0;
};

} // namespace

bool Proofs::prove(const Scene& scene, const ValueFlow::Entrance& entrance) {
    const Key key{&scene.block, entrance.signature, entrance.registers->undefined().bits(),
                  scene.context.buffers != nullptr};
    const auto [answer, is_new] = answers_.try_emplace(key, false);
    if (!is_new || (entrance.signature != nullptr && entrance.signature->layout.result.by_address)) {
        return answer->second;
    }
    if (Prover prover(scene, entrance, *blocks_); prover.run()) {
        for (const auto& [start, block] : prover.blocks()) {
            covered_.insert(start);
        }
        entries_.insert(scene.block.start);
        answer->second = true;
    }
    return answer->second;
}

bool Proofs::forget(AddressRange range) {
    // A block never crosses a page.
    if (covered_.lower_bound(range.start.rounded_down(page_size)) == covered_.lower_bound(range.end)) {
        return false;
    }
    answers_.clear();
    covered_.clear();
    return true;
}

} // namespace abide
