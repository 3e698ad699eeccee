"""Fixtures: `spark` is one local cluster for all tests, and `hosts` its executors' two daemons."""

import contextlib
import os
import shlex
import sys
from pathlib import Path

import pyspark
import pytest
from pyspark.sql import SparkSession

from grd.spark._jobs import run_tasks
from grd.spark._tasks import this_host
from python_support import PACKAGE
from spark_support import Host, Hosts

# Both executors are on this host, so each takes its address from its folder, which has its number.
LAUNCHER = """#!/bin/sh
export GRD_ADDRESS={folder}/$((${{PWD##*/}} % 2)).sock
exec {python} "$@"
"""
QUICK_START = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
SETTINGS = {
    "spark.driver.extraJavaOptions": QUICK_START,
    "spark.executor.extraJavaOptions": QUICK_START,
    "spark.excludeOnFailure.taskAndStage.enabled": "true",
    "spark.scheduler.excludeOnFailure.unschedulableTaskSetTimeout": "0s",
    "spark.scheduler.minRegisteredResourcesRatio": "1",
    "spark.cores.max": "2",
    "spark.locality.wait.node": "0",
    "spark.locality.wait.rack": "0",
    "spark.sql.execution.arrow.maxRecordsPerBatch": "300",
    "spark.sql.shuffle.partitions": "2",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
}


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: item.get_closest_marker("stops_spark") is not None)


@pytest.fixture(scope="session")
def cache_dir(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture(scope="session")
def hosts(tmp_path_factory, cache_dir):
    folder = tmp_path_factory.mktemp("hosts")
    with contextlib.ExitStack() as stack:
        yield Hosts(stack.enter_context(Host(folder / f"{n}.sock", cache_dir)) for n in range(2))


@pytest.fixture(scope="session")
def spark(tmp_path_factory, hosts):
    # The executors' folders are made in Spark's home, so it gets one that may be written.
    home = tmp_path_factory.mktemp("spark")
    for name in ("bin", "jars", "python"):
        (home / name).symlink_to(Path(pyspark.__file__).with_name(name))
    launcher = home / "launcher"
    folder, python = shlex.quote(str(hosts[0].socket.parent)), shlex.quote(sys.executable)
    launcher.write_text(LAUNCHER.format(folder=folder, python=python))
    launcher.chmod(0o755)

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_HOME", str(home))
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("PYSPARK_PYTHON", str(launcher))
        patch.setenv("PYTHONPATH", str(PACKAGE), prepend=os.pathsep)
        patch.setenv("GRD_ADDRESS", "/dev/null/grd")  # the driver needs no daemon
        builder = SparkSession.builder.master("local-cluster[2,1,1024]")
        with builder.config(map=SETTINGS).getOrCreate() as session:
            # An executor that is slow to start its first worker would lose its tasks to the other.
            assert len(set(run_tasks(session, 2, this_host))) == 2
            yield session
