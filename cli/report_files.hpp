#pragma once

#include "harness/routine/routine_result.hpp"
#include "support/file.hpp"

namespace abide {

/// Each may be a folder, which then gets a new file.
struct ReportPaths {
    std::optional<Path> json;
    std::optional<Path> sarif;
    std::optional<Path> junit;

    [[nodiscard]] bool any() const { return json || sarif || junit; }
    /// `--json pow.s main.c` is an easy slip, and would destroy a source. Throws an Error.
    void refuse_to_overwrite_inputs() const;
};

/// The reports for machines. They are opened before the guest runs, which may change its folder or its user.
class ReportFiles {
public:
    /// New files in a folder are named after `subject`.
    ReportFiles(const ReportPaths& paths, const Path& subject);

    void write(const RunResult& result) const;
    void write(const std::vector<RoutineResult>& results, const Words& command) const;

private:
    std::optional<OutputFile> json_;
    std::optional<OutputFile> sarif_;
    std::optional<OutputFile> junit_;
};

} // namespace abide
