"""The asyncio client."""

import asyncio
import functools
import inspect

import numpy as np
import pytest

import grd
from grd import errors
from harness import BIN
from python_support import MIB, tools_of


def connected(test):
    """Runs a coroutine function with a connection and the kernels."""

    async def run(daemon):
        async with grd.aio.connect(daemon.socket) as gpu:
            await test(gpu, await tools_of(gpu))

    @functools.wraps(test)
    def wrapper(daemon):
        asyncio.run(run(daemon), debug=True)

    del wrapper.__wrapped__  # or pytest would look for fixtures named as the test's parameters
    return wrapper


@pytest.mark.parametrize("name", ["Connection", "Array", "Module"])
def test_it_offers_what_the_threaded_client_does(name):
    def methods(kind):
        found = inspect.getmembers(kind, inspect.isfunction)
        return {key: inspect.signature(f).parameters for key, f in found if key[0] != "_"}

    assert methods(getattr(grd.aio, name)) == methods(getattr(grd, name))


@connected
async def test_a_computation(gpu, kernels):
    x, y = await gpu.asarray(range(4), "i4"), gpu.zeros(4, "i4")
    y[2:] = [10, 20]
    async with gpu.events("task") as events:
        timing = await kernels["add"][1, 4].submit(x, y, timed=True)
        async for event in events:
            if event["state"] == "done" and event["name"] == "add":
                break
    assert event["end_us"] == timing.end_us
    assert (await y.numpy()).tolist() == [0, 1, 12, 23]
    assert await y[3] == 23
    with pytest.raises(TypeError, match="await"):
        np.asarray(y)


@connected
async def test_a_read_sees_the_array_as_of_its_call(gpu, kernels):
    for size in (4, 10 * MIB, 10 * MIB):  # the first large read makes the staging buffer
        x = gpu.zeros(size, "i4")
        x.fill(1)
        reading = asyncio.create_task(x.numpy())
        x.fill(2)
        assert (await reading).max() == 1


@connected
async def test_transfers_run_side_by_side(gpu, kernels):
    async def round_trip(seed):
        values = np.arange(3 * MIB, dtype="i4") + seed
        return np.array_equal(await (await gpu.asarray(values)).numpy(), values)

    assert all(await asyncio.gather(*map(round_trip, range(7))))


@connected
async def test_a_cancelled_wait_leaves_no_trace(gpu, kernels):
    for size in (4, MIB):
        x, out = gpu.zeros(size, "i4"), np.full(size, -1, "i4")
        kernels["nap"][1, 1](None, x, 150)
        for wait in (lambda: x.numpy(out=out), x.wait, lambda: gpu.open("never", timeout=None)):  # noqa: B023
            with pytest.raises(asyncio.TimeoutError):
                await asyncio.wait_for(wait(), 0.005)
        assert await x[0] == 1
        await gpu.sync()
        assert out.max() == -1


@connected
async def test_an_error_reaches_the_task_that_caused_it(gpu, kernels):
    x = gpu.zeros(1, "i4")
    kernels["put"][1, 1](x, 0.5)
    with pytest.raises(errors.BadRequestError, match=f"put at {__file__}"):
        await asyncio.gather(x.numpy())
    assert await x[0] == 0

    async def bystander():
        with pytest.raises(errors.BadRequestError):
            await gpu.sync()

    kernels["put"][1, 1](x, 0.5)
    await asyncio.create_task(bystander())
    with pytest.raises(errors.BadRequestError):
        await x.numpy()


@connected
async def test_loans_belong_to_tasks(gpu, kernels):
    x = gpu.zeros(1, "i4", exportable=True)

    async def read():
        return await x[0]

    async def hold():
        async with x.borrow():
            began.set()
            with pytest.raises(RuntimeError, match="borrowed"):
                await x.numpy()
            await asyncio.sleep(60)

    began = asyncio.Event()
    holder = asyncio.create_task(hold())
    await began.wait()
    reader = asyncio.create_task(read())
    await asyncio.sleep(0.05)
    assert not reader.done()
    holder.cancel()
    assert await reader == 0
    await asyncio.wait([holder])
    assert holder.cancelled()


def test_a_local_daemon():
    async def run():
        gpu = await grd.aio.local(BIN / "grd", settings={"devices": "cpu"})
        assert await gpu.get("devices") == "cpu"
        await gpu.close()
        with pytest.raises(errors.DisconnectedError, match="start grd"):
            await grd.aio.connect(gpu.address)

    asyncio.run(run())


def test_the_error_of_a_task_that_has_ended_spares_later_tasks(daemon):
    async def main():
        async with grd.aio.connect(daemon.socket) as gpu:
            put, x = (await tools_of(gpu))["put"], gpu.zeros(1, "i4")

            async def put_and_read(value):
                put[1, 1](x, value)
                return await x[0]

            async def put_badly():
                put[1, 1](x, 0.5)

            task = asyncio.create_task(put_badly())
            await task
            with pytest.raises(grd.errors.BadRequestError):
                await gpu.sync()
            return [await asyncio.create_task(put_and_read(value)) for value in (1, 2)]

    assert asyncio.run(main()) == [1, 2]
