#include "emulator/engine/unicorn/corrections.hpp"

#include "emulator/engine/interpreter/interpreter.hpp"
#include "emulator/memory/code.hpp"
#include "loader/layout.hpp"

#include <algorithm>

namespace abide {
namespace {

bool is_signed_extreme(const Instruction& instruction) {
    return instruction.is_signed &&
           (instruction.opcode == Opcode::atomic_maximum || instruction.opcode == Opcode::atomic_minimum);
}

/// There an ldaxr in place of an ldar would move the exclusive monitor.
bool follows_load_exclusive(const AddressSpace& memory, Address pc) {
    constexpr std::uint64_t reach = 16;
    const Address first = std::max(pc.rounded_down(page_size), pc - reach * instruction_size);
    while (pc > first) {
        pc = pc - instruction_size;
        if (const Instruction earlier = decode_at(memory, pc);
            earlier.memory && earlier.opcode == Opcode::exclusive_access) {
            return earlier.memory->reads;
        }
    }
    return false;
}

std::uint32_t word_to_translate(const Core& core, std::uint32_t word, Address pc) {
    constexpr std::uint32_t undefined = 0;
    constexpr std::uint32_t ldaxr = 0x085f'fc00;
    constexpr std::uint32_t swpl_to_zero_register = 0x3860'801f;
    const Instruction instruction = decode(word, pc, core.state.vector_size);
    // Past the end of the guest's memory lies the `eret` with which Unicorn is started.
    if (is_trapped(core, instruction) || !core.executes(instruction) ||
        (!instruction.is_known() && pc < address_space_end)) {
        return undefined;
    }
    const auto& access = instruction.memory;
    if (!access || instruction.opcode != Opcode::ordered_access || access->size == 1) {
        return word;
    }
    const auto size_and_base = static_cast<std::uint32_t>(std::countr_zero(access->size)) << 30 | index_of(access->base)
                                                                                                      << 5;
    const std::uint32_t data = std::min(index_of(access->data[0]), 31U);
    if (access->writes) {
        return swpl_to_zero_register | size_and_base | data << 16;
    }
    return follows_load_exclusive(*core.memory, pc) ? word : ldaxr | size_and_base | data;
}

std::uint64_t read_operand(const Core& core, Register reg) {
    return reg != Register::none ? core.state.read(reg) : 0;
}

void write_operand(Core& core, Register reg, std::uint64_t value) {
    if (reg != Register::none) {
        core.state[reg] = value;
    }
}

/// The newest cores allow an ordered access at any address, as long as it stays within an aligned 16 bytes.
bool is_allowed_alignment(const Core& core, const Instruction& instruction, AddressRange bytes) {
    constexpr std::uint64_t granule = 16;
    return bytes.start.aligned_to(bytes.size()) ||
           (instruction.opcode == Opcode::ordered_access && core.model->executes(Extension::lse2) &&
            bytes.start.rounded_down(granule) == (bytes.end - 1).rounded_down(granule));
}

std::optional<Fault> access_memory(Core& core, const Instruction& instruction, const MemoryAccess& access,
                                   const std::function<void(Address)>& before_store) {
    const Address pc = core.state.pc();
    const AddressRange bytes = access.range(core.state, pc);
    if (!is_allowed_alignment(core, instruction, bytes)) {
        return Fault{.kind = Fault::Kind::misaligned_data, .pc = pc};
    }
    if (auto fault = fault_on_page(*core.memory, bytes.start, access.writes ? Access::write : Access::read)) {
        fault->pc = pc;
        return fault;
    }
    if (access.writes) {
        before_store(bytes.start);
    }
    std::uint64_t old = 0;
    std::memcpy(&old, core.memory->bytes(bytes.start, access.size).data(), access.size);
    const bool is_extreme = is_signed_extreme(instruction);
    std::uint64_t stored = read_operand(core, is_extreme ? instruction.m : access.data[0]);
    if (is_extreme) {
        const auto as_signed = [&](std::uint64_t bits) {
            return static_cast<std::int64_t>(bits << (64 - 8 * access.size));
        };
        const bool wants_least = instruction.opcode == Opcode::atomic_minimum;
        stored = (as_signed(stored) < as_signed(old)) == wants_least ? stored : old;
    }
    if (access.writes) {
        core.memory->write_bytes(bytes.start, std::as_bytes(std::span(&stored, 1)).first(access.size));
    }
    if (access.reads) {
        write_operand(core, is_extreme ? instruction.d : access.data[0], old);
    }
    return std::nullopt;
}

void carry_out_system_instruction(Core& core, const Instruction& instruction) {
    constexpr std::uint64_t longest_cache_line = InstructionCache::line_size;
    const auto& sources = core.repeatable_sources;
    if (instruction.opcode == Opcode::invalidate_code) {
        const Address line = untagged({read_operand(core, instruction.n)}).rounded_down(longest_cache_line);
        core.memory->invalidate_code({line, line + longest_cache_line});
    } else if (instruction.system_register == read_only_pointer_register) {
        write_operand(core, instruction.d, core.read_only_pointer);
    } else if (instruction.system_register == SystemRegister::cntvct && sources) {
        write_operand(core, instruction.d, sources->counter());
    } else if (sources) {
        write_operand(core, instruction.d, sources->random());
        core.state[Register::nzcv] = 0;
    }
}

std::optional<Fault> interpret(Core& core) {
    const Address pc = core.state.pc();
    core.interpreter->host_has_guests_status = false;
    if (core.interpreter->execute(core.interpreter->prepared(word_at(*core.memory, pc)))) {
        return std::nullopt;
    }
    Fault fault = core.interpreter->fault();
    fault.pc = pc;
    return fault;
}

thread_local const Core* translated_core = nullptr;

} // namespace

void translate_for(const Core& core) {
    translated_core = &core;
}

bool is_trapped(const Core& core, const Instruction& instruction) {
    if (!core.executes(instruction) || instruction.is_interpreted) {
        return core.executes(instruction);
    }
    if (const auto& access = instruction.memory) {
        return is_signed_extreme(instruction) && access->size < 8;
    }
    if (instruction.opcode == Opcode::read_system_register &&
        instruction.system_register == read_only_pointer_register) {
        return true;
    }
    if (instruction.opcode == Opcode::read_system_register && core.repeatable_sources) {
        return instruction.system_register == SystemRegister::cntvct || instruction.extension == Extension::rng;
    }
    return instruction.opcode == Opcode::invalidate_code;
}

std::optional<Fault> correct(Core& core, const Instruction& instruction, Fault fault,
                             const std::function<void(Address)>& before_store) {
    if (fault.access == Access::execute || fault.kind == Fault::Kind::misaligned_pc ||
        fault.kind == Fault::Kind::missing_landing_pad) {
        return fault;
    }
    if (instruction.is_interpreted && is_trapped(core, instruction)) {
        return interpret(core);
    }
    const auto& access = instruction.memory;
    const bool is_ordered = instruction.opcode == Opcode::ordered_access;
    if ((fault.kind == Fault::Kind::undefined_instruction && is_trapped(core, instruction)) ||
        (fault.kind == Fault::Kind::misaligned_data && is_ordered)) {
        if (access) {
            return access_memory(core, instruction, *access, before_store);
        }
        carry_out_system_instruction(core, instruction);
        return std::nullopt;
    }
    if (is_ordered && access && access->writes && fault.kind != Fault::Kind::undefined_instruction) {
        fault.access = Access::write; // The swpl that stands for it loads first.
    }
    return fault;
}

} // namespace abide

// Unicorn's own functions, which the linker's --wrap sends here: see cmake/Dependencies.cmake.
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming,misc-use-internal-linkage)
extern "C" {

std::uint32_t __real_cpu_ldl_code_aarch64(void* state, std::uint64_t address);
std::uint32_t __real_helper_vfp_toshh_aarch64(std::uint32_t half, std::uint32_t shift, void* status);
std::uint64_t __real_helper_fjcvtzs_aarch64(std::uint64_t bits, void* status);
void __real_helper_gvec_fcmlah_idx_aarch64(void* sums, void* left, void* right, void* status, std::uint32_t shape);

std::uint32_t __wrap_cpu_ldl_code_aarch64(void* state, std::uint64_t address) {
    const std::uint32_t word = __real_cpu_ldl_code_aarch64(state, address);
    return abide::word_to_translate(*abide::translated_core, word, abide::untagged({address}));
}

std::uint32_t __wrap_helper_vfp_toshh_aarch64(std::uint32_t half, std::uint32_t shift, void* status) {
    return __real_helper_vfp_toshh_aarch64(half, shift, status) & 0xffff;
}

/// The upper half of the result is 0 if the conversion was exact. That of a subnormal never is, even if it is flushed.
std::uint64_t __wrap_helper_fjcvtzs_aarch64(std::uint64_t bits, void* status) {
    const bool is_subnormal = bits << 1 != 0 && bits << 1 >> 53 == 0;
    return __real_helper_fjcvtzs_aarch64(bits, status) | (is_subnormal ? std::uint64_t{1} << 32 : 0);
}

/// The helper works on eight lanes even for `.4h`. With the upper four a copy of the lower, they raise no other flag.
void __wrap_helper_gvec_fcmlah_idx_aarch64(void* sums, void* left, void* right, void* status, std::uint32_t shape) {
    constexpr std::uint32_t size_field = 0x1f; // The operation's bytes, in eights, less one.
    if ((shape & size_field) != 0) {
        return __real_helper_gvec_fcmlah_idx_aarch64(sums, left, right, status, shape);
    }
    using Vector = std::array<std::uint64_t, 2>;
    Vector left_twice{*static_cast<std::uint64_t*>(left), *static_cast<std::uint64_t*>(left)};
    Vector right_before = *static_cast<Vector*>(right);
    static_cast<Vector*>(sums)->back() = static_cast<Vector*>(sums)->front();
    __real_helper_gvec_fcmlah_idx_aarch64(sums, left_twice.data(), right_before.data(), status, shape);
}
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming,misc-use-internal-linkage)
