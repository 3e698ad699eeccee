"""How the Python client finds, starts, loses and leaves a daemon."""

import gc
import os
import signal
import socket
import struct
import threading
import time
from pathlib import Path

import pytest

import grd
from grd import _dial, _greeting, errors
from harness import BIN, wait_until
from python_support import (
    gpu_fixture,  # noqa: F401
    own_entry,
    run_script,
    tcp_address,
    tools_of,
)


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


@pytest.fixture
def defaults(monkeypatch, tmp_path):
    """Points the search for a daemon at a folder of the test's own."""
    monkeypatch.delenv("GRD_ADDRESS", raising=False)
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(tmp_path))
    monkeypatch.setattr(_dial, "SYSTEM_SOCKET", str(tmp_path / "system.sock"))
    return tmp_path


def test_the_search_for_a_daemon(daemon, defaults, monkeypatch):
    with pytest.raises(errors.DisconnectedError, match=r"grd.sock or .*system.sock.*start grd"):
        grd.connect()
    for name in ("system.sock", "grd.sock"):
        (defaults / name).symlink_to(daemon.socket)
        with grd.connect() as gpu:
            assert gpu.address == str(defaults / name)
    monkeypatch.setenv("GRD_ADDRESS", str(daemon.socket))
    with grd.connect() as gpu:
        assert gpu.address == str(daemon.socket)


def test_another_users_socket_is_not_trusted_unasked(daemon, defaults, monkeypatch):
    (defaults / "grd.sock").symlink_to(daemon.socket)
    stranger = struct.pack("iII", 1, os.geteuid() + 1, 0)
    monkeypatch.setattr(socket.socket, "getsockopt", lambda *_: stranger)
    with pytest.raises(errors.DisconnectedError, match="another user listens"):
        grd.connect()
    grd.connect(defaults / "grd.sock").close()


def test_bad_addresses_and_options(daemon, tmp_path):
    for address in ("http://localhost:1", "ws://localhost:port"):
        with pytest.raises(ValueError, match="ws://HOST:PORT"):
            grd.connect(address)
    with pytest.raises(TypeError, match="no option 'prio'"):
        grd.connect(daemon.socket, prio="high")
    with pytest.raises(errors.BadRequestError, match="priority"):
        grd.connect(daemon.socket, priority="urgent")

    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(tmp_path / "other"))
        listener.listen()

        def hang_up():
            for _ in range(_greeting.MAX_ATTEMPTS):
                listener.accept()[0].close()

        stranger = threading.Thread(target=hang_up)
        stranger.start()
        with pytest.raises(errors.DisconnectedError, match="does not answer as grd would"):
            grd.connect(tmp_path / "other")
        stranger.join()


def test_tcp_needs_the_token(start_daemon, monkeypatch):
    url, token = tcp_address(start_daemon("--listen", "127.0.0.1:0"))
    monkeypatch.delenv("GRD_TOKEN", raising=False)
    for wrong in (None, "wrong"):
        with pytest.raises(errors.UnauthorizedError, match=r"GRD_TOKEN.*token_file"):
            grd.connect(url, token=wrong)
    monkeypatch.setenv("GRD_TOKEN", token)
    with grd.connect(url) as gpu:
        assert gpu.asarray([1, 2])[1] == 2
        with pytest.raises(errors.ForbiddenError):
            gpu.set("timers", "on")


def test_queries(daemon):
    with grd.connect(daemon.socket, name="asker", priority="high") as gpu:
        status = gpu.status()
        assert status["pid"] == daemon.process.pid
        assert own_entry(status, "asker")["priority"] == "high"
        assert gpu.devices[0]["name"] == status["devices"][0]["name"]
        assert gpu.properties()["warp_size"] == 32
        before = gpu.get("shutdown_timeout_ms")
        assert gpu.set("shutdown_timeout_ms", before + 1) == before + 1
        gpu.set("shutdown_timeout_ms", before)
        with pytest.raises(errors.NotFoundError):
            gpu.get("absent")


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_a_lost_daemon_fails_every_call(ending):
    with grd.local(BIN / "grd", settings={"devices": "cpu"}) as gpu:
        x = gpu.zeros(1)
        threading.Timer(0.05, os.kill, (gpu.status()["pid"], ending)).start()
        with pytest.raises(grd.Error):
            x.wait()
        wait_until(lambda: "closed" in repr(gpu))
        for call in (x.numpy, gpu.sync, lambda: x.fill(1)):
            with pytest.raises(errors.DisconnectedError, match=r"lost the connection.*again"):
                call()


def test_an_idle_client_sleeps(gpu):
    clock = time.pthread_getcpuclockid(gpu._session._thread.ident)
    nap = tools_of(gpu)["nap"]
    for _ in range(100):
        nap[1, 1](None, None, 0)
    gpu.sync()

    def is_asleep():
        before = time.clock_gettime_ns(clock)
        time.sleep(0.1)
        return time.clock_gettime_ns(clock) == before

    wait_until(is_asleep, timeout_s=5)


def test_a_forgotten_connection_finishes_its_work_and_leaves_nothing(daemon, gpu):
    def leftovers():
        return threading.active_count(), len(os.listdir("/proc/self/fd"))

    x = gpu.zeros(1, "i4")
    x.publish("forgotten", writable=True)
    gc.collect()
    before = leftovers()
    other = grd.connect(daemon.socket)
    nap, shared = tools_of(other)["nap"], other.open("forgotten")
    del other
    for ms in [50] + [0] * 499:
        nap[1, 1](None, shared, ms)
    del nap, shared
    wait_until(lambda: leftovers() == before)
    assert x[0] == 500


def test_a_script_that_never_closes_still_runs_and_reports_its_work(daemon):
    script = """
        import grd
        gpu = grd.connect()
        source = '#include <stdio.h>\\n__global__ void greet(int n) { printf("hello %d\\\\n", n); }'
        greet, x = gpu.kernel(source, "greet"), gpu.zeros(4)
        greet[1, 1](1)
        greet[1, 1](0.5)
    """
    result = run_script(script, daemon)
    assert result.stdout == "hello 1\n"
    assert result.stderr.startswith("grd: work failed, and nothing waited for it: greet: argument")
    assert result.stderr.endswith("the launch of greet at <string>:7\n")


def test_a_forked_child_is_told_to_connect_again(daemon):
    script = """
        import os, sys, warnings, grd
        warnings.simplefilter("ignore", DeprecationWarning)  # about fork() with threads
        with grd.connect() as gpu:
            x = gpu.asarray([5])
            if not os.fork():
                try:
                    x.numpy()
                except grd.Error as error:
                    print(error)
                del x
                with grd.connect() as own:
                    print(own.asarray([6])[0])
                sys.exit()
            os.wait()
            print(x[0])
    """
    result = run_script(script, daemon)
    assert result.stderr == ""
    complaint, *values = result.stdout.splitlines()
    assert "after a fork, connect again" in complaint
    assert values == ["6", "5"]


def test_a_local_daemon_is_private_and_stops(monkeypatch):
    monkeypatch.delenv("GRD_BIN", raising=False)
    monkeypatch.setenv("PATH", f"{BIN}:{os.environ['PATH']}")
    made = []
    # It must outlive the thread that started it.
    starter = threading.Thread(target=lambda: made.append(grd.local(settings={"devices": "cpu"})))
    starter.start()
    starter.join()
    with made[0] as gpu:
        pid, folder = gpu.status()["pid"], Path(gpu.address).parent
        assert folder.stat().st_mode & 0o777 == 0o700
        assert gpu.asarray([3])[0] == 3
    assert not is_running(pid)
    assert not folder.exists()


def test_a_local_daemon_that_cannot_start_says_why(monkeypatch, tmp_path):
    with pytest.raises(errors.DisconnectedError, match=r"(?s)exit status 2.*no_such_setting"):
        grd.local(BIN / "grd", settings={"no_such_setting": 1})
    monkeypatch.setenv("GRD_BIN", str(tmp_path))
    with pytest.raises(errors.DisconnectedError, match=f"cannot find the daemon at {tmp_path}"):
        grd.local()


@pytest.mark.parametrize("ending", ["pass", "os.kill(os.getpid(), 9)"])
def test_a_local_daemon_goes_with_its_script(ending):
    script = f"""
        import os, grd
        gpu = grd.local(settings={{"devices": "cpu"}})
        print(gpu.status()["pid"], gpu.address, flush=True)
        {ending}
    """
    result = run_script(script, GRD_BIN=str(BIN))
    assert result.stderr == ""
    pid, address = result.stdout.split()
    wait_until(lambda: not is_running(pid) and not Path(address).parent.exists())


@pytest.mark.cpu
def test_a_kicked_client_is_told_so(daemon, client):
    gpu = grd.connect(daemon.socket)
    client.call("kick", client=client.call("status")["clients"][-1]["id"])
    with pytest.raises(errors.DisconnectedError, match="an administrator has kicked this client"):
        gpu.status()
    gpu.close()
