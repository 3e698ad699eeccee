"""`record` and `replay`. On a GPU every round but a recording's first is a graph."""

import base64

import numpy as np
import pytest

from harness import wait_until
from toolbox import Toolbox
from wire import ref


def step(tools, kernel, threads, *args, **fields):
    return {
        "op": "launch",
        "module": fields.pop("module", tools.module),
        "kernel": kernel,
        "grid": fields.pop("grid", 1),
        "block": threads,
        "args": list(args),
        **fields,
    }


def call(fn, **args):
    return {"op": "call", "fn": fn, "args": args}


def error_of(client, request):
    error = client.reply(request)["error"]
    return f"{error['code']}: {error['message']}"


def unfinished(client):
    counts = client.call("status")["tasks"]
    return counts["queued"], counts["running"]


def own_user(client):
    [user] = client.call("status")["users"]
    return user


class Diamond:
    """Two branches that join. Every order but a right one gives other values."""

    def __init__(self, tools, size=64, **fields):
        self.client = tools.client
        self.values = {name: np.arange(size, dtype="u4") * seed for seed, name in enumerate("abcd")}
        self.arrays = {name: self.client.upload(each) for name, each in self.values.items()}
        a, b, c, d = (ref(array) for array in self.arrays.values())
        half = size // 2

        def mix(*args):
            return step(tools, "mix", 64, *args, size, grid=size // 64, **fields)

        tasks = [
            mix(a, a, b),
            mix(a, d, c),
            {"op": "copy", "from": b | {"count": half}, "to": d | {"offset": half}},
            {"op": "fill", **b, "count": 3, "value": 7},
            mix(b, c, a),
        ]
        self.graph = self.client.create("record", tasks=tasks)

    def replay(self, times, **fields):
        a, b, c, d = self.values.values()
        for _ in range(times):
            b[:] = b * 3 + a * 6 + 1
            c[:] = c * 3 + a * 5 + d + 1
            d[len(d) // 2 :] = b[: len(d) // 2]
            b[:3] = 7
            a[:] = a * 3 + b * 5 + c + 1
        return self.client.send("replay", graph=self.graph, times=times, **fields)

    def check(self):
        self.client.call("sync")
        for name, array in self.arrays.items():
            np.testing.assert_array_equal(self.client.read(array), self.values[name])


def counter(tools, ms=0):
    out = tools.ints()
    return out, tools.client.create("record", tasks=[step(tools, "nap", 1, None, ref(out), ms)])


def test_rounds_are_as_if_sent_in_order(client, tools):
    diamond = Diamond(tools)
    diamond.check()
    for times in (1, 1, 2, 300, 1, 17):
        diamond.replay(times, quiet=True)
    diamond.check()


def test_it_is_one_task_among_the_others(client, tools, has_gpu):
    source, middle, out = (tools.ints() for _ in range(3))
    tasks = [
        {"op": "fill", "array": middle, "value": 1},
        step(tools, "add", 1, ref(source), ref(middle)),
        step(tools, "add", 1, ref(middle), ref(out)),
    ]
    graph = client.create("record", tasks=tasks)
    client.call("replay", graph=graph)
    client.call("subscribe", topics=["task", "progress"])
    requests = [
        client.request("fill", array=source, value=10),
        client.request("replay", graph=graph, times=3, tag="thrice"),
        client.request("fill", array=source, value=100),
        client.request("replay", graph=graph, times=40),
    ]
    fill, first, refill, second = map(tools.finished, client.send_batch(requests))
    assert client.read(out).tolist() == [1 + 3 * 11 + 40 * 101]
    assert (first["name"], first["parents"]) == ("replay", [fill["task"]])
    assert refill["parents"] == [first["task"]]
    assert second["parents"] == [first["task"], refill["task"]]
    assert first["start_us"] <= first["end_us"] <= second["end_us"]
    assert ("stream" in first) == has_gpu
    assert {event["name"] for event in client.events_of("task")} == {"fill", "replay", "read"}
    assert [event["total"] for event in client.events_of("progress")] == [1]


def test_independent_tasks_overlap(client, tools):
    if client.hello["devices"][0]["multiprocessors"] < 2:
        pytest.skip("needs two processors")
    source = """
    // Says whether the other was seen, within a bounded time.
    __global__ void meet(const int *flags, int *seen, int me) {
        volatile int *both = (volatile int *)flags;
        int round = both[me] = both[me] + 1;
        for (int i = 0; i < 20000 && both[1 - me] < round; i++) __nanosleep(100000);
        *seen += both[1 - me] >= round;
    }"""
    module, flags = client.module(source, "meet"), ref(tools.ints(2))
    seen = [tools.ints(), tools.ints()]
    tasks = [step(tools, "meet", 1, flags, ref(seen[me]), me, module=module) for me in (0, 1)]
    client.call("replay", graph=client.create("record", tasks=tasks), times=5)
    assert [client.read(each)[0] for each in seen] == [5, 5]


@pytest.mark.cpu
@pytest.mark.parametrize(
    ("task", "words"),
    [
        (3, 'record: "tasks[1]" must be an object'),
        ({"op": "read", "array": 1}, 'tasks[1]: "op" must be one of launch, call, copy, fill'),
        ({"op": "fill", "id": 9}, 'tasks[1]: fill: "id" is an unknown field'),
        ({"op": "fill", "array": 999, "value": 0}, "tasks[1]: fill: there is no array 999"),
        (call("map.exp", x=1), 'tasks[1]: map.exp: "x" must be an array'),
    ],
)
def test_a_wrong_task_is_named_and_nothing_is_kept(client, tools, task, words):
    def held():
        return [user["holds"] for user in client.call("status")["users"]]

    good = step(tools, "put", 1, ref(tools.ints()), 1)
    before = held()
    assert words in client.refusal("record", tasks=[good, task])
    assert held() == before


@pytest.mark.cpu
def test_limits(start_daemon):
    client = start_daemon().connect()
    array = client.zeros(4096)
    assert "which is an array" in client.refusal("replay", graph=array)
    fill = {"op": "fill", "array": array, "value": 1}
    assert "the most is 8192" in client.refusal("record", tasks=[fill] * 8193)
    graphs = [client.create("record", tasks=[fill] * 8192) for _ in range(8)]
    assert "at most 65536 recorded tasks" in client.refusal("record", tasks=[fill])
    client.call("free", object=graphs[0])
    assert "no graph" in client.refusal("replay", graph=graphs[0])

    module = client.module("__global__ void look(const float *x) {}", "look")
    look = {"op": "launch", "module": module, "kernel": "look", "grid": 1, "block": 1}
    tangle = [look | {"args": [ref(array)]}] * 2000
    tangle += [fill | {"offset": offset, "count": 1} for offset in range(2000)]
    assert "limit: record: its tasks have too many" in client.refusal("record", tasks=tangle)


@pytest.mark.cpu
def test_a_large_task_counts_as_several(start_daemon):
    client = start_daemon().connect()
    module = client.module("struct B { char c[4000]; }; __global__ void big(B b) {}", "big")
    blob = {"bytes": base64.b64encode(bytes(4000)).decode()}
    task = {"op": "launch", "module": module, "kernel": "big", "grid": 1, "block": 1}
    graph = client.create("record", tasks=[task | {"args": [blob]}] * 5)
    assert own_user(client)["holds"]["recorded_tasks"] == 10
    client.call("free", object=graph)
    assert own_user(client)["holds"]["recorded_tasks"] == 0


@pytest.mark.cpu
def test_the_quota_counts_a_module_that_only_a_graph_keeps(start_daemon):
    client = start_daemon().connect()
    module = client.module("__device__ int t[1 << 18]; __global__ void k() { t[0]++; }", "k")
    task = {"op": "launch", "module": module, "kernel": "k", "grid": 1, "block": 1}
    graph = client.create("record", tasks=[task])
    held = own_user(client)["memory"]
    client.call("free", object=module)
    assert own_user(client)["memory"] == held >= 1 << 20
    client.call("free", object=graph)
    wait_until(lambda: own_user(client)["memory"] == 0)


@pytest.mark.parametrize("count", [0, 2])
def test_nothing_to_do_takes_no_time(client, count):
    nothing = {"op": "fill", "array": client.zeros(0), "value": 1}
    client.call("replay", graph=client.create("record", tasks=[nothing] * count), times=2**52)


def test_it_waits_for_its_module_and_outlives_what_it_names(client, tools):
    source = "__device__ int n; __global__ void count(const int *by, int *out) { *out = n += *by; }"
    by, out = client.upload(np.array([3], "i4")), tools.ints()
    module = client.send("module", source=source, kernels=["count"])
    graph = client.send("record", tasks=[step(tools, "count", 1, ref(by), ref(out), module=module)])
    client.send("free", object=module)
    client.send("free", object=by)
    client.send("replay", graph=graph, times=50)
    client.send("free", object=graph)
    assert client.read(out).tolist() == [150]
    client.call("sync")


def test_each_round_prints(client, tools):
    module = client.module('__global__ void say(int *n) { printf("%d,", ++*n); }', "say")
    graph = client.create("record", tasks=[step(tools, "say", 1, ref(tools.ints()), module=module)])
    replay = client.call("replay", graph=graph, times=3)["id"]
    assert "".join(event["text"] for event in client.events_of("output", id=replay)) == "1,2,3,"


@pytest.mark.parametrize("fairness", ["fair", "fifo"])
def test_a_long_one_lets_others_in_and_can_be_cancelled(start_daemon, fairness):
    daemon = start_daemon(max_streams=1, fairness=fairness)
    tools, other = Toolbox(daemon.connect()), Toolbox(daemon.connect())
    client = tools.client
    out, graph = counter(tools)
    endless = client.send("replay", graph=graph, times=2**50)
    wait_until(lambda: unfinished(client) == (0, 1))
    assert [task["name"] for task in client.call("dag", unfinished=True)["tasks"]] == ["replay"]
    for _ in range(20):
        other.client.wait(other.nap(0))
    other.client.module("__global__ void newcomer() {}", "newcomer")
    assert client.call("cancel", request=endless)["cancelled"] == 1
    assert error_of(client, endless).startswith("cancelled")
    assert "(replay) ended in cancelled" in client.refusal("read", array=out)
    assert "replay: an input of tasks[0] holds no valid" in client.refusal("replay", graph=graph)
    client.call("fill", array=out, value=0)
    client.call("replay", graph=graph, times=20)
    assert client.read(out).tolist() == [20]

    client.send("replay", graph=graph, times=2**50)
    client.close()
    wait_until(lambda: unfinished(other.client) == (0, 0))


def test_it_heals_what_it_overwrites_before_reading(client, tools):
    out, graph = counter(tools)
    client.call("cancel", request=client.send("replay", graph=graph, times=2**50))
    tasks = [{"op": "fill", "array": out, "value": 5}, step(tools, "nap", 1, None, ref(out), 0)]
    client.call("replay", graph=client.create("record", tasks=tasks), times=3)
    assert client.read(out).tolist() == [6]


def test_it_follows_its_arrays_when_they_are_evicted(start_daemon):
    daemon = start_daemon(device_memory="16M")
    tools, other = Toolbox(daemon.connect()), daemon.connect()
    diamond = Diamond(tools, size=1 << 16)
    hogs = [other.zeros(1 << 20) for _ in range(6)]
    for times in (3, 1, 40, 2):
        diamond.replay(times)
        for hog in hogs:
            other.call("fill", array=hog, value=1)
        diamond.check()
    assert sum(row["count"] for row in other.call("stats")["traffic"] if row["kind"] == "evictions")


def test_its_arrays_need_not_fit_together(start_daemon):
    client = start_daemon(device_memory="16M").connect()
    arrays = [ref(client.zeros(1 << 20)) for _ in range(6)]
    graph = client.create("record", tasks=[call("map.add", x=x, y=1, out=x) for x in arrays])
    client.call("replay", graph=graph, times=3)
    assert all(set(client.read(x["array"])) == {3} for x in arrays)


@pytest.mark.parametrize("fields", [{}, {"device": 1}], ids=["anywhere", "placed"])
def test_it_runs_on_several_devices(start_daemon, has_gpu, fields):
    daemon = start_daemon(devices="cuda:0/2" if has_gpu else "cpu,cpu", placement="round-robin")
    diamond = Diamond(Toolbox(daemon.connect()), **fields)
    for times in (1, 1, 1, 1, 40, 1):
        diamond.replay(times)
        diamond.client.send("preload", array=diamond.arrays["a"], device=0)
    diamond.check()


def test_calls_keep_their_scalars_and_scratch_apart(client):
    matrix = np.random.default_rng(1).standard_normal((96, 96))
    a, towers, tasks = ref(client.upload(matrix)), [], []
    for seed in range(3):
        x, y = (ref(client.upload(np.full(96, seed + 1.0))) for _ in range(2))
        norm, total = (ref(client.zeros((), "float64")) for _ in range(2))
        towers.append(total)
        tasks += [
            call("blas.gemv", a=a, x=x, y=y, trans_a=bool(seed)),
            call("blas.nrm2", x=y, out=norm),
            call("map.divide", x=y, y=norm, out=x),
            call("reduce.sum", x=x, out=total),
        ]
    client.call("replay", graph=client.create("record", tasks=tasks), times=9)
    for seed, total in enumerate(towers):
        x = np.linalg.matrix_power(matrix.T if seed else matrix, 9) @ np.ones(96)
        np.testing.assert_allclose(client.read(total["array"]), x.sum() / np.linalg.norm(x))


def doubling(client, fn):
    """A call that makes twice its input, and its output."""
    shape = {"blas.gemm": (1, 1), "sparse.spmv": (1,), "dnn.conv2d": (1, 1, 1, 1)}[fn]
    two, x, out = (ref(client.upload(np.full(shape, value, "f4"))) for value in (2, 21, 0))
    if fn == "sparse.spmv":
        indptr, indices = (ref(client.upload(np.array(each, "i4"))) for each in ([0, 1], [0]))
        return call(fn, indptr=indptr, indices=indices, values=two, x=x, y=out), out["array"]
    names = ("a", "b", "c") if fn == "blas.gemm" else ("w", "x", "y")
    return call(fn, **dict(zip(names, (two, x, out), strict=True))), out["array"]


@pytest.mark.parametrize("fn", ["blas.gemm", "sparse.spmv", "dnn.conv2d"])
def test_a_library_serves_others_while_its_calls_become_a_graph(daemon, has_gpu, fn):
    recorder, caller = daemon.connect(), daemon.connect()
    recorded, recorded_out = doubling(recorder, fn)
    plain = [doubling(caller, fn) for _ in range(4)]
    padding = {"op": "fill", "array": recorder.zeros(1), "value": 0}
    for _ in range(100 if has_gpu else 1):
        batch = []
        # The risk is a call just as a capture ends, so the captures end ever later after theirs.
        for count in range(16):
            graph = recorder.request("record", tasks=[recorded] + [padding] * count, quiet=True)
            batch += [
                graph,
                recorder.request("replay", graph=graph["id"], quiet=True),
                recorder.request("fill", array=recorded_out, value=0, quiet=True),
                recorder.request("replay", graph=graph["id"], quiet=True),
                recorder.request("free", object=graph["id"], quiet=True),
            ]
        calls = [caller.request(**task, quiet=True) for task, _ in plain * 128]
        recorder.send_batch(batch)
        caller.send_batch(calls)
        recorder.call("sync")
        caller.call("sync")
    assert recorder.read(recorded_out).item() == 42
    assert [caller.read(out).item() for _, out in plain] == [42] * 4


@pytest.mark.parametrize("is_inside", [False, True], ids=["between_replays", "by_a_step"])
def test_indices_that_change_are_checked_again(client, is_inside):
    indices, y = client.upload(np.array([0], "i4")), client.zeros(1)
    tasks = [
        call(
            "sparse.spmv",
            indptr=ref(client.upload(np.array([0, 1], "i4"))),
            indices=ref(indices),
            values=ref(client.upload(np.array([2], "f4"))),
            x=ref(client.upload(np.ones(4, "f4"))),
            y=ref(y),
            beta=1,
        )
    ]
    if is_inside:
        tasks.append(call("map.add", x=ref(indices), y=1, out=ref(indices)))
    graph = client.create("record", tasks=tasks)
    client.call("replay", graph=graph, times=4)
    assert client.read(y).tolist() == [8]
    client.send("fill", array=indices, value=3 if is_inside else 1 << 30)
    failure = client.refusal("replay", graph=graph, times=2)
    assert "replay: tasks[0]: sparse.spmv: " in failure and '"indices"' in failure


def test_a_failed_solver_stops_it(client):
    a, x = ref(client.upload(np.array([[5.0]]))), ref(client.upload(np.array([1.0])))
    tasks = [
        call("map.subtract", x=a, y=1, out=a),
        call("solver.solve", a=a, b=ref(client.upload(np.array([1.0]))), x=x),
    ]
    graph = client.create("record", tasks=tasks)
    client.call("replay", graph=graph, times=3)
    assert client.read(x["array"]).tolist() == [0.5]
    assert "tasks[1]: solver.solve: " in client.refusal("replay", graph=graph, times=2**50)


def test_a_step_keeps_its_deadline(client, tools):
    tasks = [step(tools, "nap", 1, None, None, 400, timeout_ms=20)]
    failure = client.refusal("replay", graph=client.create("record", tasks=tasks), times=9)
    assert failure == "timeout: replay: tasks[0]: nap: still running after 20 ms"
    wait_until(lambda: unfinished(client) == (0, 0))


def test_an_upgrade_loses_no_round(start_daemon):
    daemon = start_daemon()
    tools, admin = Toolbox(daemon.connect(resumes=True)), daemon.connect(resumes=True)
    client, diamond = tools.client, Diamond(tools)
    out, graph = counter(tools, ms=1)
    scale = ref(client.upload(np.array([1.0])))
    doubling = client.create("record", tasks=[call("blas.scal", x=scale, alpha=2)])
    diamond.replay(2)
    diamond.check()
    slow = client.send("replay", graph=graph, times=600)
    client.send("free", object=graph)
    diamond.replay(3000)
    client.send("replay", graph=doubling, times=3)
    client.call("status")
    admin.call("restart")
    assert not client.is_answered(slow)
    admin.call("restart")
    diamond.replay(20)
    client.send("replay", graph=doubling, times=3)
    diamond.check()
    assert (client.read(out)[0], client.read(scale["array"])[0]) == (600, 64)


def test_a_fault_in_it_is_reported_and_spares_the_others(start_daemon):
    daemon = start_daemon()
    tools, other = Toolbox(daemon.connect(resumes=True)), Toolbox(daemon.connect(resumes=True))
    client, diamond = tools.client, Diamond(other)
    diamond.replay(2)
    diamond.check()
    source = "__global__ void ninth(int *n) { if (++*n == 9) *(volatile int *)16 = 1; }"
    module, count = client.module(source, "ninth"), tools.ints()
    graph = client.create("record", tasks=[step(tools, "ninth", 1, ref(count), module=module)])
    first = client.refusal("replay", graph=graph, times=9)
    assert first.startswith("fault: replay: ") and "illegal memory access" in first
    # A graph cannot say which of its kernels it was, so a suspect's replays are plain tasks.
    client.call("fill", array=count, value=0)
    assert client.refusal("replay", graph=graph, times=9).startswith(
        "fault: replay: tasks[0]: ninth"
    )
    status = client.call("status")
    assert (status["faults"], status["recent_faults"][-1]["kernel"]) == (2, "ninth")
    diamond.replay(30)
    diamond.check()


def test_beside_a_fault_it_is_right_or_interrupted(start_daemon):
    daemon = start_daemon()
    tools, vandal = Toolbox(daemon.connect(resumes=True)), Toolbox(daemon.connect(resumes=True))
    vandal.client.wait(vandal.crash(bad=False))
    out, graph = counter(tools, ms=1)
    replay = tools.client.send("replay", graph=graph, times=300)
    wait_until(lambda: unfinished(tools.client) == (0, 1))
    vandal.client.reply(vandal.crash())
    error = tools.client.reply(replay).get("error")
    if error:
        assert error["code"] == "interrupted"
        assert "interrupted" in tools.client.refusal("read", array=out)
    else:
        assert tools.client.read(out).tolist() == [300]
