#include "harness/choose_target.hpp"

#include "harness/assembly_source.hpp"
#include "harness/input_kind.hpp"
#include "loader/identify.hpp"
#include "loader/object_summary.hpp"

#include <algorithm>
#include <map>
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

std::vector<std::string_view> words_of(std::string_view line) {
    constexpr std::string_view separators = " \t,;:[]()";
    std::vector<std::string_view> words;
    for (std::size_t start = 0; (start = line.find_first_not_of(separators, start)) != std::string_view::npos;) {
        words.push_back(line.substr(start, line.find_first_of(separators, start) - start));
        start += words.back().size();
    }
    return words;
}

/// The words of C code, or of a macro's body.
std::set<std::string> names_in(std::string_view code) {
    constexpr std::string_view letters = "abcdefghijklmnopqrstuvwxyz0123456789_";
    std::set<std::string> names;
    for (std::size_t start = 0; (start = code.find_first_of(letters, start)) != std::string_view::npos;) {
        const std::string_view name = code.substr(start, code.find_first_not_of(letters, start) - start);
        names.emplace(name);
        start += name.size();
    }
    return names;
}

/// The file that a line names after `.include` or `#include`, if it lies beside the source.
std::optional<Path> included_by(std::string_view line, const Path& source) {
    const auto open = line.find('"');
    const auto close = line.find('"', open + 1);
    const std::string_view directive = trimmed(line.substr(0, open));
    if (close == std::string_view::npos || (directive != ".include" && directive != "#include")) {
        return std::nullopt;
    }
    const Path name = line.substr(open + 1, close - open - 1);
    const Path path = source.parent_path() / name;
    std::error_code absent;
    // A submission may name any file, and only those in its own folder are its to read.
    const bool is_below = name.is_relative() && std::ranges::count(name, Path("..")) == 0;
    return is_below && std::filesystem::is_regular_file(path, absent) ? std::optional(path) : std::nullopt;
}

/// What the assembly sources say outside conditionals, where portable code keeps both platforms' spellings.
/// A macro's body counts if the macro is used.
class Spellings {
public:
    void add(const Path& source) {
        if (!files_.insert(source.lexically_normal()).second) {
            return;
        }
        const std::string contents = read_text(source);
        const std::string code = replaced(code_of(contents), "\\\n", " ");
        int conditionals = 0;
        std::string* macro = nullptr;
        for (const std::string_view line : split_lines(code)) {
            const auto words = words_of(line);
            const std::string directive = replaced(std::string(trimmed(line)), " ", "");
            if (directive.starts_with("#if") || directive.starts_with(".if")) {
                ++conditionals;
            } else if (directive.starts_with("#endif") || directive.starts_with(".endif")) {
                --conditionals;
            } else if (conditionals > 0) {
                continue;
            } else if (directive.starts_with(".endm")) {
                macro = nullptr;
            } else if (directive.starts_with(".macro") && words.size() > 1) {
                macro = &macros_[std::string(words[1])];
            } else if (directive.starts_with("#define") && words.size() > 1) {
                macros_[std::string(words[1])] += std::string(line) + '\n';
            } else if (!directive.starts_with('#')) {
                (macro != nullptr ? *macro : used_) += std::string(line) + '\n';
            }
        }
        for (const std::string_view line : split_lines(contents)) {
            if (const auto included = included_by(line, source)) {
                add(*included);
            }
        }
    }

    /// `c_code` is that of the C sources and declarations.
    [[nodiscard]] bool are_apples(const std::string& c_code) {
        expand_macros();
        const bool has_other_entry =
            c_code.find(" main(") != std::string::npos || globals_.contains("main") || globals_.contains("_start");
        // Both ignore the number after svc. Linux takes the call's from x8.
        const bool traps_to_darwin = words_.contains("svc") && (words_.contains("x16") || words_.contains("w16")) &&
                                     !words_.contains("x8") && !words_.contains("w8");
        return traps_to_darwin || (globals_.contains("_main") && !has_other_entry) ||
               defines_only_with_underscores(names_in(c_code)) ||
               std::ranges::any_of(words_, [](const std::string& word) {
                   return word.ends_with("@page") || word.ends_with("@gotpage") || word.ends_with("@pageoff") ||
                          word == ".subsections_via_symbols" || word == ".build_version";
               });
    }

private:
    void expand_macros() {
        for (std::vector<std::string> waiting{used_}; !waiting.empty();) {
            const std::string code = std::move(waiting.back());
            waiting.pop_back();
            for (const std::string_view line : split_lines(code)) {
                add_line(words_of(line));
            }
            for (const std::string& name : names_in(code)) {
                if (auto macro = macros_.extract(name)) {
                    waiting.push_back(std::move(macro.mapped()));
                }
            }
        }
    }

    void add_line(std::span<const std::string_view> words) {
        for (auto word = words.begin(); word != words.end(); ++word) {
            words_.emplace(*word);
            if (*word == ".globl" || *word == ".global") {
                std::for_each(word + 1, words.end(), [&](std::string_view name) { globals_.emplace(name); });
            }
        }
    }

    /// Whether C wants `name` where the assembly has just `_name`, and nothing in the assembly is ELF's alone.
    [[nodiscard]] bool defines_only_with_underscores(const std::set<std::string>& c_names) const {
        const auto is_wanted = [&](const std::string& name) { return c_names.contains(name); };
        return std::ranges::none_of(globals_, is_wanted) && !globals_.contains("_start") && !words_.contains(".type") &&
               !words_.contains("lo12") && std::ranges::any_of(globals_, [&](const std::string& name) {
                   return name.starts_with('_') && name != "_main" && is_wanted(name.substr(1));
               });
    }

    std::set<Path> files_;
    std::string used_; ///< The lines outside macros.
    std::map<std::string, std::string> macros_;
    std::set<std::string> words_;
    std::set<std::string> globals_;
};

Target target_of_sources(std::span<const Path> inputs, std::string_view declarations) {
    Spellings spellings;
    std::string c_code = code_of(declarations);
    for (const Path& input : inputs) {
        if (is_assembly(kind_of(input))) {
            spellings.add(input);
        } else if (is_compiled(kind_of(input))) {
            c_code += code_of(read_text(input));
        }
    }
    return spellings.are_apples(c_code) ? Target::macos : Target::linux_os;
}

} // namespace

Target choose_target(std::span<const Path> inputs, std::optional<Target> chosen, std::string_view declarations) {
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
    return chosen ? *chosen : target_of_sources(inputs, declarations);
}

} // namespace abide
