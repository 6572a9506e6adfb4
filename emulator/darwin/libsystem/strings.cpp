// Strings and blocks of memory. Each function counts the bytes that it goes through, for the instruction limit.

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
    memory.note_work(size);
    return to;
}

Address fill_bytes(AddressSpace& memory, Address to, int byte, std::size_t size) {
    std::memset(output(memory, to, size), byte, size);
    memory.note_work(size);
    return to;
}

template <std::size_t Period>
void fill_with_pattern(AddressSpace& memory, Address to, Address pattern, std::size_t size) {
    const auto bytes = memory.read<std::array<char, Period>>(pattern);
    char* target = output(memory, to, size);
    memory.note_work(size);
    for (std::size_t done = 0; done < size; done += Period) {
        std::memcpy(target + done, bytes.data(), std::min(Period, size - done));
    }
}

/// Like Apple's, it gives the difference of the first bytes that differ, and reads no further.
int compare_bytes(AddressSpace& memory, Address left, Address right, std::size_t size) {
    const std::uint64_t common =
        std::min(memory.accessible(left, size, Access::read), memory.accessible(right, size, Access::read));
    const char* one = input(memory, left, common);
    const auto equal =
        static_cast<std::size_t>(std::mismatch(one, one + common, input(memory, right, common)).first - one);
    memory.note_work(equal);
    return equal == size ? 0 : memory.read<unsigned char>(left + equal) - memory.read<unsigned char>(right + equal);
}

/// `found` lies in the `size` bytes from `start`, or is null.
const void* note_search(AddressSpace& memory, const char* start, const void* found, std::size_t size) {
    memory.note_work(found != nullptr ? static_cast<std::size_t>(static_cast<const char*>(found) - start) : size);
    return found;
}

const void* find_byte(AddressSpace& memory, Address start, int byte, std::size_t size) {
    const std::uint64_t readable = memory.accessible(start, size, Access::read);
    const char* bytes = input(memory, start, readable);
    const void* found = std::memchr(bytes, byte, readable);
    if (found == nullptr && readable < size) {
        throw BadPointer(start + readable, Access::read);
    }
    return note_search(memory, bytes, found, size);
}

const void* find_bytes(AddressSpace& memory, Address whole, std::size_t size, Address part, std::size_t part_size) {
    const char* bytes = input(memory, whole, size);
    return note_search(memory, bytes, memmem(bytes, size, input(memory, part, part_size), part_size), size);
}

std::size_t string_length(AddressSpace& memory, const char* string) {
    const std::size_t length = std::strlen(string);
    memory.note_work(length);
    return length;
}

std::size_t bounded_length(AddressSpace& memory, Address string, std::size_t most) {
    const std::size_t length = memory.string(string, most).size();
    memory.note_work(length);
    return length;
}

template <typename Wanted, const char* (*Find)(const char*, Wanted)>
const void* find_in_string(AddressSpace& memory, const char* string, Wanted wanted) {
    const char* found = Find(string, wanted);
    return note_search(memory, string, found, found != nullptr ? 0 : std::strlen(string));
}

const char* find_last(AddressSpace& memory, const char* string, int byte) {
    return static_cast<const char*>(memrchr(string, byte, string_length(memory, string) + 1));
}

template <std::size_t (*Span)(const char*, const char*)>
std::size_t span_of(AddressSpace& memory, const char* string, const char* set) {
    const std::size_t length = Span(string, set);
    memory.note_work(length);
    return length;
}

/// Gives the difference of the first characters that differ, and reads no further.
template <bool IgnoresCase>
int compare_prefixes(AddressSpace& memory, Address left, Address right, std::size_t most) {
    const auto character = [](char byte) {
        const int value = static_cast<unsigned char>(byte);
        return IgnoresCase ? std::tolower(value) : value;
    };
    for (std::size_t done = 0; done < most;) {
        const std::size_t step = std::min(
            {most - done, page_size - (left + done).value % page_size, page_size - (right + done).value % page_size});
        const char* one = input(memory, left + done, step);
        const char* other = input(memory, right + done, step);
        for (const char* end = one + step; one != end; ++one, ++other, ++done) {
            if (*one == '\0' || character(*one) != character(*other)) {
                memory.note_work(done);
                return character(*one) - character(*other);
            }
        }
    }
    memory.note_work(most);
    return 0;
}

template <bool IgnoresCase>
int compare_strings(AddressSpace& memory, Address left, Address right) {
    return compare_prefixes<IgnoresCase>(memory, left, right, SIZE_MAX);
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
    const std::size_t length = string_length(memory, memory.c_string(to));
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
    const std::string_view string(from, string_length(memory, from));
    put_string(memory, to, string, size);
    return string.size();
}

std::size_t append_bounded(AddressSpace& memory, Address to, const char* from, std::size_t size, std::size_t room) {
    require_room(size, room);
    const std::size_t length = bounded_length(memory, to, size);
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
    const Address end = rest + span_of<std::strcspn>(memory, memory.c_string(rest), separators);
    if (memory.read<char>(end) == '\0') {
        return {};
    }
    memory.write(end, '\0');
    return end + 1;
}

Address next_token(AddressSpace& memory, Address string, const char* separators, Address* rest) {
    Address start = string ? string : *rest;
    start = start ? start + span_of<std::strspn>(memory, memory.c_string(start), separators) : start;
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
             function("void *memmem(const void *, size_t, const void *, size_t)", find_bytes),
             function("size_t strlen(const char *)", string_length),
             function("size_t strnlen(const char *, size_t)", bounded_length),
             function("int strcmp(const char *, const char *)", compare_strings<false>),
             function("int strcoll(const char *, const char *)", compare_strings<false>),
             function("int strcasecmp(const char *, const char *)", compare_strings<true>),
             function("int strncmp(const char *, const char *, size_t)", compare_prefixes<false>),
             function("int strncasecmp(const char *, const char *, size_t)", compare_prefixes<true>),
             function("char *strchr(const char *, int)", find_in_string<int, std::strchr>),
             function("char *index(const char *, int)", find_in_string<int, std::strchr>),
             function("char *strrchr(const char *, int)", find_last),
             function("char *rindex(const char *, int)", find_last),
             function("char *strstr(const char *, const char *)", find_in_string<Text, std::strstr>),
             function("char *strcasestr(const char *, const char *)", find_in_string<Text, strcasestr>),
             function("char *strpbrk(const char *, const char *)", find_in_string<Text, std::strpbrk>),
             function("size_t strspn(const char *, const char *)", span_of<std::strspn>),
             function("size_t strcspn(const char *, const char *)", span_of<std::strcspn>),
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
