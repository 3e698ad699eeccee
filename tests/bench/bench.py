"""Measures grd beside its baselines, on a daemon of its own with default settings.

bench_grd, bench_native and bench_socket, in the folder GRD_BIN, and on_python.py each do the timing
for one side in a process of their own. Without a GPU only transfer-socket has a baseline, and only
it and idle have targets. GRD_BENCH_ARGUMENTS holds further arguments for the daemon.
"""

import argparse
import dataclasses
import json
import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from figures import Level, Row
from rig import Bench, BenchError
from rows import ROWS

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


def print_level(level: Level) -> None:
    verdict = f"{level.limit:g} {level.unit}: {'met' if level.is_met() else 'MISSED'}"
    value = f"{level.value:.2f} {level.unit}"
    print(LINE.format(level.name, level.variant, value, "", "", verdict), flush=True)


def describe_row(row: Row | Level) -> dict[str, Any]:
    ratio = row.ratio(row.grd) if isinstance(row, Row) else None
    return {**dataclasses.asdict(row), "ratio": ratio, "met": row.is_met()}


def describe(bench: Bench, rows: list[Row | Level]) -> dict[str, Any]:
    return {
        "version": bench.status["version"],
        "devices": [device["name"] for device in bench.status["devices"]],
        "rows": [describe_row(row) for row in rows],
    }


def measure_rows(bench: Bench, names: list[str], failed: list[str]) -> Iterator[Row | Level]:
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
                    if isinstance(row, Row):
                        print_row(row)
                    else:
                        print_level(row)
            if failed:
                raise BenchError(f"these rows failed: {', '.join(failed)}")


if __name__ == "__main__":
    try:
        main()
    except (BenchError, OSError) as error:
        sys.exit(f"tests/bench/run: {error}")
