// The parameters of product.cu. C and CUDA both include this.
#pragma once

#include "factors.h"

// Strides are in elements.
struct product_stack {
    uint64_t address;
    uint32_t matrix_stride;
    uint32_t row_stride;
    uint32_t column_stride;
    uint32_t is_conjugated;
};

// `c = alpha * a @ b + beta * c`, where `a` is m by k. No stack has 2^31 elements.
struct product_task {
    struct product_stack a;
    struct product_stack b;
    struct product_stack c;
    uint32_t batch;
    uint32_t m;
    uint32_t n;
    uint32_t k;
    struct kernel_factors factors;
};
