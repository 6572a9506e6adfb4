#include "emulator/engine/interpreter/host_float.hpp"

#include "emulator/engine/interpreter/float_unit.hpp"

#include <immintrin.h>
#include <limits>

namespace abide::interpreter {
namespace {

// NOLINTBEGIN(portability-simd-intrinsics)
struct Singles {
    using Number = float;
    using Lanes = __m128;
    [[gnu::target("fma")]] static Lanes fused(Lanes n, Lanes m, Lanes a) { return _mm_fmadd_ps(n, m, a); }
    static Lanes root(Lanes n) { return _mm_sqrt_ps(n); }
    using Bits [[gnu::vector_size(16)]] = std::int32_t;
};
struct Doubles {
    using Number = double;
    using Lanes = __m128d;
    [[gnu::target("fma")]] static Lanes fused(Lanes n, Lanes m, Lanes a) { return _mm_fmadd_pd(n, m, a); }
    static Lanes root(Lanes n) { return _mm_sqrt_pd(n); }
    using Bits [[gnu::vector_size(16)]] = std::int64_t;
};
// NOLINTEND(portability-simd-intrinsics)

/// The tests work on the bits, since a comparison of numbers could raise an exception of its own.
template <typename Precision>
[[gnu::target("avx2,fma")]] bool compute_segments(Opcode opcode, const KernelOperands& operands,
                                                  const Predicate& active, bool flushes) {
    using Bits = Precision::Bits;
    using Lanes = Precision::Lanes;
    using Limits = std::numeric_limits<typename Precision::Number>;
    const auto as_bits = [](Precision::Number value) { return reinterpret_cast<Bits>(Lanes{} + value); };
    const Bits least_normal = as_bits(Limits::min());
    const Bits infinity = as_bits(Limits::infinity());
    const Bits unsigned_part = infinity | (least_normal - 1);
    for (unsigned segment = 0; segment < operands.segments; ++segment) {
        const auto mask =
            reinterpret_cast<Bits>(as_host_vector(mask_of(active, segment, 8 * sizeof(typename Precision::Number))));
        // An inactive lane computes with ones, which raises nothing.
        const Bits others = as_bits(1) & ~mask;
        const Bits n = (get<Bits>(operands.n, segment) & mask) | others;
        const Bits m = (get<Bits>(operands.m, segment) & mask) | others;
        const Bits a = (get<Bits>(operands.a, segment) & mask) | others;
        const auto is_subnormal = [&](Bits bits) { return ((bits & infinity) == 0) & ((bits & unsigned_part) != 0); };
        if (flushes &&
            _mm_movemask_epi8(reinterpret_cast<__m128i>(is_subnormal(n) | is_subnormal(m) | is_subnormal(a))) != 0) {
            return false;
        }
        const auto left = reinterpret_cast<Lanes>(n);
        const auto right = reinterpret_cast<Lanes>(m);
        Bits is_zero_exact = ((n & unsigned_part) == 0) | ((m & unsigned_part) == 0);
        Lanes result;
        switch (opcode) {
        case Opcode::float_add:
        case Opcode::float_subtract:
            result = opcode == Opcode::float_add ? left + right : left - right;
            is_zero_exact = ~Bits{};
            break;
        case Opcode::float_multiply:
            result = left * right;
            break;
        case Opcode::float_divide:
            result = left / right;
            break;
        case Opcode::square_root:
            result = Precision::root(left);
            break;
        default:
            result = Precision::fused(left, right, reinterpret_cast<Lanes>(a));
        }
        const Bits size = reinterpret_cast<Bits>(result) & unsigned_part;
        const Bits is_ordinary = ((size > least_normal) & (size < infinity)) | ((size == 0) & is_zero_exact);
        if (_mm_movemask_epi8(reinterpret_cast<__m128i>(~is_ordinary)) != 0) {
            return false;
        }
        put(operands.result, segment, result);
    }
    return true;
}

} // namespace

bool compute_on_host(const Interpreter& core, const Operation& operation, const KernelOperands& operands,
                     const Predicate& active) {
    // A result that is flushed to zero is not inexact to Arm, and the host cannot take that flag back.
    const bool flushes = (core.state.read(Register::fpcr) & fpcr::flushes) != 0;
    if (!core.host_has_guests_status || operation.in.size == 16 ||
        (flushes && (core.state.read(Register::fpsr) & fpsr::inexact) == 0)) {
        return false;
    }
    switch (const Opcode opcode =
                operation.in.opcode == Opcode::complex_add ? Opcode::float_add : operation.in.opcode) {
    case Opcode::float_add:
    case Opcode::float_subtract:
    case Opcode::float_multiply:
    case Opcode::float_divide:
    case Opcode::square_root:
    case Opcode::float_multiply_add:
    case Opcode::complex_multiply:
    case Opcode::multiply_halves:
        return operation.in.size == 32 ? compute_segments<Singles>(opcode, operands, active, flushes)
                                       : compute_segments<Doubles>(opcode, operands, active, flushes);
    default:
        return false;
    }
}

} // namespace abide::interpreter
