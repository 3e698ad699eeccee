"""WebSocket messages on a socket that never blocks.

The main thread does its own I/O, so KeyboardInterrupt can strike here. CPython runs signal handlers
only at calls and at the end of a loop's body. Each step therefore works on copies, and then commits
with statements that call nothing; whoever comes next repeats a step that was cut short. That is
also why frames are parsed one by one: an exception would end the long-lived parser of
`websockets.Protocol` for good.
"""

import json
import socket
from collections import deque
from collections.abc import Generator
from typing import Any

from websockets.frames import Close, Frame, Opcode

Message = dict[str, Any]
"""A reply or an event. A binary one has its data under "payload"."""

Outgoing = str | tuple[str, bytes]
"""The ASCII text of requests that must travel together, or one request and its payload."""

RECEIVE_BYTES = 1 << 18
GOING_AWAY = 1001


class Wire:
    """One thread may send while another receives."""

    def __init__(self, connected: socket.socket) -> None:
        connected.setblocking(False)
        self.socket = connected
        self.max_message = 1 << 16  # the least that a daemon allows, until it has said
        self.unsent: deque[memoryview] = deque()
        self.unsent_bytes = 0
        self.messages: deque[Message] = deque()
        self._pongs: list[bytes] = []
        self._sent_counts: list[int] = []
        self._chunks: list[bytes] = []
        self._inbox = bytearray()
        self._position = 0
        self._fragments: list[Frame] = []

    @property
    def has_output(self) -> bool:
        return bool(self.unsent or self._pongs)

    def send(self, queue: list[Outgoing]) -> None:
        """Empties the queue into frames, and sends as much as the socket takes."""
        if queue or self._pongs:
            taken, pongs = queue[:], self._pongs[:]
            frames = [Frame(Opcode.PONG, data) for data in pongs] + self._frame(taken)
            views = [memoryview(frame.serialize(mask=True)) for frame in frames]
            size, count, pong_count = sum(map(len, views)), len(taken), len(pongs)
            self.unsent += views
            self.unsent_bytes += size
            del queue[:count], self._pongs[:pong_count]

        unsent, counts = self.unsent, self._sent_counts
        while unsent:
            if not counts:
                try:
                    # Sends and records the count with no bytecode in between.
                    counts.extend(map(self.socket.send, (unsent[0],), (socket.MSG_NOSIGNAL,)))
                except BlockingIOError:
                    return
            if rest := unsent[0][counts[0] :]:
                unsent[0] = rest
            else:
                del unsent[0]
            self.unsent_bytes -= counts[0]
            del counts[0]

    def _frame(self, entries: list[Outgoing]) -> list[Frame]:
        try:
            # Most often all are text and fit in one message, and then none needs a look.
            batch = f"[{','.join(entries)}]"  # type: ignore[arg-type]
            if len(batch) <= self.max_message:
                return [Frame(Opcode.TEXT, batch.encode())] if entries else []
        except TypeError:
            pass
        if len(entries) > 1:
            half = len(entries) // 2
            return self._frame(entries[:half]) + self._frame(entries[half:])
        assert isinstance(entries[0], tuple)  # text that is too long never joins the queue
        text, payload = entries[0]
        header = len(text).to_bytes(4, "little") + text.encode()
        return [Frame(Opcode.BINARY, header + payload)]

    def receive(self) -> None:
        """Takes in what has arrived, for `parse`. Raises EOFError once the daemon has closed."""
        if not self._chunks:
            try:
                self._chunks.extend(map(self.socket.recv, (RECEIVE_BYTES,)))
            except BlockingIOError:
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
            is_stopping = Close.parse(frame.data).code == GOING_AWAY
            raise EOFError("it was stopped" if is_stopping else "it closed the connection")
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
            frame = Frame(Opcode.CLOSE, Close(1000, "").serialize())
            self.socket.send(frame.serialize(mask=True), socket.MSG_NOSIGNAL)


def decode(frames: list[Frame]) -> list[Message]:
    data = frames[0].data if len(frames) == 1 else b"".join(frame.data for frame in frames)
    if frames[0].opcode is Opcode.TEXT:
        parsed = json.loads(str(data, "utf-8"))
        return parsed if isinstance(parsed, list) else [parsed]
    start = 4 + int.from_bytes(data[:4], "little")
    return [{**json.loads(str(data[4:start], "utf-8")), "payload": memoryview(data)[start:]}]
