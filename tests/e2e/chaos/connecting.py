"""A first hello and the fetching of a descriptor, either of which a restart may cut short."""

import contextlib
import mmap
import os
import types

import numpy as np
from websockets.exceptions import ConnectionClosed, InvalidMessage

from descriptors import redeem
from wire import Client


def connect(address, **hello):
    while True:
        with contextlib.suppress(
            ConnectionClosed, InvalidMessage, ConnectionResetError, BrokenPipeError
        ):
            return Client(address, resumes=True, options={"open_timeout": 60}, **hello)


def map_ticket(address, ticket):
    while True:
        with contextlib.suppress(ConnectionResetError, BrokenPipeError):
            response, descriptors = redeem(types.SimpleNamespace(socket=address), ticket)
            if response:
                break
    assert descriptors, response
    memory = mmap.mmap(descriptors[0], 0)
    os.close(descriptors[0])
    return np.frombuffer(memory, "uint32")
