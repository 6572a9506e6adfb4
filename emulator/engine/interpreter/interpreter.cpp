#include "emulator/engine/interpreter/interpreter.hpp"

#include "emulator/engine/interpreter/lanes.hpp"

namespace abide::interpreter {
namespace {

constexpr ScalableVector all_zeros{};

/// Like std::copy_n, but a vector is too short for a call of memmove to pay.
void copy_segments(VectorValue* to, Source from, unsigned segments) {
    for (unsigned segment = 0; segment < segments; ++segment) {
        _mm_storeu_si128(reinterpret_cast<__m128i*>(to + segment), get<__m128i>(from, segment));
        asm(""); // Or the compiler makes that call after all.
    }
}

Operation prepare(const Instruction& instruction) {
    Operation operation{.lane_size = instruction.size, .in = instruction};
    unsigned bytes = instruction.lanes * instruction.size / 8;
    if (instruction.is_sve()) {
        bytes = instruction.vector_size;
        operation.segments = bytes / segment_size;
        operation.lane_size = 8 * bytes / instruction.lanes;
    }
    operation.all_lanes = first_lanes(bytes, std::min(operation.lane_size / 8, 8U));
    for (const auto family : {prepare_scalar, prepare_memory, prepare_move, prepare_predicate, prepare_floating,
                              prepare_crypto, prepare_common_integer}) {
        if (family(operation)) {
            return operation;
        }
    }
    prepare_rare_integer(operation);
    return operation;
}

} // namespace

const Operation& Interpreter::prepared(std::uint32_t word) {
    const auto [known, is_new] = operations_.try_emplace(std::uint64_t{state.vector_size} << 32 | word);
    if (is_new) {
        known->second = prepare(decode(word, {}, state.vector_size));
    }
    return known->second;
}

Source Interpreter::vector(Register reg, unsigned segments) {
    if (reg == Register::none) {
        return all_zeros.data();
    }
    const std::size_t number = index_of(reg) % state.vectors.size();
    if (segments == 1) {
        return &state.vectors[number];
    }
    VectorValue* whole = state.upper.values[number].data();
    if (!std::exchange(state.upper.are_set[number], true)) {
        copy_segments(whole, all_zeros.data(), segments);
    }
    *whole = state.vectors[number];
    return whole;
}

void Interpreter::set_vector(Register reg, Source value, unsigned segments) {
    const std::size_t number = index_of(reg) % state.vectors.size();
    state.vectors[number] = get<VectorValue>(value, 0);
    state.upper.are_set[number] = segments > 1;
    copy_segments(state.upper.values[number].data() + 1, value + 1, segments - 1);
}

Source Interpreter::repeated(std::uint64_t bits, unsigned segments) {
    for (unsigned segment = 0; segment < segments; ++segment) {
        put(second.data(), segment, as_host_vector({bits, bits}));
    }
    return second.data();
}

Source Interpreter::first_source(const Operation& operation) {
    const Instruction& in = operation.in;
    return in.n == Register::none && in.immediate ? repeated(*in.immediate, operation.segments)
                                                  : vector(in.n, operation.segments);
}

Source Interpreter::second_source(const Operation& operation, unsigned element_size) {
    const Instruction& in = operation.in;
    if (in.m == Register::none && in.immediate) {
        return repeated(*in.immediate, operation.segments);
    }
    const Source whole = vector(in.m, operation.segments);
    if (!in.element) {
        return whole;
    }
    for (unsigned segment = 0; segment < operation.segments; ++segment) {
        const std::uint64_t bits = in_each_lane(lane_of(whole + segment, element_size, *in.element), element_size);
        put(second.data(), segment, as_host_vector({bits, bits}));
    }
    return second.data();
}

Predicate Interpreter::active_lanes(const Operation& operation) const {
    const Register governing = operation.in.governing;
    return governing != Register::none ? both(state.predicate(governing), operation.all_lanes) : operation.all_lanes;
}

void Interpreter::commit(const Operation& operation) {
    const Instruction& in = operation.in;
    if (in.governing != Register::none && !is_empty(without(operation.all_lanes, state.predicate(in.governing)))) {
        const Predicate active = active_lanes(operation);
        const Source others = vector(in.has(trait::merges) ? in.d : Register::none, operation.segments);
        for (unsigned segment = 0; segment < operation.segments; ++segment) {
            const __m128i mask = as_host_vector(mask_of(active, segment, operation.lane_size));
            put(result.data(), segment,
                (get<__m128i>(result.data(), segment) & mask) | (get<__m128i>(others, segment) & ~mask));
        }
    } else if (!in.is_sve() && in.lanes * in.size == 64) {
        result[0][1] = 0;
    }
    set_vector(in.d, result.data(), operation.segments);
}

void Interpreter::commit(const Operation& operation, const Predicate& value, const Predicate& tested) {
    if (operation.in.has(trait::sets_flags)) {
        const Predicate common = both(value, tested);
        const bool starts_active = !is_empty(common) && is_active(value, first_active_byte(tested));
        state[Register::nzcv] = (starts_active ? 8U : 0U) << 28 | (is_empty(common) ? 4U : 0U) << 28 |
                                (ends_active(value, tested) ? 0U : 2U) << 28;
    }
    if (operation.in.d != Register::none) {
        state.predicate(operation.in.d) = value;
    }
}

void Interpreter::forget_pages() {
    constexpr Address no_page{1};
    readable_.fill(no_page);
    writable_.fill(no_page);
}

std::optional<Fault> Interpreter::look_up(AddressRange bytes, Access access) {
    auto& known = access == Access::write ? writable_ : readable_;
    for (const Address byte : {bytes.start, std::max(bytes.start, (bytes.end - 1).rounded_down(page_size))}) {
        const Address page = byte.rounded_down(page_size);
        if (known[slot_of(page)] == page) {
            continue;
        }
        if (std::optional<Fault> cause = fault_on_page(memory, byte, access)) {
            cause->byte = byte;
            return cause;
        }
        // The file behind a shared page may shrink, and a store to code has to be announced each time.
        const Mapping& mapping = *memory.find(page);
        if (access == Access::write && mapping.permissions.execute) {
            static_cast<void>(memory.writable_bytes(byte, std::min(bytes.end, page + page_size) - byte));
        } else if (!mapping.shared) {
            known[slot_of(page)] = page;
        }
    }
    return std::nullopt;
}

bool Interpreter::reach(AddressRange bytes, Access access) {
    if (can_access(bytes, access)) {
        return true;
    }
    raise(look_up(bytes, access).value_or(Fault{}));
    return false;
}

void arrange_pairs(Interpreter& core, const Operation& operation, Source& n, Source& m) {
    with_type(operation.lane_size, [&]<typename T>(T) {
        for (unsigned lane = 0; lane < operation.in.lanes; ++lane) {
            const Source pairs = lane % 2 == 0 ? n : m;
            put(core.first.data(), lane, get<T>(pairs, lane & ~1U));
            put(core.second.data(), lane, get<T>(pairs, lane | 1U));
        }
    });
    n = core.first.data();
    m = core.second.data();
}

} // namespace abide::interpreter
