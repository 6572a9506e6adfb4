#pragma once

#include "abi_checks/origin.hpp"
#include "abi_checks/platform.hpp"
#include "abi_checks/rule.hpp"
#include "loader/object_summary.hpp"
#include "loader/types.hpp"

#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace abide {

/// A deviation that the user accepts.
struct Allowance {
    Rule rule{};
    std::string symbol; ///< A shell pattern; empty for any routine.

    friend bool operator==(const Allowance&, const Allowance&) = default;
};

struct Instruction;

/// Hears of some of the instructions that are checked, just before they run. Each of them leaves generated code.
struct InstructionHook {
    bool (*wants)(const Instruction&) = nullptr;
    std::function<void(Address, const Instruction&)> see;

    [[nodiscard]] bool takes(const Instruction& instruction) const { return wants != nullptr && wants(instruction); }
};

/// What to check, and where.
struct Policy {
    Platform platform = linux_platform;
    std::optional<Platform> also_for; ///< What would break there in hand-written code gets a warning.
    bool enabled = true;              ///< If not, calls are followed only for a trace.
    bool check_runtime_libraries = false;
    bool check_every_instruction = false; ///< And not only those of hand-written code.
    bool strict = false;

    bool watches_heap = false; ///< Even if no code is hand-written, so that leaks can be told.
    std::vector<Allowance> allowances;
    std::vector<Prototype> prototypes;       ///< They count for more than the debug information.
    std::vector<CodeSection> assembled_code; ///< The parts of the executable that were built from assembly.
    InstructionHook hook;                    ///< The checker sets it: see Checker::set_hook.

    [[nodiscard]] RegisterSet reserved_in(const Origin& code) const {
        return platform.reserved | (also_for && code.author == Author::person ? also_for->reserved : RegisterSet{});
    }
    [[nodiscard]] bool wants_frame_record_in(const Origin& code) const {
        return platform.requires_frame_record ||
               (also_for && code.author == Author::person && also_for->requires_frame_record);
    }
};

} // namespace abide
