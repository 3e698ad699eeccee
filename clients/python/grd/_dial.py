"""Finds the daemon and opens a WebSocket to it."""

import os
import socket
import struct

from websockets.client import ClientProtocol
from websockets.exceptions import InvalidURI
from websockets.protocol import State
from websockets.uri import WebSocketURI, parse_uri

from .errors import DisconnectedError

SYSTEM_SOCKET = "/run/grd/grd.sock"
TIMEOUT_S = 10.0


def dial(address: str | None) -> tuple[socket.socket, str]:
    """Gives a socket that has shaken hands, and the address that it reached."""
    uri = parse_url(address) if address and "://" in address else None
    try:
        if uri:
            connected = socket.create_connection((uri.host, uri.port), TIMEOUT_S)
            connected.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        elif address:
            connected = connect_path(address)
            address = os.path.abspath(address)
        else:
            connected, address = connect_default()
    except DisconnectedError:
        raise
    except OSError as cause:
        raise unreachable(address or f"{user_socket()} or {SYSTEM_SOCKET}", cause) from None
    assert address
    try:
        shake_hands(connected, uri or parse_uri("ws://localhost/v1"), address)
    except BaseException:
        connected.close()
        raise
    return connected, address


def unreachable(address: str, cause: OSError) -> DisconnectedError:
    cure = (
        "join the group that owns the socket"
        if isinstance(cause, PermissionError)
        else "start grd, set GRD_ADDRESS to where it listens, or use grd.local()"
    )
    return DisconnectedError(f"cannot reach grd at {address}: {cause.strerror or cause}; {cure}")


def parse_url(url: str) -> WebSocketURI:
    problem = f"the address {url} is neither a socket's path nor of the form ws://HOST:PORT"
    try:
        uri = parse_uri(url)
    except (InvalidURI, ValueError):
        raise ValueError(problem) from None
    if uri.secure:
        raise ValueError(problem)
    if uri.path in ("", "/"):
        uri.path = "/v1"
    return uri


def connect_path(path: str) -> socket.socket:
    connected = socket.socket(socket.AF_UNIX)
    try:
        # With Python's own timeout, connect() fails at once whenever the backlog is full.
        timeout = struct.pack("ll", int(TIMEOUT_S), 0)
        connected.setsockopt(socket.SOL_SOCKET, socket.SO_SNDTIMEO, timeout)
        connected.settimeout(None)
        connected.connect(path)
        connected.settimeout(TIMEOUT_S)
    except BaseException:
        connected.close()
        raise
    return connected


def user_socket() -> str:
    return f"{os.environ.get('XDG_RUNTIME_DIR') or f'/tmp/grd-{os.geteuid()}'}/grd.sock"


def connect_default() -> tuple[socket.socket, str]:
    path = user_socket()
    try:
        connected = connect_path(path)
    except OSError:
        return connect_path(SYSTEM_SOCKET), SYSTEM_SOCKET
    check_owner(connected, path)
    return connected, path


def check_owner(connected: socket.socket, path: str) -> None:
    """The user's socket may lie under /tmp, where anyone could have got there first."""
    credentials = struct.Struct("iII")
    _, user, _ = credentials.unpack(
        connected.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, credentials.size)
    )
    if user not in (os.geteuid(), 0):
        connected.close()
        raise DisconnectedError(
            f"another user listens at {path}; name it in GRD_ADDRESS if you trust it"
        )


def shake_hands(connected: socket.socket, uri: WebSocketURI, address: str) -> None:
    protocol = ClientProtocol(uri)
    protocol.send_request(protocol.connect())
    try:
        connected.sendall(b"".join(protocol.data_to_send()))
        while protocol.state is State.CONNECTING and not protocol.handshake_exc:
            data = connected.recv(4096)
            if not data:
                raise ConnectionError("it closed the connection")
            protocol.receive_data(data)
    except OSError as error:
        protocol.handshake_exc = error
    if protocol.handshake_exc:
        raise DisconnectedError(
            f"what listens at {address} does not answer as grd would: {protocol.handshake_exc}; "
            "check the address and the daemon's log"
        )


def fetch_descriptor(path: str, ticket: str) -> int:
    """Redeems the ticket of a buffer or a loan. The caller closes the descriptor."""
    with connect_path(path) as connected:
        request = f"GET /v1/descriptors/{ticket} HTTP/1.1\r\nHost: localhost\r\n\r\n"
        connected.sendall(request.encode())
        response, descriptors, _, _ = socket.recv_fds(connected, 4096, 1)
    if not descriptors:
        status = response.decode(errors="replace").partition("\r\n")[0]
        raise OSError(f"got no descriptor from grd ({status}); are too many files open?")
    os.set_inheritable(descriptors[0], False)
    return descriptors[0]
