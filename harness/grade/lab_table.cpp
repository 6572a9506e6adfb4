#include "harness/grade/lab_table.hpp"

#include <algorithm>
#include <ctime>
#include <re2/re2.h>

namespace abide {

std::vector<Path> LabTable::files(std::string_view key) const {
    std::vector<Path> paths;
    for (const std::string& name : strings(key)) {
        const Path path = (lab_->folder / name).lexically_normal();
        if (std::error_code absent; !std::filesystem::is_regular_file(path, absent)) {
            refuse(key, text("names {}, and there is no such file", name), "paths count from the lab file's folder");
        }
        lab_->used_files.insert(paths.emplace_back(path));
    }
    return paths;
}

std::optional<LabTable> LabTable::inner(std::string_view key, std::string_view keys) const {
    const toml::table* found = table()[key].as_table();
    if (found == nullptr && has(key)) {
        refuse(key, "is not a table", text("write {} = {{ name = ... }}", key));
    }
    return found != nullptr ? std::optional(LabTable(*found, *lab_, keys)) : std::nullopt;
}

/// For a table that has `file`. A file that may be binary is so if it holds a NUL byte.
std::string LabTable::file_contents(bool is_text) const {
    const std::vector<Path> paths = files("file");
    if (paths.size() != 1) {
        refuse("file", "has to name one file", R"(write { file = "path" })");
    }
    std::string raw(MappedFile(paths.front()).characters());
    const bool is_utf16 = raw.starts_with("\xff\xfe") || raw.starts_with("\xfe\xff");
    if (flag("exact") || (!is_text && !is_utf16 && raw.find('\0') != std::string::npos)) {
        return raw;
    }
    const std::string cleaned = cleaned_text(raw, paths.front());
    return raw.ends_with('\n') || raw.ends_with('\r') || cleaned.empty() ? cleaned
                                                                         : cleaned.substr(0, cleaned.size() - 1);
}

std::optional<std::string> LabTable::contents(std::string_view key) const {
    const toml::table* found = table()[key].as_table();
    if (found == nullptr) {
        return string(key);
    }
    const LabTable inside(*found, *lab_, "file exact");
    std::string bytes = inside.file_contents(false);
    if (const Path file = inside.files("file").front();
        bytes.find('\r') == std::string::npos && MappedFile(file).characters().find('\r') != std::string_view::npos) {
        lab_->notes.push_back(text("{}: {} loses its carriage returns; to give it byte for byte, add exact = true",
                                   place(key), file.filename()));
    }
    return bytes;
}

std::optional<ExpectedText> LabTable::expected_text(std::string_view key, ExpectedText usual) const {
    const toml::table* found = table()[key].as_table();
    if (found == nullptr) {
        usual.whole = string(key);
        return usual.whole ? std::optional(usual) : std::nullopt;
    }
    const LabTable inside(*found, *lab_, "file equals contains regex ignore_case ignore_whitespace tolerance exact");
    if (inside.has("file") && inside.has("equals")) {
        refuse(key, "has both `file` and `equals`", "keep one");
    }
    const bool is_exact = inside.flag("exact");
    ExpectedText expected{.whole = inside.has("file") ? inside.file_contents(key == "stdout" || key == "stderr")
                                                      : inside.string("equals"),
                          .parts = inside.strings("contains"),
                          .patterns = inside.strings("regex"),
                          .ignores_case = inside.flag("ignore_case", usual.ignores_case && !is_exact),
                          .ignores_whitespace = inside.flag("ignore_whitespace", usual.ignores_whitespace && !is_exact),
                          .is_exact = is_exact,
                          .tolerance = inside.number("tolerance")};
    expected.ignores_last_lines =
        inside.has("file") && !is_exact && expected.whole.value_or("").find('\0') == std::string::npos;
    if (std::ranges::count(expected.parts + expected.patterns, "") != 0 ||
        (expected.is_open() && (inside.has("contains") || inside.has("regex")))) {
        refuse(key, "looks for nothing, and so would pass anything", "write what has to be there");
    }
    if (expected.tolerance && !expected.patterns.empty()) {
        refuse(key, "has a `tolerance`, which a `regex` cannot use", "use `contains`");
    }
    for (const std::string& pattern : expected.patterns) {
        if (const RE2 compiled(pattern, RE2::Quiet); !compiled.ok()) {
            inside.refuse("regex", "cannot be read: " + compiled.error(),
                          R"(it has RE2's syntax; write it in 'single quotes', which keep a \)");
        }
    }
    return expected;
}

std::optional<Moment> LabTable::moment(std::string_view key) const {
    const auto found = table()[key].value<toml::date_time>();
    if (has(key) && !found) {
        refuse(key, "is not a date with a time", "write it without quotes, as in 2027-01-15T23:59:00-05:00");
    }
    if (!found) {
        return std::nullopt;
    }
    std::tm parts{.tm_sec = found->time.second,
                  .tm_min = found->time.minute,
                  .tm_hour = found->time.hour,
                  .tm_mday = found->date.day,
                  .tm_mon = found->date.month - 1,
                  .tm_year = found->date.year - 1900};
    const auto& offset = found->offset;
    return Moment{timegm(&parts), offset ? std::optional<std::int64_t>(60 * offset->minutes) : std::nullopt};
}

LabValue LabTable::value_of(const toml::node& node, std::string_view key) const {
    if (const toml::array* list = node.as_array()) {
        LabValue value{LabValue::Kind::list};
        std::ranges::transform(*list, std::back_inserter(value.items),
                               [&](const toml::node& item) { return value_of(item, key); });
        return value;
    }
    if (const toml::table* found = node.as_table()) {
        const LabTable inner(*found, *lab_, "value list");
        if (!inner.has("list")) {
            return {.text = inner.string("value").value_or("")};
        }
        LabValue nodes = value_of(*found->get("list"), key);
        if (nodes.kind != LabValue::Kind::list) {
            inner.refuse("list", "is not a list", "put the nodes' values in [ ]");
        }
        nodes.kind = LabValue::Kind::linked_list;
        return nodes;
    }
    if (node.is_string()) {
        return {LabValue::Kind::string, node.value_or("")};
    }
    if (node.is_integer() || node.is_boolean()) {
        return {.text = node.is_boolean() ? text("{}", node.value_or(false))
                                          : std::to_string(node.value_or(std::int64_t{0}))};
    }
    if (!node.is_floating_point()) {
        refuse(key, "holds a date or a time", "put it in quotes");
    }
    return {.text = text("{:#}", node.value_or(0.0))};
}

std::optional<LabValue> LabTable::value(std::string_view key) const {
    return has(key) ? std::optional(value_of(*table().get(key), key)) : std::nullopt;
}

void LabTable::for_each(std::string_view key,
                        const std::function<void(const LabTable&, const std::string&)>& visit) const {
    if (const auto inside = inner(key, "")) {
        for (const auto& [name, node] : inside->table()) {
            visit(*inside, std::string(name.str()));
        }
    }
}

} // namespace abide
