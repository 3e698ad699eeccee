"""What the CPU device refuses to build, and the mistakes that it turns into faults."""

import numpy as np
import pytest

from kernel_cases import Source
from wire import Refused, ref

pytestmark = pytest.mark.cpu

SOURCE = Source("""#include <assert.h>
__global__ void doubts(int *x) { assert(blockIdx.x != 2 || threadIdx.x != 40); }
__global__ void traps(int *x) { __syncthreads(); if (threadIdx.x == 9) __trap(); __syncthreads(); }
__global__ void deadlocks(int *x) { if (threadIdx.x % 2) __syncthreads(); else __syncwarp(); }
__global__ void strays(int *x) { *x = __shfl_sync(0xf, 1, 0); }
__global__ void divides(int *x) { x[1] = 7 / x[0]; }
__device__ int forgetful(int x) { if (x) return 1; }
__global__ void forgets(int *x) { x[1] = forgetful(x[0]); }
__global__ void counts(int *x) { atomicAdd(x, __syncthreads_count(1)); }
""")

GROUPS = "#include <cooperative_groups.h>\nusing namespace cooperative_groups;"


def refusal(client, top, body="", **fields):
    with pytest.raises(Refused) as caught:
        client.module(f"{top}\n__global__ void k(int *x) {{ {body} }}", "k", **fields)
    return caught.value


@pytest.mark.parametrize(
    ("kernel", "cause"),
    [
        ("doubts", r"block \(2, 0, 0\): thread \(40, 0, 0\): assertion .* != 40.* module.cu:2"),
        ("traps", r"thread \(9, 0, 0\): __trap"),
        ("deadlocks", "deadlock: 32 threads wait at __syncthreads"),
        ("strays", "lane 4 is not in the mask 0x0000000f"),
        ("divides", "division by zero"),
        ("forgets", "without returning"),
    ],
)
def test_a_fault_is_named_and_the_device_goes_on(client, kernel, cause):
    with pytest.raises(Refused, match=f"^fault: .*{kernel}.*{cause}"):
        SOURCE.run(client, kernel, 4, 64, np.zeros(2, "i4"))
    assert SOURCE.run(client, "counts", 4, 64, np.zeros(1, "i4")).tolist() == [4 * 64 * 64]


@pytest.mark.parametrize(
    ("top", "body", "feature"),
    [
        ("", 'asm volatile("mov.u32 %0, %%laneid;" : "=r"(*x));', "inline PTX"),
        ("__device__ cudaTextureObject_t image;", "*x = tex2D<int>(image, 0, 0);", "textures"),
        ("#include <mma.h>", "", "wmma"),
        ("#include <cub/cub.cuh>", "", "CUB"),
        ("#include <curand_kernel.h>", "", "curand"),
        (GROUPS, "this_grid().sync();", "grid sync"),
        (GROUPS, "tiled_partition<64>(this_thread_block());", "tiles of more than 32"),
    ],
)
def test_what_needs_a_gpu_is_refused_by_name(client, top, body, feature):
    refused = refusal(client, top, body)
    assert refused.code == "unsupported"
    assert f"does not support {feature}" in refused.message


def test_a_source_may_keep_gpu_code_out_of_the_way(client):
    source = Source("""
        typedef unsigned long long uint64_t;
        __global__ void k(uint64_t *x)
        {
        #ifdef GRD_CPU_DEVICE
            *x = 1;
        #else
            asm("mov.u64 %0, 2;" : "=l"(*x));
        #endif
        }
    """)
    assert source.run(client, "k", 1, 1, np.zeros(1, "u8")).tolist() == [1]


def test_errors_have_the_clients_own_names_and_lines(client):
    headers = {"util/bad.cuh": "\n\nint broken = nowhere;"}
    refused = refusal(client, '#include "util/bad.cuh"', "*x = absent;", headers=headers)
    assert refused.code == "compile_failed"
    assert refused.message.startswith("util/bad.cuh:3:")
    assert "\nmodule.cu:2:" in refused.error["log"]
    assert "/" not in refused.error["log"].replace("util/", "")


@pytest.mark.parametrize(
    ("top", "body", "cause"),
    [
        ("__device__ int elsewhere();", "*x = elsewhere();", "elsewhere"),
        ("", "int big[200000]; for (int &i : big) i = *x++; *x = big[*x];", "frame size"),
        ("", "__shared__ int vast[1 << 20]; vast[*x] = 1; *x = vast[0];", "vast takes 4"),
    ],
)
def test_what_could_not_run_fails_to_build(client, top, body, cause):
    refused = refusal(client, top, body)
    assert refused.code == "compile_failed"
    assert cause in refused.message


def test_a_header_may_be_named_like_a_part_of_the_prelude(client):
    source = '#include "warp.cuh"\n__global__ void k(int *x) { *x = MINE; }'
    out = client.zeros(1, "int32")
    module = client.module(source, "k", headers={"warp.cuh": "#define MINE 4"})
    client.run(module, "k", 1, 1, ref(out))
    assert client.read(out).tolist() == [4]


def test_options_cannot_disturb_the_prelude(client):
    source = "__global__ void k(int *x) { assert(0); *x = T + value + __popc(width(3)); }"
    options = ["-DT=10", "-Dvalue", "-Dwidth(n)=n * 5", "-DNDEBUG", "--std=c++20"]
    out = client.zeros(1, "int32")
    client.run(client.module(source, "k", options=options), "k", 1, 1, ref(out))
    assert client.read(out).tolist() == [15]
