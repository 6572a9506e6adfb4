// The scanf family. The host scans one field of text at a time, into memory of its own.

#include "emulator/darwin/arguments.hpp"
#include "emulator/darwin/libsystem/parts.hpp"
#include "emulator/darwin/streams.hpp"
#include "support/c_format.hpp"
#include <unistd.h>

namespace abide::darwin {
namespace {

class Scanner {
public:
    Scanner(AddressSpace& memory, FILE* source) : memory_(&memory), source_(source) {}

    int scan(const std::string& format, const Variadics& arguments) {
        int assigned = 0;
        bool converted = false;
        for (const Conversion& conversion : parse_format(format, FormatFamily::scan)) {
            const Address place = conversion.argument ? arguments.address(*conversion.argument) : Address{};
            if (!match(conversion.literal) || (conversion.letter != '\0' && !convert(conversion, place))) {
                return reached_end_ && !converted ? EOF : assigned;
            }
            converted = converted || !conversion.is_one_of("n%");
            assigned += conversion.argument && conversion.letter != 'n' ? 1 : 0;
        }
        return assigned;
    }

private:
    /// `pattern` was made here, and has at most one conversion.
    template <typename... Places>
    bool step(const std::string& pattern, Places... places) {
        int taken = -1;
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
        reached_end_ = std::fscanf(source_, (pattern + "%n").c_str(), places..., &taken) == EOF;
#pragma GCC diagnostic pop
        last_taken_ = static_cast<std::size_t>(std::max(taken, 0));
        taken_ += last_taken_;
        return taken >= 0;
    }

    bool match(std::string_view literal) { return literal.empty() || step(std::string(literal)); }

    template <typename T>
    void store(const Conversion& conversion, Address place, T value, std::size_t size = sizeof(T)) {
        if (conversion.argument) {
            memory_->write_bytes(place, std::as_bytes(std::span(&value, 1)).first(size));
        }
    }

    /// Whether more characters could make the text a number that `parse` takes whole.
    template <typename Parse>
    static bool may_begin_number(const std::string& start, Parse parse) {
        constexpr std::string_view infinity = "infinity";
        const auto is_whole = [&](std::string_view rest) {
            const std::string whole = start + std::string(rest);
            char* end = nullptr;
            parse(whole.c_str(), &end);
            return *end == '\0';
        };
        const std::size_t letters = start.size() - (start.starts_with('+') || start.starts_with('-') ? 1 : 0);
        return std::ranges::any_of(std::array<std::string_view, 6>{"", "0", "n", "an", ")",
                                                                   infinity.substr(std::min(letters, infinity.size()))},
                                   is_whole);
    }

    /// Takes the longest number that lies ahead. Unlike glibc, Apple gives back what turns out not to belong to it, as
    /// the `e` of "100eggs" and the `x` of "0xyz".
    template <typename Parse>
    bool convert_number(const Conversion& conversion, Address place, std::size_t size, Parse parse) {
        constexpr std::size_t longest = 512;
        const int width = conversion.width.value.value_or(0);
        const int error_before = errno;
        step(" ");
        std::string ahead;
        int next = 0;
        while (ahead.size() < (width > 0 ? std::min(static_cast<std::size_t>(width), longest) : longest) &&
               (next = std::getc(source_)) != EOF) {
            ahead += static_cast<char>(next);
            const bool continues_digits =
                ahead.size() > 2 && std::ranges::all_of(ahead.substr(ahead.size() - 2),
                                                        [](char each) { return each >= '0' && each <= '7'; });
            if (next == '\0' || std::isspace(next) != 0 || (!continues_digits && !may_begin_number(ahead, parse))) {
                break;
            }
        }
        reached_end_ = ahead.empty();
        errno = error_before;
        char* end = nullptr;
        const auto value = parse(ahead.c_str(), &end);
        const auto length = static_cast<std::size_t>(end - ahead.c_str());
        for (std::size_t count = ahead.size(); count > length; --count) {
            std::ungetc(static_cast<unsigned char>(ahead[count - 1]), source_);
        }
        taken_ += length;
        if (length != 0) {
            store(conversion, place, value, size);
        }
        return length != 0;
    }

    bool convert_integer(const Conversion& conversion, Address place) {
        int base = conversion.is_one_of("xXp") ? 16 : 10;
        if (conversion.is_one_of("oOi")) {
            base = conversion.letter == 'i' ? 0 : 8;
        }
        const bool is_signed = conversion.is_one_of("dDi");
        return convert_number(conversion, place, conversion.integer_size(), [&](const char* digits, char** end) {
            return is_signed ? static_cast<unsigned long>(std::strtol(digits, end, base))
                             : std::strtoul(digits, end, base);
        });
    }

    bool convert_characters(const Conversion& conversion, Address place, const std::string& start) {
        const bool is_string = !conversion.is_one_of("cC");
        const std::string kind =
            conversion.set.empty() ? std::string(is_string ? "s" : "c") : std::string(conversion.set);
        char* found = nullptr;
        if ((conversion.is_one_of("sS") && !step(" ")) || !kind.ends_with(conversion.set.empty() ? kind.back() : ']') ||
            kind == "[]" || kind == "[^]" || !step(start + "m" + kind, &found)) {
            return false;
        }
        const std::unique_ptr<char, void (*)(void*)> owner(found, std::free);
        const std::size_t size = conversion.is_wide() ? 4 : 1;
        for (std::size_t index = 0; index < last_taken_ + (is_string ? 1 : 0); ++index) {
            store(conversion, place + index * size, std::uint32_t{static_cast<unsigned char>(found[index])}, size);
        }
        return true;
    }

    bool convert(const Conversion& conversion, Address place) {
        constexpr int widest = 1 << 28;
        const int width = std::min(conversion.width.value.value_or(0), widest);
        const std::string start = width > 0 ? text("%{}", width) : "%";
        if (conversion.is_integer() || conversion.letter == 'p') {
            return convert_integer(conversion, place);
        }
        if (conversion.is_floating()) {
            return conversion.length.empty() ? convert_number(conversion, place, sizeof(float), std::strtof)
                                             : convert_number(conversion, place, sizeof(double), std::strtod);
        }
        if (conversion.letter == 'n') {
            store(conversion, place, taken_, conversion.integer_size());
            return true;
        }
        return conversion.letter == '%' ? step(" %%")
                                        : conversion.is_one_of("cCsS[") && convert_characters(conversion, place, start);
    }

    AddressSpace* memory_;
    FILE* source_;
    std::uint64_t taken_ = 0;
    std::size_t last_taken_ = 0;
    bool reached_end_ = false;
};

template <typename List>
int scan_stream(Process& process, Stream& stream, const char* format, List arguments) {
    AddressSpace& memory = process.memory();
    if (process.is_alone() && !process.thread().progress.is_resumed) {
        return Scanner(memory, stream).scan(format, arguments);
    }
    // The host cannot give back a field that it has begun, so other threads run only while the first is awaited.
    std::string ahead;
    const bool skips_spaces = std::strpbrk(format, "c[") == nullptr;
    for (int next = ' ';
         std::isspace(next) != 0 && (ahead.empty() || skips_spaces) && (next = std::getc(stream)) != EOF;) {
        ahead += static_cast<char>(next);
    }
    if (stream.is_interrupted_after(ahead)) {
        return EOF;
    }
    std::for_each(ahead.rbegin(), ahead.rend(), [&](unsigned char byte) { std::ungetc(byte, stream); });
    stream.may_wait = false;
    const std::unique_ptr<Stream, void (*)(Stream*)> restore(&stream, [](Stream* same) { same->may_wait = true; });
    return Scanner(memory, stream).scan(format, arguments);
}

template <typename List>
int scan_input(Process& process, Streams& streams, const char* format, List arguments) {
    return scan_stream(process, streams.standard(STDIN_FILENO), format, arguments);
}

template <typename List>
int scan_string(AddressSpace& memory, const char* string, const char* format, List arguments) {
    const std::size_t length = std::strlen(string);
    memory.note_work(length);
    const std::unique_ptr<FILE, int (*)(FILE*)> source(fmemopen(const_cast<char*>(string), length, "r"), std::fclose);
    if (!source) {
        fail_with(errno);
    }
    return Scanner(memory, source.get()).scan(format, arguments);
}

} // namespace

Parts scanf_parts() {
    return {{"stdio.h",
             "",
             {},
             {
                 function("int scanf(const char *, ...)", scan_input<Variadics>),
                 function("int vscanf(const char *, va_list)", scan_input<VaList>),
                 function("int fscanf(FILE *, const char *, ...)", scan_stream<Variadics>),
                 function("int vfscanf(FILE *, const char *, va_list)", scan_stream<VaList>),
                 function("int sscanf(const char *, const char *, ...)", scan_string<Variadics>),
                 function("int vsscanf(const char *, const char *, va_list)", scan_string<VaList>),
             }}};
}

} // namespace abide::darwin
