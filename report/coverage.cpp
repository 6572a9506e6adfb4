#include "report/coverage.hpp"

#include "support/format.hpp"

namespace abide {
namespace {

std::string paragraph(const std::vector<std::string>& items) {
    constexpr std::size_t width = 118;
    std::string lines;
    std::size_t used = 0;
    for (const std::string& item : items) {
        const bool fits = used + item.size() + 4 <= width;
        const char* separator = fits ? ", " : ",\n";
        lines += text("{}`{}`", used == 0 ? "" : separator, item);
        used = (fits ? used : 0) + item.size() + 4;
    }
    return lines + "\n";
}

} // namespace

std::string coverage_markdown(const SdkCoverage& coverage) {
    std::string page =
        "# What libSystem covers\n\n<!-- Written by `abide sdk --list`. Edit emulator/darwin/libsystem/. -->\n\n"
        "These are the functions, variables and system calls that a macOS program can use under abide.\n"
        "**Nothing here was compared with a real Mac.** [macOS](macos.md) lists the known differences.\n";
    std::string internal;
    for (const auto& [header, names] : coverage.headers) {
        (header.empty() ? internal : page) +=
            text("\n## {}\n\n{}", header.empty() ? "For compilers and the loader" : header, paragraph(names));
    }
    return page + internal + "\n## System calls\n\nWith the number in x16, and `svc #0x80`.\n\n" +
           paragraph(coverage.system_calls);
}

} // namespace abide
