"""The daemon as a service: starting, stopping, who may connect, and clients that misbehave."""

import concurrent.futures
import json
import os
import re
import resource
import signal
import socket
import subprocess
from pathlib import Path

import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus

from harness import BIN, Daemon, wait_until
from toolbox import JAM_COUNT, SOURCE, Toolbox
from wire import Client, Refused, http_request, ref

HANDSHAKE = (
    b"GET /v1 HTTP/1.1\r\nHost: localhost\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
    b"Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\nSec-WebSocket-Version: 13\r\n\r\n"
)


class RawClient:
    """Reads nothing after the handshake, and can stop anywhere."""

    def __init__(self, daemon, *requests):
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.settimeout(30)
        self.socket.connect(str(daemon.socket))
        self.socket.sendall(HANDSHAKE)
        assert b" 101 " in self.socket.recv(4096)
        self.next_id = 0
        self.send({"op": "hello", "name": "raw"}, *requests)

    def encode(self, *requests):
        text = json.dumps([{"id": self.next_id + i, **item} for i, item in enumerate(requests)])
        self.next_id += len(requests)
        size = len(text)
        header = bytes([0x81, 0x80 | size]) if size < 126 else b"\x81\xff" + size.to_bytes(8, "big")
        return header + bytes(4) + text.encode()

    def send(self, *requests):
        self.socket.sendall(self.encode(*requests))

    def send_until_blocked(self, request):
        """Returns how many requests the daemon took before it stopped reading."""
        self.socket.settimeout(1)
        with pytest.raises(TimeoutError):
            for _ in range(2000):
                self.send(*[request] * 100)
        return self.next_id

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.socket.close()


def run_grd(*arguments):
    command = [BIN / "grd", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=60)


def wait_until_alone(client):
    def is_alone():
        status = client.call("status")
        held = status["devices"][0]["memory_used"], status["tasks"]["queued"]
        return len(status["clients"]) == 1 and held == (0, 0)

    wait_until(is_alone)


def resident_bytes(daemon):
    with open(f"/proc/{daemon.process.pid}/statm") as file:
        return int(file.read().split()[1]) * os.sysconf("SC_PAGESIZE")


def http_get(daemon, path, **headers):
    status, _, body = http_request(daemon.port, path, **headers)
    return status, body.decode()


def test_a_second_daemon_refuses_to_start(daemon):
    result = run_grd("--socket", daemon.socket, "--devices", "cpu")
    assert result.returncode == 1
    assert "already listening" in result.stderr
    assert daemon.connect().call("status")["pid"] == daemon.process.pid


def test_a_dead_daemons_socket_is_replaced_but_no_other_file(start_daemon, tmp_path):
    path = tmp_path / "s"
    path.write_text("precious")
    assert "no socket" in run_grd("--socket", path, "--devices", "cpu").stderr
    assert path.read_text() == "precious"
    path.unlink()
    with socket.socket(socket.AF_UNIX) as dead:
        dead.bind(str(path))
    start_daemon(socket=path, socket_mode="660").connect()
    assert path.stat().st_mode & 0o777 == 0o660


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--set", "colour=red"], 'no setting "colour"'),
        (["--set", "execution=fast"], "takes async or sync"),
        (["--set", "timers"], "KEY=VALUE"),
        (["--devices", "tpu"], 'cannot have "tpu"'),
        (["--devices", "cuda:31"], "cannot open cuda:31"),
        (["--listen", "7380"], "HOST:PORT"),
        (["--listen", "0.0.0.0:0"], "loopback"),
        (["--config", "/no/such/file"], "cannot read /no/such/file"),
        (["stray"], '"stray" is no option'),
    ],
)
def test_a_bad_command_line(tmp_path, arguments, words):
    result = run_grd("--socket", tmp_path / "s", *arguments)
    assert result.returncode in (1, 2)
    assert words in result.stderr
    assert not list(tmp_path.iterdir())


def test_settings_come_from_the_file_then_options_then_set(start_daemon, tmp_path):
    file = tmp_path / "grd.conf"
    file.write_text("max_streams = 7\ntimers = yes\nmax_message = 1M\n[log]\nsched = debug\n")
    client = start_daemon("--set", "max_streams=9", "--config", file).connect()
    values = {row["key"]: row["value"] for row in client.call("get")["settings"]}
    assert (values["max_streams"], values["timers"], values["log.sched"]) == (9, True, "debug")
    assert client.hello["limits"]["max_message"] == 1 << 20
    assert client.call("set", key="data_threshold", value=0.25)["value"] == 0.25
    with pytest.raises(Refused, match="takes 1 to 41"):
        client.call("set", key="max_streams", value=0)
    with pytest.raises(Refused, match="when the daemon starts"):
        client.call("set", key="devices", value="cpu")
    assert client.call("get", key="max_streams")["value"] == 9


def test_each_component_has_a_log_level_and_names_stay_text(start_daemon):
    daemon = start_daemon(log="error")
    daemon.connect(name="unseen").call("set", key="log.api", value="debug")
    daemon.connect(name="two\nlines\x1b[2J")
    assert "unseen" not in daemon.log()
    assert r"debug api: client 2 is two\x0alines\x1b[2J" in daemon.log()


def test_the_journal_gets_priorities_in_place_of_times(tmp_path):
    with open(tmp_path / "journal", "w") as journal:
        status = os.fstat(journal.fileno())
        environment = {"JOURNAL_STREAM": f"{status.st_dev}:{status.st_ino}"}
        subprocess.run([BIN / "grd", "stray"], stderr=journal, env=environment, timeout=30)
    assert (tmp_path / "journal").read_text() == '<3>main: "stray" is no option\n'


@pytest.mark.parametrize("number", [signal.SIGSEGV, signal.SIGABRT], ids=lambda each: each.name)
def test_a_crash_of_its_own_leaves_a_stack_in_the_log(devices, number):
    daemon = Daemon(devices=devices)
    with daemon.scratch, daemon.process:
        try:
            resource.prlimit(daemon.process.pid, resource.RLIMIT_CORE, (0, 0))
            daemon.connect().close()
            daemon.process.send_signal(number)
            status = daemon.process.wait(30)
        finally:
            daemon.process.kill()
        log = daemon.log()
    assert re.search(f"grd: ended by {number.name} in thread grd, at:\n(.+\n)+.*uv_run", log), log
    assert status == -number or "AddressSanitizer: SEGV" in log


def test_tcp_needs_the_token(tcp):
    assert (tcp.folder / "grd.sock.token").stat().st_mode & 0o777 == 0o600
    for fields in ({}, {"token": tcp.token[:-1]}, {"token": tcp.token + "0"}):
        with Client(tcp.url, greet=False) as client:
            hello, status = client.send_batch(
                [client.request("hello", **fields), client.request("status")]
            )
            assert client.reply(hello)["error"]["code"] == "unauthorized"
            assert client.reply(status)["error"]["code"] == "unauthorized"
            with pytest.raises(ConnectionClosed):
                client.receive()
    assert tcp.token[:-1] not in tcp.log()


def test_a_tcp_client_is_no_administrator(tcp):
    local = tcp.connect()
    local.read(local.zeros(1))
    with Client(tcp.url, token=tcp.token) as client:
        assert [(row["user"], row["pid"]) for row in client.call("status")["clients"]] == [
            ("token", None)
        ]
        assert client.call("dag")["tasks"] == []
        assert client.read(client.zeros(2)).tolist() == [0, 0]
        with pytest.raises(Refused, match="forbidden"):
            client.call("set", key="timers", value=True)
        with pytest.raises(Refused, match="forbidden"):
            client.call("subscribe", topics=["task"], all=True)
        assert [row["pid"] for row in local.call("status")["clients"]] == [os.getpid(), None]


def test_pages_of_other_origins_are_refused(tcp):
    for origin in (f"http://127.0.0.1:{tcp.port}", "https://a.example"):
        Client(tcp.url, options={"origin": origin}, token=tcp.token).close()
    for origin in ("http://127.0.0.1:1", "https://a.example.org", "null", "http://" + "x" * 999):
        with pytest.raises(InvalidStatus, match="403"):
            Client(tcp.url, options={"origin": origin}, token=tcp.token)


def test_http(tcp):
    assert http_get(tcp, "/healthz") == (200, "ok\n")
    assert http_get(tcp, "/healthz", Host="localhost:9")[0] == 200
    assert http_get(tcp, "/nothing")[0] == 404
    upgrade = dict(line.split(": ") for line in HANDSHAKE.decode().splitlines()[1:-1])
    assert http_get(tcp, "/v2", **upgrade)[0] == 404
    for host in ("rebound.example", "localhost.example", "127.0.0.1.example:80"):
        assert http_get(tcp, "/healthz", Host=host)[0] == 403
        assert http_get(tcp, "/v1", **{**upgrade, "Host": host})[0] == 403


def test_many_clients_at_once(daemon):
    def work(number):
        with Client(daemon.socket, priority=["low", "normal", "high"][number % 3]) as client:
            tools = Toolbox(client)
            step, total = tools.ints(), tools.ints()
            client.send("fill", array=step, value=number)
            for _ in range(100):
                tools.launch("add", 1, ref(step), ref(total), quiet=True)
            return client.read(total)[0]

    with concurrent.futures.ThreadPoolExecutor(48) as pool:
        assert list(pool.map(work, range(48))) == [100 * number for number in range(48)]


def test_clients_that_vanish_leave_nothing_behind(start_daemon):
    daemon = start_daemon()
    watcher = daemon.connect()
    array = {"op": "array", "dtype": "uint8", "shape": [64 << 20]}
    with RawClient(daemon, array, {"op": "fill", "array": 1, "value": 1}) as raw:
        raw.socket.sendall(raw.encode({"op": "write", "array": 1, "values": [1] * 9999})[:5000])
        wait_until(lambda: watcher.call("status")["tasks"]["done"])
    module = {"op": "module", "source": SOURCE + "// abandoned", "kernels": ["nap"]}
    launch = {"op": "launch", "module": 1, "kernel": "nap", "grid": 1, "block": 1}
    with RawClient(daemon, module, {**launch, "args": [None, None, 0]}):
        wait_until(lambda: watcher.call("status")["clients"][-1]["name"] == "raw")
    with Client(daemon.socket) as client:
        tools = Toolbox(client)
        gate = tools.ints()
        tools.jam(500, gate)
        tools.nap(600_000, gate)
        client.call("status")
    wait_until_alone(watcher)


def test_a_client_that_does_not_read_costs_little_and_slows_nobody(start_daemon):
    daemon = start_daemon(max_unsent="1M")
    other = daemon.connect()
    before = resident_bytes(daemon)
    array = {"op": "array", "dtype": "uint8", "shape": [1 << 30]}
    with RawClient(daemon, array, {"op": "read", "array": 1}) as raw:
        raw.send_until_blocked({"op": "get"})
        assert other.read(other.zeros(1)).tolist() == [0]
        assert resident_bytes(daemon) - before < 300 << 20
        other.call("free", object=1)
    wait_until_alone(other)


def test_a_peer_that_shuts_down_with_output_pending_is_dropped(start_daemon):
    daemon = start_daemon()
    other = daemon.connect()
    array = {"op": "array", "dtype": "uint8", "shape": [64 << 20]}
    with RawClient(daemon, array, {"op": "read", "array": 1}) as raw:
        wait_until(lambda: other.call("status")["devices"][0]["memory_used"])
        wait_until(lambda: len(raw.socket.recv(1 << 20, socket.MSG_PEEK)) > 10_000)
        raw.socket.shutdown(socket.SHUT_RDWR)
        wait_until_alone(other)


def test_source_that_waits_for_the_compiler_counts_as_queued_bytes(start_daemon):
    client = start_daemon(max_queued_bytes="64K").connect()
    module = client.send("module", source=SOURCE + " " * 100_000, kernels=["nap"])
    client.zeros(1)
    assert module in client.answered


def test_a_strangers_message_is_small(tcp):
    with Client(tcp.url, greet=False) as client:
        client.socket.send(" " * (1 << 16) + "{}")
        assert client.reply(None)["error"]["code"] == "limit"
        with pytest.raises(ConnectionClosed):
            client.receive()


def test_a_flood_is_paced_and_nothing_is_lost(start_daemon):
    daemon = start_daemon(max_queued=50)
    tools = Toolbox(daemon.connect())
    array = tools.ints()
    tools.nap(700, array)
    for _ in range(2000):
        tools.nap(0, array, quiet=True)
    assert daemon.connect().call("status")["tasks"]["queued"] <= 50
    assert tools.client.read(array)[0] == 2001


def test_edges_count_as_queued_bytes(start_daemon):
    daemon = start_daemon(max_queued_bytes="2M")
    tools = Toolbox(daemon.connect())
    client, array = tools.client, tools.ints(400)
    tools.jam(700, array)
    launch = {"module": tools.module, "kernel": "nap", "grid": 1, "block": 1, "quiet": True}
    writes = [{"array": array, "offset": at, "count": 1, "value": at} for at in range(400)]
    requests = [client.request("fill", quiet=True, **fields) for fields in writes]
    requests += [client.request("launch", args=[ref(array), None, 0], **launch) for _ in writes]
    client.send_batch(requests)
    other = daemon.connect()
    wait_until(lambda: other.call("status")["tasks"]["queued"] > JAM_COUNT)
    assert other.call("status")["tasks"]["queued"] < JAM_COUNT + 500
    assert client.read(array).tolist() == list(range(400))


def test_readers_of_cut_ranges_count_as_queued_bytes(start_daemon):
    daemon = start_daemon(max_queued_bytes="2M")
    tools = Toolbox(daemon.connect())
    client, array = tools.client, tools.ints(400)
    tools.jam(700, array)
    launch = {"module": tools.module, "kernel": "nap", "grid": 1, "block": 1, "quiet": True}
    ranges = [ref(array)] * 400 + [ref(array, offset=at, count=1) for at in range(400)]
    client.send_batch([client.request("launch", args=[each, None, 0], **launch) for each in ranges])
    other = daemon.connect()
    wait_until(lambda: other.call("status")["tasks"]["queued"] > JAM_COUNT)
    assert other.call("status")["tasks"]["queued"] < JAM_COUNT + 500
    client.call("sync")


def test_a_slow_subscriber_loses_events_but_no_reply(start_daemon):
    daemon = start_daemon(max_unsent="1M")
    worker = daemon.connect()
    with Client(daemon.socket, options={"max_queue": 1}) as slow:
        slow.call("subscribe", topics=["task"], all=True)
        array = worker.zeros(1)
        for _ in range(20):
            worker.send_batch(
                [worker.request("fill", array=array, value=1, quiet=True) for _ in range(500)]
            )
            worker.call("sync")
        slow.call("status")
        while not slow.events_of("dropped"):
            slow.receive()
        lost = sum(event["count"] for event in slow.events_of("dropped"))
        assert len(slow.events_of("task")) + lost == 3 * 10_000


def test_sigterm_finishes_what_runs_and_cancels_the_rest(start_daemon):
    daemon = start_daemon()
    tools = Toolbox(daemon.connect())
    gate = tools.ints()
    running = tools.client.next_id
    tools.jam(500, gate)
    queued = tools.nap(0, gate)
    wait_until(lambda: tools.client.call("status")["tasks"]["queued"] == JAM_COUNT)
    daemon.process.send_signal(signal.SIGTERM)
    tools.client.wait(running)
    with pytest.raises(Refused, match=r"cancelled: the daemon is stopping"):
        tools.client.wait(queued)
    with pytest.raises(ConnectionClosed, match="1001"):
        while True:
            tools.client.receive()
    assert daemon.process.wait(30) == 0
    assert not daemon.socket.exists()


def test_sigterm_does_not_wait_for_ever(start_daemon):
    daemon = start_daemon(shutdown_timeout_ms=100)
    tools = Toolbox(daemon.connect())
    tools.nap(20_000)
    wait_until(lambda: tools.client.call("status")["tasks"]["running"])
    daemon.process.send_signal(signal.SIGTERM)
    assert daemon.process.wait(30) == 0
    assert "1 tasks unfinished" in daemon.log()


@pytest.mark.cpu
def test_no_thread_takes_a_signal_that_a_restart_would_lose(start_daemon):
    daemon = start_daemon()
    tools = Toolbox(daemon.connect(resumes=True))
    tools.client.wait(tools.crash(bad=False))
    for status in Path(f"/proc/{daemon.process.pid}/task").glob("*/status"):
        blocked = int(re.search(r"SigBlk:\s*(\w+)", status.read_text())[1], 16)
        assert all(blocked >> (number - 1) & 1 for number in (signal.SIGTERM, signal.SIGHUP))
    assert tools.client.reply(tools.crash())["error"]["code"] == "fault"
    daemon.process.send_signal(signal.SIGTERM)
    assert daemon.process.wait(30) == 0
