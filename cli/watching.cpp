#include "cli/watching.hpp"

#include "report/text.hpp"
#include "report/traces.hpp"

namespace abide {
namespace {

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

} // namespace

Watch::Watch(const Watching& watching, const OutputFile& errors)
    : instruments(with_printing(watching, errors)), watching_(&watching), errors_(&errors) {}

Watchers Watch::attach_to(ProcessEvents& events, const std::string& first_stop) {
    instruments.attach_to(events, first_stop);
    Watchers watchers{.on_finding = [this](const Finding& finding) {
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

} // namespace abide
