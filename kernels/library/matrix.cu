// What BLAS and LAPACK leave undone.
#include "element.cuh"
#include "finding.h"
#include "matrix.h"
#include "spread.cuh"

GRD_INLINE element &element_at(const matrix_task &task, uint64_t index)
{
    return reinterpret_cast<element *>(task.address)[index];
}

template <class T> GRD_INLINE bool is_finite(T value)
{
    if constexpr (is_complex<T>) {
        return isfinite(value.real) && isfinite(value.imag);
    } else {
        return isfinite(value);
    }
}

GRD_INLINE void report(const matrix_task &task, uint64_t row, uint64_t column)
{
    finding *found = reinterpret_cast<finding *>(task.finding);
    uint64_t place = task.is_transposed ? column << 32 | row : row << 32 | column;
    atomicMax(reinterpret_cast<unsigned long long *>(&found->position),
              static_cast<unsigned long long>(MATRIX_ORIGIN - place));
    atomicExch(&found->code, 1);
}

__global__ void conjugate_all(matrix_task task)
{
    spread_each(index, task.rows * task.columns) {
        element_at(task, index) = conjugate(element_at(task, index));
    }
}

// Zeroes the upper triangle, and the imaginary parts of the diagonal.
__global__ void keep_lower(matrix_task task)
{
    spread_each(index, task.rows * task.columns) {
        uint64_t row = index % task.rows;
        uint64_t column = index / task.rows;
        element &value = element_at(task, index);
        if (row == column) {
            value = convert<element>(convert<real_of<element>>(value));
        } else if (row < column) {
            value = {};
        }
    }
}

__global__ void check_finite(matrix_task task)
{
    spread_each(index, task.rows * task.columns) {
        if (!is_finite(element_at(task, index))) {
            report(task, index % task.rows, index / task.rows);
        }
    }
}

// Finds an element of the diagonal that is not finite, or is negligible beside those above it.
__global__ void check_diagonal(matrix_task task)
{
    spread_each(column, task.columns) {
        const element *top = &element_at(task, column * task.rows);
        double least = 0;
        for (uint64_t row = 0; task.tolerance > 0 && row < column; row++) {
            least = fmax(least, task.tolerance * magnitude(top[row]));
        }
        if (!is_finite(top[column]) || magnitude(top[column]) <= least) {
            report(task, column, column);
        }
    }
}
