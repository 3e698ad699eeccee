// A 16-bit floating-point type GRD_ONE, its pair GRD_TWO, and their functions. It is included once
// for half and once for bfloat16, with macros that spell the names. Arithmetic is done in float,
// which has enough bits that rounding its result again gives the nearest value.

#ifndef GRD_NARROW_FLOAT_SHARED
#define GRD_NARROW_FLOAT_SHARED

namespace grd_cpu
{

template <class Format, rounding_mode Mode, class From> inline unsigned short narrow_bits(From from)
{
    auto exact = +from;
    float close = exact;
    if constexpr (!is_same<From, float>) {
        // An inexact float is made odd, so that the second rounding never sees a false tie.
        close = to_float<toward_zero, float>(exact);
        close =
            __uint_as_float(__float_as_uint(close) | (close != static_cast<long double>(exact)));
    }
    unsigned short bits = Format::narrow(close);
    float nearest = Format::widen(bits);
    int step = rounding_step(Mode, nearest, close - nearest);
    return bits + (bits >> 15 ? -step : step);
}

} // namespace grd_cpu

// clang-format off
#define GRD_PASTE_NOW(a, b) a##b
#define GRD_PASTE(a, b) GRD_PASTE_NOW(a, b)

// Each of these defines a function for one value, and its twin that works on both of a pair.
#define GRD_NARROW_1(one, two, ...) \
    inline GRD_ONE one(GRD_ONE grd_a) { float a = grd_a; return __VA_ARGS__; } \
    inline GRD_TWO two(GRD_TWO a) { return {one(a.x), one(a.y)}; }
#define GRD_NARROW_2(one, two, ...) \
    inline GRD_ONE one(GRD_ONE grd_a, GRD_ONE grd_b) \
    { float a = grd_a, b = grd_b; return __VA_ARGS__; } \
    inline GRD_TWO two(GRD_TWO a, GRD_TWO b) { return {one(a.x, b.x), one(a.y, b.y)}; }
#define GRD_NARROW_3(one, two, ...) \
    inline GRD_ONE one(GRD_ONE a, GRD_ONE b, GRD_ONE c) \
    { double fused = double(float(a)) * float(b) + float(c); return __VA_ARGS__; } \
    inline GRD_TWO two(GRD_TWO a, GRD_TWO b, GRD_TWO c) \
    { return {one(a.x, b.x, c.x), one(a.y, b.y, c.y)}; }

#define GRD_NARROW_MATH(name) GRD_NARROW_1(h##name, h2##name, name##f(a))
#define GRD_NARROW_OPERATOR(sign) \
    GRD_NARROW_2(operator sign, operator sign, a sign b) \
    inline GRD_ONE &operator sign##=(GRD_ONE &a, GRD_ONE b) { return a = a sign b; } \
    inline GRD_TWO &operator sign##=(GRD_TWO &a, GRD_TWO b) { return a = a sign b; }
#define GRD_NARROW_ARITHMETIC(name, sign) \
    GRD_NARROW_OPERATOR(sign) \
    GRD_NARROW_2(__h##name, __h##name##2, a sign b) \
    GRD_NARROW_2(__h##name##_rn, __h##name##2_rn, a sign b) \
    GRD_NARROW_2(__h##name##_sat, __h##name##2_sat, __saturatef(a sign b))
#define GRD_NARROW_TEST(name, ...) \
    inline bool __h##name(GRD_ONE grd_a, GRD_ONE grd_b) \
    { float a = grd_a, b = grd_b; return __VA_ARGS__; } \
    inline GRD_TWO __h##name##2(GRD_TWO a, GRD_TWO b) \
    { return {float(__h##name(a.x, b.x)), float(__h##name(a.y, b.y))}; } \
    inline unsigned __h##name##2_mask(GRD_TWO a, GRD_TWO b) \
    { return 0xffffU * __h##name(a.x, b.x) | 0xffff0000U * __h##name(a.y, b.y); } \
    inline bool __hb##name##2(GRD_TWO a, GRD_TWO b) \
    { return __h##name(a.x, b.x) && __h##name(a.y, b.y); }
// The plain form is false if either side is NaN, and the one with a `u` true.
#define GRD_NARROW_COMPARISON(name, sign, for_operator) \
    GRD_NARROW_TEST(name, a sign b && !__builtin_isunordered(a, b)) \
    GRD_NARROW_TEST(name##u, a sign b || __builtin_isunordered(a, b)) \
    inline bool operator sign(GRD_ONE a, GRD_ONE b) { return __h##for_operator(a, b); } \
    inline bool operator sign(GRD_TWO a, GRD_TWO b) { return __hb##for_operator##2(a, b); }

#define GRD_NARROW_FROM(name, T) \
    GRD_ROUNDED(GRD_ONE, name, (T x), \
                GRD_PASTE(GRD_ONE, _raw){grd_cpu::narrow_bits<GRD_FORMAT, mode>(x)})
#define GRD_NARROW_INTEGER(name, T) \
    GRD_NARROW_FROM(GRD_NAME(__##name##2, ), T) \
    GRD_ROUNDED(T, GRD_NAME(__, 2##name), (GRD_ONE x), grd_cpu::to_integer<mode, T>(float(x)))

#endif

struct GRD_PASTE(GRD_ONE, _raw) { unsigned short x; };

struct GRD_ONE {
    unsigned short grd_bits;

    GRD_ONE() = default;
    constexpr GRD_ONE(GRD_PASTE(GRD_ONE, _raw) raw) : grd_bits(raw.x) {}
    template <class GrdType, class = grd_cpu::only_if<!grd_cpu::is_class<GrdType>, void>,
              class = decltype(GrdType() * 1.0)>
    GRD_ONE(GrdType x) : grd_bits(grd_cpu::narrow_bits<GRD_FORMAT, grd_cpu::nearest>(x)) {}
    operator float() const { return GRD_FORMAT::widen(grd_bits); }
    explicit operator GRD_PASTE(GRD_ONE, _raw)() const { return {grd_bits}; }
};

struct alignas(4) GRD_TWO {
    GRD_ONE x, y;

    GRD_TWO() = default;
    constexpr GRD_TWO(GRD_ONE x, GRD_ONE y) : x(x), y(y) {}
};

GRD_NARROW_ARITHMETIC(add, +) GRD_NARROW_ARITHMETIC(sub, -) GRD_NARROW_ARITHMETIC(mul, *)
GRD_NARROW_OPERATOR(/)
GRD_NARROW_2(__hdiv, __h2div, a / b)
GRD_NARROW_2(__hmin, __hmin2, fminf(a, b))
GRD_NARROW_2(__hmax, __hmax2, fmaxf(a, b))
GRD_NARROW_2(__hmin_nan, __hmin2_nan, a < b || a != a ? a : b)
GRD_NARROW_2(__hmax_nan, __hmax2_nan, a > b || a != a ? a : b)
GRD_NARROW_3(__hfma, __hfma2, fused)
GRD_NARROW_3(__hfma_sat, __hfma2_sat, fmin(fmax(fused, 0.0), 1.0))
GRD_NARROW_3(__hfma_relu, __hfma2_relu, fused < 0 ? 0 : fused)
GRD_NARROW_1(operator+, operator+, a)
GRD_NARROW_1(operator-, operator-, -a)
GRD_NARROW_1(__hneg, __hneg2, -a)
GRD_NARROW_1(__habs, __habs2, fabsf(a))
GRD_NARROW_1(hrcp, h2rcp, 1 / a)
GRD_NARROW_MATH(ceil) GRD_NARROW_MATH(cos) GRD_NARROW_MATH(exp) GRD_NARROW_MATH(exp10)
GRD_NARROW_MATH(exp2) GRD_NARROW_MATH(floor) GRD_NARROW_MATH(log) GRD_NARROW_MATH(log10)
GRD_NARROW_MATH(log2) GRD_NARROW_MATH(rint) GRD_NARROW_MATH(rsqrt) GRD_NARROW_MATH(sin)
GRD_NARROW_MATH(sqrt) GRD_NARROW_MATH(tanh) GRD_NARROW_MATH(trunc)
GRD_NARROW_COMPARISON(eq, ==, eq) GRD_NARROW_COMPARISON(ne, !=, neu)
GRD_NARROW_COMPARISON(lt, <, lt) GRD_NARROW_COMPARISON(le, <=, le)
GRD_NARROW_COMPARISON(gt, >, gt) GRD_NARROW_COMPARISON(ge, >=, ge)
inline bool __hisnan(GRD_ONE a) { return isnan(float(a)); }
inline int __hisinf(GRD_ONE a) { return __builtin_isinf_sign(float(a)); }

GRD_NARROW_FROM(GRD_NAME(__float2, ), float)
GRD_NARROW_INTEGER(short, short) GRD_NARROW_INTEGER(ushort, unsigned short)
GRD_NARROW_INTEGER(int, int) GRD_NARROW_INTEGER(uint, unsigned)
GRD_NARROW_INTEGER(ll, long long) GRD_NARROW_INTEGER(ull, unsigned long long)
inline GRD_ONE GRD_NAME(__float2, )(float x) { return x; }
inline GRD_ONE GRD_NAME(__double2, )(double x) { return x; }
inline float GRD_NAME(__, 2float)(GRD_ONE x) { return x; }
GRD_REINTERPRET(short, GRD_NAME(__, _as_short), GRD_ONE)
GRD_REINTERPRET(unsigned short, GRD_NAME(__, _as_ushort), GRD_ONE)
GRD_REINTERPRET(GRD_ONE, GRD_NAME(__short_as_, ), short)
GRD_REINTERPRET(GRD_ONE, GRD_NAME(__ushort_as_, ), unsigned short)

inline GRD_TWO GRD_NAME(make_, 2)(GRD_ONE x, GRD_ONE y) { return {x, y}; }
inline GRD_TWO GRD_PAIR_OF_TWO(GRD_ONE x, GRD_ONE y) { return {x, y}; }
inline GRD_TWO GRD_NAMES(__, 2, 2)(GRD_ONE x) { return {x, x}; }
inline GRD_TWO GRD_NAME(__float2, 2_rn)(float x) { return {x, x}; }
inline GRD_TWO GRD_NAME(__floats2, 2_rn)(float x, float y) { return {x, y}; }
inline GRD_TWO GRD_NAME(__float22, 2_rn)(float2 a) { return {a.x, a.y}; }
inline float2 GRD_NAME(__, 22float2)(GRD_TWO a) { return {a.x, a.y}; }
inline float __low2float(GRD_TWO a) { return a.x; }
inline float __high2float(GRD_TWO a) { return a.y; }
inline GRD_ONE GRD_NAME(__low2, )(GRD_TWO a) { return a.x; }
inline GRD_ONE GRD_NAME(__high2, )(GRD_TWO a) { return a.y; }
inline GRD_TWO GRD_NAME(__low2, 2)(GRD_TWO a) { return {a.x, a.x}; }
inline GRD_TWO GRD_NAME(__high2, 2)(GRD_TWO a) { return {a.y, a.y}; }
inline GRD_TWO GRD_NAME(__lows2, 2)(GRD_TWO a, GRD_TWO b) { return {a.x, b.x}; }
inline GRD_TWO GRD_NAME(__highs2, 2)(GRD_TWO a, GRD_TWO b) { return {a.y, b.y}; }
inline GRD_TWO __lowhigh2highlow(GRD_TWO a) { return {a.y, a.x}; }
// clang-format on

#undef GRD_FORMAT
#undef GRD_ONE
#undef GRD_TWO
#undef GRD_NAME
#undef GRD_NAMES
#undef GRD_PAIR_OF_TWO
