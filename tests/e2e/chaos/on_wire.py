"""A bystander on wire.py, whose every reply is held against the model."""

import numpy as np

from chaos import kernels
from chaos.connecting import connect, map_ticket
from chaos.model import Array, Step, replay
from wire import frame

SIZES = [16, 16, 1000, 1000, 20_000, 20_000, 300_000]
FEED_COUNT = 5000
BUFFER_COUNT = 1 << 20


class Bystander:
    def __init__(self, address, name, random):
        self.random = random
        options = {"priority": random.choice(["low", "normal", "normal", "high"])}
        self.client = connect(address, name=name, **options)
        self.devices = self.client.hello["devices"]
        self.steps, self.unsent, self.loans = [], [], []
        self.arrays = [self.make(count) for count in SIZES]
        self.lendable = self.make(1000, exportable=True)
        self.arrays.append(self.lendable)
        self.plain = self.load(kernels.PLAIN)
        self.printing = self.load(kernels.PRINTING)
        self.load_stateful()
        self.feed = self.make(FEED_COUNT)
        self.stamp = self.version = 0
        self.produce()
        self.add("publish", array=self.feed.id, name=name, is_task=False)
        self.flush()
        buffer = self.client.call("buffer", size=4 * BUFFER_COUNT)
        self.buffer = buffer["id"]
        self.host = map_ticket(address, buffer["ticket"])
        self.host_used = 0
        self.idle = kernels.noise(random, 50_000)
        self.idle_id = self.client.upload(self.idle)
        self.resume_count = 0
        self.actions = {
            self.stir: 20,
            self.derive: 20,
            self.burst: 1,
            self.nap: 1,
            self.accrue: 6,
            self.set_factor: 1,
            self.say: 2,
            self.write: 6,
            self.read: 10,
            self.fill: 4,
            self.copy: 6,
            self.exchange: 4,
            self.borrow: 1,
            self.produce: 1,
            self.renew_array: 0.5,
            self.renew_module: 0.1,
        }

    def add(self, op, reads=(), writes=(), effect=None, is_task=True, payload=None, **fields):
        request = self.client.request(op, **fields)
        self.steps.append(Step(request, reads, writes, effect or (lambda _: None), is_task))
        if payload is None:
            self.unsent.append(request)
        if payload is not None or self.random.random() < 0.1:
            self.flush()
        if payload is not None:
            self.client.transmit(request["id"], frame(request, payload))
        return request["id"]

    def flush(self):
        if self.unsent:
            self.client.send_batch(self.unsent)
        self.unsent = []

    def make(self, count, **fields):
        made = self.add("array", dtype="uint32", shape=[count], is_task=False, **fields)
        return Array(made, np.zeros(count))

    def load(self, source):
        return self.add("module", source=source, kernels=kernels.MODULES[source], is_task=False)

    def load_stateful(self):
        self.stateful = self.load(kernels.STATEFUL)
        fields = {"module": self.stateful, "dtype": "uint32", "is_task": False}
        self.total = Array(self.add("symbol", name="total", **fields), [11])
        self.factor = Array(self.add("symbol", name="factor", **fields), [7])

    def parts(self, number, most=None):
        """Ranges of one length, in so many different arrays."""
        arrays = self.random.sample(self.arrays, number)
        count = min(most or BUFFER_COUNT, *(array.values.size for array in arrays))
        count = self.random.choice([count, self.random.randint(1, count)])
        return [
            array.part(self.random.randint(0, array.values.size - count), count) for array in arrays
        ]

    def quiet(self):
        return {"quiet": self.random.random() < 0.5}

    def launch(self, kernel, reads, writes, effect, args, count=None, module=None):
        fields = {"grid": 1, "block": 1, **self.quiet()}
        if count:
            fields |= {"grid": kernels.grid_for(count), "block": kernels.BLOCK}
        if not module and self.random.random() < 0.3:
            fields["device"] = self.random.randrange(len(self.devices))
        fields |= {"module": module or self.plain, "kernel": kernel, "args": args}
        return self.add("launch", reads, writes, effect, **fields)

    def stir(self, kernel="stir", *extra, parts=None):
        x, y = parts or self.parts(2)
        args = [x.fields, y.fields, x.count, *extra]
        self.launch(
            kernel, [x, y], [y], lambda _: [kernels.stir(x.values, y.values)], args, x.count
        )

    def derive(self, kernel="derive", *extra):
        x, y = self.parts(2)
        args = [x.fields, {**y.fields, "access": "out"}, x.count, *extra]
        self.launch(kernel, [x], [y], lambda _: [kernels.derive(x.values)], args, x.count)

    def burst(self):
        parts = self.parts(2, most=16)
        for _ in range(40):
            self.stir(parts=parts)

    def nap(self):
        ms = self.random.choice([1, 3, 10, 40])
        if self.devices[0]["kind"] == "cpu" and self.random.random() < 0.03:
            ms = kernels.OUTLASTING_MS
        if self.random.random() < 0.5:
            self.stir("slow_stir", ms)
        else:
            self.derive("slow_derive", ms)

    def accrue(self):
        x, y = self.parts(2, most=1)
        total, factor = self.total.part(), self.factor.part()

        def effect(_):
            return [total.values * factor.values + x.values] * 2

        args = [x.fields, {**y.fields, "access": "out"}]
        self.launch("accrue", [x, total, factor], [y, total], effect, args, module=self.stateful)

    def set_factor(self):
        self.fill(self.factor.part())

    def say(self):
        [x] = self.parts(1, most=1)

        def effect(_):
            said = [event["text"] for event in self.client.events_of("output", id=launch)]
            assert said == [f"{x.values[0]}\n"], f"it printed {said} for {x.values[0]}"

        launch = self.launch("say", [x], [], effect, [x.fields], module=self.printing)

    def write(self, part=None):
        [part] = [part] if part else self.parts(1)
        values = kernels.noise(self.random, part.count)
        fields = {"array": part.fields["array"], "offset": part.fields["offset"], **self.quiet()}
        if part.count <= 8:
            fields["values"] = values.tolist()
        else:
            fields["payload"] = values.tobytes()
        self.add("write", [], [part], lambda _: [values], **fields)

    def read(self, part=None):
        [part] = [part] if part else self.parts(1)

        def effect(reply):
            if "values" in reply:
                part.expect(np.array(reply["values"], "uint32"))
            else:
                chunks = self.client.chunks[reply["id"]]
                part.expect(np.frombuffer(b"".join(data for _, data in chunks), "uint32"))

        form = "json" if part.count <= 16 else "binary"
        self.add("read", [part], [], effect, **part.fields, **{"as": form})

    def fill(self, part=None):
        [part] = [part] if part else self.parts(1)
        value = self.random.getrandbits(32)
        self.add("fill", [], [part], lambda _: [value], value=value, **part.fields, **self.quiet())

    def copy(self):
        x, y = self.parts(2)
        fields = {"from": x.fields, "to": y.fields, **self.quiet()}
        self.add("copy", [x], [y], lambda _: [x.values], **fields)

    def exchange(self):
        """Writes from the shared buffer, and reads into the same bytes."""
        x, y = self.parts(2) if self.random.random() < 0.8 else self.parts(1) * 2
        host = self.host[self.host_used :][: x.count]
        if host.size < x.count:
            return
        fields = {"buffer": self.buffer, "buffer_offset": 4 * self.host_used}
        self.host_used += x.count
        host[:] = values = kernels.noise(self.random, x.count)
        self.add("write", [], [x], lambda _: [values], **x.fields, **fields, **self.quiet())
        self.add("read", [y], [], lambda _: y.expect(host), **y.fields, **fields)

    def borrow(self):
        """Later tasks queue up behind the loan. Only a CPU device's memory is mapped."""
        offset = self.random.randrange(1000)
        part = self.lendable.part(offset, self.random.randint(1, 1000 - offset))
        seen = []

        def use(reply):
            if self.devices[reply["device"]]["kind"] == "cpu":
                memory = map_ticket(self.client.address, reply["ticket"])[offset:][: part.count]
                seen.append(memory.copy())
                memory += 9

        def effect(_):
            for values in seen:
                part.expect(values)
            return [part.values + np.uint32(9 * len(seen))]

        loan = self.add("borrow", [part], [part], effect, access="inout", **part.fields)
        self.loans.append((loan, use))

    def produce(self):
        """Between tasks the feed always counts up from a stamp, which is above its version."""
        feed = self.feed.part()
        self.stamp += 2
        first = self.stamp
        args = [{**feed.fields, "access": "out"}, FEED_COUNT, first]
        self.launch(
            "stamp", [], [feed], lambda _: [first + np.arange(FEED_COUNT)], args, FEED_COUNT
        )
        args = [feed.fields, FEED_COUNT]
        self.launch("advance", [feed], [feed], lambda _: [feed.values + 1], args, FEED_COUNT)

        def effect(reply):
            self.version += 1
            assert reply["version"] == self.version, f"the version should be {self.version}"

        self.add("signal", [feed], [], effect, array=self.feed.id)

    def renew_array(self):
        index = self.random.randrange(len(SIZES))
        self.add("free", object=self.arrays[index].id, is_task=False)
        self.arrays[index] = self.make(SIZES[index])

    def renew_module(self):
        for each in (self.total.id, self.factor.id, self.stateful):
            self.add("free", object=each, is_task=False)
        self.load_stateful()

    def consume(self):
        """Reads another's feed, unless that is spoiled or its producer has been killed."""
        client = self.client
        name = self.random.choice(client.call("published")["arrays"])["name"]
        if not name.startswith("on_wire"):
            return
        opened = client.reply(client.send("open", name=name))
        if "error" in opened:
            assert opened["error"]["code"] == "not_found", opened
            return
        feed = opened["id"]
        waited = client.reply(
            client.send("wait", array=feed, after=opened["version"], timeout_ms=5)
        )
        if "error" in waited:
            assert waited["error"]["code"] in ("timeout", "dependency_failed"), waited
        read = client.reply(client.send("read", array=feed))
        chunks = client.chunks.pop(read["id"], [])
        if "error" in read:
            assert read["error"]["code"] in ("interrupted", "dependency_failed"), read
        else:
            values = np.frombuffer(b"".join(data for _, data in chunks), "uint32")
            assert np.array_equal(values, values[0] + np.arange(FEED_COUNT)), f"{name} is torn"
            assert values[0] > waited.get("version", opened["version"]), f"{name} is stale"
        client.call("free", object=feed)

    def settle(self):
        """Waits for all that was sent, and checks it."""
        client = self.client
        self.flush()
        sync = client.send("sync")
        for loan, use in self.loans:
            client.replies[loan] = reply = client.reply(loan)
            if "ok" in reply:
                use(reply)
                client.call("release", loan=loan)
        blamed = client.reply(sync).get("error", {}).get("request")
        failed = [id for id, reply in client.replies.items() if "error" in reply]
        assert blamed == min(failed, default=None), f"sync blames {blamed} among {failed}"
        counts = replay(self.steps, client.replies, client.resume_count > self.resume_count)
        assert not client.replies, f"nobody asked for {client.replies}"
        self.resume_count = client.resume_count
        self.steps, self.loans, self.host_used = [], [], 0
        client.chunks.clear()
        client.events.clear()
        return counts

    def everything(self):
        return [*self.arrays, self.total, self.factor]

    def play_round(self):
        """Some damage is left for a round or two, so that it too lives through restarts."""
        for array in self.everything():
            if array.spoiled.any() and self.random.random() < 0.7:
                self.random.choice([self.write, self.fill])(array.part())
        count = self.random.choice([10, 50, 150])
        for action in self.random.choices(list(self.actions), self.actions.values(), k=count):
            action()
        counts = self.settle()
        if self.random.random() < 0.3:
            self.consume()
            self.client.reply(self.client.send("sync"))
        return counts

    def finish(self):
        for array in self.everything():
            self.read(array.part())
        counts = self.settle()
        assert np.array_equal(self.client.read(self.idle_id), self.idle), "an idle array changed"
        self.client.close()
        return counts
