"""Whose task is next. Shares are counts of equal tasks, so no test depends on the host's speed."""

import pytest

from harness import Daemon, wait_until
from observing import borrowed
from toolbox import Toolbox
from wire import Client, ref

ALICE, BOB = 61001, 61002
BACKLOG = 5000
# A busy host disturbs a short run, so shares that are off get longer to settle.
WINDOWS = (600, 1200, 2400, 4000)


@pytest.fixture(scope="module")
def busy_daemon(has_gpu, cache_dir, tmp_path_factory):
    admin_token_file = tmp_path_factory.mktemp("tokens") / "admin"
    with Daemon(
        devices="cuda:0" if has_gpu else "cpu",
        cache_dir=cache_dir,
        cpu_threads=1,
        socket_mode="0666",
        listen="127.0.0.1:0",
        admin_token_file=admin_token_file,
    ) as daemon:
        daemon.find_tcp()
        daemon.admin_token = admin_token_file.read_text().strip()
        yield daemon


@pytest.fixture
def daemon(busy_daemon):
    with borrowed(busy_daemon):
        yield busy_daemon


@pytest.fixture
def admin(daemon):
    return daemon.connect()


class Tenant:
    """A client whose launches each fill the device for a millisecond."""

    def __init__(self, admin, client, weight=1):
        self.client = client
        self.number = client.hello["client"]
        self.tools = Toolbox(client)
        clients = admin.call("status")["clients"]
        self.user = next(each["user"] for each in clients if each["id"] == self.number)
        admin.call("limit", user=self.user, weight=weight, priority="high")
        device = client.hello["devices"][0]
        is_gpu = device["kind"] == "cuda"
        self.shape = {"grid": 2 * device["multiprocessors"] if is_gpu else 1}
        self.shape["block"] = device["max_threads"] if is_gpu else 1
        client.call("launch", **self.fields(None, None))

    def fields(self, reads, out):
        args = [reads and ref(reads), out and ref(out), 1]
        return {"module": self.tools.module, "kernel": "nap", "args": args, **self.shape}

    def flood(self, count=BACKLOG, reads=None, out=None):
        fields = self.fields(reads, out)
        self.client.send_batch(
            [self.client.request("launch", quiet=True, **fields) for _ in range(count)]
        )
        self.client.call("get", key="fairness")  # which follows them


def local(daemon, admin, user, weight=1, **hello):
    admin.call("limit", user=str(user), priority="high")
    return Tenant(admin, daemon.connect_as(user, **hello), weight)


def remote(daemon, admin, token, weight):
    daemon.clients.append(Client(daemon.url, token=token))
    return Tenant(admin, daemon.clients[-1], weight)


def launches(admin):
    return {row["user"]: row["count"] for row in admin.call("stats")["kernels"]}


def count_from_now(admin, tenants):
    """Gives a function that waits for so many more launches, and says how many each user ran."""
    start = launches(admin)

    def counts_from(total):
        now = launches(admin)
        counts = [now[tenant.user] - start[tenant.user] for tenant in tenants]
        return sum(counts) >= total and counts

    return lambda total: wait_until(lambda: counts_from(total), timeout_s=60)


def count_once_settled(admin, tenants):
    # What was issued before all had work says nothing.
    count_from_now(admin, tenants)(100)
    return count_from_now(admin, tenants)


def check_shares(admin, tenants, weights):
    count = count_once_settled(admin, tenants)
    expected = pytest.approx([weight / sum(weights) for weight in weights], rel=0.1)
    for window in WINDOWS:
        counts = count(window)
        shares = [each / sum(counts) for each in counts]
        if shares == expected:
            break
    assert shares == expected


def test_local_users_share_by_weight(daemon, admin):
    tenants = [local(daemon, admin, ALICE, weight=1), local(daemon, admin, BOB, weight=3)]
    for tenant in tenants:
        tenant.flood()
    check_shares(admin, tenants, [1, 3])


def test_tokens_share_by_weight_with_chains_of_tasks(daemon, admin):
    tenants = [remote(daemon, admin, daemon.token, 3), remote(daemon, admin, daemon.admin_token, 1)]
    assert [tenant.user for tenant in tenants] == ["token", "admin-token"]
    for tenant in tenants:
        tenant.flood(out=tenant.tools.ints())
    check_shares(admin, tenants, [3, 1])


def test_more_connections_gain_nothing(daemon, admin):
    alone = local(daemon, admin, ALICE)
    many = [local(daemon, admin, BOB) for _ in range(4)]
    alone.flood()
    for tenant in many:
        tenant.flood(BACKLOG // len(many))
    check_shares(admin, [alone, many[0]], [1, 1])


def test_low_priority_gets_little_but_is_not_starved(daemon, admin):
    high = local(daemon, admin, ALICE, priority="high")
    low = local(daemon, admin, BOB, priority="low")
    high.flood()
    low.flood()
    count = count_once_settled(admin, [high, low])
    for window in WINDOWS:
        high_count, low_count = count(window)
        if 0 < low_count < high_count / 8:
            break
    assert 0 < low_count < high_count / 8


class Race:
    """Tasks that read `line` start together, and the order in which they end is then known."""

    def __init__(self, admin):
        self.admin = admin
        array = admin.zeros(1, "int32", exportable=True)
        admin.call("publish", array=array, name="line")
        self.loan = admin.create("borrow", array=array, access="inout")

    def run(self, last):
        """Gives the tasks' final events, up to the `last` client's last."""
        self.admin.call("subscribe", topics=["task"], all=True)
        self.admin.call("release", loan=self.loan)
        last.client.call("sync")
        self.admin.call("subscribe", topics=[])
        assert not self.admin.events_of("dropped")
        ends = self.admin.events_of("task", state="done")
        return ends[: 1 + max(i for i, end in enumerate(ends) if end["client"] == last.number)]


def ended(ends, tenant):
    return [end for end in ends if end["client"] == tenant.number]


@pytest.mark.parametrize("fairness", ["fair", "fifo"])
def test_a_latecomer_waits_for_a_flood_only_with_fifo(daemon, admin, fairness):
    admin.call("set", key="fairness", value=fairness)
    admin.call("set", key="max_streams", value=4)
    early, late = local(daemon, admin, ALICE), local(daemon, admin, BOB)
    race = Race(admin)
    early.flood(300, reads=early.client.open("line"))
    late.flood(5, reads=late.client.open("line"))
    ahead = len(ended(race.run(late), early))
    assert ahead > 200 if fairness == "fifo" else ahead < 100


def test_a_task_lends_its_priority_to_those_it_waits_for(daemon, admin):
    crowd = local(daemon, admin, ALICE)
    maker = local(daemon, admin, BOB, priority="low")
    urgent = local(daemon, admin, BOB, priority="high")
    race = Race(admin)
    product = maker.tools.ints()
    maker.client.call("publish", array=product, name="product")
    crowd.flood(1000, reads=crowd.client.open("line"))
    maker.flood(60, reads=maker.client.open("line"), out=product)
    urgent.flood(1, reads=urgent.client.open("product"))
    ends = race.run(urgent)
    assert [end["priority"] for end in ended(ends, maker)] == ["high"] * 60
    # At its own priority, the maker would let 480 of these pass.
    assert len(ended(ends, crowd)) < 160
