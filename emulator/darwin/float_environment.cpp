#include "emulator/darwin/float_environment.hpp"

#include <cfenv>

namespace abide::darwin {
namespace {

// Each is in the order of its field in FPCR or FPSR.
constexpr std::array host_modes{FE_TONEAREST, FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO};
constexpr std::array host_exceptions{FE_INVALID, FE_DIVBYZERO, FE_OVERFLOW, FE_UNDERFLOW, FE_INEXACT};

} // namespace

GuestRounding::GuestRounding(const Cpu& cpu)
    : mode_(host_modes.at((cpu.read(Register::fpcr) & rounding_bits) >> std::countr_zero(rounding_bits))) {
    if (mode_ != FE_TONEAREST) {
        std::fesetround(mode_);
    }
}

GuestRounding::~GuestRounding() {
    if (mode_ != FE_TONEAREST) {
        std::fesetround(FE_TONEAREST);
    }
}

GuestExceptions::GuestExceptions(Cpu& cpu) : cpu_(&cpu) {
    if (std::fetestexcept(FE_ALL_EXCEPT) != 0) {
        std::feclearexcept(FE_ALL_EXCEPT);
    }
}

// NOLINTNEXTLINE(bugprone-exception-escape): the engine refuses no access to FPSR.
GuestExceptions::~GuestExceptions() {
    const int raised = std::fetestexcept(FE_ALL_EXCEPT);
    std::uint64_t status = cpu_->read(Register::fpsr);
    for (std::size_t bit = 0; bit < host_exceptions.size(); ++bit) {
        status |= (raised & host_exceptions.at(bit)) != 0 ? std::uint64_t{1} << bit : 0;
    }
    cpu_->write(Register::fpsr, status);
}

} // namespace abide::darwin
