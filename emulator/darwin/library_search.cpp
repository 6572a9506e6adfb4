#include "emulator/darwin/library_search.hpp"
#include <algorithm>

namespace abide::darwin {
namespace {

const LinkedImage& program_of(const LinkedImage& image) {
    return image.loader != nullptr ? program_of(*image.loader) : image;
}

Path expanded(std::string_view path, const LinkedImage& owner) {
    for (const auto& [prefix, image] : {std::pair(std::string_view("@loader_path"), &owner),
                                        std::pair(std::string_view("@executable_path"), &program_of(owner))}) {
        if (path.starts_with(prefix)) {
            return image->real_path.parent_path().native() + std::string(path.substr(prefix.size()));
        }
    }
    return path;
}

void add_from_variable(std::vector<Path>& places, std::string_view prefix, const Path& name,
                       const ProcessOptions& options) {
    for (const std::string& variable : options.environment) {
        if (variable.starts_with(prefix)) {
            const std::string folders = replaced(variable.substr(prefix.size()), ":", "\n");
            std::ranges::transform(split_lines(folders), std::back_inserter(places),
                                   [&](std::string_view folder) { return Path(folder) / name; });
        }
    }
}

} // namespace

std::vector<Path> places_of_library(std::string_view install_name, const LinkedImage& user,
                                    const ProcessOptions& options) {
    constexpr std::string_view run_path = "@rpath/";
    std::vector<Path> places;
    const Path name = Path(install_name).filename();
    std::ranges::copy_if(options.libraries, std::back_inserter(places), [&](const Path& library) {
        return macho::MachImage(std::make_unique<MappedFile>(library)).linkage().install_name == install_name;
    });
    add_from_variable(places, "DYLD_LIBRARY_PATH=", name, options);
    if (install_name.starts_with(run_path)) {
        for (const LinkedImage* owner = &user; owner != nullptr; owner = owner->loader) {
            for (const std::string_view folder : owner->image->linkage().run_paths) {
                places.push_back(expanded(folder, *owner) / install_name.substr(run_path.size()));
            }
        }
    } else {
        if (options.sysroot && install_name.starts_with('/')) {
            places.push_back(*options.sysroot / Path(install_name).relative_path());
        }
        places.push_back(expanded(install_name, user));
    }
    add_from_variable(places, "DYLD_FALLBACK_LIBRARY_PATH=", name, options);
    return places;
}

bool is_libsystem(std::string_view install_name) {
    return std::ranges::any_of(std::array{"/usr/lib/libSystem.", "/usr/lib/system/", "/usr/lib/libc.dylib",
                                          "/usr/lib/libm.dylib", "/usr/lib/libpthread.dylib", "/usr/lib/libdl.dylib"},
                               [&](std::string_view name) { return install_name.starts_with(name); });
}

bool is_part_of_macos(std::string_view install_name) {
    return install_name.starts_with("/usr/lib/") || install_name.starts_with("/System/");
}

} // namespace abide::darwin
