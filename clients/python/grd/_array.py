"""The threaded client's array."""

from collections.abc import Iterator
from typing import Any, overload

from numpy.typing import DTypeLike, NDArray

from ._arithmetic import Arithmetic


class Array(Arithmetic):
    """An array in the daemon, or a contiguous view of one. It is freed when collected."""

    __slots__ = ()

    def numpy(self, out: NDArray[Any] | None = None) -> NDArray[Any]:
        """Waits for the work that writes this array, and gives its contents."""
        return self._session.run(self._read(out))

    def set(self, values: Any, *, device: int | None = None) -> None:
        """Overwrites the array with a scalar, host values or another device array."""
        self._session.run(self._write(values, device))

    @overload
    def __getitem__(self, key: slice) -> "Array": ...
    @overload
    def __getitem__(self, key: Any) -> Any: ...
    def __getitem__(self, key: Any) -> Any:
        view, is_scalar = self._pick(key)
        return self._session.run(view._item()) if is_scalar else view

    def __setitem__(self, key: Any, values: Any) -> None:
        self._view(key).set(values)

    def __iter__(self) -> Iterator[Any]:
        # One read serves all the elements of a vector.
        return iter(self.numpy()) if self.ndim == 1 else map(self._view, range(len(self)))

    def __bool__(self) -> bool:
        if self.size != 1:
            raise ValueError(f"an array of {self.size} elements is neither true nor false")
        return bool(self.numpy())

    def __int__(self) -> int:
        return int(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __complex__(self) -> complex:
        return complex(self.item())

    def __index__(self) -> int:
        if self.ndim or self._dtype.kind not in "iu":
            raise TypeError(f"only an integer without axes is an index, not {self!r}")
        return int(self)

    def __round__(self, ndigits: int | None = None) -> Any:
        return round(self.item(), ndigits)

    def __format__(self, spec: str) -> str:
        return format(self.item(), spec) if spec else str(self)

    def item(self) -> Any:
        """Waits for the only element, and gives it as a Python number."""
        return self._session.run(self._only_element())

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("NumPy can only have a copy of a device array; see borrow()")
        values = self.numpy()
        return values if dtype is None else values.astype(dtype, copy=False)

    def pin(self) -> None:
        """Keeps the whole array from being evicted from any device that it is on, or comes to."""
        self._session.run(self._pin(pinned=True))

    def unpin(self) -> None:
        """Lets it be evicted again, however often it was pinned."""
        self._session.run(self._pin(pinned=False))

    def publish(self, name: str, *, writable: bool = False, keep: bool = False) -> None:
        """Lets any client open this array. With `keep`, the name outlives this connection."""
        self._session.run(self._publish(name, writable, keep))

    def signal(self) -> int:
        """Waits for the earlier writes, raises the array's version by one, and gives it."""
        return self._session.run(self._signal())

    def wait(self, after: int = 0, timeout: float | None = None) -> int:
        """Waits until the array's version is above `after`, and gives it."""
        return self._session.run(self._wait(after, timeout))
