#include "harness/assembly_source.hpp"

#include "harness/toolchain.hpp"
#include "support/error.hpp"
#include "support/subprocess.hpp"

#include <algorithm>
#include <charconv>
#include <iomanip>
#include <sstream>

namespace abide {
namespace {

/// The line that a C preprocessor would write, which both assemblers understand.
std::string line_marker(std::string_view line, const Path& source) {
    std::ostringstream marker;
    marker << "# " << line << ' ' << std::quoted(source.native()) << '\n';
    return marker.str();
}

} // namespace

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

std::optional<std::string> cleaned_assembly(const Path& source) {
    const std::string contents = read_text(source);
    if (contents == MappedFile(source).characters()) {
        return std::nullopt;
    }
    return line_marker("1", source) + contents;
}

std::string expanded_assembly(const Path& source, const Path& scratch, const Sandbox* sandbox) {
    constexpr unsigned cpu_seconds = 3;
    OutputFile(scratch).write(read_text(source));
    const Words harmless{"-Usyscmd", "-Uesyscmd", "-Ubuiltin", "-Umaketemp", "-Umkstemp", "-Udebugfile"};
    const CommandResult m4 = run_command(
        Words{"m4", "--synclines", "--include=" + std::filesystem::absolute(source).parent_path().native()} +
            (sandbox != nullptr ? harmless : Words{}) + Words{scratch},
        {cpu_seconds, sandbox});
    if (const bool was_killed = m4.status > 128; was_killed) {
        throw Error(source, "m4 does not finish expanding it", "look for a macro whose value holds its own name");
    }
    if (m4.status != 0) {
        throw Error(source, "m4 could not expand it",
                    m4.errors.find("cannot open") != std::string::npos
                        ? "check the name of the included file"
                        : "check the quotes and brackets, and that no macro's value holds its own name",
                    replaced(m4.errors, scratch.native(), source.native()));
    }
    // m4 writes `#line 7 "file"` when the file changes, and `#line 7` otherwise.
    constexpr std::string_view directive = "#line ";
    std::string expanded;
    Path file = source;
    for (const std::string_view line : split_lines(m4.output)) {
        if (!line.starts_with(directive)) {
            expanded.append(line) += '\n';
            continue;
        }
        const std::string_view rest = line.substr(directive.size());
        if (const auto quote = rest.find('"'); quote != std::string_view::npos) {
            const Path named = rest.substr(quote + 1, rest.size() - quote - 2);
            file = named == scratch ? source : named;
        }
        expanded += line_marker(rest.substr(0, rest.find(' ')), file);
    }
    return expanded;
}

CommandResult assemble_for(const CpuModel& cpu, std::span<const std::string> flags,
                           const std::function<CommandResult(const std::string&)>& assemble) {
    const auto fails_with = [](const CommandResult& result, std::initializer_list<std::string_view> phrases) {
        return result.status != 0 && std::ranges::any_of(phrases, [&](std::string_view phrase) {
                   return result.errors.find(phrase) != std::string::npos;
               });
    };
    CommandResult plain = assemble("");
    const bool user_has_chosen = std::ranges::any_of(flags, [](const std::string& flag) {
        return flag.find("-march=") != std::string::npos || flag.find("-mcpu=") != std::string::npos;
    });
    if (user_has_chosen ||
        !fails_with(plain, {"selected processor does not support", "instruction requires",
                            " requires: ", "expected readable system register", "expected writable system register"})) {
        return plain;
    }
    // An older assembler does not know the newest extensions.
    for (std::vector<std::string> parts = cpu.architecture(); !parts.empty(); parts.pop_back()) {
        if (CommandResult result = assemble("-march=" + join(parts, "+")); !fails_with(result, {"-march="})) {
            return result;
        }
    }
    return plain;
}

std::string with_source_lines(std::string_view messages, const Path& expanded) {
    std::vector<std::string> places{""};
    std::string file;
    std::uint64_t number = 0;
    const std::string contents = read_text(expanded);
    for (const std::string_view line : split_lines(contents)) {
        places.push_back(text("{}:{}", file, number++));
        std::istringstream marker{std::string(line.substr(line.starts_with("# ") ? 2 : line.size()))};
        if (std::uint64_t next = 0; marker >> next >> std::quoted(file)) {
            number = next;
        }
    }
    const std::string prefix = expanded.native() + ":";
    std::string result;
    for (const std::string_view line : split_lines(messages)) {
        std::size_t index = 0;
        const char* end = line.starts_with(prefix)
                              ? std::from_chars(line.begin() + prefix.size(), line.end(), index).ptr
                              : line.begin();
        result += text("{}{}\n", index < places.size() ? places[index] : "", std::string_view(end, line.end()));
    }
    return result;
}

} // namespace abide
