"""The DAG, streams, failure along edges, cancelling, and events."""

import itertools
import random
import time

import numpy as np
import pytest

from harness import wait_until
from toolbox import JAM_COUNT, SOURCE, Toolbox
from wire import Refused, ref


def overlap(first, second):
    return first["start_us"] < second["end_us"] and second["start_us"] < first["end_us"]


def run_pair(tools, first, second):
    """Runs two long naps with these arrays, and gives their last events."""
    tools.client.call("subscribe", topics=["task"])
    requests = [tools.nap(200, **arrays) for arrays in (first, second)]
    return [tools.finished(request) for request in requests]


def test_readers_of_one_array_overlap(tools):
    shared = tools.ints()
    first, second = run_pair(tools, {"reads": shared}, {"reads": shared})
    assert overlap(first, second)
    assert second["parents"] == []
    assert first["stream"] != second["stream"]


def test_writers_of_separate_ranges_overlap(tools):
    array = tools.ints(2)
    assert overlap(*run_pair(tools, {"out": ref(array, count=1)}, {"out": ref(array, offset=1)}))
    assert tools.client.read(array).tolist() == [1, 1]


@pytest.mark.parametrize("uses", [("out", "out"), ("out", "reads"), ("reads", "out")])
def test_conflicting_tasks_run_in_order(tools, uses):
    array = tools.ints()
    first, second = run_pair(tools, *({use: array} for use in uses))
    assert second["parents"] == [first["task"]]
    assert second["stream"] == first["stream"]
    assert second["start_us"] >= first["end_us"]
    changes = [(event["task"], event["state"]) for event in tools.client.events]
    assert changes.index((first["task"], "done")) < changes.index((second["task"], "running"))


def test_an_argument_may_promise_to_only_read(tools):
    array = ref(tools.ints(2), access="in")
    tools.client.call("subscribe", topics=["task"])
    tools.nap(200, reads=array)
    assert tools.finished(tools.launch("mix", 1, None, None, None, 0))["parents"] == []
    assert tools.finished(tools.launch("put", 1, {**array, "access": "out"}, 1))["parents"] != []


def test_no_const_orders_readers(start_daemon):
    tools = Toolbox(start_daemon(dependencies="no-const").connect())
    shared = tools.ints()
    assert not overlap(*run_pair(tools, {"reads": shared}, {"reads": shared}))


def test_sync_execution_runs_one_task_at_a_time(daemon):
    assert not overlap(*run_pair(Toolbox(daemon.connect(execution="sync")), {}, {}))


def test_the_execution_setting_is_live(start_daemon):
    tools = Toolbox(start_daemon().connect())
    tools.client.call("set", key="execution", value="sync")
    assert not overlap(*run_pair(tools, {}, {}))
    tools.client.call("set", key="execution", value="async")
    assert overlap(*run_pair(tools, {}, {}))


def test_transfers_overlap_a_kernel(tools):
    client = tools.client
    values = np.arange(5_000_000, dtype="int32")
    nap = tools.nap(2000)
    assert np.array_equal(client.read(client.upload(values)), values)
    array = client.zeros(100_001, "complex128")
    client.call("fill", array=array, value=[1.1, 2.2])
    client.call("copy", **{"from": ref(array, count=3)}, to=ref(array, offset=5, count=3))
    client.call("free", object=array)
    assert nap not in client.answered
    client.wait(nap)


def test_a_module_load_does_not_freeze_other_clients(daemon):
    busy, quick, loader = Toolbox(daemon.connect()), Toolbox(daemon.connect()), daemon.connect()
    array = quick.ints()
    for _ in range(5):
        quick.client.wait(quick.launch("put", 1, ref(array), 1))
    # Each load of a module with a variable is a real one, and this one is compiled already.
    source = "__device__ int calls; __global__ void k() { calls++; }"
    loader.module(source, "k")
    nap = busy.nap(1500)
    wait_until(lambda: busy.client.call("status")["tasks"]["running"])
    module = loader.send("module", source=source, kernels=["k"])
    for value in range(100):
        quick.launch("put", 1, ref(array), value)
        assert quick.client.read(array)[0] == value
    busy.client.call("status")
    assert nap not in busy.client.answered
    loader.run(module, "k", 1, 1)


def test_events_follow_a_task(tools):
    client = tools.client
    array = tools.ints()
    client.call("subscribe", topics=["task"])
    before_us = client.call("status")["uptime_us"]
    request = tools.nap(100, array, tag="slow")
    done = tools.finished(request)
    states = [event["state"] for event in client.events_of("task", id=request)]
    assert states == ["queued", "running", "done"]
    assert (done["name"], done["tag"], done["client"]) == ("nap", "slow", client.hello["client"])
    status = client.call("status")
    assert before_us <= done["queued_us"] <= done["start_us"]
    assert done["start_us"] + 99_000 <= done["end_us"] <= status["uptime_us"]
    [me] = [row for row in status["clients"] if row["id"] == client.hello["client"]]
    assert me["device_time_us"] >= 99_000
    assert {**done, "event": None} == {**client.call("dag", limit=1)["tasks"][0], "event": None}


def test_only_subscribers_hear(daemon):
    worker, deaf, admin = Toolbox(daemon.connect()), daemon.connect(), daemon.connect()
    deaf.call("subscribe", topics=["task", "progress"])
    admin.call("subscribe", topics=["task", "progress"], all=True)
    worker.client.wait(worker.nap(0, tag="t"))
    for client in (deaf, admin):
        client.call("status")
    assert not worker.client.events
    assert not deaf.events
    assert admin.events_of("task", state="done", client=worker.client.hello["client"])
    assert admin.events_of("progress", tag="t", done=1, total=1)


def test_progress_counts_a_tag(tools):
    client = tools.client
    client.call("subscribe", topics=["progress"])
    array = tools.ints()
    for _ in range(20):
        tools.nap(5, array, tag="photo", quiet=True)
    client.call("sync")
    counts = [(event["done"], event["total"]) for event in client.events_of("progress")]
    assert counts == sorted(counts)
    assert len(counts) > 1
    assert counts[-1] == (20, 20)


def test_a_cancelled_task_spoils_only_what_it_would_write(tools):
    client = tools.client
    gate, array, derived = tools.ints(4), tools.ints(8), tools.ints(4)
    tools.jam(500, gate)
    doomed = tools.launch("add", 4, ref(gate), ref(array, count=4))
    child = tools.launch("add", 4, ref(array), ref(derived))
    sibling = tools.launch("put", 4, ref(array, offset=4, access="out"), 7)
    assert client.call("cancel", request=doomed)["cancelled"] == 1
    assert client.call("cancel", request=doomed)["cancelled"] == 0

    assert client.reply(doomed)["error"]["code"] == "cancelled"
    cause = rf"request {doomed} \(add\) ended in cancelled"
    with pytest.raises(Refused, match=rf"dependency_failed: add: argument 1 .*fill.*{cause}"):
        client.wait(child)
    with pytest.raises(Refused, match=rf"dependency_failed.*{cause}"):
        client.read(derived)
    client.wait(sibling)
    assert client.read(array, offset=4).tolist() == [7] * 4
    assert client.read(gate)[0] == JAM_COUNT
    assert client.reply(client.send("sync"))["error"]["request"] == doomed
    client.call("sync")

    client.send("write", array=array, values=[1, 2])
    assert client.read(array, count=2).tolist() == [1, 2]
    with pytest.raises(Refused, match="dependency_failed"):
        client.read(array, count=3)
    tools.launch("put", 2, ref(array, offset=2, count=2, access="out"), 3)
    assert client.read(array).tolist() == [1, 2, 3, 3, 7, 7, 7, 7]


def test_cancel_by_tag(tools):
    gate = tools.ints()
    tools.jam(500, gate)
    stale = [tools.nap(10_000, reads=gate, tag="stale") for _ in range(50)]
    fresh = tools.nap(0, reads=gate, tag="fresh")
    assert tools.client.call("cancel", tag="stale")["cancelled"] == 50
    assert {tools.client.reply(request)["error"]["code"] for request in stale} == {"cancelled"}
    tools.client.wait(fresh)


def test_a_kernel_that_turns_slow_can_still_be_cancelled(start_daemon):
    tools = Toolbox(start_daemon().connect())
    client, array = tools.client, tools.ints()
    for _ in range(20):
        client.wait(tools.nap(0, array))
    time.sleep(0.05)
    fields = {"module": tools.module, "kernel": "nap", "grid": 1, "block": 1}
    naps = [client.request("launch", args=[None, ref(array), 30], **fields) for _ in range(40)]
    cancels = [client.request("cancel", request=nap["id"]) for nap in reversed(naps)]
    client.send_batch(naps + cancels)
    count = sum(client.wait(cancel["id"])["cancelled"] for cancel in cancels)
    assert count >= 40 - 16
    assert sum("error" in client.reply(nap["id"]) for nap in naps) == count


def test_cancel_reaches_a_launch_that_waits_for_the_compiler(client):
    array = client.zeros(1, "int32")
    fields = {"module": client.next_id, "kernel": "put", "grid": 1, "block": 1}
    requests = [
        client.request("module", source=SOURCE + "// cancelled", kernels=["put"]),
        client.request("launch", args=[ref(array), 1], tag="t", **fields),
        client.request("cancel", tag="t"),
    ]
    _, launch, cancel = client.send_batch(requests)
    assert client.wait(cancel)["cancelled"] == 1
    assert client.reply(launch)["error"]["code"] == "cancelled"
    with pytest.raises(Refused, match="dependency_failed"):
        client.read(array)


def test_sync_does_not_wait_for_later_tasks(tools):
    first = tools.nap(50)
    sync = tools.client.send("sync")
    later = tools.nap(1000)
    tools.client.wait(sync)
    assert first in tools.client.answered
    assert later not in tools.client.answered
    tools.client.wait(later)


def send_wide_batch(tools, rounds):
    """Sixteen arrays keep adding their neighbours. Gives them, and what they should then hold."""
    client = tools.client
    model = {tools.ints(): np.ones(1, "uint32") for _ in range(16)}
    arrays = list(model)
    requests = [client.request("fill", array=array, value=1) for array in arrays]
    for step in range(16 * rounds):
        source, target = arrays[(step * 7 + 1) % 16], arrays[step % 16]
        fields = {"module": tools.module, "kernel": "add", "grid": 1, "block": 1}
        requests.append(client.request("launch", args=[ref(source), ref(target)], **fields))
        model[target] += model[source]
    client.send_batch(requests)
    return model


def test_a_wide_batch_of_tiny_kernels(tools):
    for array, expected in send_wide_batch(tools, rounds=500).items():
        assert tools.client.read(array).tobytes() == expected.tobytes()


def test_a_fault_in_a_flood_leaves_no_request_unanswered(start_daemon):
    daemon = start_daemon()
    flood, culprit = (Toolbox(daemon.connect(resumes=True)) for _ in range(2))
    first = flood.client.next_id
    model = send_wide_batch(flood, rounds=4000)
    assert "error" in culprit.client.reply(culprit.crash())
    for array, values in model.items():
        reading = flood.client.send("read", array=array, **{"as": "json"})
        reply = flood.client.reply(reading)
        assert "error" in reply or reply["values"] == values.view("int32").tolist()
    flood.client.reply(flood.client.send("sync"))
    assert flood.client.answered >= set(range(first, flood.client.next_id))


def check_random_program(tools, seed):
    """Sends ranged tasks without waiting, and holds each read against NumPy's serial result."""
    client, choose = tools.client, random.Random(seed)
    length = 30_000
    model = {client.zeros(length, "uint32"): np.zeros(length, "uint32") for _ in range(6)}
    reads = {}
    for _ in range(600):
        count = choose.choice([1, 100, 5000, length])
        refs = [
            ref(array, offset=choose.randrange(length - count + 1), count=count)
            for array in choose.sample(list(model), 3)
        ]
        a, b, c = (model[item["array"]][item["offset"] :][:count] for item in refs)
        kind = choose.random()
        if kind < 0.6:
            client.launch(tools.module, "mix", -(-count // 128), 128, *refs, count, quiet=True)
            c[:] = c * 3 + a * 5 + b + 1
        elif kind < 0.7:
            client.send("copy", **{"from": refs[0]}, to=refs[1], quiet=True)
            b[:] = a
        elif kind < 0.77:
            a[:] = choose.getrandbits(32)
            client.send("fill", **refs[0], value=int(a[0]), quiet=True)
        elif kind < 0.85:
            a[:] = np.frombuffer(choose.randbytes(4 * count), "uint32")
            client.send("write", a.tobytes(), array=refs[0]["array"], offset=refs[0]["offset"])
        elif kind < 0.9:
            tools.nap(1, quiet=True)
        else:
            reads[client.send("read", **refs[0])] = a.tobytes()
    reads.update({client.send("read", array=array): model[array].tobytes() for array in model})
    for request, expected in reads.items():
        assert client.payload(request) == expected, f"seed {seed}, request {request}"
    client.call("sync")


def test_no_policy_changes_a_result(start_daemon):
    tools = Toolbox(start_daemon().connect())
    choices = {
        "parent_stream": ["same-as-parent", "disjoint", "multigpu-disjoint"],
        "new_stream": ["reuse", "always-new"],
        "max_streams": [2, 30],
    }
    check_random_program(tools, seed=100)
    for seed, values in enumerate(itertools.product(*choices.values())):
        for key, value in zip(choices, values, strict=True):
            tools.client.call("set", key=key, value=value)
        check_random_program(tools, seed)


@pytest.mark.parametrize("placement", ["round-robin", "min-transfer-size", "stream-aware"])
def test_two_devices_give_the_same_results(start_daemon, has_gpu, placement):
    daemon = start_daemon(devices="cuda:0,cpu" if has_gpu else "cpu,cpu", placement=placement)
    tools = Toolbox(daemon.connect())
    check_random_program(tools, seed=1)
    assert {task.get("device") for task in tools.client.call("dag", limit=1024)["tasks"]} == {0, 1}


def test_a_launch_may_name_its_device(start_daemon):
    client = start_daemon(devices="cpu,cpu").connect()
    module = client.module("__device__ int n = 5; __global__ void k() { n *= 2; }", "k")
    client.call("subscribe", topics=["task"])
    for device in (1, 0, 1):
        request = client.run(module, "k", 1, 1, device=device)["id"]
        assert client.events_of("task", id=request, state="done", device=device)
    assert client.read(client.create("symbol", module=module, name="n", dtype="int32"))[0] == 40
