#include "cli/command_line.hpp"

#include "cli/run_options.hpp"
#include "harness/input_kind.hpp"
#include "report/coverage.hpp"
#include "report/explain.hpp"

#include <CLI/CLI.hpp>
#include <unistd.h>

#include "cli/check_options.hpp"
#include "cli/grade_options.hpp"
#include "cli/inspect_options.hpp"
#include "cli/parsing.hpp"
#include "cli/qemu_options.hpp"
#include "cli/version.hpp"
#include <algorithm>

namespace abide {
namespace {

constexpr const char* usage =
    R"(abide runs AArch64 Linux and macOS programs and reports where they break the calling convention.

Usage:
  abide run [OPTIONS] PROGRAM [ARG...]       run a linked executable; what follows it goes to the program
  abide run [OPTIONS] FILE... [-- ARG...]    build .s .S .asm .c .cpp .o .a files, then run the result
  abide [OPTIONS] PROGRAM [ARG...]           the same as run, for use in place of qemu-aarch64
  abide check FILE...                        follow every path of a library, with no run; it has its own --help
  abide call FILE... --proto DECL [-- VALUE...]    call one routine, with no harness, and print its result
  abide verify FILE... --proto DECL [--reference FILE] [--arg NAME=SPEC]...    call it with thousands of inputs
  abide verify SPEC.toml                     verify a whole library; --write-spec writes a first SPEC.toml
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
        if (std::ranges::count(std::array{"--json", "--sarif", "--junit", "--seed", "--runs", "--routine", "--summary",
                                          "--watch", "--replay", "--lcov", "--jobs"},
                               word.substr(0, word.find('='))) == 0) {
            sorted.as_typed.insert(sorted.as_typed.end(), first, next);
        }
    }
    sorted.guest_arguments.assign(next, words.end());
    return sorted;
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

RoutineCommand finish_routine_command(RoutineCommand routine, RunCommand common, const RunFlags& flags) {
    constexpr double usual_seconds = 10;
    const std::string name = routine.verifies ? "verify" : "call";
    if (common.options.declarations.empty() && common.options.build.inputs.front().extension() != ".toml") {
        throw Error(name, "needs the routine's declaration", "add --proto 'int f(int n)', or --header FILE");
    }
    routine.values = std::exchange(common.options.process.arguments, {});
    if (routine.verifies && common.watching.any()) {
        throw Error(name, "has no traces, no replay and no debugger",
                    "use them with the abide call line that a failure prints");
    }
    if (routine.verifies ? !routine.values.empty() : routine.runs.has_value()) {
        throw Error(name, "takes either values or --runs",
                    "use abide call with values after --, and abide verify with --arg and --runs");
    }
    routine.watching = common.watching;
    if (flags.references.size() > 1) {
        throw Error("--reference", text("is given more than once: {}", prose_list(flags.references)),
                    "name one file, which may #include the others");
    }
    for (const std::string& reference : flags.references) {
        // A file's name may hold a colon too.
        const auto colon = std::filesystem::exists(reference) ? std::string::npos : reference.rfind(':');
        routine.options.reference = reference.substr(0, colon);
        routine.options.reference_symbol = colon != std::string::npos ? reference.substr(colon + 1) : "";
    }
    Limits& limits = common.options.process.limits;
    limits.seconds =
        common.watching.any() && !common.watching.replay ? limits.seconds : limits.seconds.value_or(usual_seconds);
    limits.memory = limits.memory.value_or(gibibyte);
    routine.options.run = std::move(common.options);
    routine.reports = common.reports;
    routine.wants_summary = common.wants_summary;
    return routine;
}

/// `job` is run, call or verify.
Command parse_job(const std::string& job, const Words& words, EditLoop& loop) {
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

    if (job != "run" && command.wants_engine_statistics) {
        throw Error("--engine-stats", "is for run", "see abide --help");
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

    loop = flags.edit_loop;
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

Command parse_command_line(const Words& words, EditLoop& loop) {
    const std::string first = words.empty() ? "" : words.front();
    if (own_spelling(first) == "--version") {
        return PrintCommand{text("abide {} ({})\n", version(), Cpu::engine_version())};
    }
    if (first == "help") {
        return parse_job("run", {"--help"}, loop);
    }
    if (first == "grade" || first == "merge" || first == "lab") {
        return parse_grading(first, {words.begin() + 1, words.end()}, loop);
    }
    if (first == "check") {
        return parse_check({words.begin() + 1, words.end()}, loop);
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
    return parse_job(names_job ? first : "run", {words.begin() + (names_job ? 1 : 0), words.end()}, loop);
}

} // namespace abide
