// The operations on floating-point lanes. Only an active lane is computed, since any may raise an exception.
#include "emulator/engine/interpreter/float_unit.hpp"
#include "emulator/engine/interpreter/host_float.hpp"

#include <cmath>

namespace abide::interpreter {
namespace {

FloatUnit unit_for(Interpreter& core, const Instruction& in, unsigned size) {
    // A conversion between precisions never flushes half precision.
    const std::uint64_t ignored = in.opcode == Opcode::change_precision ? fpcr::flushes_halves : 0;
    return {FloatFormat::of(size, in.has(trait::is_bfloat)), core.state[Register::fpcr] & ~ignored,
            core.state[Register::fpsr], in.rounding};
}

/// The coefficients of the series for the sine, and then for the cosine, that `ftmad` has.
std::uint64_t series_coefficient(unsigned size, unsigned index) {
    constexpr std::array<std::uint16_t, 16> halves{0x3c00, 0xb155, 0x2030, 0, 0, 0, 0, 0, 0x3c00, 0xb800, 0x293a};
    constexpr std::array<std::uint32_t, 16> singles{0x3f800000, 0xbe2aaaab, 0x3c088886, 0xb95008b9, 0x36369d6d, 0, 0, 0,
                                                    0x3f800000, 0xbf000000, 0x3d2aaaa6, 0xbab60705, 0x37cd37cc};
    constexpr std::array<std::uint64_t, 16> doubles{
        0x3ff0000000000000, 0xbfc5555555555543, 0x3f8111111110f30c, 0xbf2a01a019b92fc6,
        0x3ec71de351f3d22b, 0xbe5ae5e2b60f7b91, 0x3de5d8408868552f, 0,
        0x3ff0000000000000, 0xbfe0000000000000, 0x3fa5555555555536, 0xbf56c16c16c13a0b,
        0x3efa01a019b1e8d8, 0xbe927e4f7282f468, 0x3e21ee96d2641b13, 0xbda8f76380fbb401};
    if (size == 64) {
        return doubles.at(index);
    }
    return size == 32 ? singles.at(index) : halves.at(index);
}

/// `fexpa`: the low bits count sixty-fourths of a power of two, or thirty-seconds, and those above are the exponent.
std::uint64_t power_by_table(FloatFormat format, std::uint64_t bits) {
    static const auto fractions = [] {
        std::array<std::uint64_t, 64> table{};
        for (unsigned index = 0; index < table.size(); ++index) {
            table.at(index) = static_cast<std::uint64_t>(std::ldexp(std::exp2(index / 64.0L) - 1, 63));
        }
        return table;
    }();
    const unsigned index_bits = format.fraction_bits == FloatFormat::of(16).fraction_bits ? 5 : 6;
    const std::uint64_t fraction =
        fractions.at((bits << (6 - index_bits)) % fractions.size()) >> (62 - format.fraction_bits);
    return (bits >> index_bits & ones(format.exponent_bits)) << format.fraction_bits | (fraction + 1) / 2;
}

/// The unit is in the format of the floating-point source.
std::uint64_t float_lane(FloatUnit& unit, const Instruction& in, std::uint64_t n, std::uint64_t m, std::uint64_t a) {
    const FloatFormat format = unit.format;
    switch (in.opcode) {
    case Opcode::float_add:
    case Opcode::complex_add:
    case Opcode::ordered_sum:
    case Opcode::float_subtract:
        return unit.add(n, m, in.opcode == Opcode::float_subtract);
    case Opcode::float_absolute_difference:
        return format.magnitude(unit.add(n, m, true));
    case Opcode::float_multiply:
    case Opcode::float_multiply_extended:
        return unit.multiply(n, m, in.opcode == Opcode::float_multiply_extended);
    case Opcode::float_divide:
        return unit.divide(n, m);
    case Opcode::float_maximum:
    case Opcode::float_minimum:
        return unit.extreme(n, m, in.opcode == Opcode::float_maximum, in.has(trait::prefers_number));
    case Opcode::reciprocal_step:
    case Opcode::reciprocal_root_step:
        return unit.reciprocal_step(n, m, in.opcode == Opcode::reciprocal_root_step);
    case Opcode::float_absolute:
        return format.magnitude(n);
    case Opcode::float_negate:
        return n ^ format.sign();
    case Opcode::square_root:
        return unit.square_root(n);
    case Opcode::float_round:
        return unit.round_to_integer(n, in.has(trait::signals));
    case Opcode::reciprocal_estimate:
        return unit.reciprocal_estimate(n);
    case Opcode::reciprocal_root_estimate:
        return unit.reciprocal_root_estimate(n);
    case Opcode::reciprocal_exponent:
        return unit.reciprocal_exponent(n);
    case Opcode::float_scale:
        return unit.scale(n, sign_extended(m, in.size));
    case Opcode::float_logarithm:
        return static_cast<std::uint64_t>(unit.logarithm(n, in.size));
    case Opcode::float_to_integer:
        return static_cast<std::uint64_t>(unit.to_integer(n & ones(in.source_size), in.size, in.is_signed));
    case Opcode::integer_to_float:
        return unit.from_integer(exact(n, in.source_size, in.is_signed));
    case Opcode::exponential:
        return power_by_table(format, n);
    case Opcode::trigonometric_start:
        n = unit.multiply(n, n);
        return format.is_nan(n) ? n : format.magnitude(n) | m % 2 * format.sign();
    case Opcode::trigonometric_select:
        return (m % 2 != 0 ? format.power_of_two(0) : n) ^ (m / 2 % 2 * format.sign());
    case Opcode::trigonometric_step:
        return unit.multiply_add(series_coefficient(in.size, in.amount + ((m & format.sign()) != 0 ? 8 : 0)), n,
                                 format.magnitude(m));
    default:
        return unit.multiply_add(a, n, m);
    }
}

Source with_signs_flipped(Source lanes, const Operation& operation, VectorValue* room) {
    const std::uint64_t signs = in_each_lane(FloatFormat::of(operation.in.size).sign(), operation.in.size);
    for (unsigned segment = 0; segment < operation.segments; ++segment) {
        put(room, segment, get<__m128i>(lanes, segment) ^ as_host_vector({signs, signs}));
    }
    return room;
}

/// Turns m, and for a product gives both lanes of a complex number the same part of n.
void arrange_complex(Interpreter& core, const Instruction& in, Source& n, Source& m) {
    with_type(in.size, [&]<typename T>(T) {
        const unsigned part = in.amount % 2;
        const auto sign = [&](unsigned lane) {
            return static_cast<T>(is_negated_by_turn(lane, in.amount) ? FloatFormat::of(in.size).sign() : 0);
        };
        for (unsigned pair = 0; pair < in.lanes / 2; ++pair) {
            const auto left = get<std::array<T, 2>>(n, pair);
            const auto right = get<std::array<T, 2>>(m, pair);
            put(core.first.data(), pair, in.opcode == Opcode::complex_add ? left : std::array{left[part], left[part]});
            put(core.second.data(), pair,
                std::array{static_cast<T>(right[part] ^ sign(0)), static_cast<T>(right[1 - part] ^ sign(1))});
        }
    });
    n = core.first.data();
    m = core.second.data();
}

Source halves_as_singles(Interpreter& core, const Instruction& in, Source halves, ScalableVector& room) {
    FloatUnit narrow = unit_for(core, in, 16);
    FloatUnit wide = unit_for(core, in, 32);
    for (unsigned lane = 0; lane < in.lanes; ++lane) {
        const std::uint64_t half = get<std::uint16_t>(halves, 2 * lane + (in.is_upper ? 1 : 0));
        put(room.data(), lane,
            static_cast<std::uint32_t>(in.has(trait::is_bfloat) ? half << 16 : wide.convert_quietly(half, narrow)));
    }
    return room.data();
}

void run_floating(Interpreter& core, const Operation& operation) {
    const Instruction& in = operation.in;
    const bool is_complex = in.opcode == Opcode::complex_add || in.opcode == Opcode::complex_multiply;
    Source n = core.first_source(operation);
    Source m = core.second_source(operation, is_complex ? 2 * in.size : in.source_size);
    Source a = core.vector(in.a, operation.segments);
    if (is_complex) {
        arrange_complex(core, in, n, m);
    } else if (in.shape == Shape::pairwise) {
        arrange_pairs(core, operation, n, m);
    } else if (in.shape == Shape::widening) {
        n = halves_as_singles(core, in, n, core.first);
        m = halves_as_singles(core, in, m, core.second);
    }
    n = in.has(trait::negates) ? with_signs_flipped(n, operation, core.first.data()) : n;
    a = in.has(trait::inverts) ? with_signs_flipped(a, operation, core.in_memory_order.data()) : a;
    const Predicate active = core.active_lanes(operation);
    if (!compute_on_host(core, operation, {core.result.data(), n, m, a, operation.segments}, active)) {
        FloatUnit unit = unit_for(core, in, in.opcode == Opcode::float_to_integer ? in.source_size : in.size);
        const unsigned size = operation.lane_size;
        fill_result(core, size, in.lanes, [&](unsigned lane) {
            return is_active(active, lane * size / 8)
                       ? float_lane(unit, in, lane_of(n, size, lane), lane_of(m, size, lane), lane_of(a, size, lane))
                       : 0;
        });
    }
    core.commit(operation);
}

void change_precision(Interpreter& core, const Operation& operation) {
    const Instruction& in = operation.in;
    FloatUnit source = unit_for(core, in, in.source_size);
    FloatUnit target = unit_for(core, in, in.size);
    const Source n = core.first_source(operation);
    const Source old = core.vector(in.d, operation.segments);
    if (!in.is_sve()) {
        VectorValue packed{in.is_upper ? old->front() : 0};
        for (unsigned lane = 0; lane < in.lanes; ++lane) {
            set_lane(&packed, in.size, lane + (in.is_upper ? in.lanes : 0),
                     target.convert(lane_of(n, in.source_size, lane), source));
        }
        return core.set_vector(in.d, &packed, 1);
    }
    const unsigned size = operation.lane_size;
    const unsigned top = in.is_upper ? size / 2 : 0;
    fill_result(core, size, in.lanes, [&](unsigned lane) -> std::uint64_t {
        if (!is_active(core.state.predicate(in.governing), lane * size / 8)) {
            return 0;
        }
        if (in.size == size) {
            return target.convert(lane_of(n, size, lane) >> top & ones(in.source_size), source);
        }
        return target.convert(lane_of(n, size, lane), source) << top | (lane_of(old, size, lane) & ones(top));
    });
    core.commit(operation);
}

bool holds_between(FloatUnit& unit, const Instruction& in, std::uint64_t n, std::uint64_t m) {
    const std::uint64_t kept = in.has(trait::by_magnitude) ? ~unit.format.sign() : ~std::uint64_t{0};
    const std::partial_ordering order = unit.compare(n & kept, m & kept, in.opcode == Opcode::float_greater);
    if (in.opcode == Opcode::float_greater) {
        return in.has(trait::or_equal) ? std::is_gteq(order) : std::is_gt(order);
    }
    return in.opcode == Opcode::float_equal ? std::is_eq(order) != in.has(trait::inverts)
                                            : order == std::partial_ordering::unordered;
}

void compare_floating(Interpreter& core, const Operation& operation) {
    const Instruction& in = operation.in;
    FloatUnit unit = unit_for(core, in, in.size);
    const Source n = core.vector(in.n, operation.segments);
    const Source m = core.vector(in.m, operation.segments);
    const Predicate active = core.active_lanes(operation);
    Predicate holds{};
    for (unsigned lane = 0; lane < in.lanes; ++lane) {
        if (is_active(active, lane * in.size / 8) &&
            holds_between(unit, in, lane_of(n, in.size, lane), lane_of(m, in.size, lane))) {
            activate(holds, lane * in.size / 8);
        }
    }
    core.commit(operation, holds, active);
}

void sum_in_order(Interpreter& core, const Operation& operation) {
    const Instruction& in = operation.in;
    FloatUnit unit = unit_for(core, in, in.size);
    const Source m = core.vector(in.m, operation.segments);
    VectorValue sum{core.state.read(in.n) & ones(in.size)};
    for (unsigned lane = 0; lane < in.lanes; ++lane) {
        if (is_active(core.state.predicate(in.governing), lane * in.size / 8)) {
            sum[0] = unit.add(sum[0], lane_of(m, in.size, lane));
        }
    }
    core.set_vector(in.d, &sum, 1);
}

/// As a tree. Inactive lanes, and those that fill it up to a power of two, hold a value that changes nothing.
void reduce_floating(Interpreter& core, const Operation& operation) {
    const Instruction& in = operation.in;
    FloatUnit unit = unit_for(core, in, in.size);
    std::uint64_t neutral = in.has(trait::prefers_number) ? unit.format.default_nan() : 0;
    if (in.opcode != Opcode::float_add && neutral == 0) {
        neutral = unit.format.infinity() | (in.opcode == Opcode::float_maximum ? unit.format.sign() : 0);
    }
    const Source n = core.first_source(operation);
    const Predicate active = core.active_lanes(operation);
    unsigned count = std::bit_ceil(in.lanes);
    fill_result(core, in.size, count, [&](unsigned lane) {
        return is_active(active, lane * in.size / 8) ? lane_of(n, in.size, lane) : neutral;
    });
    const auto partial = [&](unsigned lane) { return lane_of(core.result.data(), in.size, lane); };
    while ((count /= 2) != 0) {
        fill_result(core, in.size, count,
                    [&](unsigned lane) { return float_lane(unit, in, partial(2 * lane), partial(2 * lane + 1), 0); });
    }
    const VectorValue scalar{partial(0)};
    core.set_vector(in.d, &scalar, 1);
}

/// The dot products of pairs, and matrices of two rows. BFloat16's have a rounding of their own, and raise nothing.
void sum_products(Interpreter& core, const Operation& operation) {
    const Instruction& in = operation.in;
    const bool is_of_bfloats = in.source_size == 16;
    std::uint64_t unseen_status = 0;
    FloatUnit unit = is_of_bfloats ? FloatUnit(FloatFormat::of(32), fpcr::flushes | fpcr::default_nan, unseen_status,
                                               Rounding::to_odd)
                                   : unit_for(core, in, in.size);
    unit.overflows_to_infinity = is_of_bfloats;
    const Source n = core.first_source(operation);
    const Source m = core.second_source(operation, in.size);
    const Source sums = core.vector(in.d, operation.segments);
    const auto product = [&](unsigned left, unsigned right) {
        const unsigned shift = in.size - in.source_size;
        return unit.multiply(lane_of(n, in.source_size, left) << shift, lane_of(m, in.source_size, right) << shift);
    };
    const auto plus_pair = [&](std::uint64_t sum, unsigned left, unsigned right) {
        return unit.add(sum, unit.add(product(left, right), product(left + 1, right + 1)));
    };
    fill_result(core, in.size, in.lanes, [&](unsigned lane) -> std::uint64_t {
        std::uint64_t sum = lane_of(sums, in.size, lane);
        if (in.opcode == Opcode::bfloat_dot_product) {
            return plus_pair(sum, 2 * lane, 2 * lane);
        }
        if (lane / 4 == in.lanes / 4) {
            return 0; // Half a matrix is left over.
        }
        const unsigned row_size = is_of_bfloats ? 4 : 2;
        const unsigned first_row = lane / 4 * 2;
        for (unsigned done = 0; done < row_size; done += 2) {
            sum =
                plus_pair(sum, (first_row + lane / 2 % 2) * row_size + done, (first_row + lane % 2) * row_size + done);
        }
        return sum;
    });
    core.commit(operation);
}

Routine floating_routine(const Instruction& in) {
    switch (in.opcode) {
    case Opcode::change_precision:
        return change_precision;
    case Opcode::ordered_sum:
        return sum_in_order;
    case Opcode::bfloat_dot_product:
    case Opcode::float_matrix_multiply:
        return sum_products;
    default:
        if (is_predicate(in.d)) {
            return compare_floating;
        }
        return in.shape == Shape::across_lanes ? reduce_floating : run_floating;
    }
}

} // namespace

bool prepare_floating(Operation& operation) {
    operation.routine = floating_routine(operation.in);
    return group_of(operation.in.opcode) == OpcodeGroup::floating || operation.in.opcode >= Opcode::float_scale;
}

} // namespace abide::interpreter
