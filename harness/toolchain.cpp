#include "harness/toolchain.hpp"

#include "harness/sdk.hpp"
#include "support/error.hpp"
#include "support/subprocess.hpp"
#include <algorithm>

namespace abide {
namespace {

bool is_clang(const std::string& compiler) {
    return Path(compiler).filename().native().find("clang") != std::string::npos;
}

Toolchain linux_toolchain(const std::string& compiler) {
    if (is_clang(compiler)) {
        return {{compiler, "--target=aarch64-linux-gnu", "-Wno-unused-command-line-argument"}, {"-fuse-ld=lld"}};
    }
    return {{compiler}, {}};
}

Toolchain find_linux_toolchain(const std::optional<std::string>& chosen) {
    if (chosen) {
        Toolchain toolchain = linux_toolchain(*chosen);
        Words question = toolchain.driver;
        question.emplace_back("-dumpmachine");
        if (const std::string target(trimmed(run_command(question).output)); !target.starts_with("aarch64")) {
            throw Error(*chosen, text("builds for \"{}\", not AArch64", target),
                        "give --cc aarch64-linux-gnu-gcc, or a clang");
        }
        return toolchain;
    }
    if (find_on_path("aarch64-linux-gnu-gcc")) {
        return linux_toolchain("aarch64-linux-gnu-gcc");
    }
    if (const auto clang = find_clang()) {
        return linux_toolchain(*clang);
    }
    throw Error("aarch64-linux-gnu-gcc", "not found, and building sources needs it or clang",
                "install it (Debian: gcc-aarch64-linux-gnu and libc6-dev-arm64-cross), or name a compiler with --cc");
}

Toolchain find_apple_toolchain(const std::optional<std::string>& chosen, const Path& sdk) {
    const std::optional<std::string> clang = chosen ? chosen : find_clang();
    if (!clang || !is_clang(*clang)) {
        throw Error(
            clang.value_or("clang"), clang ? "cannot build for macOS" : "not found, and building for macOS needs it",
            "install Clang and LLD (Debian: clang-19 and lld-19), and name it with --cc if it has another name");
    }
    write_sdk(sdk);
    return {{*clang, "--target=arm64-apple-macos11", "-isysroot", sdk, "-Wno-unused-command-line-argument"},
            {"-fuse-ld=lld"}};
}

} // namespace

std::optional<std::string> find_clang() {
    constexpr int newest = 30;
    constexpr int oldest = 13; // The first whose LLD links for arm64 macOS.
    Words names{"clang-19", "clang"};
    for (int version = newest; version >= oldest; --version) {
        names.push_back(text("clang-{}", version));
    }
    const auto found =
        std::ranges::find_if(names, [](const std::string& name) { return find_on_path(name).has_value(); });
    return found != names.end() ? std::optional(*found) : std::nullopt;
}

Toolchain find_toolchain(Target target, const std::optional<std::string>& chosen, const Path& scratch) {
    return target == Target::macos ? find_apple_toolchain(chosen, scratch / "sdk") : find_linux_toolchain(chosen);
}

} // namespace abide
