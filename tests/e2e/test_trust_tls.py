"""TLS on the TCP listener, and the files that hold the daemon's secrets."""

import http.client
import shutil
import signal
import socket
import ssl
import subprocess

import numpy as np
import pytest
from websockets.exceptions import ConnectionClosed, InvalidMessage, InvalidStatus

from harness import BIN, wait_until
from toolbox import Toolbox
from wire import Client, Refused

pytestmark = pytest.mark.cpu


def openssl(*arguments):
    subprocess.run(["openssl", *map(str, arguments)], check=True, capture_output=True)


def make_pair(folder, name="grd", signer=None):
    """Returns the settings for a new certificate for 127.0.0.1."""
    certificate, key = folder / f"{name}.crt", folder / f"{name}.key"
    signing = ["-CA", signer["tls_certificate"], "-CAkey", signer["tls_key"]] if signer else []
    openssl(
        *["req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"],
        *["-subj", f"/CN={name}", "-addext", "subjectAltName=IP:127.0.0.1,DNS:localhost"],
        *["-addext", "keyUsage=digitalSignature,keyCertSign"],
        *["-out", certificate, "-keyout", key, *signing],
    )
    return {"tls_certificate": certificate, "tls_key": key}


def trusting(pair):
    return ssl.create_default_context(cafile=pair["tls_certificate"])


@pytest.fixture
def pair(tmp_path):
    return make_pair(tmp_path)


@pytest.fixture
def secure(start_daemon, pair):
    daemon = start_daemon(listen="127.0.0.1:0", **pair).find_tcp()
    daemon.context = trusting(pair)
    return daemon


def dial(daemon, context=None, resumes=False, **options):
    options["ssl"] = context or daemon.context
    daemon.clients.append(Client(daemon.url, options=options, resumes=resumes, token=daemon.token))
    return daemon.clients[-1]


def test_only_tls_is_spoken_and_the_socket_stays_plain(secure):
    assert secure.url.startswith("wss://")
    with pytest.raises((InvalidMessage, ConnectionClosed, ConnectionResetError)):
        Client(secure.url.replace("wss", "ws"), token=secure.token)
    values = np.arange(10 << 20, dtype="int32")
    for client in (dial(secure), dial(secure, server_hostname="localhost"), secure.connect()):
        assert np.array_equal(client.read(client.upload(values)), values)


@pytest.mark.filterwarnings("ignore:ssl.TLSVersion")
def test_versions_start_at_1_2(secure):
    def shake_hands(version):
        secure.context.set_ciphers("ALL:@SECLEVEL=0")
        secure.context.set_alpn_protocols(["h2", "http/1.1"])
        secure.context.minimum_version = secure.context.maximum_version = version
        with (
            socket.create_connection(("127.0.0.1", secure.port), 30) as plain,
            secure.context.wrap_socket(plain, server_hostname="localhost") as wrapped,
        ):
            return wrapped.version(), wrapped.selected_alpn_protocol()

    with pytest.raises(ssl.SSLError, match="ALERT_PROTOCOL_VERSION"):
        shake_hands(ssl.TLSVersion.TLSv1_1)
    assert shake_hands(ssl.TLSVersion.TLSv1_2) == ("TLSv1.2", "http/1.1")
    assert shake_hands(ssl.TLSVersion.TLSv1_3) == ("TLSv1.3", "http/1.1")


def test_any_host_is_served_but_not_any_origin(secure):
    connection = http.client.HTTPSConnection("127.0.0.1", secure.port, context=secure.context)
    connection.request("GET", "/healthz", headers={"Host": "gpu.example"})
    assert connection.getresponse().status == 200
    connection.close()
    dial(secure, origin=f"https://127.0.0.1:{secure.port}")
    for origin in (f"http://127.0.0.1:{secure.port}", "https://site.example"):
        with pytest.raises(InvalidStatus, match="403"):
            dial(secure, origin=origin)


def test_a_chain_is_sent_and_any_address_will_do(start_daemon, tmp_path):
    root = make_pair(tmp_path, "root")
    middle = make_pair(tmp_path, "middle", root)
    leaf = make_pair(tmp_path, "leaf", middle)
    both = leaf["tls_certificate"].read_text() + middle["tls_certificate"].read_text()
    leaf["tls_certificate"].write_text(both)
    daemon = start_daemon(listen="0.0.0.0:0", **leaf).find_tcp()
    daemon.url = daemon.url.replace("0.0.0.0", "127.0.0.1")
    assert dial(daemon, trusting(root)).call("status")["pid"] == daemon.process.pid


def test_a_bad_file_is_named_at_the_start(tmp_path, pair):
    certificate, key = pair.values()
    other = make_pair(tmp_path, "other")
    locked, token, empty = tmp_path / "locked", tmp_path / "token", tmp_path / "empty"
    openssl("ec", "-in", key, "-aes128", "-passout", "pass:word", "-out", locked)
    token.write_text("word")
    empty.touch()
    for changes, words in [
        ({"tls_key": ""}, "give both"),
        ({"tls_certificate": ""}, "give both"),
        ({"tls_key": tmp_path / "gone"}, f"tls_key {tmp_path}/gone: No such file"),
        ({"tls_certificate": tmp_path}, "no small, regular file"),
        ({"tls_certificate": key}, "the certificate is not in PEM form"),
        ({"tls_key": certificate}, "the key is not in PEM form"),
        ({"tls_key": locked}, "has a passphrase"),
        ({"tls_key": other["tls_key"]}, "does not match"),
        ({"admin_token_file": empty}, f"admin_token_file {empty} must hold one word"),
        ({"admin_token_file": token, "token_file": token}, "another token"),
    ]:
        settings = {"socket": tmp_path / "s", "listen": "127.0.0.1:0", **pair, **changes}
        command = [BIN / "grd", *(f"--set={key}={value}" for key, value in settings.items())]
        result = subprocess.run(command, capture_output=True, text=True, timeout=60)
        assert result.returncode == 1
        assert words in result.stderr


def test_a_fault_needs_no_file_and_clients_resume(secure, pair):
    client = dial(secure, resumes=True)
    values = np.arange(8 << 20, dtype="int32")
    array = client.upload(values)
    pair["tls_certificate"].unlink()
    pair["tls_key"].write_text("spoiled")
    (secure.folder / "grd.sock.token").unlink()
    culprit = Toolbox(secure.connect(resumes=True))
    culprit.client.wait(culprit.crash(bad=False))
    reading = client.send("read", array=array)
    assert culprit.client.reply(culprit.crash())["error"]["code"] == "fault"
    assert client.payload(reading) == values.tobytes()
    assert client.call("status")["restarts"] == client.resume_count == 1
    assert dial(secure).call("status")["pid"] == secure.process.pid


def test_an_upgrade_checks_the_files_and_then_takes_them(start_daemon, tmp_path, pair):
    config = tmp_path / "grd.conf"
    lines = "".join(f"{key} = {value}\n" for key, value in pair.items())
    config.write_text(lines)
    daemon = start_daemon("--config", config, listen="127.0.0.1:0").find_tcp()
    admin, token = daemon.connect(resumes=True), daemon.folder / "grd.sock.token"
    pair["tls_key"].unlink()
    assert "No such file" in admin.refusal("restart")
    make_pair(tmp_path)
    token.write_text("two words")
    assert "one word" in admin.refusal("restart")
    token.write_text("renewed")
    config.write_text("")
    assert "only a fresh start" in admin.refusal("restart")
    config.write_text(lines)
    daemon.process.send_signal(signal.SIGHUP)
    wait_until(lambda: admin.call("status")["restarts"])
    with pytest.raises(Refused, match="unauthorized"):
        dial(daemon, trusting(pair))
    daemon.token = "renewed"
    dial(daemon, trusting(pair))


def test_an_inherited_socket_beyond_loopback_needs_tls_too(tmp_path):
    with socket.create_server(("0.0.0.0", 0)) as listener:
        script = 'LISTEN_FDS=1 LISTEN_PID=$$ exec "$@" 3<&0'
        command = ["sh", "-c", script, "sh", BIN / "grd", "--socket", tmp_path / "s"]
        result = subprocess.run(command, stdin=listener, capture_output=True, text=True, timeout=60)
    assert result.returncode == 1
    assert "only loopback addresses are served without tls_certificate" in result.stderr


def test_a_compiler_reads_no_secret_even_among_its_own_files(start_daemon, tmp_path):
    for name in ("bin", "include", "lib/gcc/target/1"):
        (tmp_path / name).mkdir(parents=True)
    compiler, include = tmp_path / "bin/c++", tmp_path / "include"
    compiler.write_text(
        f'#!/bin/sh\n[ "$1" = -print-search-dirs ] && exec echo "install: {tmp_path}/lib/gcc/'
        f'target/1/"\nexec {shutil.which("g++")} "$@"\n'
    )
    compiler.chmod(0o755)
    (include / "open.h").write_text("#error can be read\n")
    files = {"token_file": include / "a", "admin_token_file": include / "b", **make_pair(include)}
    client = start_daemon(listen="127.0.0.1:0", host_compiler=compiler, **files).connect()
    if not client.call("status")["compilers_confined"]:
        pytest.skip("needs Landlock")
    for path in (include / "open.h", *files.values()):
        reply = client.reply(client.send("module", source=f'#include "{path}"', kernels=[]))
        words = "can be read" if path.name == "open.h" else "Permission denied"
        assert words in reply["error"]["log"]
