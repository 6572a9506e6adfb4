#include "emulator/linux/proc_files.hpp"

#include <charconv>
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
                      mapping.shared ? 's' : 'p', mapping.from_file ? mapping.file_offset : 0,
                      mapping.name == thread_stack_name ? "" : mapping.name);
    }
    return lines;
}

std::string processor_list(const CpuModel& model) {
    std::string lines;
    for (long number = 0; number < sysconf(_SC_NPROCESSORS_ONLN); ++number) {
        lines += text(
            "processor\t: {}\nBogoMIPS\t: 100.00\nFeatures\t: {}\nCPU implementer\t: {:#04x}\nCPU architecture: 8\n"
            "CPU variant\t: {:#x}\nCPU part\t: {:#05x}\nCPU revision\t: {}\n\n",
            number, join(model.feature_names(), " "), model.identity >> 24, model.identity >> 20 & 0xf,
            model.identity >> 4 & 0xfff, model.identity & 0xf);
    }
    return lines;
}

std::string with_nuls(const std::vector<std::string>& strings) {
    return strings.empty() ? "" : join(strings, std::string(1, '\0')) + '\0';
}

} // namespace

std::string own_proc_file(const std::string& path) {
    if (!path.starts_with("/proc/")) {
        return {};
    }
    Path folder = Path(path).parent_path();
    folder = folder.parent_path().filename() == "task" ? folder.parent_path().parent_path() : folder;
    const bool is_own = folder == "/proc/self" || folder == "/proc/thread-self" || folder == text("/proc/{}", getpid());
    return is_own ? Path(path).filename() : "";
}

std::optional<std::string> proc_file_contents(Process& process, const std::string& path) {
    if (path == "/proc/cpuinfo") {
        return processor_list(process.machine.cpu.model());
    }
    if (const Thread* thread = thread_named_by(process, path)) {
        return thread->name + '\n';
    }
    const std::string name = own_proc_file(path);
    if (name == "maps") {
        return memory_map(process.machine.memory);
    }
    if (name == "auxv") {
        return process.auxiliary_vector;
    }
    if (name == "cmdline" || name == "environ") {
        return with_nuls(name == "cmdline" ? process.options.arguments : process.options.environment);
    }
    return std::nullopt;
}

Thread* thread_named_by(Process& process, const std::string& path) {
    if (own_proc_file(path) != "comm") {
        return nullptr;
    }
    const std::string folder = Path(path).parent_path().filename();
    int id = folder == "thread-self" ? process.thread().id : getpid();
    std::from_chars(folder.data(), folder.data() + folder.size(), id);
    return process.scheduler.find(id);
}

void take_thread_name(Process& process, int descriptor) {
    if (const auto file = process.name_files.extract(descriptor)) {
        std::array<char, 16> name{};
        const off_t written = std::min<off_t>(lseek(descriptor, 0, SEEK_CUR), name.size() - 1);
        if (Thread* thread = process.scheduler.find(file.mapped());
            thread != nullptr && written > 0 &&
            pread(descriptor, name.data(), static_cast<std::size_t>(written), 0) > 0) {
            thread->name = name.data();
        }
    }
}

} // namespace abide::linux_os
