"""WebSocket messages on a socket that never blocks.

The main thread does its own I/O, so KeyboardInterrupt can strike here. CPython runs signal handlers
only at calls and at the end of a loop's body. Each step therefore works on copies, and then commits
with statements that call nothing; whoever comes next repeats a step that was cut short. That is
also why frames are parsed one by one: an exception would end the long-lived parser of
`websockets.Protocol` for good.
"""

import json
import socket
import ssl
from collections import deque
from collections.abc import Generator
from typing import Any

from websockets.frames import Close, Frame, Opcode

from ._dial import send_flags

Message = dict[str, Any]
"""A reply or an event. A binary one has its data under "payload"."""

Outgoing = str | tuple[str, bytes]
"""The ASCII text of requests that must travel together, or one request and its payload."""

RECEIVE_BYTES = 1 << 18
GOING_AWAY = 1001
RESTARTING = 1012
ID_START = len('{"id":')
WOULD_BLOCK = (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError)


class Dismissed(EOFError):
    """The daemon has closed the connection for good, and not to restart."""


class Wire:
    """One connection. Except over TLS, one thread may send while another receives."""

    def __init__(self, connected: socket.socket) -> None:
        connected.setblocking(False)
        self.socket = connected
        self.is_tls = isinstance(connected, ssl.SSLSocket)
        self.max_message = 1 << 16  # the least that a daemon allows, until it has said
        self.unsent: deque[memoryview] = deque()
        self.unsent_bytes = 0
        # The frames that a restart could lose, sent or not, each with its first request's id. The
        # daemon takes a message whole or not at all.
        self.kept: deque[tuple[int, memoryview]] = deque()
        self.kept_bytes = 0
        self.messages: deque[Message] = deque()
        self._flags = (send_flags(connected),)
        self._pongs: list[bytes] = []
        self._sent_counts: list[int] = []
        self._chunks: list[bytes] = []
        self._inbox = bytearray()
        self._position = 0
        self._fragments: list[Frame] = []

    @property
    def has_output(self) -> bool:
        return bool(self.unsent or self._pongs)

    def frame(self, queue: list[Outgoing]) -> None:
        """Empties the queue into frames, for `transmit`."""
        if self._pongs:
            pong = masked(Opcode.PONG, self._pongs[0])
            size = len(pong)
            self.unsent += (pong,)
            self.unsent_bytes += size
            del self._pongs[0]
        if queue:
            taken = queue[:]
            frames = self._serialize(taken)
            views = [view for _, view in frames]
            size, count = sum(map(len, views)), len(taken)
            self.unsent += views
            self.unsent_bytes += size
            self.kept += frames
            self.kept_bytes += size
            del queue[:count]

    def acknowledge(self, id: int) -> None:
        """Forgets the frames of the requests up to this one."""
        kept = self.kept
        while kept and kept[0][0] <= id:
            self.kept_bytes -= len(kept[0][1])
            del kept[0]

    def take_over(self, old: "Wire", accepted: int) -> None:
        """Goes on from a connection that a restart has ended."""
        old.acknowledge(accepted)
        self.max_message = old.max_message
        self.kept, self.kept_bytes = old.kept, old.kept_bytes
        self.unsent += [view for _, view in old.kept]
        self.unsent_bytes += old.kept_bytes

    def transmit(self) -> None:
        """Sends as much as the socket takes."""
        unsent, counts = self.unsent, self._sent_counts
        while unsent:
            if not counts:
                try:
                    # Sends and records the count with no bytecode in between.
                    counts.extend(map(self.socket.send, (unsent[0],), self._flags))
                except WOULD_BLOCK:
                    return
                except (ConnectionError, ssl.SSLError):
                    # The reader will find the end too, after the daemon's last replies.
                    self.unsent, self.unsent_bytes = deque(), 0
                    return
            if rest := unsent[0][counts[0] :]:
                unsent[0] = rest
            else:
                del unsent[0]
            self.unsent_bytes -= counts[0]
            del counts[0]

    def _serialize(self, entries: list[Outgoing]) -> list[tuple[int, memoryview]]:
        try:
            # Most often all are text and fit in one message, and then none needs a look.
            batch = f"[{','.join(entries)}]"  # type: ignore[arg-type]
            if len(batch) <= self.max_message:
                return [(first_id(batch, 1), masked(Opcode.TEXT, batch.encode()))]
        except TypeError:
            pass
        if len(entries) > 1:
            half = len(entries) // 2
            return self._serialize(entries[:half]) + self._serialize(entries[half:])
        assert isinstance(entries[0], tuple)  # text that is too long never joins the queue
        text, payload = entries[0]
        header = len(text).to_bytes(4, "little") + text.encode()
        return [(first_id(text, 0), masked(Opcode.BINARY, header + payload))]

    def receive(self) -> None:
        """Takes in what has arrived, for `parse`. Raises EOFError once the daemon has closed."""
        if not self._chunks:
            try:
                self._chunks.extend(map(self.socket.recv, (RECEIVE_BYTES,)))
            except WOULD_BLOCK:
                return
        if not self._chunks[0]:
            raise EOFError("it closed the connection")
        self._inbox += self._chunks[0]
        del self._chunks[0]

    def parse(self) -> bool:
        """Turns one frame into `messages`, and says whether there was a whole one."""
        if not self._inbox:
            return False
        self._position = 0
        try:
            next(Frame.parse(self._read_exactly, mask=False))
            return False
        except StopIteration as stop:
            frame: Frame = stop.value

        if frame.opcode is Opcode.CLOSE:
            close = Close.parse(frame.data)
            if close.code == RESTARTING:
                raise EOFError("it began to restart")
            usual = "it was stopped" if close.code == GOING_AWAY else "it closed the connection"
            raise Dismissed(close.reason or usual)
        if frame.opcode is Opcode.PING:
            self._pongs += (bytes(frame.data),)
        elif not frame.fin:
            self._fragments += (frame,)
        elif frame.opcode is not Opcode.PONG:
            self.messages += decode([*self._fragments, frame])
            self._fragments = []
        del self._inbox[: self._position]
        return True

    def _read_exactly(self, count: int) -> Generator[None, None, bytearray]:
        start = self._position
        self._position += count
        if self._position > len(self._inbox):
            yield
        return self._inbox[start : self._position]

    def say_goodbye(self) -> None:
        if not self.unsent:
            self.socket.send(masked(Opcode.CLOSE, Close(1000, "").serialize()), *self._flags)


def masked(opcode: Opcode, data: bytes) -> memoryview:
    return memoryview(Frame(opcode, data).serialize(mask=True))


def first_id(text: str, start: int) -> int:
    """Of the request at `start`. Every request begins with its id."""
    return int(text[start + ID_START : text.index(",", start)])


def decode(frames: list[Frame]) -> list[Message]:
    data = frames[0].data if len(frames) == 1 else b"".join(frame.data for frame in frames)
    if frames[0].opcode is Opcode.TEXT:
        parsed = json.loads(str(data, "utf-8"))
        return parsed if isinstance(parsed, list) else [parsed]
    start = 4 + int.from_bytes(data[:4], "little")
    return [{**json.loads(str(data[4:start], "utf-8")), "payload": memoryview(data)[start:]}]
