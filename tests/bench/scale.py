"""The row scale: what a task costs with a long backlog, and among many clients."""

import json
from collections.abc import Iterator

from crew import Member, figure_of, run_crew
from figures import Figure, Level, Result, Row, Target
from rig import Bench

TARGET = Target("1.2 x", ratio=1.2)
BACKLOGS = {"small": 10_000, "large": 100_000}
# The benchmark's user is the daemon's, and so an administrator, whom max_user_clients spares.
FEW_CLIENTS = 50
MANY_CLIENTS = 500
BATCH = 32
# The many clients' queues take a while to fill.
LEAD_IN_S = 0.3
# A driving process that is busier than this may be what limits the rate.
MAX_DRIVER_PERCENT = 50


def measure_backlog(bench: Bench) -> Iterator[Row]:
    figures = bench.figures("bench_grd", "backlog", json.dumps(BACKLOGS))
    for shape, (large, small) in (
        ("chain", (figures[0:3], figures[3:6])),
        ("independent", (figures[6:9], figures[9:12])),
    ):
        yield Row(f"scale {shape}", large[0], small[0], TARGET, large[1:] + small[1:])


def run_clients(bench: Bench, count: int) -> tuple[Figure, float]:
    """Also gives the percentage of its time that the busiest driving process was computing."""
    process_count, window_s = (5, 1) if bench.has_gpu else (2, 2)
    options = {"load": {}, "lanes": count // process_count, "batch": BATCH}
    # A process that polled as it waited would always look busy.
    members = [Member("bench_grd", "flood", options, {"GRD_SPIN_US": "0"})] * process_count
    watcher = Member("bench_grd", "watch", {"variant": f"{count} clients"})
    watched, *floods = run_crew(bench, [watcher, *members], window_s, LEAD_IN_S)
    return figure_of(watched), 100 * max(flood["busy"] for flood in floods)


def measure_scale(bench: Bench) -> Iterator[Result]:
    with bench.going_on():
        yield from measure_backlog(bench)
    few, few_percent = run_clients(bench, FEW_CLIENTS)
    many, many_percent = run_clients(bench, MANY_CLIENTS)
    yield Row("scale clients", many, few, TARGET)
    percent = max(few_percent, many_percent)
    yield Level("scale clients", "busiest driving process", percent, "% core", MAX_DRIVER_PERCENT)
