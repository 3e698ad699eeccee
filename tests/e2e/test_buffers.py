"""Host memory that a client shares with the daemon."""

import http.client
import os

import numpy as np
import pytest

from descriptors import count_descriptors, map_ticket, redeem
from harness import wait_until
from toolbox import Toolbox
from wire import Client

MIB = 1 << 20


def make_buffer(daemon, client, size):
    reply = client.call("buffer", size=size)
    return reply["id"], map_ticket(daemon, reply["ticket"], "int32")


def test_data_goes_up_and_down_by_offset(daemon, client):
    # Large enough to span several of the parts in which a GPU pins memory.
    count = 18 * MIB + 3
    buffer, host = make_buffer(daemon, client, 8 * count + 8)
    assert not host.any()
    host[1 : count + 1] = np.arange(count)
    array = client.zeros(count + 2, "int32")
    client.send("write", array=array, offset=2, buffer=buffer, buffer_offset=4, quiet=True)
    client.call(
        "read", array=array, offset=1, count=count, buffer=buffer, buffer_offset=4 * count + 8
    )
    assert np.array_equal(host[count + 2 : 2 * count + 2], np.arange(-1, count - 1).clip(0))
    assert client.read(array, offset=count).tolist() == [count - 2, count - 1]


def test_tasks_on_the_same_bytes_run_in_order(daemon, client, tools):
    buffer, host = make_buffer(daemon, client, 4)
    slow, quick = tools.ints(), tools.ints()
    tools.nap(100, slow)
    client.send("read", array=slow, buffer=buffer, quiet=True)
    client.send("write", array=quick, buffer=buffer, quiet=True)
    assert client.read(quick).tolist() == [1]
    assert host[0] == 1


def test_uploads_pass_others_that_wait_for_a_kernel(daemon, client, tools):
    count = MIB // 2
    buffer, host = make_buffer(daemon, client, 4 * count)
    host[:] = np.arange(count)
    held, *free = (tools.ints(count) for _ in range(7))
    tools.nap(0, reads=held)
    client.call("sync")
    nap = tools.nap(1000, reads=held)
    writes = [client.request("write", array=held, buffer=buffer) for _ in range(2)]
    writes += [client.request("write", array=array, buffer=buffer) for array in free]
    for write in client.send_batch(writes)[2:]:
        client.wait(write)
    assert not client.is_answered(nap)
    for array in (held, *free):
        assert np.array_equal(client.read(array), host)


def test_requests_wait_for_the_buffer_and_tasks_outlast_it(client, tools):
    source, target = tools.ints(), tools.ints()
    tools.nap(100, source)
    buffer = client.send("buffer", size=32 * MIB, quiet=True)
    client.send("read", array=source, buffer=buffer, quiet=True)
    client.send("write", array=target, buffer=buffer, quiet=True)
    client.send("free", object=buffer, quiet=True)
    assert client.read(target).tolist() == [1]
    client.call("sync")


def test_its_size_is_sealed(daemon, client):
    _, [descriptor] = redeem(daemon, client.call("buffer", size=MIB)["ticket"])
    for size in (0, 2 * MIB):
        with pytest.raises(PermissionError):
            os.ftruncate(descriptor, size)
    os.close(descriptor)


@pytest.mark.parametrize(
    ("op", "fields", "words"),
    [
        ("write", {"buffer_offset": 4}, '16 bytes from "buffer_offset" 4 run past the end'),
        ("read", {"buffer_offset": 2**53 - 1, "count": 0}, "run past the end of a buffer of 16"),
        ("write", {"count": 5}, "past the end of an array"),
        ("write", {"values": [1]}, "exactly one of"),
        ("read", {"as": "json"}, 'either "as" or "buffer"'),
        ("read", {"buffer": 1}, '"buffer" is 1, which is an array'),
        ("read", {"array": 2}, '"array" is 2, which is a buffer'),
        ("read", {"buffer": 99}, "there is no buffer 99"),
        ("read", {"buffer": None, "buffer_offset": 0}, 'needs "buffer"'),
        ("write", {"buffer": None, "values": [1], "count": 1}, 'need "buffer"'),
    ],
)
def test_bad_transfers(client, op, fields, words):
    fields = {"array": client.zeros(4), "buffer": client.create("buffer", size=16), **fields}
    given = {key: value for key, value in fields.items() if value is not None}
    assert words in client.refusal(op, **given)


def test_a_ticket_ends_with_its_buffer(daemon, client):
    reply = client.call("buffer", size=1)
    client.call("free", object=reply["id"])
    for ticket in (reply["ticket"], "0" * 32, ""):
        response, descriptors = redeem(daemon, ticket)
        assert response.startswith("HTTP/1.1 404") and not descriptors


def test_nothing_is_shared_over_tcp(tcp):
    ticket = tcp.connect().call("buffer", size=1)["ticket"]
    connection = http.client.HTTPConnection(tcp.url.split("/")[2], timeout=30)
    connection.request("GET", f"/v1/descriptors/{ticket}")
    assert connection.getresponse().status == 404
    with Client(tcp.url, token=tcp.token) as remote:
        assert remote.refusal("buffer", size=1).startswith("unsupported")
        array = remote.zeros(1, exportable=True)
        assert remote.refusal("borrow", array=array, access="in").startswith("unsupported")


def test_buffers_keep_to_host_memory_and_give_it_back(start_daemon):
    daemon = start_daemon(host_memory="8M")
    first, second = daemon.connect(), daemon.connect()
    first.call("buffer", size=6 * MIB)
    refusal = second.refusal("buffer", size=4 * MIB)
    assert refusal.startswith("out_of_memory") and "6.0 MiB of the 8.0 MiB" in refusal
    first.close()
    wait_until(lambda: "ok" in second.reply(second.send("buffer", size=4 * MIB)))
    assert count_descriptors(daemon, "grd-buffer") == 1


def test_a_busy_device_gives_freed_buffers_back(start_daemon):
    daemon = start_daemon(host_memory="8M")
    busy, client = Toolbox(daemon.connect()), daemon.connect()
    array = busy.ints()
    naps = [busy.nap(10, array) for _ in range(500)]
    for _ in range(4):
        wait_until(lambda: "ok" in client.reply(client.send("buffer", size=6 * MIB)))
        client.call("free", object=client.next_id - 1)
    assert not busy.client.is_answered(naps[-1])


def test_a_client_may_leave_while_its_buffer_is_made(start_daemon):
    daemon = start_daemon()
    for _ in range(4):
        with daemon.connect() as client:
            client.send("buffer", size=64 * MIB)
    daemon.connect().call("status")
    wait_until(lambda: count_descriptors(daemon, "grd-buffer") == 0)
