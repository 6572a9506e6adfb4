#include "report/merge.hpp"

#include "report/junit.hpp"
#include "report/sarif.hpp"
#include "report/stored_run.hpp"

#include <set>

namespace abide {
namespace {

/// The reports with that ending, and the JSON reports of the runs that left none, in order of name.
std::set<Path> reports_in(std::span<const Path> operands, const Path& output, const char* ending) {
    std::set<Path> files;
    for (const Path& operand : operands) {
        std::error_code failure;
        if (!std::filesystem::is_directory(operand, failure)) {
            files.insert(operand);
            continue;
        }
        const std::size_t before = files.size();
        for (const Path& file : std::filesystem::recursive_directory_iterator(operand, failure)) {
            std::error_code absent;
            const bool stands_in = file.extension() == ".json" && !exists(Path(file).replace_extension(ending), absent);
            if ((file.extension() == ending || stands_in) && !equivalent(file, output, absent)) {
                files.insert(file);
            }
        }
        if (failure || files.size() == before) {
            throw Error(operand, failure ? failure.message() : text("holds no .json or {} report", ending),
                        "name the folder that the runs were given with --json FOLDER/");
        }
    }
    return files;
}

} // namespace

bool holds_run_reports(const Path& operand) {
    std::error_code reported_later;
    return std::filesystem::is_directory(operand, reported_later) || operand.extension() == ".sarif" ||
           operand.extension() == ".xml" || is_stored_run(operand);
}

std::string merged_sarif(std::span<const Path> operands, const Path& output, std::string_view version) {
    SarifJoiner joiner(version);
    for (const Path& file : reports_in(operands, output, ".sarif")) {
        if (file.extension() == ".sarif") {
            joiner.add(read_text(file), file);
        } else {
            const RunResult run = read_stored_run(file).run;
            joiner.add(sarif_report(run.findings, run.program, version), file);
        }
    }
    return joiner.joined();
}

std::string merged_junit(std::span<const Path> operands, const Path& output) {
    std::vector<std::pair<Path, std::string>> reports;
    for (const Path& file : reports_in(operands, output, ".xml")) {
        if (file.extension() == ".xml") {
            reports.emplace_back(file, read_text(file));
        } else {
            const auto [run, routines] = read_stored_run(file);
            reports.emplace_back(file, routines.empty() ? junit_report(run) : junit_report(routines, {}));
        }
    }
    return joined_junit(reports);
}

} // namespace abide
