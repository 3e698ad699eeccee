"""Times a reduce on Spark from Parquet files, from Spark's own cache, and from grd's.

Spark runs in local mode on every core, beside a daemon of its own from the folder GRD_BIN, with
the devices GRD_TEST_DEVICES. The kernel is light, so the times are those of bringing it the rows.
"""

import argparse
import dataclasses
import json
import math
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from pyspark.sql import SparkSession, functions
from rig import HERE, Bench, BenchError

from grd.spark import ROWS, Frame, Kernel, Stage, Total

SOURCE = """
__global__ void sum_squares(const float *points, double *total, int length, long long n)
{
    long long first = (1LL * blockIdx.x * blockDim.x + threadIdx.x) * ROWS_A_THREAD;
    double sum = 0;
    for (long long i = first * length; i < min(first + ROWS_A_THREAD, n) * length; i++) {
        sum += points[i] * points[i];
    }
    atomicAdd(total, sum);
}
"""
LENGTH = 16
BLOCK = 64
ROWS_A_THREAD = 32
LINE = "{:<26}{:>10}  {:>15}{:>18}"


@dataclasses.dataclass
class Passes:
    variant: str
    times_s: list[float]
    uploaded_bytes: int  # in each


def measure(
    spark: SparkSession, path: str, count: int, uploaded_bytes: Callable[[], int]
) -> Iterator[Passes]:
    """Times `count` passes of each kind, and checks each against Spark's own sum."""
    kernel = Kernel(
        SOURCE,
        "sum_squares",
        lambda rows: Stage(math.ceil(rows / ROWS_A_THREAD / BLOCK), BLOCK),
        options=[f"-DROWS_A_THREAD={ROWS_A_THREAD}"],
    )
    table = spark.read.parquet(path)
    [[expected]] = table.selectExpr("sum(aggregate(point, 0d, (s, x) -> s + x * x))").collect()
    frame = Frame(table, lengths={"point": LENGTH})

    def run(variant: str, times: int) -> Passes:
        before, times_s = uploaded_bytes(), []
        for _ in range(times):
            start = time.perf_counter()
            total = frame.reduce(kernel, "point", Total(), LENGTH, ROWS)
            times_s.append(time.perf_counter() - start)
            if not math.isclose(total, expected, rel_tol=1e-6):
                raise BenchError(f"{variant}: the sum is {total}, not {expected}")
        return Passes(variant, times_s, (uploaded_bytes() - before) // times)

    run("warming up", 1)
    yield run("uncached", count)
    table.persist()
    yield run("Spark's cache, first pass", 1)
    yield run("Spark's cache", count)
    table.unpersist(blocking=True)
    frame.cache()
    yield run("grd's cache, first pass", 1)
    yield run("grd's cache", count)
    frame.uncache()


def write_points(spark: SparkSession, path: str, rows: int) -> None:
    point = functions.array(*(functions.rand(seed).cast("float") for seed in range(LENGTH)))
    spark.range(rows).select(point.alias("point")).write.parquet(path)


def report(bench: Bench, rows: int, count: int) -> None:
    def uploaded_bytes() -> int:
        traffic = json.loads(bench.run("grctl", "--json", "stats"))["traffic"]
        return sum(each["bytes"] for each in traffic if each["kind"] in ("writes", "uploads"))

    os.environ.update(bench.environment, PYSPARK_PYTHON=sys.executable, SPARK_LOCAL_IP="127.0.0.1")
    builder = (
        SparkSession.builder.master("local[*]")
        .config("spark.driver.memory", f"{2048 + rows * LENGTH * 16 // 2**20}m")
        .config("spark.ui.enabled", False)
        .config("spark.ui.showConsoleProgress", False)
    )
    with builder.getOrCreate() as spark:
        path = str(bench.folder / "points")
        write_points(spark, path, rows)
        devices = ", ".join(device["name"] for device in bench.status["devices"])
        cores = spark.sparkContext.defaultParallelism
        print(f"grd {bench.status['version']} on {devices}; Spark {spark.version}, {cores} cores")
        print(f"{rows:,} rows of {LENGTH} floats, {count} passes\n")
        print(LINE.format("VARIANT", "MEDIAN", "LEAST-MOST", "BYTES UPLOADED"))
        for passes in measure(spark, path, count, uploaded_bytes):
            median = f"{statistics.median(passes.times_s):.3f} s"
            spread = f"{min(passes.times_s):.3f}-{max(passes.times_s):.3f}"
            print(LINE.format(passes.variant, median, spread, f"{passes.uploaded_bytes:,}"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=4_000_000)
    parser.add_argument("--passes", type=int, default=7)
    options = parser.parse_args()
    if min(options.rows, options.passes) < 1:
        parser.error("--rows and --passes must be positive")
    programs = Path(os.environ.get("GRD_BIN", HERE.parents[1] / "build/bin")).resolve()
    if not (programs / "grd").exists():
        parser.error(f"there is no grd in {programs}; set GRD_BIN to the folder of built programs")
    devices = os.environ.get("GRD_TEST_DEVICES", "auto")
    with tempfile.TemporaryDirectory(prefix="grd-") as folder:
        bench = Bench(programs, Path(folder), f"devices={devices}")
        with bench.daemon():
            report(bench, options.rows, options.passes)


if __name__ == "__main__":
    try:
        main()
    except BenchError as error:
        sys.exit(f"on_spark: {error}")
