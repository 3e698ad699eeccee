"""Modules: sources, signatures, variables, printf, binaries and the cache."""

import shutil
import subprocess

import numpy as np
import pytest

from wire import Refused, ref

SAXPY = """
__global__ void saxpy(const float *x, float *y, float a, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        y[i] += a * x[i];
}
"""

VARIABLES = """
const int SIZE = 4;
__device__ int total = 5;
namespace tables { __constant__ int weights[SIZE] = {1, 2, 3, 4}; }
__global__ void add() { atomicAdd(&total, tables::weights[threadIdx.x % SIZE]); }
"""

GREET = r"""
#include <stdio.h>
__global__ void greet(const char *name, int n)
{
    printf("%s|%-4d|%5.2f|%lld|%c|%#x|100%%\n", name, n, 2.5f, 1LL << 40, 'z', 255u);
}
"""


def describe(client, source, kernel):
    return client.call("module", source=source, kernels=[kernel])["kernels"][0]


def refusal(client, op="module", payload=None, **fields):
    with pytest.raises(Refused) as caught:
        client.call(op, payload, **fields)
    return caught.value


def run_into(client, module, kernel, dtype, count, block=1, **fields):
    """Runs one block of a kernel that takes one array, and returns that array's values."""
    out = client.zeros(count, dtype)
    client.run(module, kernel, 1, block, ref(out), **fields)
    return client.read(out).tolist()


def check_saxpy(client, module, name="saxpy"):
    x = client.upload(np.arange(100, dtype="float32"))
    y = client.upload(np.ones(100, dtype="float32"))
    client.run(module, name, 2, 64, ref(x), ref(y), 2.0, 100)
    np.testing.assert_array_equal(client.read(y), 2 * np.arange(100) + 1)


def printed(client, launch):
    client.wait(launch)
    return "".join(event["text"] for event in client.events_of("output", id=launch))


def check_greeting(client, module):
    name = client.upload(np.frombuffer(b"a long enough name\0", "uint8"))
    for n in (-7, 8):
        text = printed(client, client.launch(module, "greet", 1, 1, ref(name), n))
        assert text == f"a long enough name|{n:<4}| 2.50|1099511627776|z|0xff|100%\n"


def check_variables(client, module):
    total = client.create("symbol", module=module, name="total", dtype="int32")
    weights = client.create("symbol", module=module, name="tables::weights", dtype="int32")
    assert client.read(weights).tolist() == [1, 2, 3, 4]
    client.launch(module, "add", 1, 4)
    client.send("fill", array=weights, value=100)
    client.launch(module, "add", 1, 4)
    assert client.read(total).tolist() == [415]


@pytest.fixture
def nvcc(client, tmp_path):
    """Compiles source to "ptx" or a "cubin", by default for the daemon's first device."""
    if not shutil.which("nvcc"):
        pytest.skip("needs nvcc")

    def compile_to(kind, source, architecture=client.hello["devices"][0]["architecture"]):
        (tmp_path / "in.cu").write_text(source)
        command = ["nvcc", f"-{kind}", f"-arch={architecture}", "in.cu", "-o", "out"]
        subprocess.run(command, cwd=tmp_path, check=True)
        return (tmp_path / "out").read_bytes()

    return compile_to


@pytest.fixture(params=["ptx", "cubin"])
def load_binary(request, client, nvcc):
    def load(source, *kernels):
        code = nvcc(request.param, source)
        if request.param == "ptx":
            return client.create("module", ptx=code.decode(), kernels=list(kernels))
        return client.create("module", code, kernels=list(kernels))

    return load


def test_parameters_need_no_signature(client):
    source = """
    #include <cuda_fp16.h>
    #include <stdint.h>
    struct Box { double side[3]; };
    extern "C" __global__ void k(const half *__restrict__, float4 *, void *, uint16_t, Box) {}
    """
    parameters = describe(client, source, "k")["parameters"]
    assert [(p["kind"], p["type"], p["size"], p.get("access")) for p in parameters] == [
        ("pointer", "const half*", 8, "in"),
        ("pointer", "float4*", 8, "inout"),
        ("pointer", "void*", 8, "inout"),
        ("scalar", "unsigned short", 2, None),
        ("struct", "a struct of 24 bytes", 24, None),
    ]


def test_templates_and_namespaces(client):
    source = "namespace ns { template <class T, int N> __global__ void put(T *x) { *x = N; } }"
    module = client.module(source, "ns::put<float, 2>", "ns::put<short, -3>")
    assert run_into(client, module, "ns::put<float, 2>", "float32", 1) == [2]
    assert run_into(client, module, "ns::put<short, -3>", "int16", 1) == [-3]


def test_standard_headers(client):
    names = "assert.h cfloat climits cmath cstdint cstdio math.h stdint.h cuda_runtime.h"
    source = "".join(f"#include <{name}>\n" for name in names.split())
    source += """
    __global__ void k(double *x)
    {
        assert(x != NULL);
        x[0] = std::sqrt(std::int32_t(16)) + pow(2.0f, 3.0);
        x[1] = INT_MAX;
        x[2] = FLT_MAX;
        x[3] = -INFINITY;
        x[4] = M_PI;
    }
    """
    values = run_into(client, client.module(source, "k"), "k", "float64", 5)
    assert values == [12, 2**31 - 1, np.finfo("float32").max, -np.inf, np.pi]


def test_complex_numbers_and_alignment(client):
    source = """
    #include <cuComplex.h>
    template <class T> __device__ T pass(T value) {
        __shared__ alignas(64) T unix[1];
        __shared__ alignas(T) char linux[sizeof(T)];
        *(T *)linux = unix[0] = value;
        return (size_t)unix % 64 ? T{} : *(T *)linux;
    }
    __global__ void k(cuComplex *z, cuDoubleComplex *w) {
        z[2] = pass(cuCdivf(cuCfmaf(z[0], z[1], z[0]), cuConjf(z[1])));
        w[0] = cuCsub(cuCmul(cuComplexFloatToDouble(z[0]), w[0]),
                      make_cuDoubleComplex(cuCabs(w[0]), cuCimag(w[0])));
    }
    """
    a, b, c = 1 + 2j, 3 - 1j, 3 + 4j
    z, w = client.upload(np.array([a, b, 0], "c8")), client.upload(np.array([c]))
    client.run(client.module(source, "k"), "k", 1, 1, ref(z), ref(w))
    assert client.read(z)[2] == pytest.approx((a * b + a) / b.conjugate(), rel=1e-6)
    assert client.read(w)[0] == pytest.approx(a * c - (5 + 4j))


def test_a_header_of_the_hosts_is_a_compile_error(client):
    with pytest.raises(Refused, match=r"compile_failed: .*(host's|iostream)"):
        client.module("#include <iostream>\n__global__ void k() {}", "k")


def test_options_and_headers(client):
    headers = {"util/a.cuh": '#include "b.cuh"', "util/b.cuh": "#define TWICE(x) (2 * (x))"}
    source = '#include "util/a.cuh"\n__global__ void k(int *x) { *x = TWICE(N); }'
    for n in (3, 4):
        options = [f"-DN={n}", "--std=c++17", "--use_fast_math", "-lineinfo"]
        module = client.module(source, "k", options=options, headers=headers)
        assert run_into(client, module, "k", "int32", 1) == [2 * n]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"options": ["-DN", "-I/usr/include"]}, "options[1]"),
        ({"options": ["--std=c++98"]}, "c++17"),
        ({"headers": {"../a.h": ""}}, "../a.h"),
        ({"kernels": ["saxpy; int x"]}, "saxpy; int x"),
        ({"kernels": ["saxpy(pointer, pointre)"]}, "parameter 2"),
        ({"kernels": ["saxpy(pointer, pointer)"]}, "the kernel has 4"),
        ({"kernels": ["saxpy(pointer, pointer, a: double, sint32)"]}, "parameter 3 (a)"),
    ],
)
def test_bad_requests_name_their_cause(client, fields, cause):
    refused = refusal(client, **{"source": SAXPY, "kernels": ["saxpy"], **fields})
    assert refused.code == "bad_request"
    assert cause in refused.message


def test_a_compile_error_has_its_log(client):
    refused = refusal(client, source="\n\n__global__ void k() { oops = 1; }", kernels=["k"])
    assert refused.code == "compile_failed"
    line = next(line for line in refused.error["log"].splitlines() if "error" in line)
    assert "oops" in line
    assert "(3)" in line or ":3:" in line
    check_saxpy(client, client.module(SAXPY, "saxpy"))


@pytest.mark.parametrize("name", ["absent", "total"])
def test_what_is_no_kernel_is_named(client, name):
    refused = refusal(client, source=VARIABLES, kernels=["add", name])
    assert refused.code == "compile_failed"
    assert name in refused.message


@pytest.mark.parametrize(
    ("entry", "name"),
    [
        ("saxpy(x: in pointer float, y: out pointer float, a: float, n: sint32): void", "saxpy"),
        ("saxpy(const pointer, pointer, float, sint32)", "saxpy"),
        ("cxx saxpy as other(pointer, pointer, float32, int32)", "other"),
    ],
)
def test_signatures(client, entry, name):
    kernel = describe(client, SAXPY, entry)
    assert kernel["name"] == name
    assert [p.get("access") for p in kernel["parameters"]] == ["in", "inout", None, None]
    check_saxpy(client, client.module(SAXPY, entry), name)


def test_a_signature_belongs_to_its_request_alone(client):
    signed = describe(client, SAXPY, "saxpy(pointer, y: in pointer, float, sint32)")
    bare = describe(client, SAXPY, "saxpy")
    assert (signed["parameters"][1]["name"], signed["parameters"][1]["access"]) == ("y", "in")
    assert "name" not in bare["parameters"][1]
    assert bare["parameters"][1]["access"] == "inout"


def test_variables_are_ordered_and_private(daemon):
    for client in (daemon.connect(), daemon.connect()):
        check_variables(client, client.module(VARIABLES, "add"))


def test_a_missing_variable_is_named(client):
    module = client.module(VARIABLES, "add")
    refused = refusal(client, "symbol", module=module, name="absent", dtype="int32")
    assert refused.code == "not_found"
    assert "absent" in refused.message


def test_a_static_local_keeps_its_value(client):
    module = client.module("__global__ void k(int *x) { static int calls; *x = ++calls; }", "k")
    assert [run_into(client, module, "k", "int32", 1) for _ in range(3)] == [[1], [2], [3]]


def test_printf(client):
    check_greeting(client, client.module(GREET, "greet"))


def test_printf_from_many_threads_and_launches(client):
    source = r"""
    #include <cstdio>
    __global__ void k(int base) { printf("%d\n", base + blockIdx.x * blockDim.x + threadIdx.x); }
    """
    module = client.module(source, "k")
    launches = {base: client.launch(module, "k", 4, 64, base) for base in (0, 1000, 2000)}
    for base, launch in launches.items():
        assert sorted(map(int, printed(client, launch).split())) == list(range(base, base + 256))

    flood = printed(client, client.launch(module, "k", 400, 256, 0))
    assert len(flood) <= 256 * 1024
    assert "lost" in flood.splitlines()[-1]


def test_the_cache(start_daemon, tmp_path):
    def is_cached(client, **fields):
        reply = client.call("module", source=SAXPY, kernels=["saxpy"], **fields)
        check_saxpy(client, reply["id"])
        return reply["cached"]

    def new_client():
        return start_daemon(cache_dir=tmp_path).connect()

    first = new_client()
    assert not is_cached(first)
    assert is_cached(new_client())

    files = list(tmp_path.rglob("*.image"))
    assert files
    for file in files:
        file.write_bytes(file.read_bytes()[:-1])
    assert is_cached(first)
    assert not is_cached(new_client())
    assert not is_cached(first, options=["-DOTHER"])


@pytest.mark.cpu
def test_the_cpu_refuses_ptx(client):
    assert refusal(client, ptx=".version 8.0", kernels=["k"]).code == "unsupported"


@pytest.mark.gpu
def test_a_binary_with_a_signature(client, load_binary):
    check_saxpy(client, load_binary(SAXPY, "saxpy(in pointer float, pointer, float, sint32)"))


@pytest.mark.gpu
def test_a_binary_without_a_signature(client, load_binary):
    module = load_binary('extern "C" __global__ void k(int *x) { *x = 7; }', "k")
    assert run_into(client, module, "k", "int32", 1) == [7]


@pytest.mark.gpu
def test_a_binary_has_variables(client, load_binary):
    check_variables(client, load_binary(VARIABLES, "add"))


@pytest.mark.gpu
def test_ptx_prints(client, nvcc):
    kernels = ["greet(in pointer char, sint32)"]
    check_greeting(
        client, client.create("module", ptx=nvcc("ptx", GREET).decode(), kernels=kernels)
    )


@pytest.mark.gpu
def test_bad_binaries(client, nvcc):
    cubin = nvcc("cubin", SAXPY)
    assert refusal(client, payload=cubin[:200], kernels=["saxpy"]).code == "bad_request"
    assert "saxpy" in refusal(client, payload=cubin, kernels=["absent"]).message
    signature = "saxpy(pointer, pointer, double, sint32)"
    assert "parameter 3" in refusal(client, payload=cubin, kernels=[signature]).message

    other = "sm_90" if client.hello["devices"][0]["architecture"].startswith("sm_8") else "sm_80"
    assert other in refusal(client, payload=nvcc("cubin", SAXPY, other), kernels=["saxpy"]).message
    assert refusal(client, ptx="nonsense", kernels=["k"]).code == "compile_failed"


@pytest.mark.gpu
def test_managed_variables_are_refused(client):
    source = "__managed__ int everywhere; __global__ void k() { everywhere++; }"
    refused = refusal(client, source=source, kernels=["k"])
    assert refused.code == "unsupported"
    assert "everywhere" in refused.message


@pytest.mark.gpu
def test_cub_and_cooperative_groups(client):
    source = """
    #include <cooperative_groups.h>
    #include <cooperative_groups/reduce.h>
    #include <cub/cub.cuh>
    namespace cg = cooperative_groups;
    __global__ void k(int *x)
    {
        using Reduce = cub::BlockReduce<int, 128>;
        __shared__ Reduce::TempStorage storage;
        int mine = threadIdx.x;
        int block = Reduce(storage).Sum(mine);
        auto tile = cg::tiled_partition<32>(cg::this_thread_block());
        int warp = cg::reduce(tile, mine, cg::plus<int>());
        if (mine == 0) {
            x[0] = block;
            x[1] = warp;
        }
    }
    """
    values = run_into(client, client.module(source, "k"), "k", "int32", 2, block=128)
    assert values == [sum(range(128)), sum(range(32))]


@pytest.mark.gpu
def test_large_shared_memory_needs_no_asking(client):
    source = """
    __global__ void k(int *x)
    {
        extern __shared__ int tile[];
        for (int i = threadIdx.x; i < 16384; i += blockDim.x)
            tile[i] = i;
        __syncthreads();
        x[threadIdx.x] = tile[16383 - threadIdx.x];
    }
    """
    values = run_into(client, client.module(source, "k"), "k", "int32", 32, block=32, shared=65536)
    assert values == [16383 - i for i in range(32)]
