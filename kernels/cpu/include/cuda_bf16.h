// __nv_bfloat16 and __nv_bfloat162. As in the toolkit, the half types come along.
#pragma once

#include <cuda_fp16.h>

namespace grd_cpu
{

// The upper half of a float.
struct bfloat16_format {
    static float widen(unsigned short bits)
    {
        return __uint_as_float(unsigned(bits) << 16);
    }

    static unsigned short narrow(float value)
    {
        unsigned bits = __float_as_uint(value);
        return value != value ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
    }
};

} // namespace grd_cpu

#define GRD_FORMAT grd_cpu::bfloat16_format
#define GRD_ONE __nv_bfloat16
#define GRD_TWO __nv_bfloat162
#define GRD_NAME(before, after) before##bfloat16##after
#define GRD_NAMES(before, between, after) before##bfloat16##between##bfloat16##after
#define GRD_PAIR_OF_TWO __halves2bfloat162
#include "../narrow_float.cuh"

typedef __nv_bfloat16 nv_bfloat16;
typedef __nv_bfloat162 nv_bfloat162;
