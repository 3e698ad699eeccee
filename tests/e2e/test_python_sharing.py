"""Arrays that Python clients share, and how their loans are ordered."""

import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import grd
from grd import errors
from harness import wait_until
from python_support import gpu_fixture, jam, kernels_fixture  # noqa: F401


@pytest.fixture
def other(daemon):
    with grd.connect(daemon.socket) as other:
        yield other


def test_publish_open_signal_and_wait(gpu, other):
    x = gpu.asarray(np.arange(6).reshape(2, 3), "f4", "F")
    x.publish("matrix")
    seen = other.open("matrix")
    assert (seen.shape, seen.dtype, seen.order, seen.writable) == ((2, 3), "f4", "F", False)
    assert "matrix" in [each["name"] for each in other.published()]
    with pytest.raises(errors.DeadlineError):
        seen.wait(timeout=0.01)
    x[:, 1] = 9
    assert x.signal() == seen.wait() == 1
    assert seen.numpy().tolist() == [[0, 9, 2], [3, 9, 5]]
    seen.fill(0)
    with pytest.raises(errors.ForbiddenError, match="the fill at"):
        other.sync()
    gpu.unpublish("matrix")
    with pytest.raises(errors.NotFoundError):
        other.open("matrix")
    with pytest.raises(ValueError, match="whole array"):
        x[:, 0].publish("column")


def test_open_waits_for_the_name_and_holds_up_nothing(gpu, other):
    with pytest.raises(errors.DeadlineError):
        other.open("late", timeout=0.01)
    with ThreadPoolExecutor(1) as pool:
        opening = pool.submit(other.open, "late", timeout=None)
        time.sleep(0.05)
        other.sync()
        assert other.asarray([1])[0] == 1
        gpu.asarray([7]).publish("late")
        assert opening.result()[0] == 7


def test_structs_are_opened_with_their_dtype(daemon, other):
    pair = np.dtype([("key", "i4"), ("value", "f8")], align=True)
    with grd.connect(daemon.socket) as gpu:
        gpu.asarray([(1, 0.5), (2, 1.5)], pair).publish("pairs", keep=True)
    assert other.open("pairs", pair).numpy().tolist() == [(1, 0.5), (2, 1.5)]
    assert other.open("pairs").shape == (2, 16)
    with pytest.raises(ValueError, match="cannot be opened as float32"):
        other.open("pairs", "f4")
    other.unpublish("pairs")


def test_a_refused_launch_is_never_signalled(gpu, kernels):
    x = gpu.zeros(1, "i4")
    kernels["put"][1, 1](x, 0.5)
    with ThreadPoolExecutor(1) as pool:
        assert isinstance(pool.submit(gpu.sync).exception(), errors.BadRequestError)
    with pytest.raises(errors.BadRequestError):
        x.signal()
    assert x.signal() == 1


@pytest.mark.cpu
def test_a_view_is_borrowed_in_order(gpu, kernels):
    x = gpu.zeros((2, 3), "i4", exportable=True)
    for round in (1, 2):
        kernels["nap"][1, 1](None, x[1], 20)
        with x[1].borrow() as view:
            np.asarray(view)[1:] += np.asarray(view)[0]
            x[0] = round
    assert x.numpy().tolist() == [[2, 2, 2], [2, 3, 3]]


def test_what_cannot_be_borrowed(gpu):
    with pytest.raises(ValueError, match="exportable=True"):
        gpu.zeros(4).borrow()
    with pytest.raises(ValueError, match="empty"):
        gpu.zeros(4, exportable=True)[2:2].borrow()


def test_a_borrower_that_would_wait_for_itself_is_stopped(gpu, kernels):
    x = gpu.zeros(4, "i4", exportable=True)
    uses = [lambda: x.fill(1), lambda: kernels["put"][1, 1](x, 1), x.borrow().__enter__, x.free]
    for access, conflicts in [("in", uses), ("inout", [*uses, x.numpy, x[3:].signal])]:
        with x[:2].borrow(access):
            for use in conflicts:
                with pytest.raises(RuntimeError, match="borrowed"):
                    use()
            assert x[3] == 0
            gpu.sync()
    with x.borrow("in"):
        kernels["nap"][1, 1](x, None, 0)
        assert x[0] == 0


def test_other_threads_wait_for_a_loan(gpu):
    x = gpu.zeros(1, "i4", exportable=True)
    with ThreadPoolExecutor(1) as pool, x.borrow():
        pool.submit(x.fill, 5).result()
        with pytest.raises(RuntimeError, match="wait for ever"):
            gpu.sync()
    assert x[0] == 5


def test_a_loan_ends_when_its_block_or_its_wait_is_interrupted(gpu, kernels):
    x = gpu.zeros(1, "i4", exportable=True)
    with pytest.raises(ZeroDivisionError), x.borrow():
        raise ZeroDivisionError

    def interrupt():
        wait_until(lambda: gpu._client.loans)
        time.sleep(0.02)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGUSR1)

    previous = signal.signal(signal.SIGUSR1, signal.default_int_handler)
    try:
        jam(kernels, x, 400)
        threading.Thread(target=interrupt).start()
        with pytest.raises(KeyboardInterrupt), x.borrow():
            pytest.fail("the loan began")
    finally:
        signal.signal(signal.SIGUSR1, previous)
    assert x[0] == 300
