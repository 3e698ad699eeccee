// Sparse products and conversions for the CPU device, and whatever cuSPARSE cannot do on a GPU.
// The indices have passed sparse_check.cu.
#include "factors.cuh"
#include "sparse.cuh"

static __device__ element &at(const dense_matrix &matrix, uint64_t row, uint64_t column)
{
    uint64_t place =
        matrix.is_column_major ? column * matrix.rows + row : row * matrix.columns + column;
    return ((element *)matrix.address)[place];
}

static __device__ element &value_of(const sparse_matrix &matrix, uint64_t entry)
{
    return ((element *)matrix.values)[entry];
}

template <class T> static __device__ void add_atomically(T &sum, T term)
{
    if constexpr (is_complex<T>) {
        atomicAdd(&sum.real, term.real);
        atomicAdd(&sum.imag, term.imag);
    } else {
        atomicAdd(&sum, term);
    }
}

// The team's first lane gets it.
template <class T> static __device__ T team_sum(const sparse_task &task, T term)
{
    if constexpr (is_complex<T>) {
        return {team_sum(task, term.real), team_sum(task, term.imag)};
    } else {
        for (unsigned distance = task.team_size / 2; distance; distance /= 2) {
            term += __shfl_down_sync(~0U, term, distance);
        }
        return term;
    }
}

// A team takes an element of `c`.
__global__ void gather_product(const __grid_constant__ sparse_task task)
{
    const sparse_matrix &a = task.a;
    unsigned lane = threadIdx.x % task.team_size;
    spread_each(item, a.rows * task.c.columns * task.team_size) {
        uint64_t row = item / task.team_size / task.c.columns;
        uint64_t column = item / task.team_size % task.c.columns;
        uint64_t end = row_begin(a, row + 1);
        element sum = {};
        for (uint64_t entry = row_begin(a, row) + lane; entry < end; entry += task.team_size) {
            sum += value_of(a, entry) * at(task.b, index_load(a, a.indices, entry), column);
        }
        sum = team_sum(task, sum);
        if (lane == 0) {
            element &out = at(task.c, row, column);
            out = scaled(task.factors, ALPHA, sum) + scaled(task.factors, BETA, out);
        }
    }
}

__global__ void scale_result(const __grid_constant__ sparse_task task)
{
    element *c = (element *)task.c.address;
    spread_each(item, task.c.rows * task.c.columns) {
        c[item] = scaled(task.factors, BETA, c[item]);
    }
}

// Adds the product with the transpose to `c`. An item is an element of `b`.
__global__ void scatter_product(const __grid_constant__ sparse_task task)
{
    const sparse_matrix &a = task.a;
    spread_each(item, a.rows * task.b.columns) {
        uint64_t row = item / task.b.columns;
        uint64_t column = item % task.b.columns;
        element weight = scaled(task.factors, ALPHA, at(task.b, row, column));
        for (uint64_t entry = row_begin(a, row), end = row_begin(a, row + 1); entry < end;
             entry++) {
            add_atomically(at(task.c, index_load(a, a.indices, entry), column),
                           value_of(a, entry) * weight);
        }
    }
}

// Into a matrix of zeros.
__global__ void expand_rows(const __grid_constant__ sparse_task task)
{
    const sparse_matrix &a = task.a;
    spread_each(row, a.rows) {
        for (uint64_t entry = row_begin(a, row), end = row_begin(a, row + 1); entry < end;
             entry++) {
            at(task.c, row, index_load(a, a.indices, entry)) = value_of(a, entry);
        }
    }
}

// Leaves each row's length where its end belongs.
__global__ void measure_rows(const __grid_constant__ sparse_task task)
{
    spread_each(row, task.a.rows) {
        int64_t length = 0;
        for (uint64_t column = 0; column < task.a.columns; column++) {
            length += at(task.c, row, column) != element{};
        }
        index_store(task.a, task.a.major, row + 1, length);
    }
}

// For one thread. If the entries lack room, the finding's position is their number.
__global__ void sum_lengths(const __grid_constant__ sparse_task task)
{
    const sparse_matrix &a = task.a;
    int64_t total = 0;
    for (uint64_t row = 0; row <= a.rows; row++) {
        total += row ? index_load(a, a.major, row) : 0;
        index_store(a, a.major, row, total);
    }
    *(finding *)task.finding = {uint64_t(total) > a.entries, 0, total};
}

// A team takes a row.
__global__ void compress_rows(const __grid_constant__ sparse_task task)
{
    const sparse_matrix &a = task.a;
    unsigned lane = threadIdx.x % task.team_size;
    spread_each(item, a.rows * task.team_size) {
        uint64_t row = item / task.team_size;
        uint64_t next = row_begin(a, row);
        uint64_t end = row_begin(a, row + 1);
        for (uint64_t first = 0; first < a.columns && next < end; first += task.team_size) {
            uint64_t column = first + lane;
            element value = column < a.columns ? at(task.c, row, column) : element{};
            bool is_kept = value != element{};
            unsigned keepers = task.team_size == 1 ? is_kept : __ballot_sync(~0U, is_kept);
            uint64_t entry = next + __popc(keepers & ((1U << lane) - 1));
            if (is_kept && entry < end) {
                index_store(a, a.indices, entry, column);
                value_of(a, entry) = value;
            }
            next += __popc(keepers);
        }
    }
}
