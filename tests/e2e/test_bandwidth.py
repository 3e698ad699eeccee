"""Where the links' rates come from: a measurement, the cache, or the file `bandwidth_matrix`."""

import subprocess

import pytest

from harness import BIN, wait_until
from toolbox import Toolbox

pytestmark = pytest.mark.cpu

MEASURED = "measured the links"


def rates(client):
    links = client.call("status")["links"]
    return {(link["from"], link["to"]): link["bandwidth"] for link in links}


def test_links_are_measured_once_for_each_set_of_devices(start_daemon, tmp_path):
    def start(devices, **settings):
        daemon = start_daemon(devices=devices, cache_dir=tmp_path, **settings)
        return rates(daemon.connect()), MEASURED in daemon.log()

    assert not start("cpu")[1]
    measured, has_measured = start("cpu,cpu")
    assert has_measured and len(measured) == 6 and len(set(measured.values())) > 1
    assert start("cpu,cpu") == (pytest.approx(measured, rel=0.001), False)

    [cached] = tmp_path.glob("bandwidth-*.csv")
    cached.write_text("damaged")
    assert start("cpu,cpu")[1] and cached.read_text().startswith("From,To,Bandwidth\n")
    assert start("cpu,cpu,cpu")[1] and len(list(tmp_path.glob("bandwidth-*.csv"))) == 2


def test_a_restart_never_measures(start_daemon):
    daemon = start_daemon(devices="cpu,cpu", cache_size=0)
    client = daemon.connect(resumes=True)
    client.call("restart")
    assert len(rates(client)) == 6 and daemon.log().count(MEASURED) == 1


def test_the_file_can_change_while_it_runs(start_daemon, tmp_path):
    first, second = tmp_path / "first.csv", tmp_path / "second.csv"
    first.write_text("From;To;Bandwidth\r\n-1;0;12\r\n0;1;8,5\r\n", encoding="utf-16")
    daemon = start_daemon(devices="cpu,cpu", cache_dir=tmp_path, bandwidth_matrix=first)
    client = daemon.connect(resumes=True)
    from_first = rates(client)
    client.call("set", key="bandwidth_matrix", value="")
    measured = rates(client)
    given = {("host", 0): 12, (0, "host"): 12, (0, 1): 8.5, (1, 0): 8.5}
    assert from_first == measured | given != measured

    second.write_text("From,To,Bandwidth\n1,0,48\n")
    client.call("set", key="bandwidth_matrix", value=str(second))
    from_second = measured | {(0, 1): 48, (1, 0): 48}
    first.write_text("From,To,Bandwidth\n0,1,5\n0,7,5\n")
    refusal = client.refusal("set", key="bandwidth_matrix", value=str(first))
    assert f'{first}: line 3: To is "7"' in refusal
    assert rates(client) == from_second
    client.call("restart")
    assert rates(client) == pytest.approx(from_second, rel=0.001)

    second.unlink()
    client.reply(Toolbox(client).crash())
    wait_until(lambda: client.call("status")["restarts"] == 2)
    assert rates(client) == pytest.approx(measured, rel=0.001)
    assert f"{second}: No such file" in daemon.log()


def test_a_bad_file_stops_a_fresh_start(tmp_path):
    matrix = tmp_path / "links.csv"
    matrix.write_text("From,To,Bandwidth\n-1,0,fast\n")
    command = [BIN / "grd", "--socket", tmp_path / "grd.sock", "--devices", "cpu"]
    command += ["--set", f"bandwidth_matrix={matrix}", "--set", f"cache_dir={tmp_path}"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert result.returncode == 1
    assert f'bandwidth_matrix: {matrix}: line 2: Bandwidth is "fast"' in result.stderr
