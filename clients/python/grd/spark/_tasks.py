"""What a worker does with one partition, which comes as an Arrow table that has rows.

Each task has a connection of its own. So it finds a daemon that has been replaced, and whether it
succeeds, fails or is killed, it leaves nothing there but what it has cached.
"""

import contextlib
import dataclasses
import os
import socket
from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa
from numpy.typing import NDArray

import grd
from grd.errors import BadRequestError, CompileError, DisconnectedError, UnsupportedError

from ._kernel import Kernel, Parameter
from ._partition import HostPartition, Partition
from ._step import Plan
from ._store import Store

Totals = list[NDArray[Any]]


@dataclasses.dataclass(frozen=True)
class Receipt:
    """What has become of one of a cache's partitions."""

    digest: str
    host: str
    is_resident: bool
    totals: Totals | None  # None if the plan could not run, for want of the rows


def connect() -> grd.Connection:
    return grd.connect(name="spark worker")


def this_host() -> str:
    return f"{socket.gethostname()} {os.environ.get('GRD_ADDRESS', '')}".rstrip()


def describe(kernel: Kernel) -> list[Parameter] | Exception:
    """An error that another try would only repeat is the result, so that Spark makes none."""
    with connect() as gpu:
        try:
            return kernel.compile(gpu).parameters
        except (BadRequestError, CompileError, UnsupportedError, TypeError) as error:
            return error


def map_rows(
    plan: Plan, store: Store | None, names: Sequence[str], table: pa.Table
) -> Iterator[pa.RecordBatch]:
    """Gives the columns `names`: the plan's outputs from the device, and the rest as they came."""
    host = HostPartition.of(table, (store.plan if store else plan).inputs)
    with connect() as gpu:
        if store:
            partition = store.find(gpu, host.digest()) or store.make(gpu, host)
        else:
            partition = host.upload(gpu)
        plan.run(partition)
        results = {column: partition.arrays[column.name].numpy() for column in plan.outputs}

    start = 0
    for batch in table.to_batches():
        rows = slice(start, start + batch.num_rows)
        made = {column.name: column.to_arrow(values[rows]) for column, values in results.items()}
        yield pa.record_batch({name: made[name] if name in made else batch[name] for name in names})
        start = rows.stop


def reduce_rows(plan: Plan, table: pa.Table) -> Totals:
    host = HostPartition.of(table, plan.inputs)
    with connect() as gpu:
        return totals_of(plan, host.upload(gpu))


def load_and_reduce(plan: Plan, store: Store, table: pa.Table) -> Receipt:
    host = HostPartition.of(table, store.plan.inputs)
    digest = host.digest()
    with connect() as gpu:
        partition = store.find(gpu, digest) or store.load(gpu, host, digest)
        is_resident = bool(partition.shared)
        return Receipt(digest, this_host(), is_resident, totals_of(plan, partition))


def reduce_resident(plan: Plan, store: Store, digest: str) -> Receipt:
    with connect() as gpu:
        partition = store.find(gpu, digest)
        totals = totals_of(plan, partition) if partition else None
        return Receipt(digest, this_host(), partition is not None, totals)


def totals_of(plan: Plan, partition: Partition) -> Totals:
    return [total.numpy() for total in plan.run(partition)]


def clear(store: Store) -> str:
    """Says where."""
    # A daemon that has gone holds nothing.
    with contextlib.suppress(DisconnectedError), connect() as gpu:
        store.clear(gpu)
    return this_host()
