"""Starts and stops real daemons.

GRD_BIN names the folder with the programs (default build/bin), and GRD_TEST_DEVICES the devices
to test (default auto: the GPU, where there is one).
"""

import contextlib
import os
import re
import signal
import socket
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

from wire import Client

ROOT = Path(__file__).parents[2]
BIN = Path(os.environ.get("GRD_BIN", ROOT / "build/bin")).resolve()
DEVICES = os.environ.get("GRD_TEST_DEVICES", "auto")


def wait_until(condition, timeout_s=30):
    """Returns the first true result of condition()."""
    deadline = time.monotonic() + timeout_s
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.01)
    return result


class Daemon:
    """Keywords are settings. Stopping asserts a clean exit: under a sanitizer, no leak."""

    def __init__(self, *arguments, program=None, devices=DEVICES, **settings):
        self.scratch = tempfile.TemporaryDirectory(prefix="grd-")
        self.folder = Path(self.scratch.name)
        self.socket = Path(settings.pop("socket", self.folder / "grd.sock"))
        self.clients = []
        settings.setdefault("cache_dir", self.folder / "cache")
        command = [
            program or BIN / "grd",
            "--socket",
            self.socket,
            "--devices",
            devices,
            *arguments,
        ]
        for key, value in settings.items():
            command += ["--set", f"{key}={value}"]
        with open(self.folder / "log", "w") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log)
        wait_until(self.is_listening)

    def is_listening(self):
        assert self.process.poll() is None, self.log()
        with socket.socket(socket.AF_UNIX) as probe:
            return probe.connect_ex(str(self.socket)) == 0

    def log(self):
        return (self.folder / "log").read_text()

    def find_tcp(self):
        """Sets `url`, `port` and `token`, for a daemon that was given `listen`."""
        found = wait_until(lambda: re.search(r"(wss?://\S+:(\d+)/v1) .* in (.+)\n", self.log()))
        self.url, self.port = found[1], int(found[2])
        self.token = Path(found[3]).read_text().strip()
        return self

    def connect(self, **hello):
        self.clients.append(Client(self.socket, **hello))
        return self.clients[-1]

    def connect_as(self, user, group=None, groups=(), **hello):
        """As another uid, whom `socket_mode` must admit."""
        self.folder.chmod(0o711)
        with acting_as(user, group, groups):
            return self.connect(**hello)

    def environment(self):
        """For programs that should find this daemon."""
        return {**os.environ, "GRD_ADDRESS": str(self.socket)}

    def disconnect(self):
        while self.clients:
            self.clients.pop().close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        try:
            self.disconnect()
            self.process.send_signal(signal.SIGTERM)
            status = self.process.wait(30)
            assert status == 0, f"grd ended with {status}:\n{self.log()}"
        finally:
            self.process.kill()
            self.process.wait()
            self.scratch.cleanup()


@contextlib.contextmanager
def acting_as(user, group=None, groups=()):
    """Sockets that connect meanwhile are that user's, as far as the daemon can tell."""
    if os.getuid() != 0:
        raise unittest.SkipTest("only root can be another user")
    own_group, own_groups = os.getegid(), os.getgroups()
    try:
        os.setgroups(groups)
        os.setegid(user if group is None else group)
        os.seteuid(user)
        yield
    finally:
        os.seteuid(0)
        os.setegid(own_group)
        os.setgroups(own_groups)
