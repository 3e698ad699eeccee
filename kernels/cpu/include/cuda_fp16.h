// __half and __half2.
#pragma once

namespace grd_cpu
{

struct half_format {
    static float widen(unsigned short bits)
    {
        return __builtin_bit_cast(_Float16, bits);
    }

    static unsigned short narrow(float value)
    {
        return __builtin_bit_cast(unsigned short, static_cast<_Float16>(value));
    }
};

} // namespace grd_cpu

#define GRD_FORMAT grd_cpu::half_format
#define GRD_ONE __half
#define GRD_TWO __half2
#define GRD_NAME(before, after) before##half##after
#define GRD_NAMES(before, between, after) before##half##between##half##after
#define GRD_PAIR_OF_TWO __halves2half2
#include "../narrow_float.cuh"

typedef __half half, __nv_half, nv_half;
typedef __half2 half2, __nv_half2, nv_half2;
