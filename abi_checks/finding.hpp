// The values that checking yields. The report layer lays them out.
#pragma once

#include "abi_checks/rule.hpp"
#include "emulator/location.hpp"

#include "loader/types.hpp"
#include <array>
#include <cstdint>
#include <string>
#include <vector>

namespace abide {

enum class Severity : std::uint8_t { error, warning, note };

struct Caller {
    Location site;
    std::uint64_t repeats = 1; ///< More than 1 in a recursion.
};

/// The innermost calls that are open, innermost first.
struct CallStack {
    std::vector<Caller> callers;
    std::uint64_t omitted = 0;
};

/// A line inside an assembler macro.
struct MacroLine {
    std::string macro;
    std::string file; ///< As a Location names it.
    Path source_path;
    std::uint32_t line = 0;
};
/// The lines that an instruction was expanded through, the innermost first. Its Location has the outermost invocation.
using MacroLines = std::vector<MacroLine>;

/// Something that happened at an instruction, told in the user's names.
struct Story {
    std::string message;
    Location location;
    Register operand = Register::none; ///< The part of the instruction that the label is about.
    std::string label;
    std::vector<std::string> notes;
    std::string fix;
    CallStack calls;
    MacroLines macro_lines;
};

/// A routine's part of the stack. Offsets count from sp at the call.
struct FramePicture {
    struct Slot {
        std::int64_t offset = 0;
        std::int64_t size = 0;
        std::string label;
    };

    std::int64_t sp = 0;
    std::vector<Slot> saves;
    std::vector<Slot> accesses; ///< The one that breaks the rule, if one does.
};

struct Finding {
    Rule rule{};
    Severity severity = Severity::error;
    std::string function; ///< The routine that breaks the rule.
    Story story;
    std::optional<FramePicture> frame; ///< If the stack is at fault.
};

/// How much of a run was checked, so that silence can be told from a pass.
struct Coverage {
    std::uint64_t checked_calls = 0;
    std::uint64_t checked_routines = 0;
    std::uint64_t private_calls = 0; ///< Within the user's code, and not to a public routine.
    std::uint64_t instruction_checked_routines = 0;
};

struct AllowedCount {
    std::string allowance; ///< As the user wrote it.
    std::uint64_t findings = 0;
};

struct TraceEvent {
    enum class Kind : std::uint8_t { call, tail_call, ret, non_local_exit, stack_switch };
    Kind kind = Kind::call;
    std::uint32_t depth = 0;
    std::string routine;
    std::array<std::uint64_t, 9> x{};
    std::uint64_t d0 = 0;
    Address sp;
    const Prototype* prototype = nullptr; ///< If it is known. Then `values` are the arguments, or the result.
    std::vector<std::vector<std::byte>> values;
    const AddressSpace* memory = nullptr; ///< For the strings that they point to.
                                          // Of a call or a tail call.
    Address site;                         ///< Null if a library or the start-up code makes it.
    Address entry;
    bool enters_library = false;
};

} // namespace abide
