#include "harness/direct_link.hpp"

#include "support/subprocess.hpp"

#include <algorithm>
#include <iomanip>
#include <sstream>

namespace abide {
namespace {

/// Stands in ld's command where the program's own arguments belong.
constexpr std::string_view placeholder = "--the-arguments";

void add_names(std::span<const ObjectSummary> objects, std::set<std::string_view>& names) {
    for (const ObjectSummary& object : objects) {
        names.insert(object.global_symbols.begin(), object.global_symbols.end());
        names.insert(object.undefined_symbols.begin(), object.undefined_symbols.end());
    }
}

/// As GCC passes them on: `-Wl,-z,notext` is `-z notext`.
void add_for_linker(const Words& arguments, Words& command) {
    constexpr std::string_view prefix = "-Wl,";
    for (const std::string& argument : arguments) {
        if (!argument.starts_with(prefix)) {
            command.push_back(argument);
            continue;
        }
        std::istringstream parts(argument.substr(prefix.size()));
        for (std::string part; std::getline(parts, part, ',');) {
            command.push_back(part);
        }
    }
}

} // namespace

std::shared_ptr<const DirectLink> DirectLink::find(const Toolchain& toolchain, const Words& compile_flags) {
    const Words driver = toolchain.driver + compile_flags;
    const Path libc = trimmed(run_command(driver + Words{"-print-file-name=libc.so.6"}).output);
    const std::string plan =
        run_command(driver + Words{"-###", "-fno-use-linker-plugin", text("-Wl,{}", placeholder)}).errors;
    for (const std::string_view line : split_lines(plan)) {
        std::istringstream words{std::string(line)};
        Words command;
        for (std::string word; words >> std::quoted(word);) {
            command.push_back(word);
        }
        if (std::ranges::count(command, placeholder) == 1 && libc.is_absolute()) {
            command.front() = toolchain.linker; // In place of collect2, which only starts it.
            return std::make_shared<DirectLink>(std::move(command), libc);
        }
    }
    return nullptr;
}

DirectLink::DirectLink(Words command, const Path& libc) : command_(std::move(command)), libc_(libc) {
    std::erase_if(command_, [](const std::string& word) { return word == "-lgcc" || word == "-lgcc_s"; });
    for (const std::string& word : command_) {
        if (word.starts_with('/') && word.ends_with(".o")) {
            std::ranges::copy(summarize_objects(word), std::back_inserter(start_files_));
        }
    }
}

Words DirectLink::command(const Words& arguments, std::span<const ObjectSummary> objects, const Words& imports,
                          const Path& stub) const {
    std::set<std::string_view> names(imports.begin(), imports.end());
    add_names(objects, names);
    add_names(start_files_, names);
    OutputFile(stub).write(libc_.with_only(names));
    Words command;
    for (const std::string& word : command_) {
        if (word == placeholder) {
            add_for_linker(arguments, command);
        } else {
            command.push_back(word == "-lc" ? stub.native() : word);
        }
    }
    return command;
}

} // namespace abide
