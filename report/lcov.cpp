#include "report/lcov.hpp"

#include "report/style.hpp"
#include "support/format.hpp"

#include <algorithm>
#include <map>
#include <set>

namespace abide {
namespace {

struct FileCoverage {
    std::map<std::string, std::pair<std::uint32_t, bool>> routines; ///< Each with its line, and whether it was entered.
    /// For each line, its instructions that were reached. Routines may share a helper, so they go by address.
    std::map<std::uint32_t, std::set<Address>> lines;
};

std::string lcov_record(const Path& path, const FileCoverage& file) {
    std::string record = text("TN:\nSF:{}\n", path);
    for (const auto& [name, routine] : file.routines) {
        record += text("FN:{},{}\n", routine.first, name);
    }
    for (const auto& [name, routine] : file.routines) {
        record += text("FNDA:{},{}\n", routine.second ? 1 : 0, name);
    }
    record += text("FNF:{}\nFNH:{}\n", file.routines.size(),
                   std::ranges::count_if(file.routines, [](const auto& each) { return each.second.second; }));
    for (const auto& [line, reached] : file.lines) {
        record += text("DA:{},{}\n", line, reached.size());
    }
    return record + text("LF:{}\nLH:{}\nend_of_record\n", file.lines.size(),
                         std::ranges::count_if(file.lines, [](const auto& each) { return !each.second.empty(); }));
}

} // namespace

std::string lcov_report(std::span<const RoutineCoverage> routines) {
    std::map<Path, FileCoverage> files;
    for (const RoutineCoverage& routine : routines) {
        for (const auto& [location, was_reached, macro_lines] : routine.instructions) {
            if (location.line == 0) {
                continue;
            }
            MacroLines lines = macro_lines;
            lines.push_back({.source_path = location.source_path.lexically_normal(), .line = location.line});
            for (const MacroLine& line : lines) {
                std::set<Address>& reached = files[line.source_path].lines[line.line];
                if (was_reached) {
                    reached.insert(location.address);
                }
            }
            if (location.address == routine.entry) {
                auto& [line, was_entered] = files[lines.back().source_path].routines[routine.name];
                line = location.line;
                was_entered = was_entered || was_reached;
            }
        }
    }
    std::string report;
    for (const auto& [path, file] : files) {
        report += lcov_record(path, file);
    }
    return report;
}

std::string never_entered_text(std::span<const RoutineCoverage> routines) {
    constexpr std::size_t most = 20;
    std::vector<std::string> names;
    for (const RoutineCoverage& routine : routines) {
        if (!routine.was_entered) {
            names.push_back(routine.name);
        }
    }
    const std::size_t count = names.size();
    if (count > most + 1) {
        names.resize(most);
        names.push_back(text("{} more", count - most));
    }
    return count == 0 ? ""
                      : harmless(text("abide: never entered, of {} in assembly: {}\n",
                                      counted(routines.size(), "routine"), prose_list(names)));
}

} // namespace abide
