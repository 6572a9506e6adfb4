// Wide strings. wchar_t is the same on the host, whose functions do the work. In the "C" locale a byte is a character.

#include "emulator/darwin/arguments.hpp"
#include "emulator/darwin/libsystem/parts.hpp"

#include <cwchar>
#include <cwctype>

namespace abide::darwin {
namespace {

/// A copy of at most so many characters. The guest's may be misaligned, which the host's functions do not allow.
std::wstring wide_string(AddressSpace& memory, Address start, std::size_t most = SIZE_MAX) {
    std::wstring string;
    for (wchar_t next = 0;
         string.size() < most && (next = memory.read<wchar_t>(start + sizeof next * string.size())) != 0;) {
        string += next;
    }
    memory.note_work(sizeof(wchar_t) * string.size());
    return string;
}

std::uint64_t bytes_for(std::size_t characters) {
    return std::min(characters, address_space_end.value) * sizeof(wchar_t);
}

std::wstring wide_array(AddressSpace& memory, Address start, std::size_t count) {
    const char* bytes = input(memory, start, bytes_for(count));
    std::wstring copy(count, 0);
    std::memcpy(copy.data(), bytes, bytes_for(count));
    memory.note_work(bytes_for(count));
    return copy;
}

Address put_wide(AddressSpace& memory, Address to, std::wstring_view characters) {
    memory.write_bytes(to, std::as_bytes(std::span(characters)));
    return to;
}

Address place_in(Address start, std::size_t index) {
    return index != std::wstring::npos ? start + bytes_for(index) : Address{};
}

int compare_wide_prefixes(AddressSpace& memory, Address left, Address right, std::size_t most) {
    return wide_string(memory, left, most).compare(wide_string(memory, right, most));
}

int compare_wide(AddressSpace& memory, Address left, Address right) {
    return compare_wide_prefixes(memory, left, right, SIZE_MAX);
}

Address copy_wide(AddressSpace& memory, Address to, Address from) {
    return put_wide(memory, to, wide_string(memory, from) + L'\0');
}

Address copy_wide_padded(AddressSpace& memory, Address to, Address from, std::size_t count) {
    const std::wstring string = wide_string(memory, from, count);
    std::memset(output(memory, to, bytes_for(count)), 0, bytes_for(count));
    memory.note_work(bytes_for(count));
    return put_wide(memory, to, string);
}

Address move_wide(AddressSpace& memory, Address to, Address from, std::size_t count) {
    return put_wide(memory, to, wide_array(memory, from, count));
}

Address fill_wide(AddressSpace& memory, Address to, wchar_t character, std::size_t count) {
    output(memory, to, bytes_for(count));
    memory.note_work(bytes_for(count));
    return put_wide(memory, to, std::wstring(count, character));
}

Address next_wide_token(AddressSpace& memory, Address string, Address separator_list, Address* rest) {
    const Address start = string ? string : *rest;
    const std::wstring whole = start ? wide_string(memory, start) : L"";
    const std::wstring separators = wide_string(memory, separator_list);
    const std::size_t first = whole.find_first_not_of(separators);
    *rest = place_in(start, whole.find_first_of(separators, first));
    if (*rest) {
        memory.write(std::exchange(*rest, *rest + sizeof(wchar_t)), L'\0');
    }
    return place_in(start, first);
}

long parse_wide_integer(AddressSpace& memory, Address start, Address end_place, int base) {
    const std::wstring string = wide_string(memory, start);
    auto* end = const_cast<wchar_t*>(string.c_str());
    const long value = std::wcstol(string.c_str(), &end, base);
    if (end_place) {
        memory.write(end_place, place_in(start, static_cast<std::size_t>(end - string.c_str())));
    }
    return value;
}

std::size_t widen_string(AddressSpace& memory, Address to, Address from, std::size_t room) {
    const std::string_view bytes = memory.string(from, to ? room : address_space_end.value);
    std::wstring string;
    std::ranges::transform(bytes, std::back_inserter(string), [](unsigned char byte) { return byte; });
    if (to) {
        put_wide(memory, to, bytes.size() < room ? string + L'\0' : string);
    }
    return bytes.size();
}

std::size_t narrow_string(AddressSpace& memory, Address to, Address from, std::size_t room) {
    std::string bytes;
    for (const wchar_t character : wide_string(memory, from, to ? room : SIZE_MAX)) {
        if (character < 0 || character > UCHAR_MAX) {
            fail_with(EILSEQ);
        }
        bytes += static_cast<char>(character);
    }
    memory.write_bytes(to, std::as_bytes(std::span(bytes.c_str(), to ? std::min(bytes.size() + 1, room) : 0)));
    return bytes.size();
}

} // namespace

Parts wide_string_parts() {
    return {
        {"wchar.h",
         "",
         {},
         {
             function("size_t wcslen(const wchar_t *)",
                      [](AddressSpace& memory, Address string) { return wide_string(memory, string).size(); }),
             function("size_t wcsnlen(const wchar_t *, size_t)",
                      [](AddressSpace& memory, Address string, std::size_t most) {
                          return wide_string(memory, string, most).size();
                      }),
             function("int wcscmp(const wchar_t *, const wchar_t *)", compare_wide),
             function("int wcscoll(const wchar_t *, const wchar_t *)", compare_wide),
             function("int wcsncmp(const wchar_t *, const wchar_t *, size_t)", compare_wide_prefixes),
             function("wchar_t *wcscpy(wchar_t *, const wchar_t *)", copy_wide),
             function("wchar_t *wcsncpy(wchar_t *, const wchar_t *, size_t)", copy_wide_padded),
             function("wchar_t *wcscat(wchar_t *, const wchar_t *)",
                      [](AddressSpace& memory, Address to, Address from) {
                          copy_wide(memory, place_in(to, wide_string(memory, to).size()), from);
                          return to;
                      }),
             function("wchar_t *wcschr(const wchar_t *, wchar_t)",
                      [](AddressSpace& memory, Address string, wchar_t wanted) {
                          return place_in(string, (wide_string(memory, string) + L'\0').find(wanted));
                      }),
             function("wchar_t *wcsrchr(const wchar_t *, wchar_t)",
                      [](AddressSpace& memory, Address string, wchar_t wanted) {
                          return place_in(string, (wide_string(memory, string) + L'\0').rfind(wanted));
                      }),
             function("wchar_t *wcsstr(const wchar_t *, const wchar_t *)",
                      [](AddressSpace& memory, Address string, Address part) {
                          return place_in(string, wide_string(memory, string).find(wide_string(memory, part)));
                      }),
             function("wchar_t *wcstok(wchar_t *, const wchar_t *, wchar_t **)", next_wide_token),
             function("long wcstol(const wchar_t *, wchar_t **, int)", parse_wide_integer),
             function("wchar_t *wmemchr(const wchar_t *, wchar_t, size_t)",
                      [](AddressSpace& memory, Address start, wchar_t wanted, std::size_t count) {
                          return place_in(start, wide_array(memory, start, count).find(wanted));
                      }),
             function("int wmemcmp(const wchar_t *, const wchar_t *, size_t)",
                      [](AddressSpace& memory, Address left, Address right, std::size_t count) {
                          return wide_array(memory, left, count).compare(wide_array(memory, right, count));
                      }),
             function("wchar_t *wmemcpy(wchar_t *, const wchar_t *, size_t)", move_wide),
             function("wchar_t *wmemmove(wchar_t *, const wchar_t *, size_t)", move_wide),
             function("wchar_t *wmemset(wchar_t *, wchar_t, size_t)", fill_wide),
             function("wint_t btowc(int)", [](int byte) { return byte == EOF ? EOF : byte & UCHAR_MAX; }),
             function("int wctob(wint_t)",
                      [](int character) { return character >= 0 && character <= UCHAR_MAX ? character : EOF; }),
         }},
        {"wctype.h",
         "#include <wchar.h>\n",
         {},
         {
             function("int iswalnum(wint_t)", iswalnum),
             function("int iswalpha(wint_t)", iswalpha),
             function("int iswdigit(wint_t)", iswdigit),
             function("int iswlower(wint_t)", iswlower),
             function("int iswprint(wint_t)", iswprint),
             function("int iswspace(wint_t)", iswspace),
             function("int iswupper(wint_t)", iswupper),
             function("wint_t towlower(wint_t)", towlower),
             function("wint_t towupper(wint_t)", towupper),
         }},
        {"stdlib.h",
         "",
         {},
         {
             function("size_t mbstowcs(wchar_t *, const char *, size_t)", widen_string),
             function("size_t wcstombs(char *, const wchar_t *, size_t)", narrow_string),
         }},
    };
}

} // namespace abide::darwin
