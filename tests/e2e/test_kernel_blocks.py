"""Threads, blocks, barriers, shared memory and atomics."""

import base64
import struct

import numpy as np
import pytest

from kernel_cases import Source, random

SOURCE = Source("""
#include <stdint.h>

__global__ void indices(int waits, uint32_t *out)
{
    // Only some blocks wait, so both ways of running threads follow one another.
    if (waits && blockIdx.x % 2)
        __syncthreads();
    dim3 size = blockDim;
    unsigned block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
    unsigned rank = (threadIdx.z * size.y + threadIdx.y) * size.x + threadIdx.x;
    uint3 *mine = (uint3 *)out + 2 * (block * size.x * size.y * size.z + rank);
    mine[0] = blockIdx;
    mine[1] = threadIdx;
}

__global__ void __launch_bounds__(256) transpose(const float *__restrict__ in, int side, float *out)
{
    __shared__ float tile[16][17];
    int x = blockIdx.x * 16, y = blockIdx.y * 16;
    tile[threadIdx.y][threadIdx.x] = in[(y + threadIdx.y) * side + x + threadIdx.x];
    __syncthreads();
    out[(x + threadIdx.y) * side + y + threadIdx.x] = tile[threadIdx.x][threadIdx.y];
}

template <class T> __device__ T *dynamic()
{
    extern __shared__ __align__(16) unsigned char bytes[];
    return (T *)bytes;
}

__global__ void scan(int *values)
{
    extern __shared__ int sums[];
    __shared__ int first;
    int t = threadIdx.x, *mine = values + blockIdx.x * blockDim.x + t;
    dynamic<int>()[t] = *mine;
    if (t == 0)
        first = *mine;
    for (int step = 1; step < blockDim.x; step *= 2) {
        __syncthreads();
        int earlier = t >= step ? sums[t - step] : 0;
        __syncthreads();
        sums[t] += earlier;
    }
    __syncthreads();
    *mine = sums[t] - first;
}

__global__ void votes(int *out)
{
    int t = threadIdx.x, *mine = out + 5 * t;
    mine[0] = __syncthreads_count(t % 3 == 0);
    mine[1] = __syncthreads_and(t != 70);
    mine[2] = __syncthreads_and(t + 1);
    mine[3] = __syncthreads_or(t == 70);
    mine[4] = __syncthreads_or(0);
}

__global__ void leave_early(int begin, int end, int *out)
{
    __shared__ int cells[128];
    int t = threadIdx.x;
    if (t < begin || t >= end)
        return;
    cells[t] = t;
    __syncthreads();
    out[t] = cells[begin + end - 1 - t];
}

__global__ void histogram(const uint8_t *bytes, int count, uint32_t *bins)
{
    __shared__ uint32_t local[256];
    local[threadIdx.x] = 0;
    __syncthreads();
    for (int i = blockIdx.x * 256 + threadIdx.x; i < count; i += gridDim.x * 256)
        atomicAdd_block(&local[bytes[i]], 1);
    __syncthreads();
    atomicAdd(&bins[threadIdx.x], local[threadIdx.x]);
}

__global__ void atomics(const int *in, long long *out)
{
    int value = in[blockIdx.x * blockDim.x + threadIdx.x];
    atomicAdd((unsigned long long *)&out[0], value);
    atomicSub((int *)&out[1], -value);
    atomicMin(&out[2], (long long)-value);
    atomicMax((int *)&out[3], value);
    atomicOr((unsigned *)&out[4], 1u << value % 20);
    atomicXor((int *)&out[5], value);
    atomicAnd((int *)&out[6], ~(1 << value % 20));
    atomicInc((unsigned *)&out[7], 6);
    atomicDec((unsigned *)&out[8], 6);
    atomicAdd((int *)&out[9], atomicExch((int *)&out[10], value));
    for (int seen = 0, old; (old = atomicCAS((int *)&out[11], seen, seen + 2)) != seen;)
        seen = old;
    atomicAdd((float *)&out[12], 0.5f);
    atomicAdd((double *)&out[13], value);
}

// Each thread waits for the one after it, with no barrier.
__global__ void relay(int *order)
{
    __shared__ int turn;
    turn = blockDim.x - 1;
    __syncthreads();
    while (atomicAdd(&turn, 0) != threadIdx.x) {
    }
    order[threadIdx.x] = atomicAdd(&order[blockDim.x], 1);
    __threadfence_block();
    atomicSub(&turn, 1);
}

__global__ void linger(long long *elapsed)
{
    long long start = clock64();
    while (clock64() - start < 2000000)
        __nanosleep(100000);
    elapsed[threadIdx.x] = clock64() - start;
}

struct Line { double slope; short offset; };
__device__ int factorial(int n) { return n < 2 ? 1 : n * factorial(n - 1); }

__global__ void language(Line line, char small, bool flag, float4 *out)
{
    int *heap = new int[2]{factorial(5), small};
    auto at = [=](int x) { return float(line.slope * x + line.offset); };
    float4 value = make_float4(at(2), heap[0], heap[1], flag);
    delete[] heap;
    out[0] = value;
    out[1] = make_float4(alignof(float4), alignof(short2), sizeof(uchar3), alignof(double2));
}
""")


@pytest.mark.parametrize("waits", [0, 1])
def test_every_thread_knows_its_place(client, waits):
    places = np.indices((2, 3, 5, 3, 4, 7)).reshape(6, -1).T
    out = SOURCE.run(client, "indices", [5, 3, 2], [7, 4, 3], waits, np.zeros(places.size, "u4"))
    np.testing.assert_array_equal(out.reshape(-1, 6), places[:, [2, 1, 0, 5, 4, 3]])


def test_static_shared_memory(client):
    matrix = random().random((160, 160), "f4")
    out = SOURCE.run(client, "transpose", [10, 10], [16, 16], matrix, 160, np.zeros_like(matrix))
    np.testing.assert_array_equal(out, matrix.T.ravel())


@pytest.mark.parametrize("block", [1, 33, 1024])
def test_dynamic_shared_memory(client, block):
    values = random().integers(-99, 99, (9, block), "i4")
    out = SOURCE.run(client, "scan", 9, block, values, shared=4 * block)
    np.testing.assert_array_equal(out, (values.cumsum(1) - values[:, :1]).ravel())


def test_barriers_that_vote(client):
    out = SOURCE.run(client, "votes", 1, 100, np.zeros(500, "i4")).reshape(100, 5)
    assert (out[:, 0] == 34).all()
    assert ((out[:, 1:] != 0) == [False, True, True, False]).all()


@pytest.mark.parametrize(("begin", "end"), [(0, 50), (40, 128), (33, 34)])
def test_a_barrier_does_not_wait_for_threads_that_ended(client, begin, end):
    out = SOURCE.run(client, "leave_early", 1, 128, begin, end, np.zeros(128, "i4"))
    assert out[begin:end].tolist() == list(reversed(range(begin, end)))


def test_a_histogram(client):
    data = random().integers(0, 256, 500_000, "u1")
    bins = SOURCE.run(client, "histogram", 40, 256, data, data.size, np.zeros(256, "u4"))
    np.testing.assert_array_equal(bins, np.bincount(data))


def test_atomics(client):
    values = random().integers(0, 1000, 64 * 128, "i4")
    count, total = values.size, int(values.sum())
    start = np.zeros(14, "i8")
    start[6] = 2**24 - 1
    out = SOURCE.run(client, "atomics", 64, 128, values, start)
    assert out[:4].tolist() == [total, total, -values.max(), values.max()]
    assert out[4:7].tolist() == [2**20 - 1, np.bitwise_xor.reduce(values), 2**24 - 2**20]
    assert out[7:9].tolist() == [count % 7, -count % 7]
    assert (out[9] + out[10], out[11]) == (total, 2 * count)
    assert (out[12:].view("f4")[0], out[13:].view("f8")[0]) == (count / 2, total)


def test_threads_that_poll_let_others_run(client):
    order = SOURCE.run(client, "relay", 1, 70, np.zeros(71, "i4"))
    assert order.tolist() == [*reversed(range(70)), 70]


def test_the_clock_advances_during_sleep(client):
    assert (SOURCE.run(client, "linger", 1, 64, np.zeros(64, "i8")) >= 2_000_000).all()


def test_structs_lambdas_recursion_and_the_heap(client):
    line = {"bytes": base64.b64encode(struct.pack("<dh6x", 1.5, -1)).decode()}
    out = SOURCE.run(client, "language", 1, 1, line, -3, True, np.zeros(8, "f4"))
    assert out.tolist() == [2, 120, -3, 1, 16, 4, 3, 16]
