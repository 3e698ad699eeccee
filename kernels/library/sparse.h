// The parameters of sparse.cu and sparse_check.cu. C and CUDA both include this.
#pragma once

#include "factors.h"

struct sparse_matrix {
    uint64_t rows;
    uint64_t columns;
    uint64_t entries;
    uint64_t major; // the address of CSR's `indptr`, or of COO's `rows`
    uint64_t indices;
    uint64_t values;
    uint8_t is_coo;
    uint8_t has_wide_indices; // of 64 bits, not 32
};

struct dense_matrix {
    uint64_t address;
    uint64_t rows;
    uint64_t columns;
    uint8_t is_column_major;
};

// For a product, `c = alpha * a @ b + beta * c`. A conversion is between `a` and `c`.
struct sparse_task {
    struct sparse_matrix a;
    struct dense_matrix b;
    struct dense_matrix c;
    uint8_t needs_rising_columns;
    uint8_t team_size; // the threads that share an item, in some kernels: 1 or a warp
    uint64_t finding;
    struct kernel_factors factors;
};

// The kinds of finding, in the order in which they are told.
enum sparse_flaw {
    SPARSE_BAD_FIRST_OFFSET,
    SPARSE_FALLING_OFFSET,
    SPARSE_BAD_LAST_OFFSET,
    SPARSE_BAD_ROW,
    SPARSE_FALLING_ROW,
    SPARSE_BAD_INDEX,
    SPARSE_UNORDERED_INDEX,
};

// A flaw's position is the complement of `flaw << SPARSE_FLAW_SHIFT | place`, so that the greatest
// is the first.
#define SPARSE_FLAW_SHIFT 56
