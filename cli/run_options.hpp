#pragma once

// The options of run, call and verify.

#include "cli/command_line.hpp"

#include <CLI/CLI.hpp>

namespace abide {

/// The options of `run`, as they are typed.
struct RunFlags {
    std::string check = "user";
    std::string check_instructions = "hand-written";
    Words traces;
    std::string target;
    std::string portable_to;
    bool no_check = false;
    bool no_shortcuts = false;
    bool no_aslr = false;
    std::optional<std::uint64_t> seed;
    std::optional<std::string> sysroot;
    std::string cpu = "max";
    Words set_variables;
    Words unset_variables;
    Words references;
    Words headers;
    Words allowances;
    Words allow_lists;
    Words includes;
    Words defines;
    Words compile_flags;
    Words link_flags;
    EditLoop edit_loop;
};

void declare_options(CLI::App& app, RunCommand& command, RunFlags& flags);
void declare_routine_options(CLI::App& app, RoutineCommand& command, RunFlags& flags);

void apply_build_flags(const RunFlags& flags, BuildOptions& build);
void apply_check_flags(const RunFlags& flags, Policy& policy);
void apply_process_flags(const RunFlags& flags, ProcessOptions& process);

/// Splits each into words, as a shell would.
Words split_flags(const Words& lines);

} // namespace abide
