#include "support/subprocess.hpp"

#include "support/error.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <sstream>

namespace abide {

namespace {

void confine(pid_t child, unsigned cpu_seconds) {
    for (const auto& [resource, most] : {std::pair{RLIMIT_CORE, rlim_t{0}},
                                         {RLIMIT_CPU, cpu_seconds},
                                         {RLIMIT_FSIZE, 64 * mebibyte},
                                         {RLIMIT_DATA, gibibyte}}) {
        const rlimit limit{most, most};
        prlimit(child, resource, &limit, nullptr);
    }
}

} // namespace

CommandResult run_command(const std::vector<std::string>& command, std::optional<unsigned> cpu_seconds) {
    const Descriptor output(memfd_create("output", MFD_CLOEXEC));
    const Descriptor errors(memfd_create("errors", MFD_CLOEXEC));
    std::vector<std::string> words = command;
    std::vector<char*> arguments(words.size() + 1);
    for (std::size_t index = 0; index < words.size(); ++index) {
        arguments[index] = words[index].data();
    }

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, output.number(), STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, errors.number(), STDERR_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    pid_t child = 0;
    const int failure = posix_spawnp(&child, arguments[0], &actions, nullptr, arguments.data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    if (failure != 0) {
        throw Error(command[0], "cannot be started: " + describe_errno(failure), "install it, or check PATH");
    }

    if (cpu_seconds) {
        confine(child, *cpu_seconds);
    }

    int status = 0;
    while (waitpid(child, &status, 0) < 0) {
        if (errno != EINTR) {
            throw Error(command[0], "cannot be waited for: " + describe_errno(errno), "do not ignore SIGCHLD");
        }
    }
    return {.status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status),
            .output = std::string(MappedFile(output.number(), command[0]).characters()),
            .errors = std::string(MappedFile(errors.number(), command[0]).characters())};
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
