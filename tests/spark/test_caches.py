"""Cached partitions on a cluster of two executors, while daemons, files and lineage change."""

import os
import signal

import numpy as np
import pytest
from pyspark.sql import functions

from grd.spark import ROWS, Frame, Kernel, New, Residency, Stage, Total
from harness import wait_until
from spark_support import COLUMN_BYTES, COUNT, SAXPY, SOURCE, SUM, Traffic, X, Y, numbers


def total(frame, name="x"):
    return frame.reduce(SUM, name, Total(), ROWS)


def noise():
    """Whole numbers that differ each time that they are computed."""
    return functions.expr("double(floor(1e6 * double(reflect('java.lang.Math', 'random'))))")


def test_a_cached_second_pass_uploads_nothing(spark, hosts):
    frame = Frame(numbers(spark)).cache()
    first = hosts.meter()
    assert total(frame) == X.sum()
    assert first.uploaded == 2 * COLUMN_BYTES
    assert all(host.kept() for host in hosts)
    wait_until(lambda: not any("spark worker" in host.clients() for host in hosts))

    second = hosts.meter()
    changed = frame.map(SAXPY, "x", "y", 2.0, ROWS)
    assert total(changed, "y") == (Y + 2 * X).sum()
    assert changed.to_spark("name", "y").collect() == [
        (f"row {row}", Y[row] + 2 * row) for row in range(COUNT)
    ]
    assert total(frame, "y") == Y.sum()  # the kernel changed a copy
    assert second.uploaded == 0
    frame.uncache()


def test_uncache_frees_every_daemon_and_cache_starts_afresh(spark, hosts):
    frame = Frame(numbers(spark)).map(SAXPY, "x", New("z"), 2.0, ROWS)
    assert frame.preload("z") == Residency(partitions=4, resident=4)
    assert len(hosts.kept()) == 4
    with pytest.raises(ValueError, match=r"needs the column 'x', but the cache has only \['z'\]"):
        total(frame)
    with pytest.raises(ValueError, match="cached with other columns"):
        frame.cache("x")
    later = frame.to_spark("z")

    frame.uncache()
    assert hosts.kept() == []
    assert np.array_equal(later.toArrow()["z"], 2 * X)
    assert hosts.kept() == []

    traffic = hosts.meter()
    assert total(frame.cache("x")) == X.sum()
    assert traffic.uploaded == COLUMN_BYTES
    frame.uncache()


def test_a_job_outlives_a_daemon_and_its_successor_is_loaded_again(spark, hosts):
    victim, survivor = hosts
    frame = Frame(numbers(spark).withColumn("x", noise()).repartition(4)).cache("x")
    expected = total(frame)
    lost_bytes = len(victim.kept()) * COLUMN_BYTES // 4
    assert 0 < lost_bytes < COLUMN_BYTES

    address, pid = str(victim.socket), victim.daemon.process.pid

    def kill_and_launch(rows):
        if os.environ["GRD_ADDRESS"] == address:
            os.kill(pid, signal.SIGKILL)
        return Stage(rows // 256 + 1, 256)

    # The daemon dies with a task half done: after its map is queued, and before its reduce.
    doubled = frame.map(SAXPY, "x", New("z"), 2.0, ROWS)
    traffic = Traffic([survivor])
    try:
        assert doubled.reduce(Kernel(SOURCE, "sum", kill_and_launch), "z", Total(), ROWS) == (
            2 * expected
        )
        assert victim.daemon.process.wait(30) == -signal.SIGKILL
        assert traffic.uploaded == lost_bytes
    finally:
        victim.replace()

    traffic = hosts.meter()
    assert total(frame) == expected
    assert traffic.uploaded == lost_bytes
    assert len(victim.kept()) + len(survivor.kept()) > 4
    frame.uncache()
    assert hosts.kept() == []


def test_files_that_change_are_loaded_again(spark, hosts, tmp_path):
    (tmp_path / "a.csv").write_text("1\n2\n")
    frame = Frame(spark.read.csv(str(tmp_path), "x double")).cache()
    assert total(frame) == 3

    numbers(spark, 100, partitions=1).select("x").write.csv(str(tmp_path), mode="overwrite")
    assert total(frame) == X[:100].sum()

    (tmp_path / "b.csv").write_text("0.5\n")
    spark.catalog.refreshByPath(str(tmp_path))
    assert total(frame) == X[:100].sum() + 0.5
    assert len(hosts.kept()) == frame.preload().partitions
    frame.uncache()


def test_a_cache_of_a_cached_frame_has_the_same_rows_and_outlives_it(spark):
    first = Frame(spark.range(100, numPartitions=2).withColumn("x", noise())).cache("x")
    second = first.map(SAXPY, "x", New("z"), 2.0, ROWS).cache("z")
    expected = 2 * total(first)
    assert total(second, "z") == expected
    first.uncache()
    assert total(second, "z") == expected
    second.uncache()


def test_rows_that_come_out_differently_are_never_mixed_with_the_old(spark, hosts, tmp_path):
    factor = tmp_path / "factor"
    scaled = functions.udf(lambda x: x * float(factor.read_text()), "double")
    factor.write_text("1")
    frame = Frame(numbers(spark, partitions=2).select(scaled("x").alias("x"))).cache()
    assert total(frame) == X.sum()

    # Spark loses the rows. A pass over resident partitions does not notice, since it reads none.
    factor.write_text("2")
    frame._cache.source.dataframe.unpersist(blocking=True)
    assert total(frame) == X.sum()

    hosts[0].admin.call("unpublish", name=hosts[0].kept()[0])
    assert total(frame) == 2 * X.sum()
    frame.uncache()
    assert hosts.kept() == []


def test_partitions_beyond_the_quota_pass_through(spark, hosts):
    count, partition_bytes = 400_000, 800_000
    frame = Frame(spark.range(count, numPartitions=4).selectExpr("cast(id as double) as x"))
    quota = int(2.5 * partition_bytes)
    with hosts[0].quota(quota), hosts[1].quota(quota):
        assert frame.preload() == Residency(partitions=4, resident=2)
        traffic = hosts.meter()
        assert total(frame) == count * (count - 1) / 2
        assert traffic.uploaded == 2 * partition_bytes
    assert frame.preload() == Residency(partitions=4, resident=4)
    frame.uncache()


def test_uncache_warns_of_a_host_that_it_cannot_reach(spark, monkeypatch):
    monkeypatch.setattr("grd.spark._cache.CLEAR_PAUSES_S", (0, 0))
    frame = Frame(numbers(spark)).cache()
    frame._cache._hosts.add("a lost host")
    with pytest.warns(RuntimeWarning, match="no task reached a lost host"):
        frame.uncache()


@pytest.mark.stops_spark
def test_the_end_of_the_application_frees_its_partitions(spark, hosts):
    Frame(numbers(spark)).preload()
    assert all(host.kept() for host in hosts)
    spark.stop()
    wait_until(lambda: not hosts.kept())
    wait_until(lambda: all(len(host.clients()) == 1 for host in hosts))
