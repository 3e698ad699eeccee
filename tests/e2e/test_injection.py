"""The real daemon, when the host refuses it memory."""

import contextlib
import re
import resource
import signal
from pathlib import Path

import numpy as np
import pytest
from websockets.exceptions import ConnectionClosed

from harness import wait_until

pytestmark = pytest.mark.cpu

HEADROOM = 16 << 20
BATCH_SIZE = 1000
# Far more than fit in that.
MAX_BATCHES = 500


@pytest.fixture
def squeezed(start_daemon):
    """A daemon with little memory left, and a check that an earlier client has lost nothing."""
    daemon = start_daemon(max_queued=MAX_BATCHES * BATCH_SIZE, max_queued_bytes="1G")
    process = Path(f"/proc/{daemon.process.pid}")
    if re.search(r"lib[at]san", (process / "maps").read_text()):
        pytest.skip("a sanitizer's heap is not bound by the limit")
    bystander = daemon.connect(resumes=True)
    values = np.arange(1000, dtype="int32")
    array = bystander.upload(values)
    size = int(re.search(r"VmSize:\s*(\d+)", (process / "status").read_text())[1]) << 10
    resource.prlimit(daemon.process.pid, resource.RLIMIT_AS, (size + HEADROOM,) * 2)
    yield daemon
    wait_until(lambda: "ok" in bystander.reply(bystander.send("sync")))
    assert (bystander.read(array) == values).all()


def send_arrays(client):
    return client.send_batch(
        [client.request("array", dtype="int8", shape=[1]) for _ in range(BATCH_SIZE)]
    )


def use_up(hog):
    """Makes arrays until the daemon refuses, and returns them."""
    made, errors = [], []
    while not errors:
        assert len(made) < MAX_BATCHES * BATCH_SIZE
        replies = [hog.reply(request) for request in send_arrays(hog)]
        made += [reply["id"] for reply in replies if "ok" in reply]
        errors += [reply["error"] for reply in replies if "error" in reply]
    assert {error["code"] for error in errors} == {"out_of_memory"}
    assert "short of host memory" in errors[-1]["message"]
    return made


def test_requests_are_refused_until_there_is_room_again(squeezed):
    hog = squeezed.connect()
    made = use_up(hog)
    hog.call("status")
    for start in range(0, len(made), BATCH_SIZE):
        frees = [hog.request("free", object=array) for array in made[start : start + BATCH_SIZE]]
        for request in hog.send_batch(frees):
            hog.wait(request)
    hog.zeros(1)


def test_a_restart_finds_room_for_the_state(squeezed):
    with squeezed.connect(resumes=True) as hog:
        use_up(hog)
        squeezed.process.send_signal(signal.SIGHUP)
        wait_until(lambda: hog.call("status") and hog.resume_count)


def test_a_client_whose_held_requests_would_take_all_is_let_go(squeezed):
    hog = squeezed.connect()
    hog.send("read", array=hog.send("open", name="never", wait=True))
    with contextlib.suppress(ConnectionClosed):
        for _ in range(MAX_BATCHES):
            send_arrays(hog)
    with pytest.raises(ConnectionClosed):
        while True:
            hog.receive()
