"""The daemon's side of an array."""

import math
from typing import TYPE_CHECKING

from ._client import Client
from ._layout import Order, Shape
from ._session import Handle, Session

if TYPE_CHECKING:
    from ._mapping import Mapping


class Storage:
    """One array of the daemon's, which its views share."""

    __slots__ = (
        "client",
        "handle",
        "is_exportable",
        "is_writable",
        "mappings",
        "order",
        "ready_for",
        "shape",
        "size",
    )

    def __init__(
        self,
        client: Client,
        handle: Handle,
        shape: Shape,
        order: Order,
        *,
        exportable: bool,
        writable: bool = True,
    ) -> None:
        self.client = client
        self.handle = handle
        self.shape = shape
        self.order = order
        self.size = math.prod(shape)
        self.is_exportable = exportable
        self.is_writable = writable
        self.mappings: dict[tuple[int, bool], Mapping] = {}
        # A launch on this session need check nothing more. None while freed or borrowed.
        self.ready_for: Session | None = client.session
