// Integers: reading them, dividing them, and drawing them at random.

#include "emulator/darwin/arguments.hpp"
#include "emulator/darwin/libsystem/parts.hpp"
#include <cstdlib>
#include <sys/random.h>

namespace abide::darwin {
namespace {

/// Darwin sets EINVAL where there is no number.
template <auto Parse>
auto parse_integer(AddressSpace& memory, const char* string, Address end_place, int base) {
    char* end = const_cast<char*>(string);
    const auto value = Parse(string, &end, base);
    errno = end == string ? EINVAL : errno;
    if (end_place) {
        memory.write(end_place, memory.address_of(end));
    }
    return value;
}

template <auto Parse>
auto parse_floating(AddressSpace& memory, const char* string, Address end_place) {
    char* end = nullptr;
    const auto value = Parse(string, &end);
    if (end_place) {
        memory.write(end_place, memory.address_of(end));
    }
    return value;
}

/// As on AArch64, dividing by zero gives zero and nothing traps.
template <typename T>
T quotient(T dividend, T divisor) {
    if (divisor == 0) {
        return 0;
    }
    return T(-1) < 0 && divisor == T(-1) ? static_cast<T>(-static_cast<Unsigned128>(dividend)) : dividend / divisor;
}

template <typename T>
T remainder_of(T dividend, T divisor) {
    return static_cast<T>(static_cast<Unsigned128>(dividend) -
                          static_cast<Unsigned128>(quotient(dividend, divisor)) * static_cast<Unsigned128>(divisor));
}

/// A div_t or an ldiv_t, as the registers hold it.
template <typename T>
Unsigned128 divide(T dividend, T divisor) {
    using Bits = std::make_unsigned_t<T>;
    return Unsigned128{static_cast<Bits>(remainder_of(dividend, divisor))} << (8 * sizeof(T)) |
           static_cast<Bits>(quotient(dividend, divisor));
}

template <typename T>
T magnitude(T value) {
    return value < 0 ? quotient<T>(value, -1) : value;
}

template <typename To, typename From>
To converted(From value) {
    return static_cast<To>(value);
}

/// BSD's generators take this for a state of 0, which multiplying would never leave.
constexpr std::int64_t instead_of_zero = 123'459'876;

/// Darwin's rand is Park and Miller's "minimal standard".
int next_minimal_standard(unsigned* seed) {
    *seed = static_cast<unsigned>((*seed != 0 ? *seed : instead_of_zero) * 16'807 % RAND_MAX);
    return static_cast<int>(*seed);
}

/// BSD's random: each number is the sum of those 31 and 3 places before it. glibc's differs in its seeding.
class AdditiveGenerator {
public:
    explicit AdditiveGenerator(unsigned seed) {
        constexpr std::int64_t modulus = RAND_MAX;
        constexpr std::size_t discarded = 310;
        table_.front() = seed;
        for (std::size_t index = 1; index < table_.size(); ++index) {
            const std::int64_t last =
                table_.at(index - 1) != 0 ? static_cast<std::int32_t>(table_.at(index - 1)) : instead_of_zero;
            table_.at(index) = static_cast<std::uint32_t>((last * 16'807 % modulus + modulus) % modulus);
        }
        for (std::size_t count = 0; count < discarded; ++count) {
            next();
        }
    }

    long next() {
        constexpr std::size_t distance = 3;
        const std::uint32_t sum = table_.at((rear_ + distance) % table_.size()) += table_.at(rear_);
        rear_ = (rear_ + 1) % table_.size();
        return sum >> 1;
    }

private:
    std::array<std::uint32_t, 31> table_{};
    std::size_t rear_ = 0;
};

struct Generators {
    explicit Generators(Process&) {}

    unsigned minimal_standard = 1;
    std::array<unsigned short, 3> congruential{0x330e, 0xabcd, 0x1234};
    AdditiveGenerator additive{1};
};

int fill_randomly(Process& process, Address buffer, std::size_t size) {
    const auto bytes = process.memory().writable_bytes(buffer, size);
    process.memory().note_work(size);
    if (process.options.seeded_entropy) {
        process.entropy.fill(bytes);
    } else {
        arc4random_buf(bytes.data(), bytes.size());
    }
    return 0;
}

std::uint32_t random_word(Process& process) {
    return process.options.seeded_entropy ? static_cast<std::uint32_t>(process.entropy.next()) : arc4random();
}

/// PRId64 and its kin. The SDK's writer repeats the text for each conversion letter, in place of the @.
constexpr std::string_view format_macros = R"(#define PRI@8 "hh@"
#define PRI@16 "h@"
#define PRI@32 "@"
#define PRI@64 "ll@"
#define PRI@MAX "j@"
#define PRI@PTR "l@"
#define PRI@LEAST8 PRI@8
#define PRI@LEAST16 PRI@16
#define PRI@LEAST32 PRI@32
#define PRI@LEAST64 PRI@64
#define PRI@FAST8 PRI@8
#define PRI@FAST16 PRI@16
#define PRI@FAST32 PRI@32
#define PRI@FAST64 PRI@64
#define SCN@MAX PRI@MAX
#define SCN@PTR PRI@PTR
#define SCN@8 PRI@8
#define SCN@16 PRI@16
#define SCN@32 PRI@32
#define SCN@64 PRI@64
)";

} // namespace

Parts number_parts() {
    return {{"stdlib.h",
             R"(#define RAND_MAX 0x7fffffff
#define MB_CUR_MAX 1
typedef struct { int quot, rem; } div_t;
typedef struct { long quot, rem; } ldiv_t;
typedef struct { long long quot, rem; } lldiv_t;
)",
             {},
             {
                 function("int atoi(const char *)", std::atoi),
                 function("long atol(const char *)", std::atol),
                 function("long long atoll(const char *)", std::atol),
                 function("double atof(const char *)", std::atof),
                 function("long strtol(const char *, char **, int)", parse_integer<std::strtol>),
                 function("long long strtoll(const char *, char **, int)", parse_integer<std::strtol>),
                 function("unsigned long strtoul(const char *, char **, int)", parse_integer<std::strtoul>),
                 function("unsigned long long strtoull(const char *, char **, int)", parse_integer<std::strtoul>),
                 function("float strtof(const char *, char **)", parse_floating<std::strtof>),
                 function("double strtod(const char *, char **)", parse_floating<std::strtod>),
                 function("long double strtold(const char *, char **)", parse_floating<std::strtod>),
                 function("int abs(int)", magnitude<int>),
                 function("long labs(long)", magnitude<long>),
                 function("long long llabs(long long)", magnitude<long>),
                 function("div_t div(int, int)", divide<int>),
                 function("ldiv_t ldiv(long, long)", divide<long>),
                 function("lldiv_t lldiv(long long, long long)", divide<long>),
                 function("int rand(void)",
                          [](Generators& generators) { return next_minimal_standard(&generators.minimal_standard); }),
                 function("int rand_r(unsigned *)", next_minimal_standard),
                 function("void srand(unsigned)",
                          [](Generators& generators, unsigned seed) { generators.minimal_standard = seed; }),
                 function("long random(void)", [](Generators& generators) { return generators.additive.next(); }),
                 function("void srandom(unsigned)",
                          [](Generators& generators, unsigned seed) { generators.additive = AdditiveGenerator(seed); }),
                 function("void srandomdev(void)",
                          [](Process& process, Generators& generators) {
                              generators.additive = AdditiveGenerator(random_word(process));
                          }),
                 function("double drand48(void)",
                          [](Generators& generators) { return erand48(generators.congruential.data()); }),
                 function("long lrand48(void)",
                          [](Generators& generators) { return nrand48(generators.congruential.data()); }),
                 function("void srand48(long)",
                          [](Generators& generators, unsigned seed) {
                              generators.congruential = {0x330e, static_cast<unsigned short>(seed),
                                                         static_cast<unsigned short>(seed >> 16)};
                          }),
                 function("uint32_t arc4random(void)", random_word),
                 function("uint32_t arc4random_uniform(uint32_t)",
                          [](Process& process, std::uint32_t limit) {
                              return static_cast<std::uint32_t>(remainder_of<std::uint64_t>(
                                  limit != 0 ? std::uint64_t{random_word(process)} << 32 | random_word(process) : 0,
                                  limit));
                          }),
                 function("void arc4random_buf(void *, size_t)", fill_randomly),
             }},
            {"sys/random.h", "", {}, {function("int getentropy(void *, size_t)", fill_randomly)}},
            {"CommonCrypto/CommonRandom.h",
             "#define kCCSuccess 0\n",
             {},
             {function("int CCRandomGenerateBytes(void *, size_t)", fill_randomly)}},
            {"inttypes.h",
             format_macros,
             {},
             {
                 function("intmax_t imaxabs(intmax_t)", magnitude<long>),
                 function("intmax_t strtoimax(const char *, char **, int)", parse_integer<std::strtol>),
                 function("uintmax_t strtoumax(const char *, char **, int)", parse_integer<std::strtoul>),
             }},
            {"",
             "",
             {},
             {
                 function("__int128 __divti3(__int128, __int128)", quotient<Int128>),
                 function("__int128 __modti3(__int128, __int128)", remainder_of<Int128>),
                 function("__int128 __udivti3(__int128, __int128)", quotient<Unsigned128>),
                 function("__int128 __umodti3(__int128, __int128)", remainder_of<Unsigned128>),
                 function("double __floattidf(__int128)", converted<double, Int128>),
                 function("double __floatuntidf(__int128)", converted<double, Unsigned128>),
                 function("float __floattisf(__int128)", converted<float, Int128>),
                 function("float __floatuntisf(__int128)", converted<float, Unsigned128>),
                 function("__int128 __fixdfti(double)", converted<Int128, double>),
                 function("__int128 __fixunsdfti(double)", converted<Unsigned128, double>),
                 function("__int128 __fixsfti(float)", converted<Int128, float>),
                 function("__int128 __fixunssfti(float)", converted<Unsigned128, float>),
             }}};
}

} // namespace abide::darwin
