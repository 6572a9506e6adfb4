#include "helpers/workspace.hpp"

#include "support/temporary_folder.hpp"

#include <algorithm>
#include <set>

namespace abide::test {

void Run::check_clean() const {
    CHECK_EQ(errors, "");
    CHECK_EQ(status, 0);
}

void Run::check_says(std::string_view words) const {
    CHECK_MESSAGE(says(words), text("wanted \"{}\" in:\n{}", words, errors));
}

void Run::check_refused(std::string_view words) const {
    CHECK_EQ(status, 125);
    check_says(words);
    check_says("\n  fix: ");
}

Workspace::Workspace() : previous_(std::filesystem::current_path()) {
    std::filesystem::current_path(folder_.path());
}

Workspace::~Workspace() {
    std::error_code ignored;
    std::filesystem::current_path(previous_, ignored);
}

std::string write_file(const std::string& name, std::string_view contents) {
    std::filesystem::create_directories(std::filesystem::absolute(name).parent_path());
    OutputFile(name).write(contents);
    return name;
}

std::string read_file(const Path& path) {
    return std::string(MappedFile(path).characters());
}

std::string in_repository(const std::string& relative) {
    return Path(ABIDE_ROOT) / relative;
}

std::string debian_sysroot() {
    std::string folder = in_repository(".deps/arm64");
    REQUIRE_MESSAGE(std::filesystem::exists(folder), "run scripts/fetch-programs");
    return folder;
}

Run abide_run(const Words& words) {
    return abide_job("run", words);
}

Run abide_job(const std::string& job, const Words& words) {
    const TemporaryFolder folder;
    const Path report = folder.path() / "report.json";
    Run run{run_command(Words{ABIDE_PROGRAM, job, "--json", report} + words), {}};
    if (std::filesystem::exists(report)) {
        run.report = nlohmann::json::parse(read_file(report));
    }
    return run;
}

std::string memory_cap(int megabytes) {
#ifdef ABIDE_SANITIZED
    // AddressSanitizer reserves terabytes of addresses, and has a cap of its own on what is used.
    return text("export ASAN_OPTIONS=$ASAN_OPTIONS:hard_rss_limit_mb={}; ", megabytes);
#else
    return text("ulimit -v {}; ", megabytes * 1000);
#endif
}

Run shell(const std::string& command) {
    return {run_command({"env", text("ABIDE={}", ABIDE_PROGRAM), "bash", "-c", command}), {}};
}

std::string tool(const Words& command) {
    const CommandResult result = run_command(command);
    REQUIRE_MESSAGE(result.status == 0, text("{}\n{}", join(command, " "), result.errors));
    return result.output;
}

std::string gcc(const std::string& output, const Words& arguments) {
    const bool is_cxx = std::ranges::any_of(arguments, [](const std::string& word) { return word.ends_with(".cpp"); });
    tool(Words{is_cxx ? "aarch64-linux-gnu-g++" : "aarch64-linux-gnu-gcc", "-o", output} + arguments);
    return output;
}

std::string clang(const std::string& output, const Words& arguments) {
    const bool is_cxx = std::ranges::any_of(arguments, [](const std::string& word) { return word.ends_with(".cpp"); });
    tool(Words{is_cxx ? "clang++-19" : "clang-19", "--target=aarch64-linux-gnu", "-fuse-ld=lld", "-o", output} +
         arguments);
    return output;
}

std::string check_like_qemu(const Words& command, const Words& options, const std::string& sysroot) {
    INFO(join(options + command, " "));
    const CommandResult expected = run_command(Words{"qemu-aarch64", "-L", sysroot} + command);
    const Run run = abide_run(options + Words{"-L", sysroot} + command);
    CHECK_EQ(expected.status, 0);
    CHECK_EQ(run.status, expected.status);
    CHECK_EQ(run.errors, expected.errors);
    constexpr std::size_t shown = 4000;
    CHECK_EQ(run.output.substr(0, shown), expected.output.substr(0, shown));
    CHECK((run.output == expected.output));
    return run.output;
}

std::string main_calling_f(const std::string& rest) {
    return R"(    .text
    .globl main, f
    .p2align 2
main:
    stp x29, x30, [sp, #-64]!
    mov x29, sp
    stp x19, x20, [sp, #16]
    stp x21, x22, [sp, #32]
    stp d8, d9, [sp, #48]
    mov x19, #-19
    mov x20, #-20
    mov x21, #-21
    mov x22, #0
    fmov d8, #8.0
    fmov d9, #9.0
    mov x0, #5
    bl f
    mov w0, #0
    ldp d8, d9, [sp, #48]
    ldp x21, x22, [sp, #32]
    ldp x19, x20, [sp, #16]
    ldp x29, x30, [sp], #64
    ret
f:
)" + rest + "\n";
}

Run check_marked(const std::string& source, const Words& more) {
    const Workspace workspace;
    std::multiset<std::string> expected;
    int number = 0;
    for (const std::string_view line : split_lines(source)) {
        ++number;
        if (const auto mark = line.find("// <- "); mark != std::string_view::npos) {
            expected.insert(text("error {} at case.s:{}", line.substr(mark + 6), number));
        }
    }
    Run run = abide_run(Words{"--timeout", "60", write_file("case.s", source)} + more);
    INFO(source, "\n", run.errors);
    REQUIRE(run.report.is_object());
    std::multiset<std::string> found;
    for (const auto& finding : run.report["findings"]) {
        found.insert(text("{} {} at {}:{}", finding["severity"].get<std::string>(), finding["rule"].get<std::string>(),
                          finding["file"].is_null() ? "" : finding["file"].get<std::string>(), finding["line"].dump()));
    }
    CHECK_EQ(join(Words(found.begin(), found.end()), "; "), join(Words(expected.begin(), expected.end()), "; "));
    CHECK_EQ(run.status, expected.empty() ? 0 : 86);
    return run;
}

} // namespace abide::test
