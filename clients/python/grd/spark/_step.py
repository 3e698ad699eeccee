"""A step is one kernel with its arguments, and a plan is the steps of one pass."""

import dataclasses
from collections.abc import Iterable, Sequence
from typing import Any, Literal

import numpy as np

import grd

from ._arguments import ROWS, STAGE, Scratch, Total
from ._column import Column
from ._kernel import Kernel
from ._partition import Partition

Access = Literal["read", "change", "create"]


@dataclasses.dataclass(frozen=True)
class Use:
    """A column as an argument."""

    column: Column
    access: Access


@dataclasses.dataclass(frozen=True)
class Step:
    """The arguments have been checked: each column is a Use, and each Scratch and Total typed."""

    kernel: Kernel
    arguments: Sequence[Any]

    @property
    def totals(self) -> list[Total]:
        return [argument for argument in self.arguments if isinstance(argument, Total)]

    @property
    def written(self) -> list[Column]:
        return self.columns("change", "create")

    def columns(self, *accesses: Access) -> list[Column]:
        uses = (argument for argument in self.arguments if isinstance(argument, Use))
        return [use.column for use in uses if use.access in accesses]

    def run(self, partition: Partition) -> list[grd.Array]:
        """Queues the kernel's stages, and gives the arrays of its totals."""
        kernel = self.kernel.compile(partition.gpu)
        for column in self.columns("change"):
            partition.make_writable(column.name)
        values = [value_of(argument, partition) for argument in self.arguments]
        for index, stage in enumerate(self.kernel.stages(partition.rows)):
            launch = kernel.configure(stage.grid, stage.block, stage.shared)
            launch(*(index if value is STAGE else value for value in values))

        totals = []
        for argument, value in zip(self.arguments, values, strict=True):
            if isinstance(argument, Total):
                totals.append(value)
            elif isinstance(argument, Use) and argument.access == "create":
                partition.put(argument.column.name, value)
        return totals


def value_of(argument: Any, partition: Partition) -> Any:
    gpu = partition.gpu
    match argument:
        case Use(column, "create"):
            return gpu.zeros(column.shape(partition.rows), column.dtype)
        case Use(column):
            return partition.arrays[column.name]
        case Scratch():
            return gpu.zeros(argument.shape_for(partition.rows), np.dtype(argument.dtype))
        case Total():
            total = gpu.zeros(argument.shape, np.dtype(argument.dtype))
            total.fill(argument.initial)
            return total
        case np.ndarray():
            return gpu.asarray(argument)
    return partition.rows if argument is ROWS else argument


@dataclasses.dataclass(frozen=True)
class Plan:
    """The steps lead from the columns `inputs` to the columns `outputs`, or to totals."""

    inputs: Sequence[Column]
    steps: Sequence[Step]
    outputs: Sequence[Column]

    @classmethod
    def of(cls, steps: Sequence[Step], outputs: Sequence[Column] = ()) -> "Plan":
        """Leaves out the steps that no result depends on."""
        needed = by_name(outputs)
        kept: list[Step] = []
        for step in reversed(steps):
            if step.totals or needed.keys() & by_name(step.written):
                kept.insert(0, step)
                for column in step.columns("create"):
                    needed.pop(column.name, None)
                needed |= by_name(step.columns("read", "change"))
        return cls(list(needed.values()), kept, outputs)

    @property
    def input_names(self) -> list[str]:
        return [column.name for column in self.inputs]

    def run(self, partition: Partition) -> list[grd.Array]:
        """Leaves only the outputs in the partition, and gives the arrays of the totals."""
        totals = [total for step in self.steps for total in step.run(partition)]
        partition.arrays = {name: partition.arrays[name] for name in by_name(self.outputs)}
        return totals


def by_name(columns: Iterable[Column]) -> dict[str, Column]:
    return {column.name: column for column in columns}
