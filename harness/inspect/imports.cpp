// Looks for libraries as the two dynamic linkers would.
#include "emulator/darwin/library_search.hpp"
#include "emulator/darwin/libsystem.hpp"
#include "emulator/linux/sysroot.hpp"
#include "harness/inspect/inspect.hpp"
#include "loader/elf/elf_file.hpp"
#include "loader/identify.hpp"
#include "loader/macho/exports.hpp"

#include <algorithm>

namespace abide {
namespace {

using linux_os::Sysroot;

std::optional<Path> first_image(const std::vector<Path>& places) {
    const auto found = std::ranges::find_if(places, [](const Path& place) {
        try {
            return is_linked_image(place);
        } catch (const Error&) {
            return false;
        }
    });
    return found != places.end() ? std::optional(*found) : std::nullopt;
}

bool is_in_libsystem(std::string_view symbol) {
    const std::string_view name = macho::c_name(symbol.substr(0, symbol.find('$')));
    const darwin::LibSystem& library = darwin::libsystem();
    return name == "dyld_stub_binder" || std::ranges::count(library.functions, name, &darwin::Export::name) +
                                                 std::ranges::count(library.variables, name, &darwin::Export::name) !=
                                             0;
}

void resolve_for_macos(Contents& contents, const Path& path, const ProcessOptions& process) {
    const macho::MachImage image(std::make_unique<MappedFile>(path));
    const darwin::LinkedImage user{&image, nullptr, std::filesystem::canonical(path), nullptr};
    std::vector<std::unique_ptr<macho::MachImage>> libraries;
    for (Contents::Library& library : contents.libraries) {
        const bool is_own = darwin::is_libsystem(library.name);
        library.found_at =
            is_own
                ? "abide's own"
                : first_image(darwin::places_of_library(library.name, user, process)).value_or("").lexically_normal();
        auto found = is_own || library.found_at.empty()
                         ? nullptr
                         : std::make_unique<macho::MachImage>(std::make_unique<MappedFile>(library.found_at));
        const bool passes_on =
            found && std::ranges::any_of(found->linkage().dependencies, &macho::Dependency::is_passed_on);
        for (Contents::Import& import : contents.imports) {
            if (import.library == library.name) {
                import.is_missing = is_own ? !is_in_libsystem(import.name)
                                           : !found || (!passes_on && !macho::find_export(found->file(), import.name));
            }
        }
        if (found) {
            libraries.push_back(std::move(found));
        }
    }
    // In a flat namespace an import names no library, and any may define it. A plug-in finds its own in the
    // program that loads it, so only a program's can be missed.
    for (Contents::Import& import : contents.imports) {
        const auto defines = [&](const auto& library) {
            return macho::find_export(library->file(), import.name).has_value();
        };
        if (image.file().header().type == macho::FileType::executable &&
            std::ranges::count(contents.libraries, import.library, &Contents::Library::name) == 0) {
            import.is_missing =
                !is_in_libsystem(import.name) && !defines(&image) && std::ranges::none_of(libraries, defines);
        }
    }
}

std::optional<Path> find_elf_library(const std::string& name, const Contents& user, const Path& users_path,
                                     const Sysroot& sysroot) {
    const char* variable = std::getenv("LD_LIBRARY_PATH");
    const std::string folders =
        text("{}:{}:/lib/aarch64-linux-gnu:/usr/lib/aarch64-linux-gnu:/lib:/usr/lib:/lib64:/usr/lib64",
             variable != nullptr ? variable : "", join(user.run_paths, ":"));
    const std::string origin = std::filesystem::canonical(users_path).parent_path();
    const std::string lines = replaced(replaced(replaced(folders, ":", "\n"), "${ORIGIN}", origin), "$ORIGIN", origin);
    std::vector<Path> places;
    for (const std::string_view folder : split_lines(lines)) {
        places.insert(places.end(), folder.empty() ? 0 : 1,
                      sysroot.resolve(name.find('/') != std::string::npos ? Path(name) : Path(folder) / name));
    }
    return first_image(places);
}

void resolve_for_linux(Contents& contents, const Path& path, const ProcessOptions& process) {
    Sysroot sysroot;
    try {
        sysroot = Sysroot(process.sysroot, process.sysroot ? "" : "/lib/ld-linux-aarch64.so.1", path);
    } catch (const Error&) {
        if (process.sysroot) {
            throw;
        }
    }
    std::map<std::string_view, Contents::Import*> wanted;
    for (Contents::Import& import : contents.imports) {
        wanted[import.name] = &import;
        import.is_missing = !import.is_weak;
    }
    // Breadth first, with the libraries' own libraries.
    std::deque<std::pair<std::string, Path>> queue;
    std::set<std::string> seen;
    const auto add_needs = [&](Contents& user, const Path& users_path) {
        for (Contents::Library& library : user.libraries) {
            library.found_at = find_elf_library(library.name, user, users_path, sysroot).value_or("");
            if (!library.found_at.empty() && seen.insert(library.name).second) {
                queue.emplace_back(library.name, library.found_at);
            }
        }
    };
    for (add_needs(contents, path); !queue.empty() && !wanted.empty(); queue.pop_front()) {
        const auto [name, place] = queue.front();
        const MappedFile file(place);
        for (const ElfSymbol& symbol : ElfFile({file.bytes(), place}).symbols(SHT_DYNSYM)) {
            if (const auto import = wanted.extract(symbol.entry.st_shndx != SHN_UNDEF ? symbol.name : "")) {
                import.mapped()->library = name;
                import.mapped()->is_missing = false;
            }
        }
        Contents library = elf_contents({file.bytes(), place});
        add_needs(library, place);
    }
}

} // namespace

void resolve_imports(Contents& contents, const Path& path, const ProcessOptions& process) {
    if (contents.kind != "other") {
        contents.target == Target::macos ? resolve_for_macos(contents, path, process)
                                         : resolve_for_linux(contents, path, process);
    }
}

} // namespace abide
