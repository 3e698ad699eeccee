"""What the tests of memory, fairness and several devices look at, and steer with."""

import contextlib
import re

from descriptors import map_ticket
from harness import wait_until
from toolbox import SOURCE
from wire import ref

MIB = 1 << 20
# The toolbox has this too, but the word `volatile` makes all its kernels slow on the CPU device.
MIX_SOURCE = re.search(r"__global__ void mix.*?\n}", SOURCE, re.S)[0]
GATE_SOURCE = (
    SOURCE
    + """
__global__ void gate(const volatile int *is_open, int *out) {
    long long end = now_ns() + 30000000000LL;
    while (!*is_open && now_ns() < end) __nanosleep(200000);
    *out += 1;
}
"""
)


@contextlib.contextmanager
def borrowed(daemon):
    """Lends a daemon to one test. The next finds it idle, and with the settings that it had."""
    with daemon.connect() as admin:
        before = admin.call("get")["settings"]
    try:
        yield daemon
    finally:
        daemon.disconnect()
        with daemon.connect() as admin:
            for old, new in zip(before, admin.call("get")["settings"], strict=True):
                if old != new:
                    admin.call("set", key=old["key"], value=old["value"])
            wait_until(lambda: is_empty(admin.call("status")))


def is_empty(status):
    """Whether the one who asks is all that is left."""
    tasks = status["tasks"]["queued"] + status["tasks"]["running"]
    used = sum(place["memory_used"] for place in (*status["devices"], status["host"]))
    return len(status["clients"]) == 1 and tasks == used == 0


def describe(client, array):
    """One of a client's arrays, as `arrays` lists it."""
    listed = client.call("arrays", client=client.hello["client"])["arrays"]
    return next(each for each in listed if each["id"] == array)


def valid_bytes(client, array):
    """On each device."""
    return describe(client, array)["devices"]


class Meter:
    """The devices' traffic since it was made."""

    def __init__(self, client):
        self.client = client
        self.start = client.call("stats")["traffic"]

    def since(self, kind, field):
        pairs = zip(self.start, self.client.call("stats")["traffic"], strict=True)
        return sum(
            new[field] - old[field]
            for old, new in pairs
            if new["kind"] == kind and new["place"] != "host"
        )

    def count(self, kind):
        return self.since(kind, "count")

    def bytes(self, kind):
        return self.since(kind, "bytes")


@contextlib.contextmanager
def gated(daemon, client, out, device):
    """Keeps a kernel that writes `out` running for the length of a block, on a CPU device."""
    module = client.module(GATE_SOURCE, "gate")
    flag = client.zeros(1, "int32", exportable=True)
    loan = client.call("borrow", array=flag, access="inout", device=device)
    is_open = map_ticket(daemon, loan["ticket"], "int32")
    client.call("release", loan=loan["id"])
    launch = client.launch(module, "gate", 1, 1, ref(flag), ref(out), device=device)
    try:
        yield
    finally:
        is_open[0] = 1
    client.wait(launch)
