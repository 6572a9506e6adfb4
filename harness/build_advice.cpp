#include "harness/build_advice.hpp"

#include "harness/input_kind.hpp"
#include "harness/toolchain.hpp"
#include "loader/image.hpp"
#include <algorithm>

namespace abide {
namespace {

struct Symptom {
    std::string_view words; ///< In lower case.
    std::string_view advice;
};

constexpr std::string_view page_and_offset =
    "macOS reaches data with `adrp x0, name@PAGE` and `add x0, x0, name@PAGEOFF`";

/// Clang quotes the line that it refuses.
constexpr auto apple_symptoms = std::to_array<Symptom>({
    {":lo12:", ":lo12: is ELF's spelling: for macOS write `adrp x0, name@PAGE` and `add x0, x0, name@PAGEOFF`"},
    {":got", ":got: is ELF's spelling: for macOS write `adrp x0, name@GOTPAGE` and `ldr x0, [x0, name@GOTPAGEOFF]`"},
    {":abs_g", "a macOS program is always slid, so it has no absolute addresses: use `adrp` with @PAGE and @PAGEOFF"},
    {".type", ".type and .size are ELF's directives: for macOS delete them"},
    {".size", ".type and .size are ELF's directives: for macOS delete them"},
    {"'.section' directive",
     "Mach-O names sections differently: write `.const` for read-only data, `.data` or `.text`, and drop ELF's notes"},
    {"must be got relative", page_and_offset},
    {"requires assembler-local label",
     "on macOS a conditional branch needs a label of its own file that begins with L"},
    {"fixup kind", "a bare `adr` or `ldr` cannot reach another section on macOS: write `adrp x0, name@PAGE` and `add "
                   "x0, x0, name@PAGEOFF`"},
});

std::string lower_case(std::string_view words) {
    std::string lower(words);
    std::ranges::transform(lower, lower.begin(),
                           [](unsigned char letter) { return static_cast<char>(std::tolower(letter)); });
    return lower;
}

bool mentions(std::string_view whole, std::string_view part) {
    return whole.find(part) != std::string_view::npos;
}

/// The first symbol that the linker says it misses.
std::string first_undefined(std::span<const ObjectSummary> objects, std::string_view errors) {
    for (const ObjectSummary& object : objects) {
        for (const std::string& name : object.undefined_symbols) {
            if (!name.empty() && (mentions(errors, text("undefined symbol: {}\n", name)) ||
                                  mentions(errors, text("undefined reference to `{}'", name)))) {
                return name;
            }
        }
    }
    return {};
}

std::string advice_for_import(Target target, const std::string& name) {
    if (target == Target::macos && !name.empty() && !name.starts_with('_')) {
        return text(
            "on macOS a function of C has an underscore: write _{}; if it is your own, add the file that defines it",
            name);
    }
    if (target == Target::macos) {
        return "add the file that defines what is missing; `abide sdk --list` shows what abide's libSystem has";
    }
    if (name.size() > 1 && name.starts_with('_') && std::islower(static_cast<unsigned char>(name[1])) != 0) {
        return text("the underscore of {} is Apple's spelling: for Linux write {}, or pass --target macos", name,
                    name.substr(1));
    }
    return "add the file that defines what is missing, or a library with --ldflags";
}

} // namespace

std::optional<std::string> advice_for_symbol(std::span<const ObjectSummary> objects, Target target,
                                             const std::string& wanted) {
    const auto is_global = [&](std::string_view name) {
        return any_object_has(objects, &ObjectSummary::global_symbols, name);
    };
    if (any_object_has(objects, &ObjectSummary::local_symbols, wanted)) {
        return text("{} is defined, but only for its own file: add `.globl {}`", wanted, wanted);
    }
    if (target == Target::linux_os) {
        if (is_global("_" + wanted)) {
            return text("the underscore of _{} is Apple's spelling: for Linux write {}, or pass --target macos", wanted,
                        wanted);
        }
    } else if (const std::string plain = wanted.substr(1);
               wanted.starts_with('_') &&
               (is_global(plain) || any_object_has(objects, &ObjectSummary::local_symbols, plain))) {
        return text(
            "on macOS a name that C sees begins with an underscore: write `.globl {0}` and `{0}:` in place of {1}{2}",
            wanted, plain, plain == "main" ? "; or keep the name, and start there with --ldflags '-e main'" : "");
    }
    return std::nullopt;
}

bool any_object_has(std::span<const ObjectSummary> objects, Words ObjectSummary::* list, std::string_view name) {
    return std::ranges::any_of(objects, [&](const ObjectSummary& object) {
        return std::ranges::find(object.*list, name) != (object.*list).end();
    });
}

std::string compile_advice(const Path& source, Target target, std::string_view errors) {
    const InputKind kind = kind_of(source);
    const std::string contents = read_text(source);
    const std::string both = lower_case(contents + std::string(errors));
    if (mentions(errors, "\u00a0") || (mentions(contents, "\u00a0") && mentions(errors, "\\302"))) {
        return "the file has no-break spaces, as text that is pasted from a page has: replace them with plain ones";
    }
    if (target == Target::macos && mentions(errors, "undeclared")) {
        return "include its header; or abide's libSystem lacks it, which `abide sdk --list` shows";
    }
    if (target == Target::macos && mentions(errors, "' file not found")) {
        return "for macOS abide has the C headers that `abide sdk --list` shows, and none for C++ or Apple's "
               "frameworks; name the folder of your own with -I";
    }
    if (target == Target::macos && is_assembly(kind)) {
        const std::string_view rest = errors.substr(std::min(errors.find("error:"), errors.size()));
        const std::string first_error = lower_case(rest.substr(0, rest.find('^')));
        for (const Symptom& symptom : apple_symptoms) {
            if (mentions(first_error, symptom.words)) {
                return std::string(symptom.advice);
            }
        }
    }
    if (target == Target::linux_os && (mentions(both, "@page") || mentions(both, "@gotpage"))) {
        return "@PAGE and @PAGEOFF are Apple's spellings: for Linux write `adrp x0, name` and `add x0, x0, "
               ":lo12:name`, or pass --target macos";
    }
    if (kind == InputKind::assembly && target == Target::linux_os &&
        (mentions(contents, "#define") || mentions(contents, "#include"))) {
        return "#define and #include need the C preprocessor: give the file a name that ends in .S";
    }
    if (kind == InputKind::assembly && mentions(contents, "define(")) {
        return "define() needs m4: give the file a name that ends in .asm";
    }
    return target == Target::linux_os && mentions(contents, ".include")
               ? "correct the lines that it names; if it was written for a Mac, pass --target macos"
               : "correct the lines that it names";
}

void require_fit_for_macos(std::span<const ObjectSummary> objects, const Path& linked, const std::string& subject) {
    const auto image = load_image(linked);
    const auto symbols = image->symbols().all();
    for (const ObjectSummary& object : objects) {
        for (const std::string& name : object.reached_by_page) {
            const bool is_linkers_own = name == "___dso_handle" || name.starts_with("__mh_") ||
                                        name.starts_with("section$") || name.starts_with("segment$");
            if (!is_linkers_own && std::ranges::none_of(symbols, [&](const Symbol& symbol) {
                    return symbol.name == name || symbol.name == std::string_view(name).substr(1);
                })) {
                throw Error(
                    subject, text("the linker cannot reach {} with @PAGE, since it lies in a library", name),
                    text("load its address first: `adrp x0, {0}@GOTPAGE` and `ldr x0, [x0, {0}@GOTPAGEOFF]`", name));
            }
        }
    }
    for (const Symbol& symbol : symbols) {
        const bool is_called = any_object_has(objects, &ObjectSummary::called_symbols, text("_{}", symbol.name));
        if (symbol.in_code && is_called && !symbol.address.aligned_to(instruction_size)) {
            throw Error(subject, text("the linker has put the routine _{} at an odd address", symbol.name),
                        text("put `.p2align 2` before _{}", symbol.name));
        }
    }
}

std::string link_advice(std::span<const ObjectSummary> objects, Target target, std::string_view errors) {
    if (mentions(errors, "multiple definition") || mentions(errors, "duplicate symbol")) {
        return "two inputs define the same global name: drop one of them, rename it, or take out an `.include` of a "
               "file that is built too";
    }
    const auto is_global = [&](std::string_view name) {
        return any_object_has(objects, &ObjectSummary::global_symbols, name);
    };
    const std::string main = target == Target::macos ? "_main" : "main";
    const bool has_entry = is_global(main) || is_global("_start") || (target == Target::macos && is_global("start"));
    Words wanted = has_entry ? Words{} : Words{main, "_start"};
    for (const ObjectSummary& object : objects) {
        std::ranges::copy_if(object.undefined_symbols, std::back_inserter(wanted),
                             [&](const std::string& name) { return !name.empty() && !is_global(name); });
    }
    for (const std::string& name : wanted) {
        if (const auto advice = advice_for_symbol(objects, target, name)) {
            return *advice;
        }
    }
    if (!has_entry) {
        return text("no input defines {} or _start: add the file that does", main);
    }
    if (target == Target::macos && (mentions(errors, "relocation UNSIGNED") || mentions(errors, "text-reloc"))) {
        return text("an absolute address needs 64 bits and a place in .data; in code, {}", page_and_offset);
    }
    if (mentions(errors, "align")) {
        return "if a label follows a string or bytes, put `.p2align 3` before it";
    }
    return advice_for_import(target, first_undefined(objects, errors));
}

} // namespace abide
