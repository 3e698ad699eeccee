"""Random programs, far larger than their devices, check their results while the daemon restarts.

So evictions, moves and prefetches are under way whenever the state is saved. GRD_CHAOS_SEED picks
the programs and the restarts (default 1), and GRD_MEMORY_RESTARTS is the number of restarts in
each layout (default 4). The timing is the machine's, so no two runs are alike.
"""

import collections
import os
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from chaos import kernels
from chaos.on_wire import Bystander
from chaos.vandal import Vandal
from observing import MIB

SEED = int(os.environ.get("GRD_CHAOS_SEED", "1"))
RESTART_COUNT = int(os.environ.get("GRD_MEMORY_RESTARTS", "4"))
TENANT_COUNT = 2
# Four slabs: one for each of the first tenant's variables, and one for each array of a task.
DEVICE_MEMORY = 8 * MIB
EXTRA_SIZES = [100_000, 200_000, 300_000, 300_000, 400_000, 500_000, 500_000]
LONGEST_CALM_S = 0.1
POLICIES = {
    "eviction": ["least-recently-used", "least-frequently-used", "largest-first"],
    "freeing": ["lazy", "eager"],
    "prefetch": [True, True, False],
    "placement": ["earliest-finish", "round-robin", "min-transfer-size"],
}

pytestmark = [pytest.mark.cpu, pytest.mark.timeout(120 + 5 * RESTART_COUNT)]


class Tenant(Bystander):
    """It makes new arrays often, since their unwritten parts must be zeros in any block."""

    def __init__(self, address, name, chance, has_variables):
        super().__init__(address, name, chance)
        self.has_variables = has_variables
        self.arrays.remove(self.lendable)
        self.arrays += [self.make(size) for size in EXTRA_SIZES]
        self.actions |= {self.renew_array: 6, self.preload: 6, self.overwrite: 4, self.read: 20}
        self.actions |= {self.borrow: 0, self.renew_module: 0}
        if not has_variables:
            self.actions |= {self.accrue: 0, self.set_factor: 0}

    def everything(self):
        return super().everything() if self.has_variables else self.arrays

    def renew_array(self):
        old = self.arrays.pop(self.random.randrange(len(self.arrays)))
        self.add("free", object=old.id, is_task=False)
        self.arrays.append(self.make(old.values.size))

    def any_device(self):
        return self.random.randrange(len(self.devices))

    def preload(self):
        [part] = self.parts(1)
        self.add("preload", [part], device=self.any_device(), **part.fields)

    def overwrite(self):
        """A block for this is not zeroed first."""
        part, value = self.random.choice(self.arrays).part(), self.random.getrandbits(32)
        fields = {"value": value, "device": self.any_device(), **part.fields}
        self.add("fill", [], [part], lambda _: [value], **fields)

    def play_until(self, end):
        counts = collections.Counter()
        while not end.is_set():
            counts += self.play_round()
        return counts + self.finish()


def keep_restarting(admin, vandal, chance, games):
    """Gives the count of each kind of traffic, over all the restarts."""
    traffic = collections.Counter()
    for turn in range(RESTART_COUNT):
        key = chance.choice(list(POLICIES))
        admin.call("set", key=key, value=chance.choice(POLICIES[key]))
        launch = vandal.prepare() if turn % 2 else None
        time.sleep(chance.uniform(0, LONGEST_CALM_S))
        for row in admin.call("stats")["traffic"]:
            traffic[row["kind"]] += row["count"]
        if launch:
            vandal.fault(launch)
        else:
            admin.call("restart")
        if any(game.done() for game in games):
            break
    return traffic


@pytest.mark.parametrize(
    ("layout", "move"),
    [
        pytest.param({"devices": "cpu"}, "uploads", id="one"),
        pytest.param({"devices": "cpu,cpu"}, "peer_copies", id="peers"),
        pytest.param({"devices": "cpu,cpu", "peer_copies": "off"}, "downloads", id="no-peers"),
    ],
)
def test_data_on_the_move_survives_restarts(start_daemon, layout, move):
    daemon = start_daemon(device_memory=DEVICE_MEMORY, fault_allowance=1_000_000, **layout)
    chance = random.Random(SEED)
    admin = daemon.connect(resumes=True)
    # A restart makes a compiler start again, so the modules are cached first.
    for source, names in kernels.MODULES.items():
        admin.call("free", object=admin.module(source, *names))
    vandal = Vandal(daemon.socket, chance)
    vandal.kernels = ["stray"]  # the CPU device survives most others
    tenants = [
        Tenant(daemon.socket, f"on_wire-{index}", random.Random(chance.getrandbits(32)), index == 0)
        for index in range(TENANT_COUNT)
    ]
    daemon.clients += [tenant.client for tenant in tenants]
    for tenant in tenants:
        tenant.play_round()
    end = threading.Event()
    with ThreadPoolExecutor(TENANT_COUNT) as pool:
        games = [pool.submit(tenant.play_until, end) for tenant in tenants]
        try:
            traffic = keep_restarting(admin, vandal, chance, games)
        finally:
            end.set()
            vandal.client.close()
            print("The end of the daemon's log:", *daemon.log().splitlines()[-40:], sep="\n")
        counts = sum((game.result() for game in games), collections.Counter())
    print(counts, traffic)
    assert admin.call("status")["restarts"] >= RESTART_COUNT
    assert counts["done"] and traffic["evictions"] and traffic["write_backs"] and traffic[move]
