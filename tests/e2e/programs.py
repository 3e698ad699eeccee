"""Runs the project's client programs."""

import os
import subprocess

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
