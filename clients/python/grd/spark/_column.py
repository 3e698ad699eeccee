"""A column as kernels see it, and its way from Arrow and back."""

import dataclasses
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray


@dataclasses.dataclass(frozen=True)
class Column:
    """Each row has a number, or `length` of them. The rows follow one another in memory."""

    name: str
    dtype: np.dtype[Any]
    length: int | None = None

    def shape(self, rows: int) -> tuple[int, ...]:
        return (rows,) if self.length is None else (rows, self.length)

    def from_arrow(self, values: pa.ChunkedArray) -> NDArray[Any]:
        pieces = [self._numbers_of(chunk) for chunk in values.chunks]
        return np.concatenate(pieces, dtype=self.dtype).reshape(self.shape(len(values)))

    def to_arrow(self, values: NDArray[Any]) -> pa.Array:
        numbers = pa.array(values.reshape(-1))
        if self.length is None:
            return numbers
        offsets = pa.array(np.arange(len(values) + 1) * self.length, pa.int32())
        return pa.ListArray.from_arrays(offsets, numbers)

    def _numbers_of(self, chunk: pa.Array) -> NDArray[Any]:
        if chunk.null_count:
            raise ValueError(
                f"the column {self.name!r} has nulls, which a kernel cannot take; "
                "remove them first with dropna() or fillna()"
            )
        if self.length is not None:
            self._check_lengths(chunk.value_lengths().to_numpy())
            chunk = chunk.flatten()
            if chunk.null_count:
                raise ValueError(
                    f"the column {self.name!r} has nulls inside its arrays, "
                    "which a kernel cannot take"
                )
        numbers: NDArray[Any] = chunk.to_numpy(zero_copy_only=False)
        return numbers

    def _check_lengths(self, lengths: NDArray[Any]) -> None:
        others = lengths[lengths != self.length]
        if others.size:
            raise ValueError(
                f"the column {self.name!r} has an array of length {others[0]}, "
                f"but all must have the length {self.length} that the Frame was given"
            )
