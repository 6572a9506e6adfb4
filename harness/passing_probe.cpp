#include "harness/passing_probe.hpp"

#include "support/format.hpp"

#include <charconv>
#include <map>
#include <optional>

namespace abide {
namespace {

constexpr std::uint64_t word_size = 8;

/// A larger record is always passed by address.
bool may_be_passed_by_value(const Type& type) {
    constexpr std::uint64_t largest = 64;
    // A complex number has the name of its parts, and a record may have no name.
    return type.is_record() && !type.is_scalable && type.size != 0 && type.size <= largest &&
           !type.name.ends_with(' ') && type.name.find("complex") == std::string::npos;
}

std::string probes_for(const std::string& type, std::size_t number) {
    return text(
        "long abide_in_registers{0}({1} record, long next) {{ return next + 1; }}\n"
        "long abide_on_stack{0}(long a, long b, long c, long d, long e, long f, long g, long h, double i, double j, "
        "double k, double l, double m, double n, double o, double p, long first, {1} record, long next) "
        "{{ return next; }}\n",
        number, type);
}

/// The number that follows the first `before` in the function, past a `#`.
std::optional<std::uint64_t> number_in(std::string_view assembly, const std::string& function,
                                       std::string_view before) {
    std::string_view body = assembly.substr(std::min(assembly.find(function + ':'), assembly.size()));
    body = body.substr(0, body.find("\tret"));
    const std::size_t found = body.find(before);
    if (found == std::string_view::npos) {
        return std::nullopt;
    }
    body.remove_prefix(std::min(body.find_first_not_of('#', found + before.size()), body.size()));
    std::uint64_t number = 0;
    return std::from_chars(body.data(), body.data() + body.size(), number).ec == std::errc{} ? std::optional(number)
                                                                                             : std::nullopt;
}

TypeRef with_answers(const TypeRef& type, std::size_t number, std::string_view assembly) {
    const auto general_registers = number_in(assembly, text("abide_in_registers{}", number), "\tadd\tx0, x");
    const std::string on_stack = text("abide_on_stack{}", number);
    const auto next_offset = number_in(assembly, on_stack, "\tldr\tx0, [sp, ");
    const std::uint64_t frame_size = number_in(assembly, on_stack, "\tsub\tsp, sp, ").value_or(0);
    if (!general_registers || !next_offset) {
        return type;
    }
    Type probed = *type;
    probed.is_probed = true;
    probed.is_never_homogeneous = *general_registers != 0;
    // `first` takes one word, so a record that is aligned to two leaves a gap.
    const bool leaves_gap =
        *next_offset - frame_size > word_size + (type->size + word_size - 1) / word_size * word_size;
    if (*general_registers == 0 || type->size <= 2 * word_size) {
        probed.alignment = leaves_gap ? 2 * word_size : std::min(probed.alignment, word_size);
    }
    return std::make_shared<Type>(std::move(probed));
}

} // namespace

void probe_records(std::vector<Prototype>& prototypes, const std::function<std::string(const std::string&)>& compile) {
    std::map<std::string, std::size_t> numbers;
    std::vector<TypeRef*> uses;
    std::string source;
    const auto add = [&](TypeRef& type) {
        if (may_be_passed_by_value(*type)) {
            uses.push_back(&type);
            if (const auto [added, is_new] = numbers.emplace(type->name, numbers.size()); is_new) {
                source += probes_for(type->name, added->second);
            }
        }
    };
    for (Prototype& prototype : prototypes) {
        add(prototype.result);
        for (Parameter& parameter : prototype.parameters) {
            add(parameter.type);
        }
    }
    const std::string assembly = source.empty() ? "" : compile(source);
    for (TypeRef* type : uses) {
        *type = with_answers(*type, numbers.at((*type)->name), assembly);
    }
}

} // namespace abide
