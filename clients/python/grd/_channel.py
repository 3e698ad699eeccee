"""Moves messages between a client's threads and its socket.

Requests join a queue, which their own thread sends at once unless they come in a burst. A thread
that waits reads the socket itself if no other does, and otherwise sleeps. One background thread
covers the rest. While the client is busy it ticks: it sends the tail of a burst and reads whatever
nobody waits for, without watching the socket, so that replies wake only the thread that wants them.
Once the client is quiet it sleeps on the socket.

When the daemon restarts, the background thread resumes on a new connection, while the others queue
and sleep. Over TLS it does all the I/O, which can be neither shared nor safely interrupted.

Nobody blocks while holding the lock. It is reentrant, because finalizers queue requests.
"""

import abc
import contextlib
import select
import signal
import socket
import threading
from collections.abc import Callable, Iterator
from queue import Empty, SimpleQueue
from time import monotonic, sleep

from websockets.exceptions import WebSocketException

from ._dial import Endpoint, hang_up
from ._greeting import resume
from ._pending import Pending
from ._wire import Dismissed, Message, Outgoing, Wire
from .errors import DisconnectedError, Error

TICK_MS = 1
# How long each send of a burst holds back the requests behind it. The first few go singly, since
# the background thread may have to wait for the GIL.
BATCH_WINDOWS_S = (0.0, 0.0, 0.0, 25e-6, 50e-6, 100e-6, 200e-6, 400e-6)
BURST_GAP_S = 1e-3
MAX_UNSENT_BYTES = 1 << 21
MAX_KEPT_BYTES = 1 << 24
MAX_POLL_S = 3600.0


class Channel(abc.ABC):
    def __init__(self, endpoint: Endpoint, wire: Wire, secret: str, *, is_asyncio: bool) -> None:
        self.address = endpoint.address
        self.is_local = endpoint.is_local
        self.is_asyncio = is_asyncio
        self.wire = wire
        self.lock = threading.RLock()
        self.queue: list[Outgoing] = []
        self.flush_at = 0.0
        self.is_ticking = False
        self.ending: str | None = None  # why the connection can no longer be used
        self.is_ending_known = False
        self.cleanups: list[Callable[[], None]] = []
        self._endpoint = endpoint
        self._secret = secret
        self._breakage: str | None = None  # how the wire ended, until another has replaced it
        self._burst = 0
        self._is_active = False
        self._is_sending = False
        self._is_listening = False
        self._reader: int | None = None
        self._sleepers: set[object] = set()
        self._room = Pending()
        self._poller = select.poll()
        self._poller.register(wire.socket, select.POLLIN)
        self._bell, self._clapper = socket.socketpair()
        self._clapper.setblocking(False)
        self._thread = threading.Thread(target=self._serve, name="grd", daemon=True)

    def start(self) -> None:
        self._thread.start()

    @abc.abstractmethod
    def take(self, message: Message) -> None:
        """Handles a message. It comes again if KeyboardInterrupt cut that short."""

    @abc.abstractmethod
    def abandon_requests(self) -> None:
        """Ends every wait, now that no reply will come."""

    def check_open(self) -> None:
        if self.ending:
            self.queue.clear()
            self.is_ending_known = True
            raise DisconnectedError(self.ending)

    # Sending

    def flush(self) -> None:
        """Sends the queue now, as far as the socket takes it."""
        with self.lock:
            self._is_active = True
            self._send()
            if self.queue or self.wire.has_output:
                self._ring()

    def pace(self) -> None:
        """Sends the queue if it is time, and otherwise sees to it that it will be."""
        now = monotonic()
        if now < self.flush_at:
            self.flush_soon()
            return
        self.check_open()
        burst = self._burst if now < self.flush_at + BURST_GAP_S else 0
        self._burst = min(burst + 1, len(BATCH_WINDOWS_S) - 1)
        self.flush()
        with self.lock:
            self.flush_at = 0.0 if self.ending else monotonic() + BATCH_WINDOWS_S[burst]
        if not self._has_room() and not self.is_asyncio and self._can_wait():
            self.wait(self.room())

    def flush_soon(self) -> None:
        with self.lock:
            self._is_active = True
            if not self.is_ticking:
                self._ring()
                self.is_ticking = True

    def room(self) -> Pending:
        """Done once little is left that the socket or the daemon has not taken."""
        with self.lock:
            if self._room.is_done:
                self._room = Pending()
            if self.ending or self._has_room():
                self._room.finish()
            return self._room

    def acknowledge(self, id: int) -> None:
        with self.lock:
            self.wire.acknowledge(id)
            self._offer_room()

    def _has_room(self) -> bool:
        return self.wire.unsent_bytes <= MAX_UNSENT_BYTES and self.wire.kept_bytes <= MAX_KEPT_BYTES

    def _offer_room(self) -> None:
        if not self._room.is_done and self._has_room():
            self._room.finish()

    def _may_use_socket(self) -> bool:
        is_free = not self.wire.is_tls or threading.get_ident() == self._thread.ident
        return is_free and not self._breakage

    def _send(self) -> None:
        if self._is_sending or self.ending:
            return
        try:
            self._is_sending = True
            self.wire.frame(self.queue)
            if self._may_use_socket():
                self.wire.transmit()
        finally:
            self._is_sending = False
        self._offer_room()

    # Receiving

    def wait(self, pending: Pending, timeout: float | None = None) -> bool:
        """Blocks until `pending` is done, and says whether that was in time."""
        if pending.is_done:
            return True
        if self.ending:
            self.check_open()
        thread = threading.get_ident()
        deadline = None if timeout is None else monotonic() + timeout
        if not self._can_wait():
            raise RuntimeError(
                "cannot wait for grd in an output callback, a finalizer or a signal handler"
            )
        self.flush()
        self.flush_at = 0.0
        try:
            # Only a reply would wake a reader, so other waits are left to the background thread.
            if pending.id is None or not self._read(thread, pending, deadline):
                self._sleep(pending, deadline)
            self._hand_over()
        except BaseException:
            self._ring()
            raise
        return pending.is_done

    def _can_wait(self) -> bool:
        """False in code that has interrupted the very work that a wait would depend on."""
        is_reading = threading.get_ident() in (self._reader, self._thread.ident)
        return not is_reading and not self.lock._is_owned()  # type: ignore[attr-defined]

    def read_arrived(self) -> None:
        """Handles what has come in, unless another thread is seeing to that."""
        thread = threading.get_ident()
        if self._reader is None:
            self._read(thread, None, None)
            self._hand_over()

    def _read(self, thread: int, pending: Pending | None, deadline: float | None) -> bool:
        try:
            with self.lock:
                if self._reader is not None or self.ending or not self._may_use_socket():
                    return False
                self._reader = thread
            self._receive(is_ready=pending is None)
            while pending and not pending.is_done and not self.ending and not self._breakage:
                left = MAX_POLL_S if deadline is None else max(deadline - monotonic(), 0)
                self._receive(is_ready=bool(self._poller.poll(min(left, MAX_POLL_S) * 1000)))
                if not left:
                    break
            return not self.ending and not self._breakage
        finally:
            if self._reader == thread:
                self._reader = None

    def _receive(self, *, is_ready: bool) -> None:
        wire = self.wire
        try:
            # First whatever an interrupted reader left behind.
            self._dispatch()
            if is_ready:
                wire.receive()
                self._dispatch()
        except (Dismissed, WebSocketException) as cause:
            self._lose(str(cause))
        except (EOFError, OSError) as cause:
            # A restart in mid-message has no closing frame, so only resuming can tell.
            with self.lock:
                self._ring()
                self._breakage = str(getattr(cause, "strerror", None) or cause)

    def _dispatch(self) -> None:
        messages = self.wire.messages
        while messages or self.wire.parse():
            while messages:
                self.take(messages[0])
                del messages[0]

    def _sleep(self, pending: Pending, deadline: float | None) -> None:
        gate: SimpleQueue[None] = SimpleQueue()

        def wake() -> None:
            gate.put(None)

        try:
            pending.wakers.append(wake)
            with self.sleeping():
                if not pending.is_done:
                    gate.get(timeout=None if deadline is None else max(deadline - monotonic(), 0))
        except Empty:
            pass
        finally:
            pending.wakers.remove(wake)

    @contextlib.contextmanager
    def sleeping(self) -> Iterator[None]:
        """Has the background thread watch the socket whenever no other thread does."""
        sleeper = object()
        try:
            self._sleepers.add(sleeper)
            self._hand_over()
            yield
        finally:
            self._sleepers.discard(sleeper)

    def _should_listen(self) -> bool:
        is_needed = self.is_asyncio or bool(self._sleepers) or not self.is_ticking
        return is_needed and self._reader is None

    def _hand_over(self) -> None:
        with self.lock:
            if (self._should_listen() and not self._is_listening) or self.wire.has_output:
                self._ring()

    # The background thread

    def _ring(self) -> None:
        # A bell that is full has rung already, and one that is closed has nobody to wake.
        with contextlib.suppress(OSError):
            self._clapper.send(b"\0")

    def _serve(self) -> None:
        # A write over TLS cannot ask for that by a flag.
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGPIPE])
        try:
            while not self.ending:
                self._serve_wire()
                if not self.ending:
                    self._resume()
        except Exception as error:
            self.end(f"the connection to grd at {self.address} has failed: {error!r}")
        finally:
            self._outwait_reader()
            with self.lock:
                self.abandon_requests()
                self._room.finish()
                self._close_sockets()
            for clean_up in self.cleanups:
                clean_up()

    def _serve_wire(self) -> None:
        poller = select.poll()
        poller.register(self._bell, select.POLLIN)
        while True:
            self._read(threading.get_ident(), None, None)
            with self.lock:
                if self.ending or self._breakage:
                    return
                self._send()
                self.is_ticking = self._is_active or bool(self.queue)
                self._is_active = False
                self._is_listening = self._should_listen()
                events = select.POLLIN if self._is_listening else 0
                events |= select.POLLOUT if self.wire.has_output else 0
            poller.register(self.wire.socket, events)
            ready = dict(poller.poll(TICK_MS if self.is_ticking else None))
            if self._bell.fileno() in ready:
                self._bell.recv(4096)

    def _resume(self) -> None:
        """The old socket stays open meanwhile, since the daemon keeps a client for that long."""
        try:
            wire, accepted = resume(self._endpoint, self._secret)
        except Error as error:
            self._lose(f"{self._breakage}, and resuming failed ({error})")
            return
        self._outwait_reader()
        with self.lock:
            wire.take_over(self.wire, accepted)
            self._poller.unregister(self.wire.socket)
            self._poller.register(wire.socket, select.POLLIN)
            old, self.wire = self.wire, wire
            old.socket.close()
            self._breakage = None

    def _outwait_reader(self) -> None:
        # A descriptor that is closed under a reader could be reused, and never wake it.
        while self._reader is not None:
            sleep(TICK_MS / 1000)

    # Ending

    def _lose(self, cause: str) -> None:
        self.end(
            f"lost the connection to grd at {self.address}: {cause}. Its arrays and modules are "
            "gone; see the daemon's log, and connect again once it runs"
        )

    def end(self, reason: str) -> None:
        with self.lock:
            self._ring()
            if self.ending:
                return
            self.ending = reason
            self.flush_at = 0.0
            if self._may_use_socket():
                with contextlib.suppress(OSError):
                    self.wire.say_goodbye()
            hang_up(self.wire.socket)
            self._endpoint.abandon()

    def join(self) -> None:
        if self._can_wait():
            self._thread.join()

    def disown(self) -> None:
        """In a child of fork(), lets go of the parent's connection without disturbing it."""
        self.lock = threading.RLock()
        self.ending = (
            "this connection to grd belongs to the parent process; after a fork, connect again, "
            "and share arrays with publish() and open()"
        )
        self.is_ending_known = True
        self.flush_at = 0.0
        self._endpoint.disown()
        self._close_sockets()

    def _close_sockets(self) -> None:
        for each in (self.wire.socket, self._bell, self._clapper):
            each.close()
