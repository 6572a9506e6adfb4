#include "emulator/debugger/registers.hpp"

#include "support/format.hpp"

#include <algorithm>

namespace abide::debugger {
namespace {

/// The type "vector", a union of all the ways to see one. So `print $v0.s.f` works, as it does on hardware.
std::string vector_type(unsigned size) {
    std::string types;
    std::string fields;
    for (const auto& [letter, bits, real] : {std::tuple{'d', 64U, "ieee_double"},
                                             {'s', 32U, "ieee_single"},
                                             {'h', 16U, "ieee_half"},
                                             {'b', 8U, ""},
                                             {'q', 128U, ""}}) {
        std::string views;
        for (const auto& [view, type] :
             {std::pair{'f', std::string(real)}, {'u', text("uint{}", bits)}, {'s', text("int{}", bits)}}) {
            if (!type.empty()) {
                types += text(R"(<vector id="{}{}" type="{}" count="{}"/>)", letter, view, type, 8 * size / bits);
                views += text(R"(<field name="{1}" type="{0}{1}"/>)", letter, view);
            }
        }
        types += text(R"(<union id="lanes_{}">{}</union>)", letter, views);
        fields += text(R"(<field name="{0}" type="lanes_{0}"/>)", letter);
    }
    return text(R"({}<union id="vector">{}</union>)", types, fields);
}

} // namespace

RegisterDescription::RegisterDescription(const Cpu& cpu, bool is_for_lldb)
    : xml_(R"(<?xml version="1.0"?><target version="1.0"><architecture>aarch64</architecture>)") {
    add_general_registers();
    add_vectors(cpu.model().executes(Extension::sve), cpu.vector_size());
    if (cpu.state().enabled_keys != 0) {
        xml_ += R"(<feature name="org.gnu.gdb.aarch64.pauth">)";
        add("pauth_dmask", {.derived = DescribedRegister::Derived::signature_mask});
        add("pauth_cmask", {.derived = DescribedRegister::Derived::signature_mask});
        xml_ += "</feature>";
    }
    if (is_for_lldb && cpu.model().executes(Extension::sve)) {
        add_low_vectors();
    }
    xml_ += "</target>";
}

const DescribedRegister& RegisterDescription::numbered(std::uint64_t number) const {
    if (number >= registers_.size()) {
        fail_with(EINVAL);
    }
    return registers_[number];
}

void RegisterDescription::add(const std::string& name, DescribedRegister described, std::string_view attributes) {
    xml_ += text(R"(<reg name="{}" bitsize="{}" {}/>)", name, 8 * described.size, attributes);
    registers_.push_back(described);
}

void RegisterDescription::add_general_registers() {
    xml_ += R"(<feature name="org.gnu.gdb.aarch64.core"><flags id="flags" size="4">)";
    for (const auto& [name, bit] : {std::pair{"SSBS", 12}, {"DIT", 24}, {"V", 28}, {"C", 29}, {"Z", 30}, {"N", 31}}) {
        xml_ += text(R"(<field name="{0}" start="{1}" end="{1}"/>)", name, bit);
    }
    xml_ += "</flags>";
    for (const Register reg : RegisterSet::span(Register::x0, Register::sp)) {
        add(name_of(reg), {reg}, reg == Register::sp ? R"(type="data_ptr")" : "");
    }
    // Without this number for pc, LLDB cannot read Apple's compact unwind tables.
    add("pc", {Register::pc}, R"(type="code_ptr" ehframe_regnum="32")");
    add("cpsr", {Register::nzcv, 4}, R"(type="flags")");
    xml_ += "</feature>";
}

/// GDB works v0-v31 out from SVE's vectors by itself, and LLDB does not.
void RegisterDescription::add_low_vectors() {
    xml_ += R"(<feature name="org.gnu.gdb.aarch64.fpu">)";
    for (const Register reg : vector_registers) {
        const auto whole = std::ranges::find(registers_, reg, &DescribedRegister::reg) - registers_.begin();
        add(text("v{}", index_of(reg) - index_of(Register::v0)), {reg, segment_size},
            text(R"(encoding="vector" format="vector-uint8" invalidate_regnums="{}")", whole));
    }
    xml_ += "</feature>";
}
void RegisterDescription::add_vectors(bool are_scalable, unsigned size) {
    constexpr std::string_view as_bytes = R"(encoding="vector" format="vector-uint8")";
    xml_ += text(R"(<feature name="org.gnu.gdb.aarch64.{}">{}<vector id="predicate" type="uint8" count="{}"/>)",
                 are_scalable ? "sve" : "fpu", vector_type(size), size / 8);
    for (unsigned number = 0; number < 32; ++number) {
        add(text("{}{}", are_scalable ? 'z' : 'v', number), {v_register(number), size},
            text(R"(type="vector" {})", as_bytes));
    }
    add("fpsr", {Register::fpsr, 4}, R"(group="float")");
    add("fpcr", {Register::fpcr, 4}, R"(group="float")");
    if (are_scalable) {
        for (unsigned number = 0; number < predicate_count; ++number) {
            add(p_register(number) == Register::ffr ? "ffr" : name_of(p_register(number)),
                {p_register(number), size / 8}, text(R"(type="predicate" {})", as_bytes));
        }
        add("vg", {.derived = DescribedRegister::Derived::vector_granules});
    }
    xml_ += "</feature>";
}

} // namespace abide::debugger
