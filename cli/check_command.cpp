#include "cli/check_command.hpp"

#include "cli/exit_status.hpp"
#include "emulator/engine/cpu_model.hpp"
#include "report/check_report.hpp"
#include "report/text.hpp"

namespace abide {

int execute(const CheckCommand& command, const OutputFile& errors, const Style& style) {
    command.reports.refuse_to_overwrite_inputs();
    if (std::error_code absent; command.baseline && command.reports.json &&
                                std::filesystem::equivalent(*command.baseline, *command.reports.json, absent)) {
        throw Error(*command.baseline, "is the baseline, and the report would overwrite it with only the new findings",
                    "to renew the baseline, run without --baseline");
    }
    const CheckOptions& options = command.options;
    LibraryCheck check =
        check_files(options, [&](const std::string& warnings) { errors.try_write(harmless(warnings)); });
    const Path subject = options.build.inputs.front();
    if (check.routines.empty() && check.findings.empty()) {
        throw Error(subject,
                    options.build.inputs.size() > 1 ? "neither it nor the other files hold a public routine"
                                                    : "holds no public routine",
                    "mark each routine with .globl, or give --strict; abide run checks a program that has only _start");
    }
    if (command.baseline) {
        apply_baseline(check, *command.baseline);
    }
    errors.try_write(
        findings_text(check.findings, style) +
        check_closing_text(check, options.cpu != nullptr ? options.cpu->name : "", command.lists_all, style));
    ReportFiles(command.reports, subject).write(check);
    const bool has_error = std::ranges::count(check.findings, Severity::error, &Finding::severity) != 0;
    const bool has_unknown = std::ranges::count(check.routines, StaticVerdict::unknown, &CheckedRoutine::verdict) != 0;
    return has_error || (command.requires_proof && has_unknown) ? status_abi_error : 0;
}

} // namespace abide
