"""Runs the project's client programs."""

import contextlib
import os
import random
import subprocess
import time

from harness import BIN

SAXPY_OUTPUT = "y = 1, 3, 5 ... 199999\n"


def run(program, *arguments, daemon=None, status=0, cwd=None, **variables):
    """Runs a program of BIN, or at an absolute path, and asserts its exit status.

    Without `daemon` or a GRD_ADDRESS among the variables, it is given an address that nobody has.
    """
    environment = daemon.environment() if daemon else {**os.environ, "GRD_ADDRESS": "/dev/null/grd"}
    environment.update({name: str(value) for name, value in variables.items()})
    result = subprocess.run(
        [BIN / program, *map(str, arguments)],
        env=environment,
        cwd=cwd,
        capture_output=True,
        text=True,
        timeout=100,
    )
    assert result.returncode == status, result.stdout + result.stderr
    return result


@contextlib.contextmanager
def running(name, daemon, **variables):
    """Runs a scenario of libgrd that goes on until its input ends. It must succeed."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    environment = {**daemon.environment(), **variables}
    with subprocess.Popen([BIN / "libgrd_scenarios", name], env=environment, **pipes) as program:
        try:
            assert program.stdout.readline() == "connected\n"
            yield program
            program.stdin.close()
            assert program.wait(60) == 0
        finally:
            program.kill()


def churn(daemon, restarts=8, **variables):
    """Restarts the daemon under a libgrd client that checks its results."""
    pauses = random.Random(1)
    with running("churn", daemon, **variables):
        for _ in range(restarts):
            time.sleep(pauses.choice([0, 0.02, 0.05, 0.15]))
            run("grctl", "restart", daemon=daemon)
    assert daemon.connect().call("status")["restarts"] == restarts
