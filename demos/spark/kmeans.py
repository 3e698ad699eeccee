"""Clusters the rows of a CSV file by k-means, on Spark and grd.

The points go to the daemons once. Each round sends only the centers, and gets back their sums.
"""

import argparse
import dataclasses
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pyspark.sql import SparkSession, functions

import csv_table
from grd.spark import ROWS, STAGE, Frame, Kernel, New, Scratch, Stage, Total
from launcher import launch

SOURCE = """
__global__ void assign(const double *points, const double *centers, int *cluster, double *square,
                       int k, int d, long long n)
{
    long long row = 1LL * blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= n) {
        return;
    }
    for (int center = 0; center < k; center++) {
        double sum = 0;
        for (int axis = 0; axis < d; axis++) {
            double gap = points[row * d + axis] - centers[center * d + axis];
            sum += gap * gap;
        }
        if (center == 0 || sum < square[row]) {
            square[row] = sum;
            cluster[row] = center;
        }
    }
}

// Each cluster gets d + 2 sums: of its points' coordinates, of their squared distances, and of 1.
// Threads take a sum along x and a run of rows along y. Stage 0 adds up each run, and stage 1 the
// runs. There are no atomics, so the same clusters always give exactly the same sums.
__global__ void add_up(const double *points, const int *cluster, const double *square,
                       double *runs, double *sums, int run_count, int k, int d, int stage,
                       long long n)
{
    int which = blockIdx.x * blockDim.x + threadIdx.x;
    long long y = blockIdx.y * blockDim.y + threadIdx.y;
    int width = d + 2;
    if (which >= width) {
        return;
    }
    if (stage == 0 && y < run_count) {
        for (long long row = n * y / run_count; row < n * (y + 1) / run_count; row++) {
            double term = which < d ? points[row * d + which] : which == d ? square[row] : 1;
            runs[(y * k + cluster[row]) * width + which] += term;
        }
    }
    if (stage == 1 && y < k) {
        for (long long run = 0; run < run_count; run++) {
            sums[y * width + which] += runs[(run * k + y) * width + which];
        }
    }
}
"""
RUNS = 1024
TILE = 8
SAMPLE_ROWS = 10_000
MAX_ROUNDS = 300

Floats = NDArray[np.float64]


@dataclasses.dataclass
class Clusters:
    centers: Floats
    sizes: NDArray[Any]
    inertia: float  # the sum of the points' squared distances from their centers


class Lloyd:
    """Rounds of Lloyd's algorithm, for k centers of d dimensions."""

    def __init__(self, k: int, d: int) -> None:
        across = (d + 2) // TILE + 1
        stages = [Stage((across, down // TILE + 1), (TILE, TILE)) for down in (RUNS, k)]
        self._assign = Kernel(SOURCE, "assign")
        self._add_up = Kernel(SOURCE, "add_up", lambda rows: stages)

    def improve(self, points: Frame, centers: Floats) -> Clusters:
        """Moves each center to the mean of the points that are nearest to it, if there are any."""
        k, d = centers.shape
        assigned = points.map(
            self._assign, "values", centers, New("cluster"), New("square"), k, d, ROWS
        )
        columns = "values", "cluster", "square"
        runs, total = Scratch((RUNS, k, d + 2)), Total((k, d + 2))
        sums = assigned.reduce(self._add_up, *columns, runs, total, RUNS, k, d, STAGE, ROWS)
        sizes = sums[:, d + 1 :]
        means = np.divide(sums[:, :d], sizes, out=centers.copy(), where=sizes > 0)
        return Clusters(means, sizes.ravel().astype(int), float(sums[:, d].sum()))


def fit(points: Frame, centers: Floats) -> tuple[Clusters, int]:
    """Gives the clusters, and the rounds taken."""
    lloyd = Lloyd(*centers.shape)
    for rounds in range(1, MAX_ROUNDS + 1):
        clusters = lloyd.improve(points, centers)
        if np.array_equal(clusters.centers, centers):
            return clusters, rounds
        centers = clusters.centers
    raise ValueError(f"the centers still move after {MAX_ROUNDS} rounds; try another --seed")


def first_centers(points: Frame, k: int, seed: int) -> Floats:
    """By k-means++ on a sample: the farther a point is from those chosen, the likelier it is."""
    rows = points.to_spark().orderBy(functions.rand(seed)).take(max(SAMPLE_ROWS, k))
    sample = np.unique([row["values"] for row in rows], axis=0)
    if not 1 <= k <= len(sample):
        raise ValueError(f"cannot make {k} clusters of {len(sample)} different points")
    generator = np.random.default_rng(seed)
    centers = [generator.choice(sample)]
    squares = np.full(len(sample), np.inf)
    while len(centers) < k:
        squares = np.minimum(squares, ((sample - centers[-1]) ** 2).sum(axis=1))
        centers.append(generator.choice(sample, p=squares / squares.sum()))
    return np.array(centers)


def check(points: Frame, start: Floats, clusters: Clusters) -> None:
    from sklearn.cluster import KMeans

    values = np.array([row["values"] for row in points.to_spark().collect()])
    model = KMeans(len(start), init=start, n_init=1, max_iter=MAX_ROUNDS, tol=0).fit(values)
    gap = np.abs(model.cluster_centers_ - clusters.centers).max()
    if gap > 1e-9 * np.abs(values).max():
        raise ValueError(f"scikit-learn's centers differ by up to {gap:.3g}")
    print(f"scikit-learn agrees: its centers differ by at most {gap:.1e}")


def main(spark: SparkSession, options: argparse.Namespace) -> None:
    table, names = csv_table.read(spark, options)
    points = Frame(table, lengths={"values": len(names)}).cache()
    start = first_centers(points, options.k, options.seed)
    clusters, rounds = fit(points, start)
    print(f"{clusters.sizes.sum()} points, {rounds} rounds, inertia {clusters.inertia:.6g}")
    print(*(f"{name:>12}" for name in ("size", *names)))
    for size, center in zip(clusters.sizes, clusters.centers, strict=True):
        print(f"{size:12}", *(f"{value:12.6g}" for value in center))
    if options.check:
        check(points, start, clusters)
    points.uncache()


parser = argparse.ArgumentParser(prog="kmeans", description=__doc__)
csv_table.add_arguments(parser)
parser.add_argument("-k", type=int, default=3, help="how many clusters (default: 3)")
parser.add_argument("--seed", type=int, default=0, help="chooses the first centers (default: 0)")
parser.add_argument("--check", action="store_true", help="compare with scikit-learn, on the driver")

if __name__ == "__main__":
    launch(parser, main)
