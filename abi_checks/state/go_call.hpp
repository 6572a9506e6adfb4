// In ABI0, the convention of Go assembly, the arguments and then the results lie on the stack from the entry sp plus 8.
// No register is passed, and only g (R28), R18, the frame pointer and sp survive a call.
#pragma once

#include "abi_checks/code/go_code.hpp"
#include "abi_checks/state/register_flow.hpp"

#include <bitset>
#include <memory>

namespace abide {

constexpr std::array go_preserved{g_register, x_register(18), Register::fp, Register::sp};

/// One call from compiled Go to a declared routine. Whatever assembly it calls in turn is a part of it.
struct GoCall {
    static constexpr std::uint64_t most_result_bytes = 256;

    const GoRoutine* routine = nullptr;
    const GoDeclaration* declaration = nullptr;
    Address return_address;
    RegisterFlow registers;
    /// In the order of `go_preserved`. The last two move with the goroutine's stack.
    std::array<std::uint64_t, go_preserved.size()> entry_values{};
    Address stack_top;
    unsigned open_helpers = 0;
    std::array<Address, 32> first_writes{};
    std::array<Address, 32> last_writes{};
    std::bitset<most_result_bytes> result_bytes; ///< Those that have been stored.
    Address last_result_store;
    bool gave_frame_away = false; ///< Other code may have stored the results.
    bool has_finding = false;

    [[nodiscard]] Address entry_sp() const { return {entry_values.back()}; }
    [[nodiscard]] Address arguments() const { return entry_sp() + sizeof(Address); }
};

/// Calls that wait for Go code, by g, where they go on, and the depth of the stack. They may go on in any thread.
using WaitingGoCalls = std::map<std::tuple<std::uint64_t, Address, std::uint64_t>, std::unique_ptr<GoCall>>;

} // namespace abide
