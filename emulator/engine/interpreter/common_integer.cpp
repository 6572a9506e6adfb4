// The operations on integer lanes that loops spend their time in. Each is a kernel. Narrow sources are widened before
// it, and its result may be accumulated or narrowed after it, so `smlalb` is three steps, each shared with many others.
#include "emulator/engine/interpreter/lanes.hpp"

#include <limits>

namespace abide::interpreter {
namespace {

/// One lane of each operand.
template <typename T>
struct Lane {
    static constexpr unsigned size = 8 * sizeof(T);
    static constexpr unsigned half = size / 2;
    using Unsigned = std::make_unsigned_t<T>;
    /// Arithmetic in this type wraps round.
    using Wrapping = std::conditional_t<size <= 32, std::uint32_t, std::uint64_t>;
    /// It holds any sum of two lanes, and any product of two signed ones.
    using Wide = std::conditional_t<size <= 16, std::int32_t, std::conditional_t<size == 32, std::int64_t, Exact>>;
    using UnsignedWide =
        std::conditional_t<size <= 16, std::uint32_t, std::conditional_t<size == 32, std::uint64_t, Unsigned128>>;

    T n;
    T m;
    T a;
    unsigned amount;
    T rounding; ///< 1 or 0.

    static Wide wide(T value) { return value; }
    static Wrapping wrapping(T value) { return static_cast<Wrapping>(value); }
    static Wide clamped(Wide value) {
        return std::clamp<Wide>(value, std::numeric_limits<T>::min(), std::numeric_limits<T>::max());
    }
    static T all_if(bool holds) { return holds ? static_cast<T>(-1) : T{0}; }
    /// The field of `bits` bits at `start`, with the sign of the type.
    static T field(T value, unsigned start, unsigned bits) {
        return static_cast<T>(static_cast<T>(wrapping(value) << (size - start - bits)) >> (size - bits));
    }
    /// The narrow result goes into the top half if `amount` is not 0.
    [[nodiscard]] Wrapping placed(T narrow) const {
        constexpr auto low = static_cast<Wrapping>(ones(half));
        return amount != 0 ? (wrapping(n) & low) | wrapping(narrow) << half : wrapping(narrow) & low;
    }
};

template <typename T, typename Compute>
void compute_lanes(const KernelOperands& given) {
    using Segment = std::array<T, segment_size / sizeof(T)>;
    const KernelOperands operands = given;
    for (unsigned segment = 0; segment < operands.segments; ++segment) {
        const auto n = get<Segment>(operands.n, segment);
        const auto m = get<Segment>(operands.m, segment);
        const auto a = get<Segment>(operands.a, segment);
        Segment result;
        for (unsigned lane = 0; lane < result.size(); ++lane) {
            result[lane] =
                static_cast<T>(Compute{}(Lane<T>{n[lane], m[lane], a[lane], operands.amount, operands.rounds}));
        }
        put(operands.result, segment, result);
    }
}

template <typename Compute>
Kernel on_bits(Compute /*compute*/) {
    return compute_lanes<std::uint64_t, Compute>;
}
template <typename Compute>
Kernel on_unsigned(unsigned size, Compute /*compute*/) {
    return with_type(size, []<typename T>(T) -> Kernel { return compute_lanes<T, Compute>; });
}
template <typename Compute>
Kernel on_signed(unsigned size, Compute /*compute*/) {
    return with_type(size, []<typename T>(T) -> Kernel { return compute_lanes<std::make_signed_t<T>, Compute>; });
}
template <typename Compute>
Kernel on_either(unsigned size, bool is_signed, Compute compute) {
    return is_signed ? on_signed(size, compute) : on_unsigned(size, compute);
}

Kernel sum_kernel(unsigned size, bool is_signed, bool subtracts, bool saturates) {
    if (saturates) {
        return subtracts ? on_either(size, is_signed, [](auto x) { return x.clamped(x.wide(x.n) - x.m); })
                         : on_either(size, is_signed, [](auto x) { return x.clamped(x.wide(x.n) + x.m); });
    }
    return subtracts ? on_unsigned(size, [](auto x) { return x.n - x.m; })
                     : on_unsigned(size, [](auto x) { return x.n + x.m; });
}

Kernel addition_kernel(const Instruction& in, unsigned size) {
    const bool subtracts = in.opcode == Opcode::vector_subtract;
    if (in.shape == Shape::narrowing) {
        return subtracts ? on_unsigned(size,
                                       [](auto x) {
                                           return (x.wrapping(x.n) - x.m + (x.wrapping(x.rounding) << (x.half - 1))) >>
                                                  x.half;
                                       })
                         : on_unsigned(size, [](auto x) {
                               return (x.wrapping(x.n) + x.m + (x.wrapping(x.rounding) << (x.half - 1))) >> x.half;
                           });
    }
    if (in.has(trait::halves)) {
        return subtracts ? on_either(size, in.is_signed, [](auto x) { return (x.wide(x.n) - x.m) >> 1; })
                         : on_either(size, in.is_signed, [](auto x) { return (x.wide(x.n) + x.m + x.rounding) >> 1; });
    }
    return sum_kernel(size, in.is_signed, subtracts, in.has(trait::saturates));
}

Kernel product_kernel(const Instruction& in, unsigned size) {
    if (in.opcode == Opcode::doubling_multiply) {
        return in.shape == Shape::widening
                   ? on_signed(size,
                               [](auto x) {
                                   return x.clamped(
                                       x.wide(static_cast<decltype(x.n)>(x.wrapping(x.n) * x.wrapping(x.m))) * 2);
                               })
                   : on_signed(size, [](auto x) {
                         return x.clamped((x.wide(x.n) * x.m + (x.wide(x.rounding) << (x.size - 2))) >> (x.size - 1));
                     });
    }
    if (!in.has(trait::halves)) {
        return on_unsigned(size, [](auto x) { return x.wrapping(x.n) * x.m; });
    }
    return in.is_signed
               ? on_signed(size, [](auto x) { return x.wide(x.n) * x.m >> x.size; })
               : on_unsigned(size, [](auto x) { return typename decltype(x)::UnsignedWide{x.n} * x.m >> x.size; });
}

/// The products of four bytes in each 32 bits, summed.
template <bool IsFirstSigned, bool IsSecondSigned>
__m128i byte_products(__m128i n, __m128i m) {
    const auto high_bytes = [](__m128i lanes, bool is_signed) {
        return is_signed ? _mm_srai_epi16(lanes, 8) : _mm_srli_epi16(lanes, 8);
    };
    const auto products = [&](__m128i left, __m128i right) {
        return _mm_madd_epi16(high_bytes(left, IsFirstSigned), high_bytes(right, IsSecondSigned));
    };
    // NOLINTNEXTLINE(portability-simd-intrinsics)
    return _mm_add_epi32(products(n, m), products(_mm_slli_epi16(n, 8), _mm_slli_epi16(m, 8)));
}

/// A matrix has two rows of eight bytes in each segment.
template <bool IsFirstSigned, bool IsSecondSigned, bool IsMatrix>
void multiply_bytes(const KernelOperands& operands) {
    constexpr auto products = byte_products<IsFirstSigned, IsSecondSigned>;
    // NOLINTBEGIN(portability-simd-intrinsics)
    for (unsigned segment = 0; segment < operands.segments; ++segment) {
        const auto n = get<__m128i>(operands.n, segment);
        const auto m = get<__m128i>(operands.m, segment);
        const __m128i sums =
            IsMatrix ? _mm_add_epi32(products(_mm_shuffle_epi32(n, 0b10'10'00'00), _mm_shuffle_epi32(m, 0b10'00'10'00)),
                                     products(_mm_shuffle_epi32(n, 0b11'11'01'01), _mm_shuffle_epi32(m, 0b11'01'11'01)))
                     : products(n, m);
        put(operands.result, segment, _mm_add_epi32(sums, get<__m128i>(operands.a, segment)));
    }
    // NOLINTEND(portability-simd-intrinsics)
}

template <bool IsMatrix>
Kernel byte_product_kernel(const Instruction& in) {
    if (in.is_signed) {
        return in.is_second_signed ? multiply_bytes<true, true, IsMatrix> : multiply_bytes<true, false, IsMatrix>;
    }
    return in.is_second_signed ? multiply_bytes<false, true, IsMatrix> : multiply_bytes<false, false, IsMatrix>;
}

Kernel dot_kernel(const Instruction& in) {
    constexpr auto of_halfwords = [](auto x) {
        std::uint64_t sum = x.wrapping(x.a);
        for (unsigned start = 0; start < 64; start += 16) {
            sum += x.wrapping(x.field(x.n, start, 16)) * x.wrapping(x.field(x.m, start, 16));
        }
        return sum;
    };
    if (in.size == 32) {
        return in.opcode == Opcode::matrix_multiply ? byte_product_kernel<true>(in) : byte_product_kernel<false>(in);
    }
    return in.is_signed ? compute_lanes<std::int64_t, decltype(of_halfwords)> : on_bits(of_halfwords);
}

Kernel logical_kernel(const Instruction& in) {
    switch (in.opcode) {
    case Opcode::vector_and:
        return in.has(trait::inverts) ? on_bits([](auto x) { return x.n & ~x.m; })
                                      : on_bits([](auto x) { return x.n & x.m; });
    case Opcode::vector_or:
        return on_bits([](auto x) { return x.n | x.m; });
    case Opcode::vector_xor:
        return on_bits([](auto x) { return x.n ^ x.m; });
    case Opcode::three_way_xor:
        return on_bits([](auto x) { return x.n ^ x.m ^ x.a; });
    case Opcode::clear_and_xor:
        return on_bits([](auto x) { return x.n ^ (x.m & ~x.a); });
    case Opcode::rotate_and_xor:
        return on_bits([](auto x) { return x.n ^ std::rotl(x.m, 1); });
    case Opcode::xor_and_rotate:
        return on_unsigned(in.size, [](auto x) {
            return std::rotr(static_cast<decltype(x.n)>(x.n ^ x.m), static_cast<int>(x.amount));
        });
    case Opcode::bit_select:
        if (in.has(trait::inverts | trait::inverts_first)) {
            return in.has(trait::inverts) ? on_bits([](auto x) { return (x.n & x.a) | (~x.m & ~x.a); })
                                          : on_bits([](auto x) { return (~x.n & x.a) | (x.m & ~x.a); });
        }
        return in.has(trait::negates) ? on_bits([](auto x) { return ~((x.n & x.a) | (x.m & ~x.a)); })
                                      : on_bits([](auto x) { return (x.n & x.a) | (x.m & ~x.a); });
    default:
        return nullptr;
    }
}

Kernel shift_kernel(const Instruction& in, unsigned size) {
    if (in.has(trait::merges) && in.governing == Register::none) {
        return nullptr; // It inserts, which is rare.
    }
    if (in.opcode == Opcode::shift_left) {
        return in.has(trait::saturates) ? nullptr
                                        : on_unsigned(size, [](auto x) { return x.wrapping(x.n) << x.amount; });
    }
    if (in.amount == 0) {
        return on_bits([](auto x) { return x.n; });
    }
    // In two steps, since the amount may be the whole lane.
    return on_either(size, in.is_signed, [](auto x) {
        const auto almost = static_cast<decltype(x.n)>(x.n >> (x.amount - 1));
        return (almost >> 1) + (almost & x.rounding);
    });
}

Kernel variable_shift_kernel(const Instruction& in) {
    if (in.shift == Shift::signed_right) {
        return on_signed(in.size, [](auto x) {
            return x.n >> std::min<std::uint64_t>(static_cast<typename decltype(x)::Unsigned>(x.m), x.size - 1);
        });
    }
    return in.shift == Shift::left
               ? on_unsigned(in.size, [](auto x) { return x.m < x.size ? x.wrapping(x.n) << x.m : 0; })
               : on_unsigned(in.size, [](auto x) { return x.m < x.size ? x.wrapping(x.n) >> x.m : 0; });
}

Kernel quotient_kernel(const Instruction& in) {
    if (in.is_signed) {
        return on_signed(in.size, [](auto x) {
            return x.m == 0 || x.m == -1 ? x.wrapping(x.n) * x.wrapping(x.m)
                                         : x.wrapping(static_cast<decltype(x.n)>(x.n / x.m));
        });
    }
    return on_unsigned(in.size, [](auto x) { return x.m == 0 ? 0 : x.wrapping(x.n) / x.m; });
}

/// `size` is that of the widest lanes.
Kernel main_kernel(const Instruction& in, unsigned size) {
    switch (in.opcode) {
    case Opcode::vector_add:
    case Opcode::vector_subtract:
        return addition_kernel(in, size);
    case Opcode::vector_multiply:
        return product_kernel(in, size);
    case Opcode::doubling_multiply:
        return in.has(trait::accumulates) && in.shape == Shape::same ? nullptr : product_kernel(in, size);
    case Opcode::dot_product:
    case Opcode::matrix_multiply:
        return dot_kernel(in);
    case Opcode::vector_divide:
        return quotient_kernel(in);
    case Opcode::maximum:
        return on_either(size, in.is_signed, [](auto x) { return std::max(x.n, x.m); });
    case Opcode::minimum:
        return on_either(size, in.is_signed, [](auto x) { return std::min(x.n, x.m); });
    case Opcode::absolute_difference:
        return on_either(size, in.is_signed,
                         [](auto x) { return x.wrapping(std::max(x.n, x.m)) - x.wrapping(std::min(x.n, x.m)); });
    case Opcode::absolute:
        return in.has(trait::saturates)
                   ? nullptr
                   : on_signed(size, [](auto x) { return x.n < 0 ? -x.wrapping(x.n) : x.wrapping(x.n); });
    case Opcode::negate:
        return in.has(trait::saturates) ? nullptr : on_unsigned(size, [](auto x) { return -x.wrapping(x.n); });
    case Opcode::extend_lanes:
        return on_either(size, in.is_signed, [](auto x) { return x.field(x.n, 0, x.amount); });
    case Opcode::add_pairs_long:
        return on_either(size, in.is_signed,
                         [](auto x) { return x.field(x.n, 0, x.half) + x.field(x.n, x.half, x.half); });
    case Opcode::shift_left:
    case Opcode::shift_right:
        return shift_kernel(in, size);
    case Opcode::shift_lanes:
        return variable_shift_kernel(in);
    case Opcode::compare_equal:
        return on_unsigned(size, [](auto x) { return x.all_if(x.n == x.m); });
    case Opcode::compare_greater:
        return in.has(trait::or_equal) ? on_either(size, in.is_signed, [](auto x) { return x.all_if(x.n >= x.m); })
                                       : on_either(size, in.is_signed, [](auto x) { return x.all_if(x.n > x.m); });
    default:
        return logical_kernel(in);
    }
}

/// Its n is what d held, and its m what has been computed.
Kernel narrowing_kernel(const Instruction& in) {
    if (!in.has(trait::saturates)) {
        return on_unsigned(in.source_size, [](auto x) { return x.placed(x.m); });
    }
    if (in.has(trait::unsigned_result)) {
        return on_signed(in.source_size,
                         [](auto x) { return x.placed(std::clamp<decltype(x.m)>(x.m, 0, ones(x.half))); });
    }
    return on_either(in.source_size, in.is_signed, [](auto x) {
        using Limits = std::numeric_limits<decltype(x.m)>;
        return x.placed(std::clamp<decltype(x.m)>(x.m, Limits::min() >> x.half, Limits::max() >> x.half));
    });
}

void run_kernels(Interpreter& core, const Operation& operation) {
    const Instruction& in = operation.in;
    const unsigned segments = operation.segments;
    Source n = core.first_source(operation);
    Source m = core.second_source(operation, in.shape == Shape::widening ? in.source_size : in.size);
    if (operation.widen != nullptr) {
        const auto widened = [&](Source narrow, bool is_upper, ScalableVector& room) {
            operation.widen({room.data(), narrow, narrow, narrow, segments, is_upper ? in.source_size : 0});
            return room.data();
        };
        n = in.shape == Shape::widening ? widened(n, in.is_upper, core.first) : n;
        m = widened(m, in.is_second_upper, core.second);
    } else if (in.shape == Shape::pairwise) {
        arrange_pairs(core, operation, n, m);
    }
    const bool reads_result = in.has(trait::accumulates) || operation.finish != nullptr;
    const Source a =
        in.a != Register::none || reads_result ? core.vector(in.a != Register::none ? in.a : in.d, segments) : n;
    VectorValue* result = core.result.data();
    operation.compute({result, n, m, a, segments, in.amount, in.has(trait::rounds)});
    if (operation.finish != nullptr) {
        operation.finish({result, a, result, a, segments, in.is_upper ? 1U : 0U});
    }
    if (!is_predicate(in.d)) {
        return core.commit(operation);
    }
    const Predicate active = core.active_lanes(operation);
    const Predicate holds = predicate_of(result, segments);
    core.commit(operation, in.has(trait::inverts) ? without(active, holds) : both(active, holds), active);
}

} // namespace

bool prepare_common_integer(Operation& operation) {
    const Instruction& in = operation.in;
    if (in.shape == Shape::across_lanes || in.shape == Shape::wide_second) {
        return false;
    }
    operation.routine = run_kernels;
    operation.compute = main_kernel(in, operation.lane_size);
    if (in.shape == Shape::widening || in.shape == Shape::half_wide) {
        operation.widen = on_either(in.size, in.is_signed, [](auto x) { return x.field(x.n, x.amount, x.half); });
    }
    if (in.shape == Shape::narrowing) {
        operation.finish = narrowing_kernel(in);
    } else if (in.has(trait::accumulates) && in.opcode != Opcode::dot_product && in.opcode != Opcode::matrix_multiply) {
        operation.finish = sum_kernel(in.size, in.is_signed, in.has(trait::negates), in.has(trait::saturates));
    }
    return operation.compute != nullptr;
}

} // namespace abide::interpreter
