#pragma once

#include "emulator/engine/cpu_model.hpp"
#include "harness/toolchain.hpp"
#include "loader/object_summary.hpp"
#include "support/file.hpp"

#include "harness/input_kind.hpp"
#include "support/subprocess.hpp"
#include <functional>

namespace abide {

struct BuildOptions {
    std::vector<Path> inputs;
    std::optional<Target> target; ///< By default the inputs decide.
    std::optional<std::string> compiler;
    Words compile_flags; ///< They go to the link as well, as -flto and -fsanitize need.
    Words link_flags;
    bool uses_m4 = false;                 ///< For .s files too.
    const CpuModel* cpu = &default_cpu(); ///< Assembly may use all that it has.
};

struct BuiltProgram {
    Path executable;
    Target target = Target::linux_os;
    std::vector<Path> libraries;
    std::vector<CodeSection> assembled_code;
    std::string warnings;    ///< The compiler's.
    Words assembled_symbols; ///< The global ones.
    Words driver_table;      ///< The symbols whose addresses its driver holds, if it has one.
};

/// The assembly that a program starts in. It is linked last.
struct Driver {
    std::string source;
    Words imports;
    std::string entry; ///< If set, the program starts there, with no C library.
};

/// An input that is ready to be linked.
struct Unit {
    Words operands;
    Words imports;
    std::vector<ObjectSummary> objects;
    std::vector<CodeSection> assembled_code;
    std::vector<Path> libraries;
    std::vector<std::pair<Path, Path>> names; ///< Temporary files, and what the user knows them as.
    std::string warnings;
    bool is_driver = false;
    bool allows_duplicates = false; ///< The first definition of a name counts.
    std::string entry;
};

/// Its members throw an Error that holds the toolchain's messages.
class Builder {
public:
    /// The options' inputs serve only to name the program in messages.
    Builder(BuildOptions options, Path folder, Target target, Toolchain toolchain)
        : options_(std::move(options)), folder_(std::move(folder)), target_(target), toolchain_(std::move(toolchain)) {}

    [[nodiscard]] Target target() const { return target_; }
    void name_inputs(std::vector<Path> inputs) { options_.inputs = std::move(inputs); }
    /// For inputs that are not trusted. It limits the tools' time, memory and output too.
    void confine_to(Sandbox sandbox) { sandbox_ = std::move(sandbox); }

    Unit compile(const Path& input);
    /// Those of the options. A C source keeps those of `static_functions` that it has, as C would call them.
    std::vector<Unit> compile_inputs(const Words& static_functions = {});
    /// Without debug information, so that it does not count as the user's code.
    Unit assemble_own(const std::string& source);
    Unit assemble_driver(const Driver& driver);
    [[nodiscard]] BuiltProgram link(std::span<const Unit> units, const Path& executable) const;
    /// Into the builder's folder, under the name of the first input.
    [[nodiscard]] BuiltProgram link_program(std::span<const Unit> units) const;

private:
    Unit keep_static_functions(const Path& source, Unit unit, const Words& names);
    [[nodiscard]] CommandResult run(const Words& command, const std::string& subject) const;
    [[noreturn]] void refuse_source(const Path& source, InputKind kind, const Unit& unit,
                                    const std::string& errors) const;
    Path compile_source(const Path& source, InputKind kind, Unit& unit);
    [[nodiscard]] std::optional<std::string> errors_by_source_line(const Words& command, const std::string& operand,
                                                                   const std::string& stem) const;
    [[nodiscard]] std::vector<Words> link_commands(const Unit& all, const Path& executable) const;

    BuildOptions options_;
    Path folder_;
    Target target_;
    Toolchain toolchain_;
    std::optional<Sandbox> sandbox_;
    unsigned file_count_ = 0;
    std::uint32_t object_count_ = 0;
};

std::vector<ObjectSummary> objects_of(std::span<const Unit> units);

/// Chooses the target and the toolchain. Throws an Error for an input that cannot be built.
Builder builder_for(const BuildOptions& options, const Path& folder);

/// Compiles and links into `folder`, with debug information. Throws an Error that holds the toolchain's messages.
BuiltProgram build_program(const BuildOptions& options, const Path& folder);

} // namespace abide
