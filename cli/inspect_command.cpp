#include "cli/inspect_command.hpp"

#include "cli/report_files.hpp"

#include <unistd.h>

#include <algorithm>

namespace abide {

void execute(const InspectCommand& command) {
    const bool json_is_shown = command.json == "-";
    ReportPaths{json_is_shown ? std::nullopt : command.json}.refuse_to_overwrite_inputs();
    const auto inspection =
        command.file ? std::make_unique<Inspection>(*command.file, command.process, command.seed) : nullptr;
    const std::string& function = command.view.function;
    if (inspection && !function.empty() && std::ranges::none_of(inspection->parts, [&](const Contents& each) {
            return std::ranges::count(each.symbols, function, &Contents::Name::name) +
                       std::ranges::count(each.symbols, '_' + function, &Contents::Name::name) !=
                   0;
        })) {
        throw Error(inspection->file.path(), "has no symbol " + function,
                    "list them with --show symbols; a C++ name is given mangled");
    }
    const std::vector<Placements> routines = place_on_both(command.declarations, command.build);
    const OutputFile output(STDOUT_FILENO, "standard output");
    const TextSink print = [&](std::string_view words) { output.write(words); };
    if (command.json) {
        return write_inspection_json(
            inspection.get(), routines, command.view,
            json_is_shown ? print : [&](std::string_view all) { replace_file(*command.json, all); });
    }
    if (inspection) {
        write_inspection(*inspection, command.view, print);
    }
    for (const Placements& routine : routines) {
        print((inspection || &routine != routines.data() ? "\n" : "") + placements_text(routine));
    }
}

} // namespace abide
