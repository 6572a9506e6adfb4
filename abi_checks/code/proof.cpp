#include "abi_checks/code/proof.hpp"

#include "emulator/instructions/instruction.hpp"

#include <algorithm>
#include <map>

namespace abide {
namespace {

/// What holds before an instruction, however it is reached.
struct FrameState {
    std::int64_t level = 0; ///< sp, less sp at the entry.
    RegisterSet unsure;     ///< Saved or written, and not restored since.
    std::map<std::int64_t, Register> slots;

    friend bool operator==(const FrameState&, const FrameState&) = default;
};

class Prover {
public:
    Prover(const AddressSpace& memory, const Policy& policy, const Provenance& provenance, Address entry)
        : memory_(&memory), policy_(&policy), provenance_(&provenance), module_(provenance.origin_of(entry).module),
          answerable_(policy.platform.callee_saved | RegisterSet{Register::lr}) {}

    Proof prove(Address entry) {
        reach(entry, {});
        while (!waiting_.empty()) {
            const Address pc = waiting_.back();
            waiting_.pop_back();
            if (!follow(pc, states_.at(pc))) {
                return Proof::none;
            }
        }
        if (!states_agree_) {
            return Proof::none;
        }
        return saves_ ? Proof::while_alone : Proof::always;
    }

private:
    static constexpr std::size_t most_instructions = 1000;
    static constexpr std::int64_t slot_size = 8;

    void reach(Address pc, const FrameState& state) {
        if (const auto [known, is_new] = states_.try_emplace(pc, state); is_new) {
            waiting_.push_back(pc);
        } else {
            states_agree_ = states_agree_ && known->second == state;
        }
    }

    [[nodiscard]] bool is_plain(Address pc, const Instruction& instruction) const {
        const Mapping* mapping = memory_->find(pc);
        if (!instruction.known || instruction.writes_fpcr || mapping == nullptr || mapping->permissions.write ||
            mapping->shared) {
            return false;
        }
        const Origin origin = provenance_->origin_of(pc);
        return origin.module == module_ && module_ != nullptr && !origin.checks_instructions && !origin.is_go &&
               !(instruction.reads | instruction.writes).intersects(policy_->platform.reserved);
    }

    bool follow(Address pc, FrameState state) {
        const Instruction instruction = decode_at(*memory_, pc);
        if (!is_plain(pc, instruction) || !apply(instruction, state) || !states_agree_ ||
            (saves_ && stores_elsewhere_) || states_.size() > most_instructions) {
            return false;
        }
        const Address target = pc.moved(instruction.distance);
        switch (instruction.flow) {
        case Flow::ret:
            return instruction.target == Register::lr && state.level == 0 && state.unsure.empty();
        case Flow::call:
        case Flow::conditional:
            reach(target, instruction.flow == Flow::call ? FrameState{} : state);
            [[fallthrough]];
        case Flow::next:
            reach(pc + instruction_size, state);
            return true;
        case Flow::jump:
            reach(target, state);
            return provenance_->origin_of(target).entry == Entry::none; // A tail call has to be counted.
        default:
            return false;
        }
    }

    bool apply(const Instruction& instruction, FrameState& state) {
        const std::int64_t level = state.level;
        if (instruction.writes.contains(Register::sp)) {
            const auto& sum = instruction.sum;
            if (!sum || sum->result != Register::sp || sum->source != Register::sp ||
                sum->constant % static_cast<std::int64_t>(policy_->platform.stack_alignment) != 0) {
                return false;
            }
            state.level += sum->constant;
        }
        const RegisterSet restored = instruction.memory ? access(*instruction.memory, level, state) : RegisterSet{};
        state.unsure = (state.unsure | (instruction.writes & answerable_)) - restored;
        std::erase_if(state.slots, [&](const auto& slot) { return slot.first < state.level; });
        return state.level <= 0;
    }

    /// Returns the registers that it restores.
    RegisterSet access(const MemoryAccess& access, std::int64_t level, FrameState& state) {
        std::int64_t offset = level + access.offset;
        if (access.base != Register::sp || access.index != Register::none || access.rounds_down ||
            offset + access.size > 0) {
            stores_elsewhere_ = stores_elsewhere_ || access.writes;
            return {};
        }
        if (access.writes) {
            state.slots.erase(state.slots.upper_bound(offset - slot_size),
                              state.slots.lower_bound(offset + access.size));
        }
        RegisterSet restored;
        const bool moves_whole_values =
            access.data_size >= slot_size && access.reads != access.writes && access.data[0] != access.data[1];
        for (const Register reg :
             moves_whole_values ? std::span<const Register>(access.data) : std::span<const Register>{}) {
            if (access.writes && (answerable_ - state.unsure).contains(reg)) {
                state.slots[offset] = reg;
                state.unsure.add(reg);
                saves_ = true;
            } else if (const auto slot = state.slots.find(offset); slot != state.slots.end() && slot->second == reg) {
                state.slots.erase(slot);
                restored.add(reg);
            }
            offset += access.data_size;
        }
        return restored;
    }

    const AddressSpace* memory_;
    const Policy* policy_;
    const Provenance* provenance_;
    const Module* module_;
    RegisterSet answerable_;
    std::map<Address, FrameState> states_;
    std::vector<Address> waiting_;
    bool states_agree_ = true;
    bool saves_ = false;
    bool stores_elsewhere_ = false;
};

} // namespace

Proof prove_right(Address entry, const AddressSpace& memory, const Policy& policy, const Provenance& provenance) {
    return Prover(memory, policy, provenance, entry).prove(entry);
}

} // namespace abide
