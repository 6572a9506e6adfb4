// The registers as a debugger knows them. See "AArch64 Features" in GDB's manual.
#pragma once

#include "emulator/engine/cpu.hpp"
#include "support/file.hpp"

namespace abide::debugger {

struct DescribedRegister {
    /// These two are no part of the state, and cannot be written.
    enum class Derived : std::uint8_t { no, vector_granules, signature_mask };

    Register reg = Register::none;
    std::size_t size = 8;
    Derived derived = Derived::no;

    /// `Registers` is a `Cpu` or a `CpuState`.
    template <typename Registers>
    [[nodiscard]] std::string read(const Registers& registers, const CpuState& state) const {
        ScalableVector value{};
        if (derived != Derived::no) {
            value[0][0] = derived == Derived::signature_mask ? signature_bits : state.vector_size / 8;
        } else if (is_predicate(reg)) {
            std::memcpy(value.data(), state.predicate(reg).data(), sizeof(Predicate));
        } else if (is_vector(reg)) {
            value = registers.read_scalable(reg);
        } else {
            value[0][0] = registers.read(reg) | (reg == Register::nzcv ? state.modes : 0);
        }
        return std::string(as_characters(std::as_bytes(std::span(value)).first(size)));
    }
};

/// A debugger asks for the description only once. So the vectors keep the size that they had then, and if the guest
/// changes it they are cut or filled with zeros.
class RegisterDescription {
public:
    RegisterDescription(const Cpu& cpu, bool is_for_lldb);

    /// In the order of their numbers.
    [[nodiscard]] const std::vector<DescribedRegister>& all() const { return registers_; }
    /// Throws EINVAL.
    [[nodiscard]] const DescribedRegister& numbered(std::uint64_t number) const;
    [[nodiscard]] const std::string& xml() const { return xml_; }

private:
    void add(const std::string& name, DescribedRegister described, std::string_view attributes = "");
    void add_general_registers();
    void add_vectors(bool are_scalable, unsigned size);
    void add_low_vectors();

    std::vector<DescribedRegister> registers_;
    std::string xml_;
};

} // namespace abide::debugger
