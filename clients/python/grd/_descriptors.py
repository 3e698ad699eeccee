"""Redeems the ticket of a buffer or a loan for a descriptor, and maps that."""

import os
import socket
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from ._dial import connect_path, unreachable
from ._greeting import persist
from ._pending import Pending, Steps, T
from ._session import Session
from .errors import DisconnectedError


def redeem(session: Session, ticket: str, use: Callable[[int], T]) -> Steps[T]:
    """Gives what `use` makes of the descriptor, which is closed afterwards."""

    def fetch_and_use() -> T:
        try:
            descriptor = persist(lambda: fetch(session.address, ticket))
        except EOFError as cause:
            raise DisconnectedError(f"got no descriptor from grd: {cause}") from None
        try:
            return use(descriptor)
        finally:
            os.close(descriptor)

    if not session.is_asyncio:
        return fetch_and_use()
    # A restarting daemon would hold up the event loop for seconds.
    pending = Pending()
    executor = ThreadPoolExecutor(1, "grd")
    future = executor.submit(fetch_and_use)
    executor.shutdown(wait=False)
    future.add_done_callback(lambda _: pending.finish())
    yield pending
    return future.result()


def fetch(path: str, ticket: str) -> int:
    try:
        connected = connect_path(path)
    except OSError as cause:
        raise unreachable(path, cause) from None
    with connected:
        request = f"GET /v1/descriptors/{ticket} HTTP/1.1\r\nHost: localhost\r\n\r\n"
        connected.sendall(request.encode(), socket.MSG_NOSIGNAL)
        response, descriptors, _, _ = socket.recv_fds(connected, 4096, 1)
    if not response:
        raise EOFError("it closed the connection")
    if not descriptors:
        status = response.decode(errors="replace").partition("\r\n")[0]
        raise OSError(f"got no descriptor from grd ({status}); are too many files open?")
    os.set_inheritable(descriptors[0], False)
    return descriptors[0]
