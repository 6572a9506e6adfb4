#include "support/temporary_folder.hpp"

#include "support/error.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <sys/prctl.h>

namespace abide {
namespace {

constexpr std::array ending_signals{SIGINT, SIGTERM, SIGHUP, SIGQUIT};

TemporaryFolder* newest_folder = nullptr;
std::atomic<pid_t> running_tool = 0;

/// It allocates nothing, as std::filesystem would.
void remove_entry(int parent, const char* name) {
    if (unlinkat(parent, name, 0) == 0 || errno != EISDIR) {
        return;
    }
    fchmodat(parent, name, S_IRWXU, 0);
    const Descriptor folder(openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    alignas(dirent64) std::array<char, 1024> entries{};
    for (ssize_t size = 0; (size = getdents64(folder.number(), entries.data(), entries.size())) > 0;) {
        for (const char* next = entries.data(); next < entries.data() + size;) {
            const auto* entry = reinterpret_cast<const dirent64*>(next);
            if (const std::string_view inner = &entry->d_name[0]; inner != "." && inner != "..") {
                remove_entry(folder.number(), &entry->d_name[0]);
            }
            next += entry->d_reclen;
        }
    }
    unlinkat(parent, name, AT_REMOVEDIR);
}

/// SIGTERM comes first, on which a compiler removes its own temporary files.
void stop_tool(pid_t group) {
    constexpr int most_waits = 200;
    constexpr timespec wait{0, 5'000'000};
    prctl(PR_SET_CHILD_SUBREAPER, 1); // So that abide can wait for the programs that the compiler's driver started.
    kill(-group, SIGTERM);
    for (int waits = 0; waits < most_waits; ++waits) {
        const pid_t ended = waitpid(-group, nullptr, WNOHANG);
        if (ended < 0) {
            return;
        }
        if (ended == 0) {
            nanosleep(&wait, nullptr);
        }
    }
    kill(-group, SIGKILL);
}

sigset_t ending_set() {
    sigset_t set;
    sigemptyset(&set);
    for (const int number : ending_signals) {
        sigaddset(&set, number);
    }
    return set;
}

} // namespace

DeferredSignals::DeferredSignals() {
    const sigset_t set = ending_set();
    sigprocmask(SIG_BLOCK, &set, &mask_before_);
}

DeferredSignals::~DeferredSignals() {
    sigprocmask(SIG_SETMASK, &mask_before_, nullptr);
}

TemporaryFolder::TemporaryFolder() : maker_(getpid()) {
    const DeferredSignals deferred;
    const char* parent = std::getenv("TMPDIR");
    std::string name =
        std::filesystem::absolute(parent != nullptr && *parent != '\0' ? parent : "/tmp") / "abide-XXXXXX";
    if (mkdtemp(name.data()) == nullptr) {
        throw ToolFailure(Path(name).parent_path(), "cannot hold a temporary folder: " + describe_errno(errno),
                          "set TMPDIR to a folder that you can write to");
    }
    path_ = name;
    older_ = std::exchange(newest_folder, this);
    // While a guest runs, the handlers are others, and a signal ends the run in an orderly way.
    for (const int number : ending_signals) {
        if (struct sigaction action{}; sigaction(number, nullptr, &action) == 0 && action.sa_handler == SIG_DFL) {
            action.sa_handler = on_signal;
            action.sa_mask = ending_set();
            sigaction(number, &action, nullptr);
        }
    }
}

TemporaryFolder::~TemporaryFolder() {
    const DeferredSignals deferred;
    if (getpid() == maker_) {
        remove_tree(path_);
    }
    TemporaryFolder** link = &newest_folder;
    while (*link != this) {
        link = &(*link)->older_;
    }
    *link = older_;
}

void TemporaryFolder::on_signal(int number) {
    if (const pid_t group = running_tool; group != 0) {
        stop_tool(group);
    }
    for (const TemporaryFolder* folder = newest_folder; folder != nullptr; folder = folder->older_) {
        if (folder->maker_ == getpid()) {
            remove_tree(folder->path_);
        }
    }
    std::signal(number, SIG_DFL);
    std::raise(number); // It takes effect when the handler returns.
}

void set_running_tool(pid_t group) {
    running_tool = group;
}

bool has_temporary_folder() {
    return newest_folder != nullptr;
}

void remove_tree(const Path& folder) {
    remove_entry(AT_FDCWD, folder.c_str());
}

} // namespace abide
