// <math.h> and <cmath> for NVRTC, which has the functions built in but not the constants.
#pragma once

#ifndef INFINITY
#define INFINITY (__builtin_bit_cast(float, 0x7f800000))
#endif
#ifndef NAN
#define NAN (__builtin_bit_cast(float, 0x7fc00000))
#endif
#ifndef HUGE_VAL
#define HUGE_VAL ((double)INFINITY)
#define HUGE_VALF INFINITY
#endif

#ifndef M_PI
#define M_PI 3.141592653589793
#endif
#define M_PI_2 1.5707963267948966
#define M_PI_4 0.7853981633974483
#define M_1_PI 0.3183098861837907
#define M_2_PI 0.6366197723675814
#define M_2_SQRTPI 1.1283791670955126
#define M_E 2.718281828459045
#define M_LOG2E 1.4426950408889634
#define M_LOG10E 0.4342944819032518
#define M_LN2 0.6931471805599453
#define M_LN10 2.302585092994046
#define M_SQRT2 1.4142135623730951
#define M_SQRT1_2 0.7071067811865476

// Standard C++ computes in double where an argument is an integer or two differ in type. NVRTC's
// own overloads leave such calls ambiguous.
#define GRD_FROM_INTEGER(function, type)              \
    inline __device__ double function(type grd_value) \
    {                                                 \
        return function((double)grd_value);           \
    }
#define GRD_FROM_INTEGERS(function)            \
    GRD_FROM_INTEGER(function, int);           \
    GRD_FROM_INTEGER(function, unsigned);      \
    GRD_FROM_INTEGER(function, long);          \
    GRD_FROM_INTEGER(function, unsigned long); \
    GRD_FROM_INTEGER(function, long long);     \
    GRD_FROM_INTEGER(function, unsigned long long)
#define GRD_FROM_MIXED(function)                                   \
    template <class GrdLeft, class GrdRight>                       \
    __device__ auto function(GrdLeft grd_left, GrdRight grd_right) \
        ->decltype((double)grd_left + (double)grd_right)           \
    {                                                              \
        return function((double)grd_left, (double)grd_right);      \
    }

GRD_FROM_INTEGERS(ceil)
GRD_FROM_INTEGERS(cos)
GRD_FROM_INTEGERS(exp)
GRD_FROM_INTEGERS(fabs)
GRD_FROM_INTEGERS(floor)
GRD_FROM_INTEGERS(log)
GRD_FROM_INTEGERS(log10)
GRD_FROM_INTEGERS(log2)
GRD_FROM_INTEGERS(sin)
GRD_FROM_INTEGERS(sqrt)
GRD_FROM_MIXED(atan2)
GRD_FROM_MIXED(fmax)
GRD_FROM_MIXED(fmin)
GRD_FROM_MIXED(fmod)
GRD_FROM_MIXED(pow)

#undef GRD_FROM_MIXED
#undef GRD_FROM_INTEGERS
#undef GRD_FROM_INTEGER

namespace std
{
using ::abs, ::fabs, ::fdim, ::fma, ::fmax, ::fmin, ::fmod, ::remainder, ::remquo;
using ::acos, ::asin, ::atan, ::atan2, ::cos, ::sin, ::tan;
using ::acosh, ::asinh, ::atanh, ::cosh, ::sinh, ::tanh;
using ::cbrt, ::hypot, ::pow, ::sqrt, ::erf, ::erfc, ::lgamma, ::tgamma;
using ::ceil, ::floor, ::llrint, ::llround, ::lrint, ::lround, ::nearbyint, ::rint, ::round,
    ::trunc;
using ::copysign, ::frexp, ::ilogb, ::ldexp, ::logb, ::modf, ::nextafter, ::scalbn;
using ::exp, ::exp2, ::expm1, ::log, ::log10, ::log1p, ::log2;
using ::isfinite, ::isinf, ::isnan, ::signbit;
} // namespace std
