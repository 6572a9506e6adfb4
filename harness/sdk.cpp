#include "harness/sdk.hpp"

#include "emulator/darwin/libsystem.hpp"
#include "emulator/darwin/system_calls.hpp"
#include <algorithm>

namespace abide {
namespace {

using darwin::HeaderPart;

constexpr std::string_view authorship = "Written by abide";

/// An @ stands for each of printf's integer conversions in turn.
std::string expanded_definitions(std::string_view definitions) {
    if (definitions.find('@') == std::string_view::npos) {
        return std::string(definitions);
    }
    std::string all;
    for (const char* letter : {"d", "i", "o", "u", "x", "X"}) {
        all += replaced(std::string(definitions), "@", letter);
    }
    return all;
}

std::string header_text(std::string_view name, const std::vector<const HeaderPart*>& parts) {
    std::string definitions;
    std::string declarations;
    for (const HeaderPart* part : parts) {
        definitions += expanded_definitions(part->definitions);
        for (const darwin::Constants table : part->constants) {
            for (const darwin::Constant& constant : table) {
                definitions +=
                    // A request for ioctl is unsigned, and may have its top bit set.
                    constant.darwin < -0xffff
                        ? text("#define {} {:#x}U\n", constant.name, static_cast<unsigned>(constant.darwin))
                        : text("#define {} {}\n", constant.name, constant.darwin);
            }
        }
        for (const darwin::Export& item : part->exports) {
            declarations += text("extern {};\n", replaced(std::string(item.declaration), "ABIDE_NORETURN",
                                                          "__attribute__((__noreturn__))"));
        }
    }
    // <assert.h> may be read again with another NDEBUG.
    return text("/* {}, for its own libSystem. */\n{}{}{}#ifdef __cplusplus\nextern \"C\" {{\n#endif\n{}#ifdef "
                "__cplusplus\n}}\n#endif\n",
                authorship, name == "assert.h" ? "" : "#pragma once\n",
                name == "sys/types.h" ? "" : "#include <sys/types.h>\n", definitions, declarations);
}

/// In the format of Apple's TAPI, version 4.
std::string text_stub() {
    // Objects that were compiled on a Mac ask for the last four by these names.
    std::vector<std::string> symbols{"dyld_stub_binder", "'_fopen$DARWIN_EXTSN'", "'_fdopen$DARWIN_EXTSN'",
                                     "'_realpath$DARWIN_EXTSN'", "'_select$DARWIN_EXTSN'"};
    for (const HeaderPart& part : darwin::libsystem().parts) {
        for (const darwin::Export& item : part.exports) {
            symbols.push_back(text("_{}", item.name()));
        }
    }
    return text(
        "--- !tapi-tbd\n# {}, for its own libSystem.\ntbd-version: 4\ntargets: [ arm64-macos ]\ninstall-name: '{}'\n"
        "current-version: 1292\nexports:\n  - targets: [ arm64-macos ]\n    symbols: [\n      {} ]\n...\n",
        authorship, darwin::libsystem_install_name, join(symbols, ",\n      "));
}

std::map<std::string_view, std::vector<const HeaderPart*>> parts_by_header() {
    std::map<std::string_view, std::vector<const HeaderPart*>> headers;
    for (const HeaderPart& part : darwin::libsystem().parts) {
        headers[part.header].push_back(&part);
    }
    return headers;
}

} // namespace

void write_sdk(const Path& folder) {
    std::map<Path, std::string> files;
    for (const auto& [name, parts] : parts_by_header()) {
        if (!name.empty()) {
            files[folder / "usr/include" / name] = header_text(name, parts);
        }
    }
    std::string& numbers = files[folder / "usr/include/sys/syscall.h"] =
        text("/* {}. It also suits assembly. */\n", authorship);
    for (const auto& [number, function] : darwin::system_call_numbers()) {
        const std::string start = text("#define SYS_{} ", function == "_exit" ? "exit" : function);
        numbers += numbers.find(start) == std::string::npos ? text("{}{}\n", start, number) : "";
    }
    // Clang asks this file for the SDK's version.
    files[folder / "SDKSettings.json"] =
        text(R"({{"DisplayName": "{}", "Version": "11.0", "MaximumDeploymentTarget": "11.0.99"}})"
             "\n",
             authorship);
    // On a Mac too, -lm, -lc and -lpthread all mean libSystem.
    const std::string stub = text_stub();
    for (const char* library : {"System", "c", "m", "pthread", "dl"}) {
        files[folder / text("usr/lib/lib{}.tbd", library)] = stub;
    }
    std::error_code failure;
    for (const auto& [path, contents] : files) {
        if (std::filesystem::exists(path, failure) &&
            MappedFile(path).characters().find(authorship) == std::string_view::npos) {
            throw Error(path, "is not abide's, and the SDK would replace it", "name a new folder");
        }
    }
    for (const auto& [path, contents] : files) {
        make_folder(path.parent_path());
        OutputFile(path).write(contents);
    }
}

SdkCoverage sdk_coverage() {
    SdkCoverage coverage;
    for (const auto& [name, parts] : parts_by_header()) {
        CoveredHeader covered{std::string(name)};
        for (const HeaderPart* part : parts) {
            std::ranges::transform(part->exports, std::back_inserter(covered.names),
                                   [](const darwin::Export& item) { return std::string(item.name()); });
        }
        std::ranges::sort(covered.names);
        if (!covered.names.empty()) {
            coverage.headers.push_back(std::move(covered));
        }
    }
    for (const auto& [number, function] : darwin::system_call_numbers()) {
        coverage.system_calls.push_back(text("{} {}", number, function == "_exit" ? "exit" : function));
    }
    return coverage;
}

} // namespace abide
