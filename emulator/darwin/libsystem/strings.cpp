// Strings and blocks of memory.

#include "emulator/darwin/arguments.hpp"
#include "emulator/darwin/libsystem/files.hpp"
#include "emulator/darwin/libsystem/parts.hpp"
#include <fnmatch.h>
#include <strings.h>

namespace abide::darwin {
namespace {

constexpr std::size_t unknown_room = ~std::size_t{0};

Address move_bytes(AddressSpace& memory, Address to, Address from, std::size_t size) {
    const char* source = input(memory, from, size);
    std::memmove(output(memory, to, size), source, size);
    return to;
}

Address fill_bytes(AddressSpace& memory, Address to, int byte, std::size_t size) {
    std::memset(output(memory, to, size), byte, size);
    return to;
}

template <std::size_t Period>
void fill_with_pattern(AddressSpace& memory, Address to, Address pattern, std::size_t size) {
    const auto bytes = memory.read<std::array<char, Period>>(pattern);
    char* target = output(memory, to, size);
    for (std::size_t done = 0; done < size; done += Period) {
        std::memcpy(target + done, bytes.data(), std::min(Period, size - done));
    }
}

/// Like Apple's, it gives the difference of the first bytes that differ, and reads no further.
int compare_bytes(AddressSpace& memory, Address left, Address right, std::size_t size) {
    const std::uint64_t common =
        std::min(memory.accessible(left, size, Access::read), memory.accessible(right, size, Access::read));
    const int order = std::memcmp(input(memory, left, common), input(memory, right, common), common);
    return order != 0 || common == size ? order : memory.read<char>(left + common) - memory.read<char>(right + common);
}

const void* find_byte(AddressSpace& memory, Address start, int byte, std::size_t size) {
    const std::uint64_t readable = memory.accessible(start, size, Access::read);
    const void* found = std::memchr(input(memory, start, readable), byte, readable);
    if (found == nullptr && readable < size) {
        throw BadPointer(start + readable, Access::read);
    }
    return found;
}

template <int (*Compare)(const char*, const char*, std::size_t)>
int compare_prefixes(AddressSpace& memory, Address left, Address right, std::size_t most) {
    const std::string_view one = memory.string(left, most);
    // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): it stops where the views do
    return Compare(one.data(), memory.string(right, std::min(most, one.size() + 1)).data(), most);
}

// These take the room that the compiler knows the buffer to have, as their `_chk` forms do.

Address copy_to_end(AddressSpace& memory, Address to, const char* from, std::size_t room) {
    const std::string_view string = from;
    require_room(string.size() + 1, room);
    put_string(memory, to, string);
    return to + string.size();
}

Address copy_string(AddressSpace& memory, Address to, const char* from, std::size_t room) {
    copy_to_end(memory, to, from, room);
    return to;
}

Address copy_padded_to_end(AddressSpace& memory, Address to, Address from, std::size_t size, std::size_t room) {
    require_room(size, room);
    const std::size_t length = memory.string(from, size).size();
    move_bytes(memory, to, from, length);
    return fill_bytes(memory, to + length, 0, size - length);
}

Address copy_padded(AddressSpace& memory, Address to, Address from, std::size_t size, std::size_t room) {
    copy_padded_to_end(memory, to, from, size, room);
    return to;
}

Address append_prefix(AddressSpace& memory, Address to, Address from, std::size_t most, std::size_t room) {
    const std::size_t length = std::strlen(memory.c_string(to));
    const std::string_view more = memory.string(from, most);
    require_room(length + more.size() + 1, room);
    put_string(memory, to + length, more);
    return to;
}

Address append_string(AddressSpace& memory, Address to, Address from, std::size_t room) {
    return append_prefix(memory, to, from, unknown_room, room);
}

std::size_t copy_bounded(AddressSpace& memory, Address to, const char* from, std::size_t size, std::size_t room) {
    require_room(size, room);
    const std::string_view string = from;
    put_string(memory, to, string, size);
    return string.size();
}

std::size_t append_bounded(AddressSpace& memory, Address to, const char* from, std::size_t size, std::size_t room) {
    require_room(size, room);
    const std::size_t length = memory.string(to, size).size();
    return length + copy_bounded(memory, to + length, from, size - length, unknown_room);
}

Address move_checked(AddressSpace& memory, Address to, Address from, std::size_t size, std::size_t room) {
    require_room(size, room);
    return move_bytes(memory, to, from, size);
}

Address fill_checked(AddressSpace& memory, Address to, int byte, std::size_t size, std::size_t room) {
    require_room(size, room);
    return fill_bytes(memory, to, byte, size);
}

/// The plain form of a function whose last parameter is the room.
template <auto Checked, typename... Parameters>
auto unchecked(AddressSpace& memory, Address to, Parameters... parameters) {
    return Checked(memory, to, parameters..., unknown_room);
}

/// Ends the field at `rest` with a NUL, and returns where the next starts; null after the last.
Address cut_field(AddressSpace& memory, Address rest, const char* separators) {
    const Address end = rest + std::strcspn(memory.c_string(rest), separators);
    if (memory.read<char>(end) == '\0') {
        return {};
    }
    memory.write(end, '\0');
    return end + 1;
}

Address next_token(AddressSpace& memory, Address string, const char* separators, Address* rest) {
    Address start = string ? string : *rest;
    start = start ? start + std::strspn(memory.c_string(start), separators) : start;
    const bool found = start && memory.read<char>(start) != '\0';
    *rest = found ? cut_field(memory, start, separators) : Address{};
    return found ? start : Address{};
}

struct Tokenizer {
    explicit Tokenizer(Process&) {}
    Address rest;
};

int copy_error_text(AddressSpace& memory, int number, Address buffer, std::size_t size) {
    const std::string description = describe_error(number);
    put_string(memory, buffer, description, size);
    return description.size() < size ? 0 : ERANGE;
}

constexpr std::array match_flags{ABIDE_CONSTANT(FNM_NOESCAPE, 1), ABIDE_CONSTANT(FNM_PATHNAME, 2),
                                 ABIDE_CONSTANT(FNM_PERIOD, 4), ABIDE_CONSTANT(FNM_CASEFOLD, 0x10)};

} // namespace

std::string describe_error(int darwin_number) {
    switch (const int host = to_host(error_numbers(), darwin_number).value_or(-1)) {
    case -1:
        return darwin_number == 0 ? "Undefined error: 0" : text("Unknown error: {}", darwin_number);
    case ENXIO:
        return "Device not configured";
    case EBUSY:
        return "Resource busy";
    case EXDEV:
        return "Cross-device link";
    case ERANGE:
        return "Result too large";
    case ETIMEDOUT:
        return "Operation timed out";
    case EILSEQ:
        return "Illegal byte sequence";
    default:
        return describe_errno(host);
    }
}

Parts string_parts() {
    using Text = const char*;
    return {
        {"string.h",
         "",
         {},
         {
             function("void *memcpy(void *, const void *, size_t)", move_bytes),
             function("void *memmove(void *, const void *, size_t)", move_bytes),
             function("void bcopy(const void *, void *, size_t)",
                      [](AddressSpace& memory, Address from, Address to, std::size_t size) {
                          move_bytes(memory, to, from, size);
                      }),
             function("void *memset(void *, int, size_t)", fill_bytes),
             function("void bzero(void *, size_t)",
                      [](AddressSpace& memory, Address to, std::size_t size) { fill_bytes(memory, to, 0, size); }),
             function("void memset_pattern4(void *, const void *, size_t)", fill_with_pattern<4>),
             function("void memset_pattern8(void *, const void *, size_t)", fill_with_pattern<8>),
             function("void memset_pattern16(void *, const void *, size_t)", fill_with_pattern<16>),
             function("int memcmp(const void *, const void *, size_t)", compare_bytes),
             function("int bcmp(const void *, const void *, size_t)", compare_bytes),
             function("void *memchr(const void *, int, size_t)", find_byte),
             function("void *memmem(const void *, size_t, const void *, size_t)",
                      [](AddressSpace& memory, Address whole, std::size_t size, Address part, std::size_t part_size) {
                          return memmem(input(memory, whole, size), size, input(memory, part, part_size), part_size);
                      }),
             function("size_t strlen(const char *)", std::strlen),
             function("size_t strnlen(const char *, size_t)",
                      [](AddressSpace& memory, Address string, std::size_t most) {
                          return memory.string(string, most).size();
                      }),
             function("int strcmp(const char *, const char *)", std::strcmp),
             function("int strcoll(const char *, const char *)", std::strcmp),
             function("int strcasecmp(const char *, const char *)", strcasecmp),
             function("int strncmp(const char *, const char *, size_t)", compare_prefixes<std::strncmp>),
             function("int strncasecmp(const char *, const char *, size_t)", compare_prefixes<strncasecmp>),
             function("char *strchr(const char *, int)",
                      [](Text string, int byte) { return std::strchr(string, byte); }),
             function("char *index(const char *, int)",
                      [](Text string, int byte) { return std::strchr(string, byte); }),
             function("char *strrchr(const char *, int)",
                      [](Text string, int byte) { return std::strrchr(string, byte); }),
             function("char *rindex(const char *, int)",
                      [](Text string, int byte) { return std::strrchr(string, byte); }),
             function("char *strstr(const char *, const char *)",
                      [](Text string, Text part) { return std::strstr(string, part); }),
             function("char *strcasestr(const char *, const char *)",
                      [](Text string, Text part) { return strcasestr(string, part); }),
             function("char *strpbrk(const char *, const char *)",
                      [](Text string, Text set) { return std::strpbrk(string, set); }),
             function("size_t strspn(const char *, const char *)", std::strspn),
             function("size_t strcspn(const char *, const char *)", std::strcspn),
             function("char *strcpy(char *, const char *)", unchecked<copy_string, Text>),
             function("char *stpcpy(char *, const char *)", unchecked<copy_to_end, Text>),
             function("char *strncpy(char *, const char *, size_t)", unchecked<copy_padded, Address, std::size_t>),
             function("char *stpncpy(char *, const char *, size_t)",
                      unchecked<copy_padded_to_end, Address, std::size_t>),
             function("char *strcat(char *, const char *)", unchecked<append_string, Address>),
             function("char *strncat(char *, const char *, size_t)", unchecked<append_prefix, Address, std::size_t>),
             function("size_t strlcpy(char *, const char *, size_t)", unchecked<copy_bounded, Text, std::size_t>),
             function("size_t strxfrm(char *, const char *, size_t)", unchecked<copy_bounded, Text, std::size_t>),
             function("size_t strlcat(char *, const char *, size_t)", unchecked<append_bounded, Text, std::size_t>),
             function("char *strdup(const char *)",
                      [](Process& process, Text string) { return process.heap.copy_of(string); }),
             function("char *strndup(const char *, size_t)",
                      [](Process& process, Address string, std::size_t most) {
                          return process.heap.copy_of(process.memory().string(string, most));
                      }),
             function("char *strtok(char *, const char *)",
                      [](AddressSpace& memory, Tokenizer& state, Address string, Text separators) {
                          return next_token(memory, string, separators, &state.rest);
                      }),
             function("char *strtok_r(char *, const char *, char **)", next_token),
             function("char *strsep(char **, const char *)",
                      [](AddressSpace& memory, Address* rest, Text separators) {
                          return std::exchange(*rest, *rest ? cut_field(memory, *rest, separators) : Address{});
                      }),
             function("char *strerror(int)",
                      [](Process& process, int number) { return process.constant(describe_error(number)); }),
             function("int strerror_r(int, char *, size_t)", copy_error_text),
             function("int ffs(int)", ffs),
             function("void *__memcpy_chk(void *, const void *, size_t, size_t)", move_checked),
             function("void *__memmove_chk(void *, const void *, size_t, size_t)", move_checked),
             function("void *__memset_chk(void *, int, size_t, size_t)", fill_checked),
             function("char *__strcpy_chk(char *, const char *, size_t)", copy_string),
             function("char *__stpcpy_chk(char *, const char *, size_t)", copy_to_end),
             function("char *__strncpy_chk(char *, const char *, size_t, size_t)", copy_padded),
             function("char *__stpncpy_chk(char *, const char *, size_t, size_t)", copy_padded_to_end),
             function("char *__strcat_chk(char *, const char *, size_t)", append_string),
             function("char *__strncat_chk(char *, const char *, size_t, size_t)", append_prefix),
             function("size_t __strlcpy_chk(char *, const char *, size_t, size_t)", copy_bounded),
             function("size_t __strlcat_chk(char *, const char *, size_t, size_t)", append_bounded),
         }},
        {"fnmatch.h",
         "#define FNM_NOMATCH 1\n",
         {match_flags},
         {
             function("int fnmatch(const char *, const char *, int)",
                      [](Text pattern, Text name, int flags) {
                          return fnmatch(pattern, name, flags_to_host(match_flags, flags));
                      }),
         }}};
}

} // namespace abide::darwin
