"""What the threaded and the asyncio connections share: all but the waiting."""

import contextlib
import copy
import math
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NoReturn

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ._base_array import A, BaseArray, milliseconds
from ._buffers import share
from ._call import call_text
from ._client import Client, Options, Priority, check_options
from ._composite import converted
from ._elements import NAMES, bfloat16, device_dtype, wire_type
from ._events import Events, Topic
from ._functions import Functions
from ._future import Future
from ._graph import Graph
from ._kernel import BaseModule, Kernel, source_code
from ._layout import Order, ShapeLike, check_order, check_shape
from ._local import LocalDaemon
from ._pending import Steps
from ._session import create, request, to_json
from ._sparse import SparseMatrix, canonical_csr, entry_type
from ._storage import Storage
from .errors import UnsupportedError

MAX_TAG_BYTES = 128


def start_local(
    program: str | os.PathLike[str] | None,
    settings: Mapping[str, object] | None,
    options: Options,
    caller: Callable[[], int],
    *,
    is_asyncio: bool,
) -> Client:
    check_options(options)
    daemon = LocalDaemon(program, settings or {})
    try:
        return Client(daemon.address, options, caller, is_asyncio=is_asyncio, daemon=daemon)
    except BaseException:
        daemon.stop()
        raise


class BaseConnection(Functions[A]):
    _array_type: type[A]

    def __init__(self, client: Client) -> None:
        super().__init__(client, self._array_type)
        self._client = client
        self._session = client.session

    @property
    def address(self) -> str:
        """Where the daemon listens, for other processes to connect to."""
        return self._session.address

    @property
    def devices(self) -> list[dict[str, Any]]:
        """The daemon's devices, as they were when this client connected."""
        return copy.deepcopy(self._client.devices)

    @property
    def priority(self) -> Priority:
        """As granted on connecting: the one asked for, or the user's highest if that is lower."""
        return self._client.priority

    def __repr__(self) -> str:
        return f"<grd connection to {self.address}{', closed' if self._session.ending else ''}>"

    def __reduce__(self) -> NoReturn:
        raise TypeError("a connection cannot be pickled; send its address, and connect again")

    def zeros(
        self,
        shape: ShapeLike,
        dtype: DTypeLike = float,
        order: Order = "C",
        *,
        exportable: bool = False,
    ) -> A:
        """A new array, which takes no memory until it is used. `exportable` allows `borrow`."""
        array = self._array_type._make(
            self._client,
            check_shape(shape),
            device_dtype(dtype),
            check_order(order),
            exportable=exportable,
        )
        array._zero_each_round()
        return array

    def call(
        self,
        function: str,
        /,
        *,
        device: int | None = None,
        timeout_ms: int | None = None,
        **arguments: Any,
    ) -> None:
        """Queues a library function, such as "blas.gemm", and returns at once."""
        text = call_text(self._client, function, arguments, device, timeout_ms, arguments)
        self._session.post_step(f"the call of {function}", text)

    def submit(
        self,
        function: str,
        /,
        *,
        timed: bool = False,
        device: int | None = None,
        timeout_ms: int | None = None,
        **arguments: Any,
    ) -> Future:
        """Calls, and gives a future. With `timed`, its result is a Timing."""
        text = call_text(self._client, function, arguments, device, timeout_ms, arguments)
        return Future(self._client, text, f"the call of {function}", timed=timed)

    def record(self) -> Graph:
        """Keeps the tasks that this thread or task makes in the block, instead of running them."""
        return Graph(self._client)

    @contextlib.contextmanager
    def tag(self, tag: str) -> Iterator[None]:
        """Labels the tasks that this thread or task makes in the block, for progress and cancel."""
        if not isinstance(tag, str) or not 0 < len(tag.encode()) <= MAX_TAG_BYTES:
            raise ValueError(f"a tag is text of 1 to {MAX_TAG_BYTES} bytes, not {tag!r}")
        token = self._session.tag.set(f',"tag":{to_json(tag)}')
        try:
            yield
        finally:
            self._session.tag.reset(token)

    def events(self, *topics: Topic, everyone: bool = False) -> Events:
        """Subscribes for the length of a block. `everyone` takes an administrator."""
        return Events(self._client, self._client.subscriptions, topics, everyone)

    def _asarray(
        self,
        values: Any,
        like: DTypeLike | None,
        order: Order | None,
        exportable: bool,
        device: int | None,
    ) -> Steps[A]:
        device = self._client.check_device(device)
        if isinstance(values, BaseArray):
            values._use(writes=False, session=self._session)
            assert isinstance(values, self._array_type)
            dtype = values.dtype if like is None else device_dtype(like)
            is_enough = values._storage.is_exportable or not exportable
            if is_enough and dtype == values.dtype and order in (None, values.order):
                if device is not None:
                    values.preload(device)
                return values
            order = order or values.order
            if dtype in NAMES and values.dtype in NAMES:
                array = values._make(
                    self._client, values.shape, dtype, check_order(order), exportable=exportable
                )
                return self.tensor.cast(values, out=array, device=device)
            values = yield from values._read()
        elif like is None:
            values = np.asarray(values)
            dtype = device_dtype(values.dtype)
        else:
            dtype = device_dtype(like)
            values = np.asarray(values, None if dtype == bfloat16 else dtype)
        self._session.check_not_recording("a write of host values")
        if order is None:
            order = "F" if values.flags.f_contiguous and not values.flags.c_contiguous else "C"
        array = self.zeros(values.shape, dtype, order, exportable=exportable)
        yield from array._write(values, device)
        return array

    def _sparse_matrix(self, matrix: Any, like: DTypeLike | None) -> Steps[SparseMatrix[A]]:
        if isinstance(matrix, self._array_type):
            dense = converted(matrix, entry_type(matrix.dtype, like))
            count = yield from self.reduce.count_nonzero(dense)._only_element()
            indptr, indices, values = self.sparse.from_dense(dense, count)
        else:
            matrix = canonical_csr(matrix, like)
            indptr = yield from self._asarray(matrix.indptr, None, None, False, None)
            indices = yield from self._asarray(matrix.indices, indptr.dtype, None, False, None)
            values = yield from self._asarray(matrix.data, None, None, False, None)
        return SparseMatrix(matrix.shape, indices, values, indptr=indptr)

    def _host_array(self, like: ShapeLike, dtype: DTypeLike, order: Order) -> Steps[NDArray[Any]]:
        shape, dtype, order = check_shape(like), device_dtype(dtype), check_order(order)
        if dtype == bfloat16:
            raise TypeError(
                "NumPy would store what is assigned to a host array of bfloat16 as raw bits; make "
                "one of uint16 for the bits and transfer its view(grd.bfloat16), or give set() and "
                "numpy() float32 values"
            )
        if not self._session.is_local:
            raise UnsupportedError("host_array needs a connection through the Unix socket")
        size = max(math.prod(shape) * dtype.itemsize, 1)
        self._client.staging.make_way(size)
        memory = yield from share(self._session, size)
        memory.handle.count(size)
        return np.ndarray(shape, dtype, memory, order=order)

    def _kernel(
        self, source: str, name: str, options: Sequence[str], headers: Mapping[str, str] | None
    ) -> Steps[Kernel]:
        code = source_code(source)
        module = yield from BaseModule._build(self._client, code, [name], options, headers)
        return next(iter(module.values()))

    def _open(self, name: str, like: DTypeLike | None, timeout: float | None) -> Steps[A]:
        waits = timeout != 0
        timeout_ms = milliseconds(timeout) if waits else None
        text = request("open", name=name, wait=waits, timeout_ms=timeout_ms)
        handle, reply = yield from create(self._session, text)
        shape, order = tuple(reply["shape"]), reply["order"]
        dtype = device_dtype(reply["dtype"] if like is None else like)
        wire_name, scale = wire_type(dtype)
        fits = wire_name == reply["dtype"]
        if dtype not in NAMES:
            fits &= (shape[-1:] if order == "C" else shape[:1]) == (scale,)
            shape = shape[:-1] if order == "C" else shape[1:]
        if not fits:
            raise ValueError(
                f"{name} is of {reply['dtype']} and shape {tuple(reply['shape'])}, "
                f"so it cannot be opened as {dtype}"
            )
        storage = Storage(
            self._client,
            handle,
            shape,
            order,
            exportable=reply["exportable"],
            writable=reply["writable"],
        )
        return self._array_type(storage, dtype, shape, order)

    def _cancel(self, tag: str) -> Steps[int]:
        self._session.expect_cancellations()
        return int((yield from self._query("cancel", "cancelled", tag=tag)))

    def _query(self, op: str, member: str, **fields: Any) -> Steps[Any]:
        """Gives one member of the reply."""
        return (yield from self._session.call(op, **fields))[member]

    def _status(self) -> Steps[dict[str, Any]]:
        reply = yield from self._session.call("status")
        return {key: value for key, value in reply.items() if key not in ("id", "ok")}

    def _unpublish(self, name: str) -> Steps[None]:
        yield from self._session.call("unpublish", name=name)
