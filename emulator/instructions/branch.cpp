// "Branches, Exception Generating and System instructions".
#include "emulator/instructions/encoding.hpp"

namespace abide::a64 {
namespace {

Instruction no_effect(Word /*word*/) {
    return {};
}
std::int32_t distance_in(Word word, unsigned high, unsigned low) {
    return static_cast<std::int32_t>(word.signed_bits(high, low) * 4);
}

Instruction jump(Word word) {
    return {.flow = Flow::jump, .distance = distance_in(word, 25, 0)};
}

Instruction call(Word word) {
    return {.writes = {Register::lr}, .flow = Flow::call, .distance = distance_in(word, 25, 0)};
}

Instruction on_flags(Word word) {
    return {.flow = Flow::conditional, .distance = distance_in(word, 23, 5)};
}

Instruction on_register(Word word) {
    const bool tests_one_bit = word.bit(25);
    return {
        .reads = {x(word.d())}, .flow = Flow::conditional, .distance = distance_in(word, tests_one_bit ? 18 : 23, 5)};
}

// The forms with pointer authentication also read a modifier.
Instruction indirect_jump(Word word) {
    return {.reads = {x(word.n()), word.bit(24) ? x_or_sp(word.d()) : Register::none},
            .flow = Flow::indirect_jump,
            .target = x(word.n())};
}
Instruction indirect_call(Word word) {
    Instruction instruction = indirect_jump(word);
    instruction.writes = {Register::lr};
    instruction.flow = Flow::indirect_call;
    return instruction;
}
Instruction plain_return(Word word) {
    return {.reads = {x(word.n())}, .flow = Flow::ret, .target = x(word.n())};
}
Instruction authenticated_return(Word /*word*/) {
    return {.reads = {Register::lr, Register::sp}, .flow = Flow::ret, .target = Register::lr};
}

Instruction supervisor_call(Word /*word*/) {
    return {.writes = {Register::x0}, .reads = RegisterSet::span(Register::x0, Register::x8), .flow = Flow::trap};
}
Instruction read_system_register(Word word) {
    return {.writes = {x(word.d())}};
}
Instruction takes_register(Word word) {
    return {.reads = {x(word.d())}};
}
Instruction write_fpcr(Word word) {
    return {.reads = {x(word.d())}, .writes_fpcr = true};
}
Instruction zero_block(Word word) {
    constexpr std::uint16_t block_size = 64; // What the engine's DCZID_EL0 says.
    return {.reads = {x(word.d())},
            .memory = MemoryAccess{.writes = true, .base = x(word.d()), .size = block_size, .rounds_down = true}};
}

// clang-format off
constexpr auto branch_table = std::to_array<Encoding>({
    {"Conditional branch (immediate)", "0101010 0 ........ ........ ... .....",   on_flags},
    {"Compare and branch (immediate)", ".011010 . ........ ........ ... .....",   on_register},
    {"Test and branch (immediate)",    ".011011 . ........ ........ ... .....",   on_register},
    {"B",                              "000101 .. ........ ........ ........",    jump},
    {"BL",                             "100101 .. ........ ........ ........",    call},
    {"BR",                             "1101011 .000 11111 0000.. ..... .....",   indirect_jump},
    {"BLR",                            "1101011 .001 11111 0000.. ..... .....",   indirect_call},
    {"RET",                            "1101011 0010 11111 000000 ..... 00000",   plain_return},
    {"RETAA, RETAB",                   "1101011 0010 11111 00001. 11111 11111",   authenticated_return},
    {"SVC",                            "11010100 000 ........ ........ 000 01",   supervisor_call},
    {"Exception generation",           "11010100 ... ........ ........ ... ..",   no_effect},
    // Pointer authentication is off in the engine, so paciasp and its kin change nothing.
    {"Hints, barriers and PSTATE",     "1101010100 0 00 ... .... .... ... .....", no_effect},
    {"DC ZVA",                         "1101010100 0 01 011 0111 0100 001 .....", zero_block},
    {"MSR FPCR",                       "1101010100 0 11 011 0100 0100 000 .....", write_fpcr},
    {"MSR (register), SYS",            "1101010100 0 .. ... .... .... ... .....", takes_register},
    {"MRS, SYSL",                      "1101010100 1 .. ... .... .... ... .....", read_system_register},
});
// clang-format on

} // namespace

std::span<const Encoding> branch_encodings() {
    return branch_table;
}

} // namespace abide::a64
