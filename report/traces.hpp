#pragma once

#include "abi_checks/finding.hpp"
#include "harness/instruments/steps.hpp"

namespace abide {

std::string trace_text(const TraceEvent& event);

/// Makes the lines of a trace of instructions.
class StepPrinter {
public:
    std::string operator()(const StepEvent& event);

private:
    std::string last_place_;
    ThreadNumber last_thread_ = 0;
};

std::string statistics_text(const Statistics& statistics);
std::string statistics_text(const EngineStatistics& statistics);

} // namespace abide
