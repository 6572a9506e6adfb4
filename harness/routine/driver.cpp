#include "harness/routine/driver.hpp"

#include "harness/routine/callbacks.hpp"
#include "harness/routine/definitions.hpp"

namespace abide {

// The `udf` stops a routine that runs off its end. A main of the user's replaces the weak one, and neither ever runs.
Driver driver_for(const Words& symbols, Target target, bool has_callback_shims) {
    std::string source = text(
        "    .text\n    .p2align 2\n    udf #0\n    .globl {0}\n    {1} {0}\n{0}:\n    brk #0\n"
        "{2}:\n    svc #0\n    blr x30\n    b {2}\n    .section {3}\n    .p2align 3\n    .quad {2}\n    .data\n    "
        ".p2align 3\n{4}:\n",
        symbol_for("main", target), target == Target::macos ? ".weak_definition" : ".weak", driver_symbol,
        target == Target::macos ? "__DATA,__mod_init_func,mod_init_funcs" : ".init_array,\"aw\"", routine_table_symbol);
    Words imports;
    for (const std::string& name : Words{"fflush"} + symbols) {
        source += text("    .quad {}\n", imports.emplace_back(symbol_for(name, target)));
    }
    return {has_callback_shims ? source + callback_shims_source(target) : source, imports};
}

Driver bare_driver() {
    return {text("    .text\n    .p2align 2\n    udf #0\n    .globl {0}\n{0}:\n    svc #0\n    blr x30\n    b {0}\n    "
                 ".data\n    "
                 ".p2align 3\n{1}:\n    .quad 0\n",
                 driver_symbol, routine_table_symbol),
            {},
            driver_symbol};
}

} // namespace abide
