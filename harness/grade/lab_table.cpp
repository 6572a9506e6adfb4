#include "harness/grade/lab_table.hpp"

#include <algorithm>
#include <cmath>
#include <ctime>
#include <re2/re2.h>
#include <sstream>

namespace abide {

LabTable::LabTable(const toml::table& table, Lab& lab, std::string_view keys) : table_(&table), lab_(&lab) {
    std::istringstream list{std::string(keys)};
    const Words known(std::istream_iterator<std::string>(list), {});
    for (const auto& [key, node] : table) {
        if (!known.empty() && std::ranges::count(known, key.str()) == 0) {
            const Words near = nearest_words(key.str(), known);
            refuse(key.str(), "is not a key here",
                   near.empty() ? "the keys here are " + join(known, ", ")
                                : text("did you mean {}?", join(near, " or ")));
        }
    }
}

std::string LabTable::place(std::string_view key) const {
    const toml::node* node = table_->get(key);
    return text("{}:{}", lab_->path, std::max((node != nullptr ? node : table_)->source().begin.line, 1U));
}

void LabTable::refuse(std::string_view key, const std::string& cause, const std::string& advice) const {
    throw Error(place(key), text("`{}` {}", key, cause), advice);
}

bool LabTable::flag(std::string_view key, bool by_default) const {
    if (has(key) && !(*table_)[key].is_boolean()) {
        refuse(key, "is not true or false", "write it without quotes");
    }
    return (*table_)[key].value_or(by_default);
}

std::optional<std::string> LabTable::string(std::string_view key) const {
    if (has(key) && !(*table_)[key].is_string()) {
        refuse(key, "is not a string", "put it in quotes");
    }
    return (*table_)[key].value<std::string>();
}

std::optional<double> LabTable::number(std::string_view key) const {
    const auto found = (*table_)[key].value<double>();
    if (has(key) && (!found || std::isnan(*found) || *found < 0 || *found > 1e9)) {
        refuse(key, "is not a number from 0 up", "write it without quotes or a sign");
    }
    return found;
}

std::optional<std::uint64_t> LabTable::whole(std::string_view key, std::uint64_t least, std::uint64_t most) const {
    const auto found = (*table_)[key].is_number() ? (*table_)[key].value<std::uint64_t>() : std::nullopt;
    if (has(key) && (!found || *found < least || *found > most)) {
        refuse(key, text("is not a whole number from {} to {}", least, most), "write it without quotes");
    }
    return found;
}

std::size_t LabTable::choice(std::string_view key, std::span<const std::string_view> names) const {
    const auto found = std::ranges::find(names, string(key).value_or(std::string(names.front())));
    if (found == names.end()) {
        refuse(key, "has a value that is not known", "write one of " + join(Words(names.begin(), names.end()), ", "));
    }
    return static_cast<std::size_t>(found - names.begin());
}

Words LabTable::strings(std::string_view key) const {
    const toml::array* list = (*table_)[key].as_array();
    if (list == nullptr) {
        const auto one = string(key);
        return one ? Words{*one} : Words{};
    }
    Words words;
    for (const toml::node& item : *list) {
        if (!item.is_string()) {
            refuse(key, "is not a list of strings", "put each in quotes");
        }
        words.emplace_back(item.value_or(""));
    }
    return words;
}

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
    const toml::table* found = (*table_)[key].as_table();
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
    const toml::table* found = (*table_)[key].as_table();
    if (found == nullptr) {
        return string(key);
    }
    const LabTable table(*found, *lab_, "file exact");
    std::string bytes = table.file_contents(false);
    if (const Path file = table.files("file").front();
        bytes.find('\r') == std::string::npos && MappedFile(file).characters().find('\r') != std::string_view::npos) {
        lab_->notes.push_back(text("{}: {} loses its carriage returns; to give it byte for byte, add exact = true",
                                   place(key), file.filename()));
    }
    return bytes;
}

std::optional<ExpectedText> LabTable::expected_text(std::string_view key, ExpectedText usual) const {
    const toml::table* found = (*table_)[key].as_table();
    if (found == nullptr) {
        usual.whole = string(key);
        return usual.whole ? std::optional(usual) : std::nullopt;
    }
    const LabTable table(*found, *lab_, "file equals contains regex ignore_case ignore_whitespace tolerance exact");
    if (table.has("file") && table.has("equals")) {
        refuse(key, "has both `file` and `equals`", "keep one");
    }
    const bool is_exact = table.flag("exact");
    ExpectedText expected{.whole = table.has("file") ? table.file_contents(key == "stdout" || key == "stderr")
                                                     : table.string("equals"),
                          .parts = table.strings("contains"),
                          .patterns = table.strings("regex"),
                          .ignores_case = table.flag("ignore_case", usual.ignores_case && !is_exact),
                          .ignores_whitespace = table.flag("ignore_whitespace", usual.ignores_whitespace && !is_exact),
                          .is_exact = is_exact,
                          .tolerance = table.number("tolerance")};
    expected.ignores_last_lines =
        table.has("file") && !is_exact && expected.whole.value_or("").find('\0') == std::string::npos;
    if (std::ranges::count(expected.parts + expected.patterns, "") != 0 ||
        (expected.is_open() && (table.has("contains") || table.has("regex")))) {
        refuse(key, "looks for nothing, and so would pass anything", "write what has to be there");
    }
    if (expected.tolerance && !expected.patterns.empty()) {
        refuse(key, "has a `tolerance`, which a `regex` cannot use", "use `contains`");
    }
    for (const std::string& pattern : expected.patterns) {
        if (const RE2 compiled(pattern, RE2::Quiet); !compiled.ok()) {
            table.refuse("regex", "cannot be read: " + compiled.error(),
                         R"(it has RE2's syntax; write it in 'single quotes', which keep a \)");
        }
    }
    return expected;
}

std::optional<Moment> LabTable::moment(std::string_view key) const {
    const auto found = (*table_)[key].value<toml::date_time>();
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
    if (const toml::table* table = node.as_table()) {
        const LabTable inner(*table, *lab_, "value list");
        if (!inner.has("list")) {
            return {.text = inner.string("value").value_or("")};
        }
        LabValue nodes = value_of(*table->get("list"), key);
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
    return has(key) ? std::optional(value_of(*table_->get(key), key)) : std::nullopt;
}

void LabTable::for_each(std::string_view key,
                        const std::function<void(const LabTable&, const std::string&)>& visit) const {
    if (const auto table = inner(key, "")) {
        for (const auto& [name, node] : *table->table_) {
            visit(*table, std::string(name.str()));
        }
    }
}

} // namespace abide
