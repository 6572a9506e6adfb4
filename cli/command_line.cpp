#include "cli/command_line.hpp"

#include "harness/allow_list.hpp"
#include "harness/input_kind.hpp"
#include "report/coverage.hpp"
#include "report/explain.hpp"

#include <CLI/CLI.hpp>
#include <unistd.h>

#include "cli/grade_options.hpp"
#include "cli/inspect_options.hpp"
#include "cli/parsing.hpp"
#include "cli/qemu_options.hpp"
#include "cli/version.hpp"
#include <algorithm>
#include <charconv>
#include <random>

namespace abide {
namespace {

constexpr const char* usage =
    R"(abide runs AArch64 Linux and macOS programs and reports where they break the calling convention.

Usage:
  abide run [OPTIONS] PROGRAM [ARG...]       run a linked executable; what follows it goes to the program
  abide run [OPTIONS] FILE... [-- ARG...]    build .s .S .asm .c .cpp .o .a files, then run the result
  abide [OPTIONS] PROGRAM [ARG...]           the same as run, for use in place of qemu-aarch64
  abide call FILE... --proto DECL [-- VALUE...]    call one routine, with no harness, and print its result
  abide verify FILE... --proto DECL [--reference FILE] [--arg NAME=SPEC]...    call it with thousands of inputs
  abide grade LAB.toml SUBMISSION...         mark a class; abide grade --help has merge and lab too
  abide inspect FILE | --proto DECL          look inside a file, or see where arguments go; it has its own --help
  abide explain [RULE]                       list the rules, or explain one
  abide sdk FOLDER | --list                  write the macOS headers and libSystem stub, or list what they hold
  abide --version
)";

constexpr const char* statuses =
    R"(Exit status: 86 after an error-level finding, 124 at a limit, 125 if abide cannot do the job, else the program's own.
A wrong result in call or verify gives 1. run also takes qemu-aarch64's options and variables, and ABIDE_OPTIONS.
)";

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
    std::string reference;
    Words headers;
    Words allowances;
    Words allow_lists;
    Words includes;
    Words defines;
    Words compile_flags;
    Words link_flags;
};

std::string starts_with_digit(const std::string& word) {
    return word.find_first_of("0123456789") == 0 ? "" : text("\"{}\" is not a size such as 64M", word);
}

std::string positive_number(const std::string& word) {
    double value = 0;
    const bool is_positive = CLI::detail::lexical_cast(word, value) && value > 0;
    return is_positive ? "" : text("\"{}\" is not a number of seconds above 0", word);
}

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
    app.add_flag("--no-shortcuts", flags.no_shortcuts, "Check the slow, plain way, which finds the same");
    add_list("--proto", command.options.declarations.prototypes, "DECL",
             "A routine's C declaration, after the types that it needs");
    add_list("--header", flags.headers, "FILE", "Take the declarations from a C header");
    add_list("--allow", flags.allowances, "RULE[:SYMBOL]", "Accept a known deviation; SYMBOL may hold * and ?");
    add_list("--allow-file", flags.allow_lists, "FILE", "Read such allowances from FILE, one to a line");

    app.option_defaults()->group("Reports");
    add("--json", command.reports.json, "FILE", "Also write the report as JSON; a folder gets a new file for each run");
    add("--sarif", command.reports.sarif, "FILE", "The same as SARIF");
    add("--junit", command.reports.junit, "FILE", "The same as JUnit XML");
    app.add_flag("--strace", command.watching.traces_system_calls, "Print each Linux system call");
    app.add_flag("--summary", command.wants_summary, "Say how much was checked, even if nothing was found");
    app.option_defaults()->group("Debugging");
    InstrumentOptions& instruments = command.watching.instruments;
    add_list("--trace", flags.traces, "calls|instructions",
             "Print the call tree, or each instruction with what it changes");
    app.get_option("--trace")->delimiter(',')->check(CLI::IsMember({"calls", "instructions"}));
    add("--trace-in", instruments.trace_scope, "user|all|NAME",
        "Whose instructions to print: by default yours, or one function's");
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
    add("--uname", command.options.process.kernel_release, "RELEASE", "The kernel's release, for uname; also -r");
    add("--seed", flags.seed, "N", "Repeat a run's addresses, random bytes and thread schedule")->transform(whole);
    app.add_flag("--no-aslr", flags.no_aslr, "Load everything at fixed addresses");
    add("--timeout", limits.seconds, "SECONDS", "Stop after this much time")->check(positive_number);
    add("--max-instructions", limits.instructions, "N", "Stop before this many instructions are exceeded")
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
    add("--arg", options.specifications, "NAME=SPEC",
        "LO..HI[:STEP], 1,2,4, string, in[COUNT], out[COUNT] or inout[COUNT]")
        ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
    add("--reference", flags.reference, "FILE[:SYMBOL]", "Compare the results with this function's");
    add("--tolerance", options.tolerance, "FRACTION", "By how much floating-point results may differ")
        ->check(CLI::NonNegativeNumber);
    add("--read-block", options.read_block, "BYTES",
        "Let loads go on to the ends of aligned blocks, as string routines do")
        ->transform(whole)
        ->check(CLI::IsMember({1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048, 4096}));
    add("--runs", command.runs, "N", "How many inputs verify tries; by default up to 10000")
        ->transform(whole)
        ->check(CLI::Range(1.0, 1e18));
}

struct SortedWords {
    Words options;
    Words operands; ///< The program, or the files to build.
    Words guest_arguments;
    Words as_typed; ///< The files and the options that decide what a call does.
    bool builds = false;
};

/// After a program every word is the guest's. Among files to build, options may stand anywhere before `--`.
SortedWords sort_words(const CLI::App& app, const Words& words, bool always_builds) {
    SortedWords sorted{.builds = always_builds};
    auto next = words.begin();
    bool options_ended = false;
    while (next != words.end() && (sorted.operands.empty() || sorted.builds)) {
        const auto first = next;
        const std::string word = options_ended ? *next++ : own_spelling(*next++);
        if (word == "--" && sorted.builds) {
            break;
        }
        if (word == "--") {
            options_ended = true;
        } else if (options_ended || word.size() < 2 || !word.starts_with('-')) {
            sorted.builds = sorted.builds || is_build_input(word);
            sorted.operands.push_back(word);
        } else if (const CLI::Option* option = app.get_option_no_throw(word);
                   option == nullptr || option->get_items_expected_min() == 0) {
            sorted.options.push_back(word);
        } else if (next == words.end() || next->empty()) {
            throw Error(word, "needs a value", "see abide --help");
        } else {
            // Joined to its option, a value may begin with a dash.
            sorted.options.push_back(word + (word.starts_with("--") ? "=" : "") + *next++);
        }
        if (std::ranges::count(std::array{"--json", "--sarif", "--junit", "--seed", "--runs", "--routine", "--summary"},
                               word.substr(0, word.find('='))) == 0) {
            sorted.as_typed.insert(sorted.as_typed.end(), first, next);
        }
    }
    sorted.guest_arguments.assign(next, words.end());
    return sorted;
}

Words split_flags(const Words& lines) {
    Words flags;
    for (const std::string& line : lines) {
        std::ranges::copy(CLI::detail::split_up(line), std::back_inserter(flags));
    }
    return flags;
}

/// For the runners that take a program and no options.
Words options_from_environment(const CLI::App& app) {
    const char* line = std::getenv("ABIDE_OPTIONS");
    const SortedWords sorted = sort_words(app, split_flags({line != nullptr ? line : ""}), false);
    for (const std::string& word : sorted.operands + sorted.options) {
        if (!word.starts_with('-') ||
            (word.starts_with("--") && app.get_option_no_throw(word.substr(0, word.find('='))) == nullptr)) {
            throw Error("ABIDE_OPTIONS", text("{} is not an option", word), "see abide --help");
        }
    }
    return options_from_qemu_variables() + sorted.options;
}

void apply_build_flags(const RunFlags& flags, BuildOptions& build) {
    if (!flags.target.empty()) {
        build.target = flags.target == "macos" ? Target::macos : Target::linux_os;
    }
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
    policy.takes_shortcuts = !flags.no_shortcuts;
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

RoutineCommand finish_routine_command(RoutineCommand routine, RunCommand common, const RunFlags& flags) {
    constexpr double usual_seconds = 10;
    const std::string name = routine.verifies ? "verify" : "call";
    if (common.options.declarations.empty()) {
        throw Error(name, "needs the routine's declaration", "add --proto 'int f(int n)', or --header FILE");
    }
    routine.values = std::exchange(common.options.process.arguments, {});
    if (routine.verifies && common.watching.any()) {
        throw Error(name, "has no traces and no debugger", "use them with the abide call line that a failure prints");
    }
    if (routine.verifies ? !routine.values.empty() : routine.runs.has_value()) {
        throw Error(name, "takes either values or --runs",
                    "use abide call with values after --, and abide verify with --arg and --runs");
    }
    routine.watching = common.watching;
    // A file's name may hold a colon too.
    const auto colon = std::filesystem::exists(flags.reference) ? std::string::npos : flags.reference.rfind(':');
    if (!flags.reference.empty()) {
        routine.options.reference = flags.reference.substr(0, colon);
        routine.options.reference_symbol = colon != std::string::npos ? flags.reference.substr(colon + 1) : "";
    }
    Limits& limits = common.options.process.limits;
    limits.seconds = common.watching.any() ? limits.seconds : limits.seconds.value_or(usual_seconds);
    limits.memory = limits.memory.value_or(gibibyte);
    routine.options.run = std::move(common.options);
    routine.reports = common.reports;
    routine.wants_summary = common.wants_summary;
    return routine;
}

/// `job` is run, call or verify.
Command parse_job(const std::string& job, const Words& words) {
    RunCommand command;
    RoutineCommand routine{.verifies = job == "verify"};
    RunFlags flags;
    CLI::App app;

    declare_options(app, command, flags);
    declare_routine_options(app, routine, flags);
    SortedWords sorted = sort_words(app, words, job != "run");
    if (job == "run") {
        sorted.options = options_from_environment(app) + sorted.options;
    }
    if (const auto help =
            parse_options(app, sorted.options, "Checks", "; flags for the compiler go in --cflags or --ldflags")) {
        return PrintCommand{usage + *help + statuses};
    }
    if (flags.cpu == "help") {
        return PrintCommand{join(cpu_names(), "\n") + '\n'};
    }
    if (sorted.operands.empty()) {
        throw Error("command line", "names no program or source to run", "try abide run hello.s, or see abide --help");
    }
    for (const CLI::Option* option :
         app.get_options([](const CLI::Option* each) { return each->get_group() == "For call and verify"; })) {
        if (job == "run" && !option->empty()) {
            throw Error(option->get_name(), "is for call and verify", "see abide --help");
        }
    }

    RunOptions& options = command.options;
    if (sorted.builds) {
        options.build.inputs.assign(sorted.operands.begin(), sorted.operands.end());
    } else {
        options.process.program = sorted.operands.front();
    }
    options.process.arguments = std::move(sorted.guest_arguments);
    options.declarations.headers.assign(flags.headers.begin(), flags.headers.end());
    apply_build_flags(flags, options.build);
    apply_check_flags(flags, options.policy);
    apply_process_flags(flags, options.process);
    Watching& watching = command.watching;
    watching.traces_calls = std::ranges::count(flags.traces, "calls") != 0;
    watching.traces_instructions =
        std::ranges::count(flags.traces, "instructions") != 0 || !app.get_option("--trace-in")->empty();
    watching.instruments.starts_debugger = watching.instruments.starts_debugger || watching.instruments.debugger;
    routine.shared_words = std::move(sorted.as_typed);
    return job == "run" ? Command{command} : finish_routine_command(std::move(routine), std::move(command), flags);
}

Command parse_explain(const Words& words) {
    if (words.size() > 1) {
        throw Error("explain", "takes one rule", "run abide explain for the list");
    }
    if (words.empty() || words.front() == "--help" || words.front() == "-h") {
        return PrintCommand{rule_list_text()};
    }
    return PrintCommand{words.front() == "--markdown" ? rules_markdown()
                                                      : rule_text(rule_named(words.front(), "explain"))};
}

Command parse_sdk(const Words& words) {
    if (words == Words{"--list"}) {
        return PrintCommand{coverage_markdown(sdk_coverage())};
    }
    if (words.size() != 1 || words.front().empty() || words.front().starts_with('-')) {
        throw Error("sdk", "takes one folder, or --list",
                    "run abide sdk FOLDER, then build with clang -isysroot FOLDER");
    }
    return SdkCommand{words.front()};
}

} // namespace

Command parse_command_line(const Words& words) {
    const std::string first = words.empty() ? "" : words.front();
    if (own_spelling(first) == "--version") {
        return PrintCommand{text("abide {} ({})\n", version(), Cpu::engine_version())};
    }
    if (first == "help") {
        return parse_job("run", {"--help"});
    }
    if (first == "grade" || first == "merge" || first == "lab") {
        return parse_grading(first, {words.begin() + 1, words.end()});
    }
    if (first == "inspect") {
        return parse_inspection({words.begin() + 1, words.end()});
    }
    if (first == "sdk") {
        return parse_sdk({words.begin() + 1, words.end()});
    }
    if (first == "explain") {
        return parse_explain({words.begin() + 1, words.end()});
    }
    const bool names_job = first == "run" || first == "call" || first == "verify";
    return parse_job(names_job ? first : "run", {words.begin() + (names_job ? 1 : 0), words.end()});
}

} // namespace abide
