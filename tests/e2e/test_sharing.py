"""Arrays that several clients use: names, rights and versions."""

import numpy as np
import pytest

from harness import wait_until
from toolbox import Toolbox
from wire import Client, ref


@pytest.fixture
def other(daemon):
    return daemon.connect()


@pytest.fixture
def name(request):
    return request.node.name


def published(client):
    return {entry.pop("name"): entry for entry in client.call("published")["arrays"]}


def memory_used(client):
    return client.call("status")["devices"][0]["memory_used"]


def test_an_opened_array_has_its_type_shape_and_values(client, other, name):
    array = client.zeros((2, 3), "int16", order="F")
    client.call("write", array=array, values=[1, 2, 3, 4, 5, 6])
    client.call("publish", array=array, name=name)
    described = {"dtype": "int16", "shape": [2, 3], "order": "F", "version": 0}
    described |= {"writable": False, "exportable": False}
    assert described.items() <= other.call("open", name=name).items()
    assert other.read(other.open(name)).tolist() == [1, 2, 3, 4, 5, 6]
    [user] = {entry["user"] for entry in client.call("status")["clients"]}
    listed = {**described, "keep": False, "user": user, "client": client.hello["client"]}
    assert published(other)[name] == listed


def test_an_array_that_is_not_published_is_out_of_reach(client, other, name):
    array = client.zeros(4)
    assert other.refusal("read", array=array).startswith("not_found")
    assert other.refusal("publish", array=array, name=name).startswith("not_found")
    assert other.refusal("open", name=name) == f'not_found: open: no array is published as "{name}"'


def test_a_name_is_taken_once_and_only_by_an_arrays_maker(client, other, name):
    client.call("publish", array=client.zeros(1), name=name, writable=True)
    assert "already published" in other.refusal("publish", array=other.zeros(1), name=name)
    assert other.refusal("publish", array=other.open(name), name="again").startswith("forbidden")


def test_a_read_only_handle_cannot_write(client, other, name):
    array = client.upload(np.int32([7, 8]))
    client.call("publish", array=array, name=name)
    tools, shared, own = Toolbox(other), other.open(name), other.zeros(2, "int32")
    launch = {"module": tools.module, "kernel": "add", "grid": 1, "block": 2}
    for op, fields in [
        ("write", {"array": shared, "values": [1]}),
        ("write", {"array": shared, "buffer": other.create("buffer", size=8)}),
        ("fill", {"array": shared, "value": 1}),
        ("copy", {"from": ref(own), "to": ref(shared)}),
        ("signal", {"array": shared}),
        ("borrow", {"array": shared, "access": "inout"}),
        ("launch", {**launch, "args": [ref(own), ref(shared)]}),
        ("launch", {**launch, "args": [ref(own), ref(shared, access="in")]}),
        ("launch", {**launch, "args": [ref(shared, access="inout"), ref(own)]}),
    ]:
        refusal = other.refusal(op, **fields)
        assert refusal.startswith("forbidden") and "read-only" in refusal
    other.call("copy", **{"from": ref(shared), "to": ref(own)})
    other.call("launch", **launch, args=[ref(shared), ref(own)])
    assert other.read(own).tolist() == [14, 16]
    assert client.read(array).tolist() == [7, 8]


def test_one_graph_orders_all_users(client, tools, other, name):
    array = tools.ints()
    client.call("publish", array=array, name=name, writable=True)
    others_tools, shared = Toolbox(other), other.open(name)
    tools.nap(100, array)
    client.call("status")
    others_tools.nap(100, shared)
    others_read = other.send("read", array=shared, **{"as": "json"})
    other.call("status")
    client.call("fill", array=array, value=9)
    assert other.wait(others_read)["values"] == [2]
    assert other.read(shared).tolist() == [9]


def test_a_name_holds_the_array_and_handles_outlast_the_name(start_daemon):
    daemon = start_daemon()
    maker, user = daemon.connect(), daemon.connect()
    array = maker.upload(np.int32([5]))
    maker.call("publish", array=array, name="x")
    maker.call("free", object=array)
    shared = user.open("x")
    maker.close()
    wait_until(lambda: not published(user))
    assert user.read(shared).tolist() == [5]
    user.call("free", object=shared)
    assert memory_used(user) == 0


def test_a_kept_name_outlives_its_publisher_until_it_is_withdrawn(start_daemon):
    daemon = start_daemon()
    maker, user = daemon.connect(), daemon.connect()
    for name in ("x", "left until the daemon stops"):
        maker.call("publish", array=maker.upload(np.int32([5])), name=name, keep=True)
    maker.close()
    wait_until(lambda: "client" not in published(user)["x"])
    shared = user.open("x")
    user.call("unpublish", name="x")
    assert user.refusal("unpublish", name="x").startswith("not_found")
    assert list(published(user)) == ["left until the daemon stops"]
    assert user.read(shared).tolist() == [5]


def test_only_the_publishers_user_or_an_administrator_withdraws_a_name(tcp):
    local = tcp.connect()
    local.call("publish", array=local.zeros(1), name="local")
    with Client(tcp.url, token=tcp.token) as remote:
        remote.call("publish", array=remote.zeros(1), name="remote")
        assert remote.refusal("unpublish", name="local").startswith("forbidden")
        local.call("unpublish", name="remote")
        assert list(published(remote)) == ["local"]


def test_a_publisher_that_leaves_spoils_what_it_had_yet_to_write(client, tools, other, name):
    array = tools.ints()
    client.call("publish", array=array, name=name)
    shared = other.open(name)
    tools.jam(500, array)
    client.call("status")
    client.close()
    wait_until(lambda: name not in published(other))
    refusal = other.refusal("read", array=shared)
    assert refusal.startswith("dependency_failed") and "its client has left" in refusal


def test_open_waits_for_the_name_and_holds_up_only_what_needs_it(client, other, name):
    opening = other.send("open", name=name, wait=True)
    assert other.read(other.zeros(1)).tolist() == [0]
    other.call("sync")
    reading = other.send("read", array=opening, **{"as": "json"})
    assert not other.is_answered(opening)
    client.call("publish", array=client.upload(np.int32([3])), name=name)
    assert other.wait(opening)["shape"] == [1]
    assert other.wait(reading)["values"] == [3]


@pytest.mark.parametrize("ending", ["timeout", "cancel", "free"])
def test_a_waiting_open_can_end(client, name, ending):
    timeout = {"timeout_ms": 30} if ending == "timeout" else {}
    opening = client.send("open", name=name, wait=True, **timeout)
    if ending == "free":
        client.call("free", object=opening)
    reading = client.send("read", array=opening)
    if ending == "cancel":
        assert client.call("cancel", request=opening)["cancelled"] == 1
    code = "timeout" if ending == "timeout" else "cancelled"
    assert client.reply(opening)["error"]["code"] == code
    assert client.reply(reading)["error"]["code"] == "not_found"


def test_a_wait_that_is_held_can_be_cancelled(client, name):
    array = client.zeros(1)
    opening = client.send("open", name=name, wait=True)
    client.send("read", array=opening)
    waits = [client.send("wait", array=array), client.send("open", name=name, wait=True)]
    for request in (*waits, opening):
        assert client.call("cancel", request=request)["cancelled"] == 1
    assert [client.reply(request)["error"]["code"] for request in waits] == ["cancelled"] * 2


def test_a_signal_follows_earlier_writes_and_wakes_those_who_wait(client, tools, other, name):
    array = tools.ints()
    client.call("publish", array=array, name=name)
    shared = other.open(name)
    first, second = (other.send("wait", array=shared, after=after) for after in (0, 1))
    other.call("sync")
    nap = tools.nap(100, array)
    assert client.call("signal", array=array)["version"] == 1
    assert nap in client.answered
    assert other.wait(first)["version"] == 1
    assert not other.is_answered(second)
    client.send("signal", array=array, quiet=True)
    assert other.wait(second)["version"] == 2
    assert other.call("wait", array=shared)["version"] == 2
    assert other.call("open", name=name)["version"] == 2


def test_a_spoiled_array_is_not_signalled(client, tools):
    array = tools.ints()
    tools.jam(200, array)
    client.call("cancel", request=tools.nap(0, array))
    assert client.refusal("signal", array=array).startswith("dependency_failed")
    assert client.refusal("wait", array=array, timeout_ms=0).startswith("timeout")
    client.call("fill", array=array, value=1)
    assert client.call("signal", array=array)["version"] == 1


def test_waits_time_out_in_the_order_of_their_deadlines(client):
    array = client.zeros(1)
    late, never, soon = (
        client.send("wait", array=array, **fields)
        for fields in ({"timeout_ms": 400}, {}, {"timeout_ms": 20})
    )
    client.receive()
    assert client.replies[soon]["error"]["code"] == "timeout"
    assert client.reply(late)["error"]["code"] == "timeout"
    assert not client.is_answered(never)


@pytest.mark.parametrize("keep", [False, True])
def test_a_wait_fails_once_the_publisher_has_left(client, other, name, keep):
    array = client.zeros(1)
    client.call("publish", array=array, name=name, keep=keep)
    client.call("signal", array=array)
    shared = other.open(name)
    waiting = other.send("wait", array=shared, after=1)
    other.call("status")
    client.close()
    assert "publisher has left" in other.reply(waiting)["error"]["message"]
    assert other.refusal("wait", array=shared, after=1).startswith("dependency_failed")
    assert other.call("wait", array=shared, after=0)["version"] == 1


def test_a_last_signal_arrives_though_its_array_is_let_go(client, tools, other, name):
    array = tools.ints()
    client.call("publish", array=array, name=name)
    shared = other.open(name)
    last, beyond = (other.send("wait", array=shared, after=after) for after in (0, 1))
    tools.nap(50, array)
    client.send("signal", array=array)
    client.send("unpublish", name=name)
    client.send("free", object=array)
    assert other.wait(last)["version"] == 1
    assert other.reply(beyond)["error"]["code"] == "dependency_failed"


def test_a_kept_writable_array_is_signalled_by_others(daemon, client, other, name):
    client.call("publish", array=client.zeros(1), name=name, keep=True, writable=True)
    client.close()
    wait_until(lambda: "client" not in published(other)[name])
    waiting = other.send("wait", array=other.open(name))
    third = daemon.connect()
    third.call("signal", array=third.open(name))
    assert other.wait(waiting)["version"] == 1


def test_a_stopping_daemon_answers_those_who_wait(start_daemon):
    daemon = start_daemon()
    client = daemon.connect()
    waits = [client.send("wait", array=client.zeros(1)), client.send("open", name="x", wait=True)]
    client.call("status")
    daemon.process.terminate()
    assert [client.reply(request)["error"]["code"] for request in waits] == ["cancelled"] * 2


def test_device_properties(client):
    properties = client.call("properties", device=0)["properties"]
    assert (properties["warp_size"], properties["max_block_z"]) == (32, 64)
    device = client.hello["devices"][0]
    if device["kind"] == "cuda":
        capability = "sm_{compute_capability_major}{compute_capability_minor}"
        assert capability.format(**properties) == device["architecture"]
        assert [len(group) for group in device["uuid"].split("-")] == [3, 8, 4, 4, 4, 12]
    assert client.refusal("properties", device=99).startswith("not_found")
