"""Arrays, and the tasks that move their elements."""

import math

import numpy as np
import pytest

import schema
from wire import Refused, ref

NUMPY_DTYPES = [name for name in schema.DTYPES if name != "bfloat16"]


def random_values(dtype, count):
    """Any bit pattern that the type can hold."""
    generator = np.random.default_rng(count)
    if dtype == "bool":
        return generator.integers(0, 2, count).astype(bool)
    return np.frombuffer(generator.bytes(count * np.dtype(dtype).itemsize), dtype)


def read_json(client, array, **fields):
    return client.call("read", array=array, **{"as": "json"}, **fields)["values"]


@pytest.mark.parametrize("dtype", NUMPY_DTYPES)
def test_bytes_survive_a_round_trip(client, dtype):
    values = random_values(dtype, 1001)
    assert client.read(client.upload(values)).tobytes() == values.tobytes()


@pytest.mark.parametrize("dtype", NUMPY_DTYPES)
def test_values_survive_a_round_trip_as_json(client, dtype):
    values = random_values(dtype, 500)
    if values.dtype.kind in "fc":
        values = values[~np.isnan(values)]
    copy = client.zeros(values.size, dtype)
    client.call("write", array=copy, values=read_json(client, client.upload(values)))
    assert client.read(copy).tobytes() == values.tobytes()


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_every_short_float_survives_json(client, dtype):
    bits = np.arange(65536, dtype="uint16")
    infinity = 0x7C00 if dtype == "float16" else 0x7F80
    bits = bits[(bits & 0x7FFF) <= infinity]
    first, second = client.zeros(bits.size, dtype), client.zeros(bits.size, dtype)
    client.call("write", bits.tobytes(), array=first)
    client.call("write", array=second, values=read_json(client, first))
    assert client.payload(client.send("read", array=second)) == bits.tobytes()


def test_float16_rounds_as_numpy_does(client):
    generator = np.random.default_rng(1)
    values = generator.standard_normal(5000) * 10.0 ** generator.integers(-9, 4, 5000)
    values = np.append(values, [2049, 2051, 2.0**-25, 3 * 2.0**-25, 65519.9])
    array = client.zeros(values.size, "float16")
    client.call("write", array=array, values=values.tolist())
    assert client.read(array).tobytes() == values.astype("float16").tobytes()


@pytest.mark.parametrize(
    ("dtype", "sent", "expected"),
    [
        ("int64", ["-9223372036854775808", "7", 2**53 - 1], ["-9223372036854775808", 7, 2**53 - 1]),
        ("uint64", ["18446744073709551615", 2.0], ["18446744073709551615", 2]),
        ("float32", ["nan", "inf", "-inf", "0.5"], ["nan", "inf", "-inf", 0.5]),
        ("float64", [0.30000000000000004, 5e-324], [0.30000000000000004, 5e-324]),
        ("complex64", [[1, -2], 3, ["inf", 0]], [[1, -2], [3, 0], ["inf", 0]]),
        ("bool", [True, 0, 1], [True, False, True]),
        ("bfloat16", [1.00390625, 1.01171875], [1, 1.015625]),
    ],
)
def test_special_values(client, dtype, sent, expected):
    array = client.zeros(len(sent), dtype)
    client.call("write", array=array, values=sent)
    assert read_json(client, array) == expected


def test_negative_zero_keeps_its_sign(client):
    array = client.zeros(1)
    client.call("fill", array=array, value=-0.0)
    assert math.copysign(1, read_json(client, array)[0]) == -1


@pytest.mark.parametrize(
    ("dtype", "value", "words"),
    [
        ("int8", 128, "out of range"),
        ("int8", -129, "out of range"),
        ("uint32", -1, "out of range"),
        ("int32", 1.5, "whole number"),
        ("int32", "nan", "whole number"),
        ("int64", 2**53 + 1, "string"),
        ("int64", "9223372036854775808", "out of range"),
        ("uint64", "18446744073709551616", "out of range"),
        ("bool", 2, "out of range"),
        ("float16", 65520, "out of range"),
        ("float32", 1e39, "out of range"),
        ("float64", "1e999", "out of range"),
        ("float32", "1.5x", "not a number"),
        ("float32", "", "not a number"),
        ("float32", True, "must be a number"),
        ("complex64", [1, 2, 3], r"\[re, im\]"),
    ],
)
def test_a_bad_value_changes_nothing(client, dtype, value, words):
    array = client.zeros(2, dtype)
    with pytest.raises(Refused, match=rf"bad_request.*values\[1\].*{words}"):
        client.call("write", array=array, values=[1, value])
    with pytest.raises(Refused, match=f'bad_request.*"value".*{words}'):
        client.call("fill", array=array, value=value)
    assert not client.read(array).any()


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("shape", [(), (0,), (3, 0, 2), (2, 3, 4), (1,) * 32])
def test_new_arrays_are_zeros(client, shape, order):
    values = client.read(client.zeros(shape, "int16", order=order))
    assert values.tolist() == [0] * math.prod(shape)


def test_reused_memory_reads_as_zeros(client):
    for _ in range(3):
        array = client.zeros(100_000, "uint8")
        client.call("write", array=array, offset=5, values=[9])
        assert client.read(array).sum() == 9
        client.call("fill", array=array, value=255)
        client.call("free", object=array)


@pytest.mark.parametrize("dtype", NUMPY_DTYPES)
@pytest.mark.parametrize("count", [1, 3, 70_001])
def test_fill_touches_only_its_range(client, dtype, count):
    value = {"b": True, "c": 1.5 - 3j, "f": -2.1, "i": -77, "u": 201}[np.dtype(dtype).kind]
    expected = np.zeros(count + 5, dtype)
    expected[3 : 3 + count] = value
    array = client.zeros(expected.size, dtype)
    sent = [value.real, value.imag] if isinstance(value, complex) else value
    client.call("fill", array=array, offset=3, count=count, value=sent)
    assert client.read(array).tobytes() == expected.tobytes()


def test_copy_between_and_within_arrays(client):
    source = client.upload(np.arange(10, dtype="int32"))
    target = client.zeros(6, "int32")
    client.send("copy", **{"from": ref(source, offset=2, count=3)}, to=ref(target, offset=3))
    client.send("copy", **{"from": ref(target, offset=4)}, to=ref(target, count=2))
    assert client.read(target).tolist() == [3, 4, 0, 2, 3, 4]


def test_a_large_read_comes_in_pieces_with_their_offsets(client):
    values = random_values("int32", 12_000_003)
    request = client.send("read", array=client.upload(values), offset=7)
    client.wait(request)
    offset = 7
    assert len(client.chunks[request]) > 1
    for start, data in client.chunks[request]:
        assert start == offset
        assert data == values[start : start + len(data) // 4].tobytes()
        offset += len(data) // 4
    assert offset == values.size


def test_a_large_json_read(client):
    values = np.arange(300_000, dtype="int32")
    assert read_json(client, client.upload(values), offset=1) == values[1:].tolist()


def test_empty_ranges_succeed(client):
    array = client.zeros(4)
    client.call("write", b"", array=array, offset=4)
    client.call("write", array=array, values=[])
    client.call("fill", array=array, count=0, value=1)
    client.call("copy", **{"from": ref(array, count=0)}, to=ref(array, offset=4))
    assert read_json(client, array, offset=4) == []
    assert client.read(array).tolist() == [0] * 4


def test_earlier_tasks_still_see_a_freed_array(client):
    array = client.zeros(3, "int8")
    requests = [
        client.request("fill", array=array, value=4),
        client.request("read", array=array),
        client.request("free", object=array),
        client.request("read", array=array),
    ]
    _, before, _, after = client.send_batch(requests)
    assert client.payload(before) == bytes([4, 4, 4])
    assert client.reply(after)["error"]["code"] == "not_found"


def test_ids_are_private(daemon):
    owner, stranger = daemon.connect(), daemon.connect()
    with pytest.raises(Refused, match="not_found"):
        stranger.call("read", array=owner.zeros(3))


def test_memory_is_counted_and_given_back(start_daemon):
    client = start_daemon().connect()
    array = client.zeros(1 << 20, "uint8")
    assert client.call("status")["devices"][0]["memory_used"] == 0
    client.call("fill", array=array, value=1)
    status = client.call("status")
    assert status["devices"][0]["memory_used"] == status["clients"][0]["memory"] == 1 << 20
    client.call("free", object=array)
    assert client.call("status")["devices"][0]["memory_used"] == 0


def test_out_of_memory_fails_only_its_task(start_daemon):
    client = start_daemon(device_memory="16M", host_memory="1M").connect()
    first, second = client.zeros(10 << 20, "uint8"), client.zeros(10 << 20, "uint8")
    client.call("fill", array=first, value=1)
    with pytest.raises(Refused, match=r"out_of_memory.*10(\.0)? MiB.*16(\.0)? MiB"):
        client.call("fill", array=second, value=2)
    assert client.read(first, count=1)[0] == 1
    client.call("free", object=first)
    client.call("fill", array=second, value=2)
    assert client.read(second, count=1)[0] == 2


def test_a_pipelined_program_waits_for_the_memory_that_it_frees(start_daemon):
    client = start_daemon(device_memory="16M", host_memory="1M").connect()
    requests, reads = [], []
    for value in range(50):
        requests.append(client.request("array", dtype="uint8", shape=[10 << 20]))
        array = requests[-1]["id"]
        requests.append(client.request("fill", array=array, value=value))
        requests.append(client.request("read", array=array, count=1))
        reads.append(requests[-1]["id"])
        requests.append(client.request("free", object=array))
    client.send_batch(requests)
    assert [client.payload(read)[0] for read in reads] == list(range(50))
