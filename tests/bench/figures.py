"""What the benchmark measures, and the targets."""

import dataclasses


@dataclasses.dataclass
class Figure:
    """The spread runs from the 10th percentile to the 90th."""

    variant: str
    median_us: float
    low_us: float
    high_us: float
    samples: int
    checksum: str = "0"


@dataclasses.dataclass
class Target:
    """At most `ratio` times the baseline's time, or else at most `time_us`."""

    text: str
    ratio: float | None = None
    time_us: float = 0


@dataclasses.dataclass
class Row:
    name: str
    grd: Figure
    baseline: Figure | None
    target: Target
    others: list[Figure] = dataclasses.field(default_factory=list)
    size_bytes: int | None = None  # of a transfer, whose figures are shown as rates

    def ratio(self, figure: Figure) -> float | None:
        """Of times, or for a transfer of rates."""
        if not self.baseline:
            return None
        times = figure.median_us / self.baseline.median_us
        return 1 / times if self.size_bytes else times

    def shown(self, figure: Figure) -> tuple[str, list[float]]:
        """A unit, and in it the median and the two ends of the spread."""
        if self.size_bytes:
            times_us = (figure.median_us, figure.high_us, figure.low_us)
            return "GB/s", [self.size_bytes / time_us / 1000 for time_us in times_us]
        scale, unit = (1000, "ms") if figure.median_us >= 1000 else (1, "us")
        return unit, [each / scale for each in (figure.median_us, figure.low_us, figure.high_us)]

    def is_met(self) -> bool | None:
        if not self.baseline:
            return None
        if self.target.ratio:
            return self.grd.median_us <= self.target.ratio * self.baseline.median_us
        return self.grd.median_us <= self.target.time_us

    def figures(self) -> list[Figure]:
        return [self.grd, *([self.baseline] if self.baseline else []), *self.others]


@dataclasses.dataclass
class Level:
    """A row that is no time, and whose target is a limit of its own."""

    name: str
    variant: str
    value: float
    unit: str
    limit: float

    def is_met(self) -> bool:
        return self.value <= self.limit
