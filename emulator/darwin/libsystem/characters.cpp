// Character classes, and the one locale that there is: "C", in which a character is a byte.

#include "emulator/darwin/arguments.hpp"
#include "emulator/darwin/libsystem/parts.hpp"
#include <cctype>

namespace abide::darwin {
namespace {

/// Apple's <ctype.h> reads this table in line.
struct RuneLocale {
    std::array<char, 8> magic{'R', 'u', 'n', 'e', 'M', 'a', 'g', 'A'};
    std::array<char, 32> encoding{"NONE"};
    std::array<std::uint32_t, 5> unused{};
    std::array<std::uint32_t, 256> classes{};
    std::array<int, 256> lower{};
    std::array<int, 256> upper{};
};

enum CharacterClass : std::uint32_t { // NOLINT(performance-enum-size)
    alphabetic = 0x100,
    control = 0x200,
    digit = 0x400,
    graphic = 0x800,
    lower_case = 0x1000,
    punctuation = 0x2000,
    space = 0x4000,
    upper_case = 0x8000,
    hexadecimal = 0x1'0000,
    blank = 0x2'0000,
    printing = 0x4'0000,
};

/// The low byte is a digit's value.
std::uint32_t classes_of(int character) {
    constexpr auto tests = std::to_array<std::pair<int (*)(int), CharacterClass>>({{isalpha, alphabetic},
                                                                                   {iscntrl, control},
                                                                                   {isdigit, digit},
                                                                                   {isgraph, graphic},
                                                                                   {islower, lower_case},
                                                                                   {ispunct, punctuation},
                                                                                   {isspace, space},
                                                                                   {isupper, upper_case},
                                                                                   {isxdigit, hexadecimal},
                                                                                   {isblank, blank},
                                                                                   {isprint, printing}});
    if (isascii(character) == 0) {
        return 0;
    }
    const auto value = std::string_view("0123456789abcdef").find(static_cast<char>(tolower(character)));
    std::uint32_t classes = value != std::string_view::npos ? static_cast<std::uint32_t>(value) : 0;
    for (const auto& [test, bit] : tests) {
        classes |= test(character) != 0 ? bit : 0U;
    }
    return classes;
}

template <std::uint32_t Classes>
bool is_in(int character) {
    return (classes_of(character) & Classes) != 0;
}

int to_lower(int character) {
    return isascii(character) != 0 ? tolower(character) : character;
}

int to_upper(int character) {
    return isascii(character) != 0 ? toupper(character) : character;
}

void fill_tables(Process& process) {
    RuneLocale locale;
    for (std::size_t index = 0; index < locale.classes.size(); ++index) {
        const auto character = static_cast<int>(index);
        locale.classes[index] = classes_of(character);
        locale.lower[index] = to_lower(character);
        locale.upper[index] = to_upper(character);
    }
    process.memory().write(process.stubs.address_of("_DefaultRuneLocale"), locale);
    process.memory().write(process.stubs.address_of("__mb_cur_max"), 1);
}

Address choose_locale(Process& process, int /*category*/, Address name) {
    const std::string_view wanted = name ? process.memory().c_string(name) : "";
    return wanted.empty() || wanted == "C" || wanted == "POSIX" ? process.constant("C") : Address{};
}

Address number_conventions(Process& process) {
    struct Conventions {
        std::array<Address, 10> strings;
        std::array<char, 16> counts;
    } conventions{};
    conventions.strings.fill(process.constant(""));
    conventions.strings.front() = process.constant(".");
    conventions.counts.fill(CHAR_MAX);
    return process.constant(std::string(as_characters(std::as_bytes(std::span(&conventions, 1)))));
}

long widen(AddressSpace& memory, Address wide, Address bytes, std::size_t size) {
    constexpr long incomplete = -2;
    if (!bytes || size == 0) {
        return bytes ? incomplete : 0;
    }
    const int character = memory.read<unsigned char>(bytes);
    if (wide) {
        memory.write(wide, character);
    }
    return character != 0 ? 1 : 0;
}

long narrow(AddressSpace& memory, Address bytes, unsigned character) {
    if (bytes && character > UCHAR_MAX) {
        fail_with(EILSEQ);
    }
    if (bytes) {
        memory.write(bytes, static_cast<char>(character));
    }
    return 1;
}

} // namespace

Parts character_parts() {
    return {
        {"", "", {}, {variable("struct _RuneLocale _DefaultRuneLocale"), variable("int __mb_cur_max")}, fill_tables},
        {"ctype.h",
         "",
         {},
         {
             function("int isalnum(int)", is_in < alphabetic | digit >),
             function("int isalpha(int)", is_in<alphabetic>),
             function("int isblank(int)", is_in<blank>),
             function("int iscntrl(int)", is_in<control>),
             function("int isdigit(int)", is_in<digit>),
             function("int isgraph(int)", is_in<graphic>),
             function("int islower(int)", is_in<lower_case>),
             function("int isprint(int)", is_in<printing>),
             function("int ispunct(int)", is_in<punctuation>),
             function("int isspace(int)", is_in<space>),
             function("int isupper(int)", is_in<upper_case>),
             function("int isxdigit(int)", is_in<hexadecimal>),
             function("int isascii(int)", isascii),
             function("int toascii(int)", toascii),
             function("int tolower(int)", to_lower),
             function("int toupper(int)", to_upper),
             function("int __tolower(int)", to_lower),
             function("int __toupper(int)", to_upper),
             function("int __maskrune(int, unsigned long)",
                      [](int character, std::uint32_t classes) { return classes_of(character) & classes; }),
         }},
        {"locale.h",
         R"(#define LC_ALL 0
#define LC_COLLATE 1
#define LC_CTYPE 2
#define LC_MONETARY 3
#define LC_NUMERIC 4
#define LC_TIME 5
#define LC_MESSAGES 6
struct lconv {
    char *decimal_point, *thousands_sep, *grouping, *int_curr_symbol, *currency_symbol, *mon_decimal_point;
    char *mon_thousands_sep, *mon_grouping, *positive_sign, *negative_sign;
    char int_frac_digits, frac_digits, p_cs_precedes, p_sep_by_space, n_cs_precedes, n_sep_by_space;
    char p_sign_posn, n_sign_posn;
};
)",
         {},
         {
             function("char *setlocale(int, const char *)", choose_locale),
             function("struct lconv *localeconv(void)", number_conventions),
         }},
        {"langinfo.h",
         "#define CODESET 0\n",
         {},
         {
             function("char *nl_langinfo(int)",
                      [](Process& process, int item) { return process.constant(item == 0 ? "US-ASCII" : ""); }),
         }},
        {"wchar.h",
         "typedef int wint_t;\ntypedef struct { long long opaque[16]; } mbstate_t;\n#define WEOF (-1)\n",
         {},
         {
             function("size_t mbrtowc(wchar_t *, const char *, size_t, mbstate_t *)", widen),
             function(
                 "size_t mbrlen(const char *, size_t, mbstate_t *)",
                 [](AddressSpace& memory, Address bytes, std::size_t size) { return widen(memory, {}, bytes, size); }),
             function("size_t wcrtomb(char *, wchar_t, mbstate_t *)", narrow),
             function("int mbsinit(const mbstate_t *)", [] { return 1; }),
             function("int wcwidth(wchar_t)",
                      [](int character) { return is_in<printing>(character) ? 1 : -int{character != 0}; }),
         }}};
}

} // namespace abide::darwin
