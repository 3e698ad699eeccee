"""The row oversubscribe: sweeps over twice as much data as the device may hold."""

import json
from collections.abc import Iterator
from typing import Any

from figures import Figure, Level, Result, Row, Target
from rig import Bench

RESIDENT_ARRAYS = 16
SWEPT_ARRAYS = 2 * RESIDENT_ARRAYS
# However well a policy chooses, so many are absent as a sweep begins. Each must come in, and push
# out another, which must be copied to the host if the sweeps write.
MOVED_ARRAYS = SWEPT_ARRAYS - RESIDENT_ARRAYS


def bytes_moved(stats: dict[str, Any], *kinds: str) -> int:
    return sum(traffic["bytes"] for traffic in stats["traffic"] if traffic["kind"] in kinds)


def find_bounds(bench: Bench, array_mib: int) -> dict[str, list[Figure]]:
    """The least times of each kind of sweep, with the baseline first."""
    figures = []
    with bench.going_on():
        figures = bench.baselines("link", str(array_mib))
    if not figures:
        return {}
    up, down, both = figures
    in_turn = Figure(
        "bound, in and then out",
        up.median_us + down.median_us,
        up.low_us + down.low_us,
        up.high_us + down.high_us,
        up.samples,
    )
    return {
        "read-write": [
            in_turn.scaled(in_turn.variant, MOVED_ARRAYS),
            both.scaled("bound, both ways at once", MOVED_ARRAYS),
        ],
        "read-only": [up.scaled("bound", MOVED_ARRAYS)],
    }


def measure_oversubscribe(bench: Bench) -> Iterator[Result]:
    array_mib, warm_up_ms = (64, 1500) if bench.has_gpu else (4, 0)
    options = {"arrays": SWEPT_ARRAYS, "array_mib": array_mib, "warm_up_ms": warm_up_ms}
    with bench.fresh(f"device_memory={RESIDENT_ARRAYS * array_mib}M") as own:
        output = own.run("bench_grd", "oversubscribe", json.dumps(options))
    lines = [json.loads(line) for line in output.splitlines()]
    bounds = find_bounds(bench, array_mib)

    least_mib = MOVED_ARRAYS * array_mib
    for kind, least_out_mib, (before, figure, after) in (
        ("read-write", least_mib, lines[:3]),
        ("read-only", 0, lines[3:]),
    ):
        name, grd, figures = f"oversubscribe {kind}", Figure(**figure), bounds.get(kind, [])
        baseline = figures[0] if figures else None
        yield Row(name, grd, baseline, Target("1.5 x", ratio=1.5), figures[1:])
        for variant, traffic in (
            (f"in, at least {least_mib} MiB", ("uploads",)),
            (f"out, at least {least_out_mib} MiB", ("write_backs", "downloads")),
        ):
            moved = bytes_moved(after, *traffic) - bytes_moved(before, *traffic)
            yield Level(name, variant, moved / grd.samples / (1 << 20), "MiB")
