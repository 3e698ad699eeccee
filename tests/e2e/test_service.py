"""The daemon under a service manager: inherited sockets, readiness, reloads and the watchdog."""

import contextlib
import queue
import shutil
import signal
import socket
import subprocess
import threading

import pytest

from harness import BIN, wait_until
from toolbox import Toolbox
from wire import TIMEOUT_S, Client


def needs(*programs):
    missing = [program for program in programs if not shutil.which(program)]
    return pytest.mark.skipif(bool(missing), reason=f"needs {', '.join(missing)}")


pytestmark = [pytest.mark.cpu, needs("systemd-socket-activate")]


class Manager:
    """Does for one command what systemd does for a socket unit and a service of Type=notify.

    The command gets only the variables that are given here.
    """

    def __init__(self, folder, command, *addresses, **variables):
        self.path = addresses[0]
        self.log_path = folder / "log"
        # An abstract address, since a path has a short limit.
        self.notices = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self.notices.bind("")
        self.heard = queue.SimpleQueue()
        self.listener = threading.Thread(target=self.listen, daemon=True)
        self.listener.start()
        variables["NOTIFY_SOCKET"] = "@" + self.notices.getsockname()[1:].decode()
        options = [f"--listen={address}" for address in addresses]
        options += [f"--setenv={name}={value}" for name, value in variables.items()]
        with open(self.log_path, "w") as log:
            self.process = subprocess.Popen(
                ["systemd-socket-activate", *options, *command], stdout=log, stderr=log
            )
        wait_until(lambda: self.log().count("Listening on") == len(addresses))

    def log(self):
        return self.log_path.read_text()

    def connect(self):
        return Client(self.path, resumes=True)

    def listen(self):
        """The socket holds only a few notices, and then their sender waits."""
        while notice := self.notices.recv(4096):
            self.heard.put(notice.decode())

    def hear(self):
        return self.heard.get(timeout=TIMEOUT_S)

    def hear_no_more(self):
        """What has been sent is in `heard` afterwards."""
        self.notices.shutdown(socket.SHUT_RD)
        self.listener.join()

    def next_state(self):
        while (notice := self.hear()) == "WATCHDOG=1":
            pass
        return notice.splitlines()[0]

    def stop(self):
        self.process.terminate()
        while self.next_state() != "STOPPING=1":
            pass
        assert self.process.wait(TIMEOUT_S) == 0, self.log()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        self.hear_no_more()
        self.notices.close()


@pytest.fixture
def folder(tmp_path_factory):
    """Its name is short enough for a socket."""
    return tmp_path_factory.mktemp("service")


@pytest.fixture
def manage(folder, cache_dir):
    (folder / "grd.conf").write_text(f"devices = cpu\ncache_dir = {cache_dir}\n")
    path = folder / "grd.sock"
    command = [BIN / "grd", "--config", folder / "grd.conf", "--socket", path]
    with contextlib.ExitStack() as stack:
        yield lambda *others, **variables: stack.enter_context(
            Manager(folder, command, path, *others, **variables)
        )


def test_the_first_client_starts_it_and_the_socket_outlives_it(manage):
    manager = manage()
    node = manager.path.stat().st_ino
    with manager.connect() as client:
        assert client.call("status")["pid"] == manager.process.pid
    assert manager.hear() == "READY=1"
    manager.stop()
    assert manager.path.stat().st_ino == node


def test_the_watchdog_and_both_sockets_work_across_restarts(manage, folder):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    manager = manage(address, WATCHDOG_USEC=400_000)

    def assert_serves():
        assert manager.next_state() == "READY=1"
        # More than the one that is sent at once.
        assert [manager.hear() for _ in range(3)] == ["WATCHDOG=1"] * 3
        token = (folder / "grd.sock.token").read_text().strip()
        with manager.connect() as local, Client(f"ws://{address}/v1", token=token) as remote:
            assert local.call("status")["pid"] == manager.process.pid
            assert remote.call("status")["pid"] == manager.process.pid

    with manager.connect() as client:
        assert_serves()
        assert client.reply(Toolbox(client).crash())["error"]["code"] == "fault"
        assert_serves()
        manager.process.send_signal(signal.SIGHUP)
        assert manager.next_state() == "RELOADING=1"
        assert_serves()
        assert client.call("status")["restarts"] == 2
    manager.stop()


def test_a_refused_reload_ends_as_ready(manage, folder):
    manager = manage()
    with manager.connect() as client:
        assert manager.next_state() == "READY=1"
        (folder / "grd.conf").write_text("max_streams = many\n")
        assert "grd.conf:1: max_streams" in client.refusal("restart")
        assert [manager.next_state(), manager.next_state()] == ["RELOADING=1", "READY=1"]
    manager.stop()


def test_a_drain_ends_as_a_stop(manage):
    manager = manage()
    with manager.connect() as client:
        client.call("drain")
    assert [manager.next_state(), manager.next_state()] == ["READY=1", "STOPPING=1"]
    assert manager.process.wait(TIMEOUT_S) == 0


def test_two_unix_sockets_are_refused(manage, folder):
    manager = manage(folder / "second.sock")
    with socket.socket(socket.AF_UNIX) as first:
        first.connect(str(manager.path))
        assert manager.process.wait(TIMEOUT_S) == 1
    assert "one ListenStream= for a path" in manager.log()
    manager.hear_no_more()
    assert manager.heard.empty()
