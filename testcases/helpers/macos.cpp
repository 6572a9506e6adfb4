#include "helpers/macos.hpp"

namespace abide::test {

std::string macos_program(const std::string& name) {
    std::string path = in_repository(".deps/macos/bin/" + name);
    REQUIRE_MESSAGE(std::filesystem::exists(path), "run scripts/fetch-programs");
    return path;
}

std::string apple_clang(const std::string& output, const Words& arguments) {
    tool({ABIDE_PROGRAM, "sdk", "sdk"});
    tool(Words{"clang-19", "--target=arm64-apple-macos11", "-isysroot", "sdk", "-fuse-ld=lld",
               "-Wno-unused-command-line-argument", "-o", output} +
         arguments);
    return output;
}

std::string apple_ld(const std::string& output, const Words& arguments) {
    tool(Words{in_repository(".deps/ld64/bin/arm64-apple-darwin20.0.0-ld"), "-arch", "arm64", "-syslibroot", "sdk",
               "-no_adhoc_codesign", "-o", output} +
         arguments);
    return output;
}

std::string apple_main_calling_f(const std::string& rest) {
    std::string start = main_calling_f("");
    for (const auto& [plain, marked] :
         {std::pair("main, f", "_main, _f"), {"\nmain:", "\n_main:"}, {"bl f", "bl _f"}, {"\nf:\n\n", "\n_f:\n"}}) {
        start = replaced(start, plain, marked);
    }
    return start + rest + "\n";
}

} // namespace abide::test
