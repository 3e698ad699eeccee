"""libgrd over wss://."""

import shutil
import subprocess

import pytest

from programs import churn, run

PROGRAM = "libgrd_scenarios"

pytestmark = [
    pytest.mark.cpu,
    pytest.mark.skipif(not shutil.which("openssl"), reason="needs the openssl program"),
]


@pytest.fixture
def start_secure(start_daemon, tmp_path):
    """Starts a daemon whose certificate is its own authority, and has this name."""

    def start(name="IP:127.0.0.1"):
        files = {"tls_certificate": tmp_path / "certificate.pem", "tls_key": tmp_path / "key.pem"}
        command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1"
        names = ["-subj", "/CN=grd test", "-addext", f"subjectAltName={name}"]
        outputs = ["-out", files["tls_certificate"], "-keyout", files["tls_key"]]
        subprocess.run([*command.split(), *names, *outputs], check=True, capture_output=True)
        daemon = start_daemon(listen="127.0.0.1:0", **files).find_tcp()
        daemon.variables = {
            "GRD_ADDRESS": daemon.url,
            "GRD_TOKEN": daemon.token,
            "GRD_CA_FILE": str(files["tls_certificate"]),
        }
        return daemon

    return start


def refusal(daemon, **variables):
    return run("grctl", status=3, **{**daemon.variables, **variables}).stderr


def test_transfers_and_restarts(start_secure):
    daemon = start_secure()
    assert run(PROGRAM, "transfers", **daemon.variables).stderr == ""
    churn(daemon, **daemon.variables)


def test_the_authority_must_be_trusted(start_secure, tmp_path):
    daemon = start_secure()
    untrusted = refusal(daemon, GRD_CA_FILE="")
    assert "self-signed certificate" in untrusted and "GRD_CA_FILE" in untrusted
    assert "missing.pem: No such file" in refusal(daemon, GRD_CA_FILE=tmp_path / "missing.pem")
    assert "key.pem: no certificate" in refusal(daemon, GRD_CA_FILE=tmp_path / "key.pem")

    # OpenSSL's own variable moves the system's roots, which GRD_CA_FILE replaces.
    roots = {"GRD_CA_FILE": "", "SSL_CERT_FILE": daemon.variables["GRD_CA_FILE"]}
    assert f"pid {daemon.process.pid}," in run("grctl", **{**daemon.variables, **roots}).stdout


@pytest.mark.parametrize(
    ("name", "good_host", "bad_host"),
    [("IP:127.0.0.1", "127.0.0.1", "localhost"), ("DNS:localhost", "localhost", "127.0.0.1")],
)
def test_the_certificate_must_name_the_host(start_secure, name, good_host, bad_host):
    daemon = start_secure(name)
    good = {**daemon.variables, "GRD_ADDRESS": f"wss://{good_host}:{daemon.port}"}
    assert f"pid {daemon.process.pid}," in run("grctl", **good).stdout
    assert "mismatch" in refusal(daemon, GRD_ADDRESS=f"wss://{bad_host}:{daemon.port}")


def test_the_wrong_scheme_is_explained(start_secure, tcp):
    daemon = start_secure()
    assert "wss://" in refusal(daemon, GRD_ADDRESS=f"ws://127.0.0.1:{daemon.port}")
    assert "ws://" in refusal(daemon, GRD_ADDRESS=f"wss://127.0.0.1:{tcp.port}")
