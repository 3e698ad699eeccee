"""What a kernel may be given, besides columns' names and constants.

Where `dtype` is left out, it is the type that the kernel's parameter points to.
"""

import dataclasses
import enum
import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .._layout import ShapeLike, check_shape


class Placeholder(enum.Enum):
    """A number that only the worker knows."""

    ROWS = enum.auto()
    STAGE = enum.auto()


ROWS = Placeholder.ROWS
"""How many rows the partition has."""
STAGE = Placeholder.STAGE
"""Which of the kernel's stages this launch is, counted from 0."""


@dataclasses.dataclass(frozen=True)
class New:
    """A column that the kernel fills. It starts as zeros: one in each row, or `length` of them."""

    name: str
    length: int | None = None
    dtype: DTypeLike | None = None

    def __post_init__(self) -> None:
        if self.length is not None:
            check_length(self.name, self.length)


@dataclasses.dataclass(frozen=True)
class Scratch:
    """Zeros that last through the kernel's stages. `shape` may be a function of the row count."""

    shape: ShapeLike | Callable[[int], ShapeLike]
    dtype: DTypeLike | None = None

    def shape_for(self, rows: int) -> ShapeLike:
        return self.shape(rows) if callable(self.shape) else self.shape


@dataclasses.dataclass(frozen=True)
class Total:
    """A result of a reduce. Each partition has one, and the driver joins them with `combine`.

    They start as `initial`, which is by default the identity of a ufunc such as `np.add`.
    """

    shape: ShapeLike = ()
    combine: Callable[[Any, Any], Any] = np.add
    initial: Any = None
    dtype: DTypeLike | None = None

    def __post_init__(self) -> None:
        check_shape(self.shape)
        if self.initial is None and getattr(self.combine, "identity", None) is None:
            name = getattr(self.combine, "__name__", "this function")
            raise ValueError(f"a Total that combines with {name} needs initial=, its neutral value")
        if np.ndim(self.initial):
            raise ValueError(f"a Total's initial is one value for all elements, not {self.initial}")

    def typed(self, dtype: np.dtype[Any]) -> "Total":
        """Has its dtype, and its initial value in that."""
        combine: Any = self.combine
        given = combine.identity if self.initial is None else self.initial
        with np.errstate(invalid="ignore"):
            initial = np.asarray(given).astype(dtype)[()]
        # An identity of -1 stands for all bits, so it may wrap.
        if self.initial is not None and dtype.kind in "biu" and initial.item() != given:
            raise TypeError(f"{dtype} cannot hold initial={given}")
        return dataclasses.replace(self, dtype=dtype, initial=initial)

    def join(self, parts: Sequence[NDArray[Any]]) -> Any:
        """Gives an array, or a NumPy scalar if the shape has no axes."""
        parts = parts or [np.full(check_shape(self.shape), self.initial, self.dtype)]
        # As in np.sum, since parts that each fit in their type may add up to more.
        if self.combine is np.add and (kind := parts[0].dtype.kind) in "iu":
            parts = [part.astype(f"{kind}8") for part in parts]
        return np.asarray(functools.reduce(self.combine, parts))[()]


def check_length(name: str, length: int) -> None:
    if operator.index(length) < 1:
        raise ValueError(f"the length of the column {name!r} must be positive, not {length}")
