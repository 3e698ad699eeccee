"""What the threaded and the asyncio arrays share: all but the waiting."""

import dataclasses
import math
from typing import Any, Literal, NoReturn, TypeVar

import numpy as np
from numpy.typing import NDArray

from . import _transfer
from ._client import Client
from ._elements import NAMES, bfloat16, from_stored, number_text, to_stored, wire_type
from ._future import Future
from ._layout import (
    Order,
    Shape,
    ShapeLike,
    check_order,
    has_one_layout,
    reshaped,
    select,
    squeezed,
)
from ._loan import Loan
from ._pending import Steps
from ._session import Handle, Session, request
from ._storage import Storage

Access = Literal["in", "out", "inout"]
A = TypeVar("A", bound="BaseArray")


def check_access(access: str) -> None:
    if access not in ("in", "out", "inout"):
        raise ValueError(f'access must be "in", "out" or "inout", not {access!r}')


def milliseconds(timeout: float | None) -> int | None:
    return None if timeout is None or timeout == math.inf else max(math.ceil(timeout * 1000), 0)


@dataclasses.dataclass(frozen=True)
class Argument:
    """An array with the access that a launch promises. See `Array.with_access`."""

    array: "BaseArray"
    access: Access


class BaseArray:
    __slots__ = ("__weakref__", "_dtype", "_offset", "_order", "_shape", "_storage", "_text")

    def __init__(
        self, storage: Storage, dtype: np.dtype[Any], shape: Shape, order: Order, offset: int = 0
    ) -> None:
        self._storage = storage
        self._dtype = dtype
        self._shape = shape
        self._order = order
        self._offset = offset
        self._text = f"{{{self._members()}}}"

    @classmethod
    def _make(
        cls: type[A],
        client: Client,
        shape: Shape,
        dtype: np.dtype[Any],
        order: Order,
        *,
        exportable: bool,
    ) -> A:
        name, scale = wire_type(dtype)
        stored = shape
        if dtype not in NAMES:
            stored = (*shape, scale) if order == "C" else (scale, *shape)
        text = request(
            "array", dtype=name, shape=stored, order=order, exportable=bool(exportable) or None
        )
        size = math.prod(shape) * dtype.itemsize
        client.staging.make_way(size)
        handle = Handle(client.session, client.session.post("the new array", text))
        handle.count(size)
        storage = Storage(client, handle, shape, order, exportable=exportable)
        return cls(storage, dtype, shape, order)

    @property
    def shape(self) -> tuple[int, ...]:
        return self._shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._dtype

    @property
    def order(self) -> Order:
        return self._order

    @property
    def ndim(self) -> int:
        return len(self._shape)

    @property
    def size(self) -> int:
        return math.prod(self._shape)

    @property
    def nbytes(self) -> int:
        return self.size * self._dtype.itemsize

    @property
    def writable(self) -> bool:
        """False for an array that was opened under a read-only name."""
        return self._storage.is_writable

    @property
    def T(self: A) -> A:
        """The transpose, as a view in the other order."""
        order: Order = "F" if self._order == "C" else "C"
        return type(self)(self._storage, self._dtype, self._shape[::-1], order, self._offset)

    def reshape(self: A, *shape: ShapeLike, order: Order = "C") -> A:
        """A view if that is contiguous, and otherwise a copy. One length may be -1."""
        new_shape = reshaped(self.size, shape[0] if len(shape) == 1 else shape)
        source = self
        if check_order(order) != self._order and not has_one_layout(self._shape):
            if squeezed(new_shape) == squeezed(self._shape):
                order = self._order
            else:
                source = self._reordered(order)
        return type(self)(source._storage, self._dtype, new_shape, order, source._offset)

    def __len__(self) -> int:
        if not self._shape:
            raise TypeError("an array with no dimensions has no length")
        return self._shape[0]

    def __repr__(self) -> str:
        dtype = NAMES.get(self._dtype, self._dtype)
        return f"<grd array of {dtype}, shape {self._shape}, order {self._order}>"

    def __reduce__(self) -> NoReturn:
        raise TypeError(
            "a device array cannot be pickled; copy() or publish() it, or send its numpy()"
        )

    def with_access(self, access: Access) -> Argument:
        """For a launch: overrides the access that the parameter's type implies."""
        check_access(access)
        return Argument(self, access)

    def fill(self, value: Any, *, device: int | None = None) -> None:
        """Sets every element, converting as NumPy would."""
        stored = to_stored(value, self._dtype)
        if stored.ndim:
            raise ValueError(f"fill takes one value, not an array of shape {stored.shape}")
        client = self._use(writes=True)
        session, device = client.session, client.check_device(device)
        if self._dtype in NAMES:
            fields = f',{self._members()},"value":{number_text(from_stored(stored)[()])}'
            session.post_step("the fill", session.task("fill", device=device) + fields)
        elif self.size:
            session.check_not_recording("the write that fills an array of structs")
            # The daemon knows a struct only as bytes, so one is written and then doubled.
            flat = self.reshape(-1, order=self._order)
            _transfer.write_by_socket(client, self._span(device), as_bytes(stored, "C"), 0)
            done = 1
            while count := min(done, self.size - done):
                flat._view(slice(done, done + count))._copy_from(flat._view(slice(count)), device)
                done += count

    def copy(
        self: A, order: Order = "C", *, exportable: bool = False, device: int | None = None
    ) -> A:
        """A new array with the same contents, made on the device. As in NumPy, it is row-major."""
        client = self._use(writes=False)
        device, order = client.check_device(device), check_order(order)
        result = self._make(client, self._shape, self._dtype, order, exportable=exportable)
        result._copy_from(self, device)
        return result

    def preload(self, device: int | None = None) -> None:
        """Starts to bring these elements to a device; by default, to where most of them are."""
        client = self._use(writes=False)
        task = client.session.task("preload", device=client.check_device(device))
        client.session.post("the preload", f"{task},{self._members()}")

    def upload(self, host: NDArray[Any], *, device: int | None = None) -> Future:
        """Starts a write from a host array, which must stay unchanged until the future is done."""
        return self._start("write", host, device)

    def download(self, host: NDArray[Any]) -> Future:
        """Starts a read into a host array, which has the values once the future is done."""
        return self._start("read", host, None)

    def borrow(self, access: Access = "inout", device: int | None = None) -> Loan:
        """Lends this array's own memory to PyTorch or CuPy, for a `with` or `async with` block."""
        check_access(access)
        return Loan(self, access, device)

    def free(self) -> None:
        """Frees the array and all its views now, rather than when they are collected."""
        storage = self._storage
        if any(loan.array == storage.handle.id for loan in storage.client.loans):
            raise RuntimeError("cannot free an array while it is borrowed")
        storage.ready_for = None
        storage.mappings.clear()
        storage.handle.free()

    # For the subclasses and the rest of the package

    @property
    def _session(self) -> Session:
        return self._storage.client.session

    def _reordered(self: A, order: Order) -> A:
        raise ValueError(
            f"reshaping {self!r} in order {order} would move its elements; "
            f'give order="{self._order}", or reshape what numpy() returns'
        )

    def _overlaps(self, other: "BaseArray") -> bool:
        return self._storage is other._storage and overlap(self._elements(), other._elements())

    def _live_id(self) -> int:
        if self._storage.handle.is_freed:
            raise ValueError("this array has been freed")
        return self._storage.handle.id

    def _members(self) -> str:
        members = f'"array":{self._storage.handle.id}'
        if self.size == self._storage.size:
            return members
        scale = wire_type(self._dtype)[1]
        return f'{members},"offset":{self._offset * scale},"count":{self.size * scale}'

    def _span(self, device: int | None = None) -> _transfer.Span:
        name, scale = wire_type(self._dtype)
        unit = self._dtype.itemsize // scale
        return _transfer.Span(self._storage.handle.id, self._offset * scale, name, unit, device)

    def _elements(self) -> range:
        return range(self._offset, self._offset + self.size)

    def _use(self, *, writes: bool, session: Session | None = None, whole: bool = False) -> Client:
        """Checks that a task may use this array now."""
        storage = self._storage
        client = storage.client
        if session and session is not client.session:
            raise ValueError(
                "this array belongs to another connection; share it with publish() and open()"
            )
        if storage.ready_for:
            return client
        if storage.handle.is_freed:
            raise ValueError("this array has been freed")
        elements = range(storage.size) if whole else self._elements()
        for loan in client.loans:
            is_same = loan.array == storage.handle.id and overlap(loan.elements, elements)
            if is_same and (writes or loan.is_writable):
                loan.hold_up(client.session.caller())
        return client

    def _pick(self: A, key: Any) -> tuple[A, bool]:
        offset, shape, is_scalar = select(self._shape, self._order, key)
        view = type(self)(self._storage, self._dtype, shape, self._order, self._offset + offset)
        return view, is_scalar

    def _view(self: A, key: Any) -> A:
        return self._pick(key)[0]

    def _zero_each_round(self) -> None:
        """A new array is zeros, but one that is made in a recording is new only once."""
        if self._session.recording():
            self._session.post_step("the zeroing", f'"op":"fill",{self._members()},"value":0')

    def _copy_from(self, source: "BaseArray", device: int | None) -> None:
        session = self._use(writes=True).session
        source._use(writes=False, session=session)
        is_alike = source._order == self._order or has_one_layout(self._shape)
        if source._dtype != self._dtype or source._shape != self._shape:
            raise ValueError(f"cannot copy {source!r} to {self!r}: type and shape must agree")
        if not is_alike and self._dtype not in NAMES:
            raise ValueError(
                f"cannot copy {source!r} to order {self._order}: the device does not reorder "
                f'structs; keep order="{source._order}", or reorder what numpy() returns'
            )
        if source._overlaps(self):
            if is_alike and source._offset == self._offset:
                return
            source = source.copy(source._order, device=device)
        if is_alike:
            task = session.task("copy", device=device)
            session.post_step("the copy", f'{task},"from":{source._text},"to":{self._text}')
        else:
            task = session.task("call", device=device)
            arguments = f'{{"x":{source._shaped_text()},"out":{self._shaped_text()}}}'
            session.post_step("the copy", f'{task},"fn":"tensor.cast","args":{arguments}')

    def _shaped_text(self) -> str:
        """As an argument of a call."""
        if self._shape == self._storage.shape and self._order == self._storage.order:
            return self._text
        return f'{self._text[:-1]},"shape":{list(self._shape)},"order":"{self._order}"}}'

    def _prepare(self, values: Any, device: int | None) -> NDArray[np.uint8] | None:
        """Assigns what takes no transfer. For the rest, gives the bytes to write."""
        if isinstance(values, BaseArray):
            self._copy_from(values, device)
            return None
        stored = to_stored(values, self._dtype)
        if not stored.ndim and (self.size != 1 or self._session.recording()):
            self.fill(stored, device=device)
            return None
        self._session.check_not_recording("a write of host values")
        self._use(writes=True)
        if stored.shape != self._shape:
            try:
                stored = np.broadcast_to(stored, self._shape)
            except ValueError:
                raise ValueError(
                    f"cannot assign values of shape {stored.shape} to {self!r}"
                ) from None
        return as_bytes(stored, self._order)

    def _write(self, values: Any, device: int | None) -> Steps[None]:
        device = self._storage.client.check_device(device)
        host = self._prepare(values, device)
        if host is not None:
            yield from _transfer.write(self._storage.client, self._span(device), host)

    def _fits(self, host: NDArray[Any]) -> bool:
        is_contiguous = host.flags.c_contiguous if self._order == "C" else host.flags.f_contiguous
        return is_contiguous and host.dtype == self._dtype and host.shape == self._shape

    def _read(self, out: NDArray[Any] | None = None) -> Steps[NDArray[Any]]:
        client = self._use(writes=False)
        client.session.check_not_recording("a read")
        if out is not None:
            self._check_out(out)
        is_direct = out is not None and self._fits(out)
        stored = out if is_direct else np.empty(self._shape, self._dtype, self._order)
        assert stored is not None
        yield from _transfer.read(client, self._span(), as_bytes(stored, self._order))
        if out is None:
            return from_stored(stored)
        if not is_direct:
            out[...] = stored if out.dtype == bfloat16 else from_stored(stored)
        return out

    def _check_out(self, out: NDArray[Any]) -> None:
        if not isinstance(out, np.ndarray):
            raise TypeError(f"out must be a NumPy array, not {type(out).__name__}")
        dtypes = (self._dtype, np.float32) if self._dtype == bfloat16 else (self._dtype,)
        if out.shape != self._shape or out.dtype.newbyteorder("<") not in dtypes:
            raise ValueError(f"out is of {out.dtype} and shape {out.shape}, but this is {self!r}")
        if not out.flags.writeable:
            raise ValueError("out is read-only")

    def _item(self) -> Steps[Any]:
        return (yield from self._read())[()]

    def _only_element(self) -> Steps[Any]:
        if self.size != 1:
            raise TypeError(f"an array of {self.size} elements is not one number")
        return (yield from self._read()).item()

    def _start(self, op: str, host: NDArray[Any], device: int | None) -> Future:
        client = self._use(writes=op == "write")
        span = self._span(client.check_device(device))
        if op == "read":
            self._check_out(host)
        task = None
        if isinstance(host, np.ndarray) and self._fits(host):
            task = _transfer.shared_task(client, op, span, as_bytes(host, self._order))
        if not task:
            raise ValueError(
                "upload and download take a contiguous, non-empty part of this connection's "
                f"host_array() with the type, shape and order of {self!r}"
                "; set() and numpy() take any array"
            )
        return Future(client, task, f"the {op}")

    def _pin(self, *, pinned: bool) -> Steps[None]:
        id = self._live_id()
        pending = self._session.ask(request("pin", array=id, pinned=pinned))
        yield pending
        self._session.conclude(pending, id)

    def _publish(self, name: str, writable: bool, keep: bool) -> Steps[None]:
        storage, id = self._storage, self._live_id()
        is_alike = self._order == storage.order or has_one_layout(self._shape)
        if self._shape != storage.shape or not is_alike:
            raise ValueError(
                "only a whole array can be published, in the shape and order that it was made "
                "with; copy() this view first"
            )
        yield from self._session.confirm(id)
        yield from self._session.call("publish", array=id, name=name, writable=writable, keep=keep)

    def _signal(self) -> Steps[int]:
        session = self._use(writes=False, whole=True).session
        id = self._storage.handle.id
        yield from session.confirm(id)
        pending = session.ask(session.task("signal", array=id))
        yield pending
        return int(session.conclude(pending, id)["version"])

    def _wait(self, after: int, timeout: float | None) -> Steps[int]:
        session, id = self._session, self._live_id()
        text = request("wait", array=id, after=int(after), timeout_ms=milliseconds(timeout))
        pending = session.ask(text)
        try:
            yield pending
        finally:
            if not pending.is_done:
                session.notify(request("cancel", request=pending.id))
        return int(session.conclude(pending, id)["version"])


def overlap(first: range, second: range) -> bool:
    return max(first.start, second.start) < min(first.stop, second.stop)


def as_bytes(host: NDArray[Any], order: Order) -> NDArray[np.uint8]:
    """A view if `host` is contiguous in that order, and otherwise a copy."""
    return np.asarray(host).ravel(order).view(np.uint8)
