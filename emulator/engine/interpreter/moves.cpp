// Constants, copies and permutations. A predicate is permuted as the vector that has a byte for each of its bits.
#include "emulator/engine/interpreter/lanes.hpp"

namespace abide::interpreter {
namespace {

void commit_repeated(Interpreter& core, const Operation& operation, VectorValue segment) {
    for (unsigned index = 0; index < operation.segments; ++index) {
        put(core.result.data(), index, as_host_vector(segment));
    }
    core.commit(operation);
}

void commit_lane(Interpreter& core, const Operation& operation, std::uint64_t lane) {
    const std::uint64_t bits = in_each_lane(lane, operation.in.size);
    commit_repeated(core, operation, {bits, bits});
}

void set_constant(Interpreter& core, const Operation& operation) {
    const std::uint64_t bits = operation.in.immediate.value_or(0);
    commit_repeated(core, operation, {bits, bits});
}

void duplicate(Interpreter& core, const Operation& operation) {
    const Instruction& in = operation.in;
    if (!in.element) {
        return commit_lane(core, operation, core.general(in.n));
    }
    const bool exists = *in.element < in.lanes;
    const Source n = core.vector(exists ? in.n : Register::none, operation.segments);
    const unsigned lane = exists ? *in.element : 0;
    in.size == 128 ? commit_repeated(core, operation, n[lane])
                   : commit_lane(core, operation, lane_of(n, in.size, lane));
}

void count_up(Interpreter& core, const Operation& operation) {
    const Instruction& in = operation.in;
    const std::uint64_t start = Address{core.general(in.n)}.moved(in.distance).value;
    const std::uint64_t step = in.immediate.value_or(core.general(in.m));
    fill_result(core, in.size, in.lanes, [&](unsigned lane) { return start + lane * step; });
    core.commit(operation);
}

void select_lanes(Interpreter& core, const Operation& operation) {
    const Predicate active = core.active_lanes(operation);
    const Source n = core.vector(operation.in.n, operation.segments);
    const Source m = core.vector(operation.in.m, operation.segments);
    for (unsigned segment = 0; segment < operation.segments; ++segment) {
        const __m128i mask = as_host_vector(mask_of(active, segment, operation.lane_size));
        put(core.result.data(), segment, (get<__m128i>(n, segment) & mask) | (get<__m128i>(m, segment) & ~mask));
    }
    core.set_vector(operation.in.d, core.result.data(), operation.segments);
}

Source permuted_source(Interpreter& core, const Operation& operation, Register reg, ScalableVector& room) {
    if (!is_predicate(reg)) {
        return core.vector(reg, operation.segments);
    }
    for (unsigned segment = 0; segment < operation.segments; ++segment) {
        room[segment] = mask_of(core.state.predicate(reg), segment, 8);
    }
    return room.data();
}

void commit_permuted(Interpreter& core, const Operation& operation) {
    if (is_predicate(operation.in.d)) {
        core.state.predicate(operation.in.d) = predicate_of(core.result.data(), operation.segments);
    } else {
        core.set_vector(operation.in.d, core.result.data(), operation.segments);
    }
}

template <typename T>
void interleave(Interpreter& core, const Operation& operation) {
    const Instruction& in = operation.in;
    const Source n = permuted_source(core, operation, in.n, core.first);
    const Source m = permuted_source(core, operation, in.m, core.second);
    VectorValue* result = core.result.data();
    const unsigned pairs = in.lanes / 2;
    const unsigned part = in.is_upper ? 1 : 0;
    result[operation.segments - 1] = {}; // An odd number of whole segments leaves one over.
    if (in.opcode == Opcode::unzip) {
        for (unsigned pair = 0; pair < pairs; ++pair) {
            put(result, pair, get<T>(n, 2 * pair + part));
            put(result, pairs + pair, get<T>(m, 2 * pair + part));
        }
    } else {
        const unsigned start = in.opcode == Opcode::zip ? part * pairs : part;
        const unsigned step = in.opcode == Opcode::zip ? 1 : 2;
        for (unsigned pair = 0; pair < pairs; ++pair) {
            put(result, 2 * pair, get<T>(n, start + pair * step));
            put(result, 2 * pair + 1, get<T>(m, start + pair * step));
        }
    }
    commit_permuted(core, operation);
}

void reverse_lanes(Interpreter& core, const Operation& operation) {
    const Instruction& in = operation.in;
    const Source n = permuted_source(core, operation, in.n, core.first);
    fill_result(core, in.size, in.lanes, [&](unsigned lane) { return lane_of(n, in.size, in.lanes - 1 - lane); });
    commit_permuted(core, operation);
}

template <typename Narrow, typename Wide>
void unpack(Interpreter& core, const Operation& operation) {
    constexpr unsigned count = segment_size / sizeof(Wide);
    const Source n = permuted_source(core, operation, operation.in.n, core.first);
    const unsigned start = operation.in.is_upper ? operation.segments : 0;
    for (unsigned segment = 0; segment < operation.segments; ++segment) {
        const auto narrow = get<std::array<Narrow, count>>(n, start + segment);
        std::array<Wide, count> wide;
        std::ranges::transform(narrow, wide.begin(), [](Narrow lane) { return static_cast<Wide>(lane); });
        put(core.result.data(), segment, wide);
    }
    commit_permuted(core, operation);
}

Routine unpacker(const Instruction& in) {
    if (in.size == 16) {
        return in.is_signed ? unpack<std::int8_t, std::int16_t> : unpack<std::uint8_t, std::uint16_t>;
    }
    if (in.size == 32) {
        return in.is_signed ? unpack<std::int16_t, std::int32_t> : unpack<std::uint16_t, std::uint32_t>;
    }
    return in.is_signed ? unpack<std::int32_t, std::int64_t> : unpack<std::uint32_t, std::uint64_t>;
}

template <typename T>
void look_up_table(Interpreter& core, const Operation& operation) {
    const Instruction& in = operation.in;
    const Source low = core.vector(in.n, operation.segments);
    const Source high = core.vector(v_register(index_of(in.n) + in.amount - 1), operation.segments);
    const Source indices = core.vector(in.m, operation.segments);
    const Source others = core.vector(in.has(trait::merges) ? in.d : Register::none, operation.segments);
    for (unsigned lane = 0, lanes = in.lanes, size = in.amount * lanes; lane < lanes; ++lane) {
        const T index = get<T>(indices, lane);
        const auto entry = static_cast<unsigned>(index);
        if (index < lanes) {
            put(core.result.data(), lane, get<T>(low, entry));
        } else {
            put(core.result.data(), lane, index < size ? get<T>(high, entry - lanes) : get<T>(others, lane));
        }
    }
    core.commit(operation);
}

/// The result is some bytes of `head`, and then as many of `tail` as fit.
void commit_joined(Interpreter& core, const Operation& operation, Source head, unsigned start, unsigned count,
                   Source tail) {
    auto* result = reinterpret_cast<std::byte*>(core.result.data());
    std::memcpy(result, reinterpret_cast<const std::byte*>(head) + start, count);
    std::memcpy(result + count, tail, operation.in.vector_size - count);
    core.set_vector(operation.in.d, core.result.data(), operation.segments);
}

void extract_bytes(Interpreter& core, const Operation& operation) {
    const Instruction& in = operation.in;
    const unsigned start = in.amount < in.vector_size ? in.amount : 0;
    commit_joined(core, operation, core.vector(in.n, operation.segments), start, in.vector_size - start,
                  core.vector(in.m, operation.segments));
}

void insert_first(Interpreter& core, const Operation& operation) {
    const Instruction& in = operation.in;
    const VectorValue lane{is_vector(in.m) ? core.state.read(in.m) : core.general(in.m)};
    commit_joined(core, operation, &lane, 0, in.size / 8, core.vector(in.n, operation.segments));
}

void splice(Interpreter& core, const Operation& operation) {
    const Instruction& in = operation.in;
    const Predicate active = core.active_lanes(operation);
    const unsigned start = is_empty(active) ? 0 : first_active_byte(active);
    const unsigned end = is_empty(active) ? 0 : past_last_active_byte(active) - 1 + in.size / 8;
    commit_joined(core, operation, core.vector(in.n, operation.segments), start, end - start,
                  core.vector(in.m, operation.segments));
}

void compact(Interpreter& core, const Operation& operation) {
    const Instruction& in = operation.in;
    const Source n = core.vector(in.n, operation.segments);
    std::fill_n(core.result.begin(), operation.segments, VectorValue{});
    for (unsigned lane = 0, count = 0; lane < in.lanes; ++lane) {
        if (is_active(core.state.predicate(in.governing), lane * in.size / 8)) {
            set_lane(core.result.data(), in.size, count++, lane_of(n, in.size, lane));
        }
    }
    core.set_vector(in.d, core.result.data(), operation.segments);
}

void extract_last(Interpreter& core, const Operation& operation) {
    const Instruction& in = operation.in;
    const unsigned lane_bytes = in.size / 8;
    const unsigned after_last = (past_last_active_byte(core.active_lanes(operation)) + lane_bytes - 1) / lane_bytes;
    const unsigned lane = (after_last + (in.has(trait::increments) ? 0 : in.lanes - 1)) % in.lanes;
    const bool keeps_old = after_last == 0 && in.has(trait::merges);
    const std::uint64_t old = is_vector(in.d) ? core.state.read(in.d) : core.general(in.d);
    const std::uint64_t value =
        keeps_old ? old & ones(in.size) : lane_of(core.vector(in.n, operation.segments), in.size, lane);
    if (!is_vector(in.d)) {
        core.set_general(in.d, value);
    } else if (in.shape == Shape::across_lanes) {
        const VectorValue scalar{value};
        core.set_vector(in.d, &scalar, 1);
    } else if (!keeps_old) {
        core.set_vector(in.d, core.repeated(in_each_lane(value, in.size), operation.segments), operation.segments);
    }
}

Routine move_routine(const Instruction& in) {
    switch (in.opcode) {
    case Opcode::vector_constant:
        return set_constant;
    case Opcode::duplicate:
        return duplicate;
    case Opcode::index_lanes:
        return count_up;
    case Opcode::select_lanes:
        return select_lanes;
    case Opcode::zip:
    case Opcode::unzip:
    case Opcode::transpose:
        return in.size == 128 ? interleave<VectorValue>
                              : with_type(in.size, []<typename T>(T) -> Routine { return interleave<T>; });
    case Opcode::reverse_lanes:
        return reverse_lanes;
    case Opcode::unpack:
        return unpacker(in);
    case Opcode::table_lookup:
        return with_type(in.size, []<typename T>(T) -> Routine { return look_up_table<T>; });
    case Opcode::extract_bytes:
        return extract_bytes;
    case Opcode::insert_first:
        return insert_first;
    case Opcode::splice:
        return splice;
    case Opcode::compact:
        return compact;
    case Opcode::extract_last:
        return extract_last;
    default:
        return nullptr;
    }
}

} // namespace

bool prepare_move(Operation& operation) {
    operation.routine = move_routine(operation.in);
    return operation.routine != nullptr;
}

} // namespace abide::interpreter
