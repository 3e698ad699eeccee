"""What the tests of the Python client share."""

import contextlib
import os
import re
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import pytest

import grd
import toolbox
from harness import ROOT, wait_until

PACKAGE = ROOT / "clients/python"
MIB = 1 << 20


def environment(daemon=None, **variables):
    """For a child process that imports the package from the checkout."""
    paths = [str(PACKAGE), *filter(None, [os.environ.get("PYTHONPATH")])]
    base = daemon.environment() if daemon else os.environ
    return {**base, "PYTHONPATH": os.pathsep.join(paths), **variables}


def run_script(text, daemon=None, **variables):
    return subprocess.run(
        [sys.executable, "-X", "dev", "-c", textwrap.dedent(text)],
        env=environment(daemon, **variables),
        capture_output=True,
        text=True,
        timeout=60,
    )


def tools_of(gpu):
    """The kernels nap, mix, put and add. It is awaited on an asyncio connection."""
    return gpu.module(toolbox.SOURCE, *toolbox.KERNELS)


def jam(tools, array, ms):
    """Keeps an array busy, so that tasks sent now that use it are not issued for that long."""
    tools["nap"][1, 1](None, array, ms)
    for _ in range(toolbox.JAM_COUNT - 1):
        tools["nap"][1, 1](None, array, 0)


def own_entry(status, name):
    return next(client for client in status["clients"] if client["name"] == name)


def tcp_address(daemon):
    """The URL and the token of a daemon that was started with --listen."""
    port = wait_until(lambda: re.search(r"127\.0\.0\.1:(\d+)", daemon.log()))[1]
    return f"ws://127.0.0.1:{port}", (daemon.folder / "grd.sock.token").read_text()


def restart(daemon):
    with daemon.connect(resumes=True) as admin:
        admin.call("restart")


@contextlib.contextmanager
def restarts(daemon, count):
    """Gives a test for whether the daemon has yet to restart that often."""
    with ThreadPoolExecutor(1) as pool:
        work = pool.submit(lambda: [restart(daemon) for _ in range(count)])
        yield lambda: not work.done()
        work.result()


@pytest.fixture(name="gpu")
def gpu_fixture(daemon):
    # Leaving the block checks that no error went unheard.
    with grd.connect(daemon.socket) as gpu:
        yield gpu


@pytest.fixture(name="kernels")
def kernels_fixture(gpu):
    return tools_of(gpu)
