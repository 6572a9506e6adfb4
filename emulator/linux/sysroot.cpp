#include "emulator/linux/sysroot.hpp"

#include "support/error.hpp"
#include "support/subprocess.hpp"

#include <array>

namespace abide::linux_os {
namespace {

namespace fs = std::filesystem;

/// The host itself (multiarch), then the cross packages of Debian, Ubuntu, Arch, Fedora and openSUSE.
constexpr std::array usual_places{"/", "/usr/aarch64-linux-gnu", "/usr/aarch64-linux-gnu/sys-root",
                                  "/usr/aarch64-suse-linux/sys-root"};

fs::file_status status_of(const Path& path) {
    std::error_code absent;
    return fs::status(path, absent);
}

/// The path under `root`. A copied root file system has absolute links, which must not lead out to the host's files.
Path under(const Path& root, const Path& path) {
    constexpr int most_links = 40;
    Path result = root / path.relative_path();
    for (int links = 0; links < most_links; ++links) {
        std::error_code not_a_link;
        const Path target = fs::read_symlink(result, not_a_link);
        if (not_a_link) {
            break;
        }
        result = target.is_absolute() ? root / target.relative_path() : result.parent_path() / target;
    }
    return result;
}

Path find_sysroot(const std::string& interpreter, const Path& program) {
    const auto holds_interpreter = [&](const Path& place) {
        return fs::is_regular_file(status_of(under(place, interpreter)));
    };
    for (const Path place : usual_places) {
        if (holds_interpreter(place)) {
            return place;
        }
    }
    if (const auto compiler = find_on_path("aarch64-linux-gnu-gcc")) {
        Path place = trimmed(run_command({*compiler, "-print-sysroot"}).output);
        if (!place.empty() && holds_interpreter(place)) {
            return place;
        }
    }
    throw Error(program, text("needs the dynamic linker {}, and no sysroot that holds it was found", interpreter),
                "install one (Debian: libc6-arm64-cross), name yours with -L FOLDER, or link with -static");
}

} // namespace

Sysroot::Sysroot(const std::optional<Path>& given, const std::string& interpreter, const Path& program) {
    constexpr const char* advice = "give -L the folder that holds the AArch64 lib/, such as /usr/aarch64-linux-gnu";
    if (!given) {
        folder_ = interpreter.starts_with('/') ? find_sysroot(interpreter, program) : "";
    } else if (fs::is_directory(status_of(*given))) {
        folder_ = fs::canonical(*given);
    } else {
        throw Error(*given, "the sysroot is not a folder", advice);
    }
    if (folder_ == "/") {
        folder_.clear();
    }
    if (!interpreter.empty() && !fs::exists(status_of(resolve(interpreter)))) {
        throw Error(
            program,
            text("needs the dynamic linker {}, which is not in the sysroot {}", interpreter, given.value_or("/")),
            advice);
    }
}

std::string Sysroot::resolve(const std::string& path) const {
    if (folder_.empty() || !path.starts_with('/')) {
        return path;
    }
    const Path inside = under(folder_, path);
    const fs::file_status found = status_of(inside);
    // A folder that the host has too stays the host's, so that listing / or /bin shows the real one.
    const bool hides_host = fs::is_directory(found) ? !fs::exists(status_of(path)) : fs::exists(found);
    return hides_host ? inside.native() : path;
}

} // namespace abide::linux_os
