// The host's libm does the work, so a last digit may differ from Apple's. A long double is a double.

#include "emulator/darwin/arguments.hpp"
#include "emulator/darwin/float_environment.hpp"
#include "emulator/darwin/libsystem/parts.hpp"
#include <cmath>
#include <complex>

namespace abide::darwin {
namespace {

template <typename T>
bool is_nan(T value) {
    if constexpr (std::is_floating_point_v<T>) {
        return std::isnan(value);
    }
    return false;
}

template <auto Host>
struct AsOnArm;

/// Apple's functions leave errno alone. A NaN that is made on Arm has no sign, unlike one that is made on x86.
template <typename Result, typename... Parameters, Result (*Host)(Parameters...) noexcept>
struct AsOnArm<Host> {
    static Result call(Process& process, Parameters... parameters) {
        const GuestExceptions exceptions(process.cpu());
        // The host must really be called here, and raise its exceptions now.
        Result (*const volatile host)(Parameters...) noexcept = Host;
        const Result result = host(parameters...);
        errno = 0;
        if constexpr (std::is_floating_point_v<Result>) {
            return std::isnan(result) && !(is_nan(parameters) || ...) ? std::abs(result) : result;
        }
        return result;
    }
};

/// As fmaxnm and fminnm, for which -0 is less than +0.
template <bool Greatest, typename T>
T extreme(T one, T other) noexcept {
    if (one == 0 && other == 0) {
        return std::signbit(one) == Greatest ? other : one;
    }
    return Greatest ? std::fmax(one, other) : std::fmin(one, other);
}

/// As fcvtas and fcvtzs, which saturate and turn a NaN into 0.
template <auto Host, typename T>
long saturated(T value) noexcept {
    const long result = Host(value);
    if (std::isnan(value)) {
        return 0;
    }
    return result == std::numeric_limits<long>::min() && value > 0 ? std::numeric_limits<long>::max() : result;
}

template <typename T>
std::pair<T, T> sine_and_cosine(Process& process, T angle) {
    if constexpr (std::is_same_v<T, float>) {
        return {AsOnArm<::sinf>::call(process, angle), AsOnArm<::cosf>::call(process, angle)};
    } else {
        return {AsOnArm<::sin>::call(process, angle), AsOnArm<::cos>::call(process, angle)};
    }
}

template <typename T, typename Operation>
std::pair<T, T> complex_arithmetic(T a, T b, T c, T d) {
    const std::complex<T> result = Operation{}(std::complex(a, b), std::complex(c, d));
    return {result.real(), result.imag()};
}

constexpr std::uint64_t exception_bits = 0x9f;

int change_bits(Process& process, Register reg, std::uint64_t mask, std::uint64_t bits) {
    process.cpu().write(reg, (process.cpu().read(reg) & ~mask) | bits);
    return 0;
}

} // namespace

// The three forms of a function. The declaration is given in parts, around the name and each use of the type.
#define ABIDE_OWN_FORMS(name, declare, for_double, for_float)                                                          \
    function(declare("double", #name), AsOnArm<for_double>::call),                                                     \
        function(declare("float", #name "f"), AsOnArm<for_float>::call),                                               \
        function(declare("long double", #name "l"), AsOnArm<for_double>::call)
#define ABIDE_FORMS(name, declare) ABIDE_OWN_FORMS(name, declare, ::name, ::name##f)
#define ABIDE_UNARY(type, name) type " " name "(" type ")"
#define ABIDE_BINARY(type, name) type " " name "(" type ", " type ")"
#define ABIDE_TERNARY(type, name) type " " name "(" type ", " type ", " type ")"
#define ABIDE_SCALING(type, name) type " " name "(" type ", int)"
#define ABIDE_TO_EXPONENT(type, name) type " " name "(" type ", int *)"
#define ABIDE_TO_PARTS(type, name) type " " name "(" type ", " type " *)"
#define ABIDE_TO_INT(type, name) "int " name "(" type ")"
#define ABIDE_TO_LONG(type, name) "long " name "(" type ")"
#define ABIDE_TO_LONG_LONG(type, name) "long long " name "(" type ")"

Parts math_parts() {
    return {
        {"math.h",
         R"(typedef float float_t;
typedef double double_t;
#define HUGE_VAL __builtin_huge_val()
#define HUGE_VALF __builtin_huge_valf()
#ifndef INFINITY
#define INFINITY __builtin_inff()
#define NAN __builtin_nanf("")
#endif
#define FP_NAN 1
#define FP_INFINITE 2
#define FP_ZERO 3
#define FP_NORMAL 4
#define FP_SUBNORMAL 5
#define fpclassify(x) __builtin_fpclassify(FP_NAN, FP_INFINITE, FP_NORMAL, FP_SUBNORMAL, FP_ZERO, x)
#define isnan(x) __builtin_isnan(x)
#define isinf(x) __builtin_isinf(x)
#define isfinite(x) __builtin_isfinite(x)
#define isnormal(x) __builtin_isnormal(x)
#define signbit(x) __builtin_signbit(x)
#define isgreater(x, y) __builtin_isgreater(x, y)
#define isless(x, y) __builtin_isless(x, y)
#define isunordered(x, y) __builtin_isunordered(x, y)
#define M_E 2.71828182845904523536
#define M_LOG2E 1.44269504088896340736
#define M_LOG10E 0.434294481903251827651
#define M_LN2 0.693147180559945309417
#define M_LN10 2.30258509299404568402
#define M_PI 3.14159265358979323846
#define M_PI_2 1.57079632679489661923
#define M_PI_4 0.785398163397448309616
#define M_1_PI 0.318309886183790671538
#define M_2_PI 0.636619772367581343076
#define M_SQRT2 1.41421356237309504880
#define M_SQRT1_2 0.707106781186547524401
)",
         {},
         {
             function("double nan(const char *)", AsOnArm<::nan>::call),
             function("float nanf(const char *)", AsOnArm<::nanf>::call),
             function("double remquo(double, double, int *)", AsOnArm<::remquo>::call),
             ABIDE_FORMS(acos, ABIDE_UNARY),
             ABIDE_FORMS(acosh, ABIDE_UNARY),
             ABIDE_FORMS(asin, ABIDE_UNARY),
             ABIDE_FORMS(asinh, ABIDE_UNARY),
             ABIDE_FORMS(atan, ABIDE_UNARY),
             ABIDE_FORMS(atanh, ABIDE_UNARY),
             ABIDE_FORMS(cbrt, ABIDE_UNARY),
             ABIDE_FORMS(ceil, ABIDE_UNARY),
             ABIDE_FORMS(cos, ABIDE_UNARY),
             ABIDE_FORMS(cosh, ABIDE_UNARY),
             ABIDE_FORMS(erf, ABIDE_UNARY),
             ABIDE_FORMS(erfc, ABIDE_UNARY),
             ABIDE_FORMS(exp, ABIDE_UNARY),
             ABIDE_FORMS(exp2, ABIDE_UNARY),
             ABIDE_FORMS(expm1, ABIDE_UNARY),
             ABIDE_FORMS(fabs, ABIDE_UNARY),
             ABIDE_FORMS(floor, ABIDE_UNARY),
             ABIDE_FORMS(lgamma, ABIDE_UNARY),
             ABIDE_FORMS(log, ABIDE_UNARY),
             ABIDE_FORMS(log10, ABIDE_UNARY),
             ABIDE_FORMS(log1p, ABIDE_UNARY),
             ABIDE_FORMS(log2, ABIDE_UNARY),
             ABIDE_FORMS(logb, ABIDE_UNARY),
             ABIDE_FORMS(nearbyint, ABIDE_UNARY),
             ABIDE_FORMS(rint, ABIDE_UNARY),
             ABIDE_FORMS(round, ABIDE_UNARY),
             ABIDE_FORMS(sin, ABIDE_UNARY),
             ABIDE_FORMS(sinh, ABIDE_UNARY),
             ABIDE_FORMS(sqrt, ABIDE_UNARY),
             ABIDE_FORMS(tan, ABIDE_UNARY),
             ABIDE_FORMS(tanh, ABIDE_UNARY),
             ABIDE_FORMS(tgamma, ABIDE_UNARY),
             ABIDE_FORMS(trunc, ABIDE_UNARY),
             ABIDE_FORMS(atan2, ABIDE_BINARY),
             ABIDE_FORMS(copysign, ABIDE_BINARY),
             ABIDE_FORMS(fdim, ABIDE_BINARY),
             ABIDE_OWN_FORMS(fmax, ABIDE_BINARY, (extreme<true, double>), (extreme<true, float>)),
             ABIDE_OWN_FORMS(fmin, ABIDE_BINARY, (extreme<false, double>), (extreme<false, float>)),
             ABIDE_FORMS(fmod, ABIDE_BINARY),
             ABIDE_FORMS(hypot, ABIDE_BINARY),
             ABIDE_FORMS(nextafter, ABIDE_BINARY),
             ABIDE_FORMS(pow, ABIDE_BINARY),
             ABIDE_FORMS(remainder, ABIDE_BINARY),
             ABIDE_FORMS(fma, ABIDE_TERNARY),
             ABIDE_FORMS(ldexp, ABIDE_SCALING),
             ABIDE_FORMS(scalbn, ABIDE_SCALING),
             ABIDE_FORMS(frexp, ABIDE_TO_EXPONENT),
             ABIDE_FORMS(modf, ABIDE_TO_PARTS),
             ABIDE_FORMS(ilogb, ABIDE_TO_INT),
             ABIDE_OWN_FORMS(lrint, ABIDE_TO_LONG, (saturated<::lrint, double>), (saturated<::lrintf, float>)),
             ABIDE_OWN_FORMS(lround, ABIDE_TO_LONG, (saturated<::lround, double>), (saturated<::lroundf, float>)),
             ABIDE_OWN_FORMS(llrint, ABIDE_TO_LONG_LONG, (saturated<::lrint, double>), (saturated<::lrintf, float>)),
             ABIDE_OWN_FORMS(llround, ABIDE_TO_LONG_LONG, (saturated<::lround, double>), (saturated<::lroundf, float>)),
         }},
        {"",
         "",
         {},
         {
             function("double __exp10(double)", AsOnArm<::exp10>::call),
             function("float __exp10f(float)", AsOnArm<::exp10f>::call),
             function("struct pair __sincos_stret(double)", sine_and_cosine<double>),
             function("struct pair __sincosf_stret(float)", sine_and_cosine<float>),
             function("double _Complex __muldc3(double, double, double, double)",
                      complex_arithmetic<double, std::multiplies<>>),
             function("double _Complex __divdc3(double, double, double, double)",
                      complex_arithmetic<double, std::divides<>>),
             function("float _Complex __mulsc3(float, float, float, float)",
                      complex_arithmetic<float, std::multiplies<>>),
             function("float _Complex __divsc3(float, float, float, float)", complex_arithmetic<float, std::divides<>>),
         }},
        {"fenv.h",
         R"(#define FE_TONEAREST 0
#define FE_UPWARD 0x400000
#define FE_DOWNWARD 0x800000
#define FE_TOWARDZERO 0xc00000
#define FE_INVALID 0x1
#define FE_DIVBYZERO 0x2
#define FE_OVERFLOW 0x4
#define FE_UNDERFLOW 0x8
#define FE_INEXACT 0x10
#define FE_ALL_EXCEPT 0x9f
)",
         {},
         {
             function("int fegetround(void)",
                      [](Process& process) { return process.cpu().read(Register::fpcr) & rounding_bits; }),
             function("int fesetround(int)",
                      [](Process& process, unsigned mode) {
                          return (mode & ~rounding_bits) != 0
                                     ? 1
                                     : change_bits(process, Register::fpcr, rounding_bits, mode & rounding_bits);
                      }),
             function("int fetestexcept(int)",
                      [](Process& process, unsigned bits) {
                          return process.cpu().read(Register::fpsr) & bits & exception_bits;
                      }),
             function("int feclearexcept(int)",
                      [](Process& process, unsigned bits) {
                          return change_bits(process, Register::fpsr, bits & exception_bits, 0);
                      }),
         }}};
}

} // namespace abide::darwin
