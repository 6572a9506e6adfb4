#include "cli/inspect_options.hpp"

#include "cli/parsing.hpp"
#include "cli/qemu_options.hpp"

namespace abide {

Command parse_inspection(const Words& words) {
    InspectCommand command;
    Words includes;
    bool no_aslr = false;
    CLI::App app;
    app.add_option("file", command.file)->group("");
    app.option_defaults()->group("Options");
    const auto add = [&](const char* name, auto& value, const char* type, const char* help) {
        return app.add_option(name, value, help)->option_text(type)->allow_extra_args(false);
    };
    add("--show", command.view.parts, "PART,...",
        "Only segments, sections, libraries, imports, symbols, relocations or code")
        ->delimiter(',')
        ->check(CLI::IsMember(Words(inspection_parts.begin(), inspection_parts.end())));
    add("--function", command.view.function, "NAME", "Only this function's code");
    add("--seed", command.seed, "N", "Also show an executable's addresses in a run with this seed")
        ->transform(CLI::Validator(whole_number, ""));
    app.add_flag("--no-aslr", no_aslr, "The same, for a run with --no-aslr");
    add("-L,--sysroot", command.process.sysroot, "FOLDER", "Where the AArch64 libraries are")
        ->envname("QEMU_LD_PREFIX");
    add("--json", command.json, "FILE", "Write JSON in place of the text; - is standard output");
    add("--proto", command.declarations.prototypes, "DECL",
        "Show where a routine's arguments and result go, on Linux and macOS");
    add("--header", command.declarations.headers, "FILE", "The same for each routine of a C header");
    add("-I", includes, "FOLDER", "Look for included files there");
    if (const auto help = parse_options(app, words, "Options")) {
        return PrintCommand{"Usage:\n  abide inspect [OPTIONS] FILE    an ELF or Mach-O object, archive, library or "
                            "executable\n  abide inspect --proto DECL\n" +
                            *help};
    }
    if (!command.file && command.declarations.empty()) {
        throw Error("inspect", "names no file and no --proto", "see abide inspect --help");
    }
    for (const std::string& folder : includes) {
        command.build.compile_flags.insert(command.build.compile_flags.end(), {"-I", folder});
    }
    command.process.aslr = !no_aslr;
    command.process.environment = guest_environment({}, {});
    command.seed = no_aslr ? 0 : command.seed;
    return command;
}

} // namespace abide
