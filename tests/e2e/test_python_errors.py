"""The Python client never loses an error, and survives threads, signals and finalizers."""

import gc
import inspect
import json
import pickle
import random
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import grd
from grd import errors
from harness import ROOT, wait_until
from python_support import MIB, gpu_fixture, kernels_fixture, tools_of  # noqa: F401


@pytest.fixture
def worker():
    """Runs a function on one other thread, always the same."""
    with ThreadPoolExecutor(1) as pool:
        yield lambda function, *arguments: pool.submit(function, *arguments).result()


def test_every_code_has_a_class():
    protocol = json.loads((ROOT / "protocol/protocol.json").read_text())
    codes = {error["name"] for error in protocol["errors"]}
    assert {kind.code for kind in grd.Error.__subclasses__()} == codes | {"disconnected"}


@pytest.mark.parametrize("wait", ["numpy", "large", "element", "sync", "future", "signal"])
def test_a_refused_launch_is_raised_once_with_its_line(gpu, kernels, wait):
    x, y = gpu.zeros(MIB, "i4"), gpu.zeros(1, "f4")
    line = inspect.currentframe().f_lineno + 1
    kernels["put"][1, 1](y, 1)
    for _ in range(500):
        kernels["put"][1, 1](x, 2)
    waits = {
        "numpy": y.numpy,
        "large": x.numpy,
        "element": lambda: x[0],
        "sync": gpu.sync,
        "future": lambda: kernels["put"][1, 1].submit(x, 3).result(),
        "signal": x.signal,
    }
    with pytest.raises(errors.BadRequestError, match="argument 1") as caught:
        waits[wait]()
    assert f"the launch of put at {__file__}:{line}" in str(caught.value)
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)
    kernels["put"][1, 1](x, 4)
    assert x[0] == 4


def test_a_flood_behind_a_refusal_still_names_the_cause(gpu, kernels):
    x = gpu.zeros(1, "i4")
    kernels["put"][1, 1](x, 0.5)
    for _ in range(40_000):
        kernels["put"][1, 1](x, 1)
    with pytest.raises(errors.BadRequestError, match="40000 more requests failed"):
        gpu.sync()
    assert x[0] == 0


def test_a_refused_array_says_where_it_was_made(gpu):
    x = gpu.zeros((1,) * 40)
    with pytest.raises(errors.BadRequestError, match=f"the new array at {__file__}"):
        gpu.sync()
    del x
    assert gpu.asarray([3])[0] == 3


@pytest.mark.cpu
def test_a_task_that_fails_later_is_raised_and_spoils(start_daemon):
    with grd.connect(start_daemon(device_memory="8M").socket) as gpu:
        add, huge, y = tools_of(gpu)["add"], gpu.zeros(2 * MIB, "i4"), gpu.zeros(1, "i4")
        add[1, 1](huge, y)
        with pytest.raises(errors.OutOfMemoryError, match="the launch of add at"):
            y.numpy()
        with pytest.raises(errors.DependencyError):
            y.numpy()


def test_futures_that_nobody_asks_still_raise_all_their_errors(gpu, kernels):
    x = gpu.zeros(1, "i4")
    kernels["put"][1, 1].submit(x, 0.5)
    kernels["put"][1, 5000].submit(x, 1)
    with pytest.raises(errors.BadRequestError, match=r"(?s)argument 2.*1 more.*block"):
        x.numpy()


def test_leaving_the_block_finishes_the_work_and_raises(daemon, gpu):
    with grd.connect(daemon.socket) as other:
        x, nap = other.zeros(1, "i4"), tools_of(other)["nap"]
        x.publish("left behind")
        seen = gpu.open("left behind")
        for ms in [50] + [0] * 999:
            nap[1, 1](None, x, ms)
    assert seen[0] == 1000
    with pytest.raises(errors.DisconnectedError, match="closed"):
        nap[1, 1](None, x, 0)
    other.close()

    with pytest.raises(errors.BadRequestError), grd.connect(daemon.socket) as other:
        tools_of(other)["put"][1, 1](None, 0.5)


def test_a_thread_hears_of_its_refusal_even_if_another_has(gpu, kernels, worker):
    x, unrelated = gpu.zeros(1, "i4"), gpu.zeros(1, "i4")
    kernels["put"][1, 1](x, 0.5)
    with pytest.raises(errors.BadRequestError):
        worker(unrelated.numpy)
    assert worker(unrelated.numpy)[0] == 0
    with pytest.raises(errors.BadRequestError):
        unrelated.numpy()
    assert x[0] == 0


def test_a_third_thread_gets_no_stale_value(gpu, kernels, worker):
    x = gpu.zeros(1, "i4")
    worker(kernels["put"][1, 1], x, 0.5)
    with pytest.raises(errors.BadRequestError):
        gpu.sync()
    with ThreadPoolExecutor(1) as third, pytest.raises(errors.BadRequestError):
        third.submit(x.numpy).result()
    kernels["put"][1, 1](x, 1)
    assert x[0] == 1


def test_a_launch_dropped_for_another_threads_refusal_is_raised(gpu, kernels, worker):
    x, y = gpu.zeros(1, "i4"), gpu.zeros(1, "i4")
    kernels["put"][1, 1](x, 0.5)
    worker(kernels["put"][1, 1], y, 1)
    with pytest.raises(errors.BadRequestError):
        x.numpy()
    with pytest.raises(errors.DependencyError, match=r"earlier call .* refused: put: argument 2"):
        worker(y.numpy)


def test_threads_share_a_connection(gpu, kernels):
    def count(seed):
        x = gpu.asarray(np.full(100_000, seed, "i4"))
        for round in range(1, 21):
            for _ in range(30):
                kernels["add"][1, 1](gpu.asarray([1], "i4"), x)
            assert x.numpy()[:2].tolist() == [seed + 30 * round, seed]

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(count, range(6)))


def test_a_long_wait_holds_up_no_other_thread_and_ends_with_the_connection(daemon):
    gpu = grd.connect(daemon.socket)
    flag = gpu.zeros(1)
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.submit(flag.wait), pool.submit(flag.wait, 1)
        values = np.arange(MIB)
        assert np.array_equal(gpu.asarray(values).numpy(), values)
        assert not first.done()
        flag.signal()
        assert first.result() == 1
        gpu.close()
        assert isinstance(second.exception(), errors.DisconnectedError)


def test_sending_more_than_the_daemon_queues_does_not_deadlock(start_daemon):
    daemon = start_daemon(max_queued=64, max_unsent="1M", max_message="64K")
    with grd.connect(daemon.socket) as gpu, gpu.events("task"):
        nap, x = tools_of(gpu)["nap"], gpu.zeros(1, "i4")
        for ms in [200] + [0] * 24_999:
            nap[1, 1](None, x, ms)
        assert x[0] == 25_000


def test_finalizers_may_run_anywhere(gpu, kernels):
    class Launcher:
        def __init__(self):
            self.cycle, self.array = self, gpu.zeros(1, "i4")

        def __del__(self):
            kernels["nap"][1, 1](None, total, 0)
            finalized.append(None)

    total, finalized = gpu.zeros(1, "i4"), []
    thresholds = gc.get_threshold()
    try:
        for round in range(1000):
            gc.set_threshold(1 + round % 23, 1, 1000)
            Launcher()
            if round % 7 == 0:
                gpu.sync()
    finally:
        gc.set_threshold(*thresholds)
    # A collection does nothing while the client's own thread is in one.
    wait_until(lambda: gc.collect() >= 0 and len(finalized) == 1000)
    assert total[0] == 1000


# An interrupt that lands in a finalizer is reported and dropped, as it is in any program.
@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_keyboard_interrupts_at_any_moment_leave_the_connection_whole(gpu, kernels):
    is_armed = False

    def interrupt(*_):
        nonlocal is_armed
        if is_armed:
            is_armed = False
            raise KeyboardInterrupt

    def pester():
        while not is_over.wait(random.uniform(0, 0.002)):
            signal.pthread_kill(threading.main_thread().ident, signal.SIGUSR1)

    values = np.arange(100_000, dtype="i4")
    x, scratch, counter = gpu.asarray(values), gpu.zeros(100_000, "i4"), gpu.zeros(1, "i4")
    is_over, interrupt_count = threading.Event(), 0
    previous = signal.signal(signal.SIGUSR1, interrupt)
    pesterer = threading.Thread(target=pester)
    pesterer.start()
    try:
        deadline = time.monotonic() + 20
        while interrupt_count < 400 and time.monotonic() < deadline:
            try:
                is_armed = True
                for _ in range(20):
                    kernels["nap"][1, 1](None, counter, 0)
                count = random.choice([1, 30_000, 100_000])
                scratch[:count] = values[::-1][:count]
                is_right = np.array_equal(x[:count].numpy(), values[:count])
                is_armed = False
                assert is_right
            except KeyboardInterrupt:
                interrupt_count += 1
    finally:
        is_armed = False
        is_over.set()
        pesterer.join()
        signal.signal(signal.SIGUSR1, previous)
    assert interrupt_count
    gpu.sync()
    assert np.array_equal(gpu.asarray(values).numpy(), values)


def test_the_error_of_a_thread_that_has_ended_is_raised_once(gpu, kernels):
    x = gpu.zeros(1, "i4")

    def in_new_thread(function, *arguments):
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(function, *arguments).result()

    in_new_thread(kernels["put"][1, 1], x, 0.5)
    with pytest.raises(errors.BadRequestError):
        in_new_thread(x.numpy)
    x.fill(3)
    assert in_new_thread(x.numpy) == 3 and x[0] == 3
