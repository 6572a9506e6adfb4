#include "harness/toolchain.hpp"

#include "support/error.hpp"
#include "support/subprocess.hpp"

namespace abide {
namespace {

Toolchain toolchain_for(const std::string& compiler) {
    if (Path(compiler).filename().native().find("clang") != std::string::npos) {
        return {{compiler, "--target=aarch64-linux-gnu", "-Wno-unused-command-line-argument"}, {"-fuse-ld=lld"}};
    }
    return {{compiler}, {}};
}

} // namespace

Toolchain find_toolchain(const std::optional<std::string>& chosen) {
    if (chosen) {
        Toolchain toolchain = toolchain_for(*chosen);
        Words question = toolchain.driver;
        question.emplace_back("-dumpmachine");
        if (const std::string target(trimmed(run_command(question).output)); !target.starts_with("aarch64")) {
            throw Error(*chosen, text("builds for \"{}\", not AArch64", target),
                        "give --cc aarch64-linux-gnu-gcc, or a clang");
        }
        return toolchain;
    }
    for (const char* compiler : {"aarch64-linux-gnu-gcc", "clang-19", "clang"}) {
        if (find_on_path(compiler)) {
            return toolchain_for(compiler);
        }
    }
    throw Error("aarch64-linux-gnu-gcc", "not found, and building sources needs it or clang",
                "install it (Debian: gcc-aarch64-linux-gnu and libc6-dev-arm64-cross), or name a compiler with --cc");
}

} // namespace abide
