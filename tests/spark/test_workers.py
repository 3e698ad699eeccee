"""What a worker does with a partition, and what it leaves in its daemon. No JVM runs."""

import dataclasses
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pytest
from pyspark.sql.types import DoubleType, StructField, StructType

import grd
from grd.spark import ROWS, Kernel, New, Total, _names, _tasks, _warden
from grd.spark._binding import bind
from grd.spark._column import Column
from grd.spark._schema import Schema
from grd.spark._step import Plan
from grd.spark._store import Store
from harness import wait_until
from spark_support import COLUMN_BYTES, SAXPY, SOURCE, SUM, Host, Traffic, X, Y

SCHEMA = Schema.of(StructType([StructField(name, DoubleType()) for name in "xy"]), {})
COLUMNS = list(SCHEMA.columns.values())
TABLE = pa.table({"x": X, "y": Y})


@pytest.fixture(scope="module")
def own_host(tmp_path_factory, cache_dir):
    with Host(tmp_path_factory.mktemp("host") / "grd.sock", cache_dir) as host:
        yield host


@pytest.fixture
def host(own_host, monkeypatch):
    monkeypatch.setenv("GRD_ADDRESS", str(own_host.socket))
    yield own_host
    for name in own_host.kept():
        own_host.admin.call("unpublish", name=name)


@pytest.fixture
def store(host):
    return Store("application", Plan.of([], COLUMNS))


def step(kernel, *arguments):
    kernel.parameters = kernel.parameters or _tasks.describe(kernel)
    return bind(kernel, arguments, SCHEMA)


def sum_of(name):
    return Plan.of([step(SUM, name, Total(), ROWS)])


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([[1.0, 2.0], None], "the column 'p' has nulls, which"),
        ([[1.0, 2.0], [3.0, None]], "the column 'p' has nulls inside its arrays"),
        ([[1.0], [2.0, 3.0, 4.0]], "has an array of length 1, but all must have the length 2"),
    ],
)
def test_arrays_must_be_whole_and_alike(rows, message):
    column = Column("p", np.dtype("f8"), 2)
    with pytest.raises(ValueError, match=message):
        column.from_arrow(pa.chunked_array([[[0.0, 0.0]], rows]))


def test_a_slice_of_a_batch_gives_its_own_rows():
    values = pa.array([None, [1.0, 2.0], [3.0, 4.0], [5.0]]).slice(1, 2)
    column = Column("p", np.dtype("f8"), 2)
    assert column.from_arrow(pa.chunked_array([values])).tolist() == [[1, 2], [3, 4]]


def test_a_launch_function_must_give_stages(host):
    plan = Plan.of([step(Kernel(SOURCE, "sum", lambda rows: (1, rows)), "x", Total(), ROWS)])
    with pytest.raises(TypeError, match=r"must give a Stage or a list of them, not \(1, 2000\)"):
        _tasks.reduce_rows(plan, TABLE)


def test_a_kernel_keeps_the_headers_and_options_that_it_was_made_with(host):
    source = '#include "a.h"\n__global__ void product(int *total) { *total = LEFT * RIGHT; }'
    headers, options = {"a.h": "#define LEFT 2"}, ["-DRIGHT=3"]
    product = step(Kernel(source, "product", options=options, headers=headers), Total())
    headers["a.h"], options[0] = "#define LEFT 5", "-DRIGHT=7"
    assert _tasks.reduce_rows(Plan.of([product]), TABLE) == [6]


@pytest.mark.parametrize(
    ("total", "dtype", "parts", "expected"),
    [
        (Total(), "i4", [2**30] * 4, 2**32),
        (Total(), "u1", [200, 200], 400),
        (Total(combine=np.bitwise_and), "u4", [], 2**32 - 1),
        (Total(combine=np.minimum, initial=1e9), "i4", [], 10**9),
        (Total(combine=np.maximum, initial=-np.inf), "f4", [-3, -2], -2),
    ],
)
def test_totals_are_joined_without_overflow(total, dtype, parts, expected):
    joined = total.typed(np.dtype(dtype)).join([np.array(part, dtype) for part in parts])
    assert joined.item() == expected


def test_the_same_rows_in_another_order_are_another_partition(host, store):
    _tasks.load_and_reduce(sum_of("x"), store, TABLE)
    plan = Plan.of([step(SAXPY, "x", New("z"), 1.0, ROWS)], [Column("z", np.dtype("f8"))])
    backwards = pa.table({"x": X[::-1], "y": Y[::-1]})
    for table, uploaded in ((TABLE, 0), (backwards, 2 * COLUMN_BYTES)):
        traffic = Traffic([host])
        [batch] = _tasks.map_rows(plan, store, ["x", "z"], table)
        assert batch["z"] == batch["x"]
        assert traffic.uploaded == uploaded


def test_half_a_partition_is_not_used_but_replaced(host, store):
    digest = _tasks.load_and_reduce(sum_of("x"), store, TABLE).digest
    first, _ = host.kept()
    _tasks.clear(store)
    with grd.connect() as dying:
        dying.asarray(-X).publish(first, keep=True)
    assert _tasks.reduce_resident(sum_of("x"), store, digest).totals is None
    assert _tasks.load_and_reduce(sum_of("x"), store, TABLE).totals == [X.sum()]
    assert _tasks.reduce_resident(sum_of("x"), store, digest).totals == [X.sum()]


def test_duplicate_tasks_leave_one_copy(host, store):
    plan = sum_of("y")
    with ThreadPoolExecutor(6) as pool:
        receipts = list(pool.map(lambda _: _tasks.load_and_reduce(plan, store, TABLE), range(6)))
    assert [receipt.totals for receipt in receipts] == [[Y.sum()]] * 6
    wait_until(lambda: "spark worker" not in host.clients())
    sizes = [array["size"] for array in host.admin.call("arrays")["arrays"] if array["size"]]
    assert sizes == [COLUMN_BYTES] * 2


def test_a_fault_caches_nothing_and_harms_nothing_that_was_cached(host, store):
    digest = _tasks.load_and_reduce(sum_of("x"), store, TABLE).digest
    kept = host.kept()
    crashing = step(SAXPY, None, "y", 1.0, ROWS)
    # A GPU cannot always tell which of a client's kernels it was.
    crash = grd.errors.FaultError, grd.errors.TaskInterruptedError
    host.daemon.disconnect()
    with pytest.raises(crash):
        _tasks.load_and_reduce(
            sum_of("y"), Store("application", Plan.of([crashing], COLUMNS)), TABLE
        )
    with pytest.raises(crash):
        _tasks.reduce_resident(Plan.of([crashing, *sum_of("y").steps]), store, digest)
    host.admin = host.daemon.connect()
    assert host.kept() == kept
    assert _tasks.reduce_resident(sum_of("y"), store, digest).totals == [Y.sum()]


def test_a_partition_that_can_never_fit_names_the_quota(host, store):
    plan = sum_of("x")
    with host.quota(COLUMN_BYTES), pytest.raises(grd.errors.OutOfMemoryError, match="a quota of"):
        _tasks.load_and_reduce(plan, store, TABLE)
    assert host.kept() == []


def test_a_user_out_of_names_still_gets_results(host, store):
    plan = sum_of("x")
    with grd.connect() as gpu:
        _warden.summon(gpu, store.application)
        filler = gpu.zeros(1)
        # One name for the claim, and one for the first column of the two.
        for number in range(4096 - len(gpu.published()) - 2):
            filler.publish(f"filler {number}")
        receipt = _tasks.load_and_reduce(plan, store, TABLE)
    assert (receipt.is_resident, receipt.totals) == (False, [X.sum()])
    assert host.kept() == []


def test_a_killed_executor_takes_only_its_own_applications_partitions(host, store, monkeypatch):
    plan = sum_of("x")
    _tasks.load_and_reduce(plan, store, TABLE)
    others = host.kept()
    with subprocess.Popen(["sleep", "100"]) as executor:
        try:
            monkeypatch.setattr("os.getppid", lambda: executor.pid)
            _tasks.load_and_reduce(plan, dataclasses.replace(store, application="doomed"), TABLE)
            assert len(host.kept()) == 4
        finally:
            executor.send_signal(signal.SIGKILL)
        wait_until(lambda: host.kept() == others)
    wait_until(lambda: "spark warden doomed" not in host.clients())


def test_the_next_application_frees_what_no_warden_did(host, store):
    with grd.connect() as gpu:
        for name in (_names.join("dead", "cache", "digest", 0), "somebody's own"):
            gpu.asarray(X).publish(name, keep=True)
    _tasks.load_and_reduce(sum_of("x"), dataclasses.replace(store, application="next"), TABLE)
    assert [name.split("/")[:2] for name in host.kept()] == [
        ["somebody's own"],
        *[["grd.spark", "next"]] * 2,
    ]
