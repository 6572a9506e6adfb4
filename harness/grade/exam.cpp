#include "harness/grade/exam.hpp"

#include "harness/direct_link.hpp"
#include "harness/routine/driver.hpp"
#include "support/subprocess.hpp"

#include <algorithm>

namespace abide {
namespace {

/// Where programs and their libraries lie below a prefix such as /usr. Its share/ and src/ may hold a lab.
void add_tool_folders(std::vector<Path>& folders, const Path& prefix) {
    for (const char* name : {"bin", "lib", "lib64", "libexec", "include", "aarch64-linux-gnu", "x86_64-linux-gnu",
                             "aarch64-none-linux-gnu", "aarch64-conda-linux-gnu", "aarch64-suse-linux"}) {
        std::error_code absent;
        if (const Path folder = std::filesystem::canonical(prefix / name, absent);
            !absent && std::ranges::count(folders, folder) == 0) {
            folders.push_back(folder);
        }
    }
}

std::string gnu_tool(const Toolchain& toolchain, const char* name) {
    const std::string path(trimmed(run_command(toolchain.driver + Words{text("-print-prog-name={}", name)}).output));
    return path.starts_with('/') ? path : "";
}

} // namespace

Exam::Exam(Lab given, const std::optional<std::string>& compiler, bool is_confined)
    : lab(std::move(given)), compiler_(compiler), is_confined_(is_confined), tool_folders_{"/etc/ld.so.cache"} {
    if (is_confined && !has_landlock()) {
        throw Error(
            "grade", "this system has no Landlock, so a submission's build could read any of your files",
            "use Linux 5.13 or later, and in a container allow the landlock calls; or accept that with --no-sandbox");
    }
    add_tool_folders(tool_folders_, "/");
    add_tool_folders(tool_folders_, "/usr");
    for (const Target target : lab.targets) {
        papers.push_back(prepare(target));
    }
    for (const Path& path : lab.used_files) {
        require_private(path);
    }
    require_private(folder.path());
}

Paper Exam::prepare(Target target) {
    const Path tools = folder.path() / "tools";
    const Path objects = folder.path() / "harness" / name_of(target);
    std::filesystem::create_directories(objects);
    Paper paper{target,
                find_toolchain(target, target == Target::linux_os || lab.targets.size() == 1 ? compiler_ : std::nullopt,
                               tools)};
    std::string& driver = paper.toolchain.driver.front();
    if (const auto program =
            driver.find('/') != std::string::npos ? std::optional<Path>(driver) : find_on_path(driver)) {
        driver = std::filesystem::absolute(*program);
        add_tool_folders(tool_folders_, Path(driver).parent_path().parent_path());
        add_tool_folders(tool_folders_, std::filesystem::canonical(driver).parent_path().parent_path());
    }
    if (target == Target::linux_os && paper.toolchain.link_flags.empty()) {
        paper.toolchain.assembler = gnu_tool(paper.toolchain, "as");
        paper.toolchain.linker = gnu_tool(paper.toolchain, "ld");
    }

    Builder builder(build_options(), objects, target, paper.toolchain);
    paper.driver = builder.assemble_driver(driver_for({}, target));
    if (!paper.toolchain.linker.empty() && lab.link_flags.empty()) {
        paper.bare_driver = builder.assemble_driver(bare_driver());
        paper.toolchain.direct_link = DirectLink::find(paper.toolchain, lab.compile_flags);
    }
    for (const LabTest& test : lab.tests) {
        for (const Path& file : test.with) {
            try {
                if (!paper.harness.contains(file)) {
                    // A copy, since the linker is to read nothing in the lab's folder.
                    const Path copy = objects / text("{}-{}", paper.harness.size(), file.filename());
                    const bool is_source = kind_of(file) < InputKind::object;
                    paper.harness[file] =
                        builder.compile(is_source || !std::filesystem::copy_file(file, copy) ? file : copy);
                }
            } catch (const Error& error) {
                throw at_place(test.place, error);
            }
        }
    }
    check_toolchain(paper);
    set_questions(*this, paper, papers.empty() ? nullptr : &papers.front());
    return paper;
}

/// If the tools did not work in the sandbox, every student would seem to be at fault.
void Exam::check_toolchain(const Paper& paper) const {
    const Path work = folder.path() / "trial";
    std::filesystem::create_directory(work);
    Builder builder(build_options(), work, paper.target, paper.toolchain);
    builder.confine_to(sandbox_for(work, true));
    try {
        std::vector<Unit> units{paper.driver};
        for (const std::string& name : lab.files) {
            if (kind_of(name) < InputKind::object) {
                OutputFile(work / name).write("\n");
                units.push_back(builder.compile(work / name));
            }
        }
        Session(builder.link(units, work / "trial"), process_options(), std::nullopt).start_afresh();
    } catch (const Error& error) {
        throw ToolFailure("grade", text("an empty submission cannot be built and started ({})", error.what()),
                          "check the toolchain, and the lab's cflags and ldflags; the sandbox hides all but the "
                          "toolchain's own folders",
                          error.tool_output());
    }
    std::filesystem::remove_all(work);
}

BuildOptions Exam::build_options() const {
    return {.inputs = {lab.files.begin(), lab.files.end()},
            .compiler = lab.targets.size() == 1 ? compiler_ : std::nullopt,
            .compile_flags = lab.compile_flags,
            .link_flags = lab.link_flags,
            .uses_m4 = lab.uses_m4};
}

ProcessOptions Exam::process_options() const {
    constexpr double seconds_at_worst =
        120; // Only a machine in trouble, or a guest that waits for nothing, takes so long.
    return {.seed = lab.seed,
            .seeded_entropy = true,
            .confined = true,
            .is_repeatable = true,
            .limits = {.seconds = seconds_at_worst, .memory = lab.max_memory},
            .stack_size = 8 * mebibyte};
}

Sandbox Exam::sandbox_for(const Path& work_folder, bool links) const {
    Sandbox sandbox{tool_folders_, work_folder, is_confined_};
    sandbox.readable.push_back(folder.path() / "tools");
    if (links) {
        sandbox.readable.push_back(folder.path() / "harness");
    }
    return sandbox;
}

void Exam::require_private(const Path& path) const {
    const std::string real = std::filesystem::weakly_canonical(path);
    for (const Path& open_folder : is_confined_ ? tool_folders_ : std::vector<Path>{}) {
        if (real.starts_with((open_folder / "").native())) {
            throw Error(path, text("lies in {}, which a submission's build can read", open_folder),
                        "move it out of the toolchain's folders");
        }
    }
}

} // namespace abide
