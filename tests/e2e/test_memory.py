"""More data than a device holds: eviction, pinning, freeing, and running out."""

import re

import numpy as np
import pytest

from harness import Daemon, wait_until
from observing import MIB, MIX_SOURCE, Meter, borrowed, describe, valid_bytes
from test_restart import fault, upgrade
from toolbox import Toolbox
from wire import ref

# The smallest slab. The device holds four arrays of this size.
UNIT = 2 * MIB
LENGTH = UNIT // 4
SMALL = {"device_memory": 4 * UNIT}


@pytest.fixture(scope="module")
def one_device(has_gpu):
    return "cuda:0" if has_gpu else "cpu"


@pytest.fixture(scope="module")
def small_daemon(one_device, cache_dir):
    with Daemon(devices=one_device, cache_dir=cache_dir, **SMALL) as daemon:
        yield daemon


@pytest.fixture
def daemon(small_daemon):
    with borrowed(small_daemon):
        yield small_daemon


def filled(client, value, units=1):
    array = client.zeros(units * LENGTH, "int32")
    client.call("fill", array=array, value=value)
    return array


def holds(client, array, value):
    return bool((client.read(array) == value).all())


def look_at(tools, *arrays):
    """Has a kernel read each in turn."""
    for array in arrays:
        tools.client.wait(tools.nap(0, reads=array))


def crowd_out(client):
    """Leaves the device empty, but for what cannot be evicted."""
    for array in [filled(client, -1) for _ in range(4)]:
        client.call("free", object=array)


def is_evicted(client, array):
    entry = describe(client, array)
    return entry["devices"] == [0] and entry["host"] == entry["size"]


def sizes_in(message):
    return [float(size) for size in re.findall(r"([\d.]+) MiB", message)]


@pytest.mark.parametrize("prefetch", [True, False])
def test_twice_the_devices_memory_comes_back_right(client, prefetch):
    client.call("set", key="prefetch", value=prefetch)
    meter, module = Meter(client), client.module(MIX_SOURCE, "mix")
    values = np.random.default_rng(1).integers(1 << 32, size=(8, LENGTH), dtype="uint32")
    arrays = [client.upload(row) for row in values]
    for step in range(24):
        a, b, c = step % 8, (step + 3) % 8, (step + 5) % 8
        refs = [ref(arrays[index]) for index in (a, b, c)]
        client.launch(module, "mix", LENGTH // 256, 256, *refs, LENGTH, quiet=True)
        values[c] = values[c] * 3 + values[a] * 5 + values[b] + 1
    assert np.array_equal([client.read(array) for array in arrays], values)
    assert meter.bytes("write_backs") >= 4 * UNIT and meter.bytes("uploads") >= 4 * UNIT
    assert client.call("status")["devices"][0]["memory_used"] <= 4 * UNIT


@pytest.mark.parametrize(
    ("policy", "victim"),
    [("least-recently-used", "old"), ("least-frequently-used", "rare"), ("largest-first", "large")],
)
def test_the_policy_picks_the_victim(client, tools, policy, victim):
    client.call("set", key="eviction", value=policy)
    old = filled(client, 0)
    look_at(tools, old, old, old)
    large = filled(client, 1, units=2)
    look_at(tools, large, large, large)
    arrays = {"old": old, "large": large, "rare": filled(client, 2)}
    filled(client, 3)
    assert [name for name, array in arrays.items() if is_evicted(client, array)] == [victim]
    assert all(holds(client, array, value) for value, array in enumerate(arrays.values()))


def test_only_what_is_nowhere_else_is_written_back(client, tools):
    arrays = [filled(client, value) for value in range(8)]
    look_at(tools, *arrays)
    meter = Meter(client)
    look_at(tools, *arrays)
    assert (meter.count("evictions"), meter.bytes("write_backs")) == (8, 0)

    client.call("fill", array=arrays[7], offset=5, count=1000, value=-7)
    look_at(tools, *arrays[:4])
    assert is_evicted(client, arrays[7]) and meter.bytes("write_backs") == 4000
    expected = np.full(LENGTH, 7)
    expected[5:1005] = -7
    assert np.array_equal(client.read(arrays[7]), expected)


def test_what_is_overwritten_whole_is_not_brought_back(client):
    array = filled(client, 1)
    crowd_out(client)
    meter = Meter(client)
    client.call("fill", array=array, value=2)
    assert meter.bytes("uploads") == 0 and describe(client, array)["host"] == 0
    assert holds(client, array, 2)


def test_a_pinned_array_stays_until_it_is_unpinned(client):
    array = filled(client, 1)
    client.call("pin", array=array)
    crowd_out(client)
    assert valid_bytes(client, array) == [UNIT] and describe(client, array)["pinned"]
    client.call("pin", array=array, pinned=False)
    crowd_out(client)
    assert is_evicted(client, array) and holds(client, array, 1)


def test_pinned_arrays_leave_room_for_the_rest(client):
    first, second = filled(client, 1, units=2), filled(client, 2)
    client.call("pin", array=first)
    assert "pinned_share" in client.refusal("pin", array=second)
    client.call("free", object=first)
    assert client.call("pin", array=second)["ok"]


def test_exportable_arrays_and_variables_are_never_evicted(client):
    module = client.module("__device__ int n = 5; __global__ void k() { n *= 2; }", "k")
    lent = client.zeros(LENGTH, "int32", exportable=True)
    client.call("fill", array=lent, value=3)
    client.run(module, "k", 1, 1)
    crowd_out(client)
    client.run(module, "k", 1, 1)
    assert valid_bytes(client, lent) == [UNIT] and holds(client, lent, 3)
    assert holds(client, client.create("symbol", module=module, name="n", dtype="int32"), 20)


def test_a_preload_spares_the_kernel_its_upload(client, tools):
    array = filled(client, 1)
    crowd_out(client)
    client.call("preload", array=array, offset=10, count=1000)
    assert valid_bytes(client, array) == [4000]
    client.call("preload", array=array)
    assert valid_bytes(client, array) == [UNIT]
    meter = Meter(client)
    look_at(tools, array)
    assert meter.count("uploads") == 0 and holds(client, array, 1)


def test_lazy_freeing_reuses_memory_and_eager_freeing_returns_it(client):
    def slabs_for_ten_arrays():
        meter = Meter(client)
        for value in range(10):
            client.call("free", object=filled(client, value))
        assert meter.count("allocations") == 10
        return meter.count("slabs")

    client.call("set", key="freeing", value="eager")
    assert slabs_for_ten_arrays() == 10
    client.call("set", key="freeing", value="lazy")
    assert slabs_for_ten_arrays() <= 3
    assert holds(client, client.zeros(LENGTH, "int32"), 0)


def test_a_task_that_can_never_fit_says_why(client):
    source, target = filled(client, 1, units=3), client.zeros(3 * LENGTH, "int32")
    message = client.refusal("copy", **{"from": ref(source)}, to=ref(target))
    assert message.startswith("out_of_memory") and "device_memory" in message
    assert {12, 8} <= set(sizes_in(message)), message
    assert holds(client, source, 1)


def test_a_quota_counts_what_is_evicted_and_what_other_clients_hold(daemon, client):
    client.call("set", key="user_memory", value="13M")
    arrays = [filled(client, value) for value in range(5)]
    assert is_evicted(client, arrays[0])
    other = daemon.connect()
    message = other.refusal("array", dtype="int32", shape=[2 * LENGTH])
    assert message.startswith("out_of_memory") and "quota" in message
    assert {4, 10, 13} <= set(sizes_in(message)), message
    client.call("free", object=arrays[0])
    assert holds(other, filled(other, 9, units=2), 9)


@pytest.mark.cpu
def test_nothing_is_lost_when_the_host_is_full(start_daemon):
    client = start_daemon(devices="cpu", host_memory=3 * UNIT, **SMALL).connect()
    arrays = [filled(client, value) for value in range(7)]
    last = client.zeros(LENGTH, "int32")
    message = client.refusal("fill", array=last, value=7)
    assert message.startswith("out_of_memory") and "host_memory" in message
    assert {2, 6} <= set(sizes_in(message)), message
    assert all(holds(client, array, value) for value, array in enumerate(arrays))

    client.call("free", object=arrays[0])
    client.call("fill", array=last, value=7)
    assert all(holds(client, array, value) for value, array in enumerate([*arrays[1:], last], 1))


def test_tenants_that_fit_only_one_at_a_time_take_turns(daemon, client):
    rounds = 100
    tenants = [Toolbox(daemon.connect()) for _ in range(2)]
    arrays = [[filled(tools.client, 0) for _ in range(3)] for tools in tenants]
    meter = Meter(client)
    for tools, own in zip(tenants, arrays, strict=True):
        fields = {"module": tools.module, "kernel": "nap", "grid": 1, "block": 1, "quiet": True}
        # Each launch follows the one before, so every round needs all three arrays.
        pairs = [(own[step % 3], own[(step + 1) % 3]) for step in range(3 * rounds)]
        tools.client.send_batch(
            [tools.client.request("launch", args=[ref(a), ref(b), 1], **fields) for a, b in pairs]
        )
    for tools in tenants:
        tools.client.call("sync")
    # Thrashing costs an eviction for every launch or two.
    assert 0 < meter.count("evictions") <= 6 * rounds / 5
    for tools, own in zip(tenants, arrays, strict=True):
        assert [tools.client.read(array, count=1)[0] for array in own] == [rounds] * 3


def test_evicted_and_pinned_arrays_survive_an_upgrade_and_a_fault(start_daemon, one_device):
    daemon = start_daemon(devices=one_device, **SMALL)
    client = daemon.connect(resumes=True)
    pinned = filled(client, 0)
    client.call("pin", array=pinned)
    arrays = [pinned, *(filled(client, value) for value in range(1, 8))]

    def state():
        return [describe(client, array) for array in arrays], client.call("stats")["traffic"]

    before = state()
    upgrade(daemon)
    assert state() == before
    for restart in (upgrade, fault):
        restart(daemon)
        crowd_out(client)
        assert valid_bytes(client, pinned) == [UNIT] and is_evicted(client, arrays[1])
        assert all(holds(client, array, value) for value, array in enumerate(arrays))
    for array in arrays:
        client.call("free", object=array)
    wait_until(lambda: client.call("status")["host"]["memory_used"] == 0)


@pytest.mark.cpu
def test_a_read_from_the_host_that_runs_again_still_finds_zeros(start_daemon):
    daemon = start_daemon(max_streams=1, **SMALL)
    client, vandal = daemon.connect(resumes=True), daemon.connect(resumes=True, priority="low")
    tools, vandals_tools = Toolbox(client), Toolbox(vandal)
    out = vandals_tools.ints(2)
    vandal.wait(vandals_tools.crash(bad=False, out=out))
    vandal.call("pin", array=out)
    client.wait(tools.nap(0))
    array = client.zeros(LENGTH, "int32")
    client.call("write", array=array, values=[1])
    # These evict it, and leave used blocks behind.
    for other in [filled(client, -1) for _ in range(3)]:
        client.call("free", object=other)
    tools.nap(1000)
    read = client.send("read", array=array, offset=100, count=4)
    client.send("fill", array=array, value=7)
    client.call("status")
    vandal.reply(vandals_tools.crash(out=out))
    assert client.payload(read) == bytes(16)
    assert client.call("status")["restarts"] == 1


@pytest.mark.cpu
@pytest.mark.parametrize("is_freed_first", [True, False])
def test_a_small_pinned_array_does_not_keep_a_large_slab(start_daemon, is_freed_first):
    daemon = start_daemon(device_memory="64M")
    client, other = daemon.connect(), daemon.connect()
    large, small = client.zeros(59 * MIB, "uint8"), client.zeros(1, "uint8")
    client.call("pin", array=small)
    client.call("fill", array=large, value=1)
    steps = [("fill", {"array": small, "value": 2}), ("free", {"object": large})]
    for op, fields in reversed(steps) if is_freed_first else steps:
        client.call(op, **fields)
    assert holds(other, filled(other, 3, units=25), 3)


@pytest.mark.cpu
@pytest.mark.parametrize("is_pinned_first", [True, False])
def test_tiny_pins_cannot_keep_more_than_their_share(start_daemon, is_pinned_first):
    daemon = start_daemon(**SMALL)
    pins = 0
    for client in (daemon.connect() for _ in range(4)):
        array = client.zeros(1, "int32")
        steps = [("fill", {"value": 1}), ("pin", {})]
        for op, fields in reversed(steps) if is_pinned_first else steps:
            pins += "ok" in client.reply(client.send(op, array=array, **fields)) and op == "pin"
    assert pins == 2
    other = daemon.connect()
    assert holds(other, filled(other, 3, units=2), 3)
