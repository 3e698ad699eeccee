"""Measures the half2 functions of <grd/mixed.cuh>: their error over all halves, and their speed."""

import dataclasses
import statistics
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

import grd

SOURCE = """
#include <grd/mixed.cuh>

struct ours { static __device__ half2 of(half2 x) { return grd::NAME(x); } };
struct toolkit { static __device__ half2 of(half2 x) { return TOOLKIT; } };
struct floats { static __device__ float of(float x) { return grd::NAME(x); } };

__global__ void apply(half2 *x)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    x[i] = ours::of(x[i]);
}

// Each thread takes 8 values through so many steps. The multiply-add keeps steps from cancelling.
template <class T, class Function> __global__ void iterate(float *out, float start, int steps)
{
    T values[8 / grd::lanes<T>];
    for (T &value : values) {
        start += 0.001f * threadIdx.x;
        value = grd::pack<T>(start, start + 0.5f);
    }
#pragma unroll 8
    for (int step = 0; step < steps; step++) {
        for (T &value : values) {
            value = Function::of(grd::fma(value, 0.125f, 0.75f));
        }
    }
    float sum = 0;
    for (T value : values) {
        sum += grd::sum(value);
    }
    out[blockIdx.x * blockDim.x + threadIdx.x] = sum;
}
"""
ITERATORS = ("iterate<half2, ours>", "iterate<half2, toolkit>", "iterate<float, floats>")
BLOCK = 256
HALVES = np.arange(1 << 16, dtype="u2").view("f2")

Values = NDArray[Any]


@dataclasses.dataclass(frozen=True)
class Function:
    exact: Callable[[Values], Values]
    toolkit: str
    least: float
    most: float
    is_relative: bool = True
    takes_either_sign: bool = False

    def holds(self, x: Values) -> Values:
        size = np.abs(x) if self.takes_either_sign else x
        return (size >= self.least) & (size <= self.most)


FUNCTIONS = {
    "exp": Function(np.exp, "h2exp(x)", -9.7, 10.7),
    "exp2": Function(np.exp2, "h2exp2(x)", -14, 15.99),
    "falloff": Function(lambda x: 2**-x, "h2exp2(-x)", 0, np.inf, is_relative=False),
    "log": Function(np.log, "h2log(x)", 2**-14, 65504),
    "rcp": Function(np.reciprocal, "h2rcp(x)", 2**-13, 2**13, takes_either_sign=True),
    "rsqrt": Function(lambda x: x**-0.5, "h2rsqrt(x)", 2**-14, 65504),
    "sin": Function(np.sin, "h2sin(x)", -256, 256, is_relative=False),
    "cos": Function(np.cos, "h2cos(x)", -256, 256, is_relative=False),
}


def module_of(gpu: grd.Connection, name: str, *kernels: str) -> grd.Module:
    options = [f"-DNAME={name}", f"-DTOOLKIT={FUNCTIONS[name].toolkit}", "--use_fast_math"]
    return gpu.module(SOURCE, *kernels, options=options)


def results_of(gpu: grd.Connection, name: str) -> Values:
    """For all halves, in rows: in each lane, and beside a positive, a negative and a NaN."""
    others = [np.full_like(HALVES, other) for other in (1, -1, np.nan)]
    pairs = gpu.asarray(
        [np.column_stack([HALVES, other]) for other in others]
        + [np.column_stack([other, HALVES]) for other in others]
    )
    module_of(gpu, name, "apply")["apply"][pairs.size // 2 // BLOCK, BLOCK](pairs)
    found = pairs.numpy().astype(float)
    return np.concatenate([found[: len(others), :, 0], found[len(others) :, :, 1]])


def worst_error(name: str, results: Values) -> float:
    function = FUNCTIONS[name]
    is_inside = function.holds(HALVES)
    exact = function.exact(HALVES[is_inside].astype(float))
    # The logarithm of 1 must be exact.
    scale = np.maximum(np.abs(exact), 1e-30) if function.is_relative else 1
    return float((np.abs(results[:, is_inside] - exact) / scale).max())


def rates_of(gpu: grd.Connection, name: str) -> list[float]:
    """Values a nanosecond, for each of ITERATORS."""
    blocks, steps = (8192, 1024) if gpu.devices[0]["kind"] == "cuda" else (2, 16)
    out = gpu.zeros(blocks * BLOCK, "f4")
    rates = []
    for kernel in module_of(gpu, name, *ITERATORS).values():
        futures = [kernel[blocks, BLOCK].submit(out, 1, steps, timed=True) for _ in range(9)]
        times = [timing.duration_us for future in futures if (timing := future.result())]
        rates.append(out.size * 8 * steps / statistics.median(times) / 1000)
    return rates


def main() -> None:
    with grd.connect() as gpu:
        print(f"On {gpu.devices[0]['name']}; rates are in values a nanosecond")
        print(f"{'':9}{'worst error':<18}{'grd':>9}{'toolkit':>9}{'float':>9}")
        for name, function in FUNCTIONS.items():
            error = worst_error(name, results_of(gpu, name))
            kind = "relative" if function.is_relative else "absolute"
            rates = "".join(f"{rate:>9.5g}" for rate in rates_of(gpu, name))
            print(f"{name:<9}{error:<9.5f}{kind:<9}{rates}")


if __name__ == "__main__":
    try:
        main()
    except grd.Error as error:
        sys.exit(f"measure_math: {error}")
