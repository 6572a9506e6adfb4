#include "emulator/a64/registers.hpp"

#include "support/format.hpp"

#include <array>

namespace abide {

std::string name_of(Register reg, unsigned size) {
    if (reg < Register::sp) {
        return text("{}{}", size < 8 ? 'w' : 'x', index_of(reg));
    }
    if (is_vector(reg)) {
        const char prefix =
            size > 16 ? 'z' : std::string_view("bhsdq").at(static_cast<std::size_t>(std::countr_zero(size)));
        return text("{}{}", prefix, index_of(reg) - index_of(Register::v0));
    }
    if (is_predicate(reg)) {
        return reg == Register::ffr ? "FFR" : text("p{}", index_of(reg) - index_of(Register::p0));
    }
    constexpr std::array special{"FPCR", "FPSR", "NZCV", "TPIDR_EL0", "pc", "xzr"};
    return reg == Register::sp ? "sp" : special.at(index_of(reg) - index_of(Register::fpcr));
}

std::vector<std::string> names_of(RegisterSet registers) {
    std::vector<std::string> names;
    for (const Register reg : registers) {
        names.push_back(name_of(reg));
    }
    return names;
}

} // namespace abide
