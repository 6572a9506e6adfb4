#include "harness/choose_target.hpp"

#include "harness/input_kind.hpp"
#include "loader/identify.hpp"
#include "loader/object_summary.hpp"

#include <algorithm>
#include <set>

namespace abide {
namespace {

std::optional<Target> target_of_binary(const Path& path) {
    if (is_build_input(path)) {
        const auto objects =
            kind_of(path) == InputKind::object ? summarize_objects(path) : std::vector<ObjectSummary>{};
        return objects.empty() ? std::nullopt : std::optional(objects.front().target);
    }
    return target_of({MappedFile(path).bytes(), path});
}

/// In lower case, without comments and strings.
std::string code_of(std::string_view source) {
    std::string code;
    while (!source.empty()) {
        std::size_t skipped = 0;
        if (source.starts_with("//")) {
            skipped = source.find('\n');
        } else if (source.starts_with("/*")) {
            skipped = std::min(source.find("*/", 2), source.size()) + 2;
        } else if (source.starts_with('"')) {
            for (skipped = 1; skipped < source.size() && source[skipped] != '"' && source[skipped] != '\n';) {
                skipped += source[skipped] == '\\' ? 2U : 1U;
            }
            skipped += source.substr(std::min(skipped, source.size())).starts_with('"') ? 1U : 0U;
        }
        code += skipped != 0 ? ' ' : static_cast<char>(std::tolower(static_cast<unsigned char>(source.front())));
        source.remove_prefix(std::clamp<std::size_t>(skipped, 1, source.size()));
    }
    return code;
}

std::vector<std::string_view> words_of(std::string_view line) {
    constexpr std::string_view separators = " \t,;:[]()";
    std::vector<std::string_view> words;
    for (std::size_t start = 0; (start = line.find_first_not_of(separators, start)) != std::string_view::npos;) {
        words.push_back(line.substr(start, line.find_first_of(separators, start) - start));
        start += words.back().size();
    }
    return words;
}

/// What the assembly sources say outside conditionals and macros, where portable code keeps both platforms' spellings.
class Spellings {
public:
    void add(const Path& source) {
        const std::string code = code_of(read_text(source));
        int depth = 0;
        for (const std::string_view line : split_lines(code)) {
            const auto words = words_of(line);
            const std::string directive = replaced(std::string(trimmed(line)), " ", "");
            if (directive.starts_with("#if") || directive.starts_with(".if") || directive.starts_with(".macro")) {
                ++depth;
            } else if (directive.starts_with("#endif") || directive.starts_with(".endif") ||
                       directive.starts_with(".endm")) {
                --depth;
            } else if (depth <= 0 && !directive.starts_with('#')) {
                add_line(words);
            }
        }
    }

    [[nodiscard]] bool are_apples(bool c_defines_main) const {
        const bool has_other_entry = c_defines_main || globals_.contains("main") || globals_.contains("_start");
        // Both ignore the number after svc. Linux takes the call's from x8.
        const bool traps_to_darwin = words_.contains("svc") && (words_.contains("x16") || words_.contains("w16")) &&
                                     !words_.contains("x8") && !words_.contains("w8");
        return traps_to_darwin || (globals_.contains("_main") && !has_other_entry) ||
               std::ranges::any_of(words_, [](const std::string& word) {
                   return word.ends_with("@page") || word.ends_with("@gotpage") || word.ends_with("@pageoff") ||
                          word == ".subsections_via_symbols" || word == ".build_version";
               });
    }

private:
    void add_line(std::span<const std::string_view> words) {
        for (auto word = words.begin(); word != words.end(); ++word) {
            words_.emplace(*word);
            if (*word == ".globl" || *word == ".global") {
                std::for_each(word + 1, words.end(), [&](std::string_view name) { globals_.emplace(name); });
            }
        }
    }

    std::set<std::string> words_;
    std::set<std::string> globals_;
};

Target target_of_sources(std::span<const Path> inputs) {
    Spellings spellings;
    bool c_defines_main = false;
    for (const Path& input : inputs) {
        if (is_assembly(kind_of(input))) {
            spellings.add(input);
        } else if (is_compiled(kind_of(input))) {
            c_defines_main = c_defines_main || code_of(read_text(input)).find(" main(") != std::string::npos;
        }
    }
    return spellings.are_apples(c_defines_main) ? Target::macos : Target::linux_os;
}

} // namespace

Target choose_target(std::span<const Path> inputs, std::optional<Target> chosen) {
    std::string reason = "--target";
    for (const Path& input : inputs) {
        const std::optional<Target> own = target_of_binary(input);
        if (own && chosen && own != chosen) {
            throw Error(input, text("is for {}, but {} is for {}", name_of(*own), reason, name_of(*chosen)),
                        text("build it for {}", name_of(*chosen)));
        }
        if (own && !chosen) {
            chosen = own;
            reason = input;
        }
    }
    return chosen ? *chosen : target_of_sources(inputs);
}

} // namespace abide
