"""The JavaScript client in Chromium. The page's side is tests/browser/scenarios.js."""

import contextlib
import functools
import http.server
import re
import shutil
import signal
import socket
import socketserver
import subprocess
import threading

import pytest

from harness import ROOT, Daemon, wait_until

playwright = pytest.importorskip("playwright.sync_api")
CHROMIUM = shutil.which("chromium")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs chromium")


@pytest.fixture(scope="module")
def origin():
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=ROOT)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture(scope="module")
def browser():
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def page(browser, origin):
    """Fails the test on an uncaught error or an unhandled rejection."""
    errors = []
    with browser.new_page() as page:
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(f"{origin}/tests/browser/")
        yield page
    assert not errors


def options_for(daemon):
    return {
        "address": wait_until(lambda: re.search(r"(wss?://\S+)/v1", daemon.log()))[1],
        "token": (daemon.folder / "grd.sock.token").read_text().strip(),
    }


@pytest.fixture
def tcp(start_daemon, origin):
    daemon = start_daemon("--listen", "127.0.0.1:0", allowed_origins=origin, max_message="64K")
    daemon.options = options_for(daemon)
    return daemon


class Relay(socketserver.ThreadingTCPServer):
    """Passes connections on to a daemon, and can restart that in the middle of a transfer."""

    daemon_threads = True

    def __init__(self, daemon):
        super().__init__(("127.0.0.1", 0), None)
        self.daemon = daemon
        self.target = ("127.0.0.1", int(daemon.options["address"].rpartition(":")[2]))
        self.allowances = {}

    def hold_up(self, direction):
        self.allowances[direction] = 1 << 20

    def finish_request(self, near, _):
        with socket.create_connection(self.target) as far:
            writing = threading.Thread(target=self.pump, args=(near, far, "write"), daemon=True)
            writing.start()
            self.pump(far, near, "read")
            writing.join()

    def pump(self, source, sink, direction):
        with contextlib.suppress(ConnectionError):
            while data := source.recv(1 << 16):
                sink.sendall(data)
                if direction in self.allowances:
                    self.allowances[direction] -= len(data)
                    if self.allowances[direction] < 0:
                        del self.allowances[direction]
                        self.restart()
        with contextlib.suppress(OSError):
            sink.shutdown(socket.SHUT_WR)

    def restart(self):
        with self.daemon.connect(resumes=True) as watcher:
            restarts = watcher.call("status")["restarts"]
            self.daemon.process.send_signal(signal.SIGHUP)
            wait_until(lambda: watcher.call("status")["restarts"] > restarts)


def play(page, scenario, options):
    script = "async ([name, options]) => (await import('./scenarios.js'))[name](options)"
    return page.evaluate(script, [scenario, options])


def test_a_canvas_goes_through_a_kernel(page, tcp):
    inverted = int.from_bytes(bytes([245, 235, 225, 255]), "little")
    seen = play(page, "invertCanvas", tcp.options)
    assert seen == {"colours": [inverted], "tag": "a", "name": "invert"}


def test_a_page_shares_arrays_with_another_process(page, tcp):
    client = tcp.connect()
    question = client.zeros(1, "uint64")
    client.call("fill", array=question, value=str(2**64 - 2))
    client.call("publish", array=question, name="question")
    assert play(page, "answerPython", tcp.options) == "TimeoutError"
    answer = client.create("open", name="answer")
    assert client.call("read", array=answer, **{"as": "json"})["values"] == [str(2**64 - 1)]


def test_a_refusal_surfaces_at_the_next_read(page, tcp):
    first, second = play(page, "forgetRefusal", tcp.options)
    assert re.match("bad_request: fill: .*300 is out of range", first)
    assert second == "done"


def test_each_failure_to_connect_says_what_to_do(page, tcp, origin):
    def outcome(**changes):
        return play(page, "tryConnecting", {**tcp.options, **changes})

    assert re.match("unauthorized: .*refused the token.*token_file", outcome(token="wrong"))
    assert "ws://HOST:PORT" in outcome(address=str(tcp.socket))
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        host = f"127.0.0.1:{deaf.getsockname()[1]}"
        assert f"start grd with --listen {host}" in outcome(address=f"ws://{host}")
    tcp.connect().call("set", key="allowed_origins", value="")
    assert f"add {origin} to its allowed_origins" in outcome()


def test_the_default_address_is_the_pages_own(page, origin):
    assert f"cannot reach grd at {origin.replace('http', 'ws')}:" in play(page, "tryConnecting", {})


def test_a_page_outlives_a_fault(page, tcp):
    seen = play(page, "outliveFault", tcp.options)
    assert re.match("fault: launch stray: .*illegal memory access", seen.pop("crash"))
    assert seen.pop("durationMs") > 0
    assert seen == {"sum": 42, "version": 1, "kernel": "stray"}


@pytest.mark.cpu
def test_large_transfers_go_on_from_their_middles(page, tcp):
    with Relay(tcp) as relay:
        threading.Thread(target=relay.serve_forever, args=(0.01,)).start()
        try:
            page.expose_function("holdUp", lambda direction: relay.hold_up(direction))
            options = {**tcp.options, "address": f"ws://127.0.0.1:{relay.server_address[1]}"}
            assert play(page, "transferThroughRestarts", options) == {"resumes": 2, "wrong": 0}
        finally:
            relay.shutdown()


def test_a_page_verifies_tls_and_resumes_over_it(browser, page, origin, start_daemon, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=grd"
    files = ["-keyout", key, "-out", certificate]
    subprocess.run([*command.split(), *files], check=True, capture_output=True)
    daemon = start_daemon(
        listen="127.0.0.1:0", allowed_origins=origin, tls_key=key, tls_certificate=certificate
    )
    options = options_for(daemon)
    assert "a certificate that this browser trusts" in play(page, "tryConnecting", options)
    assert "caFile is for Node" in play(page, "tryConnecting", {**options, "caFile": "ca.pem"})
    with browser.new_page(ignore_https_errors=True) as trusting:
        trusting.goto(page.url)
        assert play(trusting, "outliveFault", options)["sum"] == 42


def test_a_lost_daemon_rejects_what_is_pending(page, tcp):
    play(page, "startWaiting", tcp.options)
    tcp.process.terminate()
    tcp.process.wait(30)
    assert re.match("(cancelled|connection): wait: .*stopp", page.evaluate("waiting"))
    assert "cannot reach grd" in play(page, "tryConnecting", tcp.options)


def test_a_killed_daemon_is_not_waited_for(page, origin):
    daemon = Daemon(devices="cpu", listen="127.0.0.1:0", allowed_origins=origin)
    with daemon.scratch, daemon.process:
        try:
            play(page, "startWaiting", options_for(daemon))
        finally:
            daemon.process.kill()
    assert re.match("connection: wait: lost the connection.*absent", page.evaluate("waiting"))
