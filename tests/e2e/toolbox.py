"""Kernels for the tests of scheduling. `nap` lets a test keep a stream busy for a set time."""

SOURCE = """
__device__ long long now_ns() {
#ifdef GRD_CPU_DEVICE
    return clock64();
#else
    long long time;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
    return time;
#endif
}
__global__ void nap(const int *in, int *out, int ms) {
    for (long long end = now_ns() + ms * 1000000LL; now_ns() < end;) __nanosleep(200000);
    if (out) *out += 1;
}
__global__ void mix(const unsigned *a, const unsigned *b, unsigned *c, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) c[i] = c[i] * 3u + a[i] * 5u + b[i] + 1u;
}
__global__ void put(int *out, int value) { out[threadIdx.x] = value; }
__global__ void add(const int *in, int *out) { out[threadIdx.x] += in[threadIdx.x]; }
"""
# Each is a way to fault, if `bad` is true. Only a GPU minds the last.
CRASHES = """
#include <assert.h>
__global__ void stray(int *out, bool bad) { *(bad ? (volatile int *)16 : out) = 1; }
__global__ void overrun(int *out, bool bad) {
    for (int i = 0; i < (bad ? 8 << 20 : 1); i += 1024) ((volatile int *)out)[i] = 1;
}
__global__ void traps(int *out, bool bad) { if (bad) __trap(); *out = 1; }
__global__ void doubts(int *out, bool bad) { assert(!bad); *out = 1; }
__global__ void askew(int *out, bool bad) { *(volatile int *)((char *)out + bad) = 1; }
"""
KERNELS = ["nap", "mix", "put", "add"]
# More launches than a stream takes ahead, whatever the kernel's history says.
JAM_COUNT = 300


class Toolbox:
    """Launches these kernels for one client, without waiting."""

    def __init__(self, client):
        self.client = client
        self.module = client.module(SOURCE, *KERNELS)
        self.crashes = None

    def ints(self, count=1):
        return self.client.zeros(count, "int32")

    def nap(self, ms, out=None, reads=None, **fields):
        arrays = [{"array": item} if isinstance(item, int) else item for item in (reads, out)]
        return self.client.launch(self.module, "nap", 1, 1, *arrays, ms, **fields)

    def launch(self, kernel, threads, *args, **fields):
        return self.client.launch(self.module, kernel, 1, threads, *args, **fields)

    def jam(self, ms, out):
        """Keeps an array busy, so that tasks sent now that use it are not issued for that long."""
        self.nap(ms, out)
        fields = {"module": self.module, "kernel": "nap", "grid": 1, "block": 1, "quiet": True}
        args = [None, {"array": out}, 0]
        self.client.send_batch(
            [self.client.request("launch", args=args, **fields) for _ in range(JAM_COUNT - 1)]
        )

    def crash(self, kernel="stray", bad=True, out=None):
        if not self.crashes:
            names = ("stray", "overrun", "traps", "doubts", "askew")
            self.crashes = self.client.module(CRASHES, *names)
        return self.client.launch(self.crashes, kernel, 1, 1, {"array": out or self.ints(2)}, bad)

    def finished(self, request):
        """The last event of a request's task. The client subscribes to `task`."""
        self.client.reply(request)
        return self.client.events_of("task", id=request)[-1]
