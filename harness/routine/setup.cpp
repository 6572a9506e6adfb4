#include "harness/routine/setup.hpp"

#include "harness/routine/generate.hpp"
#include "harness/routine/value_text.hpp"

#include <algorithm>

namespace abide {
namespace {

bool is_taken_by_pointer(const Type& own, const Type& in_setup) {
    return own.kind != Type::Kind::pointer && in_setup.kind == Type::Kind::pointer;
}

} // namespace

void require_fitting_setup(const Prototype& routine, const Prototype& setup, const std::string& source) {
    bool fits = setup.parameters.size() <= routine.parameters.size() && setup.is_complete() &&
                (setup.result->kind == Type::Kind::nothing || setup.result->is_whole_number());
    for (std::size_t index = 0; fits && index < setup.parameters.size(); ++index) {
        const Type& own = *routine.parameters[index].type;
        const Type& given = *setup.parameters[index].type;
        const Type& other = is_taken_by_pointer(own, given) ? *given.element : given;
        fits = own.kind == other.kind && own.size == other.size;
    }
    if (!fits) {
        throw Error(
            source, text("{} does not have the parameters of {}", setup.name, routine.name),
            "give it the same ones in order, each as it is or as a pointer to it, and let it return void or bool");
    }
}

bool run_setup(Session& session, const Signature& setup, const Prototype& routine, const Domain& domain, Input& input) {
    constexpr std::uint64_t most_instructions = 200'000'000;
    Input own = input;
    own.result = {};
    own.arguments.resize(setup.prototype.parameters.size());
    for (std::size_t index = 0; index < own.arguments.size(); ++index) {
        const TypeRef& type = routine.parameters[index].type;
        if (!is_taken_by_pointer(*type, *setup.prototype.parameters[index].type)) {
            continue;
        }
        // The pointers in a structure move with it.
        const auto move_site = [&](Site& site) {
            site = !site.is_inside_buffer && site.holder == index ? Site{true, own.buffers.size(), site.offset} : site;
        };
        std::ranges::for_each(own.buffers, move_site, &Buffer::site);
        std::ranges::for_each(own.symbols, move_site, &SymbolPointer::site);
        own.buffers.push_back({.name = routine.name_of_parameter(index),
                               .element = type,
                               .bytes = std::exchange(own.arguments[index], Bytes(sizeof(Address))),
                               .alignment = type->alignment,
                               .site = {false, index, 0}});
    }
    Observation seen = session.call(setup, own, most_instructions);
    if (!seen.returned) {
        throw Error(setup.prototype.name,
                    text("the setup function crashes or loops on ({:.200})", join(input_text(routine, input), ", ")),
                    "correct it, or limit the inputs with --arg");
    }
    if (!seen.result.empty() && std::ranges::count(seen.result, std::byte{0}) == std::ssize(seen.result)) {
        return false;
    }
    for (std::size_t index = 0; index < own.buffers.size(); ++index) {
        (index < input.buffers.size() ? input.buffers[index].bytes : input.arguments[own.buffers[index].site.holder]) =
            std::move(seen.buffers[index]);
    }
    return fit_input(domain, input);
}

} // namespace abide
