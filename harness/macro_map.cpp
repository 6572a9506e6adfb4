#include "harness/macro_map.hpp"

#include "harness/assembly_source.hpp"
#include "harness/choose_target.hpp"
#include "loader/contents.hpp"
#include "support/temporary_folder.hpp"

#include <algorithm>
#include <iomanip>
#include <sstream>

namespace abide {
namespace {

constexpr std::string_view label_prefix = "abide_line_";

/// Writes the copy of a source.
class LabelledCopy {
public:
    LabelledCopy(std::vector<Path> include_folders, Path start_folder)
        : include_folders_(std::move(include_folders)), start_folder_(std::move(start_folder)) {}

    /// `contents` may hold a preprocessor's line markers.
    void add(std::string_view contents, Path file, unsigned depth = 0) {
        constexpr unsigned deepest = 20;
        std::uint32_t number = 1;
        for (const std::string_view line : split_lines(contents)) {
            std::istringstream marker{std::string(line.starts_with("# ") ? line.substr(2) : "")};
            std::string named;
            if (std::uint32_t next = 0; marker >> next >> std::quoted(named)) {
                number = next;
                file = named;
                continue;
            }
            std::istringstream statement(replaced(code_of(line), ",", " "));
            std::string first;
            statement >> first;
            if (!first.empty()) {
                add_label(file, number);
            }
            ++number;
            if (const auto included = first == ".include" && depth < deepest ? find_included(line) : std::nullopt) {
                add(read_text(*included), *included, depth + 1);
                continue;
            }
            source.append(line) += '\n';
            follow_definitions(first, line);
        }
    }

    std::string source = text(".macro abide_label abide_id\n{}\\abide_id\\()_\\@:\n.endm\n", label_prefix);
    /// By the number in a label. `macro` is empty outside all macros.
    std::vector<MacroLine> lines;
    bool has_macros = false;

private:
    void add_label(const Path& file, std::uint32_t number) {
        const Path whole = (start_folder_ / file).lexically_normal();
        const bool is_named_from_here = (start_folder_ / file).native().starts_with((start_folder_ / "").native());
        source += text("abide_label {}\n", lines.size());
        lines.push_back({open_macros_.empty() ? "" : open_macros_.back(),
                         is_named_from_here ? whole.lexically_relative(start_folder_) : whole, whole, number});
    }

    void follow_definitions(std::string_view directive, std::string_view line) {
        if (directive == ".macro") {
            std::istringstream words(replaced(std::string(line), ",", " "));
            std::string name;
            words >> name >> name;
            open_macros_.push_back(name);
            has_macros = true;
        } else if ((directive == ".endm" || directive == ".endmacro") && !open_macros_.empty()) {
            open_macros_.pop_back();
        }
    }

    [[nodiscard]] std::optional<Path> find_included(std::string_view line) const {
        std::istringstream words{std::string(line.substr(std::min(line.find('"'), line.size())))};
        std::string name;
        words >> std::quoted(name);
        for (const Path& folder : include_folders_) {
            if (std::error_code absent; std::filesystem::is_regular_file(folder / name, absent)) {
                return folder / name;
            }
        }
        return std::nullopt;
    }

    std::vector<Path> include_folders_;
    Path start_folder_;
    Words open_macros_;
};

std::vector<Path> include_folders_for(const Path& source, const Words& flags) {
    std::vector<Path> folders{""};
    for (auto flag = flags.begin(); flag != flags.end(); ++flag) {
        if (flag->starts_with("-I")) {
            folders.emplace_back(*flag == "-I" && flag + 1 != flags.end() ? flag[1] : flag->substr(2));
        }
    }
    folders.push_back(source.parent_path());
    return folders;
}

} // namespace

void MacroMap::read_sources() {
    if (std::exchange(has_read_sources_, true)) {
        return;
    }
    try {
        std::vector<Path> sources;
        std::ranges::copy_if(build_.inputs, std::back_inserter(sources), [](const Path& input) {
            const std::string code =
                kind_of(input) <= InputKind::preprocessed_assembly ? code_of(read_text(input)) : "";
            return code.find(".macro") != std::string::npos || code.find("include") != std::string::npos;
        });
        if (sources.empty() || build_.uses_m4) {
            return;
        }
        const TemporaryFolder folder;
        const Target target = choose_target(build_.inputs, build_.target);
        const Toolchain toolchain = find_toolchain(target, build_.compiler, folder.path());
        for (const Path& source : sources) {
            read_source(source, target, toolchain, folder.path());
        }
    } catch (const Error&) {
        return; // A report then shows only the invoking lines.
    }
}

void MacroMap::read_source(const Path& source, Target target, const Toolchain& toolchain, const Path& folder) {
    const Words command = toolchain.driver + build_.compile_flags + Words{"-w", "-I", Path(".") / source.parent_path()};
    const bool is_preprocessed = kind_of(source) == InputKind::preprocessed_assembly || target == Target::macos;
    LabelledCopy copy(include_folders_for(source, build_.compile_flags), start_folder_);
    copy.add(is_preprocessed ? run_command(command + Words{"-E", "-x", "assembler-with-cpp", Path(".") / source}).output
                             : read_text(source),
             source);
    OutputFile(folder / "copy.s").write(copy.source);
    if (!copy.has_macros ||
        run_command(command + Words{"-c", "-o", folder / "copy.o", "-x", "assembler", folder / "copy.s"}).status != 0) {
        return;
    }
    const MappedFile object(folder / "copy.o");
    const Contents contents =
        (target == Target::macos ? macho_contents : elf_contents)({object.bytes(), object.path()});
    Expansions& expansions = sources_.emplace_back();
    std::map<std::uint64_t, std::pair<std::size_t, Offset>> labels; // In the order of their expansion.
    for (const Contents::Name& symbol : contents.symbols) {
        const Offset offset{symbol.section.value_or(0), symbol.address.value};
        std::istringstream numbers(symbol.name.starts_with(label_prefix)
                                       ? replaced(std::string(symbol.name.substr(label_prefix.size())), "_", " ")
                                       : "");
        std::size_t line = 0;
        if (std::uint64_t order = 0; numbers >> line >> order && line < copy.lines.size()) {
            labels[order] = {line, offset};
        } else if (symbol.section) {
            expansions.symbols.emplace(
                symbol.name.substr(target == Target::macos && symbol.name.starts_with('_') ? 1 : 0), offset);
        }
    }
    // A line of a macro that is already being expanded ends the expansions inside it. Any other begins one.
    MacroLines open;
    for (const auto& [order, label] : labels) {
        const MacroLine& line = copy.lines[label.first];
        open.erase(std::ranges::find(open, line.macro, &MacroLine::macro), open.end());
        open.push_back(line);
        expansions.lines[label.second] = {open.rbegin(), open.rend() - 1};
        if (std::ranges::count(expansions.files, line.source_path) == 0) {
            expansions.files.push_back(line.source_path);
        }
    }
}

MacroLines MacroMap::lines_at(const Location& location) {
    if (location.line == 0) {
        return {};
    }
    read_sources();
    for (const Expansions& source : sources_) {
        const auto symbol = source.symbols.find(location.function);
        if (symbol == source.symbols.end() ||
            std::ranges::count(source.files, location.source_path.lexically_normal()) == 0) {
            continue;
        }
        const auto after = source.lines.upper_bound({symbol->second.first, symbol->second.second + location.offset});
        return after != source.lines.begin() ? std::prev(after)->second : MacroLines{};
    }
    return {};
}

void MacroMap::add_lines_to(Story& story) {
    story.macro_lines = lines_at(story.location);
}

void MacroMap::add_lines_to(RunResult& result) {
    for (Finding& finding : result.findings) {
        add_lines_to(finding.story);
    }
    if (result.last_moment) {
        add_lines_to(*result.last_moment);
    }
}

void MacroMap::add_lines_to(RoutineCoverage& coverage) {
    for (CoveredInstruction& instruction : coverage.instructions) {
        instruction.macro_lines = lines_at(instruction.location);
    }
}

} // namespace abide
