"""The Python client's arrays: types, views, assignment and transfers."""

import gc
import itertools
import pickle
import threading

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import grd
from harness import wait_until
from python_support import MIB, gpu_fixture, kernels_fixture, own_entry, tcp_address, tools_of  # noqa: F401

PARTICLE = np.dtype([("mass", "f8"), ("cell", "i2"), ("speed", "f4", 3)], align=True)


def noise(size):
    return np.random.default_rng(size).integers(0, 1 << 31, size // 4, dtype=np.int32)


@pytest.mark.parametrize("dtype", [*"?bhilBHILefdFD", ">i4", ">f8", ">c8"])
def test_every_type_makes_the_round_trip(gpu, dtype):
    values = (np.arange(12) % 5).astype(dtype).reshape(3, 4)
    x = gpu.asarray(values)
    assert (x.shape, x.ndim, x.size, x.nbytes, len(x)) == ((3, 4), 2, 12, values.nbytes, 3)
    assert x.numpy().dtype == x.dtype == values.dtype.newbyteorder("<")
    assert_array_equal(np.asarray(x), values)
    x.fill(1)
    assert_array_equal(x.numpy(), np.ones((3, 4)))


@pytest.mark.parametrize(
    "values",
    [
        np.arange(24.0).reshape(4, 6)[::2, ::-3],
        np.arange(24.0)[::2],
        np.arange(24.0).reshape(2, 3, 4).T,
        np.broadcast_to(np.arange(3), (4, 3)),
        np.float32(2.5),
        np.zeros((0, 3), "i2"),
        [[1, 2], [3, 4]],
    ],
)
@pytest.mark.parametrize("order", [None, "C", "F"])
def test_any_host_layout_is_taken(gpu, values, order):
    x = gpu.asarray(values, order=order)
    assert x.order == (order or ("F" if np.isfortran(np.asarray(values)) else "C"))
    assert_array_equal(x.numpy(), np.asarray(values), strict=True)
    assert_array_equal(x.reshape(-1, order=x.order).numpy(), np.ravel(values, x.order))
    assert_array_equal(x.copy().T.numpy(), np.transpose(values))


@pytest.mark.parametrize("order", ["C", "F"])
def test_an_index_gives_what_numpy_does_or_says_that_it_is_not_contiguous(gpu, order):
    values = np.arange(24).reshape(2, 3, 4).copy(order)
    x = gpu.asarray(values)
    items = [0, -1, slice(None), slice(1, 3), slice(1, 2), slice(2, 1), slice(None, None, -1), None]
    keys = [key for count in (1, 2, 3) for key in itertools.product(items, repeat=count)]
    for key in [*keys, ..., (..., 1), (1, ...), (0, 0, 0, ...), (), slice(None, None, 2)]:
        wanted = values[key]
        if np.asarray(wanted).flags[order]:
            assert isinstance(x[key], type(wanted) if np.isscalar(wanted) else grd.Array)
            assert_array_equal(np.asarray(x[key]), wanted, strict=True)
        else:
            with pytest.raises(IndexError, match="not contiguous"):
                x[key]


def test_assignment_follows_numpy(gpu):
    values = np.arange(20.0).reshape(4, 5)
    x = gpu.asarray(values)
    for array in (x, values):
        array[1, 2] = -1
        array[2] = 7
        array[3, 1:4] = [9, 8, 7]
        array[0] = array[3]
        array[1:4] = array[0:3]
        array[2:4] = np.arange(5)
        array[2:2] = 5
        array[1][-1] = np.nan
    assert_array_equal(x.numpy(), values)
    assert [row.numpy()[0] for row in x] == list(values[:, 0])
    assert list(x[0]) == list(values[0])


def test_extreme_values_are_exact(gpu):
    for dtype, value in [
        ("u8", 2**64 - 1),
        ("i8", -(2**53) - 1),
        ("f8", 0.1 + 0.2),
        ("f8", -0.0),
        ("f4", -np.inf),
        ("f2", np.nan),
        ("c16", complex(np.inf, 5e-324)),
    ]:
        x = gpu.zeros(3, dtype)
        x.fill(value)
        x[1] = value
        assert x.numpy().tobytes() == np.full(3, value, dtype).tobytes()


@pytest.mark.parametrize("order", ["C", "F"])
def test_structs(gpu, order):
    values = np.zeros((3, 5), PARTICLE, order)
    values["mass"] = np.arange(15).reshape(3, 5)
    x = gpu.asarray(values.astype(PARTICLE.newbyteorder(">")))
    assert x.dtype == PARTICLE
    x[1, 2] = values[1, 2] = (0.5, 3, (1, 2, 3))
    assert_array_equal(x.numpy(), values)
    assert x[1, 2]["cell"] == 3
    x.fill(values[1, 2])
    assert_array_equal(x.copy(order).numpy(), np.full((3, 5), values[1, 2]))


def test_bfloat16_is_float32_on_the_host(gpu):
    x = gpu.asarray([1.0, 1.00390625, 1.01171875, np.nan, -np.inf, 0], "bfloat16")
    x[5:].fill(3.14159)
    assert x.dtype == grd.bfloat16
    wanted = np.array([1, 1, 1.015625, np.nan, -np.inf, 3.140625], "f4")
    assert_array_equal(x.numpy(), wanted, strict=True)
    assert x[2] == 1.015625


def test_a_host_array_holds_bfloat16_only_as_declared_bits(gpu):
    with pytest.raises(TypeError, match=r"raw bits.*uint16"):
        gpu.host_array(2, grd.bfloat16)
    x, bits = gpu.asarray([1.5, 0], grd.bfloat16), gpu.host_array(2, "u2")
    x.download(bits.view(grd.bfloat16)).result()
    assert bits.tolist() == [0x3FC0, 0]
    bits[1] = 0x4000
    x.upload(bits.view(grd.bfloat16))
    assert x.numpy().tolist() == [1.5, 2]


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ([("a", "u1"), ("b", "f8")], "'b' is at byte 1, which is no multiple of 8.*align=True"),
        ([("a", "f8"), ("b", "i2", 3)], "its size is 14"),
        ([("a", "i4"), ("b", [("c", "f8")], 2)], "'b' is at byte 4"),
        ([("a", np.dtype("u1,i2,u1"))], "'f1' is at byte 1"),
        (np.dtype([("a", "f4"), ("b", "c8")], align=True), "'b' is at byte 4.*complex"),
    ],
)
def test_a_struct_that_c_would_pad_is_refused_unless_packed(gpu, fields, words):
    for make in (gpu.zeros, gpu.host_array, lambda n, dtype: gpu.asarray(np.zeros(n, dtype))):
        with pytest.raises(ValueError, match=words):
            make(2, fields)
        assert make(2, grd.packed(fields)).dtype == np.dtype(fields)


@pytest.mark.cpu
def test_a_packed_struct_reaches_a_kernel(gpu):
    source = """
    #pragma pack(1)
    struct Entry { char kind; int value; };
    __global__ void bump(Entry *all, Entry by) { all[threadIdx.x].value += by.value; }"""
    values = np.array([(1, 10), (2, 20)], grd.packed([("kind", "i1"), ("value", ">i4")]))
    x = gpu.asarray(values).copy()
    gpu.kernel(source, "bump")[1, 2](x, x[0])
    assert gpu.asarray(x.numpy()).numpy().tolist() == [(1, 20), (2, 30)]
    assert gpu.zeros(1, [("a", "f4"), ("b", "i2", 2), ("c", values.dtype, 4)]).nbytes == 28


def test_out_may_have_any_layout(gpu):
    x = gpu.asarray(np.arange(6, dtype="i4").reshape(2, 3))
    for out in (np.zeros((2, 3), "i4"), np.zeros((3, 4), "i4").T[::2], np.zeros((2, 3), ">i4")):
        assert x.numpy(out=out) is out
        assert out.tolist() == [[0, 1, 2], [3, 4, 5]]


@pytest.mark.parametrize(
    ("mistake", "kind", "words"),
    [
        (lambda gpu, x: gpu.zeros(-1), ValueError, "negative"),
        (lambda gpu, x: gpu.zeros(2.5), TypeError, "integer"),
        (lambda gpu, x: gpu.zeros(2, order="K"), ValueError, "order"),
        (lambda gpu, x: gpu.asarray(["text"]), TypeError, "cannot hold"),
        (lambda gpu, x: gpu.zeros(2, [("a", "O")]), TypeError, "without objects"),
        (lambda gpu, x: x[4], IndexError, "out of bounds"),
        (lambda gpu, x: x[0, 0], IndexError, "too many"),
        (lambda gpu, x: x[[0, 1]], TypeError, "integers and slices"),
        (lambda gpu, x: x[True], TypeError, "integers and slices"),
        (lambda gpu, x: x.set([1, 2]), ValueError, r"shape \(2,\)"),
        (lambda gpu, x: x.set(gpu.zeros(4, "f4")), ValueError, "must agree"),
        (lambda gpu, x: x.fill([1, 2]), ValueError, "one value"),
        (lambda gpu, x: x.reshape((3, -1)), ValueError, "cannot reshape"),
        (lambda gpu, x: x.numpy(out=np.zeros(4)), ValueError, "out is of float64"),
        (lambda gpu, x: x.upload(np.zeros(4, "i4")), ValueError, "host_array"),
        (lambda gpu, x: pickle.dumps(x), TypeError, "publish"),
        (lambda gpu, x: (x.free(), x[1:].numpy()), ValueError, "freed"),
    ],
)
def test_mistakes_are_named(gpu, mistake, kind, words):
    with pytest.raises(kind, match=words):
        mistake(gpu, gpu.zeros(4, "i4"))


def test_an_array_is_freed_with_its_last_view_and_with_no_later_call(daemon, client):
    def memory():
        return own_entry(client.call("status"), "collector")["memory"]

    with grd.connect(daemon.socket, name="collector") as gpu:
        view = gpu.asarray(np.ones(1000))[10:]
        gc.collect()
        assert view[0] == 1
        assert memory() >= 8000
        del view
        wait_until(lambda: memory() == 0)


@pytest.mark.parametrize("staging", [True, False])
def test_large_transfers(daemon, staging):
    with grd.connect(daemon.socket, staging=staging) as gpu:
        for size in (300_000, 4 * MIB, 45 * MIB + 4):
            values = noise(size)
            wanted = values.copy()
            x = gpu.asarray(values)
            values[:] = 0
            assert np.array_equal(x.numpy(), wanted)
            x[3:] = wanted[:-3]
            assert np.array_equal(x[3:].numpy(), wanted[:-3])
        assert bool(gpu._client.staging._slots) == staging


def test_transfers_use_the_socket_when_there_can_be_no_buffer(start_daemon):
    daemon = start_daemon("--listen", "127.0.0.1:0", host_memory="1M", max_message="64K")
    url, token = tcp_address(daemon)
    values = noise(5 * MIB)
    for address, refusal in [(daemon.socket, "host_memory"), (url, "Unix socket")]:
        with grd.connect(address, token=token) as gpu:
            assert np.array_equal(gpu.asarray(values).numpy(), values)
            with pytest.raises(grd.Error, match=refusal):
                gpu.host_array(2 * MIB, "u1")


@pytest.mark.cpu
def test_a_large_read_needs_no_spare_device_memory(start_daemon):
    with grd.connect(start_daemon(device_memory="64M").socket) as gpu:
        values = noise(38 * MIB)
        x, ballast = gpu.asarray(values), gpu.zeros(24 * MIB, "u1")
        ballast.fill(1)
        assert np.array_equal(x.numpy(), values)


def test_a_large_read_is_not_torn_by_another_threads_writes(gpu):
    x = gpu.zeros(12 * MIB, "i4")
    is_over = threading.Event()

    def overwrite():
        for value in itertools.takewhile(lambda _: not is_over.is_set(), itertools.count()):
            x.fill(value)
            gpu.sync()

    writer = threading.Thread(target=overwrite)
    writer.start()
    try:
        for _ in range(3):
            values = x.numpy()
            assert values.min() == values.max()
    finally:
        is_over.set()
        writer.join()


def test_writes_behind_a_kernel_keep_their_data_when_the_slots_run_out(gpu, kernels):
    x = gpu.zeros((24, MIB // 4), "i4")
    kernels["nap"][1, 1](None, x, 200)
    row = np.empty(MIB // 4, "i4")
    for index in range(24):
        row[:] = index
        x[index] = row
    assert np.array_equal(x.numpy(), np.broadcast_to(np.arange(24)[:, None], x.shape))


def test_a_host_array_moves_in_one_request(gpu):
    host = gpu.host_array((3, 3 * MIB), "i4")
    assert not host.any()
    host[1] = wanted = noise(12 * MIB)
    x = gpu.zeros(3 * MIB, "i4")
    with gpu.events("task") as events:
        x.set(host[1])
        host[1] = 0
        x.numpy(out=host[2])
    assert [event["name"] for event in events if event["state"] == "done"] == ["write", "read"]
    assert np.array_equal(host[2], wanted)
    assert not host[:2].any()


def test_upload_and_download_do_not_wait(gpu, kernels):
    host = gpu.host_array((2, 8), "i4")
    host[0] = range(8)
    x = gpu.zeros(8, "i4")
    x.upload(host[0])
    kernels["nap"][1, 1](None, x, 150)
    download = x.download(host[1])
    assert not download.done()
    download.result()
    assert host[1].tolist() == [1, *range(1, 8)]


def test_a_host_array_is_ordinary_memory_to_others_and_outlives_its_connection(daemon, gpu):
    with grd.connect(daemon.socket) as other:
        host = other.host_array(MIB, "i4")
    host[:] = 5
    assert gpu.asarray(host)[-1] == 5


def test_an_array_of_another_connection_is_refused(daemon, gpu):
    with grd.connect(daemon.socket) as other:
        put, foreign = tools_of(gpu)["put"], other.zeros(1, "i4")
        with pytest.raises(ValueError, match="another connection"):
            put[1, 1](foreign, 1)
        with pytest.raises(ValueError, match="another connection"):
            gpu.zeros(1, "i4").set(foreign)


def test_the_environment_turns_staging_off(daemon, monkeypatch):
    monkeypatch.setenv("GRD_STAGING", "off")
    with grd.connect(daemon.socket, staging=True) as gpu:
        values = noise(MIB)
        assert np.array_equal(gpu.asarray(values).numpy(), values)
        assert not gpu._client.staging._slots
    monkeypatch.setenv("GRD_STAGING", "0")
    with pytest.raises(ValueError, match="GRD_STAGING is on or off, not '0'"):
        grd.connect(daemon.socket)


def test_reshape_means_what_it_does_in_numpy(gpu):
    values = np.arange(12).reshape(3, 4)
    x = gpu.asarray(values)
    for change in (
        lambda a: a.reshape(2, -1),
        lambda a: a.T.reshape((6, 2), order="F"),
        lambda a: a.T[:, 1].reshape(2, 2),
        lambda a: a[1].reshape(2, 2, order="F"),
    ):
        assert np.array_equal(change(x).numpy(), change(values))
    with pytest.raises(ValueError, match='give order="F"'):
        gpu.zeros((2, 3), PARTICLE).T.reshape(-1)


def test_a_copy_has_the_layout_of_numpys(gpu):
    values = np.arange(6).reshape(2, 3)
    x = gpu.asarray(values)
    for change in (lambda a: a.T.copy(), lambda a: a.T.copy("F"), lambda a: a.copy("F")):
        copy = change(x)
        assert_array_equal(copy.reshape(-1, order=copy.order).numpy(), change(values).ravel("K"))
    structs = gpu.zeros((2, 2), PARTICLE)
    for mistake in (structs.T.copy, lambda: structs.set(structs.T)):
        with pytest.raises(ValueError, match='keep order="F"'):
            mistake()


def test_a_comparison_is_never_silently_false(gpu):
    x = gpu.zeros(1, "i4")
    for other in ([0], np.zeros(1)):
        with pytest.raises(TypeError, match="with asarray"):
            _ = x == other
        with pytest.raises(TypeError, match="with asarray"):
            _ = other != x
    assert x in {x} and x not in (None, "x")


def test_an_array_of_one_element_is_a_number(gpu):
    x = gpu.asarray([1.5, 2.5])
    assert float(x[:1]) == 1.5 and int(gpu.asarray(1 << 62 | 1)) == 1 << 62 | 1
    with pytest.raises(TypeError, match="2 elements"):
        float(x)
    assert f"{x.mean():.2f}" == "2.00" and round(x.sum() / 3, 1) == 1.3 and round(x.sum()) == 4
    assert "ab"[x.argmax()] == "b" and x[x.argmin()] == 1.5
    for index in (x.sum(), x.astype("i4")):
        with pytest.raises(TypeError, match="only an integer without axes"):
            "ab"[index]


def test_a_view_is_not_published_as_the_array_behind_it(gpu):
    values = np.arange(4).reshape(2, 2)
    x = gpu.asarray(values)
    for view in (x.T, x.reshape(4)):
        with pytest.raises(ValueError, match="copy"):
            view.publish("transposed")
    x.T.copy().publish("transposed")
    assert np.array_equal(gpu.open("transposed").numpy(), values.T)
