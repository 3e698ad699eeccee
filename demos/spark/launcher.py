"""Runs a demo in a Spark session, and ends a failure with its cause in one line."""

import argparse
import re
import sys
from collections.abc import Callable

from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql import SparkSession

import grd

# Spark buries a worker's exception between its traceback and the JVM's.
WORKER_ERROR = re.compile(r"^(?:ValueError|grd\.errors\.\w+): (.*)", re.MULTILINE)


def launch(
    parser: argparse.ArgumentParser, demo: Callable[[SparkSession, argparse.Namespace], None]
) -> None:
    options = parser.parse_args()
    spark = SparkSession.builder.appName(parser.prog).getOrCreate()
    try:
        demo(spark, options)
    except (ValueError, grd.Error, PySparkException, Py4JJavaError) as error:
        found = WORKER_ERROR.search(str(error))
        sys.exit(f"{parser.prog}: {found[1] if found else error}")
