// The math library. The standard functions are the host's, declared here because <cmath> takes
// longer to read than a kernel takes to compile. CUDA's additions are built on them.
#pragma once

#define INFINITY __builtin_inff()
#define NAN __builtin_nanf("")
#define HUGE_VAL __builtin_inf()
#define HUGE_VALF __builtin_inff()

namespace grd_cpu
{

// With this the float overload takes only floats, and integers go to the double one.
template <class T, class Result = float> using if_float = only_if<is_same<T, float>, Result>;

constexpr double pi = 3.14159265358979323846;

} // namespace grd_cpu

// clang-format off
#define GRD_EXPORT(name) namespace std { using ::name, ::name##f; }
// `parameters` and `arguments` are what follows the first of each, with T for the float type.
#define GRD_LIBM(result, name, parameters, arguments) \
    namespace grd_cpu { template <class T> using name##_type = result(T GRD_REST parameters); } \
    extern "C" grd_cpu::name##_type<double> name; \
    extern "C" grd_cpu::name##_type<float> name##f; \
    template <class T> inline grd_cpu::if_float<T, result> name(T x GRD_REST parameters) \
    { return name##f(x GRD_REST arguments); } \
    GRD_EXPORT(name)
#define GRD_REST(...) __VA_ARGS__
#define GRD_UNARY(name) GRD_LIBM(T, name, (), ())
#define GRD_BINARY(name) GRD_LIBM(T, name, (, T y), (, y))

GRD_UNARY(acos) GRD_UNARY(acosh) GRD_UNARY(asin) GRD_UNARY(asinh) GRD_UNARY(atan) GRD_UNARY(atanh)
GRD_UNARY(cbrt) GRD_UNARY(ceil) GRD_UNARY(cos) GRD_UNARY(cosh) GRD_UNARY(erf) GRD_UNARY(erfc)
GRD_UNARY(exp) GRD_UNARY(exp10) GRD_UNARY(exp2) GRD_UNARY(expm1) GRD_UNARY(fabs) GRD_UNARY(floor)
GRD_UNARY(j0) GRD_UNARY(j1) GRD_UNARY(lgamma) GRD_UNARY(log) GRD_UNARY(log10) GRD_UNARY(log1p)
GRD_UNARY(log2) GRD_UNARY(logb) GRD_UNARY(nearbyint) GRD_UNARY(rint) GRD_UNARY(round) GRD_UNARY(sin)
GRD_UNARY(sinh) GRD_UNARY(sqrt) GRD_UNARY(tan) GRD_UNARY(tanh) GRD_UNARY(tgamma) GRD_UNARY(trunc)
GRD_UNARY(y0) GRD_UNARY(y1)
GRD_BINARY(atan2) GRD_BINARY(copysign) GRD_BINARY(fdim) GRD_BINARY(fmod) GRD_BINARY(hypot)
GRD_BINARY(nextafter) GRD_BINARY(pow) GRD_BINARY(remainder)
GRD_LIBM(T, fma, (, T y, T z), (, y, z))
GRD_LIBM(T, frexp, (, int *exponent), (, exponent))
GRD_LIBM(T, ldexp, (, int exponent), (, exponent))
GRD_LIBM(T, scalbn, (, int exponent), (, exponent))
GRD_LIBM(T, scalbln, (, long exponent), (, exponent))
GRD_LIBM(T, modf, (, T *whole), (, whole))
GRD_LIBM(T, remquo, (, T y, int *quotient), (, y, quotient))
GRD_LIBM(void, sincos, (, T *sine, T *cosine), (, sine, cosine))
GRD_LIBM(int, ilogb, (), ())
GRD_LIBM(long, lrint, (), ())
GRD_LIBM(long, lround, (), ())
GRD_LIBM(long long, llrint, (), ())
GRD_LIBM(long long, llround, (), ())

extern "C" {
double jn(int order, double x), yn(int order, double x), nan(const char *tag);
float jnf(int order, float x), ynf(int order, float x), nanf(const char *tag);
}

// The host's versions of these two are calls, where a comparison will do. A NaN loses.
#define GRD_EXTREME(name, wins) \
    inline double name(double a, double b) { return a wins b || b != b ? a : b; } \
    inline float name##f(float a, float b) { return a wins b || b != b ? a : b; } \
    template <class T> inline grd_cpu::if_float<T> name(T a, T b) { return name##f(a, b); } \
    GRD_EXPORT(name)
GRD_EXTREME(fmin, <)
GRD_EXTREME(fmax, >)

// Any two numbers, in their common type.
#define GRD_ANY_EXTREME(name, wins) \
    template <class A, class B, class = decltype(A() * 1.0 + B())> \
    constexpr auto name(A a, B b) \
        -> grd_cpu::only_if<!grd_cpu::is_class<A> && !grd_cpu::is_class<B>, decltype(a + b)> \
    { decltype(a + b) x = a, y = b; return x wins y || y != y ? x : y; } \
    constexpr unsigned u##name(unsigned a, unsigned b) { return a wins b ? a : b; } \
    constexpr long long ll##name(long long a, long long b) { return a wins b ? a : b; } \
    constexpr unsigned long long ull##name(unsigned long long a, unsigned long long b) \
    { return a wins b ? a : b; }
GRD_ANY_EXTREME(min, <)
GRD_ANY_EXTREME(max, >)

inline int abs(int x) { return __builtin_abs(x); }
inline long abs(long x) { return __builtin_labs(x); }
inline long long abs(long long x) { return __builtin_llabs(x); }
inline float abs(float x) { return __builtin_fabsf(x); }
inline double abs(double x) { return __builtin_fabs(x); }
inline long labs(long x) { return abs(x); }
inline long long llabs(long long x) { return abs(x); }
template <class T, class I>
inline grd_cpu::only_if<grd_cpu::is_same<I, int>, grd_cpu::if_float<T>> pow(T x, I y)
{ return powf(x, y); }
inline float fdividef(float x, float y) { return x / y; }

#define GRD_CLASSIFY(name) \
    template <class T> inline bool name(T x) { return __builtin_##name(x * 1.0f); } \
    namespace std { using ::name; }
GRD_CLASSIFY(isfinite) GRD_CLASSIFY(isinf) GRD_CLASSIFY(isnan) GRD_CLASSIFY(signbit)
namespace std { using ::abs, ::pow; }
// clang-format on

namespace grd_cpu
{

// sin(pi * x + quarter_turns * pi / 2), reduced first so that whole and half x are exact.
inline double sine_of_half_turns(double x, int quarter_turns)
{
    double within_turn = remainder(x, 2.0);
    double nearest = rint(2 * within_turn);
    double angle = (within_turn - nearest / 2) * pi;
    int quadrant = int(nearest) + quarter_turns;
    double value = quadrant & 1 ? cos(angle) : sin(angle);
    return quadrant & 2 ? -value : value;
}

// Newton's method on log(erfc(x)), which is concave, so that it converges from the right.
inline double inverse_erfc(double y)
{
    if (!(y > 0 && y < 2)) {
        return y == 0 ? INFINITY : y == 2 ? -INFINITY : NAN;
    }
    double tail = y > 1 ? 2 - y : y;
    double x = sqrt(-log(tail));
    for (int step = 0; step < 8; step++) {
        x += log(erfc(x) / tail) * erfc(x) * sqrt(pi) / 2 / exp(-x * x);
    }
    return y > 1 ? -x : x;
}

// One more step, on erf itself, restores what 1 - y rounded away near zero.
inline double inverse_erf(double y)
{
    double x = copysign(inverse_erfc(1 - fabs(y)), y);
    return fabs(y) < 0.5 ? x - (erf(x) - y) * sqrt(pi) / 2 * exp(x * x) : x;
}

// exp(x * x) * erfc(x), by a continued fraction where that product would lose its digits.
inline double scaled_erfc(double x)
{
    if (x < 5) {
        return exp(x * x) * erfc(x);
    }
    double denominator = x;
    for (int term = 24; term > 0; term--) {
        denominator = x + term / 2.0 / denominator;
    }
    return 1 / (sqrt(pi) * denominator);
}

} // namespace grd_cpu

// clang-format off
#define GRD_DERIVED(name, ...) \
    inline double name(double x) { return __VA_ARGS__; } \
    inline float name##f(float x) { return __VA_ARGS__; } \
    template <class T> inline grd_cpu::if_float<T> name(T x) { return name##f(x); }
GRD_DERIVED(rsqrt, 1 / sqrt(x))
GRD_DERIVED(rcbrt, 1 / cbrt(x))
GRD_DERIVED(sinpi, grd_cpu::sine_of_half_turns(x, 0))
GRD_DERIVED(cospi, grd_cpu::sine_of_half_turns(x, 1))
GRD_DERIVED(erfinv, grd_cpu::inverse_erf(x))
GRD_DERIVED(erfcinv, grd_cpu::inverse_erfc(x))
GRD_DERIVED(erfcx, grd_cpu::scaled_erfc(x))
GRD_DERIVED(normcdf, erfc(-x / sqrt(2.0)) / 2)
GRD_DERIVED(normcdfinv, -sqrt(2.0) * grd_cpu::inverse_erfc(2.0 * x))

#define GRD_DERIVED_FOR(T, f) \
    inline void sincospi##f(T x, T *sine, T *cosine) { *sine = sinpi(x), *cosine = cospi(x); } \
    inline T rhypot##f(T x, T y) { return 1 / hypot(x, y); } \
    inline T norm3d##f(T x, T y, T z) { return hypot(hypot(x, y), z); } \
    inline T norm4d##f(T x, T y, T z, T w) { return hypot(hypot(x, y), hypot(z, w)); } \
    inline T rnorm3d##f(T x, T y, T z) { return 1 / norm3d##f(x, y, z); } \
    inline T rnorm4d##f(T x, T y, T z, T w) { return 1 / norm4d##f(x, y, z, w); }
GRD_DERIVED_FOR(double, )
GRD_DERIVED_FOR(float, f)
// clang-format on
