// The instructions on general registers: CSSC, pointer authentication, DIT and SSBS, and SVE's counts.
#include "emulator/engine/interpreter/lanes.hpp"
#include "emulator/engine/interpreter/signature.hpp"

namespace abide::interpreter {
namespace {

std::uint64_t scalar_result(const Interpreter& core, const Instruction& in) {
    const std::uint64_t n = core.general(in.n) & ones(in.size);
    const std::uint64_t m = in.immediate.value_or(core.general(in.m));
    switch (in.opcode) {
    case Opcode::add:
    case Opcode::move_constant:
        return n + m;
    case Opcode::subtract:
        return n - m;
    case Opcode::scalar_absolute:
        return sign_extended(n, in.size) < 0 ? -n : n;
    case Opcode::count_set_bits:
        return static_cast<unsigned>(std::popcount(n));
    case Opcode::count_trailing_zeros:
        return std::min(static_cast<unsigned>(std::countr_zero(n)), in.size);
    case Opcode::read_mode:
        return core.state.modes & std::uint64_t{1} << in.amount;
    case Opcode::generic_signature:
        return (((n ^ core.state.keys.back()) * signature::factor + std::rotl(m, 29)) * signature::factor) & ~ones(32);
    default:
        return (exact(n, in.size, in.is_signed) < exact(m, in.size, in.is_signed)) ==
                       (in.opcode == Opcode::scalar_minimum)
                   ? n
                   : m;
    }
}

void run_scalar(Interpreter& core, const Operation& operation) {
    core.set_general(operation.in.d, scalar_result(core, operation.in) & ones(operation.in.size));
}

void write_mode(Interpreter& core, const Operation& operation) {
    const std::uint64_t bit = std::uint64_t{1} << operation.in.amount;
    core.state.modes =
        (core.state.modes & ~bit) | (operation.in.immediate.value_or(core.general(operation.in.n)) & bit);
}

/// A pointer's signature is absent if those bits all repeat the one above them.
std::uint64_t without_signature(std::uint64_t pointer) {
    return (pointer >> 55 & 1) != 0 ? pointer | signature_bits : pointer & ~signature_bits;
}

/// The pointer after the instruction. Nothing if it has trapped.
std::optional<std::uint64_t> after_signing(Interpreter& core, const Signing& signing) {
    const std::uint64_t pointer = core.general(signing.pointer);
    if (signing.action == Signing::Action::strip) {
        return core.model.executes(Extension::pauth) ? without_signature(pointer) : pointer;
    }
    if (!signature::is_enabled(core.state, signing.key)) {
        return pointer;
    }
    const std::uint64_t flipped =
        pointer ^ signature::of(core.state, signing.key, pointer, core.general(signing.modifier));
    if (signing.action == Signing::Action::authenticate && flipped != without_signature(flipped) &&
        core.model.executes(Extension::fpac)) {
        core.raise({.kind = Fault::Kind::failed_authentication});
        return std::nullopt;
    }
    return flipped;
}

void sign_or_authenticate(Interpreter& core, const Operation& operation) {
    if (const auto pointer = after_signing(core, operation.in.signing)) {
        core.set_general(operation.in.signing.pointer, *pointer);
    }
}

void authenticate_and_branch(Interpreter& core, const Operation& operation) {
    if (const auto target = after_signing(core, operation.in.signing)) {
        if (operation.in.is_call()) {
            core.set_general(Register::lr, (core.state.pc() + instruction_size).value);
        }
        core.state[Register::pc] = *target;
    }
}

void authenticate_and_load(Interpreter& core, const Operation& operation) {
    const MemoryAccess access = operation.in.memory.value_or(MemoryAccess{});
    const auto base = after_signing(core, operation.in.signing);
    const Address address = Address{base.value_or(0)}.moved(access.offset);
    if (base && core.reach({untagged(address), untagged(address) + access.size}, Access::read)) {
        std::uint64_t value = 0;
        std::memcpy(&value, core.on_host(untagged(address)), sizeof value);
        core.set_general(access.data[0], value);
        core.set_general(operation.in.sum ? access.base : Register::none, address.value);
    }
}

void add_count(Interpreter& core, const Operation& operation) {
    const Instruction& in = operation.in;
    Exact count = in.immediate.value_or(0);
    if (in.m != Register::none) {
        for (const std::uint64_t word : both(core.state.predicate(in.m), core.active_lanes(operation))) {
            count += word != 0 ? std::popcount(word) : 0;
        }
    }
    const auto plus_count = [&](std::uint64_t value) {
        const Exact sum = exact(value, in.size, in.is_signed) + (in.has(trait::negates) ? -count : count);
        return static_cast<std::uint64_t>(in.has(trait::saturates) ? saturated(sum, in.size, in.is_signed) : sum);
    };
    if (!is_vector(in.d)) {
        return core.set_general(in.d, plus_count(core.general(in.n)));
    }
    const Source n = core.first_source(operation);
    fill_result(core, in.size, in.lanes, [&](unsigned lane) { return plus_count(lane_of(n, in.size, lane)); });
    core.commit(operation);
}

void compare_to_terminate(Interpreter& core, const Operation& operation) {
    const Instruction& in = operation.in;
    const bool terminates =
        (((core.general(in.n) ^ core.general(in.m)) & ones(in.size)) == 0) != in.has(trait::inverts);
    const std::uint64_t zero_and_carry = core.state[Register::nzcv] >> 28 & 0b0110;
    const std::uint64_t overflow = (zero_and_carry & 0b0010) == 0 ? 1 : 0;
    core.state[Register::nzcv] = (zero_and_carry | (terminates ? 0b1000 : overflow)) << 28;
}

Routine scalar_routine(const Instruction& in) {
    if (in.signing.action != Signing::Action::none) {
        if (in.memory) {
            return authenticate_and_load;
        }
        return in.flow != Flow::next ? authenticate_and_branch : sign_or_authenticate;
    }
    switch (in.opcode) {
    case Opcode::hint:
    case Opcode::prefetch:
        return [](Interpreter&, const Operation&) {};
    case Opcode::write_mode:
        return write_mode;
    case Opcode::add_count:
        return add_count;
    case Opcode::compare_to_terminate:
        return compare_to_terminate;
    case Opcode::read_mode:
        return run_scalar;
    default:
        const bool is_newer = in.opcode >= Opcode::scalar_absolute && in.opcode <= Opcode::generic_signature;
        return is_newer || group_of(in.opcode) == OpcodeGroup::integer ? run_scalar : nullptr;
    }
}

} // namespace

bool prepare_scalar(Operation& operation) {
    operation.routine = scalar_routine(operation.in);
    return operation.routine != nullptr;
}

} // namespace abide::interpreter
