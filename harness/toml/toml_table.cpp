#include "harness/toml/toml_table.hpp"

#include "support/error.hpp"

#include <algorithm>
#include <cmath>
#include <sstream>

namespace abide {

toml::table parse_toml(const Path& path, std::string_view kind) {
    constexpr int most_dots = 10'000; // The parser recurses once for each part of a dotted key.
    const std::string source = read_text(path);
    const auto lines = split_lines(source);
    for (std::size_t index = 0; index < lines.size(); ++index) {
        if (std::ranges::count(lines[index], '.') > most_dots) {
            throw Error(text("{}:{}", path, index + 1), "has more than 10,000 dots in one line",
                        "put long texts in files");
        }
    }
    try {
        return toml::parse(source);
    } catch (const toml::parse_error& error) {
        throw Error(text("{}:{}", path, error.source().begin.line), std::string(error.description()),
                    text("a {} is TOML, in UTF-8, with straight quotes", kind));
    }
}

TomlTable::TomlTable(const toml::table& table, Path file, std::string_view keys)
    : table_(&table), file_(std::move(file)) {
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

std::string TomlTable::place(std::string_view key) const {
    const toml::node* node = table_->get(key);
    return place(node != nullptr ? *node : *table_);
}

std::string TomlTable::place(const toml::node& node) const {
    return text("{}:{}", file_, std::max(node.source().begin.line, 1U));
}

void TomlTable::refuse(std::string_view key, const std::string& cause, const std::string& advice) const {
    throw Error(place(key), text("`{}` {}", key, cause), advice);
}

bool TomlTable::flag(std::string_view key, bool by_default) const {
    if (has(key) && !(*table_)[key].is_boolean()) {
        refuse(key, "is not true or false", "write it without quotes");
    }
    return (*table_)[key].value_or(by_default);
}

std::optional<std::string> TomlTable::string(std::string_view key) const {
    if (has(key) && !(*table_)[key].is_string()) {
        refuse(key, "is not a string", "put it in quotes");
    }
    return (*table_)[key].value<std::string>();
}

std::optional<double> TomlTable::number(std::string_view key) const {
    const auto found = (*table_)[key].value<double>();
    if (has(key) && (!found || std::isnan(*found) || *found < 0 || *found > 1e9)) {
        refuse(key, "is not a number from 0 up", "write it without quotes or a sign");
    }
    return found;
}

std::optional<std::uint64_t> TomlTable::whole(std::string_view key, std::uint64_t least, std::uint64_t most) const {
    const auto found = (*table_)[key].is_number() ? (*table_)[key].value<std::uint64_t>() : std::nullopt;
    if (has(key) && (!found || *found < least || *found > most)) {
        refuse(key, text("is not a whole number from {} to {}", least, most), "write it without quotes");
    }
    return found;
}

std::size_t TomlTable::choice(std::string_view key, std::span<const std::string_view> names) const {
    const auto found = std::ranges::find(names, string(key).value_or(std::string(names.front())));
    if (found == names.end()) {
        refuse(key, "has a value that is not known", "write one of " + join(Words(names.begin(), names.end()), ", "));
    }
    return static_cast<std::size_t>(found - names.begin());
}

Words TomlTable::strings(std::string_view key) const {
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

} // namespace abide
