#include "harness/grade/lab_table.hpp"

#include <algorithm>
#include <cmath>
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

std::optional<std::string> LabTable::contents(std::string_view key, bool is_text) const {
    const toml::table* inner = (*table_)[key].as_table();
    if (inner == nullptr) {
        return string(key);
    }
    const std::vector<Path> paths = LabTable(*inner, *lab_, "file").files("file");
    if (paths.size() != 1) {
        refuse(key, "needs one file", R"(write { file = "path" })");
    }
    std::string raw(MappedFile(paths.front()).characters());
    const bool is_utf16 = raw.starts_with("\xff\xfe") || raw.starts_with("\xfe\xff");
    if (!is_text && !is_utf16 && raw.find('\0') != std::string::npos) {
        return raw;
    }
    const std::string cleaned = cleaned_text(raw, paths.front());
    return raw.ends_with('\n') || raw.ends_with('\r') || cleaned.empty() ? cleaned
                                                                         : cleaned.substr(0, cleaned.size() - 1);
}

LabValue LabTable::value_of(const toml::node& node, std::string_view key) const {
    if (const toml::array* list = node.as_array()) {
        LabValue value{LabValue::Kind::list};
        std::ranges::transform(*list, std::back_inserter(value.items),
                               [&](const toml::node& item) { return value_of(item, key); });
        return value;
    }
    if (const toml::table* table = node.as_table()) {
        return {.text = LabTable(*table, *lab_, "value").string("value").value_or("")};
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
    const toml::table* inner = (*table_)[key].as_table();
    if (inner == nullptr && has(key)) {
        refuse(key, "is not a table", text("write {} = {{ name = ... }}", key));
    }
    if (inner != nullptr) {
        for (const auto& [name, node] : *inner) {
            visit(LabTable(*inner, *lab_, ""), std::string(name.str()));
        }
    }
}

} // namespace abide
