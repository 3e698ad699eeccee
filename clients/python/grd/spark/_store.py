"""One cache's partitions in one daemon.

A partition is named by the digest of the rows that it was made from, so it is found only by those
who have, or ask for, exactly those rows. Its columns are published read-only, once they are
complete and sound, by one worker at a time, in order. So whoever finds the last has them all.
"""

import dataclasses
import uuid

import grd
from grd.errors import LimitError, NotFoundError

from .._buffers import own_user
from . import _names, _warden
from ._partition import HostPartition, Partition
from ._step import Plan

# The rest of the user's quota is left for kernels' results, and for partitions that pass through.
QUOTA_SHARE = 3 / 4


@dataclasses.dataclass(frozen=True)
class Store:
    application: str
    plan: Plan  # whose outputs are the cached columns
    id: str = dataclasses.field(default_factory=lambda: uuid.uuid4().hex)

    def find(self, gpu: grd.Connection, digest: str) -> Partition | None:
        last_first = reversed(self._names_of(digest).items())
        try:
            arrays = {column: gpu.open(name) for column, name in last_first}
        except NotFoundError:
            return None
        rows = len(arrays[self.plan.outputs[0].name])
        return Partition(gpu, rows, arrays, shared=set(arrays))

    def make(self, gpu: grd.Connection, host: HostPartition) -> Partition:
        """Gives the cache's columns for these rows, as private arrays."""
        partition = host.upload(gpu)
        self.plan.run(partition)
        return partition

    def load(self, gpu: grd.Connection, host: HostPartition, digest: str) -> Partition:
        """Makes the partition, and keeps it if there is room. Then its columns are `shared`."""
        try:
            _warden.summon(gpu, self.application)
        except LimitError:
            return self.make(gpu, host)
        partition = self.make(gpu, host)
        # A column that a failed kernel has spoiled must never get a name.
        gpu.sync()
        if has_room(gpu) and self._publish(partition, digest):
            partition.shared = set(partition.arrays)
        return partition

    def clear(self, gpu: grd.Connection) -> None:
        _names.withdraw(gpu, _names.below(gpu, _names.join(self.application, self.id)))

    def _names_of(self, digest: str) -> dict[str, str]:
        return {
            column.name: _names.join(self.application, self.id, digest, number)
            for number, column in enumerate(self.plan.outputs)
        }

    def _publish(self, partition: Partition, digest: str) -> bool:
        """Says whether the daemon has the partition now, or is getting it from another worker."""
        gpu = partition.gpu
        try:
            with _names.claim(gpu, _names.join(self.application, self.id, digest)) as is_mine:
                if is_mine and not self.find(gpu, digest):
                    publish_all(partition, self._names_of(digest))
        except LimitError:  # on the user's names
            return False
        return True


def publish_all(partition: Partition, names: dict[str, str]) -> None:
    _names.withdraw(partition.gpu, names.values())  # left by a worker that died half way
    try:
        for column, name in names.items():
            partition.arrays[column].publish(name, keep=True)
    except LimitError:
        _names.withdraw(partition.gpu, names.values())
        raise


def has_room(gpu: grd.Connection) -> bool:
    """Whether the user, with all that it holds now, is within the share of its quota."""
    user = own_user(gpu.status(), gpu._client.number)
    quota = user["limits"]["memory"]
    return not quota or bool(user["memory"] <= quota * QUOTA_SHARE)
