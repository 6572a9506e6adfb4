#include "harness/grade/lab_tools.hpp"

#include "harness/grade/archives.hpp"

#include <algorithm>
#include <sys/auxv.h>

namespace abide {
namespace {

constexpr std::string_view starter_lab = R"lab(name = "Lab 1: sums"
files = ["sum.s"]               # what a student hands in
reference = "solution/sum.c"    # paths count from this file
solution = "solution"           # for `abide lab check`
strict = true                   # every label that is called must follow the convention

[penalties]                     # charged once, in place of failing the test
callee-saved-gpr = 1

[[test]]
name = "one to ten"
points = 2
proto = "long sum_to(long n)"
args = [10]
returns = 55

[[test]]
name = "agrees with the reference"
points = 3
proto = "long sum_to(long n)"
random = { n = "0..1000" }
visibility = "hidden"
)lab";

constexpr std::string_view starter_reference = "long sum_to(long n) {\n    return n * (n + 1) / 2;\n}\n";

constexpr std::string_view starter_solution = R"(    .text
    .globl sum_to
sum_to:
    mov x1, #0
1:  cbz x0, 2f
    add x1, x1, x0
    sub x0, x0, #1
    b 1b
2:  mov x0, x1
    ret
)";

/// The lab's files, and the headers that lie beside them.
std::set<Path> files_to_pack(const Lab& lab) {
    std::set<Path> files = lab.used_files;
    for (const Path& file : lab.used_files) {
        for (const Path& neighbour : std::filesystem::directory_iterator(file.parent_path())) {
            if (std::ranges::count(std::array{".h", ".hpp", ".inc", ".m4"}, neighbour.extension()) != 0) {
                files.insert(neighbour);
            }
        }
    }
    return files;
}

} // namespace

void write_starter_lab(const Path& folder) {
    const std::map<Path, std::string_view> files{{folder / "lab.toml", starter_lab},
                                                 {folder / "solution/sum.c", starter_reference},
                                                 {folder / "solution/sum.s", starter_solution}};
    std::error_code reported_below;
    for (const auto& [path, contents] : files) {
        if (std::filesystem::exists(path, reported_below)) {
            throw Error(path, "exists already", "name a new folder");
        }
    }
    make_folder(folder / "solution");
    for (const auto& [path, contents] : files) {
        replace_file(path, contents);
    }
}

std::string autograder_zip(const Lab& lab, bool is_confined) {
    if (const bool has_dynamic_linker = getauxval(AT_BASE) != 0; has_dynamic_linker) {
        throw Error("lab gradescope", "this abide needs shared libraries, which Gradescope's machines lack",
                    "use a static abide, as scripts/build and the packages give");
    }
    std::vector<ZipEntry> entries;
    const auto add = [&](const std::string& name, std::string_view contents, bool is_executable) {
        entries.push_back({name, std::string(contents), is_executable});
    };
    const Path lab_file = std::filesystem::absolute(lab.path).lexically_normal();
    for (const Path& file : files_to_pack(lab)) {
        const Path name = file.lexically_relative(lab_file.parent_path());
        if (*name.begin() == "..") {
            throw Error(file, "lies outside the lab's folder", "move it there");
        }
        add("lab" / (file == lab_file ? "abide-lab.toml" : name), MappedFile(file).characters(), false);
    }
    add("abide", MappedFile("/proc/self/exe").characters(), true);
    const bool needs_clang = std::ranges::count(lab.targets, Target::macos) != 0;
    add("setup.sh",
        text("#!/usr/bin/env bash\nset -e\napt-get update\napt-get install -y g++-aarch64-linux-gnu m4{}\nchmod +x "
             "/autograder/source/abide\n",
             needs_clang ? " clang lld" : ""),
        true);
    add("run_autograder",
        text("#!/usr/bin/env bash\ncd \"$(dirname \"$0\")\"\nexec source/abide grade source/lab/abide-lab.toml "
             "submission --gradescope results/results.json{}\n",
             is_confined ? "" : " --no-sandbox"),
        true);
    return make_zip(entries);
}

} // namespace abide
