"""The bystanders' processes."""

import collections
import json
import os
import signal
import subprocess
import sys

from chaos import kernels
from harness import BIN, ROOT, wait_until

FINISH_TIMEOUT_S = 120


class Member:
    def __init__(self, daemon, folder, kind, name, seed):
        self.kind = kind
        self.name = name
        self.output = folder / f"{name}.out"
        self.errors = folder / f"{name}.err"
        command = [sys.executable, "-m", "chaos", kind, name, str(seed)]
        if kind == "on_libgrd":
            module = [kernels.PLAIN, *kernels.MODULES[kernels.PLAIN]]
            command = [BIN / "chaos_bystander", name, str(seed), *module]
        paths = [ROOT / "tests/e2e", ROOT / "clients/python", *sys.path]
        variables = {"PYTHONPATH": os.pathsep.join(map(str, paths)), "OPENBLAS_NUM_THREADS": "1"}
        with self.output.open("w") as output, self.errors.open("w") as errors:
            self.process = subprocess.Popen(
                command,
                env=daemon.environment() | variables,
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=errors,
                # An orphaned group with a stopped member gets SIGHUP, which must not reach others.
                process_group=0,
            )

    def require(self, *statuses):
        status = self.process.poll()
        assert status in statuses, f"{self.name} ended with {status}:\n{self.errors.read_text()}"

    def has_played(self):
        self.require(None)
        return self.output.stat().st_size

    def kill(self):
        self.process.kill()
        self.process.wait()
        self.process.stdin.close()

    def counts(self):
        # What follows the last line's end was cut short by a kill.
        lines = self.output.read_text().split("\n")[:-1]
        return sum((collections.Counter(json.loads(line)) for line in lines), collections.Counter())


class Crowd:
    def __init__(self, daemon, folder, random):
        self.daemon = daemon
        self.folder = folder
        self.random = random
        self.everyone = []
        self.awake = []
        self.asleep = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for member in self.everyone:
            member.kill()

    def start(self, kind):
        name = f"{kind}-{len(self.everyone)}"
        member = Member(self.daemon, self.folder, kind, name, self.random.getrandbits(32))
        self.everyone.append(member)
        return member

    def gather(self, kinds, sleeper_kinds):
        """Sleepers are stopped in the middle of their work, and miss every restart."""
        self.awake = [self.start(kind) for kind in kinds]
        self.asleep = [self.start(kind) for kind in sleeper_kinds]
        for member in self.everyone:
            wait_until(member.has_played, FINISH_TIMEOUT_S)
        for member in self.asleep:
            member.process.send_signal(signal.SIGSTOP)

    def check(self):
        for member in self.awake:
            member.require(None)

    def replace_one(self):
        """The first is spared, so that one client works through every restart."""
        victim = self.awake.pop(self.random.randrange(1, len(self.awake)))
        victim.kill()
        victim.require(-signal.SIGKILL)
        self.awake.append(self.start(victim.kind))

    def finish(self):
        """Lets each check its arrays and leave, and gives the counts of all that ever played."""
        for member in self.awake + self.asleep:
            member.process.send_signal(signal.SIGCONT)
            member.process.stdin.close()
        for member in self.awake + self.asleep:
            member.process.wait(FINISH_TIMEOUT_S)
            member.require(0)
        return sum((member.counts() for member in self.everyone), collections.Counter())
