// Folders are watched, and not files, since many editors save by writing a new file and renaming it.
#include "cli/edit_loop.hpp"

#include "harness/input_kind.hpp"
#include "support/address.hpp"
#include "support/error.hpp"

#include <poll.h>
#include <sys/inotify.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <map>

namespace abide {
namespace {

class Saves {
public:
    explicit Saves(const Words& words) {
        for (std::size_t index = 0; index < words.size(); ++index) {
            // What follows an option may be a report, which the run itself writes.
            const bool may_be_output = index > 0 && words[index - 1].starts_with("--") &&
                                       words[index - 1] != "--watch" && words[index - 1] != "--allow-file";
            const Path path = words[index].substr(words[index].starts_with("--") ? words[index].find('=') + 1 : 0);
            std::error_code absent;
            if (std::filesystem::is_directory(path, absent)) {
                watch(path);
            } else if (std::filesystem::exists(path, absent) || is_edited_by_hand(path)) {
                const int folder = watch(std::filesystem::absolute(path).parent_path());
                if (!words[index].starts_with("--") && !(may_be_output && is_report(path))) {
                    named_.emplace(folder, path.filename());
                }
            }
        }
    }

    [[nodiscard]] int descriptor() const { return events_.number(); }

    /// Takes what has happened, and waits a moment for the rest of one save.
    [[nodiscard]] bool has_new_save() const {
        constexpr int quiet_milliseconds = 60;
        bool is_saved = false;
        std::array<char, 16 * kibibyte> buffer{};
        for (pollfd more{descriptor(), POLLIN}; poll(&more, 1, is_saved ? quiet_milliseconds : 0) > 0;) {
            const auto size =
                static_cast<std::size_t>(std::max<ssize_t>(read(descriptor(), buffer.data(), buffer.size()), 0));
            for (std::size_t offset = 0; offset < size;) {
                const auto* event = reinterpret_cast<const inotify_event*>(&buffer.at(offset));
                const Path name = event->len != 0 ? &buffer.at(offset + sizeof *event) : "";
                is_saved = is_saved || named_.contains({event->wd, name}) || is_edited_by_hand(name);
                offset += sizeof *event + event->len;
            }
        }
        return is_saved;
    }

private:
    static bool has_ending(const Path& path, std::initializer_list<const char*> endings) {
        return std::ranges::any_of(endings, [&](const char* ending) { return path.extension() == ending; });
    }
    static bool is_edited_by_hand(const Path& path) {
        return !path.filename().native().starts_with('.') &&
               (kind_of(path) < InputKind::object || has_ending(path, {".h", ".hpp", ".inc", ".m4", ".toml"}));
    }
    static bool is_report(const Path& path) {
        return has_ending(path, {"", ".json", ".sarif", ".xml", ".html", ".csv", ".zip", ".txt"});
    }

    // NOLINTNEXTLINE(readability-make-member-function-const): it changes what the kernel watches.
    int watch(const Path& folder) {
        const int number = inotify_add_watch(descriptor(), folder.c_str(), IN_CLOSE_WRITE | IN_MOVED_TO);
        if (number < 0) {
            throw Error(folder, "cannot be watched: " + describe_errno(errno), "check the path");
        }
        return number;
    }

    Descriptor events_{inotify_init1(IN_CLOEXEC)};
    std::set<std::pair<int, Path>> named_;
};

std::string ending_text(int status) {
    if (WIFSIGNALED(status)) {
        return text("was ended by SIG{}",
                    sigabbrev_np(WTERMSIG(status)) != nullptr ? sigabbrev_np(WTERMSIG(status)) : "NAL");
    }
    return text("ended with status {}", WEXITSTATUS(status));
}

} // namespace

void run_on_each_save(const Words& words, const OutputFile& errors, const std::function<int()>& job) {
    const Saves saves(words);
    for (std::signal(SIGCHLD, SIG_DFL);;) {
        errors.try_write(text("{}abide: running\n", errors.is_terminal() ? "\x1b[H\x1b[2J" : ""));
        const pid_t child = fork();
        if (child == 0) {
            prctl(PR_SET_PDEATHSIG, SIGTERM);
            close(saves.descriptor());
            _exit(job());
        }
        const Descriptor end_of_child(child > 0 ? static_cast<int>(syscall(SYS_pidfd_open, child, 0)) : -1);
        if (end_of_child.number() < 0) {
            throw ToolFailure("--watch", "cannot start a run: " + describe_errno(errno),
                              "it needs Linux 5.3, and room for a process");
        }
        std::array waits{pollfd{saves.descriptor(), POLLIN}, pollfd{end_of_child.number(), POLLIN}};
        pollfd& running = waits.back();
        int status = 0;
        while (!saves.has_new_save()) {
            if (poll(waits.data(), waits.size(), -1) > 0 && running.revents != 0) {
                waitpid(child, &status, 0);
                running.fd = -1;
                errors.try_write(text("abide: the run {}; waiting for a save, or Ctrl-C\n", ending_text(status)));
            }
        }
        if (constexpr int patience_milliseconds = 2000; running.fd >= 0) {
            kill(child, SIGTERM); // So that it removes what it has built.
            poll(&running, 1, patience_milliseconds);
            kill(child, SIGKILL);
            waitpid(child, &status, 0);
        }
    }
}

} // namespace abide
