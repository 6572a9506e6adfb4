#include "emulator/linux/strace.hpp"

#include "emulator/linux/file_structures.hpp"
#include "loader/byte_reader.hpp"

#include <fcntl.h>
#include <sys/mman.h>

#include <cstring>

namespace abide::linux_os {
namespace {

using Kind = Argument::Kind;
using FlagNames = std::initializer_list<std::pair<int, const char*>>;

std::string flags_text(int flags, std::vector<std::string> words, FlagNames names) {
    for (const auto& [bits, name] : names) {
        if ((flags & bits) == bits) {
            words.emplace_back(name);
            flags &= ~bits;
        }
    }
    if (flags != 0 || words.empty()) {
        words.push_back(text("{:#x}", static_cast<unsigned>(flags)));
    }
    return join(words, "|");
}

std::string quoted_bytes(std::string_view bytes, bool is_cut) {
    std::string result = "\"";
    for (const char each : bytes) {
        if (const auto special = std::string_view("\n\t\r\"\\").find(each); special != std::string_view::npos) {
            result += {'\\', std::string_view("ntr\"\\")[special]};
        } else {
            result +=
                each >= ' ' && each <= '~' ? std::string(1, each) : text("\\x{:02x}", static_cast<std::uint8_t>(each));
        }
    }
    return result + (is_cut ? "\"..." : "\"");
}

std::string quoted_string(const AddressSpace& memory, Address start) {
    constexpr std::uint64_t most = 256;
    const std::string_view found = memory.string(start, most);
    return quoted_bytes(found, found.size() == most);
}

std::string string_list(const AddressSpace& memory, Address list) {
    constexpr std::size_t most = 8;
    std::vector<std::string> strings;
    for (; memory.read<Address>(list) && strings.size() <= most; list = list + sizeof(Address)) {
        strings.push_back(strings.size() == most ? "..." : quoted_string(memory, untagged(memory.read<Address>(list))));
    }
    return text("[{}]", join(strings, ", "));
}

std::string pointee_text(const SystemCall& call, unsigned index, Argument argument) {
    constexpr std::uint64_t most_bytes = 32;
    const AddressSpace& memory = call.memory();
    const Address start = call.address(index);
    try {
        if (argument.kind == Kind::path || argument.kind == Kind::path_to_read) {
            return quoted_string(memory, start);
        }
        if (argument.kind == Kind::strings) {
            return string_list(memory, start);
        }
        if (argument.kind == Kind::input && argument.size == 1 && std::cmp_equal(argument.count, index + 1)) {
            return quoted_bytes(as_characters(memory.bytes(start, std::min(call.number(index + 1), most_bytes))),
                                call.number(index + 1) > most_bytes);
        }
        if (argument.kind == Kind::time) {
            return text("{}.{:09} s", memory.read<timespec>(start).tv_sec, memory.read<timespec>(start).tv_nsec);
        }
    } catch (const BadPointer&) {
        return start ? text("{} (not readable)", start) : "NULL";
    }
    return start ? text("{}", start) : "NULL";
}

std::string argument_text(const SystemCall& call, unsigned index, Argument argument) {
    const int value = call.integer(index);
    switch (argument.kind) {
    case Kind::descriptor:
    case Kind::integer:
    case Kind::thread:
        return argument.kind == Kind::descriptor && value == AT_FDCWD ? "AT_FDCWD" : std::to_string(value);
    case Kind::mode:
        return text("{:#o}", static_cast<unsigned>(value));
    case Kind::signal:
        return value != 0 ? signal_name(value) : "0";
    case Kind::number:
        return std::to_string(static_cast<std::int64_t>(call.number(index)));
    case Kind::open_flags:
        return flags_text(host_open_flags(value) & ~O_ACCMODE,
                          {std::array{"O_RDONLY", "O_WRONLY", "O_RDWR", "3"}.at(call.number(index) & O_ACCMODE)},
                          {{O_CREAT, "O_CREAT"},
                           {O_EXCL, "O_EXCL"},
                           {O_NOCTTY, "O_NOCTTY"},
                           {O_TRUNC, "O_TRUNC"},
                           {O_APPEND, "O_APPEND"},
                           {O_NONBLOCK, "O_NONBLOCK"},
                           {O_TMPFILE, "O_TMPFILE"},
                           {O_DIRECTORY, "O_DIRECTORY"},
                           {O_NOFOLLOW, "O_NOFOLLOW"},
                           {O_CLOEXEC, "O_CLOEXEC"},
                           {O_PATH, "O_PATH"}});
    case Kind::protection:
        return value == 0
                   ? "PROT_NONE"
                   : flags_text(value, {},
                                {{PROT_READ, "PROT_READ"}, {PROT_WRITE, "PROT_WRITE"}, {PROT_EXEC, "PROT_EXEC"}});
    case Kind::map_flags:
        return flags_text(value, {},
                          {{MAP_SHARED, "MAP_SHARED"},
                           {MAP_PRIVATE, "MAP_PRIVATE"},
                           {MAP_FIXED, "MAP_FIXED"},
                           {MAP_ANONYMOUS, "MAP_ANONYMOUS"},
                           {MAP_DENYWRITE, "MAP_DENYWRITE"},
                           {MAP_NORESERVE, "MAP_NORESERVE"},
                           {MAP_STACK, "MAP_STACK"}});
    default:
        return pointee_text(call, index, argument);
    }
}

std::string result_text(std::string_view name, std::int64_t result) {
    constexpr std::int64_t last_errno = 4095;
    result = result == interrupted_for_good ? -EINTR : result;
    if (result == no_result) {
        return "?";
    }
    if (const char* error =
            result < 0 && result >= -last_errno ? strerrorname_np(static_cast<int>(-result)) : nullptr) {
        return text("-1 {} ({})", error, describe_errno(static_cast<int>(-result)));
    }
    return name == "mmap" || name == "mremap" || name == "brk" ? text("{:#x}", result) : std::to_string(result);
}

} // namespace

std::string describe_system_call(const SystemCall& call, std::uint32_t number, std::int64_t result) {
    const SystemCallRow* row = find_system_call(number);
    const std::string name = row != nullptr ? std::string(row->name) : text("syscall_{}", number);
    constexpr Signature unknown{arg::pointer, arg::pointer, arg::pointer};
    std::vector<std::string> arguments;
    for (const Argument argument :
         row == nullptr || std::holds_alternative<Refusal>(row->action) ? unknown : row->signature) {
        const bool is_unused_mode = argument.kind == Kind::mode && argument.is_optional &&
                                    (call.integer(2) & (O_CREAT | __O_TMPFILE) & ~O_DIRECTORY) == 0;
        if (argument.kind != Kind::none && !is_unused_mode) {
            arguments.push_back(argument_text(call, static_cast<unsigned>(arguments.size()), argument));
        }
    }
    return text("{} {}({}) = {}\n", call.thread.id, name, join(arguments, ", "), result_text(name, result));
}

} // namespace abide::linux_os
