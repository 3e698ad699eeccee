"""The client whose kernels fault and hang."""

import collections

from chaos.connecting import connect
from toolbox import CRASHES, Toolbox
from wire import ref

# A hung kernel ends by itself after this, should no restart stop it.
HANG_MS = 20_000


class Vandal:
    def __init__(self, address, random):
        self.address = address
        self.random = random
        self.counts = collections.Counter()
        self.arrive()
        has_gpu = self.client.hello["devices"][0]["kind"] == "cuda"
        # The CPU device restarts only for the first two.
        self.kernels = ["stray", "overrun", "traps", "doubts"]
        self.kernels += ["askew"] if has_gpu else ["stray", "overrun"] * 2

    def arrive(self):
        """A new client is under no suspicion, so its kernels run beside the bystanders'."""
        self.client = connect(self.address, name="vandal")
        self.out = self.client.zeros(2, "int32")
        self.modules = {}

    def module(self, comment):
        """Modules of different source share no history."""
        if comment not in self.modules:
            names = ("stray", "overrun", "traps", "doubts", "askew")
            self.modules[comment] = self.client.module(f"{CRASHES}// {comment}", *names)
        return self.modules[comment]

    def prepare(self):
        """Gives the arguments of a launch that will fault."""
        if self.random.random() < 0.5:
            self.client.close()
            self.arrive()
        kernel = self.random.choice(self.kernels)
        self.client.call("fill", array=self.out, value=0)
        if self.random.random() < 0.4:
            module = self.module(f"never finishes {sum(self.counts.values()) // 25}")
        else:
            module = self.module("has run well")
            self.client.run(module, kernel, 1, 1, ref(self.out), False)
        # With `out`, a fault that has no name runs again, and costs a second restart.
        access = "out" if self.random.random() < 0.1 else "inout"
        return module, kernel, 1, 1, ref(self.out, access=access), True

    def fault(self, launch):
        kernel = launch[1]
        error = self.client.reply(self.client.launch(*launch))["error"]
        assert error["code"] in ("fault", "interrupted") and kernel in error["message"], error
        self.counts["named" if error["code"] == "fault" else "nameless"] += 1
        assert self.client.refusal("read", array=self.out).startswith("dependency_failed")

    def hang(self):
        self.client.call("fill", array=self.out, value=0)
        tools = Toolbox(self.client)
        resume_count = self.client.resume_count
        hung = tools.nap(HANG_MS, self.out, timeout_ms=20)
        assert self.client.reply(hung)["error"]["code"] == "timeout"
        # The read follows the kernel, so it ends only once a restart has stopped that.
        assert self.client.refusal("read", array=self.out).startswith("dependency_failed")
        assert self.client.resume_count > resume_count
        self.counts["hangs"] += 1
