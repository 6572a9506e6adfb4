// The printf family. The format is taken apart here, and the host formats one number at a time.

#include "emulator/darwin/arguments.hpp"
#include "emulator/darwin/libsystem/parts.hpp"
#include "emulator/darwin/streams.hpp"
#include "support/c_format.hpp"
#include <cmath>
#include <unistd.h>

namespace abide::darwin {
namespace {

/// A conversion with the values of its stars.
struct Field {
    const Conversion& conversion;
    int width = 0; ///< Negative to pad on the right.
    int precision = -1;

    Field(const Conversion& parsed, const Variadics& arguments) : conversion(parsed) {
        width = parsed.width.argument ? arguments.integer(*parsed.width.argument) : parsed.width.value.value_or(0);
        width = parsed.has_flag('-') && width > 0 ? -width : width;
        precision = parsed.precision.argument ? arguments.integer(*parsed.precision.argument)
                                              : parsed.precision.value.value_or(-1);
        constexpr int widest = 1 << 28;
        if (width < -widest || width > widest || precision > widest) {
            fail_with(EOVERFLOW);
        }
    }

    template <typename Number>
    [[nodiscard]] std::string number(std::string_view letters, Number value) const {
        const std::string pattern = text("%{}*.*{}", conversion.flags, letters);
        char* formatted = nullptr;
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
        succeeded(asprintf(&formatted, pattern.c_str(), width, precision, value));
#pragma GCC diagnostic pop
        return std::unique_ptr<char, void (*)(void*)>(formatted, std::free).get();
    }

    /// BSD pads strings with zeros too, if the flag asks for it.
    [[nodiscard]] std::string padded(std::string_view prefix, std::string_view body, bool takes_zeros = true) const {
        const std::size_t size = prefix.size() + body.size();
        const std::size_t room = std::max(static_cast<std::size_t>(std::abs(width)), size) - size;
        if (width < 0) {
            return text("{}{}{}", prefix, body, std::string(room, ' '));
        }
        return takes_zeros && conversion.has_flag('0') ? text("{}{}{}", prefix, std::string(room, '0'), body)
                                                       : text("{}{}{}", std::string(room, ' '), prefix, body);
    }
};

std::string format_integer(const Field& field, std::uint64_t slot) {
    const unsigned unused_bits = 64 - 8 * field.conversion.integer_size();
    if (field.conversion.is_one_of("diD")) {
        return field.number("ld", static_cast<std::int64_t>(slot << unused_bits) >> unused_bits);
    }
    const char letter = field.conversion.is_one_of("OU") ? static_cast<char>(std::tolower(field.conversion.letter))
                                                         : field.conversion.letter;
    return field.number(text("l{}", letter), slot << unused_bits >> unused_bits);
}

/// In the C locale a wide character is a byte.
char narrowed(std::uint32_t character) {
    if (character > UCHAR_MAX) {
        fail_with(EILSEQ);
    }
    return static_cast<char>(character);
}

std::string format_string(const Field& field, const AddressSpace& memory, Address start) {
    const std::uint64_t most =
        field.precision < 0 ? address_space_end.value : static_cast<std::uint64_t>(field.precision);
    if (!start) {
        return field.padded("", std::string_view("(null)").substr(0, most));
    }
    if (!field.conversion.is_wide()) {
        return field.padded("", memory.string(start, most));
    }
    std::string bytes;
    for (std::uint32_t character = 0;
         bytes.size() < most && (character = memory.read<std::uint32_t>(start + 4 * bytes.size())) != 0;) {
        bytes += narrowed(character);
    }
    return field.padded("", bytes);
}

/// Apple writes a subnormal number with a leading 1 like any other, and glibc with a leading 0.
std::string format_subnormal_in_hexadecimal(const Field& field, double value) {
    constexpr int scale = 64;
    Field unpadded = field;
    unpadded.width = 0;
    const std::string scaled = unpadded.number({&field.conversion.letter, 1}, std::ldexp(value, scale));
    const std::size_t digits = scaled.find_first_of("xX") + 1;
    const std::size_t exponent = scaled.find_first_of("pP") + 1;
    return field.padded(scaled.substr(0, digits), text("{}{}", scaled.substr(digits, exponent - digits),
                                                       std::stoi(scaled.substr(exponent)) - scale));
}

std::string format_field(const Field& field, const AddressSpace& memory, std::uint64_t slot) {
    const Conversion& conversion = field.conversion;
    if (conversion.is_integer()) {
        return format_integer(field, slot);
    }
    if (const auto value = std::bit_cast<double>(slot); conversion.is_floating()) {
        if (conversion.is_one_of("aA") && std::fpclassify(value) == FP_SUBNORMAL) {
            return format_subnormal_in_hexadecimal(field, value);
        }
        // A long double is a double, and a NaN has no sign.
        return std::isnan(value) ? field.padded("", conversion.is_one_of("AEFG") ? "NAN" : "nan", false)
                                 : field.number({&conversion.letter, 1}, value);
    }
    if (conversion.is_one_of("sS")) {
        return format_string(field, memory, untagged({slot}));
    }
    if (conversion.is_one_of("cC")) {
        return field.padded("", std::string(1, conversion.is_wide() ? narrowed(static_cast<std::uint32_t>(slot))
                                                                    : static_cast<char>(slot)));
    }
    return conversion.letter == 'p' ? field.padded("0x", text("{:x}", slot))
                                    : field.padded("", {&conversion.letter, 1});
}

std::string formatted(AddressSpace& memory, const char* format, const Variadics& arguments) {
    std::string result;
    const std::string pattern = format;
    for (const Conversion& conversion : parse_format(pattern, FormatFamily::print)) {
        result += conversion.literal;
        const std::uint64_t slot = conversion.argument ? arguments.at(*conversion.argument) : 0;
        if (const std::uint64_t count = result.size(); conversion.letter == 'n') {
            memory.write_bytes(untagged({slot}), std::as_bytes(std::span(&count, 1)).first(conversion.integer_size()));
        } else if (conversion.letter != '\0') {
            result += format_field({conversion, arguments}, memory, slot);
        }
        if (!std::in_range<int>(result.size())) {
            fail_with(EOVERFLOW);
        }
    }
    memory.note_work(result.size());
    return result;
}

// Each of these is in the table twice: with `...` and with a va_list.

template <typename List>
int print_to_stream(AddressSpace& memory, Stream& stream, const char* format, List arguments) {
    const std::string result = formatted(memory, format, arguments);
    return std::fwrite(result.data(), 1, result.size(), stream) == result.size() ? static_cast<int>(result.size())
                                                                                 : EOF;
}

template <typename List>
int print_to_output(AddressSpace& memory, Streams& streams, const char* format, List arguments) {
    return print_to_stream(memory, streams.standard(STDOUT_FILENO), format, arguments);
}

template <typename List>
int print_to_descriptor(Process& process, Fd descriptor, const char* format, List arguments) {
    Stream stream(process, descriptor, "w");
    const int count = print_to_stream(process.memory(), stream, format, arguments);
    return std::fflush(stream) == 0 ? count : EOF;
}

template <typename List>
int print_bounded(AddressSpace& memory, Address buffer, std::size_t size, const char* format, List arguments) {
    const std::string result = formatted(memory, format, arguments);
    put_string(memory, buffer, result, size);
    return static_cast<int>(result.size());
}

template <typename List>
int print_unbounded(AddressSpace& memory, Address buffer, const char* format, List arguments) {
    return print_bounded(memory, buffer, address_space_end.value, format, arguments);
}

template <typename List>
int print_bounded_checked(AddressSpace& memory, Address buffer, std::size_t size, int /*flags*/, std::size_t room,
                          const char* format, List arguments) {
    require_room(size, room);
    return print_bounded(memory, buffer, size, format, arguments);
}

template <typename List>
int print_unbounded_checked(AddressSpace& memory, Address buffer, int /*flags*/, std::size_t room, const char* format,
                            List arguments) {
    const int count = print_bounded(memory, buffer, room, format, arguments);
    require_room(static_cast<std::size_t>(count) + 1, room);
    return count;
}

template <typename List>
int print_to_heap(Process& process, Address place, const char* format, List arguments) {
    const std::string result = formatted(process.memory(), format, arguments);
    process.memory().write(place, process.heap.copy_of(result));
    return static_cast<int>(result.size());
}

} // namespace

Parts printf_parts() {
    return {
        {"stdio.h",
         "",
         {},
         {
             function("int printf(const char *, ...)", print_to_output<Variadics>),
             function("int vprintf(const char *, va_list)", print_to_output<VaList>),
             function("int fprintf(FILE *, const char *, ...)", print_to_stream<Variadics>),
             function("int vfprintf(FILE *, const char *, va_list)", print_to_stream<VaList>),
             function("int dprintf(int, const char *, ...)", print_to_descriptor<Variadics>),
             function("int vdprintf(int, const char *, va_list)", print_to_descriptor<VaList>),
             function("int sprintf(char *, const char *, ...)", print_unbounded<Variadics>),
             function("int vsprintf(char *, const char *, va_list)", print_unbounded<VaList>),
             function("int snprintf(char *, size_t, const char *, ...)", print_bounded<Variadics>),
             function("int vsnprintf(char *, size_t, const char *, va_list)", print_bounded<VaList>),
             function("int asprintf(char **, const char *, ...)", print_to_heap<Variadics>),
             function("int vasprintf(char **, const char *, va_list)", print_to_heap<VaList>),
             function("int __sprintf_chk(char *, int, size_t, const char *, ...)", print_unbounded_checked<Variadics>),
             function("int __vsprintf_chk(char *, int, size_t, const char *, va_list)",
                      print_unbounded_checked<VaList>),
             function("int __snprintf_chk(char *, size_t, int, size_t, const char *, ...)",
                      print_bounded_checked<Variadics>),
             function("int __vsnprintf_chk(char *, size_t, int, size_t, const char *, va_list)",
                      print_bounded_checked<VaList>),
         }}};
}

} // namespace abide::darwin
