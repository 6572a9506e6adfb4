#include "emulator/linux/proc_contents.hpp"

#include "emulator/os/signals.hpp"

#include <unistd.h>

#include <fstream>
#include <sstream>

namespace abide::linux_os {
namespace {

std::string line_of_mapping(const Mapping& mapping) {
    const Permissions allowed = mapping.permissions;
    return text("{:08x}-{:08x} {}{}{}{} {:08x} 00:00 0 {}\n", mapping.range.start.value, mapping.range.end.value,
                allowed.read ? 'r' : '-', allowed.write ? 'w' : '-', allowed.execute ? 'x' : '-',
                mapping.shared ? 's' : 'p', mapping.from_file ? mapping.file_offset : 0,
                mapping.name == thread_stack_name ? "" : mapping.name);
}

std::string memory_map(const AddressSpace& memory) {
    std::string lines;
    for (const auto& [start, mapping] : memory.mappings()) {
        lines += line_of_mapping(mapping);
    }
    return lines;
}

/// The figures are the host's. Where one of its mappings spans several of the guest's, each gets its share.
std::string detailed_memory_map(const AddressSpace& memory) {
    std::vector<std::string> fields;
    std::map<std::pair<Address, std::string>, std::uint64_t> figures;
    std::ifstream host("/proc/self/smaps");
    AddressRange area;
    for (std::string line; std::getline(host, line);) {
        std::istringstream words(line);
        std::string field;
        std::uint64_t figure = 0;
        words >> field >> figure;
        if (!field.ends_with(':')) {
            const auto window = reinterpret_cast<std::uintptr_t>(memory.window());
            area = {{std::stoull(field, nullptr, 16) - window},
                    {std::stoull(field.substr(field.find('-') + 1), nullptr, 16) - window}};
        } else if (line.ends_with(" kB")) {
            if (std::ranges::count(fields, field) == 0) {
                fields.push_back(field);
            }
            for (const Mapping* mapping = memory.find(area.start);
                 mapping != nullptr && mapping->range.start < area.end; mapping = memory.find(mapping->range.end)) {
                const std::uint64_t pages = mapping->piece_in(area).range.size() / page_size;
                figures[{mapping->range.start, field}] += figure * pages / (area.size() / page_size);
            }
        }
    }
    std::string lines;
    for (const auto& [start, mapping] : memory.mappings()) {
        lines += line_of_mapping(mapping);
        figures[{start, "Size:"}] = mapping.range.size() / kibibyte;
        figures[{start, "KernelPageSize:"}] = figures[{start, "MMUPageSize:"}] = memory.guest_page_size / kibibyte;
        for (const std::string& field : fields) {
            lines += text("{:<16}{:8} kB\n", field, figures[{start, field}]);
        }
        const Permissions allowed = mapping.permissions;
        lines += text("VmFlags: {}{}{}{}\n", allowed.read ? "rd " : "", allowed.write ? "wr " : "",
                      allowed.execute ? "ex " : "", mapping.shared ? "sh " : "");
    }
    return lines;
}

std::uint64_t mapped_size(const AddressSpace& memory) {
    std::uint64_t size = 0;
    for (const auto& [start, mapping] : memory.mappings()) {
        size += mapping.range.size();
    }
    return size;
}

std::uint64_t caught_signals(Process& process) {
    std::uint64_t caught = 0;
    for (int number = 1; number <= last_signal; ++number) {
        caught |= action_for(process, number).is_caught() ? signal_bit(number) : 0;
    }
    return caught;
}

/// The host's line, with the fields replaced that would describe abide. They are numbered as in proc(5).
std::string status_line(Process& process, const Thread& thread, bool is_of_thread) {
    std::string line;
    std::getline(std::ifstream("/proc/self/stat"), line, '\0');
    std::istringstream rest(line.substr(std::min(line.rfind(')'), line.size())));
    std::vector<std::string> fields{std::to_string(is_of_thread ? thread.id : getpid())};
    std::copy(std::istream_iterator<std::string>(rest), {}, std::back_inserter(fields));
    fields.resize(std::max<std::size_t>(fields.size(), 52), "0");
    const auto set = [&](std::size_t number, std::uint64_t value) { fields.at(number - 1) = std::to_string(value); };
    fields[1] = text("({})", thread.name);
    fields[2] = thread.wait ? "S" : "R";
    if (is_of_thread) {
        set(14, static_cast<std::uint64_t>(process.scheduler.processor_time(thread) / std::chrono::milliseconds(10)));
        set(15, 0);
    }
    const Module& program = process.machine.modules.executable();
    set(20, process.scheduler.threads().size());
    set(23, mapped_size(process.memory()));
    set(24, std::stoull(fields[23]) * page_size / process.memory().guest_page_size);
    for (const Segment& segment : program.image->plan().segments) {
        if (segment.permissions.execute || segment.permissions.write) {
            set(segment.permissions.execute ? 26 : 45, program.slid(segment.range.start).value);
            set(segment.permissions.execute ? 27 : 46, (program.slid(segment.range.start) + segment.file_size).value);
        }
    }
    set(28, process.first_sp.value);
    constexpr std::uint64_t old_signals = 0x7fff'ffff;
    set(31, thread.pending_signals.mask() & old_signals);
    set(32, thread.blocked_signals & old_signals);
    set(33, ignored_signals(process) & old_signals);
    set(34, caught_signals(process) & old_signals);
    set(47, process.heap_start.value);
    set(48, process.argument_strings.start.value);
    set(49, process.argument_strings.end.value);
    set(50, process.environment_strings.start.value);
    set(51, process.environment_strings.end.value);
    return join(fields, " ") + '\n';
}

std::string status_table(Process& process, const Thread& thread, bool is_of_thread) {
    const auto size = [](std::uint64_t bytes) { return text("{:8} kB", bytes / kibibyte); };
    const auto mask = [](std::uint64_t signals) { return text("{:016x}", signals); };
    const std::uint64_t stack = process.machine.stack.size();
    const std::uint64_t writable = process.memory().writable_size();
    const std::map<std::string, std::string> own{
        {"Name", thread.name},
        {"State", thread.wait ? "S (sleeping)" : "R (running)"},
        {"Pid", std::to_string(is_of_thread ? thread.id : getpid())},
        {"VmPeak", size(mapped_size(process.memory()))},
        {"VmSize", size(mapped_size(process.memory()))},
        {"VmData", size(writable - std::min(writable, stack))},
        {"VmStk", size(stack)},
        {"Threads", std::to_string(process.scheduler.threads().size())},
        {"SigPnd", mask(thread.pending_signals.mask())},
        {"SigBlk", mask(thread.blocked_signals)},
        {"SigIgn", mask(ignored_signals(process))},
        {"SigCgt", mask(caught_signals(process))},
    };
    std::string lines;
    std::ifstream host("/proc/self/status");
    for (std::string line; std::getline(host, line);) {
        const auto found = own.find(line.substr(0, line.find(':')));
        lines += found != own.end() ? text("{}:\t{}\n", found->first, found->second) : line + '\n';
    }
    return lines;
}

std::string strings_in(const AddressSpace& memory, AddressRange range) {
    return std::string(
        as_characters(memory.bytes(range.start, memory.accessible(range.start, range.size(), Access::read))));
}

} // namespace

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

std::optional<std::string> proc_contents(Process& process, const Thread& thread, bool is_of_thread,
                                         std::string_view name) {
    if (name == "maps" || name == "smaps") {
        return name == "maps" ? memory_map(process.memory()) : detailed_memory_map(process.memory());
    }
    if (name == "stat" || name == "status") {
        return (name == "stat" ? status_line : status_table)(process, thread, is_of_thread);
    }
    if (name == "cmdline" || name == "environ") {
        return strings_in(process.memory(), name == "cmdline" ? process.argument_strings : process.environment_strings);
    }
    if (name == "auxv" || name == "comm") {
        return name == "auxv" ? process.auxiliary_vector : thread.name + '\n';
    }
    return std::nullopt;
}

} // namespace abide::linux_os
