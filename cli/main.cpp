#include "cli/command_line.hpp"
#include "cli/edit_loop.hpp"
#include "cli/exit_status.hpp"
#include "cli/routine_command.hpp"
#include "cli/run_command.hpp"
#include "harness/sdk.hpp"
#include "report/text.hpp"

#include <unistd.h>

#include <cstdlib>

namespace abide {
namespace {

Style style_for(const OutputFile& stream) {
    const char* no_colour = std::getenv("NO_COLOR");
    const char* terminal = std::getenv("TERM");
    return {.coloured = stream.is_terminal() && (no_colour == nullptr || *no_colour == '\0') &&
                        (terminal == nullptr || std::string_view(terminal) != "dumb")};
}

/// `is_one_run` is for the runs that --watch makes. Each reads the files that its options name anew.
int run_main(const Words& words, const OutputFile& errors, bool is_one_run) {
    Style style = style_for(errors);
    try {
        EditLoop loop;
        const Command command = parse_command_line(words, loop);
        style.is_for_editor = loop.is_for_editor;
        if (loop.repeats_on_save && !is_one_run) {
            run_on_each_save(words, errors, [&] { return run_main(words, errors, true); });
        }
        if (const auto* print = std::get_if<PrintCommand>(&command)) {
            OutputFile(STDOUT_FILENO, "standard output").write(print->output);
            return 0;
        }
        if (const auto* sdk = std::get_if<SdkCommand>(&command)) {
            write_sdk(sdk->folder);
            return 0;
        }
        if (const auto* inspect = std::get_if<InspectCommand>(&command)) {
            execute(*inspect);
            return 0;
        }
        if (const auto* check = std::get_if<CheckCommand>(&command)) {
            return execute(*check, errors, style);
        }
        if (const auto* grading = std::get_if<GradeCommand>(&command)) {
            return execute(*grading, errors, style);
        }
        if (const auto* routine = std::get_if<RoutineCommand>(&command)) {
            return execute(*routine, errors, style);
        }
        return execute(std::get<RunCommand>(command), errors, style);
    } catch (const Error& error) {
        errors.try_write(error_text(error, style));
    } catch (const std::exception& error) {
        errors.try_write(
            error_text(Error("internal error", error.what(), "if memory is not short, please report it"), style));
    }
    return status_cannot_do_job;
}

} // namespace
} // namespace abide

int main(int argc, char** argv) {
    return abide::run_main({argv + 1, argv + argc}, abide::OutputFile(STDERR_FILENO, "standard error"), false);
}
