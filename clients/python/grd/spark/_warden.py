"""Frees an application's cached partitions when it ends, however that comes about.

The daemon keeps them until somebody withdraws their names, and a driver that has died tells nobody.
But Spark then stops its executors. So the first worker to cache anything on a host starts a
process, the warden, which watches that worker's parent and cleans up after it. If the warden is
killed too, as with its container, the next worker that needs a warden there cleans up instead.
"""

import contextlib
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import grd
from grd.errors import DeadlineError, DisconnectedError, NotFoundError

from . import _names

START_TIMEOUT_S = 60
POLL_S = 0.5


def post_of(application: str) -> str:
    return _names.join(application, "warden")


def summon(gpu: grd.Connection, application: str) -> None:
    """Returns once the application has a warden at this daemon."""
    post = post_of(application)
    with contextlib.suppress(NotFoundError):
        gpu.open(post)
        return
    free_orphans(gpu)
    with _names.claim(gpu, f"{post}/summoned") as is_first:
        if is_first:
            start(gpu.address, application)
        try:
            gpu.open(post, timeout=START_TIMEOUT_S)
        except DeadlineError:
            raise DeadlineError(
                "the process that frees this application's cache did not start in "
                f"{START_TIMEOUT_S} s; see the executor's standard error"
            ) from None


def start(address: str, application: str) -> None:
    # Workers come and go, but the process that forks them lasts as long as the executor.
    call = f"watch({address!r}, {application!r}, {os.getppid()})"
    subprocess.Popen(
        [sys.executable, "-c", f"from {__name__} import watch; {call}"],
        env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        start_new_session=True,  # that process ends by signalling its whole group
    )


def watch(address: str, application: str, pid: int) -> None:
    """The warden's whole life. If the daemon goes first, so has all that there was to free."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    born = start_time(pid)
    with (
        contextlib.suppress(DisconnectedError),
        grd.connect(address, name=f"spark warden {application}") as gpu,
    ):
        with (
            contextlib.suppress(KeyboardInterrupt),
            _names.claim(gpu, post_of(application)) as is_warden,
        ):
            while is_warden and born and start_time(pid) == born:
                time.sleep(POLL_S)
                gpu.sync()
        free_orphans(gpu)


def start_time(pid: int) -> str | None:
    """Tells a process from a later one with its pid. None once it has ended."""
    try:
        stat = Path(f"/proc/{pid}/stat").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return None
    fields = stat.rpartition(")")[2].split()
    state, ticks = fields[0], fields[19]
    return None if state == "Z" else ticks


def free_orphans(gpu: grd.Connection) -> None:
    """Withdraws the columns of every application that has no warden."""
    ours = [each for each in gpu.published() if each["name"].startswith(f"{_names.ROOT}/")]
    names = {each["name"] for each in ours}
    columns = [each["name"] for each in ours if each["keep"]]
    orphans = [name for name in columns if post_of(_names.application_of(name)) not in names]
    _names.withdraw(gpu, orphans)
