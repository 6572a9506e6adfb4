#include "harness/routine/driver.hpp"

#include "harness/build_advice.hpp"
#include "support/error.hpp"

namespace abide {
namespace {

std::string symbol_for(std::string_view name, Target target) {
    return text("{}{}", target == Target::macos ? "_" : "", name);
}

} // namespace

// The `udf` stops a routine that runs off its end. A main of the user's replaces the weak one, and neither ever runs.
Driver driver_for(const Words& routines, Target target) {
    std::string source = text(
        "    .text\n    .p2align 2\n    udf #0\n    .globl {0}\n    {1} {0}\n{0}:\n    brk #0\n"
        "{2}:\n    svc #0\n    blr x30\n    b {2}\n    .section {3}\n    .p2align 3\n    .quad {2}\n    .data\n    "
        ".p2align 3\n{4}:\n",
        symbol_for("main", target), target == Target::macos ? ".weak_definition" : ".weak", driver_symbol,
        target == Target::macos ? "__DATA,__mod_init_func,mod_init_funcs" : ".init_array,\"aw\"", routine_table_symbol);
    Words imports;
    for (const std::string& name : Words{"fflush"} + routines) {
        source += text("    .quad {}\n", imports.emplace_back(symbol_for(name, target)));
    }
    return {source, imports};
}

Driver bare_driver() {
    return {text("    .text\n    .p2align 2\n    udf #0\n    .globl {0}\n{0}:\n    svc #0\n    blr x30\n    b {0}\n    "
                 ".data\n    "
                 ".p2align 3\n{1}:\n    .quad 0\n",
                 driver_symbol, routine_table_symbol),
            {},
            driver_symbol};
}

bool Definitions::has(const std::string& name) const {
    return any_object_has(objects_, &ObjectSummary::global_symbols, symbol_for(name, target_));
}

void Definitions::require(const std::string& name) const {
    if (has(name)) {
        return;
    }
    Words defined;
    for (const ObjectSummary& object : objects_) {
        for (const std::string& symbol : object.global_symbols) {
            defined.push_back(symbol.substr(target_ == Target::macos && symbol.starts_with('_') ? 1 : 0));
        }
    }
    const Words near = nearest_words(name, defined);
    const std::string other = near.empty() ? "add the file that does" : text("did you mean {}?", join(near, " or "));
    throw Error(subject_, "does not define " + name,
                advice_for_symbol(objects_, target_, symbol_for(name, target_)).value_or(other));
}

BuiltProgram build_with_driver(const BuildOptions& options, const Path& folder,
                               const std::function<Words(const Definitions&)>& choose) {
    return build_program(options, folder, [&](std::span<const ObjectSummary> objects, Target target) {
        return driver_for(choose({objects, target, join(Words(options.inputs.begin(), options.inputs.end()), ", ")}),
                          target);
    });
}

} // namespace abide
