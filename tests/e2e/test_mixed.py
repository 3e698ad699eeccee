"""<grd/mixed.cuh>, and the demos that use it."""

import re
import runpy
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest

from harness import ROOT
from python_support import environment, gpu_fixture, run_script  # noqa: F401

DEMOS = ROOT / "demos/mixed"
MANUAL = (ROOT / "docs/mixed.md").read_text()
MATH = runpy.run_path(DEMOS / "measure_math.py")
WORKLOADS = runpy.run_path(DEMOS / "workloads.py")["WORKLOADS"]
HALVES = MATH["HALVES"]

CHOOSE = """
#include <grd/mixed.cuh>
__global__ void choose(bool *out, float share) {
    int block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
    out[block * blockDim.x + threadIdx.x] = grd::is_approximate(share);
}"""


def chosen(gpu, grid, share):
    out = gpu.zeros((np.prod(grid), 2), bool)
    gpu.kernel(CHOOSE, "choose")[grid, 2](out, share)
    first, second = out.numpy().T
    assert (first == second).all()
    return first


@pytest.mark.parametrize("grid", [(1000,), (7, 11, 13)])
def test_the_dial_takes_its_share_of_every_stretch_of_blocks(gpu, grid):
    before = False
    for share in 0.01, 0.25, 0.5, 0.9:
        blocks = chosen(gpu, grid, share)
        for length in 50, 333, len(blocks):
            counts = np.convolve(blocks, np.ones(length), "valid")
            assert np.abs(counts - share * length).max() <= 3
        assert (blocks >= before).all()
        before = blocks


def test_the_dials_ends_are_exact(gpu):
    for share in 0, -1, np.nan:
        assert not chosen(gpu, 70000, share).any()
    for share in 1, 2, np.inf:
        assert chosen(gpu, 70000, share).all()


# x is (3, -0.5), y is (2, 4), and `in` counts from 0.
EXPRESSIONS = {
    "x + 1": [4, 0.5],
    "1.0 - x": [-2, 1.5],
    "x * 0.5f": [1.5, -0.25],
    "6 / x": [2, -12],
    "x / 2": [1.5, -0.25],
    "[](T z) { z += 1, z *= 2, z -= 3, z /= 4; return z; }(x)": [1.25, -0.5],
    "grd::fma(x, y, 1)": [7, -1],
    "grd::fma(2, 3.0f, x)": [9, 5.5],
    "grd::min(x, y)": [2, -0.5],
    "grd::max(0, x)": [3, 0],
    "grd::abs(x)": [3, 0.5],
    "grd::copysign(y, x)": [2, -4],
    "grd::copysign(-7, x)": [7, -7],
    "grd::if_less(x, y, 5, y)": [2, 5],
    "grd::if_less(x, 3, x, 9)": [9, -0.5],
    "grd::if_less(1.0f, 2.0f, x, y)": [3, -0.5],
    "grd::splat<T>(grd::lanes<const T> - grd::lanes<T>)": [0, 0],
    "grd::splat<T>(grd::sum(y) - grd::lanes<T> * 4)": [-2, -2],
    "grd::splat<T>(grd::lane(x, 0))": [3, 3],
    "grd::load<T>(in + 1)": [1, 2],
    "grd::load<T>(in, 3)": [0, 3],
}


def test_the_helpers_mix_with_floats_and_serve_both_paths(gpu):
    stores = (f"grd::store(out + {2 * i}, T({each}));" for i, each in enumerate(EXPRESSIONS))
    source = f"""
    #include <grd/mixed.cuh>
    template <class T> __global__ void evaluate(float *out, const float *in) {{
        T x = grd::pack<T>(3, -0.5f), y = grd::pack<T>(2, 4);
        {" ".join(stores)}
    }}"""
    module = gpu.module(source, "evaluate<float>", "evaluate<half2>")
    assert module.log == ""
    for lanes, kernel in enumerate(module.values(), 1):
        out = gpu.zeros((len(EXPRESSIONS), 2), "f4")
        kernel[1, 1](out, gpu.asarray(np.arange(4), "f4"))
        assert dict(zip(EXPRESSIONS, out.numpy().tolist(), strict=True)) == {
            text: [*values[:lanes], 0][:2] for text, values in EXPRESSIONS.items()
        }


def test_the_header_stands_a_modules_macros(gpu):
    options = [f"-D{name}=1" for name in ("T", "A", "B", "C", "N", "ONE", "PI")]
    assert gpu.module(CHOOSE, "choose", options=options).log == ""


@pytest.mark.parametrize("name", MATH["FUNCTIONS"])
def test_each_function_over_all_halves(gpu, name):
    results = MATH["results_of"](gpu, name)
    stated = re.search(rf"^\| `grd::{name}` .*?\| (0\.\d+) (relative|absolute)", MANUAL, re.M)
    error, bound = MATH["worst_error"](name, results), float(stated[1])
    # That one is the device's own.
    assert error <= bound if name == "exp2" else error == pytest.approx(bound, abs=5e-5)
    assert (stated[2] == "relative") == MATH["FUNCTIONS"][name].is_relative

    assert np.isnan(results[:, np.isnan(HALVES)]).all()
    if name == "exp":
        assert (results[:, HALVES > 10.75] == np.inf).all()
        small = results[:, HALVES < -9.7]
        assert ((small >= 0) & (small < 2**-14 * 1.01)).all()
    elif name in ("exp2", "falloff"):
        assert (results[:, (-np.inf if name == "exp2" else np.inf) == HALVES] == 0).all()
    else:
        assert not np.isfinite(results[:, np.isinf(HALVES)]).any()


def test_the_float_functions_are_cudas(gpu):
    calls = ", ".join(f"grd::{name}(x)" for name in MATH["FUNCTIONS"])
    source = f"""
    #include <grd/mixed.cuh>
    __global__ void evaluate(float *out, float x) {{
        float values[] = {{{calls}}};
        memcpy(out, values, sizeof(values));
    }}"""
    out = gpu.zeros(len(MATH["FUNCTIONS"]), "f4")
    gpu.kernel(source, "evaluate")[1, 1](out, 2.5)
    wanted = [function.exact(2.5) for function in MATH["FUNCTIONS"].values()]
    assert out.numpy().tolist() == pytest.approx(wanted, rel=1e-6)


@pytest.mark.parametrize("name", WORKLOADS)
def test_each_demos_paths_agree_with_numpy(gpu, name):
    workload = WORKLOADS[name](gpu, 4)
    workload.check()
    exact, mixed, fast = (workload.run(share).numpy() for share in (0, 0.5, 1))
    assert (exact != fast).any()
    assert ((mixed == exact) | (mixed == fast)).all()
    if name == "k-means":
        assert np.mean(exact != fast) < 0.01
    else:
        assert np.linalg.norm(fast - exact) < 0.02 * np.linalg.norm(exact)


def test_the_demo_reports_and_plots(daemon, tmp_path):
    pytest.importorskip("matplotlib")
    command = [sys.executable, DEMOS / "tune.py", "black-scholes-once", "--plot=plot.svg"]
    printed = subprocess.check_output(command, cwd=tmp_path, env=environment(daemon), text=True)
    assert re.search(r"^1 +[\d,]+ us +\d\.\d\d  0\.00\d+\nuse ", printed, re.M)
    assert "black-scholes-once" in ElementTree.parse(tmp_path / "plot.svg").getroot().itertext()


def test_the_manuals_example_runs(daemon):
    result = run_script(re.search(r"```python\n(.*?)```", MANUAL, re.S)[1], daemon)
    assert result.stderr == ""
    assert result.stdout.splitlines()[-1].startswith("use ")
