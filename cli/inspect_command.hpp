#pragma once

#include "report/inspection.hpp"

namespace abide {

struct InspectCommand {
    std::optional<Path> file;
    Declarations declarations;
    BuildOptions build;
    ProcessOptions process;
    std::optional<std::uint64_t> seed;
    InspectionView view;
    std::optional<Path> json;
};

void execute(const InspectCommand& command);

} // namespace abide
