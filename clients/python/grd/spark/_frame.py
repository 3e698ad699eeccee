"""A DataFrame with kernels to run on it."""

import copy
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql.types import StructType

from . import _tasks
from ._binding import bind
from ._cache import Cache, Residency
from ._column import Column
from ._jobs import Source, run_tasks
from ._kernel import Kernel
from ._schema import Schema
from ._step import Plan, Step


class Frame:
    """A DataFrame and a chain of maps, which run as one pass when a result is needed.

    `lengths` gives the length of the arrays in each array column that kernels will take.
    """

    def __init__(self, dataframe: DataFrame, lengths: Mapping[str, int] | None = None) -> None:
        if not isinstance(dataframe, DataFrame):
            raise TypeError(f"a Frame takes a PySpark DataFrame, not {type(dataframe).__name__}")
        if dataframe.isStreaming:
            raise TypeError("a Frame cannot take a stream; make one for each batch in foreachBatch")
        self._schema = Schema.of(dataframe.schema, lengths or {})
        self._source = Source.of(dataframe)
        self._parent: Frame | None = None
        self._steps: tuple[Step, ...] = ()  # all the way from the source
        self._cache: Cache | None = None

    @property
    def columns(self) -> list[str]:
        return list(self._schema.fields)

    def __repr__(self) -> str:
        fields = ", ".join(field.simpleString() for field in self._schema.fields.values())
        return f"<grd frame of {fields}{', cached' if self._cache else ''}>"

    def map(self, kernel: Kernel, *arguments: Any) -> "Frame":
        """A frame with the kernel's New columns, and with those that it changes in place."""
        step = self._bind(kernel, arguments)
        if step.totals:
            raise TypeError(f"{kernel.name} was given a Total, which is for reduce()")
        if not step.written:
            raise TypeError(
                f"{kernel.name} would write no column; give it a New one, "
                "or a column's name for a pointer that is not const"
            )
        frame = copy.copy(self)
        frame._schema = self._schema.with_columns(step.written)
        frame._parent = self
        frame._steps = (*self._steps, step)
        frame._cache = None
        return frame

    def reduce(self, kernel: Kernel, *arguments: Any) -> Any:
        """Runs the pass, and gives the value of the kernel's Total, or a tuple if it has more."""
        step = self._bind(kernel, arguments)
        if not step.totals:
            raise TypeError(f"{kernel.name} would give no result; a reduce needs a Total")
        cache, plan = self._plan([*self._steps, step])
        if cache:
            parts = [receipt.totals or [] for receipt in cache.run(plan)]
        else:
            work = partial(_tasks.reduce_rows, plan)
            parts = list(self._source.summarize(plan.input_names, work).collect().values())
        results = tuple(
            total.join([part[number] for part in parts]) for number, total in enumerate(step.totals)
        )
        return results if len(results) > 1 else results[0]

    def to_spark(self, *names: str) -> DataFrame:
        """A lazy DataFrame of these columns, or of all. A cache behind it is preloaded now."""
        names = distinct(names or self.columns)
        struct = StructType([self._schema.field(name) for name in names])
        written = {column.name for step in self._steps for column in step.written}
        outputs = [self._schema.column(name) for name in names if name in written]
        cache, plan = self._plan(self._steps, outputs)
        if not outputs:
            return (cache.source if cache else self._source).select(names)
        if cache:
            # Only jobs that the cache runs may add to it: this one might run after uncache().
            cache.preload()
        source, store = (cache.source, cache.store) if cache else (self._source, None)
        inputs = (store.plan if store else plan).input_names
        passed = [name for name in names if name not in written and name not in inputs]
        return source.map(inputs + passed, partial(_tasks.map_rows, plan, store, names), struct)

    def cache(self, *names: str) -> "Frame":
        """Has the daemons keep these columns, or all that kernels can take, from the next pass."""
        columns = [self._schema.column(name) for name in distinct(names or self._schema.columns)]
        if not columns:
            raise ValueError(f"{self!r} has no column that a kernel can take; arrays need lengths=")
        if self._cache and names and set(columns) != set(self._cache.store.plan.outputs):
            raise ValueError("this frame is cached with other columns; uncache() it first")
        if not self._cache:
            cache, _ = self._nearest_cache()
            source = cache.source if cache else self._source
            self._cache = Cache(source, Plan.of(self._steps, columns))
        return self

    def preload(self, *names: str) -> Residency:
        """Caches the frame, and loads every partition that is missing now."""
        self.cache(*names)
        assert self._cache
        return self._cache.preload()

    def uncache(self) -> "Frame":
        """Frees this frame's partitions in every daemon. It and the frames made from it go on."""
        if self._cache:
            self._cache.close()
            self._cache = None
        return self

    def _bind(self, kernel: Kernel, arguments: Sequence[Any]) -> Step:
        if not isinstance(kernel, Kernel):
            raise TypeError(f"the first argument must be a grd.spark.Kernel, not {kernel!r}")
        if kernel.parameters is None:
            # An executor compiles it, since the driver's host need have no daemon.
            [answer] = run_tasks(self._source.spark, 1, partial(_tasks.describe, kernel))
            if isinstance(answer, Exception):
                raise answer
            kernel.parameters = answer
        return bind(kernel, arguments, self._schema)

    def _nearest_cache(self) -> tuple[Cache | None, int]:
        """Also gives the number of steps that lead to it."""
        frame = self
        while not frame._cache and frame._parent:
            frame = frame._parent
        return frame._cache, len(frame._steps)

    def _plan(
        self, steps: Sequence[Step], outputs: Sequence[Column] = ()
    ) -> tuple[Cache | None, Plan]:
        """Gives the cache to start from, if any, and the rest of the way."""
        cache, done = self._nearest_cache()
        plan = Plan.of(steps[done:], outputs)
        if cache:
            cached = cache.store.plan.outputs
            for column in plan.inputs:
                if column not in cached:
                    raise ValueError(
                        f"this needs the column {column.name!r}, but the cache has only "
                        f"{[each.name for each in cached]}; name it in cache() too"
                    )
        return cache, plan


def distinct(names: Collection[str]) -> tuple[str, ...]:
    for name in names:
        if not isinstance(name, str):
            raise TypeError(f"give each column's name as an argument of its own, not {name!r}")
    return tuple(dict.fromkeys(names))
