// The other operations on integer lanes. They are computed one lane at a time, exactly, and then cut to size.
#include "emulator/engine/interpreter/estimates.hpp"
#include "emulator/engine/interpreter/lanes.hpp"

namespace abide::interpreter {
namespace {

Exact shifted_by_vector(const Instruction& in, Exact value, std::int64_t amount) {
    if (amount < 0) {
        const auto right = static_cast<unsigned>(-std::max<std::int64_t>(amount, -65));
        return (value + (in.has(trait::rounds) ? Exact{1} << (right - 1) : 0)) >> right;
    }
    // A lane that is shifted out whole saturates by its sign alone.
    const Exact sign = value > 0 ? 1 : value >> 64;
    return amount < in.size ? value << amount : sign << (in.size + 1);
}

/// `bext`: the bits of `value` at which `mask` has a one, packed together.
std::uint64_t gathered_bits(std::uint64_t value, std::uint64_t mask) {
    std::uint64_t result = 0;
    for (std::uint64_t next = 1; mask != 0; mask &= mask - 1, next <<= 1) {
        result |= (value & mask & -mask) != 0 ? next : 0;
    }
    return result;
}

std::uint64_t scattered_bits(std::uint64_t value, std::uint64_t mask) {
    std::uint64_t result = 0;
    for (; mask != 0; mask &= mask - 1, value >>= 1) {
        result |= value % 2 != 0 ? mask & -mask : 0;
    }
    return result;
}

Unsigned128 carryless_product(std::uint64_t left, std::uint64_t right) {
    Unsigned128 product = 0;
    for (; right != 0; right &= right - 1) {
        product ^= Unsigned128{left} << std::countr_zero(right);
    }
    return product;
}

std::uint64_t reversed_units(std::uint64_t value, unsigned size, unsigned unit) {
    std::uint64_t result = 0;
    for (unsigned done = 0; done < size; done += unit) {
        result = result << unit | (value >> done & ones(unit));
    }
    return result;
}

std::uint64_t estimate_of(std::uint64_t value, bool is_of_root) {
    const auto leading = static_cast<unsigned>(value >> 23);
    if (leading < (is_of_root ? 128U : 256U)) {
        return ones(32);
    }
    return std::uint64_t{is_of_root ? reciprocal_root_estimates.at(leading) : reciprocal_estimate(leading)} << 23;
}

/// The upper half of `addend` above as many zeros, plus twice the product, rounded.
Exact plus_doubled(Exact addend, Exact product, unsigned size) {
    return ((addend << (size - 1)) + product + (Exact{1} << (size - 2))) >> (size - 1);
}

/// The lanes are given as their bits. `a` is what d held.
Exact one_lane(const Instruction& in, std::uint64_t n, std::uint64_t m, std::uint64_t a) {
    const unsigned size = in.size;
    const Exact value = exact(n, size, in.is_signed);
    const Exact sign = in.has(trait::negates) ? -1 : 1;
    switch (in.opcode) {
    case Opcode::absolute:
        return value < 0 ? -value : value;
    case Opcode::negate:
        return -value;
    case Opcode::logical_not:
        return n == 0 ? 1 : 0;
    case Opcode::count_ones:
        return std::popcount(n);
    case Opcode::vector_leading_zeros:
        return size - static_cast<unsigned>(std::bit_width(n));
    case Opcode::vector_leading_signs:
        return size - 1 - static_cast<unsigned>(std::bit_width((n ^ n >> 1) & ones(size - 1)));
    case Opcode::vector_reverse:
        return reversed_units(n, size, in.source_size);
    case Opcode::integer_estimate:
        return estimate_of(n, in.amount != 0);
    case Opcode::add_mixed_signs:
        return value + sign * exact(m, size, !in.is_signed);
    case Opcode::doubling_multiply:
        return plus_doubled(sign_extended(a, size), sign * value * sign_extended(m, size), size);
    case Opcode::polynomial_multiply:
        return static_cast<std::uint64_t>(carryless_product(n, m));
    case Opcode::shift_left:
        return value << in.amount | (in.has(trait::saturates) ? 0 : a & ones(in.amount));
    case Opcode::shift_right:
        return value >> in.amount | (a & ~ones(size - in.amount));
    case Opcode::shift_for_divide:
        return value / (Exact{1} << in.amount);
    case Opcode::shift_by_vector:
        return shifted_by_vector(in, value, sign_extended(m, size));
    case Opcode::shift_lanes:
        m = std::min<std::uint64_t>(m, size);
        return in.shift == Shift::left ? static_cast<std::uint64_t>(Unsigned128{n} << m)
                                       : exact(n, size, in.shift == Shift::signed_right) >> m;
    case Opcode::address_lanes:
        return n + (static_cast<std::uint64_t>(exact(m, in.source_size, in.is_signed)) << in.amount);
    case Opcode::gather_bits:
        return gathered_bits(n, m);
    case Opcode::scatter_bits:
        return scattered_bits(n, m);
    default:
        return gathered_bits(n, m) | Exact{gathered_bits(n, ~m & ones(size))} << std::popcount(m);
    }
}

/// The sources of an instruction, lane by lane.
class LaneReader {
public:
    LaneReader(Interpreter& core, const Operation& operation, unsigned element_size)
        : in_(&operation.in), n_(core.first_source(operation)), m_(core.second_source(operation, element_size)),
          d_(core.vector(is_vector(in_->d) ? in_->d : Register::none, operation.segments)) {}

    [[nodiscard]] std::uint64_t n(unsigned lane) const { return lane_of(n_, in_->size, lane); }
    [[nodiscard]] std::uint64_t m(unsigned lane) const {
        return in_->shape == Shape::wide_second ? lane_of(m_, 64, lane * in_->size / 64) : lane_of(m_, in_->size, lane);
    }
    [[nodiscard]] std::uint64_t d(unsigned lane) const { return lane_of(d_, in_->size, lane); }
    [[nodiscard]] std::uint64_t narrow_n(unsigned lane) const { return lane_of(n_, in_->source_size, lane); }
    [[nodiscard]] std::uint64_t narrow_m(unsigned lane) const { return lane_of(m_, in_->source_size, lane); }
    /// How many lanes of m in the same segment equal that lane of n.
    [[nodiscard]] unsigned matches_in_segment(unsigned lane) const {
        const unsigned count = 128 / in_->size;
        unsigned matches = 0;
        for (unsigned other = 0; other < count; ++other) {
            matches += m(lane - lane % count + other) == n(lane) ? 1U : 0U;
        }
        return matches;
    }

private:
    const Instruction* in_;
    Source n_;
    Source m_;
    Source d_;
};

Exact complex_lane(const Instruction& in, const LaneReader& lanes, unsigned lane) {
    const auto value = [&](std::uint64_t bits) { return Exact{sign_extended(bits, in.source_size)}; };
    const unsigned part = in.amount % 2;
    if (in.opcode == Opcode::complex_dot_product) {
        Exact sum = lanes.d(lane);
        for (unsigned index = 4 * lane; index < 4 * lane + 4; ++index) {
            const bool is_subtracted = index % 2 != 0 && (in.amount == 0 || in.amount == 3);
            sum += (is_subtracted ? -1 : 1) * value(lanes.narrow_n(index)) * value(lanes.narrow_m(index ^ part));
        }
        return sum;
    }
    const Exact turned = (is_negated_by_turn(lane, in.amount) ? -1 : 1) * value(lanes.m(lane ^ part));
    if (in.opcode == Opcode::integer_complex_add) {
        return value(lanes.n(lane)) + turned;
    }
    const Exact product = value(lanes.n((lane & ~1U) + part)) * turned;
    return in.has(trait::saturates) ? plus_doubled(value(lanes.d(lane)), product, in.size) : lanes.d(lane) + product;
}

Exact lane_result(const Instruction& in, const LaneReader& lanes, const Predicate& active, unsigned lane) {
    const unsigned even = lane & ~1U;
    const unsigned top = in.is_upper ? 1 : 0;
    switch (in.opcode) {
    case Opcode::integer_complex_add:
    case Opcode::integer_complex_multiply:
    case Opcode::complex_dot_product:
        return complex_lane(in, lanes, lane);
    case Opcode::interleaving_xor:
        return lane % 2 == top ? lanes.n(lane) ^ lanes.m(lane ^ 1) : lanes.d(lane);
    case Opcode::add_long_with_carry: {
        const std::uint64_t addend =
            in.has(trait::inverts) ? ~lanes.n(even + top) & ones(in.size) : lanes.n(even + top);
        return (Exact{lanes.d(even)} + addend + lanes.m(even + 1) % 2) >> (lane % 2 * in.size);
    }
    case Opcode::count_matches_in_segment:
        return lanes.matches_in_segment(lane);
    case Opcode::count_matches: {
        unsigned matches = 0;
        for (unsigned other = 0; other <= lane; ++other) {
            matches += is_active(active, other * in.size / 8) && lanes.m(other) == lanes.n(lane) ? 1U : 0U;
        }
        return matches;
    }
    default:
        return in.shape == Shape::widening
                   ? one_lane(in, lanes.narrow_n(2 * lane + top), lanes.narrow_m(2 * lane + top), 0)
                   : one_lane(in, lanes.n(lane), lanes.m(lane), lanes.d(lane));
    }
}

void run_lane_by_lane(Interpreter& core, const Operation& operation) {
    const Instruction& in = operation.in;
    const bool is_complex = in.opcode == Opcode::integer_complex_add || in.opcode == Opcode::integer_complex_multiply;
    const bool is_result_signed = is_complex || (in.is_signed && !in.has(trait::unsigned_result));
    const LaneReader lanes(core, operation, is_complex ? 2 * in.size : in.size);
    const Predicate active = core.active_lanes(operation);
    fill_result(core, in.size, in.lanes, [&](unsigned lane) {
        const Exact value = lane_result(in, lanes, active, lane);
        return in.has(trait::saturates) ? saturated(value, in.size, is_result_signed) : value;
    });
    core.commit(operation);
}

void multiply_long_polynomials(Interpreter& core, const Operation& operation) {
    const LaneReader lanes(core, operation, 0);
    for (unsigned segment = 0; segment < operation.segments; ++segment) {
        const unsigned lane = 2 * segment + (operation.in.is_upper ? 1 : 0);
        put(core.result.data(), segment, carryless_product(lanes.narrow_n(lane), lanes.narrow_m(lane)));
    }
    core.commit(operation);
}

void test_lane_by_lane(Interpreter& core, const Operation& operation) {
    const Instruction& in = operation.in;
    const LaneReader lanes(core, operation, 0);
    Predicate holds{};
    for (unsigned lane = 0; lane < in.lanes; ++lane) {
        const Exact difference = exact(lanes.n(lane), in.size, in.is_signed) - exact(lanes.m(lane), 64, in.is_signed);
        const bool is_in_order =
            in.opcode == Opcode::compare_equal ? difference == 0 : difference >= (in.has(trait::or_equal) ? 0 : 1);
        if ((in.opcode == Opcode::match_lanes ? lanes.matches_in_segment(lane) != 0 : is_in_order) !=
            in.has(trait::inverts)) {
            activate(holds, lane * in.size / 8);
        }
    }
    const Predicate active = core.active_lanes(operation);
    core.commit(operation, both(holds, active), active);
}

Exact reduced(Opcode opcode, Exact left, Exact right) {
    switch (opcode) {
    case Opcode::vector_add:
        return left + right;
    case Opcode::maximum:
        return std::max(left, right);
    case Opcode::minimum:
        return std::min(left, right);
    case Opcode::vector_and:
        return left & right;
    default:
        return opcode == Opcode::vector_or ? left | right : left ^ right;
    }
}

void reduce_integers(Interpreter& core, const Operation& operation) {
    const Instruction& in = operation.in;
    const Source n = core.first_source(operation);
    Exact total = in.opcode == Opcode::vector_and ? -1 : 0;
    if (in.opcode == Opcode::maximum || in.opcode == Opcode::minimum) {
        total = saturated(Exact{in.opcode == Opcode::maximum ? -1 : 1} << 64, in.size, in.is_signed);
    }
    for (unsigned lane = 0; lane < in.lanes; ++lane) {
        if (is_active(core.state.predicate(in.governing), lane * in.source_size / 8)) {
            total = reduced(in.opcode, total, exact(lane_of(n, in.source_size, lane), in.source_size, in.is_signed));
        }
    }
    const VectorValue scalar{static_cast<std::uint64_t>(total) & ones(in.size)};
    core.set_vector(in.d, &scalar, 1);
}

} // namespace

void prepare_rare_integer(Operation& operation) {
    const Instruction& in = operation.in;
    if (is_predicate(in.d)) {
        operation.routine = test_lane_by_lane;
    } else if (in.shape == Shape::across_lanes) {
        operation.routine = reduce_integers;
    } else {
        operation.routine = in.size == 128 ? multiply_long_polynomials : run_lane_by_lane;
    }
}

} // namespace abide::interpreter
