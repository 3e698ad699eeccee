"""The benchmark's rows of several clients, and its care of MPS. No speed is asserted."""

import json
import os
import signal
import subprocess
import sys

import pytest

from harness import BIN, ROOT
from programs import run

pytestmark = pytest.mark.cpu

# It serves until it is told to quit, and leaves a note of that.
STAND_IN_CONTROL = """#!/bin/sh
if [ "$1" = -f ]; then
    touch "$CUDA_MPS_PIPE_DIRECTORY/control"
    while [ -e "$CUDA_MPS_PIPE_DIRECTORY/control" ]; do sleep 0.02; done
    exec touch "$0.ended"
fi
read -r command
[ -e "$CUDA_MPS_PIPE_DIRECTORY/control" ] || exit 1
[ "$command" != quit ] || rm "$CUDA_MPS_PIPE_DIRECTORY/control"
"""

MPS_USER = """
import pathlib, sys
import bench, mps, rig
bench.exit_on_signals()
folder = pathlib.Path(sys.argv[1])
owner = rig.Bench(folder, folder)
with mps.private_mps(owner) as variables:
    assert not variables.items() & owner.environment.items()
    print("serving", flush=True)
    if input() == "fail":
        raise rig.BenchError("a client failed")
"""


def measure(name):
    variables = {"GRD_BIN": BIN, "GRD_BENCH_ARGUMENTS": "--devices cpu"}
    return json.loads(run(ROOT / "tests/bench/run", "--json", name, **variables).stdout)["rows"]


def test_tenants_count_their_kernels():
    [row] = measure("tenants")
    # Eight chains of kernels that each spin for 90 us cannot end them faster than this.
    assert row["grd"]["median_us"] > 90 / 8 and row["baseline"] is None


def test_sweeps_move_no_less_than_their_bound():
    rows = measure("oversubscribe")
    moved = {(row["name"], row["variant"]): row["value"] for row in rows if "value" in row}
    assert moved["oversubscribe read-write", "in, at least 64 MiB"] >= 64
    assert moved["oversubscribe read-write", "out, at least 64 MiB"] >= 64
    assert moved["oversubscribe read-only", "in, at least 64 MiB"] >= 64


@pytest.mark.parametrize(
    ("ending", "status"), [("done", 0), ("fail", 1), (signal.SIGINT, 130), (signal.SIGTERM, 143)]
)
def test_mps_is_told_to_quit(tmp_path, ending, status):
    control = tmp_path / "nvidia-cuda-mps-control"
    control.write_text(STAND_IN_CONTROL)
    control.chmod(0o755)
    with subprocess.Popen(
        [sys.executable, "-c", MPS_USER, tmp_path],
        cwd=ROOT / "tests/bench",
        env={**os.environ, "PATH": f"{tmp_path}:{os.environ['PATH']}"},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as user:
        assert user.stdout.readline() == "serving\n"
        if isinstance(ending, str):
            print(ending, file=user.stdin, flush=True)
        else:
            user.send_signal(ending)
        assert user.wait(60) == status
    assert (tmp_path / "nvidia-cuda-mps-control.ended").exists()
