// Records a replay. Other code, such as the C library, runs between two steps, and shows only by what it has changed.
//
// A long run keeps its latest steps, and folds each older one into the state at the start. Once there is an error,
// nothing more is dropped from the front, so that the steps which lead to it stay.
#pragma once

#include "emulator/guest.hpp"
#include "emulator/memory/code.hpp"
#include "harness/replay/replay.hpp"
#include "harness/run_result.hpp"

#include <unordered_map>

namespace abide {

class Checker;

class Recorder final : public Stepper {
public:
    using Filter = std::function<bool(const Location&)>;

    /// By default it records the code that has debug information, or else all of the executable's.
    explicit Recorder(std::size_t most_steps, Filter is_recorded = {})
        : most_steps_(most_steps), is_recorded_(std::move(is_recorded)) {}

    /// Comes after anything else that sets `make_steppers`. Undefined values show only if the checker takes no
    /// shortcuts.
    void attach_to(ProcessEvents& events);
    /// For a finding that has just been made.
    void note(const Finding& finding);
    /// Once the guest has gone.
    Replay finish(std::string title, const RunResult& result);

    void before_instruction(Address pc) override;
    void after_stop(bool has_faulted) override;
    void on_end() override;

private:
    struct Known {
        Instruction instruction;
        std::optional<std::uint32_t> place; ///< If it is recorded.
    };
    struct OpenCall {
        Address return_address;
        Address entry_sp;
    };
    /// The state at the first step that is kept.
    struct Start {
        std::map<Register, VectorValue> registers;
        std::map<Address, std::uint64_t> words;
        std::map<Address, Replay::Region> regions;
        std::vector<Replay::Call> calls;
        std::string output;

        void absorb(const Replay::Step& step);
    };

    const Known& look_up(Address pc);
    void take_step(Address pc, std::optional<std::uint32_t> place);
    void follow_calls(Address pc, Replay::Step& step);
    void read_registers(Replay::Step& step);
    void read_memory(AddressRange range, Replay::Step& step);
    void show_region_at(Address address, Replay::Step& step);
    [[nodiscard]] std::optional<Replay::Region> region_at(Address address) const;
    [[nodiscard]] const Checker* checker() const;
    [[nodiscard]] std::uint64_t steps_taken() const { return replay_.steps_before + replay_.steps.size(); }

    std::size_t most_steps_;
    Filter is_recorded_;
    Guest* guest_ = nullptr;
    bool is_linux_ = false;
    std::optional<Locator> locator_;
    std::unordered_map<std::uint64_t, Known> known_;
    Replay replay_;
    Start start_;
    std::map<std::pair<Rule, Address>, std::uint64_t> noticed_at_;
    std::optional<std::uint64_t> first_error_at_;

    // What the steps so far have told.
    std::map<Register, VectorValue> registers_;
    std::unordered_map<std::uint64_t, std::uint64_t> words_;
    std::map<Address, Replay::Region> regions_;
    std::vector<OpenCall> calls_;
    std::size_t output_told_ = 0;

    // Since the last step.
    std::optional<ThreadNumber> thread_; ///< The first that has run the user's code. No other is recorded.
    Instruction last_;
    std::vector<AddressRange> last_accesses_;
    bool other_code_has_run_ = true;
    bool is_writing_ = false; ///< A system call that writes to standard output is about to be made.
    Address written_from_;
    std::string written_;
};

} // namespace abide
