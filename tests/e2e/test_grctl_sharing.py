"""grctl's views of users, tasks, arrays and devices, and its ways to steer them."""

import json

import pytest
from websockets.exceptions import ConnectionClosed

from grctl_support import (
    AWKWARD_NAME,
    PLAIN_NAME,
    StandIn,
    grctl,
    grctl_json,
    rows_of,
    started,
    tables_of,
)
from toolbox import Toolbox

pytestmark = pytest.mark.cpu

MIB = 1 << 20


def test_limit_changes_lists_and_resets(start_daemon):
    daemon = start_daemon()
    client = daemon.connect(priority="high")
    client.call("pin", array=client.zeros(MIB, "uint8"))
    [usual] = rows_of(grctl(daemon, "limit").stdout)
    user = usual["USER"]
    assert (usual["QUOTA"], usual["MEMORY"], usual["PINNED"]) == ("none", "1.0 MiB", "1.0 MiB")

    text = grctl(daemon, "limit", user, "memory", "4G", "weight=3", "Priority", "LOW").stdout
    assert text == f"{user}: memory quota 4.0 GiB, weight 3, highest priority low\n"
    [row] = rows_of(grctl(daemon, "limit").stdout)
    assert (row["QUOTA"], row["WEIGHT"], row["PRIORITY"]) == ("4.0 GiB", "3", "low")
    assert rows_of(grctl(daemon, "clients").stdout)[0]["PRIORITY"] == "low"
    reply = grctl_json(daemon, "limit", user, "memory=none", like="limit")
    assert reply == {"user": user, "limits": {"memory": 0, "weight": 3, "priority": "low"}}

    grctl(daemon, "limit", user, "reset")
    [row] = rows_of(grctl(daemon, "limit").stdout)
    assert (row["WEIGHT"], row["PRIORITY"]) == (usual["WEIGHT"], usual["PRIORITY"])


def test_tasks_cancel_and_kick(daemon):
    # Behind a loan, tasks wait for as long as the test needs.
    client = daemon.connect(priority="high")
    number = client.hello["client"]
    array = client.zeros(4, exportable=True)
    client.call("borrow", array=array, access="inout")
    fills = [client.send("fill", array=array, value=1, tag=AWKWARD_NAME) for _ in range(3)]
    client.call("status")

    loan, first, second, _ = rows_of(grctl(daemon, "tasks", "--client", number).stdout)
    wanted = {"CLIENT": str(number), "STATE": "queued", "PRIORITY": "high", "DEVICE": "-"}
    wanted |= {"PARENTS": loan["TASK"], "TAG": PLAIN_NAME, "NAME": "fill"}
    assert wanted.items() <= first.items()
    text = grctl(daemon, "tasks", "-c", number, "-n", 2).stdout
    assert text.splitlines()[3].startswith("These are the oldest 2 of 4;")
    assert f"{second['TASK']}\tfill\n" in grctl(daemon, "--complete", "cancel", "").stdout

    assert grctl(daemon, "cancel", second["TASK"]).stdout == "Cancelled 1 task.\n"
    assert "is cancelled already" in grctl(daemon, "cancel", second["TASK"], status=1).stderr
    states = [task["STATE"] for task in rows_of(grctl(daemon, "tasks", "-c", number).stdout)]
    assert states == ["running", "queued", "cancelled", "queued"]
    assert "is not waiting" in grctl(daemon, "cancel", loan["TASK"], status=1).stderr
    assert grctl_json(daemon, "cancel", "--client", number) == {"cancelled": 2}
    client.call("release", loan=fills[0] - 1)
    assert [client.reply(fill)["error"]["code"] for fill in fills] == ["cancelled"] * 3
    assert grctl_json(daemon, "tasks", "-c", number)["tasks"] == []
    ended = rows_of(grctl(daemon, "tasks", "--all", "-c", number).stdout)
    assert [task["STATE"] for task in ended] == ["done", *["cancelled"] * 3]

    assert grctl(daemon, "kick", number).stdout == f"Disconnected client {number}.\n"
    with pytest.raises(ConnectionClosed):
        client.call("status")
    assert number not in [row["id"] for row in grctl_json(daemon, "clients")["clients"]]


def test_libgrd_tells_a_kicked_client_so(start_daemon):
    daemon = start_daemon()
    admin = daemon.connect()
    with started(daemon, "top", "--json", "-i", "10ms") as top:
        top.stdout.readline()
        admin.call("kick", client=admin.call("status")["clients"][-1]["id"])
        assert "an administrator has kicked this client" in top.communicate(timeout=30)[1]


def test_names_cannot_reorder_or_hide_text(daemon):
    name = "a\u202eb\U000e0041"
    daemon.connect(name=name)
    assert r"a\xe2\x80\xaeb\xf3\xa0\x81\x81" in grctl(daemon, "clients").stdout
    assert json.dumps(name) in grctl(daemon, "--json", "clients").stdout


def test_arrays_devices_and_stats_follow_the_data(start_daemon):
    daemon = start_daemon(devices="cpu,cpu", device_memory="8M", peer_copies="off", pinned_share=1)
    client = daemon.connect()
    tools = Toolbox(client)
    evicted, kept = client.zeros(5 * MIB, "uint8"), client.zeros((4, MIB), "uint8")
    client.call("fill", array=evicted, value=1, device=1)
    client.call("fill", array=kept, value=2, device=1)
    client.call("pin", array=kept)
    client.call("publish", array=kept, name=AWKWARD_NAME)
    for _ in range(3):
        client.wait(tools.nap(1, device=0))

    rows = rows_of(grctl(daemon, "arrays").stdout)
    keys = ("ID", "SHAPE", "SIZE", "FLAGS", "NAME", "VALID ON")
    assert [tuple(row[key] for key in keys) for row in rows] == [
        (str(evicted), str(5 * MIB), "5.0 MiB", "-", "-", "host"),
        (str(kept), f"4 x {MIB}", "4.0 MiB", "pinned", PLAIN_NAME, "1"),
    ]
    assert "These are the largest 1 of 2;" in grctl(daemon, "arrays", "-n", 1).stdout
    idle = daemon.connect().hello["client"]
    assert grctl_json(daemon, "arrays", "-c", idle, like="arrays") == {"arrays": [], "count": 0}

    devices, links = grctl(daemon, "devices").stdout.split("\n\n")
    assert "4.0 MiB of 8.0 MiB" in devices.splitlines()[2]
    assert links.endswith("\n* through the host\n")
    assert rows_of(links.split("\n*")[0])[0]["TO 1"].startswith("*")

    tables = tables_of(grctl(daemon, "stats").stdout)
    assert [(row["KERNEL"], row["LAUNCHES"]) for row in tables["DEVICE TIME"]] == [("nap", "3")]
    traffic = {(row["DEVICE"], row["TRAFFIC"]): row for row in tables["DEVICE"]}
    assert {"COUNT": "1", "SIZE": "5.0 MiB"}.items() <= traffic["1", "evictions"].items()
    assert ("0", "evictions") not in traffic


def test_figures_have_their_units(tmp_path):
    kernel = {"name": AWKWARD_NAME, "user": "a", "count": 4000, "time_us": 90 * 10**6}
    traffic = {"place": "host", "kind": "slabs", "count": 2, "bytes": 3 << 29, "time_us": 999}
    array = {"size": 1000, "devices": [1, 0, 1000, 500], "host": 999}
    links = [
        {"from": 0, "to": "host", "bandwidth": 12, "direct": True},
        {"from": "host", "to": 0, "bandwidth": 8.64, "direct": True},
    ]
    status = {"limits_reached": {"clients": 0, "names": 2}, "devices": [{"id": 0}], "links": links}
    with StandIn(
        tmp_path,
        status=lambda: [status],
        stats=lambda: [{"kernels": [{**kernel, "longest_us": 1_500_000}], "traffic": [traffic]}],
        arrays=lambda: [{"arrays": [array]}],
    ) as daemon:
        stats = tables_of(grctl(daemon, "stats").stdout)
        [listed] = rows_of(grctl(daemon, "arrays").stdout)
        matrix = grctl(daemon, "devices").stdout.split("\n\n")[1]
    assert {name: [list(row.values()) for row in rows] for name, rows in stats.items()} == {
        "DEVICE TIME": [["1.5 min", "4000", "22.5 ms", "1.5 s", "a", PLAIN_NAME]],
        "DEVICE": [["host", "slabs", "2", "1.5 GiB", "999 us"]],
        "LIMIT": [["names", "2 times"]],
    }
    assert listed["VALID ON"] == "0(1%),2,3(50%),host(99%)"
    assert matrix.splitlines() == [
        "GB/s FROM  TO 0  TO HOST",
        "        0     -     12.0",
        "     host   8.6        -",
    ]


def test_a_bandwidth_file_is_found_from_grctls_own_folder(start_daemon, tmp_path):
    daemon = start_daemon()
    (tmp_path / "links.csv").write_text("From,To,Bandwidth\n-1,0,12.5\n")
    text = grctl(daemon, "set", "bandwidth_matrix", "links.csv", cwd=tmp_path).stdout
    assert text == f"bandwidth_matrix = {tmp_path.resolve()}/links.csv\n"
    assert {link["bandwidth"] for link in grctl_json(daemon)["links"]} == {12.5}
