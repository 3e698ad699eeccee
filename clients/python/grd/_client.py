"""A connection's parts, and its life from the greeting to the end of the process.

A connection, its arrays and its kernels all hold the one Client. The background thread does not,
so a Client is collected once nothing can use it.
"""

import atexit
import dataclasses
import logging
import operator
import os
import sys
import weakref
from collections.abc import Callable
from typing import Literal, TypedDict

from ._buffers import Staging
from ._dial import Endpoint
from ._events import Subscriptions, print_output
from ._failures import summarize
from ._greeting import greet
from ._local import LocalDaemon
from ._pending import Pending, Steps
from ._session import SYNC, Session, request
from ._wire import Message, Wire
from .errors import DisconnectedError, Error, LimitError, UnauthorizedError

PROTOCOL = 1
MAX_NAME_BYTES = 128
MAX_HELLO_BYTES = 1 << 15
CLOSED = "this connection to grd is closed"

Priority = Literal["low", "normal", "high"]

logger = logging.getLogger("grd")
sessions: set[Session] = set()


class Options(TypedDict, total=False):
    """The keywords of `connect` and `local`."""

    token: str | None
    ca_file: str | os.PathLike[str] | None
    name: str
    priority: Priority
    execution: Literal["async", "sync"]
    staging: bool
    output: Callable[[str], object]


def check_options(options: Options) -> None:
    for key in options.keys() - Options.__annotations__.keys():
        raise TypeError(f"there is no option {key!r}; try {', '.join(Options.__annotations__)}")


def wants_staging(options: Options) -> bool:
    chosen = os.environ.get("GRD_STAGING") or "on"
    if chosen not in ("on", "off"):
        raise ValueError(f"GRD_STAGING is on or off, not {chosen!r}")
    return chosen == "on" and options.get("staging", True)


@dataclasses.dataclass(eq=False)
class Loaned:
    """The elements of an array that a thread or task has borrowed."""

    array: int
    elements: range
    is_writable: bool
    caller: int
    holds_up_tasks: bool = False

    def hold_up(self, caller: int) -> None:
        """Notes that a task of the caller's will wait for this loan."""
        if caller == self.caller:
            raise RuntimeError(
                "this array is borrowed, and work on it would wait for the loan to end; "
                "use the borrowed view, or leave its block first"
            )
        self.holds_up_tasks = True


class Client:
    def __init__(
        self,
        address: str | os.PathLike[str] | None,
        options: Options,
        caller: Callable[[], int],
        *,
        is_asyncio: bool,
        daemon: LocalDaemon | None = None,
    ) -> None:
        check_options(options)
        is_staging = wants_staging(options)
        address = os.fspath(address or "") or os.environ.get("GRD_ADDRESS")
        endpoint = Endpoint(address, options.get("ca_file"))
        wire, hello = introduce(endpoint, options)
        wire.max_message = hello["limits"]["max_message"]
        session = Session(endpoint, wire, hello["resume"], is_asyncio=is_asyncio, caller=caller)
        self.session = session
        sessions.add(session)
        session.cleanups += [daemon.stop] if daemon else []
        session.cleanups.append(lambda: sessions.discard(session))
        session.start()
        weakref.finalize(self, close_in_background, session).atexit = False
        self.number: int = hello["client"]
        self.devices: list[Message] = hello["devices"]
        self.priority: Priority = hello["priority"]
        self.least_memory: int = min(device["memory_total"] for device in self.devices)
        self.staging = Staging(session, self.number, is_enabled=is_staging)
        output = options.get("output", print_output)
        self.subscriptions = Subscriptions(session, self.number, output)
        self.loans: list[Loaned] = []

    def check_device(self, device: int | None) -> int | None:
        if device is None:
            return None
        if not 0 <= operator.index(device) < len(self.devices):
            raise ValueError(f"there is no device {device}; the daemon has {len(self.devices)}")
        return operator.index(device)

    def sync(self) -> Steps[None]:
        self.session.check_not_recording("a sync")
        self.check_loans()
        return self.session.sync()

    def check_loans(self) -> None:
        caller = self.session.caller()
        if any(loan.caller == caller and loan.holds_up_tasks for loan in self.loans):
            raise RuntimeError(
                "this would wait for ever: another thread or task has queued work on an array "
                "that this one has borrowed; leave the borrow's block first"
            )

    def close(self, *, wait: bool) -> Steps[None]:
        session = self.session
        try:
            if wait and session.ending != CLOSED and not session.is_ending_known:
                self.check_loans()
                yield from session.drain()
        finally:
            session.end(CLOSED)


def introduce(endpoint: Endpoint, options: Options) -> tuple[Wire, Message]:
    token = None if endpoint.is_local else options.get("token") or os.environ.get("GRD_TOKEN")
    script = os.path.basename(sys.argv[0]) if sys.argv and sys.argv[0][:1] != "-" else ""
    script = script.encode(errors="replace")[:MAX_NAME_BYTES].decode(errors="ignore")
    hello = request(
        "hello",
        name=options.get("name", script or "python"),
        token=token.strip() if token else None,
        priority=options.get("priority"),
        execution=options.get("execution"),
    )
    if len(hello) > MAX_HELLO_BYTES:
        raise LimitError(f"the name and the token together have over {MAX_HELLO_BYTES} bytes")
    try:
        wire, reply = greet(endpoint, hello)
    except UnauthorizedError as error:
        raise UnauthorizedError(
            f"{error}; pass token= or set GRD_TOKEN to the contents of the daemon's token_file"
        ) from None
    if reply["protocol"] != PROTOCOL:
        wire.socket.close()
        raise DisconnectedError(
            f"grd at {endpoint.address} speaks protocol {reply['protocol']}, and this package "
            f"{PROTOCOL}; install the package that came with the daemon"
        )
    return wire, reply


def log_unheard(session: Session) -> None:
    with session.lock:
        unheard = session.failures.unheard()
        session.failures.records.clear()
    if unheard:
        logger.error("grd: work failed, and nothing waited for it: %s", summarize(unheard))


def close_in_background(session: Session) -> None:
    """Lets the work of a forgotten connection finish, since leaving would cancel it."""
    if session.ending:
        return

    def close() -> None:
        log_unheard(session)
        session.end(CLOSED)

    pending = Pending()
    pending.wakers.append(close)
    with session.lock:
        if not session.ending:
            session.enqueue([(SYNC, pending)])
            session.flush_soon()


@atexit.register
def close_at_exit() -> None:
    has_crashed = hasattr(sys, "last_value") and not hasattr(sys, "ps1")
    for session in list(sessions):
        try:
            if not session.ending and not has_crashed:
                session.run(session.drain())
        except Error as error:
            if session.ending != CLOSED:
                logger.error("grd: work failed, and nothing waited for it: %s", error)
        finally:
            session.end(CLOSED)
            session.join()


def disown_in_child() -> None:
    while sessions:
        sessions.pop().disown()


os.register_at_fork(after_in_child=disown_in_child)
