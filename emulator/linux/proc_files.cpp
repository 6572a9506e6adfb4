#include "emulator/linux/proc_files.hpp"

#include "emulator/linux/proc_contents.hpp"
#include "emulator/os/files.hpp"

#include <dirent.h>
#include <sys/mman.h>
#include <unistd.h>

#include <charconv>

namespace abide::linux_os {
namespace {

/// The thread that a part of the path names, or null.
Thread* thread_in_path(Process& process, int folder, const std::string& path) {
    if (process.is_alone() && process.thread().id == getpid()) {
        return nullptr;
    }
    for (const Path& part : Path(path)) {
        int id = 0;
        const std::string& name = part.native();
        if (std::from_chars(name.data(), name.data() + name.size(), id).ptr == name.data() + name.size() &&
            id != getpid() && process.scheduler.find(id) != nullptr &&
            (path.find("proc/") != std::string::npos || is_in_proc(folder))) {
            return process.scheduler.find(id);
        }
    }
    return nullptr;
}

struct OwnProcEntry {
    std::string name; ///< "maps" for /proc/PID/maps and for /proc/PID/task/PID/maps, and empty for those folders.
    bool is_of_thread = false;
};

/// Nothing unless the descriptor is of this process's folder in /proc, or of something there.
std::optional<OwnProcEntry> own_proc_entry(const Path& path) {
    for (const bool is_of_thread : {true, false}) {
        const std::string start = is_of_thread ? text("/proc/{0}/task/{0}/", getpid()) : text("/proc/{}/", getpid());
        if ((path.native() + '/').starts_with(start)) {
            return OwnProcEntry{path.native().substr(std::min(start.size(), path.native().size())), is_of_thread};
        }
    }
    return std::nullopt;
}

void replace_contents(int descriptor, const std::string& contents) {
    const Descriptor file(memfd_create("proc", 0));
    if (file.number() < 0 || pwrite(file.number(), contents.data(), contents.size(), 0) < 0 ||
        dup3(file.number(), descriptor, (fcntl(descriptor, F_GETFD) & FD_CLOEXEC) != 0 ? O_CLOEXEC : 0) < 0) {
        fail_with(errno);
    }
}

} // namespace

std::string without_thread_id(Process& process, int folder, const std::string& path) {
    const Thread* named = thread_in_path(process, folder, path);
    return named != nullptr ? replaced(path, std::to_string(named->id), std::to_string(getpid())) : path;
}

bool is_own_executable(int folder, const std::string& path) {
    if (path != "exe" && !path.ends_with("/exe")) {
        return false;
    }
    const Descriptor link(openat(folder, path.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
    return path == "/proc/self/exe" ||
           own_proc_entry(path_of_descriptor(link.number())).value_or(OwnProcEntry{}).name == "exe";
}

void substitute_proc_file(Process& process, int descriptor, int folder, const std::string& path) {
    if (!is_in_proc(descriptor)) {
        return;
    }
    const Path real_path = path_of_descriptor(descriptor);
    const bool has_contents = (fcntl(descriptor, F_GETFL) & O_PATH) == 0;
    if (real_path == "/proc/cpuinfo" && has_contents) {
        return replace_contents(descriptor, processor_list(process.cpu().model()));
    }
    const auto entry = own_proc_entry(real_path);
    if (!entry) {
        return;
    }
    const Thread* thread = thread_in_path(process, folder, path);
    if (const auto known = process.proc_files.find(folder); thread == nullptr && known != process.proc_files.end()) {
        thread = path.starts_with('/') ? nullptr : process.scheduler.find(known->second.thread);
    } else if (thread == nullptr && path.find("thread-self") != std::string::npos) {
        thread = &process.thread();
    }
    const bool is_of_thread = entry->is_of_thread || thread != nullptr;
    thread = thread != nullptr ? thread : &process.scheduler.threads().begin()->second;
    if (entry->name.empty() || entry->name == "comm") {
        process.proc_files[descriptor] = {thread->id, entry->name == "comm" &&
                                                          (fcntl(descriptor, F_GETFL) & O_ACCMODE) != O_RDONLY};
    }
    if (const auto contents =
            has_contents ? proc_contents(process, *thread, is_of_thread, entry->name) : std::nullopt) {
        replace_contents(descriptor, *contents);
    }
}

void close_proc_file(Process& process, int descriptor) {
    if (const auto file = process.proc_files.extract(descriptor); file && file.mapped().sets_name) {
        std::array<char, 16> name{};
        const off_t written = std::min<off_t>(lseek(descriptor, 0, SEEK_CUR), name.size() - 1);
        if (Thread* thread = process.scheduler.find(file.mapped().thread);
            thread != nullptr && written > 0 &&
            pread(descriptor, name.data(), static_cast<std::size_t>(written), 0) > 0) {
            thread->name = name.data();
        }
    }
}

/// The descriptor's position counts the entries that have been read.
std::optional<std::int64_t> list_threads_in_proc(Process& process, int descriptor, Address buffer, std::uint64_t size) {
    if (!is_in_proc(descriptor) ||
        own_proc_entry(path_of_descriptor(descriptor)).value_or(OwnProcEntry{}).name != "task") {
        return std::nullopt;
    }
    std::vector<std::string> names{".", ".."};
    for (const auto& [id, thread] : process.scheduler.threads()) {
        names.push_back(std::to_string(id));
    }
    constexpr std::uint16_t entry_size = 32;
    off_t position = lseek(descriptor, 0, SEEK_CUR);
    std::uint64_t used = 0;
    for (; position >= 0 && position < std::ssize(names) && used + entry_size <= size; used += entry_size) {
        const std::string& name = names[static_cast<std::size_t>(position++)];
        dirent64 entry{static_cast<ino_t>(position), position, entry_size, DT_DIR};
        name.copy(&entry.d_name[0], name.size());
        process.memory().write_bytes(buffer + used, std::as_bytes(std::span(&entry, 1)).first(entry_size));
    }
    lseek(descriptor, position, SEEK_SET);
    return used == 0 && position < std::ssize(names) ? -EINVAL : static_cast<std::int64_t>(used);
}

} // namespace abide::linux_os
