"""A private daemon that lives no longer than this process."""

import contextlib
import logging
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path

from ._dial import connect_path
from .errors import DisconnectedError

START_TIMEOUT_S = 120
STOP_TIMEOUT_S = 15
# Its input ends when this process does, however that comes about. PR_SET_PDEATHSIG would not do:
# it fires when the thread that started the daemon ends.
WATCHDOG = 'read -r daemon; read -r _; kill "$daemon"; rm -rf "$0"'

logger = logging.getLogger("grd")
running: set["LocalDaemon"] = set()


def find_program(program: str | os.PathLike[str] | None) -> str:
    folder = os.environ.get("GRD_BIN")
    wanted = os.fspath(program) if program else os.path.join(folder, "grd") if folder else "grd"
    found = shutil.which(wanted)
    if not found:
        place = f"at {wanted}" if os.sep in wanted else f"as {wanted} on PATH"
        raise DisconnectedError(
            f"cannot find the daemon {place}; install grd, set GRD_BIN to the folder that holds "
            "it, or give its path to grd.local()"
        )
    return found


class LocalDaemon:
    def __init__(
        self, program: str | os.PathLike[str] | None, settings: Mapping[str, object]
    ) -> None:
        command = [find_program(program)]
        for key, value in settings.items():
            command += ["--set", f"{key}={value}"]
        self._folder = Path(tempfile.mkdtemp(prefix="grd-"))
        self.address = str(self._folder / "grd.sock")
        self._daemon: subprocess.Popen[bytes] | None = None
        self._has_started = False
        # In sessions of their own, neither hears a Ctrl-C that the script may want to survive.
        self._watchdog = subprocess.Popen(
            ["/bin/sh", "-c", WATCHDOG, self._folder],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        assert self._watchdog.stdin
        self.lifeline = self._watchdog.stdin
        running.add(self)
        try:
            with (self._folder / "log").open("wb") as log:
                self._daemon = subprocess.Popen(
                    [*command, "--socket", self.address],
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    start_new_session=True,
                )
            self.lifeline.write(b"%d\n" % self._daemon.pid)
            self._wait_for(self._daemon)
            self._has_started = True
        except BaseException:
            self.stop()
            raise

    def _wait_for(self, daemon: "subprocess.Popen[bytes]") -> None:
        deadline = time.monotonic() + START_TIMEOUT_S
        while daemon.poll() is None and time.monotonic() < deadline:
            try:
                connect_path(self.address).close()
                return
            except OSError:
                time.sleep(0.005)
        status = daemon.returncode
        how = f"in {START_TIMEOUT_S} s" if status is None else f"(exit status {status})"
        raise DisconnectedError(f"grd did not start {how}. Its log:\n{self._log()}")

    def _log(self) -> str:
        return (self._folder / "log").read_text(errors="replace").rstrip()

    def stop(self) -> None:
        running.discard(self)
        if self._daemon:
            self._daemon.terminate()
            try:
                self._daemon.wait(STOP_TIMEOUT_S)
            except subprocess.TimeoutExpired:
                self._daemon.kill()
                self._daemon.wait()
            if self._has_started and (status := self._daemon.returncode):
                self._has_started = False
                with contextlib.suppress(OSError):  # the log is about to go with its folder
                    logger.error("grd ended with status %d. Its log:\n%s", status, self._log())
        self._watchdog.kill()
        self._watchdog.wait()
        self.lifeline.close()
        shutil.rmtree(self._folder, ignore_errors=True)


def let_go_in_child() -> None:
    while running:
        running.pop().lifeline.close()


os.register_at_fork(after_in_child=let_go_in_child)
