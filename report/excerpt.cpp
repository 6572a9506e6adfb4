#include "report/excerpt.hpp"

#include "support/error.hpp"
#include "support/file.hpp"

#include <algorithm>
#include <cctype>
#include <map>

namespace abide {
namespace {

struct Span {
    std::size_t start = 0;
    std::size_t size = 0;
};

bool is_word_character(char character) {
    return std::isalnum(static_cast<unsigned char>(character)) != 0 || character == '_';
}

std::vector<std::string> spellings_of(Register reg) {
    if (reg == Register::none) {
        return {};
    }
    if (is_vector(reg)) {
        return {name_of(reg, 1), name_of(reg, 2),  name_of(reg, 4),
                name_of(reg),    name_of(reg, 16), "v" + name_of(reg).substr(1)};
    }
    return {name_of(reg), name_of(reg, 4), reg == Register::fp ? "fp" : "", reg == Register::lr ? "lr" : "",
            reg == Register::fpcr ? "fpcr" : ""};
}

/// The register's first mention, or else the whole statement.
Span part_to_mark(std::string_view line, Register operand) {
    std::string code(line.substr(0, std::min(line.find("//"), line.find("/*"))));
    std::ranges::transform(code, code.begin(), [](char letter) {
        return static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
    });
    const auto spellings = spellings_of(operand);
    for (auto word = code.begin(); (word = std::find_if(word, code.end(), is_word_character)) != code.end();) {
        const auto end = std::find_if_not(word, code.end(), is_word_character);
        if (std::ranges::find(spellings, std::string(word, end)) != spellings.end()) {
            return {static_cast<std::size_t>(word - code.begin()), static_cast<std::size_t>(end - word)};
        }
        word = end;
    }
    const std::string_view statement = trimmed(code);
    return {code.find(statement), statement.size()};
}

/// The bytes that continue a UTF-8 character take no column.
std::size_t columns(std::string_view words) {
    return static_cast<std::size_t>(
        std::ranges::count_if(words, [](char byte) { return (static_cast<unsigned char>(byte) & 0xc0U) != 0x80; }));
}

std::string marked_line(const Story& story, const std::string& margin, std::string_view line, const Style& style,
                        Colour colour) {
    const Span span = part_to_mark(line, story.operand);
    const std::string marks(std::max<std::size_t>(columns(line.substr(span.start, span.size)), 1), '^');
    return text("{} {}\n{} {}{}\n", style.paint(Colour::blue, margin + " |"), line,
                style.paint(Colour::blue, std::string(margin.size(), ' ') + " |"),
                std::string(columns(line.substr(0, span.start)), ' '),
                style.paint(colour, story.label.empty() ? marks : marks + " " + story.label));
}

std::string heading(const Location& location) {
    const std::string in_function = text("{}+{:#x}", location.function, location.offset);
    if (location.line != 0) {
        return location.function.empty() ? location.brief() : text("{} ({})", location.brief(), in_function);
    }
    if (location.image.empty()) {
        return location.brief();
    }
    return text("{}{} (at {}, unslid {})", location.function.empty() ? "" : in_function + " in ", location.image,
                location.address, location.unslid);
}

Location location_of(const MacroLine& line) {
    return {.file = line.file, .source_path = line.source_path, .line = line.line};
}

/// The macro's own line comes first, and then each line that invokes the one before.
std::string excerpt_in_macro(const Story& story, const Style& style, Colour colour) {
    std::string result;
    const auto add = [&](const std::string& title, const Location& location) {
        const std::string margin = text("{:>4}", location.line);
        const std::string line = source_line(location);
        const bool is_first = result.empty();
        result += text("  {} {}\n", style.paint(Colour::blue, is_first ? "-->" : "invoked at"), harmless(title));
        result += is_first ? marked_line(story, margin, line, style, colour)
                           : text("{} {}\n", style.paint(Colour::blue, margin + " |"), line);
    };
    for (const MacroLine& line : story.macro_lines) {
        add(text("{}:{} (in the macro {})", line.file, line.line, line.macro), location_of(line));
    }
    add(heading(story.location), story.location);
    const bool has_parameters =
        source_line(location_of(story.macro_lines.front())).find_first_of("\\$") != std::string::npos;
    return has_parameters ? result + text("  the instruction is `{}`\n", story.location.instruction) : result;
}

} // namespace

std::size_t column_of(const Story& story) try {
    // The line as it is shown has its tabs expanded.
    const std::string contents = read_text(story.location.source_path);
    const auto lines = split_lines(contents);
    return story.location.line - 1 < lines.size()
               ? part_to_mark(lines[story.location.line - 1], story.operand).start + 1
               : 1;
} catch (const Error&) {
    return 1;
}

std::string source_line(const Location& location) {
    constexpr std::size_t widest = 200;
    static std::map<Path, std::vector<std::string>> files;
    const auto [file, is_new] = files.try_emplace(location.source_path);
    if (is_new && location.line != 0) {
        try {
            const std::string contents = read_text(location.source_path);
            const auto lines = split_lines(contents);
            file->second.assign(lines.begin(), lines.end());
        } catch (const Error&) {
            return {};
        }
    }
    if (location.line == 0 || location.line > file->second.size()) {
        return {};
    }
    const std::string line = replaced(harmless(file->second[location.line - 1]), "\t", "    ").substr(0, widest);
    return line.substr(0, line.find_last_not_of(' ') + 1);
}

bool shows_instruction(std::string_view line, const Location& location) {
    const std::string mnemonic = location.instruction.substr(0, 2); // Enough to pass str for stur, and mov for movz.
    return !location.file.ends_with(".c") && !location.file.ends_with(".cpp") &&
           std::ranges::search(line, mnemonic, {}, [](char letter) {
               return std::tolower(static_cast<unsigned char>(letter));
           }).begin() != line.end();
}

std::string excerpt(const Story& story, const Style& style, Colour colour) {
    if (!story.macro_lines.empty()) {
        return excerpt_in_macro(story, style, colour);
    }
    const Location& location = story.location;
    std::string result = text("  {} {}\n", style.paint(Colour::blue, "-->"), harmless(heading(location)));
    if (const std::string line = source_line(location); !line.empty()) {
        result += marked_line(story, text("{:>4}", location.line), line, style, colour);
        return shows_instruction(line, location) ? result
                                                 : result + text("  the instruction is `{}`\n", location.instruction);
    }
    if (location.instruction.empty()) {
        return story.label.empty() ? result : result + text("  {}\n", harmless(story.label));
    }
    for (const DisassembledLine& line : location.surroundings) {
        const std::string margin = text("  {}", line.address);
        result += line.address == location.address
                      ? marked_line(story, margin, line.instruction, style, colour)
                      : text("{} {}\n", style.paint(Colour::blue, margin + " |"), line.instruction);
    }
    return result;
}

} // namespace abide
