"""A partition's columns: in a worker's memory, and in the daemon."""

import dataclasses
import hashlib
from collections.abc import Iterable
from typing import Any

import pyarrow as pa
from numpy.typing import NDArray

import grd

from ._column import Column


@dataclasses.dataclass
class Partition:
    """In the daemon. The arrays that are `shared` belong to a cache, and never change."""

    gpu: grd.Connection
    rows: int
    arrays: dict[str, grd.Array]
    shared: set[str] = dataclasses.field(default_factory=set)

    def put(self, name: str, array: grd.Array) -> None:
        self.arrays[name] = array
        self.shared.discard(name)

    def make_writable(self, name: str) -> None:
        if name in self.shared:
            self.put(name, self.arrays[name].copy())


@dataclasses.dataclass
class HostPartition:
    rows: int
    arrays: dict[str, NDArray[Any]]

    @classmethod
    def of(cls, table: pa.Table, columns: Iterable[Column]) -> "HostPartition":
        arrays = {column.name: column.from_arrow(table[column.name]) for column in columns}
        return cls(table.num_rows, arrays)

    def digest(self) -> str:
        """Differs if any value does, or the order of the rows."""
        hashed = hashlib.sha256(self.rows.to_bytes(8, "little"))
        for values in self.arrays.values():
            hashed.update(values.data)
        return hashed.hexdigest()[:32]

    def upload(self, gpu: grd.Connection) -> Partition:
        arrays = {name: gpu.asarray(values) for name, values in self.arrays.items()}
        return Partition(gpu, self.rows, arrays)
