"""What can be waited for, and operations written once for both threads and asyncio."""

from collections.abc import Callable, Generator
from typing import TypeVar

from ._wire import Message
from .errors import Error

T = TypeVar("T")


class Pending:
    """A request whose reply is wanted or, while it has no id, something else to wait for."""

    __slots__ = ("caller", "error", "id", "is_done", "is_pipelined", "reply", "sink", "wakers")

    def __init__(self, *, is_pipelined: bool = False) -> None:
        self.id: int | None = None
        self.caller = 0
        # Nobody may ever look at this reply, so its error must also surface at the next wait.
        self.is_pipelined = is_pipelined
        self.is_done = False
        self.reply: Message = {}
        self.error: Error | None = None
        self.sink: Callable[[int, memoryview], None] | None = None
        # These run on any thread, and again if KeyboardInterrupt cut them short.
        self.wakers: list[Callable[[], object]] = []

    def finish(self, error: Error | None = None) -> None:
        if not self.is_done:
            self.error = error
            self.is_done = True
        for wake in self.wakers[:]:
            wake()


Steps = Generator[Pending, None, T]
"""An operation: it yields whatever it must wait for, and is closed if the wait is abandoned."""
