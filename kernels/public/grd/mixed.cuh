// Mixed precision: a kernel has a float path and a half2 path, and a dial sets the share of its
// blocks that take the second. Most functions here take either type, so one template can be both.
// Names are long, since a module may have macros such as T.
#pragma once

#include <cuda_fp16.h>

#define GRD_MIXED __device__ __forceinline__

// clang-format off
#define GRD_WITH_FLOATS(sign) \
    GRD_MIXED half2 operator sign(half2 a, float b) { return a sign __float2half2_rn(b); } \
    GRD_MIXED half2 operator sign(float a, half2 b) { return __float2half2_rn(a) sign b; } \
    GRD_MIXED half2 &operator sign##=(half2 &a, float b) { return a = a sign b; }
GRD_WITH_FLOATS(+); GRD_WITH_FLOATS(-); GRD_WITH_FLOATS(*); GRD_WITH_FLOATS(/);
#undef GRD_WITH_FLOATS
// clang-format on

namespace grd
{

// The same for all threads of a block. Steps of the golden ratio spread the chosen blocks
// evenly over the grid, and a greater share only adds to them.
GRD_MIXED bool is_approximate(float share)
{
    unsigned block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
    unsigned turn = block * 0x9e3779b9U + 0x80000000U;
    return float(turn >> 8) < share * float(1 << 24);
}

// How many values a float or a half2 holds.
template <class Number> constexpr int lanes = 1;
template <> constexpr int lanes<half2> = 2;
template <> constexpr int lanes<const half2> = 2;

namespace detail
{

GRD_MIXED half2 pair(half2 x)
{
    return x;
}

GRD_MIXED half2 pair(float x)
{
    return __float2half2_rn(x);
}

GRD_MIXED unsigned bits_of(half2 x)
{
    unsigned bits;
    memcpy(&bits, &x, sizeof(bits));
    return bits;
}

GRD_MIXED half2 from_bits(unsigned bits)
{
    half2 x;
    memcpy(static_cast<void *>(&x), &bits, sizeof(x));
    return x;
}

GRD_MIXED constexpr unsigned twice(unsigned bits)
{
    return bits << 16 | bits;
}

// Takes each bit from `set` or from `clear`, as the mask says.
GRD_MIXED half2 blend(unsigned mask, half2 set, half2 clear)
{
#ifdef GRD_CPU_DEVICE
    return from_bits((mask & bits_of(set)) | (~mask & bits_of(clear)));
#else
    // For a constant mask, the compiler would make two instructions of that.
    unsigned bits;
    asm("lop3.b32 %0, %1, %2, %3, 0xca;"
        : "=r"(bits)
        : "r"(mask), "r"(bits_of(set)), "r"(bits_of(clear)));
    return from_bits(bits);
#endif
}

// A type only if one of the arguments is half2.
template <bool HasPair> struct mixed {
};
template <> struct mixed<true> {
    using type = half2;
};
template <class First, class Second, class Third = Second, class Fourth = Second>
using pair_of =
    typename mixed<(lanes<First> + lanes<Second> + lanes<Third> + lanes<Fourth> > 4)>::type;

} // namespace detail

// A float holds only the first.
template <class Number> GRD_MIXED Number pack(float first, float second);

template <> GRD_MIXED float pack<float>(float first, float)
{
    return first;
}

template <> GRD_MIXED half2 pack<half2>(float first, float second)
{
    return __floats2half2_rn(first, second);
}

template <class Number> GRD_MIXED Number splat(float x)
{
    return pack<Number>(x, x);
}

// Reads a float for each lane, `stride` apart.
template <class Number> GRD_MIXED Number load(const float *from, int stride = 1)
{
    return pack<Number>(from[0], from[(lanes<Number> - 1) * stride]);
}

// clang-format off
GRD_MIXED float lane(float x, int) { return x; }
GRD_MIXED float lane(half2 x, int index) { return index ? __high2float(x) : __low2float(x); }
GRD_MIXED float sum(float x) { return x; }
GRD_MIXED float sum(half2 x) { return __low2float(x) + __high2float(x); }
// clang-format on

template <class Number> GRD_MIXED void store(float *to, Number x, int stride = 1)
{
    for (int index = 0; index < lanes<Number>; index++) {
        to[index * stride] = lane(x, index);
    }
}

// Beside a half2, any argument of these may be a float.

template <class First, class Second, class Third>
GRD_MIXED detail::pair_of<First, Second, Third> fma(First a, Second b, Third c)
{
    return __hfma2(detail::pair(a), detail::pair(b), detail::pair(c));
}

template <class First, class Second> GRD_MIXED detail::pair_of<First, Second> min(First a, Second b)
{
    return __hmin2(detail::pair(a), detail::pair(b));
}

template <class First, class Second> GRD_MIXED detail::pair_of<First, Second> max(First a, Second b)
{
    return __hmax2(detail::pair(a), detail::pair(b));
}

template <class First, class Second>
GRD_MIXED detail::pair_of<First, Second> copysign(First size, Second sign)
{
    using namespace detail;
    return blend(twice(0x8000), pair(sign), pair(size));
}

// `a < b ? then : otherwise`, in each lane.
template <class First, class Second, class Then, class Otherwise>
GRD_MIXED detail::pair_of<First, Second, Then, Otherwise> if_less(First a, Second b, Then then,
                                                                  Otherwise otherwise)
{
    using namespace detail;
    return blend(__hlt2_mask(pair(a), pair(b)), pair(then), pair(otherwise));
}

// clang-format off
GRD_MIXED half2 abs(half2 x) { return __habs2(x); }
GRD_MIXED float abs(float x) { return fabsf(x); }
GRD_MIXED float fma(float a, float b, float c) { return fmaf(a, b, c); }
GRD_MIXED float min(float a, float b) { return fminf(a, b); }
GRD_MIXED float max(float a, float b) { return fmaxf(a, b); }
GRD_MIXED float copysign(float size, float sign) { return copysignf(size, sign); }
GRD_MIXED float if_less(float a, float b, float then, float otherwise)
{ return a < b ? then : otherwise; }
// clang-format on

} // namespace grd

#include <grd/mixed_math.cuh>

#undef GRD_MIXED
