#include "harness/routine/numbers.hpp"

#include "support/format.hpp"

#include <charconv>

// glibc declares these only for GCC.
#ifdef __clang__
extern "C" abide::Real strtof128(const char*, char**) noexcept;
extern "C" int strfromf128(char*, std::size_t, const char*, abide::Real) noexcept;
#endif

namespace abide {
namespace {

constexpr std::string_view escape_letters = "abtnvfr\\\"'";
constexpr std::string_view escaped_characters = "\a\b\t\n\v\f\r\\\"'";

std::string integer_text(Bits magnitude, bool is_negative) {
    std::string digits;
    for (; magnitude != 0 || digits.empty(); magnitude /= 10) {
        digits.insert(0, 1, static_cast<char>('0' + static_cast<int>(magnitude % 10)));
    }
    return is_negative ? "-" + digits : digits;
}

std::string integer_text(Integer value) {
    return integer_text(value < 0 ? -static_cast<Bits>(value) : static_cast<Bits>(value), value < 0);
}

Bits parse_real(std::string_view word, const Type& type) {
    const std::string copy(word);
    char* end = nullptr;
    const Real value = strtof128(copy.c_str(), &end);
    if (end == copy.c_str() || (*end != '\0' && std::string_view(end) != "f")) {
        throw BadText(text("\"{}\" is not a number", word));
    }
    const Bits bits = bits_of(value, type);
    if (__builtin_isinf(real_of(bits, type)) != 0 && word.find_first_of("iI") == std::string_view::npos) {
        throw BadText(text("{} is out of range for {}", word, type.name));
    }
    return bits;
}

/// Nothing if it needs more than 128 bits.
std::optional<Bits> parse_digits(std::string_view digits, unsigned base, std::string_view word) {
    Bits value = 0;
    bool overflows = false;
    for (const char& digit : digits) {
        unsigned each = 0;
        if (std::from_chars(&digit, &digit + 1, each, static_cast<int>(base)).ec != std::errc{}) {
            throw BadText(text("\"{}\" is not a whole number", word));
        }
        overflows =
            __builtin_mul_overflow(value, base, &value) || __builtin_add_overflow(value, each, &value) || overflows;
    }
    if (digits.empty()) {
        throw BadText(text("\"{}\" is not a whole number", word));
    }
    return overflows ? std::nullopt : std::optional(value);
}

Bits parse_integer(std::string_view word, const Leaf& leaf) {
    const bool is_negative = word.starts_with('-');
    std::string_view digits = word.substr(is_negative || word.starts_with('+') ? 1 : 0);
    unsigned base = 10;
    if (digits.size() > 2 && digits.starts_with('0') &&
        std::string_view("xXbB").find(digits[1]) != std::string_view::npos) {
        base = std::tolower(digits[1]) == 'x' ? 16 : 2;
        digits.remove_prefix(2);
    }
    const std::optional<Bits> magnitude = parse_digits(digits, base, word);
    const bool is_unsigned = !leaf.type->is_signed;
    const Bits highest = leaf.type->kind == Type::Kind::boolean ? 1 : low_bits(leaf.bit_size - (is_unsigned ? 0 : 1));
    const Bits lowest = is_unsigned ? 0 : highest + 1;
    const Bits most = base != 10 && !is_unsigned ? low_bits(leaf.bit_size) : highest;
    if (!magnitude || *magnitude > (is_negative ? lowest : most)) {
        throw BadText(text("{} is out of range for {}, which holds {} to {}", word, leaf.type->name,
                           integer_text(lowest, lowest != 0), integer_text(highest, false)));
    }
    return (is_negative ? -*magnitude : *magnitude) & low_bits(leaf.bit_size);
}

} // namespace

char take_character(std::string_view& rest) {
    const char first = rest.front();
    rest.remove_prefix(1);
    if (first != '\\' || rest.empty()) {
        return first;
    }
    if (const auto index = escape_letters.find(rest.front()); index != std::string_view::npos) {
        rest.remove_prefix(1);
        return escaped_characters[index];
    }
    const bool is_hexadecimal = rest.starts_with('x');
    const std::string_view digits = is_hexadecimal ? rest.substr(1, 2) : rest.substr(0, 3);
    unsigned char byte = 0;
    const auto [end, failure] = std::from_chars(digits.begin(), digits.end(), byte, is_hexadecimal ? 16 : 8);
    if (failure != std::errc{}) {
        throw BadText(text("\\{} is not an escape of C", rest.substr(0, 1)));
    }
    rest = {end, rest.end()};
    return static_cast<char>(byte);
}

std::string quoted_string(std::string_view bytes) {
    std::string quoted = "\"";
    for (const char byte : bytes) {
        if (const auto index = escaped_characters.find(byte); index != std::string_view::npos && byte != '\'') {
            quoted += {'\\', escape_letters[index]};
        } else {
            quoted +=
                byte >= ' ' && byte <= '~' ? std::string(1, byte) : text("\\{:03o}", static_cast<unsigned char>(byte));
        }
    }
    return quoted + '"';
}

Bits parse_number(std::string_view word, const Leaf& leaf) {
    if (leaf.type->kind == Type::Kind::floating) {
        return parse_real(word, *leaf.type);
    }
    if (word == "true" || word == "false") {
        return word == "true" ? 1 : 0;
    }
    // The shell takes the quotes off 'a'.
    if (const bool is_quoted = word.size() > 2 && word.starts_with('\'') && word.ends_with('\'');
        is_quoted ||
        (leaf.type->is_character && word.size() == 1 && std::isdigit(static_cast<unsigned char>(word.front())) == 0)) {
        std::string_view rest = is_quoted ? word.substr(1, word.size() - 2) : word;
        if (const auto character = static_cast<unsigned char>(take_character(rest)); rest.empty()) {
            return parse_integer(text("{:#x}", character), leaf);
        }
    }
    return parse_integer(word, leaf);
}

std::string number_text(Bits bits, const Leaf& leaf) {
    if (leaf.type->kind != Type::Kind::floating) {
        return leaf.type->is_signed ? integer_text(integer_of(bits, leaf)) : integer_text(bits, false);
    }
    constexpr int most_digits = 36;
    const Real value = real_of(bits, *leaf.type);
    const Real magnitude = value < 0 ? -value : value;
    std::array<char, 64> digits{};
    for (int count = 1; count <= most_digits && __builtin_isnan(value) == 0; ++count) {
        strfromf128(digits.data(), digits.size(), text("%.{}g", count).c_str(), value);
        // 100 reads better than 1e+02.
        const bool needs_exponent =
            magnitude >= Real{1e15} || std::string_view(digits.data()).find("e+") == std::string_view::npos;
        if (needs_exponent && bits_of(strtof128(digits.data(), nullptr), *leaf.type) == bits) {
            return digits.data();
        }
    }
    return "nan";
}

} // namespace abide
