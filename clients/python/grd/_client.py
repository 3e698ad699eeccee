"""A connection's parts, and its life from the greeting to the end of the process.

A connection, its arrays and its kernels all hold the one Client. The background thread does not,
so a Client is collected once nothing can use it.
"""

import atexit
import dataclasses
import logging
import os
import sys
import weakref
from collections.abc import Callable
from typing import Literal, TypedDict

from ._buffers import Staging
from ._dial import TIMEOUT_S, dial
from ._events import Subscriptions, print_output
from ._failures import summarize
from ._local import LocalDaemon
from ._pending import Pending, Steps
from ._session import SYNC, Session
from ._wire import Message
from .errors import DeadlineError, DisconnectedError, Error, UnauthorizedError

PROTOCOL = 1
MAX_NAME_BYTES = 128
CLOSED = "this connection to grd is closed"

logger = logging.getLogger("grd")
sessions: set[Session] = set()


class Options(TypedDict, total=False):
    """The keywords of `connect` and `local`."""

    token: str | None
    name: str
    priority: Literal["low", "normal", "high"]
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
        connected, address = dial(os.fspath(address or "") or os.environ.get("GRD_ADDRESS"))
        self.session = session = Session(connected, address, is_asyncio=is_asyncio, caller=caller)
        sessions.add(session)
        session.cleanups += [daemon.stop] if daemon else []
        session.cleanups.append(lambda: sessions.discard(session))
        session.start()
        try:
            hello = greet(session, options)
        except BaseException:
            session.end(CLOSED)
            session.join()
            raise
        session.wire.max_message = hello["limits"]["max_message"]
        self.devices: list[Message] = hello["devices"]
        self.least_memory: int = min(device["memory_total"] for device in self.devices)
        self.staging = Staging(session, is_enabled=is_staging)
        output = options.get("output", print_output)
        self.subscriptions = Subscriptions(session, hello["client"], output)
        self.loans: list[Loaned] = []
        weakref.finalize(self, close_in_background, session).atexit = False

    def sync(self) -> Steps[None]:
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


def greet(session: Session, options: Options) -> Message:
    token = None if session.is_local else options.get("token") or os.environ.get("GRD_TOKEN")
    script = os.path.basename(sys.argv[0]) if sys.argv and sys.argv[0][:1] != "-" else ""
    script = script.encode(errors="replace")[:MAX_NAME_BYTES].decode(errors="ignore")
    hello = session.call(
        "hello",
        name=options.get("name", script or "python"),
        token=token.strip() if token else None,
        priority=options.get("priority"),
        execution=options.get("execution"),
    )
    try:
        reply = session.run(hello, TIMEOUT_S)
    except UnauthorizedError as error:
        raise UnauthorizedError(
            f"grd at {session.address} refused this client: {error}; pass token= or set GRD_TOKEN "
            "to the contents of the daemon's token_file"
        ) from None
    except DeadlineError:
        raise DisconnectedError(f"grd at {session.address} does not answer; see its log") from None
    if reply["protocol"] != PROTOCOL:
        raise DisconnectedError(
            f"grd at {session.address} speaks protocol {reply['protocol']}, and this package "
            f"{PROTOCOL}; install the package that came with the daemon"
        )
    return reply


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
