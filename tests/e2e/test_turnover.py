"""Clients that come, take all that they can, and die leave nothing behind."""

import itertools
import json
import socket
import struct
import subprocess
from collections import Counter
from pathlib import Path

from harness import BIN, wait_until
from observing import MIB, is_empty
from toolbox import KERNELS, SOURCE, Toolbox
from wire import ref

CYCLE_COUNT = 1000
KILLED_PROCESS_COUNT = 10
UPGRADE = (
    b"GET /v1 HTTP/1.1\r\nHost: localhost\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
    b"Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\nSec-WebSocket-Version: 13\r\n\r\n"
)
# The first request's id is 1, and names the array. The second is the one that is waited for.
ALLOCATION = [
    {"op": "array", "dtype": "int32", "shape": [1000]},
    {"op": "fill", "array": 1, "value": 1},
]
NAP = {"op": "launch", "module": 3, "kernel": "nap", "grid": 1, "block": 1}
# What a client is doing when it dies. The first request of each has id 3.
LAST_ACTS = [
    [],
    [{"op": "pin", "array": 1}, {"op": "subscribe", "topics": ["task", "status"]}],
    [{"op": "publish", "array": 1, "name": "mine"}, {"op": "wait", "array": 1}],
    [{"op": "open", "name": "nobody's", "wait": True}, {"op": "preload", "array": 3}],
    [{"op": "buffer", "size": 4000}, {"op": "read", "array": 1, "buffer": 3}],
    [
        {"op": "module", "source": SOURCE, "kernels": KERNELS},
        *[{**NAP, "args": [None, ref(1), 1]}] * 3,
        {"op": "read", "array": 1},
    ],
    [
        {"op": "array", "dtype": "int32", "shape": [1], "exportable": True},
        {"op": "borrow", "array": 3, "access": "inout"},
        {"op": "fill", "array": 3, "value": 1},
    ],
    # Nearly all of the device, so that its first array is being evicted.
    [
        {"op": "array", "dtype": "uint8", "shape": [7 * MIB]},
        {"op": "fill", "array": 3, "count": 1, "value": 1},
        {"op": "preload", "array": 1},
    ],
]


def receive_until(connection, text):
    received = b""
    while text not in received:
        piece = connection.recv(1 << 16)
        assert piece, received
        received += piece
    return received


def send(connection, requests, first_id):
    """As one text message, under a mask of zeros."""
    text = json.dumps([{"id": id, **each} for id, each in enumerate(requests, first_id)]).encode()
    header = bytes([0x80 | len(text)]) if len(text) < 126 else struct.pack(">BH", 0xFE, len(text))
    connection.sendall(b"\x81" + header + bytes(4) + text)


def live_and_die(daemon, last_act, lingers):
    """On a bare socket, which ends as a killed process's does."""
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(60)
        connection.connect(str(daemon.socket))
        connection.sendall(UPGRADE)
        receive_until(connection, b"\r\n\r\n")
        send(connection, [{"op": "hello"}, *ALLOCATION], 0)
        assert b'"id":2,"ok"' in receive_until(connection, b'"id":2,')
        send(connection, [*last_act, {"op": "status"}], 3)
        if lingers:
            receive_until(connection, b'"uptime_us"')


def kill_a_program(daemon):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    command = [BIN / "libgrd_scenarios", "hoarding"]
    with subprocess.Popen(command, env=daemon.environment(), **pipes) as program:
        try:
            assert program.stdout.readline() == b"connected\n"
        finally:
            program.kill()


def count_resources(daemon):
    process = Path(f"/proc/{daemon.process.pid}")
    return Counter(
        descriptors=len(list((process / "fd").iterdir())),
        mappings=(process / "maps").read_text().count("/memfd:"),
    )


def holdings(admin):
    status = wait_until(lambda: is_empty(now := admin.call("status")) and now)
    [user] = status["users"]
    return {
        "user": {key: user[key] for key in ("holds", "memory", "pinned")},
        "arrays": admin.call("arrays")["count"],
        "names": admin.call("published")["arrays"],
        "restarts": status["restarts"],
    }


def test_a_thousand_deaths_leave_nothing_behind(start_daemon):
    daemon = start_daemon(device_memory="8M")
    admin = daemon.connect()
    admin.wait(Toolbox(admin).nap(0))
    empty = holdings(admin)
    # A GPU's driver opens some things at their first use.
    for last_act in LAST_ACTS:
        live_and_die(daemon, last_act, lingers=True)
    assert holdings(admin) == empty
    before = count_resources(daemon)

    lives = itertools.cycle(itertools.product([True, False], LAST_ACTS))
    for cycle, (lingers, last_act) in zip(range(CYCLE_COUNT), lives, strict=False):
        live_and_die(daemon, last_act, lingers)
        if cycle % (CYCLE_COUNT // KILLED_PROCESS_COUNT) == 0:
            kill_a_program(daemon)
    assert admin.call("status")["tasks"]["done"] > CYCLE_COUNT
    assert holdings(admin) == empty
    # A socket is closed a moment after its client has gone.
    wait_until(lambda: count_resources(daemon) <= before)
