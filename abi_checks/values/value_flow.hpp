#pragma once

// Follows undefined bits through one thread's hand-written code, and reports them where they decide something.
//
// Only that code is watched. Whenever other code has run unannounced, everything counts as defined again: that can
// cost a finding, and never causes one.

#include "abi_checks/code/step.hpp"
#include "abi_checks/rules/value_rules.hpp"
#include "abi_checks/state/register_flow.hpp"
#include "abi_checks/state/run_state.hpp"
#include "loader/layout.hpp"

#include <deque>
#include <map>

namespace abide {

class ValueFlow {
public:
    explicit ValueFlow(RunState& run) : registers_(run.machine.cpu), run_(&run) {}

    /// From the next instruction on, this instance follows these bits in place of undefined ones: see secrets.cpp.
    void follow_secrets(std::span<const GivenSecret> secrets);

    /// The registers that have undefined bits, for the instruction that is about to run.
    [[nodiscard]] RegisterSet undefined_at(Address pc) const {
        return pc == next_ || pc == target_ ? registers_.undefined() : RegisterSet{};
    }
    /// `bytes` are those that it is about to load or store, if its access is plain.
    void step(const Scene& scene, const Step& next, Address pc, AddressRange bytes);

    /// Whatever has run unseen before the instruction is accounted for. `step` does this too.
    void arrive_at(const Scene& scene, Address pc);

    // For generated code, which follows by itself the instructions that involve nothing undefined.
    [[nodiscard]] RegisterSet undefined_registers() const { return registers_.undefined(); }
    [[nodiscard]] RegisterSet pointers() const { return pointers_; }
    [[nodiscard]] std::span<Address> last_writes() { return last_writes_; }
    [[nodiscard]] std::uint32_t undefined_predicates() const { return registers_.undefined_predicates(); }
    void keep_only(RegisterSet undefined, std::uint32_t undefined_predicates, RegisterSet pointers) {
        registers_.define_predicates(~undefined_predicates);
        registers_.define(registers_.undefined() - undefined);
        pointers_ = pointers_ & pointers;
    }
    /// Control goes on at one of these two.
    void expect(Address next, Address target) {
        next_ = next;
        target_ = target;
    }
    [[nodiscard]] bool has_to_see_every_store() const {
        return !undefined_output_.empty() || (!activations_.empty() && activations_.back().result_block.size() != 0);
    }
    [[nodiscard]] bool is_defined(AddressRange bytes) const { return memory_.is_defined(bytes); }
    [[nodiscard]] AddressRange defined_around(AddressRange bytes, AddressRange limits) const {
        return memory_.defined_around(bytes, limits);
    }
    [[nodiscard]] std::uint64_t undefined_marks() const { return memory_.marks(); }
    /// Whether no watched routine is open or about to go on, and nothing in memory is undefined.
    [[nodiscard]] bool is_idle() const { return activations_.empty() && !next_ && !target_ && has_nothing_pending({}); }
    /// What a routine starts with.
    struct Entrance {
        const Signature* signature; ///< May be null.
        const ShadowRegisters* registers;
    };
    /// Nothing, unless unwatched code has just called the scene's block, and all is idle but for that call and the
    /// padding of its stack arguments.
    [[nodiscard]] std::optional<Entrance> sole_entrance(const Scene& scene);

    /// The top frame has just been entered from `caller`. Returns whether its return has to be told.
    bool on_call(const Scene& scene, const Block& caller, bool is_tail_call);
    /// The top frame is about to be popped, and the scene's block is the one returned to.
    void on_return(const Scene& scene);
    /// The routine that has just been entered was reached through a trampoline that set these registers for it.
    void on_trampoline(RegisterSet passed) { registers_.define(passed); }
    /// Another thread or a signal handler runs now, and may store through pointers into this stack.
    void on_interruption() { forget_exposed_frame(); }
    [[nodiscard]] std::uint64_t bytes_in_use() const {
        return activations_.size() * sizeof(Activation) + kept_.size() * sizeof(Kept);
    }

private:
    /// A call that leaves something undefined, at its entry or after its return.
    struct Activation {
        const ShadowStack* stack = nullptr;
        std::uint32_t depth = 0;
        Address entry_sp;
        bool is_exported = false;      ///< If not, the two routines may have a convention of their own.
        bool is_within_object = false; ///< Then only a register that the callee really changes is lost for certain.
        bool is_by_local_label = false;
        bool is_from_watched_code = false;
        bool is_main = false; ///< And it has no prototype.
        bool has_finding = false;
        bool callers_frame_is_exposed = false;
        const Block* caller = nullptr;
        const Block* callee = nullptr;
        const Signature* seen_by_caller = nullptr;
        const Signature* seen_by_callee = nullptr; ///< Differs after a tail call.
        RegisterSet may_hand_back;
        RegisterSet callers_pointers;
        RegisterSet callers_result_pointers;
        RegisterSet callers_unpassed; ///< The callee-saved registers that were still as `callers_entry` left them.
        const Event* callers_entry = nullptr;
        std::size_t first_kept = 0;
        AddressRange result_block;        ///< Where x8 pointed.
        std::vector<bool> result_written; ///< Empty once unwatched code may have written it.

        [[nodiscard]] const Convention& convention() const { return convention_of(callee->origin, seen_by_caller); }
    };
    /// What the caller had in a register.
    struct Kept {
        Register reg;
        Bits value; ///< Not of a callee-saved one.
        Undefined undefined;
    };
    /// A call that has overwritten a value which its caller had put in x30.
    struct LostLink {
        Address sp;
        const Event* event;
    };
    /// A byte of a buffer, into which an undefined value was stored.
    struct UndefinedOutput {
        Taint taint;
        Address store;
        const GivenBuffer* buffer;
    };

    [[nodiscard]] bool has_nothing_pending(Address from) const {
        return !memory_.may_be_undefined({from, address_space_end}) && undefined_output_.empty() && lost_links_.empty();
    }

    /// Those that the instruction writes are new values, whichever of their bits are undefined.
    void note_new_values(const Step& next, Address pc) {
        pointers_ = next.steps_pointer ? pointers_ : pointers_ - (next.writes - flags_member);
        for (const Register reg : next.writes) {
            last_writes_[index_of(reg)] = pc;
        }
    }
    /// And all their bits are defined.
    void note_writes(const Step& next, Address pc) {
        registers_.define(next.writes);
        note_new_values(next, pc);
    }

    // instructions.cpp

    void forget_everything();
    void forget_exposed_frame();

    [[nodiscard]] bool scans_past_data(const Transfer& transfer, const Outcome& outcome) const;
    void compute(const Step& next, Address pc);
    void use_address(const Scene& scene, const MemoryAccess& access, Address pc);
    void access_memory(const Scene& scene, const Step& next, Address pc, AddressRange bytes);
    void load(const Step& next, const MemoryAccess& access, Address pc, AddressRange bytes);
    void store(const Scene& scene, const Step& next, const MemoryAccess& access, Address pc, AddressRange bytes);
    /// Calls `visit` with the bytes and the undefined bits of each part of a store. A part has at most 16 bytes.
    template <typename Visit>
    void for_each_stored_part(const Step& next, Address pc, AddressRange bytes, Visit visit) const {
        if (next.is_interpreted) {
            for (const LaneMove& move : lane_moves(next.instruction, pc)) {
                if (bytes.holds(move.bytes)) {
                    const auto size = static_cast<unsigned>(move.bytes.size());
                    visit(move.bytes, registers_.get_scalable(move.reg).bytes(move.in_register, size));
                }
            }
            return;
        }
        for (const ByteMove& move : next.moves) {
            Undefined part = registers_.get(move.reg);
            part.bits = part.bits >> (8 * move.in_register) & low_bits(8U * move.size);
            visit({bytes.start + move.in_memory, bytes.start + move.in_memory + move.size}, part);
        }
    }
    void mark_stored(const Step& next, Address pc, AddressRange bytes);
    void branch(const Scene& scene, const Step& next, Address pc);
    void check_system_call(const Scene& scene, Address pc);
    void move_sp(Address sp, Address instruction, bool allocates);
    /// Reports the bits if there are any, and from then on takes them for defined.
    void use(const Scene& scene, Register reg, Bits bits, const Use& how);
    void report(const Scene& scene, const Undefined& bits, const Use& how);

    // interpreted.cpp
    /// Bytes that SVE moves between a register and memory. There are at most 16.
    struct LaneMove {
        Register reg;
        unsigned in_register;
        AddressRange bytes;
    };
    [[nodiscard]] std::vector<LaneMove> lane_moves(const Instruction& instruction, Address pc) const;
    void compute_by_trials(const Step& next, Address pc);
    void use_lanes(const Scene& scene, Register reg, const ScalableVector& bits, const Use& how);
    void use_lane_addresses(const Scene& scene, const LaneAccess& lanes, Address pc);
    void access_interpreted(const Scene& scene, const Step& next, const MemoryAccess& access, Address pc);
    void load_lanes(const Step& next, const MemoryAccess& access, Address pc);

    // secrets.cpp
    [[nodiscard]] bool follows_secrets() const { return !secrets_.empty(); }
    void mark_secrets(bool only_unchanged);
    void forget_secrets_within_reach();
    void check_division(const Scene& scene, const Instruction& instruction, Address pc);

    // calls.cpp
    [[nodiscard]] Activation* current(const Scene& scene);
    void drop_finished(const Scene& scene, bool keeps_top);
    [[nodiscard]] bool is_by_local_label(const Scene& scene, const Block& caller, const Block& callee) const;
    void keep_callers_registers(Activation& activation, Address callers_entry);
    void enter(const Scene& scene, Activation& activation, bool caller_is_watched);
    void mark_arguments(const Scene& scene, const Signature& signature, RegisterSet& unpassed);
    void cross_veneer(const Block& from, Address target);
    void note_value_in_link(Address call);
    [[nodiscard]] const Event* take_lost_link(const Scene& scene);
    void leave_scratch_register(const Activation& activation, const Kept& kept, const Event& call, const Event& lucky);
    void leave_upper_halves(const Activation& activation, bool callee_was_watched, const Event& call,
                            const Event& lucky);
    const Event& lucky_event(const Event& call);
    void leave_predicates(const Activation& activation, const Event& call);
    void leave_result(const Place& result, const Event& narrow);
    void leave_to_caller(const Activation& activation, bool callee_was_watched);

    // signature_checks.cpp
    void check_arguments(const Scene& scene, const Block& caller, const Signature& declared, bool is_tail_call);
    void pass_control(const Scene& scene, const Signature* signature, bool caller_is_watched, bool is_tail_call);
    void check_scalable_value(const Scene& scene, const Place& place, Use how);
    void check_value(const Scene& scene, const Type& type, const Place& place, Use how);
    void check_return(const Scene& scene, Address pc);
    void check_store(const Scene& scene, const MemoryAccess& access, Address pc, AddressRange bytes);
    [[nodiscard]] bool is_in_declared_routine(const Scene& scene) const;
    void mark_undeclared_arguments(const Step& next, Address pc, AddressRange bytes);
    void note_output(const Step& next, Address pc, AddressRange bytes);
    void check_output(const Scene& scene);

    RegisterFlow registers_;
    Address next_;   ///< Where control goes on if no other code runs, or else
    Address target_; ///< there.
    /// Those that point into the stack frame or the block for the result. sp is always one.
    RegisterSet pointers_{Register::sp};
    RegisterSet result_pointers_; ///< Of the pointers, those into that block.
    std::array<Address, 64> last_writes_{};

    ShadowMemory memory_;
    Address sp_;
    Address floor_;           ///< Lowering sp below this gives fresh memory.
    Address pending_sp_move_; ///< An instruction whose effect on sp is known only afterwards.
    bool pending_allocates_ = false;
    bool frame_is_exposed_ = false; ///< Other code may hold a pointer into what is marked.
    std::deque<Activation> activations_;
    std::deque<Kept> kept_;
    std::vector<LostLink> lost_links_;
    std::map<Address, UndefinedOutput> undefined_output_;
    std::span<const GivenSecret> secrets_;
    RunState* run_;
};

} // namespace abide
