"""`Array.borrow`: a task that lasts as long as a `with` block."""

import asyncio
from collections.abc import Coroutine
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _asyncio
from ._client import Loaned
from ._descriptors import redeem
from ._dlpack import Borrowed
from ._elements import bfloat16
from ._mapping import Mapping, map_allocation
from ._pending import Pending, Steps
from ._session import request
from ._wire import Message

if TYPE_CHECKING:
    from ._base_array import Access, BaseArray


class Loan:
    """Gives a `Borrowed` to a `with` or `async with` block."""

    def __init__(self, array: "BaseArray", access: "Access", device: int | None) -> None:
        if not array._storage.is_exportable:
            raise ValueError(
                "only an array made with exportable=True can be borrowed; "
                "copy(exportable=True) gives one"
            )
        if not array.size:
            raise ValueError("an empty array has no memory to borrow")
        self._array = array
        self._access = access
        self._device = device
        self._pending: Pending | None = None
        self._loaned: Loaned | None = None
        self._lent: tuple[Mapping, Borrowed] | None = None

    def _begin(self) -> Steps[Borrowed]:
        if self._pending:
            raise RuntimeError("this loan is in use; call borrow() again for another")
        array, storage = self._array, self._array._storage
        is_writable = self._access != "in"
        client = array._use(writes=is_writable)
        session = client.session
        task = session.task("borrow", access=self._access, device=self._device)
        try:
            self._pending = pending = Pending()
            with session.lock:
                self._loaned = Loaned(
                    storage.handle.id, array._elements(), is_writable, session.caller()
                )
                client.loans = [*client.loans, self._loaned]
                storage.ready_for = None
                session.enqueue([(f"{task},{array._members()}", pending)])
            yield pending
            reply = session.conclude(pending, storage.handle.id)
            mapping = yield from self._map(reply, is_writable)
            is_bfloat16 = array.dtype == bfloat16
            dtype = np.dtype(np.uint16) if is_bfloat16 else array.dtype
            offset_bytes = array._offset * dtype.itemsize
            view = Borrowed(mapping, offset_bytes, array.shape, dtype, array.order, is_bfloat16)
            self._lent = mapping, view
            return view
        except BaseException:
            self._abandon()
            raise

    def _map(self, reply: Message, is_writable: bool) -> Steps[Mapping]:
        storage = self._array._storage
        key = (reply["allocation"], is_writable)
        mapping = storage.mappings.get(key)
        if mapping is None:
            uuid = storage.client.devices[reply["device"]].get("uuid")
            mapping = yield from redeem(
                storage.client.session,
                reply["ticket"],
                lambda descriptor: map_allocation(descriptor, reply["size"], uuid, is_writable),
            )
            # The mapping of an allocation that the array has left would keep its memory alive.
            kept = {old: value for old, value in storage.mappings.items() if old[0] == key[0]}
            storage.mappings = {**kept, key: mapping}
        return mapping

    def _abandon(self) -> None:
        """Gives up a loan that nobody has used, without harming the array if that can be helped."""
        pending, session = self._pending, self._array._session
        self._forget()
        if not pending or pending.id is None:
            return
        # Releasing a loan that has not begun would cancel it, and spoil what it could write. An
        # "out" loan has promised to overwrite, so that one must be spoiled.
        text = request("release", loan=pending.id, spoil=self._access == "out")
        pending.wakers.append(lambda: session.notify(text))
        if pending.is_done:
            session.notify(text)

    def _release(self, *, spoil: bool) -> None:
        pending, session = self._pending, self._array._session
        assert pending
        session.notify(request("release", loan=pending.id, spoil=spoil))
        self._forget()
        session.flush()

    def _forget(self) -> None:
        storage = self._array._storage
        client = storage.client
        with client.session.lock:
            client.loans = [loan for loan in client.loans if loan is not self._loaned]
            is_lent = any(loan.array == storage.handle.id for loan in client.loans)
            if not is_lent and not storage.handle.is_freed:
                storage.ready_for = client.session
        self._pending = self._loaned = self._lent = None

    def __enter__(self) -> Borrowed:
        return self._array._session.run(self._begin())

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        assert self._lent
        mapping, view = self._lent
        has_failed = True
        try:
            view.end()
            mapping.synchronize()
            # An "out" loan starts from memory with any contents, which must not pass for a result.
            has_failed = kind is not None and self._access == "out"
        finally:
            self._release(spoil=has_failed)

    def __aenter__(self) -> Coroutine[Any, Any, Borrowed]:
        return _asyncio.begin(self._array._session, self._begin())

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        # Even if this task is cancelled, the loan must end, and only after the GPU's work has.
        await asyncio.shield(asyncio.get_running_loop().run_in_executor(None, self.__exit__, kind))
