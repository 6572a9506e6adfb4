#pragma once

#include "abi_checks/static/library_check.hpp"
#include "harness/routine/routine_result.hpp"
#include "support/file.hpp"
#include <functional>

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

    /// Keeps the files in folders whole meanwhile, since a test runner that times out kills abide outright.
    void write_so_far(const RunResult& result) const;
    void write(const RunResult& result) const;
    void write(const LibraryCheck& check) const;
    void write(const std::vector<RoutineResult>& results, const Words& command) const;

private:
    struct File {
        std::optional<OutputFile> output;
        bool is_new = false; ///< Made in a folder.
    };

    static void open_report(File& file, const std::optional<Path>& path, const Path& subject, std::string_view ending);
    void write_all(const std::function<std::string()>& json, std::span<const Finding> findings,
                   const std::function<std::string()>& junit, bool is_final) const;

    std::string subject_;
    File json_;
    File sarif_;
    File junit_;
};

} // namespace abide
