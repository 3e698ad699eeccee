"""Recording and replaying from Python."""

import asyncio
import inspect
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import grd
from grd import errors
from harness import wait_until
from python_support import (
    MIB,
    gpu_fixture,  # noqa: F401
    kernels_fixture,  # noqa: F401
    restart,
    tools_of,
)


def test_tasks_run_when_they_are_replayed(gpu, kernels):
    x, y, last = gpu.asarray([1, 2], "i4"), gpu.zeros(2, "i4"), gpu.zeros(2, "i4")
    with gpu.record() as step, gpu.tag("ignored"):
        kernels["add"][1, 2](x, y)
        y += x * 2
        last[:] = y
        last[1] = 7
        total = last.sum()
    assert y.numpy().tolist() == [0, 0]
    step.replay()
    assert step.submit(times=9, timed=True).result().duration_us >= 0
    assert (y.numpy().tolist(), total.item()) == ([30, 60], 37)
    with gpu.record() as nothing:
        pass
    assert nothing.submit().result() is None


def test_an_assignment_across_orders_is_recorded(gpu):
    start, a = np.arange(6.0).reshape(3, 2).T, np.array([[1.0, 2], [0, 1]])
    x, on_device = gpu.asarray(start), gpu.asarray(a)
    with gpu.record() as step:
        product = on_device @ x
        x[:] = product
    step.replay(times=3)
    assert product.order != x.order
    assert x.numpy().tolist() == (a @ a @ a @ start).tolist()


def test_asarray_converts_a_device_array_in_each_round(gpu):
    x = gpu.asarray([[1, 2], [3, 4]], "i4")
    with gpu.record() as step:
        x += 1
        y = gpu.asarray(x, "f4", "F", exportable=True)
    step.replay(times=2)
    assert (y.dtype, y.order, y.numpy().tolist()) == ("f4", "F", [[3, 4], [5, 6]])


def test_each_round_gives_what_the_block_would(gpu):
    a = gpu.asarray([[0.5, 0.25], [0.125, 1.0]])

    def advance(x):
        fresh = gpu.zeros((2, 2))
        fresh += gpu.blas.gemm(a, x, beta=1)
        x[:] = (fresh @ a.T + x.mean(axis=0)) / 2
        gpu.call("blas.scal", x=x, alpha=1.5)
        gpu.zeros(2, [("mass", "f4"), ("kind", "i4")])

    direct, replayed = a.copy(), a.copy()
    for _ in range(5):
        advance(direct)
    with gpu.record() as step:
        advance(replayed)
    step.replay(times=5)
    np.testing.assert_allclose(replayed.numpy(), direct.numpy(), rtol=1e-12)


def test_a_graph_keeps_its_arrays_and_modules_until_it_goes(gpu):
    def used():
        return gpu.status()["users"][0]["memory"]

    def record():
        with gpu.record() as step:
            tools_of(gpu)["add"][1, 1](gpu.zeros(MIB, "i4") + 3, y)
        return step

    y = gpu.zeros(1, "i4")
    first, second = record(), record()
    first.replay(2)
    second.replay()
    assert (y.item(), used() >= 16 * MIB) == (9, True)
    first.free()
    del second
    with pytest.raises(KeyError), gpu.record():
        gpu.zeros(MIB, "i4")
        raise KeyError
    wait_until(lambda: used() < MIB)
    with pytest.raises(ValueError, match="graph has been freed"):
        first.replay()


def test_what_cannot_be_recorded_raises_and_discards_the_recording(gpu, kernels):
    x, large = gpu.asarray([1], "i4", exportable=True), gpu.zeros(MIB, "u1")
    host = gpu.host_array(1, "i4")
    with gpu.record() as step:
        x += 1
    for barred in [
        x.numpy,
        large.numpy,
        lambda: x.set([5]),
        lambda: large.set(np.ones(MIB, "u1")),
        lambda: gpu.asarray([5]),
        lambda: gpu.zeros(2, "i4,i4").fill((1, 2)),
        lambda: x.upload(host),
        lambda: x.download(host),
        lambda: kernels["put"][1, 1].submit(x, 5),
        lambda: x.borrow().__enter__(),
        lambda: gpu.record().__enter__(),
        x.preload,
        x.signal,
        gpu.sync,
        step.replay,
    ]:
        with pytest.raises(RuntimeError, match="cannot be recorded"), gpu.record() as discarded:
            x.fill(9)
            barred()
        with pytest.raises(RuntimeError, match="has ended well"):
            discarded.replay()
    with pytest.raises(RuntimeError, match="recorded once"), step:
        pass
    with pytest.raises(ValueError, match="times must be a positive"):
        step.replay(0)
    with x.borrow(), pytest.raises(RuntimeError, match="is borrowed"):
        step.replay()
    step.replay()
    assert x.item() == 2


def test_a_refusal_names_the_line_of_its_task(gpu, kernels):
    x = gpu.zeros(1, "f4")
    with gpu.record() as step:
        x.fill(1)
        kernels["put"][1, 1](x, 1)
        line = inspect.currentframe().f_lineno - 1
    step.replay()
    del step
    with pytest.raises(errors.BadRequestError, match=r"tasks\[1\]") as caught:
        x.numpy()
    assert f"caused by the launch of put at {__file__}:{line}\n" in str(caught.value)
    assert x.item() == 0


def test_a_failed_replay_names_the_line_of_its_task(gpu):
    a = gpu.asarray([[-1.0]])
    with gpu.record() as step:
        gpu.solver.cholesky(a)
        line = inspect.currentframe().f_lineno - 1
    with pytest.raises(errors.DeviceError, match=rf"py:{line}\n  in the replay at .*py:{line + 3}"):
        step.submit().result()


def test_a_replay_can_be_cancelled(gpu, kernels):
    with gpu.record() as step:
        kernels["nap"][1, 1](None, None, 1)
    future = step.submit(10**6)
    future.cancel()
    with pytest.raises(errors.CancelledError):
        future.result()
    with gpu.tag("long"):
        step.replay(10**6)
    assert gpu.cancel("long") == 1


def test_other_threads_are_not_recorded(gpu, kernels):
    mine, theirs = gpu.zeros(1, "i4"), gpu.zeros(1, "i4")

    def work():
        kernels["put"][1, 1](theirs, 5)
        with gpu.record() as own:
            gpu.map.add(theirs, 1, out=theirs)
        own.replay(2)
        return theirs.item()

    with ThreadPoolExecutor(1) as pool, gpu.record() as step:
        mine += 1
        assert pool.submit(work).result() == 7
        mine += 1
    step.replay(3)
    assert (mine.item(), theirs.item()) == (6, 7)


def test_other_asyncio_tasks_are_not_recorded(daemon):
    async def work(theirs):
        theirs += 5
        return await theirs.item()

    async def main():
        async with grd.aio.connect(daemon.socket) as gpu:
            mine, theirs = gpu.zeros(1, "i4"), gpu.zeros(1, "i4")
            with gpu.record() as step:
                mine[0] = 2
                assert await asyncio.create_task(work(theirs)) == 5
                theirs += mine
                with pytest.raises(RuntimeError, match="a read cannot be recorded"):
                    await mine.numpy()
            await step.submit(times=3)
            assert await theirs.item() == 11

    asyncio.run(main())


def test_a_graph_outlives_a_restart(start_daemon):
    daemon = start_daemon()
    with grd.connect(daemon.socket) as gpu:
        count = gpu.zeros(1, "i4")
        with gpu.record() as step:
            count[:] = count + 1
        step.replay(1000)
        with gpu.record() as other:
            count += 1
            restart(daemon)
        step.replay(5)
        other.replay()
        assert count.item() == 1006
