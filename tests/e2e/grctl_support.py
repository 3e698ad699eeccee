"""What the tests of grctl share: reading its tables, a terminal, and a stand-in for the daemon."""

import contextlib
import fcntl
import json
import os
import re
import select
import subprocess
import termios
import threading
import time

from websockets.sync.server import unix_serve

import schema
from harness import BIN
from programs import run

AWKWARD_NAME = 'a"b\\N&lt;\x1b[2J\nc\x9b'
PLAIN_NAME = 'a"b\\N&lt;\\x1b[2J\\x0ac\\xc2\\x9b'


def grctl(daemon, *arguments, status=0, **options):
    return run("grctl", *arguments, daemon=daemon, status=status, **options)


def grctl_json(daemon, *arguments, like=None):
    """With `like`, the output must be that operation's reply."""
    text = grctl(daemon, "--json", *arguments).stdout
    assert not has_controls(text)
    if like:
        schema.check({"id": 0, **json.loads(text)}, like)
    return json.loads(text)


@contextlib.contextmanager
def started(daemon, *arguments, **options):
    """A grctl that runs beside the test."""
    options |= {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([BIN / "grctl", *arguments], env=daemon.environment(), **options) as it:
        try:
            yield it
        finally:
            it.kill()


def has_controls(text):
    return re.search(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", text)


def rows_of(table):
    """Each row as a dictionary by heading."""
    assert not has_controls(table)
    heading, *rows = (re.split(r"  +", line.strip()) for line in table.splitlines())
    return [dict(zip(heading, row, strict=True)) for row in rows]


def tables_of(text):
    """The tables of an output, by their first heading."""
    blocks = [block for block in text.split("\n\n") if re.match(r" *[A-Z][A-Z ]+  ", block)]
    return {re.split(r"  +", block.strip())[0]: rows_of(block) for block in blocks}


class StandIn:
    """Answers each operation with what the function of that name gives: a list of events, with the
    reply's fields last. So figures can be exact."""

    def __init__(self, folder, **answers):
        self.socket = folder / "stand-in.sock"
        self.answers = {"hello": lambda: [{}], **answers}
        self.server = unix_serve(self.serve, str(self.socket))

    def serve(self, connection):
        with contextlib.suppress(Exception):
            for message in connection:
                requests = json.loads(message)
                for request in requests if isinstance(requests, list) else [requests]:
                    *events, fields = self.answers[request["op"]]()
                    reply = {"id": request["id"], "ok": True, **fields}
                    connection.send(json.dumps([*events, reply]))

    def environment(self):
        return {**os.environ, "GRD_ADDRESS": str(self.socket)}

    def __enter__(self):
        threading.Thread(target=self.server.serve_forever).start()
        return self

    def __exit__(self, *_):
        self.server.shutdown()


class Terminal:
    """Runs a program on a pseudo-terminal that controls it."""

    def __init__(self, *command, environment, cwd=None, columns=80):
        self.master, self.slave = os.openpty()
        self.unread = b""
        self.resize(24, columns)
        self.first_modes = self.modes()
        self.process = subprocess.Popen(
            command,
            env={**environment, "TERM": "xterm"},
            cwd=cwd,
            **dict.fromkeys(("stdin", "stdout", "stderr"), self.slave),
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )

    def resize(self, rows, columns):
        size = b"".join(number.to_bytes(2, "little") for number in (rows, columns, 0, 0))
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, size)

    def modes(self):
        return termios.tcgetattr(self.slave)

    def type(self, keys):
        os.write(self.master, keys.encode())

    def expect(self, pattern, timeout_s=30):
        """Reads up to the end of a match, and gives its last group, or else all that was read."""
        deadline = time.monotonic() + timeout_s
        while not (match := re.search(pattern.encode(), self.unread, re.S)):
            left_s = max(deadline - time.monotonic(), 0)
            assert select.select([self.master], [], [], left_s)[0] and left_s, self.unread
            self.unread += os.read(self.master, 65536)
        text, self.unread = self.unread[: match.end()], self.unread[match.end() :]
        return (match[match.lastindex] if match.lastindex else text).decode()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        os.close(self.master)
        os.close(self.slave)
        self.process.wait()
