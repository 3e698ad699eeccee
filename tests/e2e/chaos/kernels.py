"""What the bystanders run. Unsigned arithmetic wraps alike on every device and in NumPy."""

import numpy as np

# A kernel that naps does so in one thread, so a restart finds its output half written.
PLAIN = """
#define EACH(i) \\
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
__device__ void nap(int ms) {
    if (blockIdx.x == 0 && threadIdx.x == 1) for (int i = 0; i < ms; i++) __nanosleep(1000000);
}
__global__ void stir(const unsigned *x, unsigned *y, int n) { EACH(i) y[i] = y[i] * 3 + x[i] + 1; }
__global__ void derive(const unsigned *x, unsigned *y, int n) { EACH(i) y[i] = x[i] * 5 + i; }
__global__ void slow_stir(const unsigned *x, unsigned *y, int n, int ms) {
    nap(ms);
    EACH(i) y[i] = y[i] * 3 + x[i] + 1;
}
__global__ void slow_derive(const unsigned *x, unsigned *y, int n, int ms) {
    nap(ms);
    EACH(i) y[i] = x[i] * 5 + i;
}
__global__ void stamp(unsigned *y, int n, unsigned first) { EACH(i) y[i] = first + i; }
__global__ void advance(unsigned *y, int n) { EACH(i) y[i] += 1; }
"""
STATEFUL = """
__device__ unsigned total = 11;
__constant__ unsigned factor = 7;
__global__ void accrue(const unsigned *x, unsigned *y) { *y = total = total * factor + *x; }
"""
PRINTING = """
__global__ void say(const unsigned *x) { printf("%u\\n", *x); }
"""
MODULES = {
    PLAIN: ["stir", "derive", "slow_stir", "slow_derive", "stamp", "advance"],
    STATEFUL: ["accrue"],
    PRINTING: ["say"],
}
BLOCK = 64
# After a fault, a CPU device lets other kernels run on for a quarter of a second. This is longer.
OUTLASTING_MS = 600


def grid_for(count):
    return min(count // BLOCK + 1, 16)


def stir(x, y):
    return y * np.uint32(3) + x + np.uint32(1)


def derive(x):
    return x * np.uint32(5) + np.arange(x.size, dtype="uint32")


def noise(random, count):
    return np.frombuffer(random.randbytes(4 * count), "uint32")
