"""Fits a logistic regression to a CSV file by Newton's method, on Spark and grd.

The last of the columns that are read is the label, 0 or 1. The rows go to the daemons once. Each
round sends only the weights, and gets back the loss with its gradient and Hessian.
"""

import argparse

import numpy as np
from numpy.typing import NDArray
from pyspark.sql import SparkSession

import csv_table
from grd.spark import ROWS, Frame, Kernel, New, Stage, Total
from launcher import launch

SOURCE = """
// A row has d values. The last is its label, in whose place the model has a 1 for the intercept.
__device__ double feature(const double *row, int index, int d)
{
    return index == d - 1 ? 1 : row[index];
}

// Gives each row's loss, and its first two derivatives by the row's score.
__global__ void score(const double *rows, const double *weights, double *terms, int d, long long n)
{
    long long row = 1LL * blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= n) {
        return;
    }
    double z = 0;
    for (int index = 0; index < d; index++) {
        z += weights[index] * feature(rows + row * d, index, d);
    }
    double label = rows[row * d + d - 1];
    double chance = 1 / (1 + exp(-z));
    terms[row * 3] = fmax(z, 0.0) + log1p(exp(-fabs(z))) - label * z;
    terms[row * 3 + 1] = chance - label;
    terms[row * 3 + 2] = chance * (1 - chance);
}

// Threads take an entry of the Hessian along x and y, and a run of rows along z.
__global__ void add_up(const double *rows, const double *terms, double *loss, double *gradient,
                       double *hessian, int d, long long n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    int j = blockIdx.y * blockDim.y + threadIdx.y;
    if (i >= d || j >= d) {
        return;
    }
    double sum = 0, slope = 0, curvature = 0;
    long long end = n * (blockIdx.z + 1) / gridDim.z;
    for (long long row = n * blockIdx.z / gridDim.z; row < end; row++) {
        double x = feature(rows + row * d, i, d);
        sum += terms[row * 3];
        slope += terms[row * 3 + 1] * x;
        curvature += terms[row * 3 + 2] * x * feature(rows + row * d, j, d);
    }
    atomicAdd(&hessian[j * d + i], curvature);
    if (j == 0) {
        atomicAdd(&gradient[i], slope);
    }
    if (i == 0 && j == 0) {
        atomicAdd(loss, sum);
    }
}
"""
RUNS = 256
TILE = 8
MAX_ROUNDS = 100
TOLERANCE = 1e-10  # of the loss: the least gain that is worth another step

Floats = NDArray[np.float64]


def fit(rows: Frame, d: int, c: float) -> tuple[Floats, int]:
    """Gives the weights, with the intercept last, and the rounds taken.

    They minimize the loss plus their own squares over 2c, where the intercept does not count.
    """
    tiles = (d + TILE - 1) // TILE
    score = Kernel(SOURCE, "score")
    add_up = Kernel(SOURCE, "add_up", lambda _: Stage((tiles, tiles, RUNS), (TILE, TILE)))
    penalty = np.append(np.full(d - 1, 1 / c), 0)

    weights, step, least_loss = np.zeros(d), np.zeros(d), np.inf
    for rounds in range(1, MAX_ROUNDS + 1):
        trial = weights - step
        scored = rows.map(score, "values", trial, New("terms", 3), d, ROWS)
        totals = Total(), Total(d), Total((d, d))
        loss, gradient, hessian = scored.reduce(add_up, "values", "terms", *totals, d, ROWS)
        loss += penalty @ trial**2 / 2
        if loss > least_loss:  # the step went too far
            step /= 2
            continue
        weights, least_loss = trial, loss
        gradient += penalty * weights
        step = np.linalg.solve(hessian + np.diag(penalty), gradient)
        if gradient @ step < TOLERANCE * loss:
            return weights - step, rounds
    raise ValueError(f"the weights still move after {MAX_ROUNDS} rounds; try a smaller -c")


def check_labels(rows: Frame, name: str) -> None:
    labels = rows.to_spark().selectExpr("element_at(values, -1)").distinct().take(3)
    found = sorted(label for (label,) in labels)
    if found != [0, 1]:
        raise ValueError(
            f"the labels in {name!r} must be 0 and 1, with some of each, but it has "
            f"{', '.join(f'{label:g}' for label in found)}; name the label last in --columns"
        )


def check(rows: Frame, c: float, weights: Floats) -> None:
    from sklearn.linear_model import LogisticRegression

    values = np.array([row["values"] for row in rows.to_spark().collect()])
    model = LogisticRegression(C=c, solver="newton-cholesky", tol=1e-10)
    model.fit(values[:, :-1], values[:, -1])
    gap = np.abs(np.append(model.coef_, model.intercept_) - weights).max()
    if gap > 1e-6 * max(np.abs(weights).max(), 1):
        raise ValueError(f"scikit-learn's weights differ by up to {gap:.3g}")
    print(f"scikit-learn agrees: its weights differ by at most {gap:.1e}")


def main(spark: SparkSession, options: argparse.Namespace) -> None:
    if not options.c > 0:
        raise ValueError(f"-c must be positive, not {options.c}")
    table, names = csv_table.read(spark, options)
    *features, label = names
    rows = Frame(table, lengths={"values": len(names)}).cache()
    check_labels(rows, label)
    weights, rounds = fit(rows, len(names), options.c)
    print(f"weights for {label!r}, after {rounds} rounds")
    for name, weight in zip([*features, "(intercept)"], weights, strict=True):
        print(f"{weight:12.6g}  {name}")
    if options.check:
        check(rows, options.c, weights)
    rows.uncache()


parser = argparse.ArgumentParser(prog="logistic_regression", description=__doc__)
csv_table.add_arguments(parser)
parser.add_argument(
    "-c", type=float, default=1, help="the less, the smaller the weights (default: 1)"
)
parser.add_argument("--check", action="store_true", help="compare with scikit-learn, on the driver")

if __name__ == "__main__":
    launch(parser, main)
