#include "harness/grade/lab_tools.hpp"

#include <archive.h>
#include <archive_entry.h>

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
    std::string zip;
    const std::unique_ptr<archive, int (*)(archive*)> writer(archive_write_new(), archive_write_free);
    archive_write_set_format_zip(writer.get());
    archive_write_set_bytes_in_last_block(writer.get(), 1);
    archive_write_open(
        writer.get(), &zip, nullptr,
        [](archive*, void* to, const void* bytes, std::size_t size) {
            static_cast<std::string*>(to)->append(static_cast<const char*>(bytes), size);
            return static_cast<la_ssize_t>(size);
        },
        nullptr);
    const auto add = [&](const std::string& name, std::string_view contents, mode_t mode) {
        const std::unique_ptr<archive_entry, void (*)(archive_entry*)> entry(archive_entry_new(), archive_entry_free);
        archive_entry_set_pathname(entry.get(), name.c_str());
        archive_entry_set_mode(entry.get(), AE_IFREG | mode);
        archive_entry_set_size(entry.get(), std::ssize(contents));
        if (archive_write_header(writer.get(), entry.get()) < ARCHIVE_WARN ||
            archive_write_data(writer.get(), contents.data(), contents.size()) < 0) {
            throw ToolFailure(name, "cannot be packed", "free some memory");
        }
    };

    const Path lab_file = std::filesystem::absolute(lab.path).lexically_normal();
    for (const Path& file : files_to_pack(lab)) {
        const Path name = file.lexically_relative(lab_file.parent_path());
        if (*name.begin() == "..") {
            throw Error(file, "lies outside the lab's folder", "move it there");
        }
        add("lab" / (file == lab_file ? "abide-lab.toml" : name), MappedFile(file).characters(), 0644);
    }
    add("abide", MappedFile("/proc/self/exe").characters(), 0755);
    const bool needs_clang = std::ranges::count(lab.targets, Target::macos) != 0;
    add("setup.sh",
        text("#!/usr/bin/env bash\nset -e\napt-get update\napt-get install -y g++-aarch64-linux-gnu m4{}\nchmod +x "
             "/autograder/source/abide\n",
             needs_clang ? " clang lld" : ""),
        0755);
    add("run_autograder",
        text("#!/usr/bin/env bash\ncd \"$(dirname \"$0\")\"\nexec source/abide grade source/lab/abide-lab.toml "
             "submission --gradescope results/results.json{}\n",
             is_confined ? "" : " --no-sandbox"),
        0755);
    archive_write_close(writer.get());
    return zip;
}

} // namespace abide
