// CUDA's intrinsics: fast math, arithmetic with a chosen rounding, conversions, bits, and loads.
#pragma once

namespace grd_cpu
{

// In the order of the suffixes _rn, _rz, _ru and _rd.
enum rounding_mode {
    nearest,
    toward_zero,
    upward,
    downward
};

// Given a value rounded to nearest and the sign of what that left out, which neighbour the mode
// wants instead: 1 for the one above, -1 for the one below, or 0.
template <class Error> constexpr int rounding_step(rounding_mode mode, double value, Error error)
{
    bool is_up = mode == upward || (mode == toward_zero && value < 0);
    bool is_down = mode == downward || (mode == toward_zero && value > 0);
    return (is_up && error > 0) - (is_down && error < 0);
}

template <rounding_mode Mode, class T, class Error> inline T round_by(T value, Error error)
{
    int step = rounding_step(Mode, value, error);
    return step ? nextafter(value, T(step) * T(INFINITY)) : value;
}

// Hides where a value came from, so that the compiler cannot fuse two roundings into one.
template <class T> inline T rounded(T value)
{
    __asm__("" : "+r"(value));
    return value;
}

// Wide enough that the products below are exact and never out of range.
template <class T> struct wider : identity<double> {
};
template <> struct wider<double> {
    typedef float type __attribute__((mode(TF)));
};
template <class T> using wide = typename wider<T>::type;

template <rounding_mode Mode, class T> inline T add(T a, T b)
{
    T sum = rounded(a) + rounded(b);
    bool is_a_larger = fabs(a) > fabs(b);
    return round_by<Mode>(sum, (wide<T>(is_a_larger ? a : b) - sum) + (is_a_larger ? b : a));
}

template <rounding_mode Mode, class T> inline T multiply(T a, T b)
{
    T product = rounded(a * b);
    return round_by<Mode>(product, wide<T>(a) * b - product);
}

template <rounding_mode Mode, class T> inline T divide(T a, T b)
{
    T quotient = a / b;
    return round_by<Mode>(quotient, (a - wide<T>(quotient) * b) / b);
}

template <rounding_mode Mode, class T> inline T square_root(T x)
{
    T root = sqrt(x);
    return round_by<Mode>(root, x - wide<T>(root) * root);
}

template <rounding_mode Mode, class T> inline T multiply_add(T a, T b, T c)
{
    T result = fma(a, b, c);
    wide<T> product = wide<T>(a) * b;
    // The larger term is subtracted from first, which is exact.
    bool is_product_larger = product * product > wide<T>(c) * c;
    return round_by<Mode>(result, is_product_larger ? (product - result) + c
                                                    : (wide<T>(c) - result) + product);
}

template <rounding_mode Mode, class To, class From> inline To to_float(From x)
{
    return round_by<Mode>(To(x), static_cast<long double>(x) - To(x));
}

// Saturates, as a GPU does. NaN gives 0, except that from a double or to 64 bits it gives the
// top bit alone.
template <rounding_mode Mode, class To, class From> inline To to_integer(From x)
{
    constexpr To top_bit = To(1ULL << (8 * sizeof(To) - 1));
    constexpr To lowest = top_bit < 0 ? top_bit : 0;
    constexpr To highest = To(~lowest);
    if (x != x) {
        return sizeof(To) == 8 || sizeof(From) == 8 ? top_bit : 0;
    }
    From whole = Mode == nearest  ? rint(x)
                 : Mode == upward ? ceil(x)
                                  : (Mode == downward ? floor(x) : trunc(x));
    return whole <= From(lowest) ? lowest : whole >= From(highest) ? highest : To(whole);
}

} // namespace grd_cpu

// clang-format off
// Defines a function under each of the four suffixes. Its expression sees the rounding as `mode`.
#define GRD_ROUNDED_AS(suffix, rounding, result, name, parameters, ...) \
    template <grd_cpu::rounding_mode mode = grd_cpu::rounding> \
    inline result name##suffix parameters { return __VA_ARGS__; }
#define GRD_ROUNDED(...) \
    GRD_ROUNDED_AS(_rn, nearest, __VA_ARGS__) GRD_ROUNDED_AS(_rz, toward_zero, __VA_ARGS__) \
    GRD_ROUNDED_AS(_ru, upward, __VA_ARGS__) GRD_ROUNDED_AS(_rd, downward, __VA_ARGS__)

#define GRD_ARITHMETIC(T, prefix, fused) \
    GRD_ROUNDED(T, prefix##add, (T a, T b), grd_cpu::add<mode>(a, b)) \
    GRD_ROUNDED(T, prefix##sub, (T a, T b), grd_cpu::add<mode>(a, -b)) \
    GRD_ROUNDED(T, prefix##mul, (T a, T b), grd_cpu::multiply<mode>(a, b)) \
    GRD_ROUNDED(T, prefix##div, (T a, T b), grd_cpu::divide<mode>(a, b)) \
    GRD_ROUNDED(T, prefix##rcp, (T x), grd_cpu::divide<mode>(T(1), x)) \
    GRD_ROUNDED(T, prefix##sqrt, (T x), grd_cpu::square_root<mode>(x)) \
    GRD_ROUNDED(T, fused, (T a, T b, T c), grd_cpu::multiply_add<mode>(a, b, c))
GRD_ARITHMETIC(float, __f, __fmaf)
GRD_ARITHMETIC(double, __d, __fma)

#define GRD_CONVERT(T, I, name) \
    GRD_ROUNDED(I, __##T##2##name, (T x), grd_cpu::to_integer<mode, I>(x)) \
    GRD_ROUNDED(T, __##name##2##T, (I x), grd_cpu::to_float<mode, T>(x))
#define GRD_CONVERT_ALL(T) \
    GRD_CONVERT(T, int, int) GRD_CONVERT(T, unsigned, uint) \
    GRD_CONVERT(T, long long, ll) GRD_CONVERT(T, unsigned long long, ull)
GRD_CONVERT_ALL(float)
GRD_CONVERT_ALL(double)
GRD_ROUNDED(float, __double2float, (double x), grd_cpu::to_float<mode, float>(x))

#define GRD_REINTERPRET(To, name, From) \
    inline To name(From x) { return __builtin_bit_cast(To, x); }
GRD_REINTERPRET(int, __float_as_int, float)
GRD_REINTERPRET(unsigned, __float_as_uint, float)
GRD_REINTERPRET(float, __int_as_float, int)
GRD_REINTERPRET(float, __uint_as_float, unsigned)
GRD_REINTERPRET(long long, __double_as_longlong, double)
GRD_REINTERPRET(double, __longlong_as_double, long long)
inline int __double2hiint(double x) { return __double_as_longlong(x) >> 32; }
inline int __double2loint(double x) { return __double_as_longlong(x); }
inline double __hiloint2double(int high, int low)
{ return __longlong_as_double(1ULL * unsigned(high) << 32 | unsigned(low)); }

// The fast forms are as exact as the others here.
#define GRD_FAST(name) inline float __##name(float x) { return name(x); }
GRD_FAST(cosf) GRD_FAST(exp10f) GRD_FAST(expf) GRD_FAST(log10f) GRD_FAST(log2f) GRD_FAST(logf)
GRD_FAST(sinf) GRD_FAST(tanf) GRD_FAST(tanhf)
inline float __powf(float x, float y) { return powf(x, y); }
inline void __sincosf(float x, float *sine, float *cosine) { sincosf(x, sine, cosine); }
inline float __fdividef(float x, float y) { return x / y; }
inline float __frsqrt_rn(float x) { return rsqrt(double(x)); }
inline float __saturatef(float x) { return x > 0 ? (x < 1 ? x : 1) : 0; }

inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __clz(int x) { return x ? __builtin_clz(x) : 32; }
inline int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __ffsll(long long x) { return __builtin_ffsll(x); }
inline int __mulhi(int a, int b) { return 1LL * a * b >> 32; }
inline unsigned __umulhi(unsigned a, unsigned b) { return 1ULL * a * b >> 32; }
inline long long __mul64hi(long long a, long long b) { return __int128_t(a) * b >> 64; }
inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b)
{ return __uint128_t(a) * b >> 64; }
inline int __mul24(int a, int b) { return 1LL * (a << 8 >> 8) * (b << 8 >> 8); }
inline unsigned __umul24(unsigned a, unsigned b) { return (a & 0xffffff) * (b & 0xffffff); }
inline int __hadd(int a, int b) { return (0LL + a + b) >> 1; }
inline int __rhadd(int a, int b) { return (1LL + a + b) >> 1; }
inline unsigned __uhadd(unsigned a, unsigned b) { return (0ULL + a + b) >> 1; }
inline unsigned __urhadd(unsigned a, unsigned b) { return (1ULL + a + b) >> 1; }
inline unsigned __sad(int a, int b, unsigned sum) { return sum + abs(0LL + a - b); }
inline unsigned __usad(unsigned a, unsigned b, unsigned sum) { return sum + abs(0LL + a - b); }

#define GRD_FUNNEL(name, ...) \
    inline unsigned name(unsigned low, unsigned high, unsigned shift) \
    { return (1ULL * high << 32 | low) __VA_ARGS__; }
GRD_FUNNEL(__funnelshift_l, << shift % 32 >> 32)
GRD_FUNNEL(__funnelshift_lc, << umin(shift, 32) >> 32)
GRD_FUNNEL(__funnelshift_r, >> shift % 32)
GRD_FUNNEL(__funnelshift_rc, >> umin(shift, 32))

// Hints for a GPU's caches. A load that bypasses them is often polling.
#define GRD_LOAD(name, ...) template <class T> inline T name(const T *from) \
    { __VA_ARGS__; return *from; }
#define GRD_STORE(name) template <class T> inline void name(T *to, grd_cpu::same<T> value) \
    { *to = value; }
GRD_LOAD(__ldg) GRD_LOAD(__ldca) GRD_LOAD(__ldcg) GRD_LOAD(__ldcs) GRD_LOAD(__ldlu)
GRD_LOAD(__ldcv, grd_cpu::poll())
GRD_STORE(__stwb) GRD_STORE(__stcg) GRD_STORE(__stcs) GRD_STORE(__stwt)
    // clang-format on

    inline unsigned long long __brevll(unsigned long long x)
{
    x = (x & 0x5555555555555555) << 1 | (x >> 1 & 0x5555555555555555);
    x = (x & 0x3333333333333333) << 2 | (x >> 2 & 0x3333333333333333);
    x = (x & 0x0f0f0f0f0f0f0f0f) << 4 | (x >> 4 & 0x0f0f0f0f0f0f0f0f);
    return __builtin_bswap64(x);
}

inline unsigned __brev(unsigned x)
{
    return __brevll(x) >> 32;
}

inline unsigned __byte_perm(unsigned low, unsigned high, unsigned selector)
{
    unsigned result = 0;
    for (int i = 0; i < 4; i++) {
        result |= ((1ULL * high << 32 | low) >> 8 * (selector >> 4 * i & 7) & 0xff) << 8 * i;
    }
    return result;
}

// Four products of bytes, which are signed if the type is.
template <class T> inline T __dp4a(T a, grd_cpu::same<T> b, grd_cpu::same<T> sum)
{
    for (int shift = 0; shift < 32; shift += 8) {
        sum += (a << shift >> 24) * (b << shift >> 24);
    }
    return sum;
}
