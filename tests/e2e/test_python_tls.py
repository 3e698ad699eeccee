"""The Python client over wss://."""

import asyncio
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import grd
from grd import errors
from python_support import MIB, restarts, tcp_address, tools_of

pytestmark = pytest.mark.cpu


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    """For localhost, signed by its own key, which lies beside it."""
    path = tmp_path_factory.mktemp("tls") / "certificate.pem"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
    names = ["-subj", "/CN=localhost", "-addext", "subjectAltName=DNS:localhost"]
    files = ["-out", path, "-keyout", path.with_name("key.pem")]
    subprocess.run([*command.split(), *names, *files], check=True, capture_output=True)
    return path


@pytest.fixture
def daemon(start_daemon, certificate, monkeypatch):
    key = certificate.with_name("key.pem")
    daemon = start_daemon("--listen", "127.0.0.1:0", tls_certificate=certificate, tls_key=key)
    url, token = tcp_address(daemon)
    daemon.port = re.search(r"\d+$", url)[0]
    monkeypatch.setenv("GRD_ADDRESS", f"wss://localhost:{daemon.port}")
    monkeypatch.setenv("GRD_TOKEN", token)
    monkeypatch.delenv("GRD_CA_FILE", raising=False)
    return daemon


def test_the_certificate_and_the_host_name_are_checked(daemon, certificate, monkeypatch):
    with pytest.raises(errors.DisconnectedError, match=r"cannot trust.*self.signed.*GRD_CA_FILE"):
        grd.connect()
    with pytest.raises(errors.DisconnectedError, match=r"cannot trust.*mismatch"):
        grd.connect(f"wss://127.0.0.1:{daemon.port}", ca_file=certificate)
    for wrong in ("absent.pem", "key.pem"):
        with pytest.raises(ValueError, match=f"cannot read certificates from .*{wrong}"):
            grd.connect(ca_file=certificate.with_name(wrong))
    with pytest.raises(errors.UnauthorizedError):
        grd.connect(ca_file=certificate, token="wrong")
    for variable in ("GRD_CA_FILE", "SSL_CERT_FILE"):  # the second moves the system's roots
        with monkeypatch.context() as patch:
            patch.setenv(variable, str(certificate))
            with grd.connect() as gpu:
                assert gpu.asarray([1, 2])[1] == 2


def test_the_wrong_scheme_is_named(daemon, tcp, certificate):
    for url in (f"ws://localhost:{daemon.port}", f"wss://localhost:{tcp.port}"):
        with pytest.raises(errors.DisconnectedError, match="ws:// or wss://"):
            grd.connect(url, ca_file=certificate)


def test_threads_go_on_through_restarts(daemon, certificate):
    def work(size):
        x, values = gpu.zeros(size, "i4"), np.arange(size, dtype="i4")
        while is_restarting():
            x.set(values)
            for _ in range(100):
                add[1, 1](one, x)
            values[0] += 100
            assert np.array_equal(x.numpy(), values)

    with grd.connect(ca_file=certificate) as gpu, ThreadPoolExecutor() as pool:
        add, one = tools_of(gpu)["add"], gpu.asarray([1], "i4")
        with restarts(daemon, 8) as is_restarting:
            list(pool.map(work, (1, 999, 2 * MIB)))
        assert gpu.status()["restarts"] == 8


def test_asyncio_goes_on_until_the_daemon_stops(daemon, certificate):
    async def main():
        values = np.arange(MIB, dtype="i4")
        async with grd.aio.connect(ca_file=certificate) as gpu:
            x = gpu.zeros(MIB, "i4")
            with restarts(daemon, 2) as is_restarting:
                while is_restarting():
                    values += 1
                    await x.set(values)
                    assert np.array_equal(await x.numpy(), values)
            await gpu.sync()
            daemon.process.terminate()
            assert await asyncio.to_thread(daemon.process.wait, 30) == 0
            with pytest.raises(errors.DisconnectedError, match="it was stopped"):
                await x.numpy()

    asyncio.run(main())
