"""Warp operations, cooperative groups, and code that trusts a warp to move in lockstep."""

import numpy as np
import pytest

from kernel_cases import Source, Table, random
from wire import Refused

COUNT = 256
INDEX = np.arange(COUNT)
LANE = INDEX % 32


def over(size, function):
    """Gives every thread a function of the `a` of its group of `size` threads."""
    return lambda a, b: np.repeat(function(a.reshape(-1, size), axis=1), size)


def lanes_where(size, is_member):
    """Gives every thread the bit mask of the peers in its group that pass a test."""

    def masks(a, b):
        peers = a.reshape(-1, size)[INDEX // size]
        return (is_member(peers, a[:, None]) << np.arange(size)).sum(1)

    return masks


def prefix_sums(size):
    return lambda a, b: a.reshape(-1, size).cumsum(1).ravel()


WARPS = Table(
    "warps",
    "int",
    "long long",
    {
        "__shfl_sync(~0u, a, b)": lambda a, b: a[INDEX - LANE + b % 32],
        "__shfl_sync(~0u, a, 11, 8)": lambda a, b: a[INDEX // 8 * 8 + 3],
        "__shfl_up_sync(~0u, a, 3, 16)": lambda a, b: a[INDEX - 3 * (INDEX % 16 >= 3)],
        "__shfl_down_sync(~0u, a * 1e10, 5)": lambda a, b: a[INDEX + 5 * (LANE < 27)] * 1e10,
        "__shfl_xor_sync(~0u, float(a), 9)": lambda a, b: a[INDEX ^ 9],
        "__ballot_sync(~0u, a > 0)": lanes_where(32, lambda peers, own: peers > 0),
        "!!__any_sync(~0u, i == 40)": lambda a, b: INDEX // 32 == 1,
        "!!__all_sync(~0u, i != 40)": lambda a, b: INDEX // 32 != 1,
        "__match_any_sync(~0u, a)": lanes_where(32, np.equal),
        "__match_all_sync(~0u, i / 48, &same)": lambda a, b: (INDEX // 32 % 3 != 1) * (2**32 - 1),
        "__reduce_add_sync(~0u, a)": over(32, np.sum),
        "__reduce_min_sync(~0u, a)": over(32, np.min),
        "__reduce_max_sync(~0u, unsigned(a))": lambda a, b: over(32, np.max)(a.view("u4"), b),
        "__reduce_xor_sync(~0u, a & 7u)": lambda a, b: over(32, np.bitwise_xor.reduce)(a & 7, b),
        "__reduce_add_sync(0xffu << (i & 24), a)": over(8, np.sum),
        "i % 2 ? __shfl_sync(0xaaaaaaaa, a, 1) : int(__ballot_sync(0x55555555, 1)) >> 24": (
            lambda a, b: np.where(INDEX % 2, a[INDEX - LANE + 1], 0x55)
        ),
    },
    setup="int same;",
)

GROUPS = Table(
    "groups",
    "int",
    "long long",
    {
        "block.thread_rank() + 1000 * block.size()": lambda a, b: INDEX % 64 + 64000,
        "cg::this_grid().thread_rank()": lambda a, b: INDEX,
        "tile.thread_rank() + 100 * tile.meta_group_rank()": (
            lambda a, b: INDEX % 8 + 100 * (INDEX % 64 // 8)
        ),
        "tile.shfl(a, 2)": lambda a, b: a[INDEX // 8 * 8 + 2],
        "tile.shfl_down(a, 1)": lambda a, b: a[INDEX + (INDEX % 8 < 7)],
        "tile.shfl_xor(a, 5)": lambda a, b: a[INDEX ^ 5],
        "tile.ballot(a > 0)": lanes_where(8, lambda peers, own: peers > 0),
        "tile.match_any(a)": lanes_where(8, np.equal),
        "cg::reduce(warp, a, cg::plus<int>())": over(32, np.sum),
        "cg::reduce(tile, float(a), cg::greater<float>())": over(8, np.max),
        "cg::reduce(cg::tiled_partition<4>(tile), a, cg::less<int>())": over(4, np.min),
        "cg::inclusive_scan(tile, a)": prefix_sums(8),
        "cg::exclusive_scan(warp, a) + a": prefix_sums(32),
        "cg::labeled_partition(warp, i % 4).thread_rank()": lambda a, b: LANE // 4,
        "neighbour(block, a)": lambda a, b: a[INDEX ^ 63],
        "neighbour(cg::tiled_partition(block, 16), a)": lambda a, b: a[INDEX ^ 15],
    },
    setup="""
        cg::thread_block block = cg::this_thread_block();
        cg::thread_block_tile<32> warp = cg::tiled_partition<32>(block);
        auto tile = cg::tiled_partition<8>(block);
    """,
)

SOURCE = Source(
    """
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
namespace cg = cooperative_groups;

__device__ int neighbour(cg::thread_group group, int value)
{
    __shared__ int cells[64];
    cells[threadIdx.x] = value;
    group.sync();
    value = cells[threadIdx.x ^ (group.size() - 1)];
    __syncthreads();
    return value;
}

__global__ void short_warp(int *out)
{
    out[threadIdx.x] = __popc(__ballot_sync(threadIdx.x < 32 ? ~0u : 0xff, 1));
}

// The threads that are together take their slots with one atomic. kept[0] counts.
__global__ void keep_positive(const int *in, int *kept)
{
    int value = in[blockIdx.x * blockDim.x + threadIdx.x], first = 0;
    if (value > 0) {
        cg::coalesced_group together = cg::coalesced_threads();
        if (together.thread_rank() == 0)
            first = atomicAdd(kept, together.size());
        kept[1 + together.shfl(first, 0) + together.thread_rank()] = value;
    }
}

__global__ void active(unsigned *out)
{
    if (threadIdx.x % 4 == 0)
        out[threadIdx.x] = __activemask();
    else
        out[threadIdx.x] = ~__activemask();
}
"""
    + WARPS.text
    + GROUPS.text
)

VOLATILE = Source("""
__device__ void finish(volatile int *cells, int t)
{
    cells[t] += cells[t + 32];
    for (int step = 16; step > 0; step /= 2)
        cells[t] += cells[t + step];
}

__global__ void unguarded(int *values)
{
    __shared__ int cells[64];
    int t = threadIdx.x;
    cells[t] = values[blockIdx.x * 64 + t];
    __syncthreads();
    if (t < 32)
        finish(cells, t);
    if (t == 0)
        values[blockIdx.x * 64] = cells[0];
}

__global__ void in_global(int *values)
{
    if (threadIdx.x < 32)
        finish(values + blockIdx.x * 64, threadIdx.x);
}

__global__ void guarded(int *values)
{
    extern __shared__ volatile int shrinking[];
    int t = threadIdx.x;
    shrinking[t] = values[blockIdx.x * 64 + t];
    __syncthreads();
    for (int step = 32; step > 0; step /= 2)
        if (t < step)
            shrinking[t] += shrinking[t + step];
    if (t == 0)
        values[blockIdx.x * 64] = shrinking[0];
}

template <bool SYNCS> __device__ void broadcast(int *values)
{
    __shared__ volatile int cell;
    if (threadIdx.x == 31)
        cell = values[31];
    if (SYNCS)
        __syncwarp();
    values[threadIdx.x] = cell;
}

__global__ void with_syncwarp(int *values) { broadcast<true>(values); }
__global__ void without_syncwarp(int *values) { broadcast<false>(values); }

__global__ void await_last(volatile int *flag)
{
    if (threadIdx.x == blockDim.x - 1)
        flag[0] = 5;
    while (threadIdx.x == 0 && !(flag[1] = flag[0])) {
    }
}
""")


def inputs():
    return random(1).integers(-9, 9, COUNT, "i4"), random(2).integers(0, 32, COUNT, "i4")


@pytest.mark.parametrize("table", [WARPS, GROUPS], ids=lambda table: table.name)
def test_operations(client, table):
    table.check(client, SOURCE, *inputs(), "i8")


def test_a_warp_that_is_not_full(client):
    out = SOURCE.run(client, "short_warp", 1, 40, np.zeros(40, "i4"))
    assert out.tolist() == [32] * 32 + [8] * 8


def test_coalesced_threads(client):
    values, _ = inputs()
    kept = SOURCE.run(client, "keep_positive", 4, 64, values, np.zeros(COUNT + 1, "i4"))
    assert sorted(kept[1 : 1 + kept[0]]) == sorted(values[values > 0])


@pytest.mark.cpu
def test_the_active_mask_follows_branches(client):
    assert (SOURCE.run(client, "active", 1, 64, np.zeros(64, "u4")) == 0x11111111).all()


@pytest.mark.cpu
@pytest.mark.parametrize("kernel", ["unguarded", "guarded"])
def test_a_reduction_in_lockstep(client, kernel):
    values, _ = inputs()
    out = VOLATILE.run(client, kernel, 4, 64, values, shared=256)
    np.testing.assert_array_equal(out[::64], values.reshape(4, 64).sum(1))


@pytest.mark.cpu
def test_a_reduction_in_lockstep_through_global_memory(client):
    values, _ = inputs()
    out = VOLATILE.run(client, "in_global", 4, 64, values)
    np.testing.assert_array_equal(out[::64], values.reshape(4, 64).sum(1))


@pytest.mark.cpu
def test_lockstep_across_branches_is_refused(client):
    with pytest.raises(Refused, match=r"unsupported: .*without_syncwarp.*__syncwarp"):
        VOLATILE.run(client, "without_syncwarp", 1, 32, np.arange(32, dtype="i4"))


def test_volatile_memory_with_syncwarp(client):
    assert (VOLATILE.run(client, "with_syncwarp", 1, 32, np.arange(32, dtype="i4")) == 31).all()


def test_polling_a_volatile_flag(client):
    assert VOLATILE.run(client, "await_last", 1, 96, np.zeros(2, "i4")).tolist() == [5, 5]
