// Alpha and beta of `c = alpha * x + beta * c`, as a kernel's parameter. C and CUDA both include
// this.
#pragma once

#include <stdint.h>

// Each is at its address, or if that is 0 it is the number.
struct kernel_factors {
    uint64_t addresses[2];
    unsigned char numbers[2][16];
};
