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

bool through_register(Word word, Instruction& out) {
    constexpr std::array flows{Flow::indirect_jump, Flow::indirect_call, Flow::ret, Flow::next};
    out.flow = flows.at(word.bits(22, 21));
    out.target = x(word.n());
    return out.flow != Flow::next;
}

bool branch_target(Word word, Instruction& out) {
    out.landing_pad = static_cast<LandingPad>(word.bits(7, 6));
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
    {"svc",            "11010100 000 ........ ........ 000 01",   Opcode::supervisor_call, trapping},
    {"brk, hlt, hvc",  "11010100 ... ........ ........ 000 ..",   Opcode::raise_exception, no_operands},
    {"bti",            "1101010100 0 00 011 0010 0100 ..0 11111", Opcode::hint, branch_target},
    {"nop, other hints", "1101010100 0 00 011 0010 .... ... 11111", Opcode::hint, no_operands},
    {"clrex",          "1101010100 0 00 011 0011 .... 010 11111", Opcode::clear_exclusive, no_operands},
    {"dsb, dmb",       "1101010100 0 00 011 0011 .... 10. 11111", Opcode::memory_barrier, no_operands},
    {"isb",            "1101010100 0 00 011 0011 .... 110 11111", Opcode::instruction_barrier, no_operands},
    {"sb",             "1101010100 0 00 011 0011 0000 111 11111", Opcode::other_system, no_operands, Extension::sb},
    {"cfinv",          "1101010100 0 00 000 0100 0000 000 11111", Opcode::invert_carry, no_operands, Extension::flagm},
    {"xaflag",         "1101010100 0 00 000 0100 0000 001 11111", Opcode::convert_flags, no_operands, Extension::flagm2},
    {"axflag",         "1101010100 0 00 000 0100 0000 010 11111", Opcode::convert_flags, no_operands, Extension::flagm2},
    {"dc zva",         "1101010100 0 01 011 0111 0100 001 .....", Opcode::zero_block, cache_block},
    {"ic ivau",        "1101010100 0 01 011 0111 0101 001 .....", Opcode::invalidate_code, system_operand},
    {"dc cvac, cvau",  "1101010100 0 01 011 0111 101. 001 .....", Opcode::hint, system_operand},
    {"dc cvap",        "1101010100 0 01 011 0111 1100 001 .....", Opcode::other_system, system_operand, Extension::dpb},
    {"dc cvadp",       "1101010100 0 01 011 0111 1101 001 .....", Opcode::other_system, system_operand, Extension::dpb2},
    {"dc civac",       "1101010100 0 01 011 0111 1110 001 .....", Opcode::hint, system_operand},
    {"sys, sysl",      "1101010100 . 01 ... .... .... ... .....", Opcode::other_system, system_operand},
    {"mrs (ID)",       "1101010100 1 11 000 0000 0... ... .....", Opcode::read_id_register, system_operand},
    {"mrs rndr",       "1101010100 1 11 011 0010 0100 00. .....", Opcode::read_system_register, system_operand, Extension::rng},
    {"mrs",            "1101010100 1 1. ... .... .... ... .....", Opcode::read_system_register, system_operand},
    {"msr",            "1101010100 0 1. ... .... .... ... .....", Opcode::write_system_register, system_operand},
});
// clang-format on

} // namespace

std::span<const Encoding> branch_encodings() {
    return branch_table;
}

} // namespace abide::a64
