#include "cli/run_options.hpp"

#include "cli/parsing.hpp"
#include "cli/qemu_options.hpp"
#include "harness/allow_list.hpp"

#include <algorithm>
#include <random>

namespace abide {
namespace {

std::string starts_with_digit(const std::string& word) {
    return word.find_first_of("0123456789") == 0 ? "" : text("\"{}\" is not a size such as 64M", word);
}

std::string positive_number(const std::string& word) {
    double value = 0;
    const bool is_positive = CLI::detail::lexical_cast(word, value) && value > 0;
    return is_positive ? "" : text("\"{}\" is not a number of seconds above 0", word);
}

} // namespace

void declare_options(CLI::App& app, RunCommand& command, RunFlags& flags) {
    const CLI::Validator whole(whole_number, "");
    const auto add = [&](const char* name, auto& value, const char* type, const char* help) {
        return app.add_option(name, value, help)->option_text(type)->allow_extra_args(false);
    };
    app.option_defaults()->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
    const auto add_list = [&](const char* name, Words& values, const char* type, const char* help) {
        add(name, values, type, help)->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
    };
    Limits& limits = command.options.process.limits;

    app.option_defaults()->group("Checks");
    app.add_flag("--strict", command.options.policy.strict, "Hold every routine to the convention, local ones too");
    add("--check", flags.check, "user|all", "With all, also check libc and the other runtime libraries")
        ->check(CLI::IsMember({"user", "all"}));
    add("--check-instructions", flags.check_instructions, "hand-written|all",
        "Whose every instruction to check; all is slow")
        ->check(CLI::IsMember({"hand-written", "all"}));
    add("--portable-to", flags.portable_to, "macos", "Warn of what in hand-written Linux code would break on a Mac")
        ->check(CLI::IsMember({"macos"}));
    app.add_flag("--no-check", flags.no_check, "Only run the program");
    app.add_flag("--no-shortcuts", flags.no_shortcuts,
                 "Run on Unicorn alone, without the translator; the findings are the same");
    add_list("--proto", command.options.declarations.prototypes, "DECL",
             "A routine's C declaration, after the types that it needs");
    add_list("--header", flags.headers, "FILE", "Take the declarations from a C header");
    add_list("--allow", flags.allowances, "RULE[:SYMBOL]", "Accept a known deviation; SYMBOL may hold * and ?");
    add_list("--allow-file", flags.allow_lists, "FILE", "Read such allowances from FILE, one to a line");

    app.option_defaults()->group("Reports");
    add("--json", command.reports.json, "FILE", "Also write the report as JSON; a folder gets a new file for each run");
    add("--sarif", command.reports.sarif, "FILE", "The same as SARIF");
    add("--junit", command.reports.junit, "FILE", "The same as JUnit XML");
    add("--lcov", command.watching.lcov, "FILE", "Write which lines and routines of assembly ran, as LCOV");
    app.add_flag("--strace", command.watching.traces_system_calls, "Print each Linux system call");
    app.add_flag("--summary", command.wants_summary, "Say how much was checked, even if nothing was found");
    app.add_flag("--editor", flags.edit_loop.is_for_editor, "Print findings as file:line:column: error: ...");
    app.add_flag("--watch", flags.edit_loop.repeats_on_save, "Run again each time that a source is saved");
    app.option_defaults()->group("Debugging");
    InstrumentOptions& instruments = command.watching.instruments;
    add_list("--trace", flags.traces, "calls|instructions",
             "Print the call tree, or each instruction with what it changes");
    app.get_option("--trace")->delimiter(',')->check(CLI::IsMember({"calls", "instructions"}));
    add("--trace-in", instruments.trace_scope, "user|all|NAME",
        "Whose instructions to print: by default yours, or one function's");
    add("--replay", command.watching.replay, "FILE.html",
        "Write a page that steps forwards and backwards through your code");
    app.add_flag("--engine-stats", command.wants_engine_statistics,
                 "List the instructions that the translator left to Unicorn most");
    app.add_flag("--stats", instruments.counts, "Count each function's instructions, and measure the stack");
    add("--gdb", instruments.debug_place, "PORT|SOCKET", "Wait there for GDB or LLDB; also -g");
    app.add_flag("--debug", instruments.starts_debugger, "Start a debugger, already attached");
    add("--debugger", instruments.debugger, "PROGRAM", "The same, with this GDB or LLDB");

    app.option_defaults()->group("Running");
    add("-L,--sysroot", flags.sysroot, "FOLDER", "Where the AArch64 libraries are; also QEMU_LD_PREFIX")
        ->envname("QEMU_LD_PREFIX");
    add("--cpu", flags.cpu, "CORE", "Have only the features of this core; help lists them");
    add_list("--set-env", flags.set_variables, "NAME=VALUE", "Set a variable for the program; also -E");
    add_list("--unset-env", flags.unset_variables, "NAME", "Remove one; also -U");
    add("--argv0", command.options.argument_zero, "NAME", "What the program finds in argv[0]; also -0");
    add("--stack-size", command.options.process.stack_size, "SIZE", "Of the first thread; also -s")
        ->transform(CLI::Range(32 * kibibyte, largest_stack))
        ->transform(CLI::AsSizeValue(false));
    add("--page-size", command.options.process.guest_page_size, "SIZE", "On Linux: 4K, 16K or 64K; also -p")
        ->check(CLI::IsMember({4 * kibibyte, 16 * kibibyte, 64 * kibibyte}))
        ->transform(CLI::AsSizeValue(false));
    add("--uname", command.options.process.kernel_release, "RELEASE", "The kernel's release, for uname; also -r");
    add("--seed", flags.seed, "N", "Repeat a run's addresses, random bytes and thread schedule")->transform(whole);
    app.add_flag("--no-aslr", flags.no_aslr, "Load everything at fixed addresses");
    add("--timeout", limits.seconds, "SECONDS", "Stop after this much time")->check(positive_number);
    add("--max-instructions", limits.instructions, "N", "Stop a program that needs more instructions than this")
        ->transform(whole);
    add("--max-memory", limits.memory, "SIZE", "Stop above this much writable memory, such as 64M")
        ->transform(CLI::AsSizeValue(false))
        ->transform(CLI::Validator(starts_with_digit, ""));

    app.option_defaults()->group("Building");
    add("--target", flags.target, "linux|macos", "By default the files and their spellings decide")
        ->check(CLI::IsMember({"linux", "macos"}));
    add("--cc", command.options.build.compiler, "COMPILER", "By default aarch64-linux-gnu-gcc, or else clang");
    add_list("-I", flags.includes, "FOLDER", "Look for included files there");
    add_list("-D", flags.defines, "NAME[=VALUE]", "Define a macro");
    add_list("--cflags", flags.compile_flags, "FLAGS", "More flags for compiling and linking, such as '-O2 -Wall'");
    add_list("--ldflags", flags.link_flags, "FLAGS", "More flags for the end of the link, such as '-static -lz'");
}

void declare_routine_options(CLI::App& app, RoutineCommand& command, RunFlags& flags) {
    const CLI::Validator whole(whole_number, "");
    const auto add = [&](const char* name, auto& value, const char* type, const char* help) {
        return app.add_option(name, value, help)->option_text(type)->allow_extra_args(false);
    };
    RoutineOptions& options = command.options;
    app.option_defaults()->group("For call and verify");
    add("--routine", options.only, "NAME", "Take only this of the declared routines")
        ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
    add("--arg", options.description.arguments, "NAME=SPEC",
        "LO..HI[:STEP], 1,2,4, string, &SYMBOL, or in, out or inout with [COUNT] or [W,H,STRIDE]")
        ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
    add("--secret", options.description.secrets, "NAME",
        "Report where this argument decides a branch, an address or a division")
        ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
    add("--setup", options.description.setup, "FUNCTION", "Let this C function prepare or drop each input of verify");
    add("--reference", flags.references, "FILE[:SYMBOL]", "Compare the results with this function's")
        ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
    add("--tolerance", options.description.tolerance, "FRACTION", "By how much floating-point results may differ")
        ->check(CLI::NonNegativeNumber);
    add("--read-block", options.description.read_block, "BYTES",
        "Let loads go on to the ends of aligned blocks, as string routines do")
        ->transform(whole)
        ->check(CLI::IsMember({1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048, 4096}));
    add("--runs", command.runs, "N", "How many inputs verify tries; by default up to 10000")
        ->transform(whole)
        ->check(CLI::Range(1.0, 1e18));
    add("--jobs", options.jobs, "N", "How many routines verify tests at once; by default one on each core")
        ->transform(whole)
        ->check(CLI::Range(1U, 1024U));
    add("--write-spec", options.new_spec, "SPEC.toml", "Write a first spec file from the --header, and test nothing");
}

Words split_flags(const Words& lines) {
    Words flags;
    for (const std::string& line : lines) {
        std::ranges::copy(CLI::detail::split_up(line), std::back_inserter(flags));
    }
    return flags;
}

void apply_build_flags(const RunFlags& flags, BuildOptions& build) {
    if (!flags.target.empty()) {
        build.target = flags.target == "macos" ? Target::macos : Target::linux_os;
    }
    build.cpu = &cpu_named(flags.cpu);
    build.compile_flags = split_flags(flags.compile_flags);
    build.link_flags = split_flags(flags.link_flags);
    for (const std::string& folder : flags.includes) {
        build.compile_flags.insert(build.compile_flags.end(), {"-I", folder});
    }
    for (const std::string& macro : flags.defines) {
        build.compile_flags.insert(build.compile_flags.end(), {"-D", macro});
    }
}

void apply_check_flags(const RunFlags& flags, Policy& policy) {
    policy.enabled = !flags.no_check;

    policy.also_for = flags.portable_to.empty() ? std::nullopt : std::optional(apple_platform);
    policy.check_runtime_libraries = flags.check == "all";
    policy.check_every_instruction = flags.check_instructions == "all";
    for (const std::string& entry : flags.allowances) {
        policy.allowances.push_back(parse_allowance(entry, "--allow"));
    }
    for (const std::string& file : flags.allow_lists) {
        std::ranges::copy(read_allow_list(file), std::back_inserter(policy.allowances));
    }
}

void apply_process_flags(const RunFlags& flags, ProcessOptions& process) {
    process.sysroot = flags.sysroot;
    process.takes_shortcuts = !flags.no_shortcuts;
    process.aslr = !flags.no_aslr;
    process.seeded_entropy = flags.seed.has_value();
    process.seed = flags.seed ? *flags.seed : std::random_device("/dev/urandom")();
    process.environment = guest_environment(flags.unset_variables, flags.set_variables);
    process.cpu = &cpu_named(flags.cpu);
    if (process.stack_size) {
        process.stack_size = pages_of({}, *process.stack_size).size();
    }
}

} // namespace abide
