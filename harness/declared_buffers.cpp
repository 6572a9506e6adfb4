#include "harness/declared_buffers.hpp"

#include "support/file.hpp"
#include "support/format.hpp"

#include <algorithm>
#include <charconv>
#include <map>

namespace abide {
namespace {

struct CToken {
    std::string_view spelling;
    int depth = 0; ///< The brackets around it. A bracket does not count itself.
};
using CTokens = std::span<const CToken>;

std::size_t length_of_token(std::string_view rest) {
    const auto is_in_word = [](char letter) {
        return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_';
    };
    if (is_in_word(rest.front())) {
        return static_cast<std::size_t>(std::ranges::find_if_not(rest, is_in_word) - rest.begin());
    }
    std::size_t length = 1;
    if (rest.front() == '"' || rest.front() == '\'') {
        while (length < rest.size() && rest[length] != rest.front()) {
            length += rest[length] == '\\' ? 2U : 1U;
        }
        ++length;
    }
    return std::min(length, rest.size());
}

std::vector<CToken> tokens_of_c(std::string_view source) {
    std::vector<CToken> tokens;
    int depth = 0;
    for (std::string_view line : split_lines(source)) {
        for (line = line.starts_with('#') ? "" : trimmed(line); !line.empty(); line = trimmed(line)) {
            const std::string_view token = line.substr(0, length_of_token(line));
            depth -= token == ")" || token == "]" || token == "}" ? 1 : 0;
            tokens.push_back({token, depth});
            depth += token == "(" || token == "[" || token == "{" ? 1 : 0;
            line.remove_prefix(token.size());
        }
    }
    return tokens;
}

/// The size of the list if there is none.
std::size_t find_token(CTokens tokens, std::string_view spelling, int depth) {
    return static_cast<std::size_t>(
        std::ranges::find_if(tokens,
                             [&](const CToken& each) { return each.depth == depth && each.spelling == spelling; }) -
        tokens.begin());
}

/// What stands between the bracket that the tokens begin with and its partner.
CTokens inside_brackets(CTokens tokens) {
    const auto end = std::find_if(tokens.begin() + 1, tokens.end(),
                                  [&](const CToken& each) { return each.depth <= tokens.front().depth; });
    return {tokens.begin() + 1, end};
}

std::vector<CTokens> split_at_commas(CTokens tokens) {
    std::vector<CTokens> parts;
    while (!tokens.empty()) {
        const std::size_t comma = find_token(tokens, ",", tokens.front().depth);
        parts.push_back(tokens.first(comma));
        tokens = tokens.subspan(std::min(comma + 1, tokens.size()));
    }
    return parts;
}

/// In the words of an Expression, if it can say it. Empty for `[]`.
std::string bound_text(CTokens bound) {
    std::string words;
    for (const CToken& token : bound) {
        std::string_view word = token.spelling;
        if (std::isdigit(static_cast<unsigned char>(word.front())) != 0) {
            word = word.substr(0, word.find_last_not_of("uUlL") + 1);
            if (word.size() > 1 && word.starts_with('0') && std::isdigit(static_cast<unsigned char>(word[1])) != 0) {
                return ""; // Octal.
            }
        }
        const std::array qualifiers{"static",     "const",        "volatile", "restrict",
                                    "__restrict", "__restrict__", "_Nonnull"};
        words += std::ranges::count(qualifiers, word) == 0 ? word : "";
    }
    return words;
}

class BufferReader {
public:
    explicit BufferReader(std::span<Prototype> prototypes) {
        for (Prototype& prototype : prototypes) {
            by_name_[prototype.name] = &prototype;
        }
    }

    void read_declaration(CTokens tokens) {
        if (find_token(tokens, "typedef", 0) < tokens.size()) {
            return read_typedef(tokens);
        }
        for (std::size_t index = 0; index + 1 < tokens.size(); ++index) {
            const auto found = tokens[index].depth == 0 && tokens[index + 1].spelling == "("
                                   ? by_name_.find(tokens[index].spelling)
                                   : by_name_.end();
            if (found == by_name_.end()) {
                continue;
            }
            Prototype& prototype = *found->second;
            const std::vector<CTokens> parameters = split_at_commas(inside_brackets(tokens.subspan(index + 1)));
            std::vector<std::string> counts(prototype.parameters.size());
            for (std::size_t each = 0; each < std::min(parameters.size(), counts.size()); ++each) {
                counts[each] = bound_of(parameters[each], 1);
                describe(prototype.parameters[each], "", counts[each]);
            }
            // With several declarators, an attribute may be another's.
            if (find_token(tokens, ",", 0) == tokens.size()) {
                read_attributes(tokens, prototype, counts);
            }
        }
    }

private:
    /// Of a declarator whose tokens lie at this depth.
    [[nodiscard]] std::string bound_of(CTokens tokens, int depth) const {
        const std::size_t bracket = find_token(tokens, "[", depth);
        if (bracket < tokens.size()) {
            // In `int (*rows)[4]` the bound is that of an element.
            return bracket > 0 && tokens[bracket - 1].spelling == ")"
                       ? ""
                       : bound_text(inside_brackets(tokens.subspan(bracket)));
        }
        if (std::ranges::any_of(tokens,
                                [](const CToken& each) { return each.spelling == "*" || each.spelling == "{"; })) {
            return "";
        }
        const auto array =
            std::ranges::find_if(tokens, [&](const CToken& each) { return arrays_.contains(each.spelling); });
        return array != tokens.end() ? arrays_.at(array->spelling) : "";
    }

    void read_typedef(CTokens tokens) {
        const std::size_t bracket = find_token(tokens, "[", 0);
        if (const std::string bound = bound_of(tokens, 0);
            !bound.empty() && bracket > 0 && find_token(tokens, ",", 0) == tokens.size()) {
            arrays_[tokens[bracket - 1].spelling] = bound;
        }
    }

    /// access (MODE, POINTER[, COUNT]), where both are positions from 1.
    static void read_attributes(CTokens tokens, Prototype& prototype, std::span<const std::string> counts) {
        const std::map<std::string, std::string> kinds{
            {"read_only", "in"}, {"write_only", "out"}, {"read_write", "inout"}};
        for (std::size_t index = 0; index + 1 < tokens.size(); ++index) {
            if (tokens[index].depth != 2 || replaced(std::string(tokens[index].spelling), "__", "") != "access" ||
                tokens[index + 1].spelling != "(") {
                continue;
            }
            const CTokens list = inside_brackets(tokens.subspan(index + 1));
            if (list.size() != 3 && list.size() != 5) {
                continue;
            }
            std::size_t position = 0;
            std::from_chars(list[2].spelling.begin(), list[2].spelling.end(), position);
            if (const auto kind = kinds.find(replaced(std::string(list[0].spelling), "__", ""));
                kind != kinds.end() && position - 1 < counts.size()) {
                describe(prototype.parameters[position - 1], kind->second,
                         list.size() == 5 ? text("${}", list[4].spelling) : counts[position - 1]);
            }
        }
    }

    static void describe(Parameter& parameter, const std::string& kind, const std::string& count) {
        const Type& type = *parameter.type;
        // An element of unknown size, such as a row of variable length, must not be taken for a byte.
        if (!count.empty() && type.kind == Type::Kind::pointer &&
            (type.element->size != 0 || type.element->kind == Type::Kind::nothing)) {
            const std::string usual = type.element->is_const ? "in" : "inout";
            parameter.declared_buffer = text("{}[{}]", kind.empty() ? usual : kind, count);
        }
    }

    std::map<std::string_view, Prototype*> by_name_;
    std::map<std::string_view, std::string> arrays_; ///< The typedefs of arrays, with their bounds.
};

} // namespace

void read_declared_buffers(std::string_view preprocessed, std::span<Prototype> prototypes) {
    const std::vector<CToken> tokens = tokens_of_c(preprocessed);
    BufferReader reader(prototypes);
    bool is_in_body = false;
    for (auto first = tokens.begin(), next = first; next != tokens.end(); ++next) {
        if (next->depth != 0) {
            continue;
        }
        if (next->spelling == "{") {
            is_in_body = next != first && std::prev(next)->spelling == ")";
        } else if (next->spelling == ";" || (next->spelling == "}" && is_in_body)) {
            reader.read_declaration({first, next});
            first = next + 1;
        }
    }
}

} // namespace abide
