"""Host memory that the daemon maps too: staging slots for large transfers, and host arrays."""

import dataclasses
import math
import mmap
import weakref
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._descriptors import redeem
from ._pending import Pending, Steps
from ._session import Handle, Session, create, request
from ._wire import Message
from .errors import Error

SLOT_BYTES = 4 << 20
SLOT_COUNT = 16
# The slots take at most this share of what is free on the host, and those of all a user's clients
# at most this share of its quota.
SPARE_SHARE = 1 / 16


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


def own_user(status: Message, number: int) -> Message:
    """What a status says of the user whose client has this number."""
    name = next(each["user"] for each in status["clients"] if each["id"] == number)
    user: Message = next(each for each in status["users"] if each["name"] == name)
    return user


class Staging:
    """A transfer takes the slots that are free, and never waits for those of another.

    They count towards the user's quota and the host's memory, which the program may need. So they
    are taken only where both are ample, and given back before the program's own would miss them.
    """

    def __init__(self, session: Session, number: int, *, is_enabled: bool) -> None:
        self._session = session
        self._number = number
        self._ceiling = math.inf  # for the session's held bytes, beyond which the quota is near
        self._slots: list[Slot] = []
        self._should_prepare = is_enabled and session.is_local

    def prepare(self) -> Steps[None]:
        if not self._should_prepare:
            return
        try:
            self._should_prepare = False
            if not (yield from self._look_for_room()):
                return
            memory = yield from share(self._session, SLOT_BYTES * SLOT_COUNT)
        except (Error, OSError):
            return  # the socket serves instead, or shows that the connection is lost
        except BaseException:
            self._should_prepare = True
            raise
        if not self.has_room_for(0):
            return  # another thread or task has made arrays meanwhile
        rows = np.frombuffer(memory, np.uint8).reshape(SLOT_COUNT, SLOT_BYTES)
        self._slots = [
            Slot(row, {"buffer": memory.handle.id, "buffer_offset": index * SLOT_BYTES})
            for index, row in enumerate(rows)
        ]

    def _look_for_room(self) -> Steps[bool]:
        session = self._session
        session.has_met_shortage = False
        held = session.held_bytes
        status = yield from session.call("status")
        user = own_user(status, self._number)
        spare: float = status["host"]["memory_total"] - status["host"]["memory_used"]
        self._ceiling = math.inf
        if quota := user["limits"]["memory"]:
            # A status passes requests that are held, so it may not count all of these arrays.
            free = quota - max(user["memory"], held)
            spare = min(spare, free / user["holds"]["clients"])
            self._ceiling = held + free * (1 - 2 * SPARE_SHARE)
        return spare * SPARE_SHARE >= SLOT_BYTES * SLOT_COUNT

    def has_room_for(self, size: int) -> bool:
        return self._session.held_bytes + size <= self._ceiling

    def make_way(self, size: int) -> None:
        """Comes before the request for an array or a buffer. The slots' memory is freed at once,
        or with the last transfer that is under way."""
        if not self._slots:
            return
        if not self.has_room_for(size):
            # For good, or a program whose use rises and falls would make them again and again.
            self._slots = []
        elif self._session.has_met_shortage:
            self._slots = []
            self._should_prepare = True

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
