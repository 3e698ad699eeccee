// The functions of <grd/mixed.cuh>. A GPU's unit for special functions takes one value at a time,
// at an eighth of the rate of arithmetic. So those for half2, all but exp2(), use only arithmetic
// and bit operations, and give the same bits on every device. Their constants are halves, found by
// a search for the least error after rounding.
#pragma once

#ifndef GRD_MIXED
#error "include <grd/mixed.cuh> instead"
#endif

namespace grd
{
namespace detail
{

// From 1024 to 2048 halves are whole numbers. A sum in that range is thus rounded to one, which its
// low bits then hold.
constexpr float LEAST_WHOLE = 1024;
constexpr float EXPONENT_BIAS = 15;

// `x - count * (high + low)`, where `high` is the half that is nearest to the sum.
GRD_MIXED half2 reduced(half2 x, half2 count, float high, float low)
{
    return grd::fma(count, -low, grd::fma(count, -high, x));
}

// An angle as a multiple of pi and a rest of at most half that.
struct angle {
    half2 rest;
    unsigned odd_signs;

    GRD_MIXED explicit angle(half2 x)
    {
        half2 whole = grd::fma(x, 0.31830989f, 1.5f * LEAST_WHOLE);
        rest = reduced(x, whole - 1.5f * LEAST_WHOLE, 3.140625f, 0.00096765359f);
        odd_signs = bits_of(whole) << 15 & twice(0x8000);
    }

    // `1 + a rest^2 + b rest^4`, negated for an odd multiple.
    GRD_MIXED half2 series(float a, float b) const
    {
        half2 square = rest * rest;
        return from_bits(bits_of(grd::fma(grd::fma(square, b, a), square, 1)) ^ odd_signs);
    }
};

} // namespace detail

GRD_MIXED half2 exp(half2 x)
{
    using namespace detail;
    // At these ends the power of two is 0 and infinity.
    x = __hmin2_nan(__hmax2_nan(x, pair(-10.5f)), pair(11));
    half2 whole = grd::fma(x, 1.442695f, LEAST_WHOLE + EXPONENT_BIAS);
    half2 rest = reduced(x, whole - (LEAST_WHOLE + EXPONENT_BIAS), 0.693359375f, -0.00021219444f);
    half2 power = from_bits((bits_of(whole) & twice(0x1f)) << 10);
    return grd::fma(grd::fma(rest, 0.50048828f, 1.0146484f), rest, 1) * power;
}

// 2^-x for x >= 0, as in Gaussian weights. Its error is absolute, which halves the cost of exp().
GRD_MIXED half2 falloff(half2 x)
{
    using namespace detail;
    half2 ramp = __hfma2_relu(x, pair(-0.12152100f), pair(1));
    half2 root = ramp * grd::fma(grd::fma(ramp, 1.5039063f, -1.2236328f), ramp, 0.71972656f);
    return root * root;
}

// This leaves the arithmetic to other work, and so suits a kernel that has much of that.
GRD_MIXED half2 exp2(half2 x)
{
#ifdef GRD_CPU_DEVICE
    return h2exp2(x);
#else
    unsigned bits;
    asm("ex2.approx.f16x2 %0, %1;" : "=r"(bits) : "r"(detail::bits_of(x)));
    return detail::from_bits(bits);
#endif
}

GRD_MIXED half2 log(half2 x)
{
    using namespace detail;
    // x is a power of two times a number between the square roots of 1/2 and 2.
    constexpr unsigned ONE_BITS = 0x3c00, ROOT_HALF_BITS = 0x39a8, WHOLE_BITS = 0x6400;
    unsigned bits = (bits_of(x) & twice(0x7fff)) + twice(ONE_BITS - ROOT_HALF_BITS);
    half2 whole = from_bits((bits >> 10 & twice(0x1f)) | twice(WHOLE_BITS));
    half2 rest = from_bits((bits & twice(0x3ff)) + twice(ROOT_HALF_BITS)) - 1;
    half2 slope = grd::fma(grd::fma(rest, 0.3125f, -0.52050781f), rest, 1.0009766f);
    // The product by 0 passes on NaN and infinity, which the bits alone would lose.
    half2 exponent = grd::fma(x, 0, whole - (LEAST_WHOLE + EXPONENT_BIAS));
    return grd::fma(exponent, 0.693359375f, rest * slope);
}

// A float's bits are roughly its logarithm, which gives these two a guess for one step of Newton's.

GRD_MIXED half2 rcp(half2 x)
{
    using namespace detail;
    half2 guess = from_bits(twice(0x7792) - bits_of(x));
    return guess * grd::fma(-x, guess, 2.0019531f);
}

GRD_MIXED half2 rsqrt(half2 x)
{
    using namespace detail;
    // The guess is small by the cube root of 2, which saves the step its factor of 1/2.
    half2 guess = from_bits(twice(0x1859 + 1) + ((~bits_of(x) & twice(0x7ffe)) >> 1));
    return guess * grd::fma(-(x * guess), guess, 1.890625f);
}

GRD_MIXED half2 sin(half2 x)
{
    detail::angle angle(x);
    return angle.rest * angle.series(-0.16589355f, 0.0075378418f);
}

GRD_MIXED half2 cos(half2 x)
{
    return detail::angle(x).series(-0.49609375f, 0.036865234f);
}

// For the float path: CUDA's own, as quick as the module's options make them.
// clang-format off
GRD_MIXED float exp(float x) { return expf(x); }
GRD_MIXED float exp2(float x) { return exp2f(x); }
GRD_MIXED float falloff(float x) { return exp2f(-x); }
GRD_MIXED float log(float x) { return logf(x); }
GRD_MIXED float rcp(float x) { return 1 / x; }
GRD_MIXED float rsqrt(float x) { return rsqrtf(x); }
GRD_MIXED float sin(float x) { return sinf(x); }
GRD_MIXED float cos(float x) { return cosf(x); }
// clang-format on

} // namespace grd
