"""Framing, ids, batches, and what a bad request is told."""

import base64
import json
import struct

import numpy as np
import pytest

from wire import Client, Refused, frame, ref

SOURCE = """
struct Pair { int a; double b; };
__global__ void saxpy(const float *x, float *y, float a, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] += a * x[i];
}
__global__ void wide(float4 *out, float4 value) { if (out) *out = value; }
__global__ void pair(double *out, Pair p, bool flag, unsigned long long big) {
    out[0] = p.a; out[1] = p.b; out[2] = flag; out[3] = big & 0xffff;
}
"""
KERNELS = ["saxpy", "wide", "pair"]


@pytest.fixture
def module(client):
    return client.module(SOURCE, *KERNELS)


def test_hello_comes_first_and_once(daemon):
    with Client(daemon.socket, greet=False) as client:
        with pytest.raises(Refused, match=r"bad_request.*hello"):
            client.call("status")
        client.next_id, client.answered = 0, set()
        hello = client.call("hello", name="late")
        assert hello["protocol"] == 1
        assert hello["limits"]["max_message"] == 16 << 20
        with pytest.raises(Refused, match="once"):
            client.call("hello")


@pytest.mark.parametrize(
    "message",
    [
        "",
        "{",
        '{"id": 1, "op": "status"} x',
        "7",
        "[7]",
        '{"op": "status"}',
        '{"id": "1", "op": "status"}',
        '{"id": 1.5, "op": "status"}',
        '{"id": -1, "op": "status"}',
        '{"id": 9007199254740992, "op": "status"}',
        '{"id": 1, "op": "get", "key": "log\\u0000x"}',
        "[" * 100_000,
        b"",
        b"\x01\x00",
        b"\xff\xff\xff\xff{}",
        b"\x01\x00\x00\x00{",
        b"\x02\x00\x00\x00[]",
    ],
    ids=lambda message: repr(message[:40]),
)
def test_an_unreadable_message_gets_a_null_id(client, message):
    client.socket.send(message)
    assert client.reply(None)["error"]["code"] == "bad_request"
    assert client.read(client.zeros(1)).tolist() == [0]


def test_ids_must_increase(client):
    client.next_id = 10
    client.call("status")
    client.next_id = 9
    with pytest.raises(Refused, match="9 follows 10"):
        client.call("status")
    client.next_id = 2**53 - 2
    assert client.read(client.zeros(2)).tolist() == [0, 0]


def test_a_field_may_not_come_twice(client):
    client.operations[1] = "get"
    client.socket.send('{"id": 1, "op": "get", "key": "log", "key": "timers"}')
    assert '"key" is given twice' in client.reply(1)["error"]["message"]


@pytest.mark.parametrize(
    ("op", "fields", "words"),
    [
        ("dance", {}, r'bad_request: "op" must be one of hello, '),
        ("status", {"colour": 1}, r'bad_request: status: "colour" is an unknown field'),
        ("status", {"Quiet": True}, r'"Quiet" is an unknown field'),
        ("status", {"quiet": 1}, r'"quiet" must be true or false'),
        ("array", {"shape": [1]}, r'"dtype" is missing'),
        ("array", {"dtype": "float", "shape": [1]}, r'"dtype" must be one of .*float32'),
        ("array", {"dtype": "int8", "shape": 3}, r'"shape" must be a list'),
        ("array", {"dtype": "int8", "shape": [2, -1]}, r'"shape\[1\]" must be an integer'),
        ("array", {"dtype": "int8", "shape": [1] * 33}, r'"shape" has 33 items'),
        ("array", {"dtype": "int8", "shape": [2**32, 2**32]}, r'bad_request.*"shape" overflows'),
        ("array", {"dtype": "int64", "shape": [2**30, 2**31]}, r'"shape" overflows'),
        ("array", {"dtype": "int8", "shape": [2**50]}, r"out_of_memory"),
        ("array", {"dtype": "int8", "shape": [1], "order": "c"}, r'"order" must be one of C, F'),
        ("read", {"array": 99}, r"not_found: read: there is no array 99"),
        ("read", {"array": 1, "offset": 9}, r'"offset" 9 is past the end of an array of 8'),
        ("read", {"array": 1, "offset": 1, "count": 8}, r"count of 8 from offset 1 runs past"),
        ("read", {"array": 1, "count": 2**53 - 1}, r"runs past the end"),
        ("read", {"array": 2, "as": "json"}, r"limit: .*too many for JSON"),
        ("write", {"array": 1}, r'exactly one of "values", a binary payload'),
        ("write", {"array": 1, "values": [1] * 9}, r"runs past the end"),
        ("write", {"array": 1, "payload": b"abcde"}, r"5 bytes is no whole number of int32"),
        ("write", {"array": 1, "offset": 8, "payload": b"abcd"}, r"runs past the end"),
        ("fill", {"array": 1, "value": 1, "payload": b""}, r"fill takes no payload"),
        ("fill", {"array": 1, "value": 1, "tag": ""}, r'"tag" is empty'),
        ("copy", {"from": ref(1), "to": ref(2, count=8)}, r"8 int32 elements.*8 uint8"),
        ("copy", {"from": ref(1, count=2), "to": ref(1, offset=5)}, r"2 int32 elements.*3 int32"),
        ("copy", {"from": ref(1, count=5), "to": ref(1, offset=3)}, r"overlap"),
        ("copy", {"from": ref(1, size=1), "to": ref(1)}, r'"from.size" is an unknown field'),
        ("free", {"object": 99}, r"not_found"),
        ("symbol", {"module": 1, "name": "x", "dtype": "int8"}, r"1, which is an array"),
        ("cancel", {}, r'exactly one of "request", "tag"'),
        ("subscribe", {"topics": ["news"]}, r'"topics\[0\]" must be one of task, progress'),
    ],
)
def test_a_bad_request_names_its_cause_and_changes_nothing(client, op, fields, words):
    array = client.zeros(8, "int32")
    client.zeros((1 << 20) + 1, "uint8")
    with pytest.raises(Refused, match=words):
        client.call(op, **fields)
    client.call("sync")
    assert not client.read(array).any()


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"module": 99}, r"not_found.*no module 99"),
        ({"kernel": "daxpy"}, r'not_found.*"daxpy"'),
        ({"args": [ref(2)]}, r'takes 4 arguments, but "args" has 1'),
        ({1: ref(3)}, r"saxpy: argument 2 \(float\*\) got an int32 array"),
        ({1: ref(99)}, r"not_found.*argument 2"),
        ({1: ref(1)}, r"argument 2.*which is a module"),
        ({1: ref(2, offset=4, count=5)}, r"argument 2.*runs past the end"),
        ({1: 4096}, r"argument 2.*must be an array reference or null"),
        ({0: ref(2, access="out")}, r'argument 1 \(const float\*\) is const.*"out"'),
        ({2: ref(2)}, r"argument 3 \(float\) is no pointer"),
        ({2: None}, r"argument 3.*got null"),
        ({2: 1e40}, r"argument 3.*out of range for float32"),
        ({3: 2**31}, r"argument 4 \(int\).*out of range for int32"),
        ({3: 0.5}, r"argument 4.*not a whole number"),
        ({3: {"bytes": "AAA="}}, r"argument 4.*takes 4 bytes, but got 2"),
        ({3: {"bytes": "A=A?"}}, r"argument 4.*not base64"),
        ({3: {"offset": 1}}, r'"args\[3\].offset"|"args\[3\].array" is missing'),
        ({"grid": 0}, r'"grid" must be an integer from 1'),
        ({"grid": [1, 1, 1, 1]}, r'"grid" has 4 items'),
        ({"grid": [1, 65536]}, r'"grid" is 65536 in y, but the most is 65535'),
        ({"grid": 2**31}, r'"grid" must be an integer'),
        ({"block": 1025}, r'"block" is 1025 in x'),
        ({"block": [64, 32]}, r'"block" has 2048 threads'),
        ({"shared": 1 << 20}, r'"shared" is 1048576 bytes'),
        ({"device": 15}, r'not_found.*"device" is 15'),
        ({"kernel": "wide", "args": [ref(2, offset=1), [1, 2, 3, 4]]}, r"aligned to 16 bytes"),
        ({"kernel": "wide", "args": [ref(2), [1, 2]]}, r"list of 4 numbers"),
        ({"kernel": "pair", "args": [None, 1, True, 1]}, r'argument 2.*\{"bytes": BASE64\}'),
    ],
)
def test_a_bad_launch_names_its_cause_and_changes_nothing(client, module, change, words):
    floats, _ = client.zeros(8), client.zeros(8, "int32")
    client.call("fill", array=floats, value=1)
    args = [ref(floats), ref(floats), 2, 8]
    fields = {"module": module, "kernel": "saxpy", "grid": 1, "block": 8, "args": args}
    for key, value in change.items():
        (args if isinstance(key, int) else fields)[key] = value
    with pytest.raises(Refused, match=words):
        client.call("launch", **fields)
    assert client.read(floats).tolist() == [1] * 8


def test_every_kind_of_argument(client, module):
    doubles, floats = client.zeros(4, "float64"), client.zeros(8)
    pair = {"bytes": base64.b64encode(struct.pack("<i4xd", -3, 2.5)).decode()}
    client.run(module, "pair", 1, 1, ref(doubles), pair, True, str(2**64 - 2))
    client.run(module, "wide", [1, 1, 1], [1], ref(floats, offset=4), [1, 2, 3, "4"])
    client.run(module, "wide", 1, 1, None, [0, 0, 0, 0])
    assert client.read(doubles).tolist() == [-3, 2.5, 1, 0xFFFE]
    assert client.read(floats).tolist() == [0, 0, 0, 0, 1, 2, 3, 4]


def test_a_whole_program_in_one_batch(daemon):
    with Client(daemon.socket, greet=False) as client:
        source = SOURCE + "// not in the cache"
        requests = [
            client.request("hello", quiet=True),
            client.request("module", source=source, kernels=KERNELS, quiet=True),
            client.request("array", dtype="float32", shape=[3], quiet=True),
            client.request("write", array=2, values=[1, 2, 3], quiet=True),
            client.request(
                "launch", module=1, kernel="saxpy", grid=1, block=3, args=[ref(2), ref(2), 2, 3]
            ),
            client.request("free", object=1, quiet=True),
            client.request("read", array=2, **{"as": "json"}),
            client.request("status"),
        ]
        client.send_batch(requests)
        client.reply(7)
        assert not client.replies, "status passes the requests that wait for the compiler"
        assert client.wait(6)["values"] == [3, 6, 9]
        assert list(client.replies) == [4]


def test_one_bad_request_leaves_the_rest_of_its_batch(client):
    requests = [client.request("status"), client.request("nonsense"), client.request("status")]
    replies = [client.reply(request) for request in client.send_batch(requests)]
    assert ["ok" in reply for reply in replies] == [True, False, True]


def test_a_refused_quiet_request_stops_tasks_until_sync(client):
    array = client.zeros(2, "int8")
    before = client.send("fill", array=array, value=1, quiet=True)
    bad = client.send("fill", array=array, value=300, quiet=True)
    after = client.send("fill", array=array, value=2, quiet=True)
    assert client.reply(bad)["error"]["code"] == "bad_request"
    assert client.reply(after)["error"]["code"] == "dependency_failed"
    with pytest.raises(Refused, match=f"dependency_failed: quiet request {bad} was refused"):
        client.read(array)
    error = client.reply(client.send("sync"))["error"]
    assert (error["code"], error["request"]) == ("bad_request", bad)
    assert client.read(array).tolist() == [1, 1]
    client.call("sync")
    assert before not in client.answered


@pytest.mark.parametrize("value", [float("nan"), "x" * (1 << 20)], ids=["malformed", "oversized"])
def test_an_unreadable_quiet_request_stops_tasks_too(start_daemon, value):
    client = start_daemon(max_message="64K").connect()
    array = client.send("array", dtype="float32", shape=[1], quiet=True)
    client.send("write", array=array, values=[value], quiet=True)
    assert "error" in client.reply(None)
    assert client.reply(client.send("read", array=array))["error"]["code"] == "dependency_failed"
    assert "error" in client.reply(client.send("sync"))
    client.call("read", array=array)


def test_a_batch_has_a_limit(client):
    client.socket.send(json.dumps([0] * 262_145))
    assert client.reply(None)["error"]["code"] == "limit"
    client.call("status")
    assert not client.replies


def test_source_may_start_with_a_byte_order_mark(client):
    source = '\ufeff#include "a.cuh"\r\n__global__ void k(int *x) { *x = A; }\r\n'
    module = client.module(source, "k", headers={"a.cuh": "\ufeff#define A 3\r\n"})
    array = client.zeros(1, "int32")
    client.run(module, "k", 1, 1, ref(array))
    assert client.read(array)[0] == 3


def test_a_launch_of_a_module_that_failed(client):
    module = client.send("module", source="__global__ void k() { oops }", kernels=["k"])
    launch = client.launch(module, "k", 1, 1)
    sync = client.send("sync")
    assert "oops" in client.reply(module)["error"]["log"]
    assert client.reply(launch)["error"]["code"] == "dependency_failed"
    assert client.reply(sync)["error"]["code"] == "compile_failed"
    client.call("free", object=module)


def test_messages_may_come_in_fragments(client):
    values = np.arange(100_000, dtype="int32")
    array = client.zeros(values.size, "int32")
    message = frame(client.request("write", array=array), values.tobytes())
    client.socket.send([message[:3], b"", message[3:300_001], message[300_001:]])
    text = json.dumps(client.request("read", array=array))
    client.socket.send([text[:5], text[5:]])
    assert client.payload(client.next_id - 1) == values.tobytes()


def test_an_oversized_message_is_refused_and_the_connection_stays(start_daemon):
    client = start_daemon(max_message="64K").connect()
    array = client.zeros(1 << 20, "uint8")
    with pytest.raises(Refused, match=r"limit: .*max_message"):
        client.call("write", bytes([1]) * (1 << 20), array=array)
    client.send("write", array=array, values=[1] * 100_000)
    assert client.reply(None)["error"]["code"] == "limit"
    assert not client.read(array).any()
