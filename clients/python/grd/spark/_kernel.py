"""A kernel as its source and its grids, which can travel to any executor."""

import copy
import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import grd

from .._layout import ShapeLike

BLOCK = 256

Parameter = dict[str, Any]


@dataclasses.dataclass(frozen=True)
class Stage:
    """One launch of a kernel. `shared` is its dynamic shared memory, in bytes."""

    grid: ShapeLike
    block: ShapeLike
    shared: int = 0


def thread_for_each_row(rows: int) -> Stage:
    return Stage((rows + BLOCK - 1) // BLOCK, BLOCK)


class Kernel:
    """A kernel in CUDA C++, which each host compiles for its own devices.

    `launch` gets a partition's row count, and gives a Stage, or several to run one after another.
    """

    def __init__(
        self,
        source: str,
        name: str,
        launch: Callable[[int], Stage | Sequence[Stage]] = thread_for_each_row,
        *,
        options: Sequence[str] = (),
        headers: Mapping[str, str] | None = None,
    ) -> None:
        if not callable(launch):
            raise TypeError(f"launch must be a function, such as lambda rows: {launch!r}")
        self.source = source
        self.name = name
        self.launch = launch
        # Workers compile it later, and by then the caller may have changed these.
        self.options = copy.copy(options)
        self.headers = None if headers is None else dict(headers)
        self.parameters: list[Parameter] | None = None
        """Known once a Frame has had the kernel compiled."""

    def compile(self, gpu: grd.Connection) -> grd.Kernel:
        return gpu.kernel(self.source, self.name, options=self.options, headers=self.headers)

    def stages(self, rows: int) -> Sequence[Stage]:
        given = self.launch(rows)
        stages = given if isinstance(given, Sequence) else [given]
        if not stages or not all(isinstance(stage, Stage) for stage in stages):
            raise TypeError(
                f"the launch function of {self.name} must give a Stage or a list of them, "
                f"not {given!r}"
            )
        return stages
