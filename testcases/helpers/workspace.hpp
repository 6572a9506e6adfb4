// Most tests write a guest's source, run the real abide on it with the real toolchain, and look at what comes out.
#pragma once

#include "harness/toolchain.hpp"
#include "support/file.hpp"
#include "support/format.hpp"
#include "support/subprocess.hpp"
#include "support/temporary_folder.hpp"

#include <doctest/doctest.h>
#include <nlohmann/json.hpp>

#include <ostream>

namespace abide::test {

struct Run : CommandResult {
    /// Null if the guest never started. Mutable, so that a missing member reads as null and fails its check.
    mutable nlohmann::json report;

    [[nodiscard]] bool says(std::string_view words) const { return errors.find(words) != std::string::npos; }
    /// Exit status 0, and not a word from abide.
    void check_clean() const;
    /// Exit status 125, and a message with these words and advice.
    void check_refused(std::string_view words) const;
    void check_says(std::string_view words) const;
};

/// A temporary folder, which is the current one while it exists.
class Workspace {
public:
    Workspace();
    Workspace(const Workspace&) = delete;
    Workspace& operator=(const Workspace&) = delete;
    ~Workspace();

private:
    Path previous_;
    TemporaryFolder folder_;
};

/// Returns the name.
std::string write_file(const std::string& name, std::string_view contents);
std::string read_file(const Path& path);
std::string in_repository(const std::string& relative);
/// The sysroot that scripts/fetch-programs fills.
std::string debian_sysroot();

/// `abide run --json ... WORDS`
Run abide_run(const Words& words);
/// The same for another job, such as `call`.
Run abide_job(const std::string& job, const Words& words);
/// A shell command in which $ABIDE is the program.
Run shell(const std::string& command);
/// The start of a command line for shell().
std::string memory_cap(int megabytes);
/// Runs a tool that has to succeed, and returns its output.
std::string tool(const Words& command);
/// Builds with GCC, or with Clang and LLD, and returns the output's name.
std::string gcc(const std::string& output, const Words& arguments);
std::string clang(const std::string& output, const Words& arguments);

/// Runs the program under abide with `options` and under qemu-aarch64, and checks that they agree and abide is silent.
std::string check_like_qemu(const Words& command, const Words& options = {"--check", "all"},
                            const std::string& sysroot = "/usr/aarch64-linux-gnu");

/// The start and the end of a routine that has a frame record.
inline const std::string enter = "stp x29, x30, [sp, #-16]!\nmov x29, sp\n";
inline const std::string leave = "ldp x29, x30, [sp], #16\nret\n";

/// A main with a frame record that gives x19-x22 and d8-d9 known values, and calls f with 5 in x0; then `f:` and
/// `rest`.
std::string main_calling_f(const std::string& rest);

/// Runs a source in which `// <- rule` marks each line where a finding must point, and checks that there are just
/// those.
Run check_marked(const std::string& source, const Words& more = {});

} // namespace abide::test
