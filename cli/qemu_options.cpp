#include "cli/qemu_options.hpp"

#include "support/error.hpp"

#include <unistd.h>

#include <algorithm>
#include <sstream>

namespace abide {
namespace {

struct QemuOption {
    std::string_view theirs;
    std::string_view own;
    const char* variable = nullptr;
};

constexpr auto qemu_options = std::to_array<QemuOption>({
    {"-cpu", "--cpu", "QEMU_CPU"},
    {"-E", "--set-env", "QEMU_SET_ENV"},
    {"-U", "--unset-env", "QEMU_UNSET_ENV"},
    {"-0", "--argv0", "QEMU_ARGV0"},
    {"-s", "--stack-size", "QEMU_STACK_SIZE"},
    {"-p", "--page-size", "QEMU_PAGESIZE"},
    {"-strace", "--strace", "QEMU_STRACE"},
    {"-seed", "--seed", "QEMU_RAND_SEED"},
    {"-r", "--uname", "QEMU_UNAME"},
    {"-g", "--gdb", "QEMU_GDB"},
    {"-help", "--help"},
    {"-version", "--version"},
});

Words split_at_commas(const Words& lists) {
    Words items;
    std::istringstream all(join(lists, ","));
    for (std::string item; std::getline(all, item, ',');) {
        items.push_back(item);
    }
    return items;
}

} // namespace

std::string own_spelling(const std::string& word) {
    const auto* option = std::ranges::find(qemu_options, word, &QemuOption::theirs);
    return option != qemu_options.end() ? std::string(option->own) : word;
}

Words options_from_qemu_variables() {
    Words words;
    for (const QemuOption& option : qemu_options) {
        const char* value = option.variable != nullptr ? std::getenv(option.variable) : nullptr;
        if (value != nullptr && option.own == "--strace") {
            words.emplace_back(option.own);
        } else if (value != nullptr && *value != '\0') {
            words.push_back(text("{}={}", option.own, value));
        }
    }
    return words;
}

Words guest_environment(const Words& removed, const Words& added) {
    Words variables;
    for (char** variable = environ; *variable != nullptr; ++variable) {
        variables.emplace_back(*variable);
    }
    const auto remove = [&](const std::string& name) {
        std::erase_if(variables, [&](const std::string& each) { return each.starts_with(name + '='); });
    };
    std::ranges::for_each(split_at_commas(removed), remove);
    for (const std::string& setting : split_at_commas(added)) {
        if (setting.find('=') == std::string::npos) {
            throw Error("-E " + setting, "is not NAME=VALUE",
                        "a comma separates variables, so export one whose value holds a comma");
        }
        remove(setting.substr(0, setting.find('=')));
        variables.push_back(setting);
    }
    return variables;
}

} // namespace abide
