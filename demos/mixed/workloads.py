"""Inputs for the four kernels, and what NumPy makes of them in float64.

`size` scales a workload: 1 is the least that its kernel takes, and GPU_SIZE fills a GPU.
"""

import dataclasses
import functools
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import grd

GPU_SIZE = 4096
CHECKED = 256  # of the results, against NumPy

Values = NDArray[Any]


@dataclasses.dataclass
class Workload:
    launch: grd.Launch
    out: grd.Array
    arguments: tuple[Any, ...]
    expected: Callable[[Values], Values]
    """Gives the rows of `out` that have these indices."""

    def run(self, share: float) -> grd.Array:
        self.launch(share, self.out, *self.arguments)
        return self.out

    def check(self) -> None:
        """The float path is the tuner's yardstick, so it is itself checked."""
        found = self.run(0).numpy()
        rows = np.linspace(0, len(found) - 1, min(len(found), CHECKED), dtype=int)
        expected = self.expected(rows)
        np.testing.assert_allclose(found[rows], expected, atol=1e-4 * np.abs(expected).max())


def kernel_of(gpu: grd.Connection, name: str) -> grd.Kernel:
    return gpu.load(Path(__file__).with_name(f"{name}.cu"), name, options=["--use_fast_math"])[name]


def on_device(gpu: grd.Connection, *arrays: Values) -> list[grd.Array]:
    return [gpu.asarray(array, "f4") for array in arrays]


def black_scholes(gpu: grd.Connection, size: int, scenarios: int = 64) -> Workload:
    count, rate, volatility = 4096 * size, 0.02, 0.3
    random = np.random.default_rng(0)
    spots, strikes = random.uniform(70, 130, (2, count))
    years = random.uniform(0.25, 5, count)
    shocks = np.exp(random.normal(0, 0.1, (scenarios, 2)))

    def expected(rows: Values) -> Values:
        normal = np.vectorize(lambda d: math.erfc(-d / math.sqrt(2)) / 2)
        spot = np.outer(shocks[:, 0], spots[rows])
        strike = strikes[rows] * np.exp(-rate * years[rows])
        deviation = np.outer(shocks[:, 1], volatility * np.sqrt(years[rows]))
        d1 = np.log(spot / strike) / deviation + deviation / 2
        return np.asarray(np.mean(spot * normal(d1) - strike * normal(d1 - deviation), axis=0))

    arguments = (*on_device(gpu, spots, strikes, years, shocks), scenarios, rate, volatility)
    launch = kernel_of(gpu, "black_scholes")[count // 1024, 256]
    return Workload(launch, gpu.zeros(count, "f4"), arguments, expected)


def nbody(gpu: grd.Connection, size: int) -> Workload:
    count, softening = 1024 * math.ceil(size / 8), 0.1
    random = np.random.default_rng(0)
    places, masses = random.normal(0, 1, (count, 3)), random.uniform(0.5, 1.5, count)

    def acceleration(place: Values) -> Values:
        gaps = places - place
        return np.asarray(masses * ((gaps**2).sum(axis=1) + softening**2) ** -1.5 @ gaps)

    return Workload(
        kernel_of(gpu, "nbody")[count // 512, 128],
        gpu.zeros((count, 3), "f4"),
        (*on_device(gpu, np.column_stack([places, masses])), count, softening),
        lambda rows: np.array([acceleration(place) for place in places[rows]]),
    )


def kmeans(gpu: grd.Connection, size: int) -> Workload:
    """The points form no clusters, which makes close calls between two centres common."""
    count = 1024 * size
    random = np.random.default_rng(0)
    points, centres = (random.standard_normal((rows, 16), "f4") for rows in (count, 256))
    return Workload(
        kernel_of(gpu, "kmeans")[count // 1024, 256],
        gpu.zeros(count, "i4"),
        tuple(on_device(gpu, points, centres)),
        lambda rows: np.linalg.norm(points[rows, None] - centres.astype(float), axis=2).argmin(1),
    )


def bilateral(gpu: grd.Connection, size: int) -> Workload:
    """The image is a noisy pattern of shaded squares, with hard edges."""
    side = math.isqrt(size)
    width, height, radius, spatial_sigma, range_sigma = 100 * side, 40 * side, 7, 4, 0.1
    y, x = np.ogrid[:height, :width]
    pixels = 0.3 + 0.4 * ((x // 29 + y // 23) % 2) + 0.1 * np.sin(x / 11) * np.cos(y / 17)
    pixels += np.random.default_rng(0).normal(0, 0.04, pixels.shape)

    def expected(indices: Values) -> Values:
        span = np.arange(-radius, radius + 1)
        rows, columns = np.divmod(indices[:, None, None], width)
        windows = pixels[
            (rows + span[:, None]).clip(0, height - 1), (columns + span).clip(0, width - 1)
        ]
        distances = (span[:, None] ** 2 + span**2) / spatial_sigma**2
        weights = np.exp(-(distances + ((windows - pixels[rows, columns]) / range_sigma) ** 2) / 2)
        return np.asarray(np.average(windows, axis=(1, 2), weights=weights))

    launch = kernel_of(gpu, "bilateral")[(math.ceil(width / 128), math.ceil(height / 16)), (32, 8)]
    arguments = (*on_device(gpu, pixels), width, height, range_sigma)
    return Workload(launch, gpu.zeros(width * height, "f4"), arguments, expected)


WORKLOADS: dict[str, Callable[[grd.Connection, int], Workload]] = {
    "black-scholes": black_scholes,
    "black-scholes-once": functools.partial(black_scholes, scenarios=1),
    "n-body": nbody,
    "k-means": kmeans,
    "bilateral": bilateral,
}
