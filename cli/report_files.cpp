#include "cli/report_files.hpp"

#include "cli/version.hpp"
#include "harness/input_kind.hpp"
#include "loader/identify.hpp"
#include "report/check_report.hpp"
#include "report/json.hpp"
#include "report/junit.hpp"
#include "report/sarif.hpp"

#include <fcntl.h>
#include <unistd.h>

namespace abide {

void ReportFiles::open_report(File& file, const std::optional<Path>& path, const Path& subject,
                              std::string_view ending) {
    std::error_code reported_below;
    if (!path) {
        return;
    }
    if (path->has_filename() && !std::filesystem::is_directory(*path, reported_below)) {
        file.output.emplace(*path);
        return;
    }
    make_folder(*path);
    // Process ids repeat, in containers above all.
    for (int number = getpid(); !file.output; ++number) {
        const Path name = *path / text("{:.200}.{}{}", subject.filename(), number, ending);
        if (const Descriptor made(open(name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
            made.number() >= 0) {
            file.output.emplace(made.number(), name);
            file.is_new = true;
        } else if (errno != EEXIST) {
            throw Error(*path, "cannot hold a report: " + describe_errno(errno), "name a folder that you can write to");
        }
    }
}

void ReportPaths::refuse_to_overwrite_inputs() const {
    std::set<Path> files;
    for (const std::optional<Path>& report : {json, sarif, junit}) {
        std::error_code absent;
        if (!report || !report->has_filename() || std::filesystem::is_directory(*report, absent)) {
            continue;
        }
        if (*report == "-") {
            throw Error("-", "standard output belongs to the program", "name a file for the report");
        }
        if (std::filesystem::is_regular_file(*report, absent) &&
            (is_linked_image(*report) || is_build_input(*report) || report->extension() == ".h")) {
            throw Error(*report, "is a source or a program, and a report would overwrite it",
                        "put the name of the report after its option");
        }
        if (!files.insert(report->lexically_normal()).second) {
            throw Error(*report, "is named for two reports", "give each its own file, or name a folder");
        }
    }
}

ReportFiles::ReportFiles(const ReportPaths& paths, const Path& subject) : subject_(subject) {
    open_report(json_, paths.json, subject, ".json");
    open_report(sarif_, paths.sarif, subject, ".sarif");
    open_report(junit_, paths.junit, subject, ".xml");
}

void ReportFiles::write_all(const std::function<std::string()>& json, std::span<const Finding> findings,
                            const std::function<std::string()>& junit, bool is_final) const {
    const std::function<std::string()> sarif = [&] { return sarif_report(findings, subject_, version()); };
    for (const auto& [file, make] : {std::pair(&json_, &json), {&sarif_, &sarif}, {&junit_, &junit}}) {
        if (file->output && (is_final || file->is_new)) {
            const std::string contents = (*make)();
            if (file->is_new) {
                file->output->empty();
            }
            file->output->write(contents);
        }
    }
}

void ReportFiles::write_so_far(const RunResult& result) const {
    write_all([&] { return json_report(result); }, result.findings, [&] { return junit_report(result); }, false);
}

void ReportFiles::write(const RunResult& result) const {
    write_all([&] { return json_report(result); }, result.findings, [&] { return junit_report(result); }, true);
}

void ReportFiles::write(const LibraryCheck& check) const {
    write_all([&] { return check_json(check, subject_); }, check.findings,
              [&] { return junit_report(as_run(check, subject_)); }, true);
}

void ReportFiles::write(const std::vector<RoutineResult>& results, const Words& command) const {
    std::vector<Finding> findings;
    for (const RoutineResult& result : results) {
        findings.insert(findings.end(), result.run.findings.begin(), result.run.findings.end());
    }
    write_all([&] { return json_report(results, command); }, findings, [&] { return junit_report(results, command); },
              true);
}

} // namespace abide
