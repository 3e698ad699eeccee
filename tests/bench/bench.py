"""Measures grd beside its baselines, on a daemon of its own with default settings.

bench_grd, bench_native and bench_socket, in the folder GRD_BIN, and on_python.py each do the timing
for one side in a process of their own. Without a GPU only transfer-socket has a baseline and a
target. GRD_BENCH_ARGUMENTS holds further arguments for the daemon.
"""

import argparse
import contextlib
import dataclasses
import importlib.util
import json
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
START_TIMEOUT_S = 60
PROGRAM_TIMEOUT_S = 120


class BenchError(Exception):
    """A program failed, or a result is wrong."""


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


class Bench:
    """A running daemon, and the programs that measure it."""

    def __init__(self, programs: Path, folder: Path) -> None:
        self.programs = programs
        self.folder = folder
        self.environment = {**os.environ, "GRD_ADDRESS": str(folder / "grd.sock")}
        python_path = [str(HERE.parents[1] / "clients/python"), os.environ.get("PYTHONPATH")]
        self.environment["PYTHONPATH"] = os.pathsep.join(filter(None, python_path))
        self.environment.pop("GRD_STAGING", None)
        self.status: dict[str, Any] = {}

    @property
    def has_gpu(self) -> bool:
        return bool(self.status["devices"][0]["kind"] == "cuda")

    @property
    def transfer_mib(self) -> int:
        return 1024 if self.has_gpu else 256

    @contextlib.contextmanager
    def daemon(self) -> Iterator[None]:
        command = [str(self.programs / "grd"), "--socket", self.environment["GRD_ADDRESS"]]
        command += ["--set", f"cache_dir={self.folder / 'cache'}"]
        command += shlex.split(os.environ.get("GRD_BENCH_ARGUMENTS", ""))
        log = self.folder / "log"
        with log.open("w") as file, subprocess.Popen(command, stdout=file, stderr=file) as process:
            try:
                self.wait_for(process)
                yield
            except BenchError as error:
                raise BenchError(f"{error}\nThe daemon's log:\n{log.read_text()}") from None
            finally:
                process.terminate()
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(10)
                process.kill()

    def wait_for(self, daemon: subprocess.Popen[bytes]) -> None:
        deadline = time.monotonic() + START_TIMEOUT_S
        while daemon.poll() is None and time.monotonic() < deadline:
            with contextlib.suppress(BenchError):
                self.status = json.loads(self.run("grctl", "--json", "status"))
                return
            time.sleep(0.05)
        raise BenchError("grd did not start")

    def run(self, program: str, *arguments: str) -> str:
        """`program` is in GRD_BIN, or at an absolute path."""
        command = [str(self.programs / program), *arguments]
        try:
            result = subprocess.run(
                command,
                env=self.environment,
                capture_output=True,
                text=True,
                timeout=PROGRAM_TIMEOUT_S,
            )
        except subprocess.TimeoutExpired as error:
            raise BenchError(str(error)) from None
        if result.returncode:
            raise BenchError(
                f"{shlex.join(command)} ended with {result.returncode}:\n{result.stderr}"
            )
        return result.stdout

    def figures(self, program: str, *arguments: str) -> list[Figure]:
        return [Figure(**json.loads(line)) for line in self.run(program, *arguments).splitlines()]

    def baselines(self, *arguments: str) -> list[Figure]:
        return self.figures("bench_native", *arguments) if self.has_gpu else []

    def first_result(self, variant: str, count: int, program: str, *arguments: str) -> Figure:
        """Times new processes up to their result. The first one only warms the caches."""
        times_us = []
        for _ in range(count + 1):
            start_ns = time.clock_gettime_ns(time.CLOCK_MONOTONIC)
            times_us.append((int(self.run(program, "first-result", *arguments)) - start_ns) / 1000)
        deciles = statistics.quantiles(times_us[1:], n=10, method="inclusive")
        return Figure(variant, deciles[4], deciles[0], deciles[8], count)


def take_best(figures: list[Figure], prefix: str = "") -> Figure | None:
    """Removes and returns the fastest figure whose variant starts so."""
    matches = [figure for figure in figures if figure.variant.startswith(prefix)]
    best = min(matches, key=lambda figure: figure.median_us, default=None)
    if best:
        figures.remove(best)
    return best


def measure_launch(bench: Bench) -> Iterator[Row]:
    [grd] = bench.figures("bench_grd", "launch")
    yield Row("launch", grd, take_best(bench.baselines("launch")), Target("1.3 x", ratio=1.3))


def measure_launch_python(bench: Bench) -> Iterator[Row]:
    script = str(HERE / "on_python.py")
    grd, *others = bench.figures(sys.executable, script, "grd")
    has_cupy = bench.has_gpu and importlib.util.find_spec("cupy")
    baselines = bench.figures(sys.executable, script, "cupy") if has_cupy else []
    baseline = take_best(baselines)
    yield Row("launch-python", grd, baseline, Target("1.0 x", ratio=1), others + baselines)


def measure_round_trip(bench: Bench) -> Iterator[Row]:
    [grd] = bench.figures("bench_grd", "round-trip")
    others = bench.baselines("round-trip")
    yield Row("round-trip", grd, take_best(others, "bare"), Target("75 us", time_us=75), others)


def measure_first_result(bench: Bench) -> Iterator[Row]:
    grd = bench.first_result("grd", 41, "bench_grd")
    baseline = None
    if bench.has_gpu:
        cubin = str(bench.folder / "small.cubin")
        bench.run("bench_native", "cubin", cubin)
        baseline = bench.first_result("own context", 5, "bench_native", cubin)
    yield Row("first-result", grd, baseline, Target("10 ms", time_us=10_000))


def measure_image(bench: Bench) -> Iterator[Row]:
    # A processor would need minutes for the large image.
    for side in (1024, 4096) if bench.has_gpu else (256, 1024):
        sync, grd = bench.figures("bench_grd", "img", str(side))
        others = [sync, *bench.baselines("img", str(side))]
        # The target is 0.9 of the baseline's speed.
        target = Target("1.11 x", ratio=1 / 0.9)
        row = Row(f"img {side}", grd, take_best(others, "by hand"), target, others)
        yield row
        checksums = {figure.variant: figure.checksum for figure in row.figures()}
        if len(set(checksums.values())) > 1:
            raise BenchError(f"{row.name}: the results differ: {checksums}")


def transfer_rows(
    name: str, size_mib: int, rate: float, grd: list[Figure], baselines: list[Figure]
) -> Iterator[Row]:
    """Each variant has given two figures, up and then down. The target is a part of a rate."""
    for index, direction in enumerate(("up", "down")):
        ours, theirs = grd[index::2], baselines[index::2]
        baseline = theirs[0] if theirs else None
        target = Target(f"{rate} x", ratio=1 / rate)
        others = ours[1:] + theirs[1:]
        yield Row(f"{name} {direction}", ours[0], baseline, target, others, size_mib << 20)


def measure_transfer(bench: Bench) -> Iterator[Row]:
    arguments = ("transfer", str(bench.transfer_mib))
    grd = bench.figures("bench_grd", *arguments)
    yield from transfer_rows("transfer", bench.transfer_mib, 0.9, grd, bench.baselines(*arguments))


def measure_transfer_socket(bench: Bench) -> Iterator[Row]:
    arguments = ("transfer-socket", str(bench.transfer_mib))
    grd = bench.figures("bench_grd", *arguments)
    bare = bench.figures("bench_socket", *arguments)
    yield from transfer_rows("transfer-socket", bench.transfer_mib, 0.8, grd, bare)


ROWS: dict[str, Callable[[Bench], Iterator[Row]]] = {
    "launch": measure_launch,
    "launch-python": measure_launch_python,
    "round-trip": measure_round_trip,
    "first-result": measure_first_result,
    "transfer": measure_transfer,
    "transfer-socket": measure_transfer_socket,
    "img": measure_image,
}
LINE = "{:<22}{:<24}{:>11}  {:<21}{:>7}  {}"


def print_heading(bench: Bench) -> None:
    names = ", ".join(device["name"] for device in bench.status["devices"])
    note = "" if bench.has_gpu else " (the CPU device: no GPU baselines)"
    print(f"grd {bench.status['version']} on {names}{note}")
    print("A ratio is a time or a rate over the baseline's, which is the line below grd's.\n")
    print(LINE.format("ROW", "VARIANT", "MEDIAN", "10TH-90TH PERCENTILE", "RATIO", "TARGET"))


def print_row(row: Row) -> None:
    for figure in row.figures():
        unit, (median, low, high) = row.shown(figure)
        ratio = row.ratio(figure)
        verdict = f"{row.target.text}: {'met' if row.is_met() else 'MISSED'}"
        line = LINE.format(
            row.name if figure is row.grd else "",
            figure.variant,
            f"{median:.2f} {unit}",
            f"{low:.2f}-{high:.2f}",
            f"{ratio:.3f}" if ratio else "",
            verdict if figure is row.grd and row.baseline else "",
        )
        print(line.rstrip(), flush=True)


def describe(bench: Bench, rows: list[Row]) -> dict[str, Any]:
    return {
        "version": bench.status["version"],
        "devices": [device["name"] for device in bench.status["devices"]],
        "rows": [
            {**dataclasses.asdict(row), "ratio": row.ratio(row.grd), "met": row.is_met()}
            for row in rows
        ],
    }


def measure_rows(bench: Bench, names: list[str], failed: list[str]) -> Iterator[Row]:
    """A row that fails is reported and noted in `failed`, and the others go on."""
    for name in names:
        try:
            yield from ROWS[name](bench)
        except (BenchError, OSError, TypeError, ValueError) as error:
            # The last two come from a program that printed something other than its figures.
            print(f"tests/bench/run: {name}: {error}", file=sys.stderr, flush=True)
            failed.append(name)


def main() -> None:
    parser = argparse.ArgumentParser(prog="tests/bench/run", description=__doc__)
    parser.add_argument("--json", action="store_true", help="print the figures as JSON")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(ROWS)}")
    arguments = parser.parse_args()
    for name in set(arguments.names) - set(ROWS):
        parser.error(f"there is no row {name}; choose from {', '.join(ROWS)}")

    with tempfile.TemporaryDirectory(prefix="grd-bench-") as folder:
        bench = Bench(Path(os.environ["GRD_BIN"]).resolve(), Path(folder))
        with bench.daemon():
            failed: list[str] = []
            rows = measure_rows(bench, arguments.names or list(ROWS), failed)
            if arguments.json:
                print(json.dumps(describe(bench, list(rows)), indent=2))
            else:
                print_heading(bench)
                for row in rows:
                    print_row(row)
            if failed:
                raise BenchError(f"these rows failed: {', '.join(failed)}")


if __name__ == "__main__":
    try:
        main()
    except (BenchError, OSError) as error:
        sys.exit(f"tests/bench/run: {error}")
