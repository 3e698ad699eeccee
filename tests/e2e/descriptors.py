"""Redeeming tickets, as docs/sharing.md describes it."""

import contextlib
import mmap
import os
import socket
from pathlib import Path

import numpy as np


def redeem(daemon, ticket):
    """Returns the response's text and its descriptors."""
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(30)
        connection.connect(str(daemon.socket))
        request = f"GET /v1/descriptors/{ticket} HTTP/1.1\r\nHost: localhost\r\n\r\n"
        connection.sendall(request.encode())
        response, descriptors, _, _ = socket.recv_fds(connection, 4096, 1)
    return response.decode(), descriptors


def map_ticket(daemon, ticket, dtype):
    """A memfd's whole memory, as a NumPy array."""
    _, [descriptor] = redeem(daemon, ticket)
    memory = mmap.mmap(descriptor, 0)
    os.close(descriptor)
    return np.frombuffer(memory, dtype)


def count_descriptors(daemon, name):
    """How many of the daemon's descriptors are memfds of this name."""
    count = 0
    for link in Path(f"/proc/{daemon.process.pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            count += os.readlink(link).startswith(f"/memfd:{name}")
    return count
