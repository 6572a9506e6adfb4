// Pointer authentication. Those in the space of hints do nothing on a core that lacks it. They change only the
// signature, and no part of the address that a pointer stands for, so their effects leave the pointer out.
#include "emulator/a64/table/encoding.hpp"

namespace abide::a64 {
namespace {

using namespace trait;

using Action = Signing::Action;

Key instruction_key(bool is_b) {
    return is_b ? Key::instruction_b : Key::instruction_a;
}

/// paciasp, autibz and their kin work on x30, and the forms that end in 1716 on x17.
bool signing_hint(Word word, Instruction& out) {
    const bool is_of_link = word.bit(9);
    const Register link_modifier = word.bit(5) ? Register::sp : Register::none;
    out.extension = Extension::none;
    out.signing = {word.bit(7) ? Action::authenticate : Action::sign, instruction_key(word.bit(6)),
                   is_of_link ? Register::lr : Register::x17, is_of_link ? link_modifier : Register::x16};
    if (out.signing.action == Action::sign && out.signing.modifier == Register::sp) {
        out.landing_pad = LandingPad::calls;
    }
    return is_of_link || !word.bit(5);
}

bool stripping_hint(Word /*word*/, Instruction& out) {
    out.extension = Extension::none;
    out.signing = {.action = Action::strip, .pointer = Register::lr};
    return true;
}

bool with_modifier(Word word, Instruction& out) {
    const Action action = word.bit(12) ? Action::authenticate : Action::sign;
    out.size = out.source_size = 64;
    out.d = x(word.d());
    out.n = word.bits(14, 13) == 0 ? x_or_sp(word.n()) : Register::none;
    out.signing = {word.bit(14) ? Action::strip : action, static_cast<Key>(word.bits(11, 10)), out.d, out.n};
    return word.bits(14, 13) == 0 || word.n() == 31;
}

bool any_data(Word word, Instruction& out) {
    out.size = out.source_size = 64;
    out.d = x(word.d());
    out.n = x(word.n());
    out.m = x_or_sp(word.m());
    return true;
}

bool authenticated_branch(Word word, Instruction& out) {
    out.flow = word.bit(21) ? Flow::indirect_call : Flow::indirect_jump;
    out.target = x(word.n());
    out.m = word.bit(24) ? x_or_sp(word.d()) : Register::none;
    out.signing = {Action::authenticate, instruction_key(word.bit(10)), out.target, out.m};
    return true;
}

bool authenticated_return(Word word, Instruction& out) {
    out.flow = Flow::ret;
    out.target = Register::lr;
    out.m = Register::sp;
    out.signing = {Action::authenticate, instruction_key(word.bit(10)), out.target, out.m};
    return true;
}

bool authenticated_load(Word word, Instruction& out) {
    const Register base = x_or_sp(word.n());
    const std::int64_t offset = (word.signed_bits(22, 22) * 512 + word.bits(20, 12)) * 8;
    out.signing = {Action::authenticate, word.bit(23) ? Key::data_b : Key::data_a, base};
    out.memory = MemoryAccess{.reads = true,
                              .base = base,
                              .offset = offset,
                              .size = 8,
                              .is_base_signed = true,
                              .data = {x(word.d()), Register::none, Register::none, Register::none},
                              .data_size = 8};
    if (word.bit(11)) {
        out.sum = Sum{base, base, offset};
    }
    return true;
}

// clang-format off
constexpr auto authentication_table = interpreted(Extension::pauth, std::to_array<Encoding>({
    {"paciasp, autiasp", "1101010100 0 00 011 0010 00.1 ... 11111",  Opcode::hint, signing_hint},
    {"xpaclri",          "1101010100 0 00 011 0010 0000 111 11111",  Opcode::hint, stripping_hint},
    {"pacia, autia",     "110 11010 110 00001 00.... ..... .....",   Opcode::authenticate, with_modifier, merges},
    {"xpaci, xpacd",     "110 11010 110 00001 01000. ..... .....",   Opcode::authenticate, with_modifier, merges},
    {"pacga",            "100 11010 110 ..... 001100 ..... .....",   Opcode::generic_signature, any_data},
    {"braaz, blraaz",    "1101011 000. 11111 00001. ..... 11111",    Opcode::branch_to_register, authenticated_branch},
    {"braa, blraa",      "1101011 100. 11111 00001. ..... .....",    Opcode::branch_to_register, authenticated_branch},
    {"retaa, retab",     "1101011 0010 11111 00001. 11111 11111",    Opcode::branch_to_register, authenticated_return},
    {"ldraa, ldrab",     "11 111000 .. 1 ..... .... .1 ..... .....", Opcode::load_or_store, authenticated_load},
}));
// clang-format on

} // namespace

std::span<const Encoding> authentication_encodings() {
    return authentication_table;
}

} // namespace abide::a64
