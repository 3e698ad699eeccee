// Applies alpha and beta as BLAS does.
#pragma once

#include "element.cuh"
#include "factors.h"

enum factor {
    ALPHA,
    BETA
};

// A factor of 0 ignores the value, and one of 1 keeps it: multiplying an infinity could make a NaN.
GRD_INLINE accumulator scaled(const kernel_factors &factors, factor which, const accumulator &value)
{
    accumulator by;
    if (factors.addresses[which]) {
        by = *(const accumulator *)factors.addresses[which];
    } else {
        memcpy(&by, factors.numbers[which], sizeof(by));
    }
    return by == accumulator{} ? accumulator{} : by == convert<accumulator>(1) ? value : by * value;
}
