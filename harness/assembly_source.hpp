#pragma once

#include "support/file.hpp"

#include "emulator/engine/cpu_model.hpp"
#include "support/sandbox.hpp"
#include "support/subprocess.hpp"
#include <functional>
#include <optional>
#include <string>

namespace abide {

/// In lower case, without comments and strings.
std::string code_of(std::string_view source);

/// What to give the assembler in place of a `.s` file that has a byte-order mark or odd line ends; nothing for a clean
/// one. Messages and line tables still name the original.
std::optional<std::string> cleaned_assembly(const Path& source);

/// The same for an `.asm` file, whose macros m4 expands. `scratch` is a path that may be written.
std::string expanded_assembly(const Path& source, const Path& scratch, const Sandbox* sandbox);

/// Assembles as the toolchain does by itself. If that refuses an instruction for want of an extension, it tries again
/// with all that the core has. `assemble` takes the assembler's -march option, or nothing, and `flags` are the user's.
CommandResult assemble_for(const CpuModel& cpu, std::span<const std::string> flags,
                           const std::function<CommandResult(const std::string&)>& assemble);

/// Makes the messages that name a line of `expanded`, a preprocessor's output, name its source's line instead.
std::string with_source_lines(std::string_view messages, const Path& expanded);

} // namespace abide
