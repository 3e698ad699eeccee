"""The driver's side of a cache: which partitions there are, and how a pass reaches them.

Spark persists two things. One is the rows, which fixes what each partition holds, so that one can
be loaded again by itself. The other is a receipt from each partition's first load, with the digest
by which a daemon knows it. A pass runs over the receipts, so Spark sends each task to the executor
that loaded the partition, and no rows move. A second job brings the rows of those that are missing.

Spark may compute persisted data anew, as after losing an executor or writing to the files. If a
digest then differs, the partitions need no longer add up to one table, and all are dropped.
"""

import dataclasses
import time
import warnings
from collections.abc import Mapping
from functools import partial

from . import _tasks
from ._jobs import Results, Source, run_tasks
from ._step import Plan
from ._store import Store
from ._tasks import Receipt

MAX_LOADS = 3
# One for each try to reach the hosts. Longer tasks give a busy executor time to take one.
CLEAR_PAUSES_S = (0, 0.1, 0.2, 0.4, 0.8)
NO_WORK = Plan.of([])


@dataclasses.dataclass(frozen=True)
class Residency:
    """How many partitions have rows, and how many of those the daemons hold."""

    partitions: int
    resident: int


class Cache:
    def __init__(self, origin: Source, plan: Plan) -> None:
        self._origin = origin
        self._plan = plan
        self._begin()

    def _begin(self) -> None:
        self.store = Store(self._origin.spark.sparkContext.applicationId, self._plan)
        self.source = self._origin.persist(self.store.id)
        self._first_receipts = self._load(self.source, NO_WORK)
        self._first_receipts.dataframe.persist()
        self._digests: dict[int, str] | None = None
        self._hosts: set[str] = set()

    def preload(self) -> Residency:
        receipts = self.run(NO_WORK)
        return Residency(len(receipts), sum(receipt.is_resident for receipt in receipts))

    def run(self, plan: Plan) -> list[Receipt]:
        """Gives the partitions' receipts in order, each with its totals."""
        for _ in range(MAX_LOADS):
            if (receipts := self._try(plan)) is not None:
                return [receipts[partition] for partition in sorted(receipts)]
            self.close()
            self._begin()
        raise RuntimeError(
            f"the cached rows came out differently {MAX_LOADS} times running; Spark keeps losing "
            "them, and their DataFrame is not deterministic, so checkpoint() it first"
        )

    def close(self) -> None:
        self._first_receipts.dataframe.unpersist()
        self.source.dataframe.unpersist()
        # Spark cannot be told where to run a task, so there is one for each core.
        spark = self._origin.spark
        cores = spark.sparkContext.defaultParallelism
        for pause_s in CLEAR_PAUSES_S:
            self._hosts -= set(run_tasks(spark, cores, partial(clear_after, pause_s, self.store)))
            if not self._hosts:
                return
        warnings.warn(
            f"no task reached {', '.join(sorted(self._hosts))} to free cached partitions; "
            "they go when the executors there end",
            RuntimeWarning,
            stacklevel=3,
        )

    def _try(self, plan: Plan) -> dict[int, Receipt] | None:
        """Gives None if the rows are no longer those of the first pass."""
        receipts = self._collect(self._first_receipts.then(partial(redeem, plan, self.store)))
        if self._digests is None:
            self._digests = digests_of(receipts)
        if digests_of(receipts) != self._digests:
            return None
        missing = {each: self._digests[each] for each in receipts if receipts[each].totals is None}
        if not missing:
            return receipts
        loaded = self._collect(self._load(self.source.only(missing), plan))
        return receipts | loaded if digests_of(loaded) == missing else None

    def _load(self, source: Source, plan: Plan) -> Results[Receipt]:
        work = partial(_tasks.load_and_reduce, plan, self.store)
        return source.summarize(self._plan.input_names, work)

    def _collect(self, results: Results[Receipt]) -> dict[int, Receipt]:
        receipts = results.collect()
        self._hosts.update(receipt.host for receipt in receipts.values() if receipt.is_resident)
        return receipts


def redeem(plan: Plan, store: Store, first: Receipt) -> Receipt:
    return _tasks.reduce_resident(plan, store, first.digest)


def clear_after(pause_s: float, store: Store) -> str:
    time.sleep(pause_s)
    return _tasks.clear(store)


def digests_of(receipts: Mapping[int, Receipt]) -> dict[int, str]:
    return {partition: receipt.digest for partition, receipt in receipts.items()}
