#include "harness/library/spec_file.hpp"

#include "harness/allow_list.hpp"
#include "harness/toml/toml_table.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <bit>
#include <sstream>

namespace abide {
namespace {

constexpr std::string_view description_keys = "args secret setup runs tolerance read_block";

/// `*` and `?` may stand in any part of the path.
std::vector<Path> files_matching(const Path& folder, const Path& pattern) {
    std::vector<Path> found{folder};
    for (const Path& part : pattern) {
        std::vector<Path> longer;
        for (const Path& start : found) {
            std::error_code absent;
            if (part.native().find_first_of("*?") == std::string::npos) {
                longer.push_back(start / part);
                continue;
            }
            for (const auto& entry : std::filesystem::directory_iterator(start.empty() ? "." : start, absent)) {
                if (fnmatch(part.c_str(), entry.path().filename().c_str(), FNM_PERIOD) == 0) {
                    longer.push_back(start / entry.path().filename());
                }
            }
        }
        found = std::move(longer);
    }
    std::ranges::sort(found);
    return found;
}

/// Each exists, and is a folder if `are_folders`.
std::vector<Path> paths_at(const TomlTable& table, std::string_view key, const Path& folder, bool are_folders = false) {
    std::vector<Path> paths;
    for (const std::string& name : table.strings(key)) {
        std::vector<Path> found = files_matching(folder, name);
        std::erase_if(found, [&](const Path& path) {
            std::error_code absent;
            return !(are_folders ? std::filesystem::is_directory(path, absent)
                                 : std::filesystem::is_regular_file(path, absent));
        });
        if (found.empty()) {
            table.refuse(key, text("names {}, and there is no such {}", name, are_folders ? "folder" : "file"),
                         "paths count from the spec file's folder");
        }
        std::ranges::copy_if(found, std::back_inserter(paths),
                             [&](const Path& path) { return std::ranges::count(paths, path) == 0; });
    }
    return paths;
}

/// A list has one flag in each string. A single string is split at its spaces.
Words flags_at(const TomlTable& table, std::string_view key) {
    if (table.table()[key].is_array()) {
        return table.strings(key);
    }
    std::istringstream line(table.string(key).value_or(""));
    return {std::istream_iterator<std::string>(line), {}};
}

Words words_with_places(const TomlTable& table, std::string_view key, WordPlaces& places) {
    if (table.table()[key].is_table()) {
        table.refuse(key, "is not a list of strings", R"(write it as ["n=1..64", "src=in[n]"])");
    }
    Words words = table.strings(key);
    const toml::array* list = table.table()[key].as_array();
    for (std::size_t index = 0; index < words.size(); ++index) {
        places[words[index]] = list != nullptr ? table.place((*list)[index]) : table.place(key);
    }
    return words;
}

RoutineDescription read_description(const TomlTable& table) {
    RoutineDescription description{.setup = table.string("setup").value_or(""),
                                   .tolerance = table.number("tolerance"),
                                   .read_block = table.whole("read_block", 1, page_size),
                                   .runs = table.whole("runs", 1, std::uint64_t{1} << 50)};
    description.arguments = words_with_places(table, "args", description.places);
    description.secrets = words_with_places(table, "secret", description.places);
    words_with_places(table, "setup", description.places);
    if (!std::has_single_bit(description.read_block.value_or(1))) {
        table.refuse("read_block", "is not a power of two", "write 16 for a routine that reads aligned vectors");
    }
    return description;
}

SpecEntry read_entry(const toml::table& node, const Path& path) {
    const TomlTable table(node, path, text("name reference proto skip {}", description_keys));
    SpecEntry entry{.place = table.place("name"),
                    .patterns = table.strings("name"),
                    .prototype = table.string("proto").value_or(""),
                    .skip = table.string("skip").value_or(""),
                    .description = read_description(table)};
    if (entry.patterns.empty()) {
        table.refuse("name", "is missing", R"(write name = "add_neon", or a pattern such as "sad_{w}x{h}_neon")");
    }
    if (table.has("skip") && entry.skip.empty()) {
        table.refuse("skip", "gives no reason", "say why the routine is not tested");
    }
    if (node["reference"].is_boolean()) {
        entry.references = table.flag("reference") ? std::nullopt : std::optional(Words{});
    } else if (table.has("reference")) {
        entry.references = table.strings("reference");
    }
    return entry;
}

void read_build_options(const TomlTable& top, const Path& folder, RunOptions& run) {
    BuildOptions& build = run.build;
    build.inputs = paths_at(top, "sources", folder);
    if (build.inputs.empty()) {
        top.refuse("sources", "is missing", R"(write sources = ["filter.S", "libdsp.a"])");
    }
    std::ranges::copy(paths_at(top, "headers", folder), std::back_inserter(run.declarations.headers));
    Words flags = flags_at(top, "cflags");
    for (const Path& each : paths_at(top, "include", folder, true)) {
        flags = flags + Words{"-I", each};
    }
    for (const std::string& macro : top.strings("define")) {
        flags = flags + Words{"-D", macro};
    }
    build.compile_flags = flags + build.compile_flags;
    build.link_flags = flags_at(top, "ldflags") + build.link_flags;
    if (top.has("target") && !build.target) {
        build.target = top.choice("target", std::to_array<std::string_view>({"linux", "macos"})) == 0 ? Target::linux_os
                                                                                                      : Target::macos;
    }
    for (const std::string& entry : top.strings("allow")) {
        run.policy.allowances.push_back(parse_allowance(entry, top.place("allow")));
    }
}

} // namespace

void read_spec_file(RoutineOptions& options) {
    const std::vector<Path> inputs = options.run.build.inputs;
    const auto found = std::ranges::find(inputs, ".toml", &Path::extension);
    if (found == inputs.end()) {
        return;
    }
    const Path& path = *found;
    if (inputs.size() > 1) {
        throw Error(path, "a spec file stands alone on the command line", "list the other files under `sources` in it");
    }
    const toml::table document = parse_toml(path, "spec file");
    // A later version may have keys that this one does not know.
    if (const TomlTable any(document, path, ""); any.whole("version", 1, 1'000'000) != 1) {
        any.refuse("version", any.has("version") ? "is that of a later release of abide" : "is missing",
                   any.has("version") ? "update abide" : "begin the file with version = 1");
    }
    const TomlTable top(document, path,
                        text("version sources headers references include define cflags ldflags target allow routine {}",
                             description_keys));
    read_build_options(top, path.parent_path(), options.run);
    Spec spec{path, paths_at(top, "references", path.parent_path()), read_description(top)};
    if (const toml::array* entries = document["routine"].as_array();
        entries != nullptr && entries->is_array_of_tables()) {
        std::ranges::transform(*entries, std::back_inserter(spec.entries),
                               [&](const toml::node& node) { return read_entry(*node.as_table(), path); });
    } else if (top.has("routine")) {
        top.refuse("routine", "is not a list of tables", "begin each with [[routine]], in double brackets");
    }
    for (const SpecEntry& entry : spec.entries) {
        if (!entry.references.value_or(Words{}).empty() && spec.references.empty() && !options.reference) {
            throw Error(entry.place, "names a reference, and there are no `references`",
                        "list the files that define them");
        }
    }
    options.spec = std::move(spec);
}

} // namespace abide
