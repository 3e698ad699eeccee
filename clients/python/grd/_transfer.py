"""Moves bytes between the host and a range of an array, by the quickest way that is open."""

import dataclasses
from collections import deque
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from ._buffers import SLOT_BYTES, Holder, Slot, locate
from ._pending import Pending, Steps
from ._session import Handle, request
from .errors import OutOfMemoryError

if TYPE_CHECKING:
    from ._client import Client

Bytes = NDArray[np.uint8]

MIN_STAGED_BYTES = 1 << 18
SLOTS_PER_TRANSFER = 8
SOCKET_PIECE_BYTES = 1 << 20
HEADER_BYTES = 1 << 12
# A read may take this share of a device's memory for a snapshot.
MAX_SNAPSHOT_SHARE = 1 / 8


@dataclasses.dataclass(frozen=True)
class Span:
    """Where a transfer starts, in the daemon's elements of `unit` bytes."""

    array: int
    offset: int
    dtype: str
    unit: int
    device: int | None = None  # that a write goes to

    def part(self, start: int, size: int) -> dict[str, int]:
        offset = self.offset + start // self.unit
        fields = {"array": self.array, "offset": offset, "count": size // self.unit}
        return fields if self.device is None else {**fields, "device": self.device}


def shared_task(client: "Client", op: str, span: Span, host: Bytes) -> str | None:
    """The one request that moves a host array's bytes, or None for ordinary memory."""
    place = locate(client.session, host)
    return client.session.task(op, **span.part(0, host.size), **place) if place else None


def move_shared(client: "Client", task: str, span: Span) -> Steps[None]:
    pending = client.session.ask(task)
    yield pending
    client.session.conclude(pending, span.array)


def write(client: "Client", span: Span, host: Bytes) -> Steps[None]:
    """Ends as soon as the caller may change `host`."""
    if task := shared_task(client, "write", span, host):
        yield from move_shared(client, task, span)
        return
    if host.size < MIN_STAGED_BYTES:
        write_by_socket(client, span, host, 0)
        return

    session, staging = client.session, client.staging
    yield from staging.prepare()
    holder = Holder()
    used: deque[Slot] = deque()
    try:
        for start in range(0, host.size, SLOT_BYTES):
            piece = host[start : start + SLOT_BYTES]
            if len(used) < SLOTS_PER_TRANSFER and (taken := staging.take(holder, 1)):
                slot = taken[0]
            elif used:
                slot = used.popleft()
                assert slot.pending
                yield slot.pending
            else:
                for within in range(0, piece.size, SOCKET_PIECE_BYTES):
                    yield session.room()
                    part = piece[within : within + SOCKET_PIECE_BYTES]
                    write_by_socket(client, span, part, start + within)
                continue
            slot.memory[: piece.size] = piece
            slot.pending = Pending(is_pipelined=True)
            task = session.task("write", **span.part(start, piece.size), **slot.fields)
            session.enqueue([(task, slot.pending)], what="the write")
            session.flush()
            used.append(slot)
    finally:
        staging.give_back(holder)


def write_by_socket(client: "Client", span: Span, host: Bytes, start: int) -> None:
    session = client.session
    step = min(SOCKET_PIECE_BYTES, (session.wire.max_message - HEADER_BYTES) & -HEADER_BYTES)
    for within in range(0, host.size, step):
        offset = span.offset + (start + within) // span.unit
        task = session.task("write", array=span.array, offset=offset, device=span.device)
        session.post("the write", task, host[within : within + step].tobytes())


def read(client: "Client", span: Span, host: Bytes) -> Steps[None]:
    """Fills `host` with what the range held at one moment."""
    if task := shared_task(client, "read", span, host):
        yield from move_shared(client, task, span)
        return
    if host.size >= MIN_STAGED_BYTES:
        # Other asyncio tasks run while the buffer is made, and the read must not fall behind them.
        if not client.session.is_asyncio:
            yield from client.staging.prepare()
        if (yield from read_staged(client, span, host)):
            return
    yield from read_by_socket(client, span, host)
    if host.size >= MIN_STAGED_BYTES:
        yield from client.staging.prepare()


def read_by_socket(client: "Client", span: Span, host: Bytes) -> Steps[None]:
    session = client.session
    destination = host.data

    def sink(offset: int, payload: memoryview) -> None:
        start = (offset - span.offset) * span.unit
        destination[start : start + len(payload)] = payload

    pending = Pending()
    try:
        pending.sink = sink
        session.enqueue([(session.task("read", **span.part(0, host.size)), pending)])
        yield pending
    finally:
        pending.sink = None
    session.conclude(pending, span.array)


def read_staged(client: "Client", span: Span, host: Bytes) -> Steps[bool]:
    """Says whether it could be done.

    Pieces that are asked for later could see later writes. So whatever does not fit in the slots is
    first copied aside on the device, in the batch that asks for the first pieces.
    """
    session, staging = client.session, client.staging
    holder = Holder()
    snapshot: Handle | None = None
    flying: deque[tuple[Slot, int]] = deque()

    def ask(slot: Slot, source: Span, start: int) -> tuple[str, Pending]:
        size = min(SLOT_BYTES, host.size - start)
        slot.pending = Pending()
        flying.append((slot, start))
        return session.task("read", **source.part(start, size), **slot.fields), slot.pending

    try:
        slots = staging.take(holder, min(-(-host.size // SLOT_BYTES), SLOTS_PER_TRANSFER))
        asked = len(slots) * SLOT_BYTES
        rest = host.size - asked
        may_copy = rest <= client.least_memory * MAX_SNAPSHOT_SHARE and staging.has_room_for(rest)
        if not slots or (rest > 0 and not may_copy):
            return False
        batch = [ask(slot, span, index * SLOT_BYTES) for index, slot in enumerate(slots)]
        aside, made = span, Pending()
        if rest > 0:
            making = request("array", dtype=span.dtype, shape=[rest // span.unit])
            snapshot = Handle(session, session.enqueue([(making, made)]))
            aside = Span(snapshot.id, -asked // span.unit, span.dtype, span.unit)
            ends = {"from": span.part(asked, rest), "to": {"array": snapshot.id}}
            batch.insert(0, (session.task("copy", **ends), Pending()))
        session.enqueue(batch)
        first = batch[0][1]
        yield first
        if made.error or (snapshot and isinstance(first.error, OutOfMemoryError)):
            return False
        session.conclude(first, span.array)

        while flying:
            slot, start = flying.popleft()
            assert slot.pending
            yield slot.pending
            if slot.pending.error:
                session.conclude(slot.pending, span.array, caller=first.caller)
            piece = host[start : start + SLOT_BYTES]
            piece[:] = slot.memory[: piece.size]
            if asked < host.size:
                session.enqueue([ask(slot, aside, asked)])
                session.flush()
                asked += SLOT_BYTES
        return True
    finally:
        staging.give_back(holder)
        if snapshot:
            snapshot.free()
