"""The Python client goes on unseen when the daemon restarts in place."""

import asyncio
import contextlib
import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import grd
from grd import _channel, _descriptors, _dial, errors
from harness import wait_until
from python_support import (
    MIB,
    gpu_fixture,  # noqa: F401
    kernels_fixture,  # noqa: F401
    restart,
    restarts,
    tcp_address,
    tools_of,
)
from toolbox import CRASHES

cpu = pytest.mark.cpu


@pytest.fixture
def daemon(start_daemon):
    return start_daemon()


@pytest.fixture
def pool():
    with ThreadPoolExecutor(8) as pool:
        yield pool


@contextlib.contextmanager
def gate(daemon):
    """Publishes "gate", an array whose tasks wait until the block ends."""
    keeper = daemon.connect(resumes=True)
    array = keeper.zeros(4 * MIB, "int32", exportable=True)
    keeper.call("publish", array=array, name="gate", writable=True)
    loan = keeper.create("borrow", array=array, access="inout")
    try:
        yield
    finally:
        keeper.call("release", loan=loan)


def test_a_fault_costs_only_its_launch(daemon, gpu, kernels):
    values = np.arange(MIB, dtype="i4")
    x, host = gpu.asarray(values), gpu.host_array(MIB, "i4")
    lent = gpu.asarray(values[:2], exportable=True)
    with grd.connect(daemon.socket, name="vandal") as vandal, gpu.events("fault") as events:
        stray, out = vandal.kernel(CRASHES, "stray"), vandal.zeros(1, "i4")
        gpu.sync()
        stray[1, 1](out, True)
        with pytest.raises(errors.FaultError, match=r"(?s)stray.*illegal memory.*caused by"):
            vandal.sync()
        fault = events.get(30)
        stray[1, 1](out.with_access("out"), False)
        assert out[0] == 1
    assert (fault["event"], fault["kernel"], fault["name"]) == ("fault", "stray", "vandal")
    status = gpu.status()
    assert (status["restarts"], status["draining"]) == (1, False)
    assert [{"event": "fault", **each} for each in status["recent_faults"]] == [fault]
    kernels["add"][1, 2](x, lent)
    assert lent.numpy().tolist() == [0, 2]
    assert np.array_equal(x.numpy(), values) and np.array_equal(x.numpy(out=host), values)


@cpu
def test_a_launch_may_have_a_deadline(gpu, kernels):
    kernels["nap"].configure(1, 1, timeout_ms=60_000).submit(None, None, 0).result()
    with pytest.raises(errors.DeadlineError, match="nap: still running after 20 ms"):
        kernels["nap"].configure(1, 1, timeout_ms=20).submit(None, None, 300).result()
    for wrong in (0, 1 << 32):
        with pytest.raises(ValueError, match="timeout_ms must be"):
            kernels["nap"].configure(1, 1, timeout_ms=wrong)


@cpu
def test_every_kind_of_wait_goes_on(daemon, gpu, kernels, pool):
    def borrow(array):
        with array.borrow("in") as loan:
            return np.asarray(loan)[0]

    own = gpu.zeros(1, "i4", exportable=True)
    with gpu.events("progress") as events, own.borrow() as held:
        with gate(daemon), gpu.tag("job"):
            x = gpu.open("gate")
            future = kernels["put"][1, 1].submit(x, 7, timed=True)
            waits = [
                pool.submit(*call)
                for call in (
                    [lambda: x[0]],
                    [lambda: x.numpy()[0]],
                    [borrow, x],
                    [x.wait],
                    [lambda: events.get()["tag"]],
                    [lambda: future.result().duration_us >= 0],
                )
            ]
            wait_until(lambda: len(gpu._session._sleepers) >= len(waits) - 1)
            restart(daemon)
            restart(daemon)
        np.asarray(held)[0] = 3
        x.signal()
        assert [each.result(30) for each in waits] == [7, 7, 7, 1, "job", True]
    assert own[0] == 3


@cpu
def test_a_half_sent_write_is_sent_again(start_daemon, pool):
    daemon = start_daemon(max_queued_bytes="1M")
    values = np.arange(4 * MIB, dtype="i4")
    with grd.connect(daemon.socket, staging=False) as gpu:
        with gate(daemon):
            x = gpu.open("gate")
            writing = pool.submit(x.set, values)
            for _ in range(2):
                wait_until(lambda: gpu._session.wire.unsent_bytes > _channel.MAX_UNSENT_BYTES)
                restart(daemon)
        writing.result(30)
        assert np.array_equal(x.numpy(), values)


@cpu
def test_a_half_received_read_goes_on(daemon, pool):
    is_stalled, may_read = threading.Event(), threading.Event()
    printed = []

    def stall(text):
        printed.append(text)
        is_stalled.set()
        may_read.wait(60)

    values = np.arange(4 * MIB, dtype="i4")
    with grd.connect(daemon.socket, staging=False, output=stall) as gpu:
        x = gpu.asarray(values)
        gpu.kernel('__global__ void say(int *x) { printf("once"); }', "say")[1, 1](x)
        reading = pool.submit(x.numpy)
        assert is_stalled.wait(30)
        watcher = daemon.connect()
        wait_until(lambda: watcher.call("status")["tasks"]["running"])
        restart(daemon)
        restart(daemon)
        may_read.set()
        assert np.array_equal(reading.result(30), values)
    assert printed == ["once"]


@cpu
@pytest.mark.parametrize("over", ["unix", "tcp"])
def test_busy_threads_lose_and_repeat_nothing(start_daemon, pool, over):
    daemon = start_daemon("--listen", "127.0.0.1:0")
    address, token = tcp_address(daemon) if over == "tcp" else (daemon.socket, None)

    def launch():
        counter, count = gpu.zeros(1, "i4"), 0
        while is_restarting():
            for _ in range(200):
                add[1, 1](one, counter)
            count += 200
            assert counter[0] == count

    def transfer():
        x, values = gpu.zeros(MIB, "i4"), np.arange(MIB, dtype="i4")
        while is_restarting():
            values += 1
            x.set(values)
            assert np.array_equal(x.numpy(), values)

    def visit():
        while is_restarting():
            with grd.connect(daemon.socket) as visitor:
                assert visitor.asarray([5], "i4").numpy(out=visitor.host_array(1, "i4")) == 5

    with grd.connect(address, token=token) as gpu:
        add, one = tools_of(gpu)["add"], gpu.asarray([1], "i4")
        with restarts(daemon, 8) as is_restarting:
            for work in [pool.submit(each) for each in (launch, launch, transfer, visit)]:
                work.result(60)
        assert gpu.status()["restarts"] == 8


@cpu
def test_asyncio_tasks_lose_and_repeat_nothing(daemon):
    async def work(gpu, add, size, is_restarting):
        x, values = gpu.zeros(size, "i4", exportable=True), np.arange(size, dtype="i4")
        one = await gpu.asarray([1], "i4")
        while is_restarting():
            await x.set(values)
            for _ in range(50):
                add[1, 1](one, x)
            await add[1, 1].submit(one, x)
            values[0] += 51
            assert np.array_equal(await x.numpy(), values)
            async with x.borrow("in") as loan:
                assert np.asarray(loan)[0] == values[0]

    async def main():
        async with grd.aio.connect(daemon.socket) as gpu:
            add = (await tools_of(gpu))["add"]
            with restarts(daemon, 8) as is_restarting:
                await asyncio.gather(*(work(gpu, add, n, is_restarting) for n in (1, 999, MIB)))
            assert (await gpu.status())["restarts"] == 8

    asyncio.run(main())


@cpu
def test_what_is_kept_for_a_restart_is_let_go(daemon):
    with grd.connect(daemon.socket, staging=False) as gpu:
        nap = tools_of(gpu)["nap"]
        for _ in range(5000):
            nap[1, 1](None, None, 0)
        gpu.asarray(np.zeros(8 * MIB, "u1"))
        for _ in range(1100):
            gpu.sync()
        assert len(gpu._session.wire.kept) <= 1024
        assert gpu._session.wire.kept_bytes <= 128 * 1024


@cpu
def test_a_hello_or_a_fetch_that_gets_no_answer_is_tried_again(daemon, monkeypatch):
    connect_path, ended = _dial.connect_path, []

    def end_every_other(path):
        ended.append(len(ended) % 2 == 0)
        if not ended[-1]:
            return connect_path(path)
        near, far = socket.socketpair()
        far.close()
        return near

    for module in (_dial, _descriptors):
        monkeypatch.setattr(module, "connect_path", end_every_other)
    with grd.connect(daemon.socket) as gpu:
        host = gpu.host_array(1)
        restart(daemon)
        assert gpu.asarray([4.0]).numpy(out=host) == 4
    assert ended.count(True) == 3


@cpu
def test_a_connection_that_breaks_without_a_restart_is_lost(gpu):
    x = gpu.zeros(1)
    gpu.sync()
    gpu._session.wire.socket.shutdown(socket.SHUT_RDWR)
    with pytest.raises(errors.DisconnectedError, match=r"lost the conn.*no longer knows this"):
        x.numpy()


@cpu
def test_a_resume_that_waits_holds_up_no_deadline_and_no_close(daemon, gpu):
    x = gpu.zeros(1)
    gpu.sync()
    daemon.process.send_signal(signal.SIGSTOP)
    try:
        gpu._session.wire.socket.shutdown(socket.SHUT_RD)
        wait_until(lambda: gpu._session._endpoint._attempt)
        x.fill(1)
        with pytest.raises(errors.DeadlineError):
            gpu._session.run(gpu._client.sync(), timeout=0.05)
        closing = threading.Thread(target=gpu.close, kwargs={"wait": False})
        closing.start()
        closing.join(_dial.ANSWER_TIMEOUT_S / 2)
        assert not closing.is_alive()
    finally:
        daemon.process.send_signal(signal.SIGCONT)


@cpu
def test_a_draining_daemon_says_so(daemon, gpu):
    admin = daemon.connect()
    drain = admin.send("drain")
    wait_until(lambda: gpu.status()["draining"])
    with pytest.raises(errors.CancelledError, match=r"refused this client.*draining"):
        grd.connect(daemon.socket)
    gpu.close()
    admin.wait(drain)
    assert daemon.process.wait(30) == 0


@pytest.mark.parametrize("length", [b"", b"Content-Length: 14\r\n"])
def test_a_full_daemons_words_are_shown(tmp_path, pool, length):
    def refuse():
        with listener.accept()[0] as connected:
            connected.recv(4096)
            connected.sendall(b"HTTP/1.1 503 Busy\r\n" + length + b"\r\ntoo many\x1b[2J!\n")

    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(tmp_path / "full"))
        listener.listen()
        pool.submit(refuse)
        with pytest.raises(errors.LimitError, match=r"status 503: too many \[2J!$"):
            grd.connect(tmp_path / "full")
