"""Computes y = a * x + y on the daemon that GRD_ADDRESS names, or else on the usual one."""

import sys

import numpy as np

import grd

SOURCE = """
__global__ void saxpy(const float *x, float *y, float a, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) {
        y[i] += a * x[i];
    }
}
"""
COUNT = 1_000_000
BLOCK = 256


def main() -> None:
    with grd.connect() as gpu:
        saxpy = gpu.kernel(SOURCE, "saxpy")
        x = gpu.asarray(np.arange(COUNT, dtype=np.float32))
        y = gpu.zeros(COUNT, np.float32)
        y.fill(1)
        saxpy[(COUNT + BLOCK - 1) // BLOCK, BLOCK](x, y, 2.0, COUNT)  # returns at once
        result = y.numpy()  # waits for the launch

    if not np.array_equal(result, 2 * np.arange(COUNT) + 1):
        sys.exit("saxpy: the result is wrong")
    print(f"y = {result[0]:.0f}, {result[1]:.0f}, {result[2]:.0f}, ..., {result[-1]:.0f}")


if __name__ == "__main__":
    try:
        main()
    except grd.Error as error:
        sys.exit(f"saxpy: {error}")
