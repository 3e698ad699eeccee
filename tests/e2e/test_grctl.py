"""grctl, for people and for scripts."""

import re
import shutil
import subprocess
import xml.etree.ElementTree as ElementTree

import pytest

from grctl_support import (
    AWKWARD_NAME,
    PLAIN_NAME,
    StandIn,
    Terminal,
    grctl,
    grctl_json,
    has_controls,
    rows_of,
    tables_of,
)
from harness import BIN, ROOT, wait_until
from programs import run
from toolbox import Toolbox
from wire import ref

pytestmark = pytest.mark.cpu


def test_status_is_the_default_and_keeps_names_plain(daemon):
    client = daemon.connect(name=AWKWARD_NAME)
    text = grctl(daemon).stdout
    assert f"pid {daemon.process.pid}," in text
    assert client.hello["devices"][0]["name"] in text
    assert not has_controls(text)
    heading, *rows = text.split("\n\n")[-1].splitlines()
    assert {row[heading.index("NAME") :] for row in rows} >= {PLAIN_NAME, "grctl"}


def test_status_shows_a_fault_with_its_user(start_daemon):
    daemon = start_daemon()
    assert ", 0 restarts\n" in grctl(daemon).stdout and "FAULT" not in grctl(daemon).stdout
    client = daemon.connect(name=AWKWARD_NAME, resumes=True)
    client.reply(Toolbox(client).crash())
    wait_until(lambda: client.call("status")["restarts"])
    [fault] = client.call("status")["recent_faults"]

    text = grctl(daemon).stdout
    assert ", 1 restart (1 fault)\n" in text and not has_controls(text)
    [shown] = tables_of(text)["FAULT"]
    assert re.fullmatch(r"[\d.]+ \w+", shown.pop("AGO"))
    assert "stray" in shown.pop("CAUSE")
    assert shown == {
        **{"FAULT": "fault", "DEVICE": "0", "USER": fault["user"]},
        **{"CLIENT": str(client.hello["client"]), "NAME": PLAIN_NAME},
    }


@pytest.mark.parametrize("is_well", [True, False])
def test_status_warns_of_what_is_amiss(tmp_path, is_well):
    status = {"draining": not is_well, "compilers_confined": is_well}
    status["devices"] = [{"id": 3} if is_well else {"id": 3, "failure": AWKWARD_NAME}]
    with StandIn(tmp_path, status=lambda: [status]) as daemon:
        text = grctl(daemon).stdout
    assert (f"Device 3 has failed: {PLAIN_NAME}\n" in text) != is_well
    assert ("Draining:" in text) != is_well
    assert ("Warning: compilers are not confined" in text) != is_well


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


def test_steering_is_for_administrators(tcp, tmp_path):
    victim = tcp.connect().hello["client"]
    visitor = {"GRD_ADDRESS": tcp.url, "GRD_TOKEN": tcp.token, "cwd": tmp_path}
    for command in ("restart", "drain", "set timers on", "limit token weight 9", f"kick {victim}"):
        assert "root" in run("grctl", *command.split(), status=4, **visitor).stderr
    assert "administrator" in run("grctl", "trace", status=4, **visitor).stderr
    assert "administrator" in run("grctl", "get", "user_limits", status=4, **visitor).stderr
    settings = run("grctl", "get", **visitor).stdout
    assert "user_memory" in settings and "user_limits" not in settings
    assert not list(tmp_path.iterdir())
    assert [user["USER"] for user in rows_of(run("grctl", "limit", **visitor).stdout)] == ["token"]


@pytest.mark.parametrize("timeout", ["0", "0.05", "50ms", "0.001min"])
def test_drain_counts_the_clients_that_it_cuts_off(start_daemon, timeout):
    daemon = start_daemon(drain_timeout_ms=1000000)
    daemon.connect()
    assert grctl(daemon, "drain", timeout).stdout == "grd is stopping: 1 client was cut off.\n"
    assert daemon.process.wait(30) == 0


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
    status = grctl_json(daemon, like="status")
    assert AWKWARD_NAME in [client["name"] for client in status["clients"]]
    assert list(grctl_json(daemon, "clients")) == ["clients"]
    assert grctl_json(daemon, "get", "execution") == {"key": "execution", "value": "async"}
    assert run("grctl", "get", "execution", "--address", daemon.socket).stdout == "async\n"


@pytest.mark.parametrize("locale", ["C", "C.UTF-8"])
def test_columns_line_up_whatever_their_characters(tmp_path, locale):
    # Two columns each, none for the accent, and too many.
    users = {"模型": 4, "e\u0301": 1, "x" * 40: 32, "模" * 20: 31}
    clients = [{"id": 1, "user": user, "name": "end"} for user in users]
    with StandIn(tmp_path, status=lambda: [{"clients": clients}]) as daemon:
        heading, *rows = grctl(daemon, "clients", LC_ALL=locale).stdout.splitlines()
    cells = [row.split()[1] for row in rows]
    assert cells == ["模型", "e\u0301", "x" * 29 + "...", "模" * 14 + "..."]
    for row, cell, width in zip(rows, cells, users.values(), strict=True):
        assert row.index("end") - len(cell) + width == heading.index("NAME")


def test_get_and_set(start_daemon):
    daemon = start_daemon()
    assert grctl(daemon, "get", "execution").stdout == "async\n"
    assert grctl(daemon, "set", "execution", "sync").stdout == "execution = sync\n"
    assert daemon.connect().call("get", key="execution")["value"] == "sync"
    assert grctl(daemon, "set", "timers=on").stdout == "timers = on\n"
    assert grctl(daemon, "set", "max_streams", "3").stdout == "max_streams = 3\n"
    assert grctl(daemon, "set", "user_memory", "4G").stdout == "user_memory = 4.0 GiB\n"
    assert grctl(daemon, "get", "user_memory").stdout == f"{4 << 30}\n"

    keys = [setting["key"] for setting in daemon.connect().call("get")["settings"]]
    rows = {row["SETTING"]: row for row in rows_of(grctl(daemon, "get").stdout)}
    assert list(rows) == keys
    assert (rows["execution"]["VALUE"], rows["execution"]["LIVE"]) == ("sync", "yes")
    assert rows["execution"]["MEANING"].endswith("Takes async or sync.")
    assert rows["user_memory"]["VALUE"] == "4.0 GiB"


def test_a_mistyped_setting_gets_the_near_ones(daemon):
    for arguments in (("get", "placment"), ("set", "placment=x")):
        assert grctl(daemon, *arguments, status=5).stderr == (
            'grctl: there is no setting "placment"; the nearest is placement, and "grctl get" or '
            '"grd --settings" lists them all\n'
        )
    complaint = grctl(daemon, "get", "memory", status=5).stderr
    assert all(f"{kind}_memory, " in complaint for kind in ("user", "host", "device"))
    assert complaint.endswith("lists them all\n")


@pytest.mark.parametrize("columns", [80, 120])
def test_a_terminal_gets_the_meanings_wrapped_beside_or_below(daemon, columns):
    command = [BIN / "grctl", "get"]
    with Terminal(*command, environment=daemon.environment(), columns=columns) as terminal:
        lines = terminal.expect("log.api ").splitlines()
    indents = {len(line) - len(line.lstrip()) for line in lines}
    assert indents == {0, 4 if columns == 80 else lines[0].index("MEANING")}
    assert max(map(len, lines)) <= columns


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
    first, second = rows_of(text)
    owner = {"CLIENT": str(client.hello["client"]), "USER": first["USER"]}
    assert first == {
        **{"DTYPE": "float32", "SHAPE": "512 x 1024", "ORDER": "F", "SIZE": "2.0 MiB"},
        **{"VERSION": "1", "FLAGS": "writable,keep,exportable", "NAME": PLAIN_NAME, **owner},
    }
    assert second == {
        **{"DTYPE": "int8", "SHAPE": "scalar", "ORDER": "C", "SIZE": "1 B"},
        **{"VERSION": "0", "FLAGS": "-", "NAME": "-scalar", **owner},
    }

    assert grctl(daemon, "unpublish", "--", "-scalar").stdout == ""
    listing = grctl_json(daemon, "published", like="published")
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
    assert grctl(daemon, "dag", "-n", 1).stdout.count("fillcolor") == 1
    assert "->" not in grctl(daemon, "dag", "-n", 1).stdout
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
        (["set", "execution", "maybe"], 1, "async or sync"),
        (["set", "devices", "cpu"], 1, "when the daemon starts"),
        (["trace", "-o", "/dev/null/x"], 1, "cannot write /dev/null/x: Not a directory"),
        (["trace", "1ms", "-o", "/dev/full"], 1, "cannot write /dev/full: No space left"),
        (["stats\x1b"], 2, '"stats\\x1b"; choose from status, top, devices'),
        (["set", "execution"], 2, "it takes async or sync\nUsage: grctl set KEY VALUE"),
        (["dag", "-n", "many"], 2, '--count cannot be "many"'),
        (["tasks", "-n", "1025"], 2, "at most 1024"),
        (["top", "-n", "0"], 2, "above 0"),
        (["top", "-i", "0"], 2, "from 10ms"),
        (["top", "--interval"], 2, "--interval needs a value"),
        (["status", "--count", "1"], 2, "status does not take --count"),
        (["unpublish"], 2, "Usage: grctl unpublish NAME"),
        (["restart", "now"], 2, 'restart did not expect "now"'),
        (["cancel"], 2, "either TASK or --client"),
        (["cancel", "1", "--client", "1"], 2, "either TASK or --client"),
        (["kick", "1x"], 2, "whole number"),
        (["kick", "9" * 30], 2, "as large as"),
        (["limit", "token", "wait", "2"], 2, "choose from memory, weight, priority, reset"),
        (["limit", "token", "priority=top"], 2, "it takes low, normal or high"),
        (["limit", "token", "memory", "4X"], 2, "a size from 0 B to 1.0 PiB, or none"),
        *[(["limit", "token", "weight", weight], 2, "1 to 10000") for weight in ("0", "20000")],
        (["limit", "token", "memory"], 2, "a size such as 4G"),
        (["limit", "token", "weight=1", "weight=2"], 2, "given twice"),
        (["limit", "token", "reset=no"], 2, "reset takes no value"),
        *[(["drain", time], 2, "such as 500ms") for time in ("", "5x", "1e3", "0x5", "9999h")],
        (["--loud"], 2, "choose from --address, --json"),
        (["--json=no"], 2, "--json takes no value"),
        (["--address", "/dev/null/grd"], 3, "cannot reach grd at /dev/null/grd"),
        (["top", "--address", "/dev/null/grd"], 3, "cannot reach grd"),
        (["unpublish", "no such name"], 5, "no such name"),
        *[([view, "-c", "999999"], 5, "no client 999999") for view in ("tasks", "arrays", "dag")],
        (["tasks", "-c", "0"], 5, "no client 0"),
        (["kick", "999999"], 5, "999999"),
        (["cancel", "--client", "999999"], 5, "999999"),
        (["limit", "no such user"], 5, "no such user"),
    ],
)
def test_failures_have_their_own_status(daemon, arguments, status, message):
    result = grctl(daemon, *arguments, status=status)
    assert message in result.stderr
    assert result.stdout == ""


def test_the_help_needs_no_daemon_and_matches_the_manual():
    text = run("grctl", "--help").stdout
    assert max(map(len, text.splitlines())) <= 80
    manual = (ROOT / "docs/grctl.md").read_text()
    commands = re.findall(r"^  (\w+)", text, re.M)
    assert commands == re.findall(r"^\| \[?`([a-z]+)", manual.split("\n## ")[0], re.M)
    assert [option for option in re.findall(r"--\w+", text) if f"`{option}" not in manual] == []
    usage = "Usage: grctl top [--count COUNT] [--interval TIME]\n"
    assert run("grctl", "top", "--help").stdout.startswith(usage)
    assert run("grctl", "help", "top").stdout.startswith(usage)
