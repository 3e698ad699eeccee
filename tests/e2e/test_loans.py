"""Loans as tasks. Those that map the memory do so on the CPU device."""

import os

import numpy as np
import pytest

from descriptors import count_descriptors, map_ticket, redeem
from harness import wait_until
from toolbox import Toolbox
from wire import ref


def exportable(client, count=1):
    return client.zeros(count, "int32", exportable=True)


@pytest.mark.cpu
def test_the_borrower_works_between_the_tasks_before_and_after(daemon, client, tools):
    array = exportable(client)
    tools.nap(50, array)
    loan = client.send("borrow", array=array, access="inout")
    tools.nap(0, array)
    memory = map_ticket(daemon, client.wait(loan)["ticket"], "int32")
    assert memory[0] == 1 and not memory[1:].any()
    memory[0] = 10
    client.call("release", loan=loan)
    assert client.read(array).tolist() == [11]


def test_a_loan_holds_up_only_what_conflicts_with_it(client):
    array = exportable(client, 4)
    loan = client.create("borrow", array=array, count=2, access="in")
    writing = client.send("fill", array=array, count=1, value=1)
    client.call("fill", array=array, offset=2, value=2)
    assert client.read(array, offset=1).tolist() == [0, 2, 2]
    second = client.create("borrow", array=array, offset=1, access="in")
    for ending in ({"op": "release", "loan": second}, {"op": "free", "object": loan}):
        assert not client.is_answered(writing)
        client.call(**ending)
    assert client.read(array).tolist() == [1, 0, 2, 2]


@pytest.mark.parametrize("execution", ["async", "sync"])
def test_sync_and_other_work_go_on_during_loans(daemon, execution):
    client = daemon.connect(execution=execution)
    loans = [client.send("borrow", array=exportable(client), access="inout") for _ in range(2)]
    client.call("sync")
    assert set(loans) <= client.answered
    assert client.read(client.upload(np.int32([4]))).tolist() == [4]


def test_an_allocation_keeps_its_number_and_is_never_used_again(client):
    def borrow(array):
        reply = client.call("borrow", array=array, access="out")
        client.call("release", loan=reply["id"])
        assert reply["size"] == 2 << 20
        return reply["allocation"]

    array = exportable(client)
    number = borrow(array)
    assert borrow(array) == number
    client.call("free", object=array)
    assert borrow(exportable(client)) != number


@pytest.mark.parametrize("access", ["in", "inout"])
def test_a_borrower_that_leaves_spoils_what_it_could_write(daemon, client, access):
    array = exportable(client, 2)
    client.call("publish", array=array, name=f"lent {access}", writable=True)
    borrower = daemon.connect()
    borrower.call("borrow", array=borrower.open(f"lent {access}"), count=1, access=access)
    reading = client.send("read", array=array)
    borrower.close()
    if access == "in":
        assert client.payload(reading) == bytes(8)
    else:
        assert (
            "loan was cut short: its client has left" in client.reply(reading)["error"]["message"]
        )
    assert client.read(array, offset=1).tolist() == [0]
    client.call("fill", array=array, value=3)
    assert client.read(array).tolist() == [3, 3]


def test_a_spoiled_range_is_lent_only_to_be_overwritten(client):
    array = exportable(client)
    client.call("release", loan=client.create("borrow", array=array, access="out"), spoil=True)
    assert client.refusal("borrow", array=array, access="in").startswith("dependency_failed")
    assert client.refusal("release", loan=client.next_id - 1).startswith("not_found")
    client.call("release", loan=client.create("borrow", array=array, access="out"))
    assert client.read(array).tolist() == [0]


def test_a_loan_is_cancelled_only_before_it_begins(client):
    array = exportable(client)
    first = client.create("borrow", array=array, access="inout")
    second, third = (client.send("borrow", array=array, access="in") for _ in range(2))
    assert client.call("cancel", request=first)["cancelled"] == 0
    assert client.call("cancel", request=second)["cancelled"] == 1
    client.call("release", loan=third)
    client.call("release", loan=first)
    assert [client.reply(loan)["error"]["code"] for loan in (second, third)] == ["cancelled"] * 2


def test_release_passes_requests_that_are_held(client):
    array = exportable(client)
    loan = client.create("borrow", array=array, access="inout")
    filling = client.send("fill", array=array, value=1)
    held = client.send("read", array=client.send("open", name="nobody's", wait=True))
    client.call("release", loan=loan)
    client.wait(filling)
    assert not client.is_answered(held)


def test_a_loan_is_a_timed_task(client):
    client.call("subscribe", topics=["task"])
    loan = client.create("borrow", array=exportable(client), access="in")
    client.call("release", loan=loan)
    client.call("status")
    events = client.events_of("task", id=loan)
    assert [event["state"] for event in events] == ["queued", "running", "done"]
    assert events[-1]["queued_us"] <= events[-1]["start_us"] < events[-1]["end_us"]


def test_bad_loans(client):
    plain, empty = client.zeros(1), exportable(client, 0)
    assert 'not made "exportable"' in client.refusal("borrow", array=plain, access="in")
    assert "no elements" in client.refusal("borrow", array=empty, access="in")
    refusal = client.refusal("borrow", array=exportable(client), access="in", device=99)
    assert refusal.startswith("not_found")
    assert "which is an array" in client.refusal("release", loan=plain)


def test_the_data_comes_to_the_device_that_is_asked_for(start_daemon):
    daemon = start_daemon(devices="cpu,cpu")
    client = daemon.connect()
    tools, array = Toolbox(client), exportable(client)
    tools.launch("put", 1, ref(array), 5, device=1)
    for asked, expected in (({}, (1, 5)), ({"device": 0}, (0, 6))):
        reply = client.call("borrow", array=array, access="inout", **asked)
        memory = map_ticket(daemon, reply["ticket"], "int32")
        assert (reply["device"], memory[0]) == expected
        memory[0] += 1
        client.call("release", loan=reply["id"])
    tools.nap(0, array, device=1)
    assert client.read(array).tolist() == [8]


@pytest.mark.cpu
def test_a_borrower_cannot_shrink_the_memory_or_keep_the_daemons(start_daemon):
    daemon = start_daemon()
    client = daemon.connect()
    array = exportable(client)
    reply = client.call("borrow", array=array, access="in")
    client.call("free", object=array)
    _, [descriptor] = redeem(daemon, reply["ticket"])
    with pytest.raises(PermissionError):
        os.ftruncate(descriptor, 0)
    os.close(descriptor)
    client.call("release", loan=reply["id"])
    assert not redeem(daemon, reply["ticket"])[1]
    wait_until(lambda: count_descriptors(daemon, "grd-slab") == 0)


def test_a_stopping_daemon_does_not_wait_for_a_borrower(start_daemon):
    daemon = start_daemon(shutdown_timeout_ms=600_000)
    client = daemon.connect()
    client.call("borrow", array=exportable(client), access="inout")
    daemon.process.terminate()
    assert daemon.process.wait(30) == 0


@pytest.mark.parametrize("limit", [{"max_queued": 8}, {"max_queued_bytes": "64K"}])
def test_a_queue_that_fills_behind_a_loan_is_no_deadlock(start_daemon, limit):
    client = start_daemon(**limit).connect()
    array = exportable(client, 2048)
    loan = client.create("borrow", array=array, access="in")
    writes = [client.send("write", bytes(8192), array=array) for _ in range(16)]
    client.call("release", loan=loan)
    codes = [client.reply(write).get("error", {}).get("code") for write in writes]
    assert codes[0] is None and set(codes) == {None, "limit"}
    client.call("write", bytes(8192), array=array)
