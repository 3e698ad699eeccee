"""The bundle works from another folder, on its own libraries."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

import harness
from programs import run

FROM_HOST = r"(ld-linux.*|lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+|ssl|crypto)\.so.*)"


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    """A copy of the bundle that is under test, or else of the build folder's."""
    original = harness.BIN.parent
    if (original / "CMakeCache.txt").exists():
        subprocess.run(["cmake", "--build", original, "--target", "bundle"], check=True)
        original /= "bundle"
    return shutil.copytree(original, tmp_path_factory.mktemp("bundle") / "moved here", True)


def test_programs_load_the_bundles_libraries(bundle):
    programs = {path.name for path in (bundle / "bin").iterdir()}
    assert programs >= {"grd", "grctl", "image_pipeline", "bench_grd", "libgrd_scenarios"}
    assert not [path for path in (bundle / "lib").iterdir() if re.fullmatch(FROM_HOST, path.name)]
    for program in programs:
        listing = subprocess.check_output(["ldd", bundle / "bin" / program], text=True)
        assert "not found" not in listing
        for name, path in re.findall(r"(\S+) => (.+) \(", listing):
            if (bundle / "lib" / name).exists():
                assert Path(path).resolve().parent == (bundle / "lib").resolve()
            else:
                # What is left is the host's, or comes with the host's OpenSSL.
                assert re.fullmatch(FROM_HOST, name) or "libcrypto" in listing


def test_the_daemon_serves_from_the_bundle(bundle, start_daemon, monkeypatch):
    monkeypatch.setattr(harness, "BIN", bundle / "bin")
    daemon = start_daemon()
    assert run(bundle / "bin/libgrd_scenarios", "modes", daemon=daemon).stderr == ""
    maps = Path(f"/proc/{daemon.process.pid}/maps").read_text()
    loaded = set(re.findall(r"(/.*)/lib(?:websockets|uv|cjson|inih)[^/\n]*$", maps, re.M))
    assert loaded == {str((bundle / "lib").resolve())}


def test_the_benchmark_runs_from_the_bundle(bundle):
    arguments = ["--json", "round-trip", "first-result"]
    report = json.loads(
        run(harness.ROOT / "tests/bench/run", *arguments, GRD_BIN=bundle / "bin").stdout
    )
    assert [row["name"] for row in report["rows"]] == arguments[1:]
    assert all(row["grd"]["samples"] >= 5 for row in report["rows"])
