"""grctl, for people and for scripts."""

import json
import re
import shutil
import subprocess
import threading
import xml.etree.ElementTree as ElementTree

import pytest
from websockets.sync.server import unix_serve

import schema
from harness import BIN, wait_until
from programs import run
from toolbox import Toolbox
from wire import ref

AWKWARD_NAME = 'a"b\\N&lt;\x1b[2J\nc\x9b'
PLAIN_NAME = 'a"b\\N&lt;\\x1b[2J\\x0ac\\xc2\\x9b'


def grctl(daemon, *arguments, status=0):
    return run("grctl", *arguments, daemon=daemon, status=status)


def has_controls(text):
    return re.search(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", text)


def test_status_is_the_default_and_keeps_names_plain(daemon):
    client = daemon.connect(name=AWKWARD_NAME)
    text = grctl(daemon).stdout
    assert f"pid {daemon.process.pid}," in text
    assert client.hello["devices"][0]["name"] in text
    assert not has_controls(text)
    heading, *rows = text.split("\n\n")[-1].splitlines()
    assert {row[heading.index("NAME") :] for row in rows} >= {PLAIN_NAME, "grctl"}


@pytest.mark.cpu
def test_status_shows_a_fault_with_its_user(start_daemon):
    daemon = start_daemon()
    assert ", 0 restarts\n" in grctl(daemon).stdout and "FAULT" not in grctl(daemon).stdout
    client = daemon.connect(name=AWKWARD_NAME, resumes=True)
    client.reply(Toolbox(client).crash())
    wait_until(lambda: client.call("status")["restarts"])
    [fault] = client.call("status")["recent_faults"]

    text = grctl(daemon).stdout
    assert ", 1 restart\n" in text and not has_controls(text)
    heading, row = (re.split(r"  +", line) for line in text.split("\n\n")[-2].splitlines())
    shown = dict(zip(heading, row, strict=True))
    assert re.fullmatch(r"[\d.]+ \w+", shown.pop("AGO"))
    assert "stray" in shown.pop("CAUSE")
    assert shown == {
        **{"FAULT": "fault", "DEVICE": "0", "USER": fault["user"]},
        **{"CLIENT": str(client.hello["client"]), "NAME": PLAIN_NAME},
    }


@pytest.mark.parametrize("is_well", [True, False])
def test_status_warns_of_draining_and_of_unconfined_compilers(tmp_path, is_well):
    def answer(connection):
        connection.recv()
        connection.send(json.dumps({"id": 0, "ok": True}))
        connection.recv()
        status = {"draining": not is_well, "compilers_confined": is_well}
        connection.send(json.dumps({"id": 1, "ok": True, **status}))

    with unix_serve(answer, str(tmp_path / "socket")) as server:
        threading.Thread(target=server.serve_forever).start()
        text = run("grctl", GRD_ADDRESS=tmp_path / "socket").stdout
    assert ("Draining:" in text) != is_well
    assert ("Warning: compilers are not confined" in text) != is_well


@pytest.mark.cpu
def test_restart_returns_once_it_is_done_or_says_why_not(start_daemon, tmp_path):
    configuration = tmp_path / "grd.conf"
    configuration.write_text("")
    daemon = start_daemon("--config", configuration)
    version = daemon.connect().call("status")["version"]
    configuration.write_text("max_streams = 3\n")
    assert grctl(daemon, "restart").stdout == f"Restarted: grd {version} is serving.\n"
    assert grctl(daemon, "get", "max_streams").stdout == "3\n"

    configuration.write_text("no_such_setting = 1\n")
    assert "no_such_setting" in grctl(daemon, "restart", status=1).stderr
    assert daemon.connect().call("status")["restarts"] == 1


@pytest.mark.cpu
def test_restart_and_drain_are_for_administrators(tcp):
    for command in ("restart", "drain"):
        assert (
            "root"
            in run("grctl", command, status=4, GRD_ADDRESS=tcp.url, GRD_TOKEN=tcp.token).stderr
        )


@pytest.mark.cpu
@pytest.mark.parametrize("timeout", ["0", "0.05", "50ms", "0.001min"])
def test_drain_counts_the_clients_that_it_cuts_off(start_daemon, timeout):
    daemon = start_daemon(drain_timeout_ms=1000000)
    daemon.connect()
    assert grctl(daemon, "drain", timeout).stdout == "grd is stopping: 1 client was cut off.\n"
    assert daemon.process.wait(30) == 0


@pytest.mark.cpu
def test_drain_waits_for_a_client_to_leave(tcp):
    client = tcp.connect()
    command = [BIN / "grctl", "drain"]
    with subprocess.Popen(command, env=tcp.environment(), stdout=subprocess.PIPE) as drain:
        wait_until(lambda: client.call("status")["draining"])
        assert "Draining:" in grctl(tcp, "status").stdout
        assert "draining" in run("saxpy", status=1, GRD_ADDRESS=tcp.url, GRD_TOKEN=tcp.token).stderr
        client.close()
        assert drain.stdout.read() == b"grd is stopping: 0 clients were cut off.\n"
    assert drain.returncode == 0
    assert tcp.process.wait(30) == 0


def test_json_is_the_daemons_reply(daemon):
    daemon.connect(name=AWKWARD_NAME)
    text = run("grctl", "status", "--json", "--address", daemon.socket).stdout
    assert not has_controls(text)
    status = json.loads(text)
    schema.check(status, "status")
    assert AWKWARD_NAME in [client["name"] for client in status["clients"]]


def test_get_and_set(start_daemon):
    daemon = start_daemon()
    assert grctl(daemon, "get", "execution").stdout == "async\n"
    assert grctl(daemon, "set", "execution", "sync").stdout == "execution = sync\n"
    assert daemon.connect().call("get", key="execution")["value"] == "sync"
    assert grctl(daemon, "set", "timers=on").stdout == "timers = on\n"
    assert grctl(daemon, "set", "max_streams", "3").stdout == "max_streams = 3\n"

    keys = [setting["key"] for setting in daemon.connect().call("get")["settings"]]
    rows = grctl(daemon, "get").stdout.splitlines()[1:]
    assert [row.split()[0] for row in rows] == keys
    assert rows[keys.index("execution")].split()[1:3] == ["sync", "yes"]


def test_published_lists_names_plainly_and_unpublish_withdraws_one(start_daemon):
    daemon = start_daemon()
    assert len(grctl(daemon, "published").stdout.splitlines()) == 1
    client = daemon.connect()
    matrix = client.zeros((512, 1024), order="F", exportable=True)
    client.call("publish", array=matrix, name=AWKWARD_NAME, writable=True, keep=True)
    client.call("signal", array=matrix)
    client.call("publish", array=client.zeros((), "int8"), name="-scalar")

    text = grctl(daemon, "published").stdout
    assert not has_controls(text)
    heading, first, second = (re.split(r"  +", row.strip()) for row in text.splitlines())
    owner = {"CLIENT": str(client.hello["client"]), "USER": first[heading.index("USER")]}
    assert dict(zip(heading, first, strict=True)) == {
        **{"DTYPE": "float32", "SHAPE": "512 x 1024", "ORDER": "F", "SIZE": "2.0 MiB"},
        **{"VERSION": "1", "FLAGS": "writable,keep,exportable", "NAME": PLAIN_NAME, **owner},
    }
    assert dict(zip(heading, second, strict=True)) == {
        **{"DTYPE": "int8", "SHAPE": "scalar", "ORDER": "C", "SIZE": "1 B"},
        **{"VERSION": "0", "FLAGS": "-", "NAME": "-scalar", **owner},
    }

    assert grctl(daemon, "unpublish", "--", "-scalar").stdout == ""
    listing = json.loads(grctl(daemon, "--json", "published").stdout)
    schema.check(listing, "published")
    assert [array["name"] for array in listing["arrays"]] == [AWKWARD_NAME]


@pytest.fixture
def drawing(start_daemon):
    """The DOT of two fills and a copy that follows both, with the daemon's list of them."""
    daemon = start_daemon()
    client = daemon.connect()
    a, b = client.zeros(4), client.zeros(4)
    requests = [
        client.request("fill", array=a, value=1, tag=AWKWARD_NAME),
        client.request("fill", array=b, value=2),
        client.request("copy", **{"from": ref(a), "to": ref(b)}),
    ]
    client.wait(client.send_batch(requests)[-1])
    assert grctl(daemon, "dag", 1).stdout.count("fillcolor") == 1
    assert "->" not in grctl(daemon, "dag", 1).stdout
    return grctl(daemon, "dag").stdout, client.call("dag")["tasks"]


def test_dag_groups_tasks_and_joins_them(drawing):
    dot, tasks = drawing
    assert not has_controls(dot)
    edges = {(parent, task["task"]) for task in tasks for parent in task["parents"]}
    assert len(edges) == 2
    assert {(int(a), int(b)) for a, b in re.findall(r"t(\d+) -> t(\d+)", dot)} == edges
    for task in tasks:
        cluster = f"cluster_device{task['device']}_stream{task['stream']}"
        assert re.search(rf"subgraph {cluster} {{[^}}]* t{task['task']} \[", dot)


@pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz")
def test_graphviz_shows_a_tag_as_it_is(drawing):
    picture = subprocess.check_output(["dot", "-Tsvg"], input=drawing[0], text=True)
    assert PLAIN_NAME in ElementTree.fromstring(picture).itertext()


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["get", "nonsense"], 1, "nonsense"),
        (["set", "execution", "maybe"], 1, "async"),
        (["stats!"], 2, "choose from status, get, set, dag"),
        (["set", "execution"], 2, "Usage: grctl set KEY VALUE"),
        (["dag", "many"], 2, "Usage: grctl dag [COUNT]"),
        (["unpublish"], 2, "Usage: grctl unpublish NAME"),
        (["unpublish", "no such name"], 1, "no such name"),
        (["restart", "now"], 2, "Usage: grctl restart"),
        *[(["drain", time], 2, "[TIMEOUT]") for time in ("", "soon", "5x", "1e3", "0x5", "9999h")],
        (["--loud"], 2, "--help"),
        (["--address", "/dev/null/grd"], 3, "cannot reach grd at /dev/null/grd"),
    ],
)
def test_failures_have_their_own_status(daemon, arguments, status, message):
    result = grctl(daemon, *arguments, status=status)
    assert message in result.stderr
    assert result.stdout == ""


def test_help_needs_no_daemon():
    assert re.findall(r"^  (\w+)", run("grctl", "--help").stdout, re.M) == [
        "status",
        "get",
        "set",
        "dag",
        "published",
        "unpublish",
        "restart",
        "drain",
    ]
