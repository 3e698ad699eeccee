"""What survives a restart in place, whether a fault forced it or an upgrade asked for it."""

import json
import os
import shutil
import signal
import subprocess
import time

import numpy as np
import pytest
from websockets.exceptions import ConnectionClosed

from descriptors import map_ticket
from harness import BIN, Daemon, wait_until
from toolbox import JAM_COUNT, SOURCE, Toolbox
from wire import Client, Refused, ref

VARIABLES = """
__device__ int counter = 5;
__constant__ int steps[2] = {1, 100};
__device__ int *alias = &counter;
__global__ void step(int *out) { *out = *alias += steps[0] + steps[1]; printf("%d\\n", *out); }
"""


@pytest.fixture
def daemon(start_daemon):
    return start_daemon()


@pytest.fixture
def client(daemon):
    return daemon.connect(resumes=True)


def upgrade(daemon):
    with daemon.connect(resumes=True) as admin:
        admin.call("restart")


def fault(daemon):
    with daemon.connect(resumes=True) as vandal:
        restarts = vandal.call("status")["restarts"]
        vandal.reply(Toolbox(vandal).crash())
        wait_until(lambda: vandal.call("status")["restarts"] > restarts)


@pytest.fixture(params=[upgrade, fault])
def restart(request, daemon):
    return lambda: request.param(daemon)


def test_arrays_modules_and_names_survive(daemon, client, tools, restart):
    values = np.arange(1 << 20, dtype="int32")
    big, untouched, spoiled = client.upload(values), tools.ints(3), tools.ints(2)
    client.call("publish", array=big, name="big")
    client.call("signal", array=big)
    lent = client.zeros(2, "int32", exportable=True)
    client.call(
        "release", loan=client.create("borrow", array=lent, count=1, access="out"), spoil=True
    )
    broken = client.send("module", source="nonsense", kernels=["k"])
    client.reply(broken)
    module = client.module(VARIABLES, "step")
    client.call(
        "write",
        array=client.create("symbol", module=module, name="steps", dtype="int32"),
        values=[2],
    )
    client.run(module, "step", 1, 1, ref(spoiled))
    client.call("set", key="max_streams", value=7)

    def lasting():
        status = client.call("status")
        [own] = [each for each in status["clients"] if each["id"] == client.hello["client"]]
        return own, status["pid"], client.call("published")["arrays"]

    before = lasting()
    restart()
    restart()
    assert lasting() == before
    assert client.call("get", key="max_streams")["value"] == 7
    other = daemon.connect()
    assert np.array_equal(other.read(other.open("big")), values)
    assert client.read(untouched).tolist() == [0, 0, 0]
    assert "loan was cut short" in client.refusal("read", array=lent)
    assert client.read(lent, offset=1).tolist() == [0]
    assert "compile_failed" in client.refusal("symbol", module=broken, name="x", dtype="bool")
    client.run(module, "step", 1, 1, ref(spoiled))
    assert [event["text"] for event in client.events_of("output")] == ["107\n", "209\n"]
    tools.nap(0, untouched)
    assert client.read(untouched)[0] == 1


def test_queued_and_waiting_requests_survive(daemon, client, tools, restart):
    """A loan keeps them all from running until after the restart."""
    client.call("subscribe", topics=["progress"])
    gate, copy = client.zeros(4, "int32", exportable=True), tools.ints(4)
    client.call("fill", array=gate, value=1, tag="t")
    buffer = client.call("buffer", size=32)
    host = map_ticket(daemon, buffer["ticket"], "int32")
    host[4] = 50
    loan = client.create("borrow", array=gate, access="inout")
    module = client.module(VARIABLES, "step")
    tasks = [
        client.send("write", np.int32([10]).tobytes(), array=gate, offset=1, tag="t"),
        client.send("write", array=gate, offset=3, buffer=buffer["id"], buffer_offset=16),
        client.launch(module, "step", 1, 1, ref(gate, offset=2, count=1), tag="t"),
        client.send("copy", **{"from": ref(gate), "to": ref(copy)}, quiet=True),
        tools.launch("add", 4, ref(gate), ref(copy)),
        client.send("read", array=copy, buffer=buffer["id"]),
        client.send("fill", array=gate, count=1, value=8),
    ]
    client.call("free", object=module)
    doomed = client.send("read", array=gate)
    client.call("cancel", request=doomed)
    as_json = client.send("read", array=gate, **{"as": "json"})
    signal_, waiting = client.send("signal", array=gate), client.send("wait", array=gate)
    second_loan = client.send("borrow", array=gate, access="in")
    sync = client.send("sync")
    opening = client.send("open", name="later", wait=True)
    held = client.send("read", array=opening, **{"as": "json"})
    held_write = client.send("write", np.int32([-1]).tobytes(), array=copy)
    held_refusal = client.send("fill", array=copy, value=0.5)
    client.call("status")

    restart()
    client.call("release", loan=loan)
    other = daemon.connect()
    other.call("publish", array=other.upload(np.int32([3])), name="later")
    assert client.wait(as_json)["values"] == [8, 10, 106, 50]
    assert client.wait(signal_)["version"] == client.wait(waiting)["version"] == 1
    assert client.reply(sync)["error"]["request"] == doomed
    assert client.wait(held)["values"] == [3]
    assert client.reply(held_refusal)["error"]["code"] == "bad_request"
    for request in (*tasks[:3], *tasks[4:], second_loan, held_write):
        client.wait(request)
    assert host[:4].tolist() == [2, 20, 212, 100]
    assert client.read(copy).tolist() == [-1, 20, 212, 100]
    assert client.events_of("progress")[-1].items() >= {"done": 3, "total": 3}.items()
    assert tasks[3] not in client.answered


@pytest.mark.cpu
def test_a_borrowers_mapping_stays_good(daemon, client, restart):
    array = client.zeros(1, "int32", exportable=True)
    loan = client.call("borrow", array=array, access="inout")
    memory = map_ticket(daemon, loan["ticket"], "int32")
    restart()
    memory[0] = 6
    assert map_ticket(daemon, loan["ticket"], "int32")[0] == 6
    client.call("release", loan=loan["id"])
    assert client.read(array).tolist() == [6]
    assert client.call("borrow", array=array, access="in")["allocation"] == loan["allocation"]


def test_a_loan_that_is_released_at_the_last_moment_stays_so(client):
    """So many syncs hold the `release` up, until the fault's reply ends them."""
    tools = Toolbox(client)
    client.wait(tools.crash(bad=False))
    gate, out = client.zeros(1, "int32", exportable=True), tools.ints(2)
    loan = client.create("borrow", array=gate, access="inout")
    crash = {"module": tools.crashes, "kernel": "stray", "grid": 1, "block": 1}
    requests = [client.request("launch", args=[ref(out), True], **crash)]
    requests += [client.request("sync") for _ in range(1024)]
    requests.append(client.request("release", loan=loan))
    client.wait(client.send_batch(requests)[-1])
    reading = client.send("read", array=gate)
    wait_until(lambda: client.is_answered(reading), 5)


def test_a_module_that_compiles_is_compiled_again(daemon, client):
    admin = daemon.connect(resumes=True)
    module = client.send("module", source=f"{SOURCE}// {os.urandom(8).hex()}", kernels=["put"])
    array = client.send("array", dtype="int32", shape=[1])
    client.launch(module, "put", 1, 1, ref(array), 9)
    reading = client.send("read", array=array, **{"as": "json"})
    admin.call("restart")
    assert client.wait(reading)["values"] == [9]
    assert client.wait(module)["kernels"][0]["name"] == "put"


def test_a_read_goes_on_where_it_was(daemon, restart):
    client = daemon.connect(resumes=True, options={"max_queue": 1})
    values = np.arange(8 << 20, dtype="int32")
    reading = client.send("read", array=client.upload(values))
    client.receive()
    restart()
    assert client.payload(reading) == values.tobytes()
    assert client.resume_count == 1


def test_a_read_that_has_sent_spoiled_data_still_fails(daemon):
    client = daemon.connect(resumes=True, options={"max_queue": 1})
    tools, admin = Toolbox(client), daemon.connect(resumes=True)
    array = tools.ints(16 << 20)
    tools.nap(300, ref(array, count=1), timeout_ms=20)
    reading = client.send("read", array=array)
    wait_until(lambda: admin.call("status")["tasks"]["failed"])
    admin.call("restart")
    assert client.reply(reading)["error"]["code"] == "dependency_failed"


def test_an_upgrade_loses_no_task(daemon, client, tools):
    array = tools.ints()
    for _ in range(3):
        tools.jam(50, array)
        upgrade(daemon)
    client.call("sync")
    assert client.read(array).tolist() == [3 * JAM_COUNT]
    assert client.call("status")["tasks"]["failed"] == 0


def test_data_on_several_devices_survives(start_daemon):
    daemon = start_daemon(devices="cpu,cpu")
    client = daemon.connect(resumes=True)
    tools = Toolbox(client)
    array, module = tools.ints(2), client.module(VARIABLES, "step")
    for device in (0, 1, 0):
        tools.nap(0, ref(array, offset=device, count=1), device=device)
        client.run(module, "step", 1, 1, ref(tools.ints()), device=0)
        counter = client.create("symbol", module=module, name="counter", dtype="int32")
        client.wait(tools.nap(0, counter, device=1))
        fault(daemon)
    assert client.read(array).tolist() == [2, 1]
    assert client.read(counter).tolist() == [5 + 3 * 102]


def test_a_refused_quiet_request_still_stops_tasks(client, restart):
    array = client.zeros(1)
    client.reply(client.send("fill", array=99, value=0, quiet=True))
    restart()
    assert client.refusal("read", array=array).startswith("dependency_failed")
    assert client.refusal("sync").startswith("not_found")


def test_the_old_connection_closes_with_1012_and_the_client_is_kept_for_a_while(start_daemon):
    daemon = start_daemon(resume_grace_ms=300)
    client = daemon.connect()
    client.upload(np.int32([1]))
    upgrade(daemon)
    with pytest.raises(ConnectionClosed) as closed:
        client.receive()
    assert closed.value.rcvd.code == 1012
    client.close()
    watcher = daemon.connect()
    wait_until(lambda: watcher.call("status")["devices"][0]["memory_used"] == 0)
    with pytest.raises(Refused, match="not_found"):
        client.resume()


def test_only_the_secret_and_its_user_resume_and_only_after_a_restart(tcp):
    client = tcp.connect(resumes=True)
    with pytest.raises(Refused, match="no client to resume"):
        tcp.connect(resume=client.hello["resume"])
    upgrade(tcp)
    with pytest.raises(Refused, match="no client to resume"):
        tcp.connect(resume="0" * 32)
    with pytest.raises(Refused, match="no client to resume"):
        Client(tcp.url, token=tcp.token, resume=client.hello["resume"])
    client.call("status")
    assert client.hello["resume"] not in tcp.log()


def test_a_client_may_have_used_the_last_id(daemon):
    client = daemon.connect()
    client.next_id = 2**53 - 1
    client.call("status")
    client.socket.send(json.dumps({"op": "status", "quiet": True}))
    client.reply(None)
    upgrade(daemon)
    client.resume()


def test_the_daemon_says_what_it_has_accepted(client):
    array = client.zeros(1 << 16)
    writing = client.send("write", bytes(1 << 18), array=array, quiet=True)
    assert json.loads(client.socket.recv(30)) == {"event": "accepted", "id": writing}


@pytest.fixture
def installed(tmp_path, devices, cache_dir):
    """A daemon whose program and configuration a test may replace."""
    (tmp_path / "bin").mkdir()
    (tmp_path / "lib").symlink_to(BIN.parent / "lib")
    shutil.copy(BIN / "grd", tmp_path / "bin")
    (tmp_path / "grd.conf").write_text("max_streams = 5\ntimers = off\n")
    arguments = ("--config", tmp_path / "grd.conf")
    with Daemon(
        *arguments, program=tmp_path / "bin/grd", devices=devices, cache_dir=cache_dir
    ) as daemon:
        yield daemon


def replace(path, content):
    path.unlink()
    path.write_bytes(content)
    path.chmod(0o755)


def test_an_upgrade_takes_the_new_program_and_configuration(installed, tmp_path):
    client = installed.connect(resumes=True)
    client.call("set", key="timers", value=True)
    replace(tmp_path / "bin/grd", (BIN / "grd").read_bytes())
    (tmp_path / "grd.conf").write_text("max_streams = 6\ntimers = off\nmax_message = 1M\n")
    running = f"/proc/{installed.process.pid}/exe"
    assert os.readlink(running).endswith("(deleted)")
    installed.process.send_signal(signal.SIGHUP)
    wait_until(lambda: client.call("status")["restarts"])
    assert os.readlink(running) == str(tmp_path / "bin/grd")
    values = [
        client.call("get", key=key)["value"] for key in ("max_streams", "timers", "max_message")
    ]
    assert values == [6, True, 16 << 20]


def test_a_bad_upgrade_is_refused_and_a_fault_does_not_take_it(installed, tmp_path):
    client = installed.connect(resumes=True)
    (tmp_path / "grd.conf").write_text("max_streams = lots\n")
    assert 'max_streams cannot be "lots"' in client.refusal("restart")
    replace(tmp_path / "bin/grd", b"#!/bin/sh\necho too new >&2\nexit 1\n")
    assert client.refusal("restart").endswith("would not start: too new")
    (tmp_path / "bin/grd").unlink()
    assert "no such file" in client.refusal("restart")
    assert client.resume_count == 0
    fault(installed)
    assert client.call("get", key="max_streams")["value"] == 5


def test_a_program_says_which_state_it_reads():
    def check(version):
        command = [BIN / "grd", "--check-upgrade", str(version)]
        return subprocess.run(command, capture_output=True, text=True, timeout=30)

    assert check(1).returncode == 0
    assert check(99).returncode == 1 and "and not 99" in check(99).stderr


def test_an_upgrade_gives_up_on_a_long_task(start_daemon):
    client = start_daemon(restart_timeout_ms=50).connect()
    nap = Toolbox(client).nap(1500)
    assert client.refusal("restart").startswith("timeout: restart: tasks still run")
    client.wait(nap)
    assert client.read(client.zeros(1)).tolist() == [0]


def test_only_an_administrator_restarts_or_drains(tcp):
    with Client(tcp.url, token=tcp.token) as client:
        assert client.refusal("restart").startswith("forbidden")
        assert client.refusal("drain").startswith("forbidden")


def test_a_drain_waits_for_clients_to_leave_even_through_a_fault(daemon, client, tools):
    admin = daemon.connect(resumes=True)
    drain = admin.send("drain")
    assert admin.call("status")["draining"]
    client.reply(tools.crash())
    with pytest.raises(Refused, match="draining"):
        wait_until(lambda: client.call("status")["restarts"] and daemon.connect())
    client.wait(tools.nap(0))
    assert not admin.is_answered(drain)
    client.close()
    assert admin.wait(drain)["clients"] == 0
    assert daemon.process.wait(30) == 0


def test_a_drain_has_a_deadline(daemon, client):
    assert daemon.connect().call("drain", timeout_ms=50)["clients"] == 1
    assert daemon.process.wait(30) == 0


def test_a_daemon_stops_with_clients_that_have_not_resumed(daemon, client):
    client.upload(np.int32([1]))
    upgrade(daemon)
    daemon.process.terminate()
    assert daemon.process.wait(30) == 0
    assert not daemon.socket.exists()


@pytest.mark.cpu
def test_further_restarts_do_not_lengthen_a_dead_clients_grace(start_daemon):
    daemon = start_daemon(resume_grace_ms=1500)
    dead, admin = daemon.connect(), daemon.connect(resumes=True)
    dead.create("borrow", array=dead.zeros(1, exportable=True), access="inout")
    admin.call("restart")
    dead.close()

    def has_gone():
        time.sleep(0.2)
        admin.call("restart")
        return len(admin.call("status")["clients"]) == 1

    wait_until(has_gone, 15)


def test_a_departed_clients_read_does_not_keep_its_memory(start_daemon):
    daemon = start_daemon(orphan_timeout_ms=50, max_unsent="4M")
    admin, client = daemon.connect(resumes=True), daemon.connect(options={"max_queue": 1})
    tools = Toolbox(client)
    small, big = tools.ints(), tools.ints(16 << 20)
    tools.nap(30_000, small)
    client.send("fill", array=small, value=1)
    client.send("read", array=small)
    client.send("read", array=big)
    time.sleep(0.5)  # for the second read to fill the outbox
    client.close()
    wait_until(lambda: admin.call("status")["restarts"])
    wait_until(lambda: admin.call("status")["devices"][0]["memory_used"] == 0, 5)


def test_an_upgrade_outlasts_a_hung_kernel(start_daemon):
    daemon = start_daemon()
    admin, tools = daemon.connect(resumes=True), Toolbox(daemon.connect(resumes=True))
    tools.nap(20_000, timeout_ms=500)
    wait_until(lambda: admin.call("status")["tasks"]["running"])
    admin.call("restart")
    assert admin.call("status")["restarts"] == 2
