"""What an administrator sees and does: kick, cancel, arrays, dag, stats and the status topic."""

import pytest
from websockets.exceptions import ConnectionClosed

from harness import acting_as, wait_until
from test_limits import RawClient
from toolbox import Toolbox
from wire import Refused, ref

pytestmark = pytest.mark.cpu
ALICE, BOB = 61001, 61002
MIB = 1 << 20


def stuck_fills(client, count):
    """Sends fills that cannot be issued until the loan is released."""
    array = client.zeros(4, "int32", exportable=True)
    loan = client.create("borrow", array=array, access="inout")
    fills = [client.send("fill", array=array, value=value) for value in range(count)]
    client.call("status")
    return array, loan, fills


def ids(viewer, **filters):
    return [task["id"] for task in viewer.call("dag", **filters)["tasks"]]


def traffic_of(client):
    return {(row["place"], row["kind"]): row for row in client.call("stats")["traffic"]}


def test_a_kicked_client_is_told_and_leaves_nothing(start_daemon):
    daemon = start_daemon()
    admin, client = daemon.connect(), daemon.connect()
    _, _, fills = stuck_fills(client, 2)
    assert "is this one" in admin.refusal("kick", client=admin.hello["client"])
    admin.call("kick", client=client.hello["client"])
    with pytest.raises(ConnectionClosed, match=r"1008.*an administrator has kicked"):
        client.reply(1000)
    with pytest.raises(Refused, match=r"not_found.*kicked"):
        client.resume()
    wait_until(lambda: admin.call("status")["users"][0]["memory"] == 0)
    codes = {task["id"]: task.get("code") for task in admin.call("dag")["tasks"]}
    assert [codes[fill] for fill in fills] == ["cancelled"] * 2
    assert admin.refusal("kick", client=client.hello["client"]).startswith("not_found")


def test_a_client_that_does_not_read_can_be_kicked(start_daemon):
    daemon = start_daemon()
    admin = daemon.connect()
    array = {"op": "array", "dtype": "uint8", "shape": [64 * MIB]}
    with RawClient(daemon, array, {"op": "read", "array": 1}):
        wait_until(lambda: admin.call("status")["users"][0]["queue_memory"] > MIB)
        admin.call("kick", client=admin.call("status")["clients"][-1]["id"])
        wait_until(lambda: admin.call("status")["users"][0]["queue_memory"] < 1 << 16)
        wait_until(lambda: admin.call("status")["users"][0]["memory"] == 0)


# Its own next task may be the first to want the room.
@pytest.mark.parametrize("goes_on", [False, True])
def test_a_reader_that_stops_keeps_memory_from_others_only_so_long(start_daemon, goes_on):
    daemon = start_daemon(device_memory="32M", read_timeout_ms=200, max_unsent="1M")
    other = daemon.connect()
    array = {"op": "array", "dtype": "uint8", "shape": [24 * MIB]}
    fill = {"op": "fill", "array": 1, "value": 1}
    later = [array, {**fill, "array": 4}] if goes_on else []
    with RawClient(daemon, array, fill, {"op": "read", "array": 1}, *later):
        wait_until(lambda: other.call("status")["users"][0]["queue_memory"] > 1 << 17)
        other.call("fill", array=other.zeros(24 * MIB, "uint8"), value=2)
        assert other.call("status")["limits_reached"]["read_timeout_ms"] == 1


def test_tasks_are_listed_and_cancelled_by_their_user_or_an_administrator(start_daemon):
    daemon = start_daemon(socket_mode="666")
    admin, bob = daemon.connect(), daemon.connect_as(BOB)
    alice, her_other = daemon.connect_as(ALICE), daemon.connect_as(ALICE)
    number = alice.hello["client"]
    done = alice.call("fill", array=alice.zeros(1), value=1)["id"]
    array, loan, fills = stuck_fills(alice, 4)
    _, bobs_loan, bobs = stuck_fills(bob, 1)

    for viewer in (admin, her_other):
        assert ids(viewer, client=number) == [done, loan, *fills]
        assert ids(viewer, client=number, limit=2) == fills[2:]
        assert ids(viewer, unfinished=True, limit=2) == [loan, fills[0]]
    assert ids(bob, client=number) == []
    assert ids(bob) == [bobs_loan, *bobs]
    assert len(ids(admin, unfinished=True)) == 7

    tasks = [task["task"] for task in admin.call("dag", client=number)["tasks"]]
    assert bob.refusal("cancel", task=tasks[2]).startswith("forbidden")
    assert bob.refusal("cancel", client=number).startswith("forbidden")
    for op, fields in (("kick", {"client": number}), ("limit", {"user": str(BOB)})):
        assert bob.refusal(op, **fields).startswith(f"forbidden: {op}: only an administrator")
    for field in ("task", "client"):
        assert admin.refusal("cancel", **{field: 99}).startswith("not_found")
    counts = [her_other.call("cancel", task=task)["cancelled"] for task in (*tasks[:3], tasks[2])]
    assert counts == [0, 0, 1, 0]

    opening = alice.send("open", name="late", wait=True)
    held = [alice.send("fill", array=id, value=1) for id in (opening, array)]
    alice.call("status")
    assert admin.call("cancel", client=number)["cancelled"] == 5
    her_other.call("publish", array=her_other.zeros(1), name="late", writable=True)
    alice.call("release", loan=loan)
    for fill in fills + held:
        assert alice.reply(fill)["error"]["message"].startswith("cancelled by an administrator")
    assert alice.refusal("read", array=opening).startswith("dependency_failed")
    bob.call("release", loan=bobs_loan)
    bob.wait(bobs[0])


def test_arrays_say_where_their_data_is(start_daemon):
    client = start_daemon(devices="cpu,cpu").connect(resumes=True)
    small, large, empty = client.zeros([2, 2], "int32"), client.zeros(100, "uint8"), client.zeros(0)
    buffer = client.create("buffer", size=8)
    client.call("fill", array=large, count=10, value=1, device=1)
    client.call("write", array=large, offset=10, values=[2] * 20, device=0)
    client.call("write", array=large, offset=30, count=8, buffer=buffer, device=1)
    client.call("copy", **{"from": ref(large, count=4), "to": ref(large, offset=96)}, device=1)
    client.call("preload", array=large, offset=10, count=5, device=1)
    client.call("preload", array=empty)
    client.call("pin", array=large)
    client.call("publish", array=small, name="<s>")
    client.call("free", object=small)
    for op, fields in (("preload", {}), ("fill", {"value": 1}), ("write", {"values": [1]})):
        assert client.refusal(op, array=large, device=2, **fields) == (
            f'not_found: {op}: "device" is 2, but the last one is 1'
        )

    listed = client.call("arrays")["arrays"]
    assert [(row["id"], row["size"], row["pinned"]) for row in listed] == [
        (large, 100, True),
        (small, 16, False),
        (empty, 0, False),
    ]
    assert listed[0]["devices"] == [20, 10 + 5 + 8 + 4]
    assert (listed[1]["name"], listed[1]["dtype"], listed[1]["shape"]) == ("<s>", "int32", [2, 2])
    client.call("restart")
    assert client.call("arrays")["arrays"] == listed

    sizes = [(size * 37) % 101 + 1000 for size in range(101)]
    client.send_batch([client.request("array", dtype="int8", shape=[size]) for size in sizes])
    reply = client.call("arrays", limit=3)
    assert ([row["size"] for row in reply["arrays"]], reply["count"]) == ([1100, 1099, 1098], 104)
    assert client.refusal("arrays", client=99) == "not_found: arrays: there is no client 99"


def test_stats_and_times_are_each_users_own_and_last_through_a_restart(start_daemon):
    daemon = start_daemon(socket_mode="666", timers="on")
    admin, alice = daemon.connect(resumes=True), daemon.connect_as(ALICE)
    tools = Toolbox(alice)
    out = tools.ints()
    alice.call("write", array=out, values=[1])
    for ms in (1, 20):
        alice.wait(tools.nap(ms, out))
    own_tools = Toolbox(admin)
    admin.wait(own_tools.launch("put", 1, ref(own_tools.ints()), 1))

    def figures():
        status = admin.call("status")
        times = [(user["name"], user["device_time_us"], user["memory"]) for user in status["users"]]
        kernels = admin.call("stats")["kernels"]
        return kernels, times, status["devices"][0]["busy_us"], traffic_of(admin)

    before = kernels, times, busy_us, traffic = figures()
    (nap,) = alice.call("stats")["kernels"]
    assert (nap["name"], nap["user"], nap["count"]) == ("nap", str(ALICE), 2)
    assert times[1][1] >= nap["time_us"] > nap["longest_us"] >= 20000
    assert busy_us >= 20000
    assert len(kernels) == 2 and kernels[0]["time_us"] >= kernels[1]["time_us"]
    assert admin.call("stats", limit=1)["kernels"] == kernels[:1]
    assert (traffic[0, "writes"]["count"], traffic[0, "writes"]["bytes"]) == (1, 4)
    assert [row["user"] for row in alice.call("arrays")["arrays"]] == [str(ALICE)]
    admin.call("restart")
    assert figures() == before
    with acting_as(ALICE):
        alice.resume()
    alice.wait(tools.nap(0))
    assert alice.call("stats")["kernels"][0]["count"] == 3


def test_status_comes_unasked_and_goes_on_after_a_restart(start_daemon):
    client = start_daemon(devices="cpu,cpu", peer_copies="off").connect(resumes=True)
    client.call("subscribe", topics=["status"])
    while not client.events_of("status"):
        client.receive()
    links = {(link["from"], link["to"]): link for link in client.events[0]["links"]}
    assert len(links) == 6 and links["host", 1]["direct"] and not links[0, 1]["direct"]
    assert 0 < links[0, 1]["bandwidth"] < links["host", 1]["bandwidth"]
    client.call("restart")
    while not client.events_of("status", restarts=1):
        client.receive()
    assert client.events[-1]["restarts_by_reason"] == {"fault": 0, "timeout": 0, "upgrade": 1}
