"""What the tests of grd.spark share: daemons that stand for hosts, and kernels."""

import contextlib

import numpy as np
from pyspark.sql import functions

from grd.spark import Kernel, Stage
from harness import Daemon
from observing import Meter

SOURCE = """
__device__ int row() { return blockIdx.x * blockDim.x + threadIdx.x; }

__global__ void saxpy(const double *x, double *y, double a, int n) {
    if (row() < n) y[row()] += a * x[row()];
}

__global__ void sum(const double *x, double *total, int n) {
    if (row() < n) atomicAdd(total, x[row()]);
}

__global__ void extremes(const int *x, int *least, int *most, int n) {
    if (row() < n) {
        atomicMin(least, x[row()]);
        atomicMax(most, x[row()]);
    }
}

// y = x @ matrix for rows of three, with a thread for each of y's elements.
__global__ void project(const float *x, const float *matrix, float *y, int width, int n) {
    int column = blockIdx.y * blockDim.y + threadIdx.y;
    if (row() >= n || column >= width) return;
    for (int i = 0; i < 3; i++) {
        y[row() * width + column] += x[row() * 3 + i] * matrix[i * width + column];
    }
}

// Each stage halves what is left to add up.
__global__ void tree_sum(const double *x, double *work, double *total, int stage, int n) {
    if (row() >= n) return;
    if (stage == 0) {
        work[row()] = x[row()];
        return;
    }
    int gap = 1 << (stage - 1);
    if (row() % (2 * gap) == 0 && row() + gap < n) work[row()] += work[row() + gap];
    if (row() == 0) *total = work[0];
}

__global__ void copy_all(const bool *a, const signed char *b, const short *c, const int *d,
                         const long long *e, const float *f, bool *a2, signed char *b2, short *c2,
                         int *d2, long long *e2, float *f2, int n) {
    int i = row();
    if (i < n) a2[i] = a[i], b2[i] = b[i], c2[i] = c[i], d2[i] = d[i], e2[i] = e[i], f2[i] = f[i];
}

__global__ void count_up(unsigned *x, int n) {
    if (row() < n) x[row()] = row();
}
"""

SAXPY = Kernel(SOURCE, "saxpy")
SUM = Kernel(SOURCE, "sum")
EXTREMES = Kernel(SOURCE, "extremes")
PROJECT = Kernel(SOURCE, "project", lambda rows: Stage((rows // 32 + 1, 2), (32, 2)))
TREE_SUM = Kernel(
    SOURCE, "tree_sum", lambda rows: [Stage(rows // 64 + 1, 64)] * (rows.bit_length() + 1)
)
COPY_ALL = Kernel(SOURCE, "copy_all")
COUNT_UP = Kernel(SOURCE, "count_up")

COUNT = 2000
X = np.arange(COUNT, dtype="f8")
Y = X % 7
COLUMN_BYTES = X.nbytes


def numbers(spark, count=COUNT, partitions=4):
    """Has the columns x and y, as above, and a name for each row."""
    row = functions.col("id")
    return spark.range(count, numPartitions=partitions).select(
        row.cast("double").alias("x"),
        (row % 7).cast("double").alias("y"),
        functions.concat(functions.lit("row "), row).alias("name"),
    )


class Host:
    """A daemon at a fixed address, which may be killed and replaced."""

    def __init__(self, socket, cache_dir):
        self.socket = socket
        self._cache_dir = cache_dir
        self._start()

    def _start(self):
        self.daemon = Daemon(socket=self.socket, cache_dir=self._cache_dir)
        self.admin = self.daemon.connect()

    def replace(self):
        self.daemon.disconnect()
        self.daemon.process.kill()
        self.daemon.process.wait()
        self.daemon.scratch.cleanup()
        self._start()

    def kept(self):
        """The names of the cached columns."""
        return [each["name"] for each in self.admin.call("published")["arrays"] if each["keep"]]

    def clients(self):
        return [client["name"] for client in self.admin.call("status")["clients"]]

    @contextlib.contextmanager
    def quota(self, size_bytes):
        user = self.admin.call("status")["clients"][0]["user"]
        self.admin.call("limit", user=user, memory=size_bytes)
        try:
            yield
        finally:
            self.admin.call("limit", user=user, memory=0)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.daemon.__exit__()


class Hosts(list):
    def kept(self):
        return [name for host in self for name in host.kept()]

    def meter(self):
        return Traffic(self)


class Traffic:
    """The bytes that the daemons have taken from clients and given them, since this was made."""

    def __init__(self, hosts):
        self._meters = [Meter(host.admin) for host in hosts]

    @property
    def uploaded(self):
        return sum(meter.bytes("writes") + meter.bytes("uploads") for meter in self._meters)

    @property
    def downloaded(self):
        return sum(meter.bytes("reads") for meter in self._meters)
