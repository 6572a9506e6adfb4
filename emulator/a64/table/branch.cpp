// "Branches, Exception Generating and System instructions".
#include "emulator/a64/table/encoding.hpp"

namespace abide::a64 {
namespace {

bool no_operands(Word /*word*/, Instruction& /*out*/) {
    return true;
}

bool relative(Word word, Instruction& out, Flow flow, unsigned high, unsigned low) {
    out.flow = flow;
    out.distance = static_cast<std::int32_t>(word.signed_bits(high, low) * 4);
    return true;
}

bool far_target(Word word, Instruction& out) {
    return relative(word, out, word.bit(31) ? Flow::call : Flow::jump, 25, 0);
}

bool on_flags(Word word, Instruction& out) {
    out.condition = byte(word.bits(3, 0));
    return relative(word, out, Flow::conditional, 23, 5);
}

/// `amount` is the number of the bit to test.
bool on_register(Word word, Instruction& out) {
    const bool tests_one_bit = word.bit(25);
    out.n = x(word.d());
    out.size = word.bit(31) ? 64 : 32;
    out.amount = out.size - 32 + word.bits(23, 19);
    out.traits |= word.bit(24) ? trait::inverts : 0;
    return relative(word, out, Flow::conditional, tests_one_bit ? 18 : 23, 5);
}

/// The forms with pointer authentication also read a modifier.
bool through_register(Word word, Instruction& out) {
    constexpr std::array flows{Flow::indirect_jump, Flow::indirect_call, Flow::ret, Flow::next};
    out.flow = flows.at(word.bits(22, 21));
    out.target = x(word.n());
    out.m = word.bit(24) ? x_or_sp(word.d()) : Register::none;
    if (out.extension == Extension::pauth) {
        out.signing = {Signing::Action::authenticate, word.bit(10), out.target, out.m};
    }
    return out.flow != Flow::next;
}

/// paciasp, autibz and their kin work on x30, and the forms that end in 1716 on x17.
bool signing_hint(Word word, Instruction& out) {
    const bool is_of_link = word.bit(9);
    const Register link_modifier = word.bit(5) ? Register::sp : Register::none;
    out.signing = {word.bit(7) ? Signing::Action::authenticate : Signing::Action::sign, word.bit(6),
                   is_of_link ? Register::lr : Register::x17, is_of_link ? link_modifier : Register::x16};
    if (out.signing.action == Signing::Action::sign && out.signing.modifier == Register::sp) {
        out.landing_pad = LandingPad::calls;
    }
    return is_of_link || !word.bit(5);
}

bool stripping_hint(Word /*word*/, Instruction& out) {
    out.signing = {.action = Signing::Action::strip, .pointer = Register::lr};
    return true;
}

bool branch_target(Word word, Instruction& out) {
    out.landing_pad = static_cast<LandingPad>(word.bits(7, 6));
    return true;
}

bool authenticated_return(Word word, Instruction& out) {
    out.signing = {Signing::Action::authenticate, word.bit(10), Register::lr, Register::sp};
    out.flow = Flow::ret;
    out.target = Register::lr;
    out.m = Register::sp;
    return true;
}

bool trapping(Word word, Instruction& out) {
    out.flow = Flow::trap;
    out.immediate = word.bits(20, 5);
    return true;
}

bool system_operand(Word word, Instruction& out) {
    const bool is_read = word.bit(21);
    (is_read ? out.d : out.n) = x(word.d());
    out.size = 64;
    out.system_register = static_cast<SystemRegister>(word.bits(20, 5));
    return true;
}

bool cache_block(Word word, Instruction& out) {
    constexpr std::uint16_t block_size = 64; // What DCZID_EL0 says.
    out.memory = MemoryAccess{.writes = true, .base = x(word.d()), .size = block_size, .rounds_down = true};
    return true;
}

// clang-format off
constexpr auto branch_table = std::to_array<Encoding>({
    {"b.cond",         "0101010 0 ........ ........ ... 0....",   Opcode::branch_on_condition, on_flags},
    {"cbz, cbnz",      ".011010 . ........ ........ ... .....",   Opcode::branch_on_zero, on_register},
    {"tbz, tbnz",      ".011011 . ........ ........ ... .....",   Opcode::branch_on_bit, on_register},
    {"b, bl",          ".00101 .. ........ ........ ........",    Opcode::branch, far_target},
    {"br, blr, ret",   "1101011 00.. 11111 000000 ..... 00000",   Opcode::branch_to_register, through_register},
    {"braaz, blraaz",  "1101011 000. 11111 00001. ..... 11111",   Opcode::branch_to_register, through_register, Extension::pauth},
    {"braa, blraa",    "1101011 100. 11111 00001. ..... .....",   Opcode::branch_to_register, through_register, Extension::pauth},
    {"retaa, retab",   "1101011 0010 11111 00001. 11111 11111",   Opcode::branch_to_register, authenticated_return, Extension::pauth},
    {"svc",            "11010100 000 ........ ........ 000 01",   Opcode::supervisor_call, trapping},
    {"brk, hlt, hvc",  "11010100 ... ........ ........ 000 ..",   Opcode::raise_exception, no_operands},
    // Pointer authentication is off, so paciasp and its kin change nothing.
    {"paciasp, autiasp", "1101010100 0 00 011 0010 00.1 ... 11111", Opcode::hint, signing_hint},
    {"xpaclri",        "1101010100 0 00 011 0010 0000 111 11111", Opcode::hint, stripping_hint},
    {"bti",            "1101010100 0 00 011 0010 0100 ..0 11111", Opcode::hint, branch_target},
    {"nop, other hints", "1101010100 0 00 011 0010 .... ... 11111", Opcode::hint, no_operands},
    {"clrex",          "1101010100 0 00 011 0011 .... 010 11111", Opcode::clear_exclusive, no_operands},
    {"dsb, dmb",       "1101010100 0 00 011 0011 .... 10. 11111", Opcode::memory_barrier, no_operands},
    {"isb",            "1101010100 0 00 011 0011 .... 110 11111", Opcode::instruction_barrier, no_operands},
    {"sb",             "1101010100 0 00 011 0011 0000 111 11111", Opcode::other_system, no_operands},
    {"cfinv",          "1101010100 0 00 000 0100 0000 000 11111", Opcode::invert_carry, no_operands, Extension::flagm},
    {"xaflag",         "1101010100 0 00 000 0100 0000 001 11111", Opcode::convert_flags, no_operands, Extension::flagm},
    {"axflag",         "1101010100 0 00 000 0100 0000 010 11111", Opcode::convert_flags, no_operands, Extension::flagm},
    {"dc zva",         "1101010100 0 01 011 0111 0100 001 .....", Opcode::zero_block, cache_block},
    {"ic ivau",        "1101010100 0 01 011 0111 0101 001 .....", Opcode::invalidate_code, system_operand},
    {"dc cvac, cvau",  "1101010100 0 01 011 0111 101. 001 .....", Opcode::hint, system_operand},
    {"dc civac",       "1101010100 0 01 011 0111 1110 001 .....", Opcode::hint, system_operand},
    {"sys, sysl",      "1101010100 . 01 ... .... .... ... .....", Opcode::other_system, system_operand},
    {"mrs (ID)",       "1101010100 1 11 000 0000 0... ... .....", Opcode::read_id_register, system_operand},
    {"mrs",            "1101010100 1 1. ... .... .... ... .....", Opcode::read_system_register, system_operand},
    {"msr",            "1101010100 0 1. ... .... .... ... .....", Opcode::write_system_register, system_operand},
});
// clang-format on

} // namespace

std::span<const Encoding> branch_encodings() {
    return branch_table;
}

} // namespace abide::a64
