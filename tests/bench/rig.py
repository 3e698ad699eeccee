"""Runs the daemon and the programs that measure it."""

import contextlib
import json
import os
import shlex
import statistics
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from figures import Figure

HERE = Path(__file__).resolve().parent
START_TIMEOUT_S = 60
PROGRAM_TIMEOUT_S = 120


class BenchError(Exception):
    """A program failed, or a result is wrong."""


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
