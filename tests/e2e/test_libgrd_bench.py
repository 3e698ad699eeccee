"""The benchmark's transfer rows, which check the data that they move. No speed is asserted."""

import json

from harness import BIN, ROOT
from programs import run


def bench(*arguments, settings="", status=0):
    variables = {"GRD_BIN": BIN, "GRD_BENCH_ARGUMENTS": f"--devices cpu {settings}"}
    return run(ROOT / "tests/bench/run", *arguments, status=status, **variables)


def test_transfer_has_a_row_each_way():
    rows = json.loads(bench("--json", "transfer").stdout)["rows"]
    assert [row["name"] for row in rows] == ["transfer up", "transfer down"]
    for row in rows:
        assert row["size_bytes"] == 256 << 20 and row["grd"]["samples"] >= 3
        assert [figure["variant"] for figure in row["others"]] == ["grd, ordinary memory"]


def test_a_row_that_fails_does_not_stop_the_next():
    result = bench("transfer", "transfer-socket", settings="--set host_memory=16M", status=1)
    assert "host_memory" in result.stderr and "these rows failed: transfer\n" in result.stderr
    rows = result.stdout.splitlines()[-4:]
    assert rows[0].startswith("transfer-socket up") and rows[2].startswith("transfer-socket down")
    assert "bare libwebsockets" in rows[1] and all("GB/s" in row for row in rows)
