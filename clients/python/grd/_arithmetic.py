"""An array's operators and reductions. Each queues calls, and returns an array at once."""

from collections.abc import Callable
from typing import Any, Protocol, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from ._base_array import BaseArray
from ._call import check_array
from ._composite import blank, converted, deliver, home, matmul, reduction, store
from ._elements import NAMES, Number, device_dtype
from ._functions.map import Map
from ._layout import Order, ShapeLike, check_order

S = TypeVar("S", bound="Arithmetic")
Axes = ShapeLike | None
# Host data counts, so that it is refused with advice and `==` is never silently false.
OPERANDS = (BaseArray, int, float, complex, np.generic, np.ndarray, list, tuple)


class Operator(Protocol):
    def __get__(self, array: S, owner: type, /) -> Callable[[S | Number], S]: ...


def operators(name: str) -> tuple[Operator, Operator, Operator]:
    """The plain, the reflected and the in-place operator for a `map` function."""
    function = getattr(Map, name) if name != "power" else power

    def plain(x: S, y: object) -> Any:
        return function(Map(*home(x)), x, y) if isinstance(y, OPERANDS) else NotImplemented

    def reflected(y: S, x: object) -> Any:
        return function(Map(*home(y)), x, y) if isinstance(x, OPERANDS) else NotImplemented

    def in_place(x: S, y: object) -> Any:
        return function(Map(*home(x)), x, y, out=x) if isinstance(y, OPERANDS) else NotImplemented

    return plain, reflected, in_place


def power(family: Map[S], x: Any, y: Any, out: S | None = None) -> S:
    """Takes NumPy's short cuts, which are quicker and more exact."""
    if type(y) in (int, float) and y in (2, 0.5) and x.dtype.kind not in "biu":
        return (family.square if y == 2 else family.sqrt)(x, out=out)
    return family.power(x, y, out=out)


class Arithmetic(BaseArray):
    __slots__ = ()

    __add__, __radd__, __iadd__ = operators("add")
    __sub__, __rsub__, __isub__ = operators("subtract")
    __mul__, __rmul__, __imul__ = operators("multiply")
    __truediv__, __rtruediv__, __itruediv__ = operators("divide")
    __floordiv__, __rfloordiv__, __ifloordiv__ = operators("floor_divide")
    __mod__, __rmod__, __imod__ = operators("remainder")
    __pow__, __rpow__, __ipow__ = operators("power")
    __and__, __rand__, __iand__ = operators("bitwise_and")
    __or__, __ror__, __ior__ = operators("bitwise_or")
    __xor__, __rxor__, __ixor__ = operators("bitwise_xor")
    __lshift__, __rlshift__, __ilshift__ = operators("left_shift")
    __rshift__, __rrshift__, __irshift__ = operators("right_shift")
    __lt__ = operators("less")[0]
    __le__ = operators("less_equal")[0]
    __gt__ = operators("greater")[0]
    __ge__ = operators("greater_equal")[0]
    __eq__ = operators("equal")[0]  # type: ignore[assignment]
    __ne__ = operators("not_equal")[0]  # type: ignore[assignment]
    __hash__ = object.__hash__

    def __neg__(self: S) -> S:
        return Map(*home(self)).negative(self)

    def __pos__(self: S) -> S:
        return Map(*home(self)).positive(self)

    def __abs__(self: S) -> S:
        return Map(*home(self)).absolute(self)

    def __invert__(self: S) -> S:
        return Map(*home(self)).invert(self)

    def __matmul__(self: S, other: S) -> S:
        return matmul(self, other) if isinstance(other, OPERANDS) else NotImplemented

    def __imatmul__(self: S, other: S) -> S:
        return deliver("@=", self @ other, self)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        """Lets `np.exp(x)` and `np.float32(2) * x` run on the device."""
        name, out = ufunc.__name__, options.pop("out", (None,))[0]
        if method == "__call__" and name == "matmul" and not options:
            return deliver("@", matmul(*inputs), out)
        if method != "__call__" or not hasattr(Map, name) or options.keys() - {"dtype"}:
            what = name if method == "__call__" else f"{name}.{method}"
            keywords = ", ".join(f"{key}=..." for key in options)
            raise TypeError(
                f"grd cannot do {what}({keywords}) on the device; give it what numpy() returns"
            )
        return getattr(Map(*home(self)), name)(*inputs, out=out, **options)

    def astype(self: S, dtype: DTypeLike, order: Order | None = None, *, copy: bool = True) -> S:
        """Converts on the device. Without `copy`, an array that needs no change is itself."""
        check_array("astype", "x", self)
        target, order = device_dtype(dtype), check_order(order or self._order)
        if target not in NAMES:
            raise TypeError("astype cannot make structs")
        if not copy:
            return converted(self, target, order)
        return store(self, blank(self, self._shape, target, order))

    def _reordered(self: S, order: Order) -> S:
        return (
            self.astype(self._dtype, order) if self._dtype in NAMES else super()._reordered(order)
        )

    def conj(self: S) -> S:
        return Map(*home(self)).conjugate(self)

    @property
    def real(self: S) -> S:
        """The array itself, or of a complex one a copy of the real parts."""
        return Map(*home(self)).real(self) if self._dtype.kind == "c" else self

    @property
    def imag(self: S) -> S:
        """A copy of the imaginary parts."""
        return Map(*home(self)).imag(self)

    def sum(
        self: S,
        axis: Axes = None,
        dtype: DTypeLike | None = None,
        out: S | None = None,
        keepdims: bool = False,
    ) -> S:
        return reduction("sum", self, axis, dtype, out, keepdims)

    def prod(
        self: S,
        axis: Axes = None,
        dtype: DTypeLike | None = None,
        out: S | None = None,
        keepdims: bool = False,
    ) -> S:
        return reduction("prod", self, axis, dtype, out, keepdims)

    def mean(
        self: S,
        axis: Axes = None,
        dtype: DTypeLike | None = None,
        out: S | None = None,
        keepdims: bool = False,
    ) -> S:
        return reduction("mean", self, axis, dtype, out, keepdims)

    def var(
        self: S,
        axis: Axes = None,
        dtype: DTypeLike | None = None,
        out: S | None = None,
        ddof: int = 0,
        keepdims: bool = False,
    ) -> S:
        return reduction("var", self, axis, dtype, out, keepdims, ddof=ddof)

    def std(
        self: S,
        axis: Axes = None,
        dtype: DTypeLike | None = None,
        out: S | None = None,
        ddof: int = 0,
        keepdims: bool = False,
    ) -> S:
        variance = self.var(axis, dtype, out, ddof, keepdims)
        return Map(*home(self)).sqrt(variance, out=variance)

    def min(self: S, axis: Axes = None, out: S | None = None, keepdims: bool = False) -> S:
        return reduction("min", self, axis, None, out, keepdims)

    def max(self: S, axis: Axes = None, out: S | None = None, keepdims: bool = False) -> S:
        return reduction("max", self, axis, None, out, keepdims)

    def argmin(self: S, axis: int | None = None, out: S | None = None, keepdims: bool = False) -> S:
        return reduction("argmin", self, axis, None, out, keepdims)

    def argmax(self: S, axis: int | None = None, out: S | None = None, keepdims: bool = False) -> S:
        return reduction("argmax", self, axis, None, out, keepdims)

    def any(self: S, axis: Axes = None, out: S | None = None, keepdims: bool = False) -> S:
        count = reduction("count_nonzero", self, axis, None, None, keepdims)
        return Map(*home(self)).not_equal(count, 0, out=out)

    def all(self: S, axis: Axes = None, out: S | None = None, keepdims: bool = False) -> S:
        count = reduction("count_nonzero", self, axis, None, None, keepdims)
        return Map(*home(self)).equal(count, self.size // (count.size or 1), out=out)
