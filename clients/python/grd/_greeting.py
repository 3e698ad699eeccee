"""Says `hello` on a new connection, as a new client or as one that resumes after a restart."""

import select
import ssl
import time
from collections.abc import Callable
from typing import TypeVar

from websockets.exceptions import WebSocketException

from ._dial import ANSWER_TIMEOUT_S, Endpoint
from ._failures import make_error
from ._wire import Message, Wire
from .errors import DisconnectedError, Error, LimitError, NotFoundError

T = TypeVar("T")

# A restart ends at most one attempt, since the next waits for it to finish. Whatever ends this many
# is something else, such as a tunnel to a daemon that has died.
MAX_ATTEMPTS = 25
RETRY_PAUSE_S = 0.02
BUSY_PAUSE_S = 0.1


def persist(attempt: Callable[[], T]) -> T:
    """Tries again while connections end with no answer, and in the end raises EOFError."""
    for _ in range(MAX_ATTEMPTS):
        try:
            return attempt()
        except Error:
            raise
        except (EOFError, ConnectionError, ssl.SSLEOFError):
            time.sleep(RETRY_PAUSE_S)
    raise EOFError("it closed the connection")


def greet(endpoint: Endpoint, hello: str) -> tuple[Wire, Message]:
    """Gives the connection and the reply to `hello`, which is a request's members."""
    try:
        return persist(lambda: greet_once(endpoint, hello))
    except Error:
        raise
    except TimeoutError:
        raise DisconnectedError(f"grd at {endpoint.address} does not answer; see its log") from None
    except (EOFError, OSError, WebSocketException) as cause:
        raise DisconnectedError(
            f"what listens at {endpoint.address} does not answer as grd would: {cause}; "
            f"check the address{'' if endpoint.is_local else ', its ws:// or wss://,'} "
            "and the daemon's log"
        ) from None


def greet_once(endpoint: Endpoint, hello: str) -> tuple[Wire, Message]:
    with endpoint.dial() as connected:
        wire = Wire(connected)
        wire.frame([f'{{"id":0,{hello}}}'])
        poller = select.poll()
        while not wire.messages:
            if wire.parse():
                continue
            wire.transmit()
            poller.register(connected, select.POLLIN | (select.POLLOUT if wire.unsent else 0))
            if not poller.poll(ANSWER_TIMEOUT_S * 1000):
                raise TimeoutError
            wire.receive()
        reply = wire.messages.popleft()
        if error := reply.get("error"):
            text = f"grd at {endpoint.address} refused this client: {error['message']}"
            raise make_error(error["code"], text)
        wire.acknowledge(0)
        return wire, reply


def resume(endpoint: Endpoint, secret: str) -> tuple[Wire, int]:
    """Gives the new connection, and the highest id that the daemon has."""
    deadline = time.monotonic() + ANSWER_TIMEOUT_S
    while True:
        try:
            wire, reply = greet(endpoint, f'"op":"hello","resume":"{secret}"')
            return wire, reply["accepted"]
        except NotFoundError:
            raise DisconnectedError(
                "it no longer knows this client: it was kicked, the connection broke without a "
                "restart in place, or another daemon has taken its address"
            ) from None
        except LimitError:
            # All of this client's work is at stake, and somebody else may leave.
            if time.monotonic() > deadline:
                raise
            time.sleep(BUSY_PAUSE_S)
