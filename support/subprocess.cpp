#include "support/subprocess.hpp"

#include "support/error.hpp"
#include "support/temporary_folder.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <spawn.h>
#include <sstream>

namespace abide {

namespace {

std::vector<char*> pointers_to(std::vector<std::string>& words) {
    std::vector<char*> pointers(words.size() + 1);
    std::ranges::transform(words, pointers.begin(), [](std::string& word) { return word.data(); });
    return pointers;
}

void limit_resources(unsigned cpu_seconds) {
    constexpr rlimit none{0, 0};
    constexpr rlimit files{64 * mebibyte, 64 * mebibyte};
    constexpr rlimit memory{gibibyte, gibibyte};
    const rlimit time{cpu_seconds, cpu_seconds + 1}; // The first sends a signal that tells the cause.
    setrlimit(RLIMIT_CORE, &none);
    setrlimit(RLIMIT_FSIZE, &files);
    setrlimit(RLIMIT_DATA, &memory);
    setrlimit(RLIMIT_CPU, &time);
}

/// Returns the child, or -1 with errno set.
pid_t spawn(std::vector<std::string> words, const Restraints& restraints, int output, int errors) {
    const char* path = std::getenv("PATH");
    std::vector<std::string> variables{text("PATH={}", path != nullptr ? path : ""), "LC_ALL=C"};
    Descriptor rules;
    if (restraints.sandbox != nullptr) {
        variables.push_back(text("TMPDIR={}", restraints.sandbox->writable));
        rules = rules_of(*restraints.sandbox);
    }
    const std::vector<char*> arguments = pointers_to(words);
    const std::vector<char*> environment = pointers_to(variables);
    const Descriptor nothing(open("/dev/null", O_RDONLY | O_CLOEXEC));
    // The group lets a signal to abide reach the programs that a compiler's driver starts. Grading has groups of its
    // own.
    const bool gets_own_group = restraints.sandbox == nullptr && has_temporary_folder();
    const DeferredSignals deferred;
    volatile int failure = 0;
    // posix_spawn can neither set limits nor confine.
    const pid_t child = vfork(); // NOLINT(bugprone-unsafe-functions)
    if (child == 0) {
        if (gets_own_group) {
            setpgid(0, 0);
        }
        sigprocmask(SIG_SETMASK, &deferred.mask_before(), nullptr);
        if (restraints.cpu_seconds) {
            limit_resources(*restraints.cpu_seconds);
        }
        if (dup2(output, STDOUT_FILENO) >= 0 && dup2(errors, STDERR_FILENO) >= 0 &&
            dup2(nothing.number(), STDIN_FILENO) >= 0 && submit_to(rules)) {
            execvpe(arguments[0], arguments.data(), restraints.sandbox != nullptr ? environment.data() : environ);
        }
        failure = errno;
        _exit(1);
    }
    if (failure != 0) {
        waitpid(child, nullptr, 0);
        errno = failure;
    } else if (gets_own_group && child > 0) {
        set_running_tool(child);
    }
    return failure != 0 ? -1 : child;
}

/// Above the standard streams, even if one of those is closed.
Descriptor file_in_memory() {
    return Descriptor(
        fcntl(Descriptor(memfd_create("output", MFD_CLOEXEC)).number(), F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
}

} // namespace

CommandResult run_command(const std::vector<std::string>& command, const Restraints& restraints) {
    const Descriptor output = file_in_memory();
    const Descriptor errors = file_in_memory();
    const pid_t child = spawn(command, restraints, output.number(), errors.number());
    if (child < 0) {
        throw ToolFailure(command[0], "cannot be started: " + describe_errno(errno), "install it, or check PATH");
    }
    int status = 0;
    pid_t ended = 0;
    while ((ended = waitpid(child, &status, 0)) < 0 && errno == EINTR) {
    }
    set_running_tool(0);
    if (ended < 0) {
        throw ToolFailure(command[0], "cannot be waited for: " + describe_errno(errno), "do not ignore SIGCHLD");
    }
    return {.status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status),
            .output = std::string(MappedFile(output.number(), command[0]).characters()),
            .errors = std::string(MappedFile(errors.number(), command[0]).characters())};
}

pid_t start_command(const std::vector<std::string>& command) {
    std::vector<std::string> words = command;
    pid_t child = 0;
    if (const int failure =
            posix_spawnp(&child, command[0].c_str(), nullptr, nullptr, pointers_to(words).data(), environ);
        failure != 0) {
        throw ToolFailure(command[0], "cannot be started: " + describe_errno(failure), "install it, or check PATH");
    }
    return child;
}

std::optional<Path> find_on_path(const std::string& program) {
    const char* folders = std::getenv("PATH");
    std::istringstream list(folders != nullptr ? folders : "");
    for (std::string folder; std::getline(list, folder, ':');) {
        if (Path candidate = Path(folder) / program; access(candidate.c_str(), X_OK) == 0) {
            return candidate;
        }
    }
    return std::nullopt;
}

} // namespace abide
