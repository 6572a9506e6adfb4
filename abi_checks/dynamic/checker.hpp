#pragma once

#include "abi_checks/code/block_cache.hpp"
#include "abi_checks/finding_log.hpp"
#include "abi_checks/stack/call_tracker.hpp"
#include "abi_checks/stack/malloc_calls.hpp"
#include "abi_checks/stack/unwinder_calls.hpp"
#include "abi_checks/stack/variant_calls.hpp"
#include "emulator/engine/observer.hpp"

namespace abide {

class CallChecks;

/// Watches a guest and yields findings. Make it before the program is loaded.
class Checker final : public Observer {
public:
    /// `on_trace` may be empty.
    Checker(Machine& machine, Locator& locator, Policy policy, FindingLog::Sink on_finding, CallTrace::Sink on_trace);

    ~Checker() override;

    void on_block(Address start, std::uint32_t size) override;
    void on_instruction(Address address) override;
    InlineChecks* inline_checks() override;
    void on_module_loaded(const Module& module) override;
    void on_code_changed(AddressRange range) override;
    void on_stale_code(const StaleInstruction& stale) override;
    void on_thread_switch(ThreadNumber next, StackExtent stack) override;
    void on_thread_end(ThreadNumber ended) override { parked_.erase(ended); }
    void on_signal_entry(StackExtent stack) override;
    void on_signal_return(Address frame, bool where_it_was) override;
    void on_handled_fault(const Fault& fault) override { tracker_.on_handled_fault(fault); }
    void on_debuggers_change(Address pc, bool moves) override;
    void on_allocation(AddressRange bytes, AddressRange room) override;
    void on_release(Address block) override;
    void on_bad_pointer() override;
    void on_fatal_fault(const Fault& fault) override;

    /// The guest is about to go on somewhere else, with an empty stack. Errors that were reported may be so again.
    void restart(AddressRange stack);
    /// They must outlive the next call.
    void give_buffers(const GivenBuffers& buffers);
    /// Whether checked code has called a runtime library since then.
    [[nodiscard]] bool has_called_library() const { return static_cast<bool>(run_.last_library_call); }
    /// Replaces the last one. An empty hook hears of nothing.
    void set_hook(InstructionHook hook);
    /// Calls to the routine at `entry` are held to this prototype, whatever its name.
    void declare(Address entry, const Prototype& prototype) { run_.signatures.declare(entry, prototype); }
    /// A byte in or near a buffer has changed that may not, and no watched instruction did it.
    void report_unseen_store(Address byte) const;
    /// The user's blocks that have run since the last call.
    [[nodiscard]] std::vector<AddressRange> take_executed_code();
    [[nodiscard]] bool has_run(Address instruction) const { return blocks_.has_run(instruction); }

    /// Call it once the guest has ended.
    void finish() { log_.finish(); }

    void forget_heap() { run_.heap.clear(); }
    [[nodiscard]] const HeapBlocks& heap() const { return run_.heap; }
    [[nodiscard]] const GivenBuffers* buffers() const { return run_.buffers; }
    /// For a stepper, and only without shortcuts: those with undefined bits. sp stands for the flags.
    [[nodiscard]] RegisterSet undefined_registers() const {
        return tracker_.current_block().origin.tracks_values ? tracker_.undefined_before_step() : RegisterSet{};
    }
    [[nodiscard]] const FindingLog& log() const { return log_; }
    [[nodiscard]] const Coverage& coverage() const { return coverage_; }
    /// How many hand-written routines have run without a flow of values: see inline/proof.hpp.
    [[nodiscard]] std::size_t proven_routines() const;
    /// The error that ended the run, if one did.
    [[nodiscard]] const std::optional<Finding>& fatal_finding() const { return run_.fatal_finding; }
    [[nodiscard]] Scene scene() const { return tracker_.scene(); }

private:
    /// A signal handler is followed like a thread of its own, while the code that it interrupted waits here.
    struct Interrupted {
        CallTracker tracker;
        AddressRange handler_stack;
    };
    struct WatchedCode {
        AddressRange range;
        const Module* module;
    };
    struct ParkedThread {
        CallTracker tracker;
        std::vector<Interrupted> interrupted;
    };

    CallTracker new_tracker(StackExtent stack) { return {run_, coverage_, trace_ ? &*trace_ : nullptr, stack}; }

    void watch_heap(const Module& loaded);

    void install_hook();
    void on_hooked_instruction(Address pc, const Instruction& instruction);

    void leave_handler();
    void leave_abandoned_handlers();

    Machine* machine_;
    Policy policy_;
    Coverage coverage_;
    FindingLog log_;
    Provenance provenance_;
    RunState run_;
    std::optional<CallTrace> trace_;
    std::vector<WatchedCode> watched_;
    MallocCalls malloc_calls_;
    UnwinderCalls unwinder_calls_;
    VariantCalls variant_calls_{run_.signatures};
    bool watches_heap_ = false; ///< Only a program that holds hand-written code pays for that.
    ThreadNumber thread_ = 0;
    std::unordered_map<ThreadNumber, ParkedThread> parked_;
    std::vector<Interrupted> interrupted_;
    CallTracker tracker_;
    BlockCache blocks_;

    std::unique_ptr<CallChecks> inline_checks_;
    InstructionHook users_hook_;
    std::unique_ptr<ValueFlow> secret_flow_; ///< While the call has secrets.
};

} // namespace abide
