"""Host memory that the daemon maps too: staging slots for large transfers, and host arrays."""

import dataclasses
import mmap
import weakref
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._descriptors import redeem
from ._pending import Pending, Steps
from ._session import Handle, Session, create, request
from .errors import Error

SLOT_BYTES = 4 << 20
SLOT_COUNT = 16


class SharedMemory(mmap.mmap):
    """The base of every NumPy array that lives in it, so it is freed with the last of them."""

    handle: Handle
    address: int


def share(session: Session, size: int) -> Steps[SharedMemory]:
    handle, reply = yield from create(session, request("buffer", size=size))
    memory = yield from redeem(session, reply["ticket"], lambda file: SharedMemory(file, size))
    memory.handle = handle
    memory.address = np.frombuffer(memory, np.uint8).ctypes.data
    return memory


def locate(session: Session, host: NDArray[Any]) -> dict[str, int] | None:
    """The fields that name a contiguous array's bytes, if those are in a buffer of this session."""
    base: Any = host
    while isinstance(base, np.ndarray | memoryview):
        base = base.base if isinstance(base, np.ndarray) else base.obj
    if not isinstance(base, SharedMemory) or base.handle.session is not session or not host.size:
        return None
    return {"buffer": base.handle.id, "buffer_offset": host.ctypes.data - base.address}


class Holder:
    """Stands for a transfer. Its slots come free with it, should an interrupt keep it from giving
    them back."""


@dataclasses.dataclass
class Slot:
    memory: NDArray[np.uint8]
    fields: dict[str, int]
    holder: "weakref.ref[Holder] | None" = None
    pending: Pending | None = None  # the last request that named it

    def held_by(self) -> Holder | None:
        holder = self.holder
        return holder() if holder else None


class Staging:
    """A transfer takes the slots that are free, and never waits for those of another."""

    def __init__(self, session: Session, *, is_enabled: bool) -> None:
        self._session = session
        self._slots: list[Slot] = []
        self._should_prepare = is_enabled and session.is_local

    def prepare(self) -> Steps[None]:
        if not self._should_prepare:
            return
        try:
            self._should_prepare = False
            memory = yield from share(self._session, SLOT_BYTES * SLOT_COUNT)
        except (Error, OSError):
            return  # the socket serves instead, or shows that the connection is lost
        except BaseException:
            self._should_prepare = True
            raise
        rows = np.frombuffer(memory, np.uint8).reshape(SLOT_COUNT, SLOT_BYTES)
        self._slots = [
            Slot(row, {"buffer": memory.handle.id, "buffer_offset": index * SLOT_BYTES})
            for index, row in enumerate(rows)
        ]

    def take(self, holder: Holder, count: int) -> list[Slot]:
        if self._slots and len(self._free_slots()) < count:
            self._session.read_arrived()
        with self._session.lock:
            taken = self._free_slots()[:count]
            for slot in taken:
                slot.holder = weakref.ref(holder)
        return taken

    def _free_slots(self) -> list[Slot]:
        is_in_flight = self._session.is_in_flight
        return [
            slot for slot in self._slots if not slot.held_by() and not is_in_flight(slot.pending)
        ]

    def give_back(self, holder: Holder) -> None:
        for slot in self._slots:
            if slot.held_by() is holder:
                slot.holder = None
