// Long stacks of tiny matrices, on each of which BLAS would spend a whole block or a whole call.
#include "factors.cuh"
#include "product.h"
#include "spread.cuh"

struct place {
    uint32_t matrix;
    uint32_t row;
    uint32_t column;
};

template <class T> GRD_INLINE T &element_at(const product_stack &stack, place at)
{
    uint32_t index = at.matrix * stack.matrix_stride + at.row * stack.row_stride +
                     at.column * stack.column_stride;
    return reinterpret_cast<T *>(stack.address)[index];
}

GRD_INLINE accumulator operand_at(const product_stack &stack, place at)
{
    accumulator value = widen(element_at<element>(stack, at));
    return stack.is_conjugated ? conjugate(value) : value;
}

template <class Result> __global__ void multiply_tiny(product_task task)
{
    spread_each(item, task.batch * task.m * task.n) {
        uint32_t columns = uint32_t(item) / task.m;
        place at = {columns / task.n, uint32_t(item) % task.m, columns % task.n};
        accumulator sum = {};
        for (uint32_t term = 0; term < task.k; term++) {
            sum += operand_at(task.a, {at.matrix, at.row, term}) *
                   operand_at(task.b, {at.matrix, term, at.column});
        }
        Result &out = element_at<Result>(task.c, at);
        out = convert<Result>(scaled(task.factors, ALPHA, sum) +
                              scaled(task.factors, BETA, widen(out)));
    }
}
