"""The Python client's modules, launches, futures and events."""

import codecs
import ctypes
import shutil
import subprocess
import time

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import grd
from grd import errors
from harness import wait_until
from python_support import gpu_fixture, jam, kernels_fixture, tools_of  # noqa: F401

SOURCE = """
struct Body { double mass; short cell; float speed; };
__constant__ float weights[4];
__global__ void scalars(long long a, unsigned long long b, double c, float d, bool e,
                        long long *whole, double *real) {
    whole[0] = a; whole[1] = b; whole[2] = e; real[0] = c; real[1] = d;
}
__global__ void lanes(float4 a, double2 b, double *out) { *out = a.x + 10 * a.w + 100 * b.y; }
__global__ void push(Body *bodies, Body by) {
    bodies[threadIdx.x].mass += by.mass; bodies[threadIdx.x].speed = by.speed * by.cell;
}
__global__ void reverse(int *x) {
    extern __shared__ int staged[];
    staged[threadIdx.x] = x[threadIdx.x];
    __syncthreads();
    x[threadIdx.x] = staged[blockDim.x - 1 - threadIdx.x];
}
__global__ void extents(int *out) {
    out[0] = gridDim.x; out[1] = gridDim.y; out[2] = gridDim.z; out[3] = blockDim.y;
}
__global__ void weigh(float *x) { x[threadIdx.x] = 2 * weights[threadIdx.x]; }
"""
GREETER = '#include <stdio.h>\n__global__ void greet(int n) { printf("hello %d\\n", n); }'
BODY = np.dtype([("mass", "f8"), ("cell", "i2"), ("speed", "f4")], align=True)

BOUND_SOURCE = """// Größe
namespace physics { namespace fast {
__global__ void scale(const float *x, float *y, float a) { y[threadIdx.x] = a * x[threadIdx.x]; }
} }
__global__ void idle() {}
extern "C" __global__ void store(int *out, int value) { out[threadIdx.x] = value; }
"""
NIDL = """/* Bindings, by Zoë.
   kernels { not(these: float) } */
kernels physics::fast {
\tscale(x: in pointer float,   // the input
\t      y: out pointer float, a: float)
}
kernels{idle()}
ckernels {
  store(out: inout pointer sint32, value: sint32)
} // no newline follows"""
PTX = """.version 7.0
.target sm_75
.address_size 64
.visible .entry store(.param .u64 out, .param .u32 value)
{
    .reg .b32 %r<2>;
    .reg .b64 %rd<3>;
    ld.param.u64 %rd1, [out];
    ld.param.u32 %r1, [value];
    cvta.to.global.u64 %rd2, %rd1;
    st.global.u32 [%rd2], %r1;
    ret;
}
"""


@pytest.fixture
def module(gpu):
    return gpu.module(SOURCE, "scalars", "lanes", "push", "reverse", "extents", "weigh")


@pytest.mark.parametrize(
    "values",
    [
        (-(2**63), 2**64 - 1, 0.1 + 0.2, 1e-3, True),
        (2**53 + 1, 2**53, float("nan"), float("-inf"), False),
        (np.int64(-(2**53) - 1), np.uint8(3), np.float64(5e-324), np.float32(0.1), np.True_),
        (np.array(7), 0, 3, np.float16(np.inf), 1),
    ],
)
def test_scalars_arrive_exactly(gpu, module, values):
    a, b, c, d, e = values
    whole, real = gpu.zeros(3, "i8"), gpu.zeros(2)
    module["scalars"][1, 1](*values, whole, real)
    assert (whole[0], whole.numpy().view("u8")[1], whole[2]) == (a, b, e)
    assert_array_equal(real.numpy(), [c, np.float32(d)])


def test_vectors_and_structs_by_value(gpu, module):
    out = gpu.zeros(())
    module["lanes"][1, 1]((1, 2, 3, np.float32(4)), 5 + 6j, out)
    assert out[()] == 641

    class Body(ctypes.Structure):
        _fields_ = (("mass", ctypes.c_double), ("cell", ctypes.c_short), ("speed", ctypes.c_float))

    bodies, by = gpu.zeros(4, BODY), np.array((1.5, 3, 2), BODY)
    for form in (by, by[()], by.astype(BODY.newbyteorder(">")), by.tobytes(), Body(1.5, 3, 2)):
        module["push"][1, 2](bodies[1:3], form)
    assert bodies.numpy().tolist() == [(0, 0, 0), (7.5, 0, 6), (7.5, 0, 6), (0, 0, 0)]


def test_configurations(gpu, module):
    x = gpu.asarray(range(4), "i4")
    module["reverse"][1, 4, 16](x)
    assert list(x) == [3, 2, 1, 0]
    module["extents"][(2, 3, 4), [1, 5]](x)
    assert list(x) == [2, 3, 4, 5]
    module["extents"].configure(np.int64(7), 1, device=0)(x)
    assert list(x) == [7, 1, 1, 1]


def test_variables(gpu, module):
    weights, x = module.variable("weights", "f4"), gpu.zeros(4, "f4")
    weights[1:] = [1, 2, 3]
    module["weigh"][1, 4](x)
    assert list(x) == [0, 2, 4, 6]
    with pytest.raises(errors.NotFoundError, match="absent"):
        module.variable("absent", "f4")


def test_options_headers_and_templates(gpu):
    source = '#include "base.h"\ntemplate <class T> __global__ void f(T *x) { *x = BASE + MORE; }'
    kernel = gpu.kernel(
        source, "f<int>", options=["-DMORE=2"], headers={"base.h": "#define BASE 4"}
    )
    x = gpu.zeros(1, "i4")
    kernel[1, 1](x)
    assert x[0] == 6


@pytest.mark.parametrize(
    ("mistake", "kind", "words"),
    [
        (lambda put, x: put[1, 1](np.zeros(4, "i4"), 1), TypeError, "argument 1.*NumPy.*asarray"),
        (lambda put, x: put[1, 1]([1, 2], 1), TypeError, "argument 1.*list.*asarray"),
        (lambda put, x: put[1, 1](x, "1"), TypeError, r"argument 2 \(int\) got str"),
        (lambda put, x: put[1, 1](x), TypeError, "takes 2 arguments, but got 1"),
        (lambda put, x: put(x, 1), TypeError, r"put\[grid, block\]"),
        (lambda put, x: put[1], TypeError, r"put\[grid, block\]"),
        (lambda put, x: put[0, 1], ValueError, "the grid"),
        (lambda put, x: put[1, (1, 1, 1, 1)], ValueError, "the block"),
        (lambda put, x: put[2.5, 1], TypeError, "the grid"),
        (lambda put, x: x.with_access("read"), ValueError, "access"),
    ],
)
def test_mistakes_are_named_at_the_call(gpu, kernels, mistake, kind, words):
    with pytest.raises(kind, match=words):
        mistake(kernels["put"], gpu.zeros(4, "i4"))


def test_bad_source_is_refused_and_the_connection_lives(gpu):
    with pytest.raises(errors.CompileError, match="undeclared_name") as caught:
        gpu.kernel("__global__ void f() { undeclared_name(); }", "f")
    assert "undeclared_name" in caught.value.log
    for source, words in [("a\0b", "NUL"), ("\udc80", "surrogate")]:
        with pytest.raises(ValueError, match=words):
            gpu.kernel(source, "f")
    with pytest.raises(errors.LimitError, match="max_message"):
        gpu.kernel(" " * (17 << 20), "f")
    gpu.sync()


def test_launches_arrive_with_no_later_call(daemon, client):
    with grd.connect(daemon.socket) as gpu:
        nap, x = tools_of(gpu)["nap"], gpu.zeros(1, "i4")
        for count in (1, 2, 1000):
            gpu.sync()
            before = client.call("status")["tasks"]["done"]
            for _ in range(count):
                nap[1, 1](None, x, 0)
            wait_until(lambda: client.call("status")["tasks"]["done"] == before + count)  # noqa: B023


def test_a_read_waits_only_for_what_it_needs(gpu, kernels):
    x = gpu.zeros(2, "i4")
    kernels["put"][1, 2](x, 4)
    gpu.sync()
    slow = kernels["nap"][1, 1].submit(x[1:], x[:1], 400)
    assert x[1] == 4
    with pytest.raises(TimeoutError):
        slow.result(timeout=0.01)
    assert not slow.done()
    assert x[0] == 5
    assert slow.result() is None


def test_access_overrides_order_the_tasks(gpu, kernels):
    x = gpu.zeros(1, "i4")
    with gpu.events("task") as events:
        kernels["nap"][1, 1](x, None, 100)
        kernels["nap"][1, 1](x, None, 0)
        kernels["nap"][1, 1](x.with_access("inout"), None, 0)
        gpu.sync()
    first, second, third = (event for event in events if event["state"] == "queued")
    assert second["parents"] == []
    assert first["task"] in third["parents"]


def test_a_future_has_the_devices_timing(gpu, kernels):
    start = time.monotonic()
    futures = [kernels["nap"][1, 1].submit(None, None, ms, timed=True) for ms in (20, 40)]
    short, long = (future.result() for future in futures)
    elapsed_us = (time.monotonic() - start) * 1e6
    assert 19_000 <= short.duration_us <= elapsed_us
    assert 39_000 <= long.duration_us <= elapsed_us
    assert (short.device, short.start_us + short.duration_us) == (0, short.end_us)


def test_tags_give_progress_and_cancel(gpu, kernels):
    x = gpu.zeros(1, "i4")
    with gpu.events("progress") as events:
        jam(kernels, x, 250)
        with gpu.tag('job "1"'):
            for _ in range(3):
                kernels["nap"][1, 1](None, x, 0)
            x.fill(0)
        assert gpu.cancel('job "1"') == 4
        gpu.sync()
        last = next(event for event in events if event["done"] == event["total"])
        assert (last["tag"], last["total"]) == ('job "1"', 4)
        with pytest.raises(TimeoutError):
            events.get(timeout=0)
    with pytest.raises(errors.DependencyError, match="cancelled"):
        x.numpy()
    kernels["put"][1, 1](x.with_access("out"), 9)
    assert x[0] == 9


def test_a_future_can_be_cancelled(gpu, kernels):
    x = gpu.zeros(1, "i4")
    jam(kernels, x, 200)
    future = kernels["put"][1, 1].submit(x, 1)
    future.cancel()
    with pytest.raises(errors.CancelledError):
        future.result()


def test_everyones_events_reach_only_the_stream_that_asks(daemon, gpu):
    with (
        gpu.events("task", everyone=True) as everyones,
        gpu.events("task") as own,
        grd.connect(daemon.socket) as other,
    ):
        other.zeros(1).fill(1)
        assert everyones.get(timeout=30)["name"] == "fill"
    assert list(own) == []


def test_printf_goes_to_stdout_or_a_callback(daemon, gpu, capsys, caplog):
    gpu.kernel(GREETER, "greet")[1, 1](7)
    gpu.sync()
    assert capsys.readouterr().out == "hello 7\n"

    lines = []

    def output(text):
        lines.append(text)
        other.sync()

    with grd.connect(daemon.socket, output=output) as other:
        other.kernel(GREETER, "greet")[1, 1](8)
    assert lines == ["hello 8\n"]
    assert "cannot wait for grd in an output callback" in caplog.text


@pytest.mark.parametrize(
    "save",
    [
        str.encode,
        lambda text: codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: text.encode("cp1252"),
    ],
    ids=["plain", "notepad", "powershell", "cp1252"],
)
def test_a_nidl_file_binds_source(gpu, tmp_path, save):
    (tmp_path / "k.cu").write_bytes(save(BOUND_SOURCE))
    (tmp_path / "k.nidl").write_bytes(save(NIDL))
    module = gpu.load(tmp_path / "k.cu", nidl=tmp_path / "k.nidl")
    assert list(module) == ["physics::fast::scale", "idle", "store"]
    assert [each["name"] for each in module["store"].parameters] == ["out", "value"]
    y = gpu.zeros(2, "f4")
    module["physics::fast::scale"][1, 2](gpu.asarray([1, 2], "f4"), y, 3)
    assert list(y) == [3, 6]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("", "1: the file lists no kernels"),
        ("/* a\n b */ kernel f()", "2: expected 'kernels' or 'ckernels', but found 'kernel'"),
        ("kernels {\n f(x: float)\n", "2: expected a kernel's name or '}', but found the end"),
        ("kernels {\n\n f(x: flaot) }", "3: expected a type such as .* but found 'flaot'"),
        ("kernels {\n f(x: in float) }", "2: expected 'pointer'"),
        ("kernels {\n f(x: float y: float) }", r"2: expected ',' or '\)'"),
        ("kernels { f()\n f(x: float) }", "2: f is listed twice"),
        ("ckernels space { f() }", "1: expected '{'"),
        ("kernels { f() }\n/* open", "2: this comment is never closed"),
        ("\nhostfuncs { f(): float }", "2: grd runs only kernels"),
    ],
)
def test_a_bad_nidl_file_gives_its_line(gpu, tmp_path, text, complaint):
    (tmp_path / "k.cu").write_text(BOUND_SOURCE, "utf-8")
    (tmp_path / "k.nidl").write_bytes(text.replace("\n", "\r\n").encode())
    with pytest.raises(ValueError, match=f"k.nidl:{complaint}"):
        gpu.load(tmp_path / "k.cu", nidl=tmp_path / "k.nidl")


@pytest.mark.cpu
def test_ptx_needs_a_gpu(gpu, tmp_path):
    (tmp_path / "k.ptx").write_text(PTX + "\0")
    with pytest.raises(errors.UnsupportedError):
        gpu.load(tmp_path / "k.ptx", "store")


@pytest.mark.gpu
@pytest.mark.parametrize("name", ["k.ptx", "k.cubin"])
def test_binaries(gpu, tmp_path, name):
    (tmp_path / "k.ptx").write_text(PTX)
    if name == "k.cubin":
        if not shutil.which("nvcc"):
            pytest.skip("needs nvcc")
        command = ["nvcc", "-cubin", f"-arch={gpu.devices[0]['architecture']}", "k.ptx", "-o", name]
        subprocess.run(command, cwd=tmp_path, check=True)
    (tmp_path / "k.nidl").write_text("ckernels { store(out: out pointer sint32, value: sint32) }")
    x = gpu.zeros(2, "i4")
    gpu.load(tmp_path / name, "store")["store"][1, 1](x[:1], np.int32(5))
    gpu.load(tmp_path / name, nidl=tmp_path / "k.nidl")["store"][1, 1](x[1:], 6)
    assert list(x) == [5, 6]


def test_a_module_says_how_it_gets_its_kernels(gpu):
    with pytest.raises(KeyError, match=r"nor any other; .* named to module"):
        gpu.module("__global__ void k() {}")["k"]


def test_a_compile_error_does_not_repeat_its_first_line(gpu):
    with pytest.raises(grd.errors.CompileError) as caught:
        gpu.kernel("__global__ void k() { unheard_of = 1; }", "k")
    assert str(caught.value).count("error") == caught.value.log.count("error")


def test_a_source_file_brings_the_headers_beside_it(gpu, tmp_path):
    (tmp_path / "util").mkdir()
    (tmp_path / "k.cu").write_text(
        '#include "util/outer.cuh"\n#include "given.cuh"\n#include "cuda_runtime.h"\n'
        "__global__ void k(int *x) { *x = INNER + GIVEN; }"
    )
    (tmp_path / "util/outer.cuh").write_text('#pragma once\r\n # include "inner.cuh"', "utf-8-sig")
    (tmp_path / "util/inner.cuh").write_text('#pragma once\n#include "outer.cuh"\n#define INNER 40')
    (tmp_path / "given.cuh").write_text("#define GIVEN 1")
    x = gpu.zeros(1, "i4")
    gpu.load(tmp_path / "k.cu", "k", headers={"given.cuh": "#define GIVEN 2"})["k"][1, 1](x)
    assert x[0] == 42
