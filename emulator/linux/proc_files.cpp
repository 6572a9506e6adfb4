#include "emulator/linux/proc_files.hpp"

#include <linux/magic.h>
#include <sys/statfs.h>
#include <unistd.h>

namespace abide::linux_os {
namespace {

std::string memory_map(const AddressSpace& memory) {
    std::string lines;
    for (const auto& [start, mapping] : memory.mappings()) {
        const Permissions allowed = mapping.permissions;
        lines += text("{:08x}-{:08x} {}{}{}{} {:08x} 00:00 0 {}\n", start.value, mapping.range.end.value,
                      allowed.read ? 'r' : '-', allowed.write ? 'w' : '-', allowed.execute ? 'x' : '-',
                      mapping.shared ? 's' : 'p', mapping.from_file ? mapping.file_offset : 0, mapping.name);
    }
    return lines;
}

} // namespace

std::string own_proc_file(const std::string& path) {
    if (!path.starts_with("/proc/")) {
        return {};
    }
    const Path folder = Path(path).parent_path();
    const bool is_own = folder == "/proc/self" || folder == "/proc/thread-self" || folder == text("/proc/{}", getpid());
    return is_own ? Path(path).filename() : "";
}

std::optional<std::string> proc_file_contents(const Process& process, const std::string& name) {
    if (name == "maps") {
        return memory_map(process.machine.memory);
    }
    if (name == "auxv") {
        return process.auxiliary_vector;
    }
    if (name == "cmdline") {
        return join(process.options.arguments, std::string(1, '\0')) + '\0';
    }
    return std::nullopt;
}

Path path_of_descriptor(int descriptor) {
    std::error_code no_proc;
    return std::filesystem::read_symlink(text("/proc/self/fd/{}", descriptor), no_proc);
}

bool is_process_memory(int descriptor) {
    struct statfs file_system{};
    return fstatfs(descriptor, &file_system) == 0 && file_system.f_type == PROC_SUPER_MAGIC &&
           path_of_descriptor(descriptor).filename() == "mem";
}

} // namespace abide::linux_os
