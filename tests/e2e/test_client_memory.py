"""Placement, pinning, quotas and priorities, through libgrd and the Python client."""

import asyncio
import os

import numpy as np
import pytest

import grd
from observing import MIB, borrowed
from programs import run
from python_support import gpu_fixture  # noqa: F401

pytestmark = pytest.mark.cpu
USER = str(os.getuid())


@pytest.fixture
def daemon(shared_daemon):
    with borrowed(shared_daemon("cpu,cpu")) as daemon:
        yield daemon
        daemon.connect().call("limit", user=USER, reset=True)


def largest(client):
    return client.call("arrays", limit=1)["arrays"][0]


def has_staging(gpu):
    return gpu.status()["users"][0]["holds"]["descriptors"] > 0


def go_there_and_back(gpu, size):
    values = np.arange(size // 4, dtype="i4")
    x = gpu.asarray(values)
    assert np.array_equal(x.numpy(), values)
    return x


@pytest.mark.parametrize(
    "name", ["placing", "priority", "quota", "tight-quota", "filling-quota", "lowered-quota"]
)
def test_libgrd(daemon, name):
    assert run("libgrd_scenarios", name, daemon=daemon, GRD_STAGING="on").stderr == ""


@pytest.mark.parametrize("size", [100, MIB])
def test_every_write_takes_a_device(gpu, client, size):
    def valid_bytes():
        gpu.sync()
        return largest(client)["devices"]

    x = gpu.asarray(np.ones(size, "u1"), device=1)
    assert valid_bytes() == [0, size]
    x[:10].set(np.arange(10), device=0)
    x[10:20].set(2, device=0)
    x[20:30].fill(3, device=0)
    x[30:40].set(gpu.zeros(10, "u1"), device=0)
    x[40:50].upload(gpu.host_array(10, "u1"), device=0)
    assert valid_bytes() == [50, size - 50]
    x[:5].preload(1)
    assert valid_bytes() == [50, size - 45]
    assert gpu.asarray(x, device=0) is x
    assert valid_bytes() == [size, size - 45]
    y = x.copy(device=1)
    x.free()
    assert valid_bytes() == [0, size]
    assert y.numpy()[9:60:10].tolist() == [9, 2, 3, 0, 0, 1]


def test_structs_are_filled_on_their_device(gpu, client):
    x = gpu.zeros(5, [("a", "i4"), ("b", "i4")])
    x.fill((1, 2), device=1)
    gpu.sync()
    assert largest(client)["devices"] == [0, 40]


def test_a_wrong_device_raises_at_the_call(gpu):
    x = gpu.zeros(2)
    for call in (x.preload, x.copy, lambda device: x.set([1, 2], device=device)):
        with pytest.raises(ValueError, match="no device 2; the daemon has 2"):
            call(device=2)
        with pytest.raises(TypeError):
            call(device="cuda:0")


def test_a_view_pins_its_whole_array(gpu, client):
    x = gpu.zeros(1024, "u1")
    x[:1].pin()
    assert largest(client)["pinned"] and gpu.status()["users"][0]["pinned"] == 1024
    x.unpin()
    assert not largest(client)["pinned"]
    gpu.set("pinned_share", 0)
    with pytest.raises(grd.Error, match="pinned_share"):
        x.pin()
    assert not x.numpy().any()


def test_asyncio_has_the_same_calls(daemon, client):
    async def main():
        async with grd.aio.connect(daemon.socket, priority="low") as gpu:
            x = await gpu.asarray([1, 2], "u1", device=1)
            await x[:1].set([3], device=0)
            await x.pin()
            x.preload(1)
            await gpu.sync()
            assert (largest(client)["devices"], largest(client)["pinned"]) == ([1, 2], True)
            await x.unpin()
            assert not largest(client)["pinned"]
            async with gpu.events("status") as events:
                assert (await anext(events))["clients"][-1]["priority"] == gpu.priority == "low"

    asyncio.run(main())


def test_the_granted_priority_may_be_lower(daemon, client):
    client.call("limit", user=USER, priority="normal")
    with grd.connect(daemon.socket, priority="high") as gpu:
        assert gpu.priority == "normal"


def test_a_refusal_by_quota_names_its_call(gpu, client):
    client.call("limit", user=USER, memory="1M")
    for use in (lambda x: x.numpy(), lambda x: x.pin(), lambda x: x.copy().numpy()):
        with pytest.raises(grd.errors.OutOfMemoryError, match=r"(?s)quota.*new array at .*memory"):
            use(gpu.asarray(np.ones(2 * MIB, "u1")))
    with pytest.raises(grd.errors.OutOfMemoryError, match="quota"):
        gpu.host_array(2 * MIB, "u1")
    assert not gpu.zeros(MIB, "u1").numpy().any()


def test_a_tight_quota_is_left_to_the_programs_arrays(gpu, client):
    client.call("limit", user=USER, memory="100M")
    arrays = [go_there_and_back(gpu, MIB), gpu.zeros(99 * MIB, "u1")]
    gpu.sync()
    assert gpu.status()["users"][0]["memory"] == sum(array.nbytes for array in arrays)


def test_a_small_host_is_left_to_the_programs_arrays(start_daemon):
    with grd.connect(start_daemon(host_memory="100M").socket) as gpu:
        go_there_and_back(gpu, MIB)
        assert gpu.status()["host"]["buffers"] == 0


def test_staging_gives_way_as_a_quota_fills(gpu, client):
    client.call("limit", user=USER, memory="4000M")
    x = go_there_and_back(gpu, MIB)
    for _ in range(4):
        gpu.zeros(2000 * MIB, "u1")
    assert has_staging(gpu)
    rest = gpu.zeros(3999 * MIB, "u1")
    assert x.numpy()[-1] == x.size - 1 and not has_staging(gpu)
    assert gpu.status()["users"][0]["memory"] == x.nbytes + rest.nbytes


def test_a_quota_that_is_lowered_fails_no_read_and_gets_the_staging_back(gpu, client):
    x = go_there_and_back(gpu, 36 * MIB)
    # There is no room for the copy that so large a read sets aside.
    client.call("limit", user=USER, memory=gpu.status()["users"][0]["memory"])
    assert has_staging(gpu) and np.array_equal(x.numpy(), np.arange(x.size))
    assert gpu.zeros(60 * MIB, "u1")[0] == 0
