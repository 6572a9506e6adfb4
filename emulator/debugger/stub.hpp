#pragma once

#include "emulator/debugger/connection.hpp"
#include "emulator/debugger/queries.hpp"

#include <set>

namespace abide::debugger {

/// Serves GDB or LLDB. While the guest is stopped it does so from inside the engine's hook, so that the checker never
/// sees a block end early. Breakpoints are addresses that it looks for, and change no code.
class Stub final : public Stepper {
public:
    Stub(Guest& guest, Connection& connection) : guest_(&guest), connection_(&connection), queries_(guest) {}

    /// Stops the guest before its next instruction, and shows the text in the debugger.
    void stop_with(const std::string& message) { message_ += connection_->is_open() ? message : ""; }

    void before_instruction(Address pc) override;
    void while_waiting() override;
    void on_end() override;

    /// The reply, or nothing if the guest is to go on.
    std::optional<std::string> answer(std::string_view packet);

private:
    struct Watchpoint {
        char kind; ///< 2 for stores, 3 for loads and 4 for both.
        Address start;
        std::uint64_t size;

        friend auto operator<=>(const Watchpoint&, const Watchpoint&) = default;
    };

    [[nodiscard]] std::string watchpoint_hit(Address pc) const;
    void stop(int signal, const std::string& details, bool is_in_engine);
    std::optional<std::string> carry_out(std::string_view packet);
    std::optional<std::string> resume(std::string_view actions);
    std::string thread_packet(std::string_view packet);
    [[nodiscard]] std::string thread_id(ThreadNumber thread) const;
    std::string change_point(std::string_view packet);
    void restart_block();
    /// Those of the selected thread, unless it is the current one.
    [[nodiscard]] CpuState* parked_registers() const;
    [[nodiscard]] std::string read_register(const DescribedRegister& described) const;
    void write_register(const DescribedRegister& described, std::string_view bytes);

    Guest* guest_;
    Connection* connection_;
    Queries queries_;
    std::multiset<Address> breakpoints_;
    std::set<Watchpoint> watchpoints_;
    std::string message_;
    std::string stop_reply_;
    ThreadNumber selected_ = 0;
    ThreadNumber stepping_ = 0;
    unsigned steps_left_ = 0; ///< It stops when that thread has come to so many more instructions.
    bool has_started_ = false;
    bool is_in_engine_ = false;
    bool names_process_ = false;
    bool must_restart_ = false;
    Address pc_; ///< Of the current thread while it is stopped. The engine's own must not change under its feet.
    Address stopped_at_;
};

} // namespace abide::debugger
