#include "harness/routine/description.hpp"

#include "support/format.hpp"

#include <algorithm>

namespace abide {
namespace {

using Captures = std::vector<std::pair<std::string, std::string>>;

bool is_letter_or_digit(char letter) {
    return std::isalnum(static_cast<unsigned char>(letter)) != 0;
}

/// Each wildcard takes as little as it can.
bool match_pattern(std::string_view pattern, std::string_view name, Captures& captures) {
    const std::size_t wildcard = std::min(pattern.find_first_of("*{"), pattern.size());
    if (!name.starts_with(pattern.substr(0, wildcard))) {
        return false;
    }
    pattern.remove_prefix(wildcard);
    name.remove_prefix(wildcard);
    if (pattern.empty()) {
        return name.empty();
    }
    const bool is_star = pattern.starts_with('*');
    const std::size_t end = is_star ? 1 : std::min(pattern.find('}'), pattern.size() - 1) + 1;
    const auto longest = static_cast<std::size_t>(
        (is_star ? name.end() : std::ranges::find_if_not(name, is_letter_or_digit)) - name.begin());
    for (std::size_t size = is_star ? 0 : 1; size <= longest; ++size) {
        if (match_pattern(pattern.substr(end), name.substr(size), captures)) {
            captures.emplace(captures.begin(), is_star ? "{*}" : pattern.substr(0, end), name.substr(0, size));
            return true;
        }
    }
    return false;
}

SpecEntry with_captures(SpecEntry entry, const Captures& captures) {
    WordPlaces& places = entry.description.places;
    const auto fill = [&](std::string& word) {
        const auto place = places.find(word);
        for (const auto& [mark, part] : captures) {
            word = replaced(std::move(word), mark, part);
        }
        if (place != places.end()) {
            places.emplace(word, place->second);
        }
    };
    std::ranges::for_each(entry.description.arguments, fill);
    fill(entry.description.setup);
    fill(entry.prototype);
    if (entry.references) {
        std::ranges::for_each(*entry.references, fill);
    }
    return entry;
}

} // namespace

void RoutineDescription::override_with(const RoutineDescription& other) {
    arguments = arguments + other.arguments;
    secrets = secrets + other.secrets;
    setup = other.setup.empty() ? setup : other.setup;
    tolerance = other.tolerance ? other.tolerance : tolerance;
    read_block = other.read_block ? other.read_block : read_block;
    runs = other.runs ? other.runs : runs;
    for (const auto& [word, place] : other.places) {
        places[word] = place;
    }
}

std::optional<SpecEntry> entry_for(const SpecEntry& entry, std::string_view name) {
    for (const std::string& pattern : entry.patterns) {
        if (Captures captures; match_pattern(pattern, name, captures)) {
            return with_captures(entry, captures);
        }
    }
    return std::nullopt;
}

Words symbols_named_in(const Words& words) {
    Words names;
    for (const std::string& word : words) {
        for (auto mark = std::ranges::find(word, '&'); mark != word.end();
             mark = std::find(mark + 1, word.end(), '&')) {
            names.emplace_back(mark + 1, std::find_if_not(mark + 1, word.end(), [](char letter) {
                                   return is_letter_or_digit(letter) || letter == '_' || letter == '.';
                               }));
        }
    }
    std::erase(names, "");
    return names;
}

} // namespace abide
