"""Eight clients check their results while a ninth faults and hangs, they are killed and replaced,
and the daemon is upgraded.

GRD_CHAOS_FAULTS is the number of faults and hangs (default 100), of which the run on two devices
has a third. GRD_CHAOS_SEED picks them and the bystanders' work (default 1). The timing is the
machine's, so no two runs are alike.
"""

import collections
import contextlib
import os
import random
import re
import time
from pathlib import Path

import numpy as np
import pytest

from chaos import kernels
from chaos.crowd import Crowd
from chaos.vandal import Vandal
from harness import wait_until

FAULT_COUNT = int(os.environ.get("GRD_CHAOS_FAULTS", "100"))
SEED = int(os.environ.get("GRD_CHAOS_SEED", "1"))
BYSTANDERS = ["on_wire"] * 5 + ["on_libgrd"] * 2 + ["on_python"]
SLEEPERS = ["on_libgrd", "on_python"]
LONGEST_CALM_S = 0.1
# What the allocator and the driver keep varies a little from one start to the next.
RESIDENT_SLACK = 8 << 20

pytestmark = pytest.mark.timeout(120 + 5 * FAULT_COUNT)


class Keeper:
    """The administrator, whose arrays lie idle throughout. So does one whose maker has left."""

    def __init__(self, daemon, chance):
        self.daemon = daemon
        self.client = daemon.connect(resumes=True, name="keeper")
        self.values = [kernels.noise(chance, count) for count in (1, 1000, 3 << 20, 70_000)]
        self.arrays = [self.client.upload(values) for values in self.values[:-1]]
        with daemon.connect() as maker:
            maker.call("publish", array=maker.upload(self.values[-1]), name="kept", keep=True)
            # A restart makes a compiler start again, so the bystanders' modules are cached first.
            for source, names in kernels.MODULES.items():
                maker.module(source, *names)
        self.arrays.append(self.client.open("kept"))
        wait_until(lambda: self.holdings()["clients"] == ["keeper"])
        self.socket_count = self.descriptors()["socket:"]

    def check_arrays(self):
        for array, values in zip(self.arrays, self.values, strict=True):
            assert np.array_equal(self.client.read(array), values)

    def descriptors(self):
        targets = collections.Counter()
        for link in Path(f"/proc/{self.daemon.process.pid}/fd").iterdir():
            with contextlib.suppress(FileNotFoundError):
                targets[re.sub(r"\[\d+\]", "", os.readlink(link))] += 1
        return targets

    def holdings(self):
        """What the daemon holds for clients. The driver's own descriptors come and go."""
        status = self.client.call("status")
        return {
            "clients": [client["name"] for client in status["clients"]],
            "tasks": status["tasks"]["queued"] + status["tasks"]["running"],
            "names": [array["name"] for array in self.client.call("published")["arrays"]],
            "device memory": [device["memory_used"] for device in status["devices"]],
            "descriptors": {
                target: count
                for target, count in self.descriptors().items()
                if target.startswith(("socket", "/memfd:grd-buffer", "/memfd:grd-slab"))
            },
        }

    def measure_afresh(self):
        """Gives every descriptor and the resident bytes, with all that lasts through a restart."""
        self.client.call("restart")
        # This client's old socket lingers for a moment.
        wait_until(lambda: self.descriptors()["socket:"] <= self.socket_count)
        pages = Path(f"/proc/{self.daemon.process.pid}/statm").read_text().split()[1]
        descriptors = self.descriptors()
        self.check_arrays()
        return descriptors, int(pages) * os.sysconf("SC_PAGE_SIZE")


def pick_turns(chance, count, share):
    """The last turns are left free, so that killed clients' grace runs out meanwhile."""
    return set(chance.sample(range(count * 9 // 10 + 1), max(1, round(count * share))))


def wreak_havoc(keeper, crowd, vandal, chance, count):
    hangs, kills, upgrades = (pick_turns(chance, count, share) for share in (0.03, 0.12, 0.05))
    for turn in range(count):
        launch = None if turn in hangs else vandal.prepare()
        time.sleep(chance.uniform(0, LONGEST_CALM_S))
        if turn in kills:
            crowd.replace_one()
        # The vandal does not wait for an upgrade, so a fault or a hang may meet it at any stage.
        upgrade = keeper.client.send("restart") if turn in upgrades else None
        if upgrade:
            time.sleep(chance.uniform(0, LONGEST_CALM_S))
        if launch:
            vandal.fault(launch)
        else:
            vandal.hang()
        if upgrade:
            keeper.client.wait(upgrade)
        # wire.py resumes only when it is used.
        keeper.client.call("status")
        crowd.check()
    vandal.client.close()
    return len(kills), len(upgrades)


def run_chaos(daemon, folder, count, say):
    chance = random.Random(SEED)
    start = time.monotonic()
    keeper = Keeper(daemon, chance)
    descriptors, resident = keeper.measure_afresh()
    holdings = keeper.holdings()

    with Crowd(daemon, folder, chance) as crowd:
        crowd.gather(BYSTANDERS, SLEEPERS)
        vandal = Vandal(daemon.socket, chance)
        kill_count, upgrade_count = wreak_havoc(keeper, crowd, vandal, chance, count)
        counts = crowd.finish()
    status = keeper.client.call("status")
    faults = vandal.counts
    tasks = counts["done"] + counts["interrupted"] + counts["dependency_failed"]
    say(f"chaos on {', '.join(device['name'] for device in status['devices'])}, seed {SEED}:")
    say(
        f"  {faults['named']} faults with a name, {faults['nameless']} without, "
        f"{faults['hangs']} hangs, {kill_count} kills, {upgrade_count} upgrades: "
        f"{status['restarts'] - 1} restarts in {time.monotonic() - start:.0f} s"
    )
    say(
        f"  {tasks} bystander tasks on the wire: {counts['interrupted']} interrupted, and "
        f"{counts['dependency_failed']} failed for needing those"
    )
    say(
        f"  {counts['library_tasks']} through the libraries: "
        f"{counts['library_heals']} arrays were spoiled and healed"
    )
    assert status["pid"] == daemon.process.pid and status["faults"] == faults["named"]

    with contextlib.suppress(AssertionError):
        wait_until(lambda: keeper.holdings() == holdings, 15)
    assert keeper.holdings() == holdings
    last_descriptors, last_resident = keeper.measure_afresh()
    say(
        f"  descriptors {descriptors.total()} -> {last_descriptors.total()}, "
        f"resident {resident >> 20} -> {last_resident >> 20} MiB, "
        f"device memory {sum(holdings['device memory']) >> 20} MiB at both ends"
    )
    assert last_descriptors == descriptors
    assert last_resident <= resident + RESIDENT_SLACK


@pytest.mark.parametrize(
    ("layout", "count"),
    [
        pytest.param({}, FAULT_COUNT, id="one"),
        pytest.param({"devices": "cpu,cpu"}, FAULT_COUNT // 3 + 1, id="two", marks=pytest.mark.cpu),
    ],
)
def test_bystanders_get_right_values_or_errors(
    start_daemon, has_gpu, tmp_path, capsys, layout, count
):
    # The end waits out the killed clients' grace, but on a busy machine the living need it.
    grace_ms = 2500 if has_gpu else 5000
    daemon = start_daemon(fault_allowance=1_000_000, resume_grace_ms=grace_ms, **layout)
    report = [""]
    try:
        run_chaos(daemon, tmp_path, count, report.append)
    finally:
        (tmp_path / "grd.log").write_text(daemon.log())
        print("The end of the daemon's log:", *daemon.log().splitlines()[-60:], sep="\n")
        with capsys.disabled():
            print(*report, sep="\n")
