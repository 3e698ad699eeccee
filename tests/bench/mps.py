"""NVIDIA's Multi-Process Service, for the benchmark alone and for as short a time as it needs."""

import contextlib
import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from rig import Bench, BenchError

CONTROL = "nvidia-cuda-mps-control"
TIMEOUT_S = 10


def tell(environment: dict[str, str], command: str) -> bool:
    with contextlib.suppress(subprocess.TimeoutExpired):
        result = subprocess.run(
            [CONTROL],
            input=f"{command}\n".encode(),
            env=environment,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            timeout=TIMEOUT_S,
        )
        return result.returncode == 0
    return False


def wait_for(control: subprocess.Popen[bytes], environment: dict[str, str]) -> None:
    deadline = time.monotonic() + TIMEOUT_S
    while not tell(environment, "get_default_active_thread_percentage"):
        if control.poll() is not None or time.monotonic() > deadline:
            raise BenchError(f"{CONTROL} did not start")
        time.sleep(0.05)


def quit_control(control: subprocess.Popen[bytes], environment: dict[str, str]) -> None:
    """`quit` ends the server too. A signal waits until it is done."""
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM, signal.SIGHUP})
    try:
        if control.poll() is None and tell(environment, "quit"):
            with contextlib.suppress(subprocess.TimeoutExpired):
                control.wait(TIMEOUT_S)
        if control.poll() != 0:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(control.pid, signal.SIGKILL)
            with contextlib.suppress(subprocess.TimeoutExpired):
                control.wait(TIMEOUT_S)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


@contextlib.contextmanager
def private_mps(bench: Bench) -> Iterator[dict[str, str]]:
    """Gives the variables that make a process its client. No other process can find it."""
    with tempfile.TemporaryDirectory(prefix="mps-", dir=bench.folder) as folder:
        pipes, logs = Path(folder, "pipes"), Path(folder, "logs")
        pipes.mkdir()
        logs.mkdir()
        variables = {"CUDA_MPS_PIPE_DIRECTORY": str(pipes), "CUDA_MPS_LOG_DIRECTORY": str(logs)}
        environment = {**bench.environment, **variables}
        with (logs / "output").open("w") as output:
            # In the foreground it stays a child, which can be ended even if it does not answer.
            control = subprocess.Popen(
                [CONTROL, "-f"],
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        try:
            wait_for(control, environment)
            yield variables
        except BenchError as error:
            texts = [log.read_text(errors="replace") for log in sorted(logs.iterdir())]
            raise BenchError(f"{error}\nThe logs of MPS:\n{''.join(texts)}") from None
        finally:
            quit_control(control, environment)
