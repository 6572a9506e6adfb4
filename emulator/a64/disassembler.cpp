// Capstone supplies text only. Its lists of the registers that an instruction reads and writes are wrong.
#include "emulator/a64/disassembler.hpp"

#include "support/format.hpp"

#include <capstone/capstone.h>

namespace abide {

namespace {

csh capstone() {
    static const csh handle = [] {
        csh opened = 0;
        cs_open(CS_ARCH_ARM64, CS_MODE_LITTLE_ENDIAN, &opened);
        return opened;
    }();
    return handle;
}

} // namespace

std::vector<std::string> all_mnemonics() {
    std::vector<std::string> names;
    for (unsigned id = 1; id < ARM64_INS_ENDING; ++id) {
        if (const char* name = cs_insn_name(capstone(), id)) {
            names.emplace_back(name);
        }
    }
    return names;
}

std::string disassemble(std::uint32_t word, Address address) {
    cs_insn* decoded = nullptr;
    if (cs_disasm(capstone(), reinterpret_cast<const std::uint8_t*>(&word), sizeof word, address.value, 1, &decoded) ==
        0) {
        return text(".inst {:#010x}", word);
    }
    const std::string line = text("{} {}", &decoded->mnemonic[0], &decoded->op_str[0]);
    cs_free(decoded, 1);
    return std::string(trimmed(line));
}

} // namespace abide
