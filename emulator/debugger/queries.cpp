// See "General Query Packets" and "Host I/O Packets" in GDB's manual, and LLDB's lldb-gdb-remote.txt for its additions.
#include "emulator/debugger/queries.hpp"

#include "emulator/debugger/connection.hpp"
#include "emulator/linux/process.hpp"
#include "loader/macho/macho_image.hpp"

#include <nlohmann/json.hpp>

#include <unistd.h>

namespace abide::debugger {
namespace {

/// What debugserver would tell LLDB, which then needs no dyld to ask.
std::string mach_images(const Modules& modules) {
    auto images = nlohmann::json::array();
    for (const Module* module : modules.loaded()) {
        const auto* image = dynamic_cast<const macho::MachImage*>(module->image.get());
        if (image == nullptr) {
            continue;
        }
        const macho::MachFile& file = image->file();
        auto segments = nlohmann::json::array();
        for (const macho::SegmentCommand& each : file.segments()) {
            segments.push_back({{"name", macho::text_of(each.name)},
                                {"vmaddr", each.address},
                                {"vmsize", each.size},
                                {"fileoff", each.file_offset},
                                {"filesize", each.file_size},
                                {"maxprot", each.most_protection}});
        }
        const auto uuid = file.find<std::array<char, 16>>(macho::Command::uuid).value_or(std::array<char, 16>{});
        const macho::Header& header = file.header();
        images.push_back({{"load_address", module->slid(file.base()).value},
                          {"mod_date", 0},
                          {"pathname", image->absolute_path().native()},
                          {"uuid", to_hex({uuid.data(), uuid.size()})},
                          {"mach_header",
                           {{"magic", header.magic},
                            {"cputype", header.cpu_type},
                            {"cpusubtype", header.cpu_subtype},
                            {"filetype", header.type},
                            {"flags", header.flags}}},
                          {"segments", segments}});
    }
    return nlohmann::json{{"images", images}}.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

} // namespace

const RegisterDescription& Queries::registers() const {
    return registers_ ? *registers_ : registers_.emplace(guest_->machine.cpu, is_lldb_);
}

std::string Queries::read_object(std::string_view request) const {
    const auto* process = dynamic_cast<const linux_os::Process*>(guest_);
    std::string whole;
    if (request.starts_with("features:read:target.xml:")) {
        whole = registers().xml();
    } else if (process != nullptr && (request.starts_with("auxv:read:") || request.starts_with("exec-file:read:"))) {
        whole = request.starts_with("auxv") ? process->auxiliary_vector : process->executable.native();
    } else {
        return {};
    }
    request.remove_prefix(request.rfind(':') + 1);
    const std::string_view rest = std::string_view(whole).substr(std::min(take_number(request), whole.size()));
    const std::string_view part = rest.substr(0, take_number(request));
    return text("{}{}", part.size() == rest.size() ? 'l' : 'm', part);
}

/// So that GDB finds the libraries without being told the sysroot.
std::string Queries::use_file(std::string_view request) {
    constexpr std::size_t most_open = 1024;
    const std::string_view name = request.substr(0, request.find(':'));
    request.remove_prefix(std::min(name.size() + 1, request.size()));
    if (name == "open") {
        const auto* process = dynamic_cast<const linux_os::Process*>(guest_);
        const std::string path = from_hex(request.substr(0, request.find(',')));
        request.remove_prefix(std::min(2 * path.size() + 1, request.size()));
        try {
            if (take_number(request) == 0 && files_.size() < most_open && !path.starts_with("/proc/")) {
                auto file = std::make_unique<MappedFile>(process != nullptr ? process->sysroot.resolve(path) : path);
                files_[++last_file_] = std::move(file);
                return text("F{:x}", last_file_);
            }
        } catch (const Error&) {
            return "F-1,2";
        }
        return "F-1,2";
    }
    if (name != "pread" && name != "close" && name != "fstat") {
        return name == "setfs" ? "F0" : "";
    }
    const auto file = files_.find(take_number(request));
    if (file == files_.end()) {
        return "F-1,9";
    }
    const std::string_view contents = file->second->characters();
    if (name == "close") {
        files_.erase(file);
        return "F0";
    }
    if (name == "fstat") {
        // Big-endian: the mode is at 8, and the size at 28.
        return "F40;" + from_hex(text("{:016x}{:08x}{:032x}{:016x}{:056x}", 0, 0100444, 0, contents.size(), 0));
    }
    const std::uint64_t count = std::min(take_number(request), largest_packet / 2 - 32);
    const std::string_view part = contents.substr(std::min(take_number(request), contents.size()), count);
    return text("F{:x};{}", part.size(), part);
}

std::string Queries::answer(std::string_view packet) {
    const bool is_linux = dynamic_cast<const linux_os::Process*>(guest_) != nullptr;
    const std::string machine = is_linux ? text("triple:{};", to_hex("aarch64-unknown-linux-gnu"))
                                         : "cputype:16777228;cpusubtype:0;ostype:macosx;vendor:apple;";
    if (packet.starts_with("qSupported")) {
        return text("PacketSize={:x};QStartNoAckMode+;qXfer:features:read+;swbreak+;hwbreak+;vContSupported+{}",
                    largest_packet, is_linux ? ";qXfer:auxv:read+;qXfer:exec-file:read+" : "");
    }
    if (packet.starts_with("qXfer:") || packet.starts_with("vFile:")) {
        return packet.starts_with('q') ? read_object(packet.substr(6)) : use_file(packet.substr(6));
    }
    if (packet == "qHostInfo") {
        is_lldb_ = true;
        return text("{}endian:little;ptrsize:8;watchpoint_exceptions_received:before;{}", machine,
                    is_linux ? text("addressing_bits:{};", std::countr_zero(signature_bits)) : "os_version:11.0.0;");
    }
    if (packet == "qProcessInfo") {
        return text("pid:{:x};{}endian:little;ptrsize:8;", getpid(),
                    is_linux ? machine : replaced(machine, "16777228", "100000c"));
    }
    if (packet.starts_with("jGetLoadedDynamicLibrariesInfos:") && !is_linux) {
        return packet.ends_with(':') ? "OK" : mach_images(guest_->machine.modules);
    }
    const std::map<std::string_view, std::string> fixed{{"qAttached", "0"},
                                                        {"qSymbol::", "OK"},
                                                        {"vCont?", "vCont;c;C;s;S"},
                                                        {"qWatchpointSupportInfo:", "num:64;"},
                                                        {"qsThreadInfo", "l"}};
    packet = packet.starts_with("qAttached:") ? "qAttached" : packet;
    return fixed.contains(packet) ? fixed.at(packet) : "";
}

} // namespace abide::debugger
