#include "cli/check_options.hpp"

#include "cli/parsing.hpp"
#include "cli/run_options.hpp"

namespace abide {
namespace {

constexpr const char* check_usage = R"(abide check follows every path of every routine, and runs nothing.

Usage:
  abide check [OPTIONS] FILE...    sources, objects, archives, shared libraries and executables
)";

constexpr const char* check_statuses = "Exit status: 86 after an error, 125 if abide cannot do the job, else 0.\n";

} // namespace

Command parse_check(const Words& words, EditLoop& loop) {
    // The options that it shares with run are declared there.
    RunCommand run;
    RunFlags flags;
    CLI::App app;
    declare_options(app, run, flags);
    const std::set<std::string> shared{"--strict", "--portable-to", "--proto", "--header",  "--allow",  "--allow-file",
                                       "--json",   "--sarif",       "--junit", "--summary", "--editor", "--watch",
                                       "--cpu",    "--target",      "--cc",    "-I",        "-D",       "--cflags",
                                       "--help"};
    for (CLI::Option* option :
         app.get_options([&](const CLI::Option* each) { return !shared.contains(each->get_name()); })) {
        app.remove_option(option);
    }
    app.get_option("--summary")->description("List every routine that is unknown, and not only the first few");
    app.get_option("--cpu")->group("Checks")->description("List the routines with instructions that this core lacks");
    CheckCommand command;
    Words files;
    app.option_defaults()->group("Checks");
    app.add_flag("--require-proof", command.requires_proof, "Fail for a routine that is unknown too");
    app.add_option("--baseline", command.baseline, "Leave out the findings that this earlier --json report has")
        ->option_text("FILE");
    app.add_option("files", files)->group("")->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);

    // Joined to its option, a value may begin with a dash.
    Words joined;
    for (const std::string& word : words) {
        !joined.empty() && joined.back() == "--cflags" ? void(joined.back() += "=" + word) : joined.push_back(word);
    }
    if (const auto help = parse_options(app, joined, "Checks", "; flags for the compiler go in --cflags")) {
        return PrintCommand{check_usage + *help + check_statuses};
    }
    if (flags.cpu == "help") {
        return PrintCommand{join(cpu_names(), "\n") + '\n'};
    }
    if (files.empty()) {
        throw Error("check", "names no file", "try abide check libfoo.a, or see abide check --help");
    }
    CheckOptions& options = command.options = {run.options.build, run.options.declarations, run.options.policy};
    options.build.inputs.assign(files.begin(), files.end());
    options.declarations.headers.assign(flags.headers.begin(), flags.headers.end());
    options.cpu = app.get_option("--cpu")->empty() ? nullptr : &cpu_named(flags.cpu);
    apply_build_flags(flags, options.build);
    apply_check_flags(flags, options.policy);
    command.reports = run.reports;
    command.lists_all = run.wants_summary;
    loop = flags.edit_loop;
    return command;
}

} // namespace abide
