"""Users' quotas, weights and highest priorities, from `limit` and from the configuration."""

import os
import pwd

import pytest

from harness import acting_as, wait_until
from test_server import run_grd
from toolbox import Toolbox

pytestmark = pytest.mark.cpu
ALICE, BOB = 61001, 61002
ME = pwd.getpwuid(os.getuid()).pw_name
MIB = 1 << 20
TABLE = "__device__ int table[1 << 18]; __global__ void k() { table[0]++; }"


def user_of(client, name=ME):
    return next(user for user in client.call("status")["users"] if user["name"] == name)


def held(client, name=ME):
    return user_of(client, name)["memory"]


def limits(memory=0, weight=1, priority="high"):
    return {"memory": memory, "weight": weight, "priority": priority}


def make(client, size, **fields):
    return client.send("array", dtype="uint8", shape=[size], **fields)


def behind_a_loan(lender, other):
    """Frees 3 MiB of the first client's, which go only when the second releases the loan."""
    array = lender.zeros(3 * MIB, "uint8", exportable=True)
    lender.call("publish", array=array, name="lent")
    opened = other.open("lent")
    loan = other.create("borrow", array=opened, access="in")
    other.call("free", object=opened)
    lender.call("unpublish", name="lent")
    lender.call("free", object=array)
    return loan


def test_a_quota_counts_all_that_a_user_holds(start_daemon):
    daemon = start_daemon(user_memory="4M")
    first, second = daemon.connect(), daemon.connect()
    array = first.zeros(2 * MIB, "uint8")
    buffer = second.create("buffer", size=MIB)
    assert held(first) == 3 * MIB
    words = f"no room for 2.0 MiB: the user {ME} holds 3.0 MiB of a quota of 4.0 MiB"
    assert second.refusal("array", dtype="uint8", shape=[2 * MIB]) == (
        f"out_of_memory: array: {words}"
    )
    assert first.refusal("buffer", size=2 * MIB) == f"out_of_memory: buffer: {words}"
    assert first.refusal("module", source=TABLE, kernels=["k"]).startswith(
        "out_of_memory: module: no room for 2.0 MiB"
    )
    assert first.call("status")["limits_reached"]["user_memory"] == 3
    assert held(first) == 3 * MIB

    first.call("free", object=array)
    second.call("free", object=buffer)
    module = first.module(TABLE, "k")
    with_code = held(first)
    assert 2 * MIB < with_code < 3 * MIB
    # A variable keeps its code loaded.
    variable = first.create("symbol", module=module, name="table", dtype="int32")
    first.call("free", object=module)
    assert held(first) == with_code
    first.call("free", object=variable)
    assert held(first) == 0


def test_an_array_counts_for_its_maker_while_anybody_has_it(start_daemon):
    daemon = start_daemon(socket_mode="666", user_memory="1M")
    admin, alice, bob = daemon.connect(), daemon.connect_as(ALICE), daemon.connect_as(BOB)
    array = alice.zeros(MIB, "uint8")
    for name in ("kept", "also"):
        alice.call("publish", array=array, name=name, keep=True)
    alice.close()
    opened = bob.open("kept")
    bob.zeros(MIB, "uint8")
    assert bob.refusal("pin", array=opened) == "forbidden: pin: the array is another user's"
    again = daemon.connect_as(ALICE)
    for name in ("kept", "also"):
        assert held(admin, str(ALICE)) == MIB
        again.call("unpublish", name=name)
    assert again.refusal("array", dtype="uint8", shape=[1]).startswith("out_of_memory")
    (listed,) = again.call("arrays")["arrays"]
    assert (listed["client"], listed["id"]) == (alice.hello["client"], array)
    bob.call("free", object=opened)
    again.zeros(MIB, "uint8")


def test_a_pipelined_program_waits_for_the_quota_that_it_frees(start_daemon):
    client = start_daemon(user_memory="3M").connect()
    requests, reads = [], []
    for value in range(20):
        requests.append(client.request("array", dtype="uint8", shape=[MIB], quiet=True))
        requests.append(client.request("buffer", size=2 * MIB, quiet=True))
        array, buffer = requests[-2]["id"], requests[-1]["id"]
        requests.append(client.request("fill", array=array, value=value, quiet=True))
        requests.append(client.request("read", array=array, buffer=buffer, quiet=True))
        requests.append(client.request("read", array=array, count=1))
        reads.append(requests[-1]["id"])
        requests += [client.request("free", object=id, quiet=True) for id in (array, buffer)]
    client.send_batch(requests)
    client.call("sync")
    assert [client.payload(read)[0] for read in reads] == list(range(20))
    assert client.call("status")["limits_reached"]["user_memory"] == 0


def test_what_waits_for_its_quota_does_so_through_a_restart(start_daemon):
    daemon = start_daemon(user_memory="5M")
    client, builder, borrower = (daemon.connect(resumes=True) for _ in range(3))
    loan = behind_a_loan(client, borrower)
    array = make(client, 2 * MIB)
    fill = client.send("fill", array=array, value=1)
    module = builder.send("module", source=TABLE, kernels=["k"])
    preload = client.send("preload", array=array)
    assert not client.is_answered(array)
    borrower.call("restart")
    assert not client.is_answered(array) and not builder.is_answered(module)
    borrower.call("release", loan=loan)
    client.wait(fill)
    client.wait(preload)
    builder.wait(module)


def test_a_change_of_limit_settles_what_waits(start_daemon):
    daemon = start_daemon(user_memory="5M")
    client, admin = daemon.connect(), daemon.connect()
    behind_a_loan(client, admin)
    for memory, outcome in (("1M", "error"), (0, "ok")):
        admin.call("limit", user=ME, reset=True)
        array = make(client, 2 * MIB)
        assert not client.is_answered(array)
        admin.call("limit", user=ME, memory=memory)
        assert outcome in client.reply(array)


def test_a_borrower_does_not_wait_for_ever_on_its_own_loan(start_daemon):
    client = start_daemon(user_memory="5M").connect()
    loan = behind_a_loan(client, client)
    passed = make(client, 2 * MIB)
    client.call("release", loan=loan)
    client.wait(passed)
    client.call("free", object=passed)
    loan = behind_a_loan(client, client)
    assert "this client's loan" in client.refusal("array", dtype="uint8", shape=[2 * MIB])
    client.call("release", loan=loan)
    client.zeros(2 * MIB, "uint8")


def test_an_array_that_no_device_could_hold_is_refused(start_daemon):
    client = start_daemon(device_memory="8M").connect()
    assert client.refusal("array", dtype="uint8", shape=[9 * MIB]) == (
        'out_of_memory: array: "shape" needs 9.0 MiB, but no device has more than 8.0 MiB'
        " (device_memory)"
    )
    client.call("fill", array=client.zeros(8 * MIB, "uint8"), value=1)


def test_buffers_and_evicted_arrays_share_the_host(start_daemon):
    client = start_daemon(device_memory="8M", host_memory="16M").connect()
    arrays = [client.zeros(6 * MIB, "uint8") for _ in range(2)]
    for array in arrays:
        client.call("fill", array=array, value=array)
    assert client.call("status")["host"]["memory_used"] == 6 * MIB
    assert "(host_memory)" in client.refusal("buffer", size=12 * MIB)
    client.call("free", object=arrays[1])
    client.call("preload", array=arrays[0])
    # The host's copy is now a spare, and makes way.
    client.create("buffer", size=12 * MIB)
    host = {"memory_total": 16 * MIB, "memory_used": 12 * MIB, "buffers": 12 * MIB}
    assert client.call("status")["host"] == host
    assert set(client.read(arrays[0])) == {arrays[0]}


def test_a_priority_is_lowered_to_the_users_highest(start_daemon):
    daemon = start_daemon(socket_mode="666", user_priority="normal")
    admin, alice = daemon.connect(resumes=True), daemon.connect_as(ALICE, priority="high")
    assert alice.hello["priority"] == "normal"
    assert daemon.connect_as(ALICE, priority="low").hello["priority"] == "low"
    alice.call("subscribe", topics=["task"])
    tools = Toolbox(alice)
    for highest in ("low", "high", "normal"):
        admin.call("limit", user=str(ALICE), priority=highest)
        assert tools.finished(tools.nap(0))["priority"] == highest
    admin.call("restart")
    with acting_as(ALICE):
        alice.resume()
    for highest in ("normal", "high"):
        assert [row["priority"] for row in alice.call("status")["clients"]] == [highest, "low"]
        admin.call("limit", user=str(ALICE), priority="high")


def test_limits_come_from_the_defaults_the_file_and_then_the_request(start_daemon, tmp_path):
    file = tmp_path / "grd.conf"
    file.write_text(
        f"user_memory = 1G\n[user {ME}]\nmemory = 1.5 GiB  # more\nweight = 2\n"
        f"[ User {ALICE} ]\npriority = low\n[user token]\nweight = 7\n[user gone]\nweight = 9\n"
    )
    admin = start_daemon("--config", file).connect(resumes=True)

    def limit(user, **fields):
        return admin.call("limit", user=str(user), **fields)["limits"]

    assert user_of(admin)["limits"] == limit(os.getuid()) == limits(3 << 29, 2)
    assert limit(ALICE) == limits(1 << 30, priority="low")
    assert limit("token") == limits(1 << 30, 7)
    assert limit("admin-token") == limits(1 << 30)
    assert limit(ME, weight=5) == limits(3 << 29, 5)
    assert limit(BOB, memory="2G") == limits(2 << 30)
    nobody = admin.call("limit", user=str(pwd.getpwnam("nobody").pw_uid), weight=4)
    assert nobody["user"] == "nobody"

    file.write_text(f"[user {ME}]\nmemory = 3G\nweight = 3\n")
    admin.call("restart")
    assert limit(ME) == limits(3 << 30, 5)
    assert user_of(admin, str(BOB))["limits"] == limits(2 << 30)
    assert limit("nobody") == limits(weight=4)
    assert limit(ME, reset=True, priority="normal") == limits(3 << 30, 3, "normal")
    admin.call("set", key="user_limits", value=f"{ME} weight=8, {os.getuid()} memory=1k,")
    assert user_of(admin)["limits"] == limits(1024, 8, "normal")


def test_configured_users_are_listed_before_they_connect(start_daemon, tmp_path):
    file = tmp_path / "grd.conf"
    file.write_text(
        "user_memory = 1G\n[user nobody]\nmemory = none\nweight = 2\n[user gone]\nweight = 9\n"
        f"[user {ALICE}]\nweight = 3\n[user token]\nweight = 4\n"
    )
    daemon = start_daemon("--config", file)
    admin = daemon.connect()

    def listed():
        users = admin.call("status")["users"]
        return {user["name"]: user["limits"] for user in users if user["name"] != ME}

    wanted = {"nobody": limits(0, 2), str(ALICE): limits(1 << 30, 3), "token": limits(1 << 30, 4)}
    wait_until(lambda: listed() == wanted)
    assert admin.call("set", key="user_memory", value="None")["value"] == 0
    admin.call("set", key="user_limits", value=f" ,{BOB} memory=none weight=5,")
    wait_until(lambda: listed() == {str(BOB): limits(0, 5)})


def test_requests_behind_a_limit_see_it(start_daemon):
    client = start_daemon().connect()
    requests = [
        client.request("limit", user=ME, memory=1024),
        client.request("array", dtype="uint8", shape=[2048]),
    ]
    assert client.reply(client.send_batch(requests)[1])["error"]["code"] == "out_of_memory"
    client.send("limit", user="nobody", weight=2)
    client.close()


@pytest.mark.parametrize(
    ("op", "fields", "words"),
    [
        ("limit", {"user": "no-such-user"}, 'not_found: limit: there is no user "no-such-user"'),
        ("limit", {"user": "4294967295"}, "not_found"),
        ("limit", {"user": "-1"}, "not_found"),
        ("limit", {"user": ME, "weight": 0}, '"weight"'),
        ("limit", {"user": ME, "weight": 10001}, '"weight"'),
        ("limit", {"user": ME, "weight": 2, "memory": "lots"}, 'memory cannot be "lots"'),
        ("set", {"key": "user_limits", "value": "ann"}, "expected LIMIT=VALUE after the user ann"),
        ("set", {"key": "user_limits", "value": "weight=2"}, "a user's name must come before"),
        ("set", {"key": "user_limits", "value": "ann speed=2"}, "only memory, weight and priority"),
        ("set", {"key": "user_limits", "value": f"{ME} weight=2, b priority=top"}, "low, normal"),
    ],
)
def test_a_bad_limit_names_its_cause_and_changes_nothing(client, op, fields, words):
    assert words in client.refusal(op, **fields)
    assert user_of(client)["limits"] == limits()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[user ann]\nweight = 0\n", ":2: weight cannot be"),
        ("[user ann]\ntimers = on\n", 'a user has no limit "timers"'),
        ("[user]\nweight = 2\n", "takes one name"),
        ("[user ann, bob]\nweight = 2\n", "takes one name"),
        (f"[user {'a' * 60}]\nweight = 2\n", "too long; give the uid"),
    ],
)
def test_a_mistake_in_a_users_section_is_named(tmp_path, text, words):
    (tmp_path / "grd.conf").write_text(text)
    result = run_grd("--config", tmp_path / "grd.conf")
    assert result.returncode == 2 and words in result.stderr


def test_all_users_pins_share_one_bound(start_daemon):
    daemon = start_daemon(socket_mode="666", device_memory="16M", pinned_share=0.25)
    admin, alice = daemon.connect(resumes=True), daemon.connect_as(ALICE)
    mine, hers = admin.zeros(3 * MIB, "uint8"), alice.zeros(2 * MIB, "uint8")
    admin.call("pin", array=mine)
    admin.call("pin", array=mine)
    assert alice.refusal("pin", array=hers) == (
        "out_of_memory: pin: no room for a slab of 2.0 MiB on device 0: 4.0 MiB of the 4.0 MiB"
        " allowed (pinned_share) are pinned"
    )
    admin.call("pin", array=mine, pinned=False)
    alice.call("pin", array=hers)
    admin.call("restart")
    assert user_of(admin, str(ALICE))["pinned"] == 2 * MIB
    assert admin.refusal("pin", array=mine).startswith("out_of_memory")
    admin.call("kick", client=alice.hello["client"])
    wait_until(lambda: len(admin.call("status")["clients"]) == 1)
    admin.call("pin", array=mine)
