#include "cli/watching.hpp"

#include "cli/report_files.hpp"
#include "report/lcov.hpp"
#include "report/replay_page.hpp"
#include "report/text.hpp"
#include "report/traces.hpp"

#include <unistd.h>

namespace abide {
namespace {

constexpr std::size_t most_replayed_steps = 100'000;

InstrumentOptions with_printing(const Watching& watching, const OutputFile& errors) {
    InstrumentOptions options = watching.instruments;
    options.on_listening = [&](const std::string& place) {
        errors.try_write(harmless(text("abide: waiting for a debugger at {}\n", place)));
    };
    if (watching.traces_instructions) {
        options.on_step = [&, print = StepPrinter()](const StepEvent& event) mutable { errors.write(print(event)); };
    }
    return options;
}

/// Absolute, since the guest may change its folder.
std::optional<Path> writable_path(const std::optional<Path>& path, std::string_view example) {
    if (!path) {
        return std::nullopt;
    }
    ReportPaths{path}.refuse_to_overwrite_inputs();
    Path absolute = std::filesystem::absolute(*path);
    if (std::filesystem::is_directory(*path) || path->extension() == ".toml" ||
        access(absolute.parent_path().c_str(), W_OK) != 0) {
        throw Error(*path, "cannot be written",
                    text("name a file in a folder that you can write to, as in {}", example));
    }
    return absolute;
}

} // namespace

Watch::Watch(const Watching& watching, const OutputFile& errors)
    : instruments(with_printing(watching, errors)), watching_(&watching), errors_(&errors),
      recorder_(most_replayed_steps) {
    replay_path_ = writable_path(watching.replay, "--replay run.html");
    lcov_path_ = writable_path(watching.lcov, "--lcov coverage.info");
}

Watchers Watch::attach_to(ProcessEvents& events, const std::string& first_stop) {
    instruments.attach_to(events, first_stop);
    if (replay_path_) {
        recorder_.attach_to(events);
    }
    Watchers watchers{.on_finding = [this](const Finding& finding) {
        recorder_.note(finding);
        if (watching_->instruments.debugs() && finding.severity == Severity::error) {
            instruments.show_in_debugger(finding_text(finding, {}));
        }
    }};
    if (watching_->traces_calls) {
        watchers.on_trace = [this](const TraceEvent& event) {
            instruments.finish_step();
            errors_->write(trace_text(event));
        };
    }
    if (watching_->traces_system_calls) {
        events.on_system_call = [this](const std::string& line) { errors_->try_write(line); };
    }
    return watchers;
}

void Watch::finish() {
    instruments.wait_for_debugger();
    if (watching_->instruments.counts) {
        errors_->try_write(statistics_text(instruments.statistics()));
    }
}

void Watch::write_replay(std::string title, const RunResult& result) {
    if (replay_path_) {
        replace_file(*replay_path_, replay_page(recorder_.finish(std::move(title), result)));
    }
}

void Watch::write_lcov(std::span<const RoutineCoverage> routines) const {
    if (lcov_path_) {
        replace_file(*lcov_path_, lcov_report(routines));
    }
}

} // namespace abide
