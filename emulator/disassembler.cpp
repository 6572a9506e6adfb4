// Capstone supplies text only. Its lists of the registers that an instruction reads and writes are wrong.
#include "emulator/disassembler.hpp"

#include "support/format.hpp"

#include <capstone/capstone.h>

namespace abide {

std::string disassemble(std::uint32_t word, Address address) {
    static const csh handle = [] {
        csh opened = 0;
        cs_open(CS_ARCH_ARM64, CS_MODE_LITTLE_ENDIAN, &opened);
        return opened;
    }();
    cs_insn* decoded = nullptr;
    if (cs_disasm(handle, reinterpret_cast<const std::uint8_t*>(&word), sizeof word, address.value, 1, &decoded) == 0) {
        return text(".inst {:#010x}", word);
    }
    const std::string line = text("{} {}", &decoded->mnemonic[0], &decoded->op_str[0]);
    cs_free(decoded, 1);
    return std::string(trimmed(line));
}

} // namespace abide
