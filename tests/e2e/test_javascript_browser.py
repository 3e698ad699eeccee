"""The JavaScript client in Chromium. The page's side is tests/browser/scenarios.js."""

import functools
import http.server
import re
import shutil
import socket
import threading

import pytest

from harness import ROOT, wait_until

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


@pytest.fixture
def tcp(start_daemon, origin):
    daemon = start_daemon("--listen", "127.0.0.1:0", allowed_origins=origin, max_message="64K")
    daemon.options = {
        "address": wait_until(lambda: re.search(r"(ws://\S+)/v1", daemon.log()))[1],
        "token": (daemon.folder / "grd.sock.token").read_text().strip(),
    }
    return daemon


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
    assert f"cannot reach grd at {origin.replace('http', 'ws')}," in play(page, "tryConnecting", {})


def test_a_lost_daemon_rejects_what_is_pending(page, tcp):
    play(page, "startWaiting", tcp.options)
    tcp.process.terminate()
    tcp.process.wait(30)
    assert re.match("(cancelled|connection): wait: .*stopp", page.evaluate("waiting"))
    assert "cannot reach grd" in play(page, "tryConnecting", tcp.options)
