"""Finds the daemon and opens WebSockets to it."""

import contextlib
import os
import socket
import ssl
import struct
import threading
from collections.abc import Iterator
from http import HTTPStatus

from websockets.client import ClientProtocol
from websockets.exceptions import InvalidStatus, InvalidURI
from websockets.protocol import State
from websockets.uri import WebSocketURI, parse_uri

from .errors import DisconnectedError, LimitError

SYSTEM_SOCKET = "/run/grd/grd.sock"
CONNECT_TIMEOUT_S = 10.0
# A daemon that restarts lets new connections wait until its devices are back.
ANSWER_TIMEOUT_S = 60.0
MAX_REFUSAL_BYTES = 500


class Endpoint:
    """Where a daemon listens. Without an address, the first `dial` searches for one."""

    def __init__(self, address: str | None, ca_file: str | os.PathLike[str] | None) -> None:
        self.is_local = not address or "://" not in address
        self.address = os.path.abspath(address) if address and self.is_local else address or ""
        self._uri = parse_url("ws://localhost" if self.is_local else self.address)
        self._tls = trust(ca_file or os.environ.get("GRD_CA_FILE")) if self._uri.secure else None
        self._must_be_own = False
        self._lock = threading.RLock()
        self._attempt: socket.socket | None = None
        self._is_abandoned = False

    @contextlib.contextmanager
    def dial(self) -> Iterator[socket.socket]:
        """Gives a socket that has shaken hands, and closes it if the block fails."""
        self._check_wanted()
        connected = self._connect()
        try:
            with self._lock:
                self._attempt = connected
            self._check_wanted()
            connected.settimeout(ANSWER_TIMEOUT_S)
            if self._must_be_own:
                check_owner(connected, self.address)
            if isinstance(connected, ssl.SSLSocket):
                secure(connected, self.address)
            shake_hands(connected, self._uri, self.address)
            yield connected
        except BaseException:
            with self._lock:
                connected.close()
            raise
        finally:
            self._attempt = None

    def abandon(self) -> None:
        """Ends another thread's `dial` and its block, and refuses later ones."""
        with self._lock:
            self._is_abandoned = True
            if attempt := self._attempt:
                hang_up(attempt)

    def disown(self) -> None:
        """In a child of fork(), lets go of the parent's attempt without disturbing it."""
        if self._attempt:
            self._attempt.close()

    def _check_wanted(self) -> None:
        if self._is_abandoned:
            raise DisconnectedError("this connection to grd is closed")

    def _connect(self) -> socket.socket:
        try:
            if self.is_local:
                return connect_path(self.address) if self.address else self._search()
            host = self._uri.host
            connected = socket.create_connection((host, self._uri.port), CONNECT_TIMEOUT_S)
            connected.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        except OSError as cause:
            tried = self.address or f"{user_socket()} or {SYSTEM_SOCKET}"
            raise unreachable(tried, cause) from None
        if not self._tls:
            return connected
        return self._tls.wrap_socket(connected, server_hostname=host, do_handshake_on_connect=False)

    def _search(self) -> socket.socket:
        try:
            connected = connect_path(user_socket())
            self.address, self._must_be_own = user_socket(), True
        except OSError:
            connected = connect_path(SYSTEM_SOCKET)
            self.address = SYSTEM_SOCKET
        return connected


def hang_up(connected: socket.socket) -> None:
    # An SSLSocket's own shutdown() would have it send in the clear from then on.
    with contextlib.suppress(OSError):
        socket.socket.shutdown(connected, socket.SHUT_RDWR)


def trust(ca_file: str | os.PathLike[str] | None) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=ca_file or None)
    except OSError as cause:
        raise ValueError(
            f"cannot read certificates from {ca_file} (ca_file or GRD_CA_FILE): {cause.strerror}"
        ) from None


def secure(connected: ssl.SSLSocket, address: str) -> None:
    try:
        connected.do_handshake()
    except ssl.SSLCertVerificationError as cause:
        raise DisconnectedError(
            f"cannot trust the certificate of {address}: {cause.verify_message.rstrip('.')}; use "
            "a host name that it lists, and give its issuer's in ca_file= or GRD_CA_FILE"
        ) from None


def unreachable(address: str, cause: OSError) -> DisconnectedError:
    cure = (
        "join the group that owns the socket"
        if isinstance(cause, PermissionError)
        else "start grd, set GRD_ADDRESS to where it listens, or use grd.local()"
    )
    return DisconnectedError(f"cannot reach grd at {address}: {cause.strerror or cause}; {cure}")


def parse_url(url: str) -> WebSocketURI:
    try:
        uri = parse_uri(url)
    except (InvalidURI, ValueError):
        raise ValueError(
            f"the address {url} is not a socket's path, ws://HOST:PORT or wss://HOST:PORT"
        ) from None
    if uri.path in ("", "/"):
        uri.path = "/v1"
    return uri


def connect_path(path: str) -> socket.socket:
    connected = socket.socket(socket.AF_UNIX)
    try:
        # With Python's own timeout, connect() fails at once whenever the backlog is full.
        timeout = struct.pack("ll", int(ANSWER_TIMEOUT_S), 0)
        connected.setsockopt(socket.SOL_SOCKET, socket.SO_SNDTIMEO, timeout)
        connected.settimeout(None)
        connected.connect(path)
        connected.settimeout(ANSWER_TIMEOUT_S)
    except BaseException:
        connected.close()
        raise
    return connected


def user_socket() -> str:
    return f"{os.environ.get('XDG_RUNTIME_DIR') or f'/tmp/grd-{os.geteuid()}'}/grd.sock"


def check_owner(connected: socket.socket, path: str) -> None:
    """The user's socket may lie under /tmp, where anyone could have got there first."""
    credentials = struct.Struct("iII")
    _, user, _ = credentials.unpack(
        connected.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, credentials.size)
    )
    if user not in (os.geteuid(), 0):
        raise DisconnectedError(
            f"another user listens at {path}; name it in GRD_ADDRESS if you trust it"
        )


def shake_hands(connected: socket.socket, uri: WebSocketURI, address: str) -> None:
    protocol = ClientProtocol(uri)
    protocol.send_request(protocol.connect())
    connected.sendall(b"".join(protocol.data_to_send()), send_flags(connected))
    while protocol.state is State.CONNECTING and not protocol.handshake_exc:
        if data := connected.recv(4096):
            protocol.receive_data(data)
            continue
        protocol.receive_eof()  # which may end the text of a refusal
        if not isinstance(protocol.handshake_exc, InvalidStatus):
            raise EOFError("it closed the connection")
    if isinstance(protocol.handshake_exc, InvalidStatus):
        response = protocol.handshake_exc.response
        text = bytes(response.body[:MAX_REFUSAL_BYTES]).decode(errors="replace").strip()
        words = "".join(each if each.isprintable() else " " for each in text)
        is_full = response.status_code == HTTPStatus.SERVICE_UNAVAILABLE
        raise (LimitError if is_full else DisconnectedError)(
            f"{address} refused this client with status {response.status_code}: {words}"
        )
    if protocol.handshake_exc:
        raise protocol.handshake_exc


def send_flags(connected: socket.socket) -> int:
    """A program may have restored SIGPIPE's default. TLS takes no flags."""
    return 0 if isinstance(connected, ssl.SSLSocket) else socket.MSG_NOSIGNAL
