"""Tunes four kernels that have a dial for precision, and plots their speed against their error."""

import argparse
import sys
from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from workloads import GPU_SIZE, WORKLOADS

import grd


def plot(tunings: dict[str, grd.Tuning], device: str, path: Path) -> None:
    figure = Figure((8, 4.5), layout="constrained")
    axes = figure.subplots()
    for name, tuning in tunings.items():
        points = [(each.error, each.speed) for each in tuning.trials if each.error is not None]
        [line] = axes.plot(*zip(*points, strict=True), marker=".", label=name)
        best = tuning.best
        axes.plot(best.error or 0, best.speed, "o", color=line.get_color(), ms=11, fillstyle="none")
    axes.axhline(1, color="grey", linewidth=0.8, zorder=0)
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.set_title(f"{device}\nEach dot is a setting of the dial, and a ring the tuner's choice")
    axes.set(xlabel="Error", ylabel="Speed, with float32 as 1")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    with rc_context({"svg.fonttype": "none"}):
        figure.savefig(path)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(WORKLOADS)}")
    parser.add_argument("--max-error", type=float, default=0.01, help="by default 0.01, or 1%%")
    parser.add_argument("--plot", type=Path, metavar="FILE", help="an SVG, PNG or PDF to write")
    arguments = parser.parse_args()
    for name in set(arguments.names) - set(WORKLOADS):
        parser.error(f"there is no workload {name!r}, only {', '.join(WORKLOADS)}")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    tunings = {}
    with grd.connect() as gpu:
        device = gpu.devices[0]
        print(f"On {device['name']}")
        for name in arguments.names or WORKLOADS:
            workload = WORKLOADS[name](gpu, GPU_SIZE if device["kind"] == "cuda" else 1)
            workload.check()
            tunings[name] = grd.tune(gpu, workload.run, arguments.max_error)
            print(f"\n{name}\n{tunings[name]}")
    if arguments.plot:
        plot(tunings, device["name"], arguments.plot)


if __name__ == "__main__":
    try:
        main()
    except (grd.Error, OSError, ValueError) as error:
        sys.exit(f"tune: {error}")
