"""/metrics: its format, its figures, and who may see what."""

import http.client
import re
import socket

import pytest

from harness import ROOT, acting_as
from test_trust_tls import make_pair, trusting
from toolbox import Toolbox
from wire import Client

pytestmark = pytest.mark.cpu
ALICE, BOB = 61001, 61002
LABEL = r'\w+="(?:[^"\\\n]|\\["\\n])*"'
SAMPLE = re.compile(rf"((\w+)(?:\{{{LABEL}(?:,{LABEL})*\}})?) (\d+(?:\.\d+)?)")


def get(connection, **headers):
    try:
        connection.request("GET", "/metrics", headers=headers)
        response = connection.getresponse()
        return response, response.read().decode()
    finally:
        connection.close()


def samples_of(response, text):
    """Holds the text to the format, and returns each sample's value."""
    assert response.status == 200 and "version=0.0.4" in response.headers["Content-Type"]
    assert text.endswith("\n")
    samples, families = {}, []
    for line in text.splitlines():
        if line.startswith("# TYPE "):
            families.append(line.split()[2])
        elif not line.startswith("# HELP "):
            series, family, value = SAMPLE.fullmatch(line).groups()
            assert family == families[-1] and series not in samples
            samples[series] = float(value)
    assert len(set(families)) == len(families)
    return samples


def scrape(daemon):
    connection = http.client.HTTPConnection("localhost")
    connection.sock = socket.socket(socket.AF_UNIX)
    connection.sock.settimeout(60)
    connection.sock.connect(str(daemon.socket))
    return samples_of(*get(connection))


def users_in(samples):
    return {found[1] for series in samples if (found := re.search('user="(.*?)"', series))}


def test_restarts_are_counted_by_reason_and_the_manual_lists_every_metric(start_daemon):
    daemon = start_daemon(user_memory="1M")
    client = daemon.connect(resumes=True)
    client.call("write", array=client.zeros(2, "int32"), values=[1, 2])
    client.refusal("array", dtype="int8", shape=[2 << 20])
    client.reply(Toolbox(client).crash())
    client.call("restart")
    client.call("restart")
    samples = scrape(daemon)
    expected = {
        'grd_restarts_total{reason="fault"}': 1,
        'grd_restarts_total{reason="timeout"}': 0,
        'grd_restarts_total{reason="upgrade"}': 2,
        "grd_faults_total": 1,
        "grd_ready": 1,
        "grd_clients": 1,
        'grd_tasks_finished_total{state="done"}': 1,
        'grd_tasks_finished_total{state="failed"}': 1,
        'grd_limits_reached_total{limit="user_memory"}': 1,
        'grd_traffic_bytes_total{device="0",kind="writes"}': 8,
        'grd_device_up{device="0"}': 1,
    }
    assert {series: samples[series] for series in expected} == expected
    assert 0 < samples["grd_uptime_seconds"] <= client.call("status")["uptime_us"] / 1e6 + 1e-6
    listed = re.findall(r"^\| `(grd_\w+)`", (ROOT / "docs/metrics.md").read_text(), re.M)
    assert set(listed) == {series.partition("{")[0] for series in samples}


def test_only_an_administrator_sees_other_users(start_daemon):
    daemon = start_daemon(socket_mode="666")
    daemon.connect_as(ALICE).zeros(1024, "int8")
    daemon.connect_as(BOB)
    assert users_in(scrape(daemon)) == {str(ALICE), str(BOB)}
    with acting_as(ALICE):
        samples = scrape(daemon)
    assert users_in(samples) == {str(ALICE)} and samples["grd_clients"] == 2
    assert samples[f'grd_user_memory_bytes{{user="{ALICE}",uid="{ALICE}"}}'] == 1024


def test_tcp_needs_a_token_and_a_page_of_many_users_arrives_whole(start_daemon, tmp_path):
    pair = make_pair(tmp_path)
    daemon = start_daemon(listen="127.0.0.1:0", admin_token_file=tmp_path / "admin", **pair)
    daemon.find_tcp()
    admin = daemon.connect()
    uids = range(70000, 71100)
    admin.send_batch([admin.request("limit", user=str(uid), weight=2, quiet=True) for uid in uids])
    admin.call("sync")

    def over_tcp(**headers):
        connection = http.client.HTTPSConnection(
            "127.0.0.1", daemon.port, timeout=60, context=trusting(pair)
        )
        return get(connection, **headers)

    for wrong in ("", "Bearer ", "Bearer wrong", daemon.token, f"Basic {daemon.token}"):
        response, text = over_tcp(**({"Authorization": wrong} if wrong else {}))
        assert response.status == 401 and "grd_" not in text
        assert response.headers["WWW-Authenticate"].startswith("Bearer")
    with Client(daemon.url, options={"ssl": trusting(pair)}, token=daemon.token):
        plain = over_tcp(Authorization=f"bearer {daemon.token}")
        assert users_in(samples_of(*plain)) == {"token"}
    whole = over_tcp(Authorization=f"Bearer {(tmp_path / 'admin').read_text().strip()}")
    assert len(users_in(samples_of(*whole))) == len(users_in(scrape(daemon))) == 1024
