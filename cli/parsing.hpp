#pragma once

#include "harness/toolchain.hpp"
#include "support/error.hpp"

#include <CLI/CLI.hpp>
#include <charconv>

namespace abide {

/// CLI11 would read -1 as the largest number, and 010 as eight.
inline std::string whole_number(std::string& word) {
    std::uint64_t value = 0;
    const auto [end, failure] = std::from_chars(word.data(), word.data() + word.size(), value);
    if (failure != std::errc{} || end != word.data() + word.size()) {
        return text("\"{}\" is not a whole number from 0 to 2^64-1", word);
    }
    word = std::to_string(value);
    return {};
}

/// Returns the options' help, from that group on, if it is asked for. Throws an Error for a bad option.
inline std::optional<std::string> parse_options(CLI::App& app, const Words& words, std::string_view first_group,
                                                const std::string& advice_for_unknown = {}) {
    app.get_formatter()->column_width(30);
    app.set_help_flag("-h,--help")->group("");
    try {
        app.parse(Words(words.rbegin(), words.rend()));
    } catch (const CLI::CallForHelp&) {
        const std::string help = app.help();
        return replaced(help.substr(help.find(text("\n{}:", first_group))), "\n\n\n", "\n\n");
    } catch (const CLI::ExtrasError& error) {
        throw Error("command line", error.what(), "see --help" + advice_for_unknown);
    } catch (const CLI::ParseError& error) {
        throw Error("command line", error.what(), "see --help");
    }
    return std::nullopt;
}

} // namespace abide
