// The scanf family. The host scans one field at a time, into memory of its own.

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

    template <typename T>
    bool convert_number(const Conversion& conversion, Address place, const std::string& pattern,
                        std::size_t size = sizeof(T)) {
        T value{};
        const bool matched = step(pattern, &value);
        if (matched) {
            store(conversion, place, value, size);
        }
        return matched;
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
            const auto letter = static_cast<char>(conversion.letter == 'p' ? 'x' : std::tolower(conversion.letter));
            return convert_number<long>(conversion, place, start + 'l' + letter, conversion.integer_size());
        }
        if (conversion.is_floating()) {
            return conversion.length.empty() ? convert_number<float>(conversion, place, start + "f")
                                             : convert_number<double>(conversion, place, start + "lf");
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
int scan_stream(AddressSpace& memory, Stream& stream, const char* format, List arguments) {
    return Scanner(memory, stream).scan(format, arguments);
}

template <typename List>
int scan_input(AddressSpace& memory, Streams& streams, const char* format, List arguments) {
    return scan_stream(memory, streams.standard(STDIN_FILENO), format, arguments);
}

template <typename List>
int scan_string(AddressSpace& memory, const char* string, const char* format, List arguments) {
    const std::unique_ptr<FILE, int (*)(FILE*)> source(fmemopen(const_cast<char*>(string), std::strlen(string), "r"),
                                                       std::fclose);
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
