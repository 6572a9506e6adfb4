#include "abi_checks/placement/libc.hpp"
#include <algorithm>

namespace abide {
namespace {

/// The result, a colon, and the parameters: v void, i int, l long or size_t, p a pointer, s a string,
/// f float, d double, c an int of which only the low byte matters.
/// A last P or S stands for the `...` after the format of printf or of scanf, and a dot for any other.
struct LibraryShape {
    std::string_view types;
    std::string_view names;
};

constexpr auto shapes = std::to_array<LibraryShape>({
    {"v:", "abort"},
    {"v:i", "exit _exit _Exit srand srandom"},
    {"v:p", "free rewind clearerr"},
    {"v:s", "perror"},
    {"v:pl", "bzero"},
    {"v:pp", "setbuf"},
    {"v:pllp", "qsort"},
    {"i:", "getchar rand getpid getppid getuid geteuid"},
    {"i:c", "putchar"},
    {"i:i", "abs close dup isatty raise sleep usleep alarm toupper tolower isalpha isdigit isalnum isspace "
            "isupper islower isprint ispunct isxdigit"},
    {"i:ii", "dup2 kill"},
    {"i:cp", "fputc putc"},
    {"i:ip", "ungetc fstat clock_gettime"},
    {"i:p", "fclose fflush fgetc getc feof ferror fileno atexit pipe"},
    {"i:s", "puts atoi remove unlink rmdir chdir system"},
    {"i:si", "access mkdir"},
    {"i:si.", "open"},
    {"i:pp", "gettimeofday nanosleep"},
    {"i:sp", "fputs stat vprintf"},
    {"i:ss", "strcmp strcasecmp rename"},
    {"i:ppl", "strncmp strncasecmp memcmp"},
    {"i:pli", "fseek"},
    {"i:sP", "printf"},
    {"i:psP", "fprintf sprintf asprintf"},
    {"i:isP", "dprintf"},
    {"i:plsP", "snprintf"},
    {"i:sS", "scanf"},
    {"i:psS", "fscanf sscanf"},
    {"l:", "random clock"},
    {"l:l", "labs llabs"},
    {"l:p", "ftell time"},
    {"l:s", "strlen atol atoll"},
    {"l:pl", "strnlen"},
    {"l:ss", "strspn strcspn"},
    {"l:ppp", "getline"},
    {"l:spi", "strtol strtoul strtoll strtoull"},
    {"l:ipl", "read write"},
    {"l:ili", "lseek"},
    {"l:pllp", "fread fwrite"},
    {"s:i", "strerror"},
    {"p:l", "malloc"},
    {"p:ll", "calloc aligned_alloc"},
    {"p:p", "gets"},
    {"s:s", "getenv strdup"},
    {"p:sc", "strchr strrchr"},
    {"p:pl", "realloc strndup"},
    {"p:ps", "strcpy stpcpy strcat strtok"},
    {"p:ss", "strstr strpbrk fopen"},
    {"p:pcl", "memset memchr"},
    {"p:pip", "fgets"},
    {"p:ppl", "memcpy memmove strncpy strncat"},
    {"p:ppllp", "bsearch"},
    {"d:s", "atof"},
    {"d:sp", "strtod"},
    {"d:d", "sqrt cbrt sin cos tan asin acos atan sinh cosh tanh exp exp2 log log2 log10 fabs floor ceil round trunc"},
    {"d:dd", "pow fmod atan2 hypot fmin fmax"},
    {"f:f", "sqrtf sinf cosf tanf expf logf fabsf floorf ceilf roundf"},
    {"f:ff", "powf fmodf atan2f"},
});

TypeRef type_for(char letter) {
    using enum Type::Kind;
    switch (letter) {
    case 'i':
        return scalar_type(integer, "int", 4, true);
    case 'c':
        return std::make_shared<Type>(Type{
            .kind = integer, .name = "int", .size = 4, .alignment = 4, .is_signed = true, .is_taken_as_byte = true});
    case 'l':
        return scalar_type(integer, "long", 8, true);
    case 'f':
        return scalar_type(floating, "float", 4);
    case 'd':
        return scalar_type(floating, "double", 8);
    case 's':
        return pointer_to(std::make_shared<Type>(
            Type{.kind = integer, .name = "const char", .size = 1, .is_character = true, .is_const = true}));
    case 'p':
        return scalar_type(pointer, "pointer", 8);
    default:
        return scalar_type(nothing, "void", 0);
    }
}

TypeRef type_for(const Conversion& conversion, FormatFamily family, const Platform& platform) {
    if (family == FormatFamily::scan || conversion.is_one_of("sSpn")) {
        return type_for(family == FormatFamily::print && conversion.letter == 's' && !conversion.is_wide() ? 's' : 'p');
    }
    if (conversion.is_floating()) {
        return conversion.length == "L" ? scalar_type(Type::Kind::floating, "long double", platform.long_double_size)
                                        : type_for('d');
    }
    // printf converts to char or short, so only those bits matter.
    const unsigned size = conversion.letter == 'c' && !conversion.is_wide() ? 1 : conversion.integer_size();
    return scalar_type(Type::Kind::integer, size == 8 ? "long" : "int",
                       conversion.is_one_of("cC") ? std::min(size, 4U) : size);
}

/// 0 for text, whose length depends on the input.
std::uint64_t stored_size(const Conversion& conversion, const Platform& platform) {
    if (!conversion.is_floating()) {
        return conversion.is_one_of("diouxX") ? conversion.integer_size() : 0;
    }
    if (conversion.length == "L") {
        return platform.long_double_size;
    }
    return conversion.length.empty() ? sizeof(float) : sizeof(double);
}

} // namespace

std::optional<LibraryFunction> library_function(std::string_view symbol) {
    for (const std::string_view prefix : {"__isoc99_", "__isoc23_"}) {
        symbol.remove_prefix(symbol.starts_with(prefix) ? prefix.size() : 0);
    }
    const std::string wanted = " " + std::string(symbol) + " ";
    const auto* shape = std::ranges::find_if(shapes, [&](const LibraryShape& each) {
        return (" " + std::string(each.names) + " ").find(wanted) != std::string::npos;
    });
    if (shape == shapes.end()) {
        return std::nullopt;
    }
    LibraryFunction function{{std::string(symbol), type_for(shape->types.front())}};
    for (const char letter : shape->types.substr(2)) {
        if (letter == 'P' || letter == 'S') {
            function.format = letter == 'P' ? FormatFamily::print : FormatFamily::scan;
        }
        function.prototype.is_variadic = function.format || letter == '.';
        if (!function.prototype.is_variadic) {
            function.prototype.parameters.push_back({"", type_for(letter)});
        }
    }
    function.prototype.named_count = function.prototype.parameters.size();
    return function;
}

Prototype with_format_arguments(Prototype prototype, std::string_view format, FormatFamily family,
                                const Platform& platform) {
    constexpr unsigned most_arguments = 256;
    std::vector<Parameter> more;
    const auto add = [&](std::optional<unsigned> index, const Conversion& conversion, TypeRef type) {
        if (index && *index < most_arguments) {
            more.resize(std::max<std::size_t>(more.size(), *index + 1));
            more[*index] = {"the argument for " + std::string(conversion.spelling), std::move(type)};
        }
    };
    for (const Conversion& conversion : parse_format(format, family)) {
        // A program can teach glibc new conversions, and after one nothing is known.
        if (!conversion.argument && !conversion.is_one_of("%m") && !conversion.has_flag('*')) {
            break;
        }
        add(conversion.width.argument, conversion, type_for('i'));
        add(conversion.precision.argument, conversion, type_for('i'));
        add(conversion.argument, conversion, type_for(conversion, family, platform));
        if (family == FormatFamily::scan && conversion.argument && *conversion.argument < most_arguments) {
            more[*conversion.argument].stored_size = stored_size(conversion, platform);
        }
    }
    prototype.parameters.insert(prototype.parameters.end(), more.begin(),
                                std::ranges::find(more, nullptr, &Parameter::type));
    return prototype;
}

} // namespace abide
