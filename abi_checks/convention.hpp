// What a caller and one callee owe each other's registers. Each callee has one of these conventions. What holds for
// all calls on a system, such as the red zone and the places of arguments, is in platform.hpp.
#pragma once

#include "emulator/a64/registers.hpp"

namespace abide {

/// sp is never undefined, so in a set of registers that may be undefined its place stands for the flags.
constexpr Register set_member(Register reg) {
    return reg == Register::nzcv ? Register::sp : reg;
}

constexpr RegisterSet flags_member{set_member(Register::nzcv)};
constexpr RegisterSet all_vectors = RegisterSet::span(Register::v0, v_register(31));
/// What the linker's code between a caller and its callee may change.
constexpr RegisterSet veneer_scratch = RegisterSet{Register::x16, Register::x17} | flags_member;

struct Convention {
    RegisterSet callee_saved;  ///< Of a vector, only the low 64 bits.
    RegisterSet whole_vectors; ///< Those of which the callee preserves more than that.
    /// A bit for each predicate that the callee preserves. If there are any, `whole_vectors` are z registers.
    std::uint32_t saved_predicates = 0;
    RegisterSet arguments; ///< The registers that may hold an argument.
    RegisterSet results;   ///< The registers that may hold a result.
    RegisterSet scratch;   ///< With the flags. After the call, those that hold no result are undefined.

    /// Whether it is one of those that `.variant_pcs` stands for.
    [[nodiscard]] constexpr bool is_variant() const { return !whole_vectors.empty(); }
};

/// The base standard of AAPCS64.
inline constexpr Convention standard_pcs{
    .callee_saved = RegisterSet::span(x_register(19), Register::fp) | RegisterSet::span(v_register(8), v_register(15)),
    .arguments = RegisterSet::span(Register::x0, Register::x8) | RegisterSet::span(Register::v0, v_register(7)),
    .results = RegisterSet{Register::x0, Register::x1} | RegisterSet::span(Register::v0, v_register(3)),
    .scratch = RegisterSet::span(Register::x0, x_register(18)) | flags_member |
               (all_vectors - RegisterSet::span(v_register(8), v_register(15)))};

/// `__attribute__((aarch64_vector_pcs))`.
inline constexpr Convention vector_pcs = [] {
    Convention convention = standard_pcs;
    convention.whole_vectors = RegisterSet::span(v_register(8), v_register(23));
    convention.results |= RegisterSet::span(Register::v0, v_register(7));
    convention.scratch = convention.scratch - convention.whole_vectors;
    return convention;
}();

/// That of a function with an argument or a result in SVE's registers.
inline constexpr Convention sve_pcs = [] {
    Convention convention = vector_pcs;
    convention.saved_predicates = 0xfff0;
    return convention;
}();

/// Without a prototype, `.variant_pcs` may stand for any convention that preserves at least what the vector PCS does.
inline constexpr Convention unknown_variant_pcs = [] {
    Convention convention = vector_pcs;
    convention.scratch = veneer_scratch;
    return convention;
}();

constexpr Register g_register = x_register(28);

/// ABI0, that of Go's assembly. Arguments and results lie on the stack, and only a closure is passed in a register.
inline constexpr Convention go_abi0{
    .callee_saved = {g_register, x_register(18), Register::fp},
    .arguments = {x_register(26)},
    .scratch =
        (RegisterSet::span(Register::x0, x_register(27)) - RegisterSet{x_register(18)}) | all_vectors | flags_member};

} // namespace abide
