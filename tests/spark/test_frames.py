"""Maps and reduces on a cluster of two executors, each with a daemon of its own."""

import re

import numpy as np
import pytest
from pyspark.sql import functions

import grd
from grd.spark import ROWS, STAGE, Frame, Kernel, New, Scratch, Total
from python_support import run_script
from spark_support import (
    COLUMN_BYTES,
    COPY_ALL,
    COUNT,
    COUNT_UP,
    EXTREMES,
    PROJECT,
    SAXPY,
    SOURCE,
    SUM,
    TREE_SUM,
    Traffic,
    X,
    Y,
    numbers,
)


def column(table, name):
    return np.array(table[name].to_pylist())


def test_a_chain_moves_only_what_it_must_and_passes_the_rest_through(spark, hosts):
    source = numbers(spark).withColumn("un.used", functions.lit(None).cast("double"))
    frame = (
        Frame(source)
        .map(SAXPY, "x", New("twice"), 2.0, ROWS)
        .map(SAXPY, "un.used", New("unwanted"), 1.0, ROWS)
        .map(SAXPY, "twice", "y", 0.5, ROWS)
    )
    assert frame.columns == ["x", "y", "name", "un.used", "twice", "unwanted"]
    traffic = hosts.meter()
    table = frame.to_spark("name", "y", "x", "un.used").toArrow()
    assert table.column_names == ["name", "y", "x", "un.used"]
    assert table["name"].to_pylist() == [f"row {row}" for row in range(COUNT)]
    assert np.array_equal(column(table, "x"), X)
    assert np.array_equal(column(table, "y"), Y + X)
    assert table["un.used"].null_count == COUNT
    assert (traffic.uploaded, traffic.downloaded) == (2 * COLUMN_BYTES, COLUMN_BYTES)
    assert frame.to_spark("un.used", "name").first() == (None, "row 0")


def test_a_reduce_behind_maps_downloads_only_its_totals(spark, hosts):
    frame = Frame(numbers(spark)).map(SAXPY, "x", "y", 3.0, ROWS)
    traffic, each = hosts.meter(), [Traffic([host]) for host in hosts]
    assert frame.reduce(SUM, "y", Total(), ROWS) == (Y + 3 * X).sum()
    assert (traffic.uploaded, traffic.downloaded) == (2 * COLUMN_BYTES, 4 * 8)
    assert all(meter.uploaded for meter in each)


def test_arrays_constants_and_a_grid_of_two_dimensions(spark):
    points = numbers(spark).selectExpr("cast(array(x, y, 1) as array<float>) as point")
    matrix = np.arange(12.0).reshape(4, 3).T
    expected = np.column_stack([X, Y, np.ones(COUNT)]) @ matrix
    frame = Frame(points, {"point": 3}).map(PROJECT, "point", matrix, New("image", 4), 4, ROWS)
    matrix[:] = 0  # too late to matter
    result = frame.to_spark()
    assert result.schema.simpleString() == "struct<point:array<float>,image:array<float>>"
    assert np.array_equal(column(result.toArrow(), "image"), expected)


def test_every_type_goes_there_and_back(spark):
    types = ["boolean", "tinyint", "smallint", "int", "bigint", "float"]
    rows = [(True, -128, -32768, -(2**31), 2**63 - 1, -0.25), (False, 127, 9, 9, -9, np.inf)]
    source = spark.createDataFrame(rows, ", ".join(f"`{name}` {name}" for name in types))
    copies = [f"{name} copy" for name in types]
    result = Frame(source).map(COPY_ALL, *types, *map(New, copies), ROWS).to_spark(*copies)
    assert [kind for _, kind in result.dtypes] == types
    assert result.collect() == rows


def test_stages_run_in_order_and_share_their_scratch(spark):
    work = Scratch(lambda rows: rows)
    assert Frame(numbers(spark)).reduce(TREE_SUM, "x", work, Total(), STAGE, ROWS) == X.sum()


@pytest.mark.parametrize(("limit", "expected"), [(3, (5, 7)), (0, (99, -99))])
def test_empty_partitions_and_frames(spark, limit, expected):
    source = numbers(spark).where(f"x < {limit}").selectExpr("x", "cast(x + 5 as int) as n")
    frame = Frame(source).map(SAXPY, "x", New("z"), 2.0, ROWS)
    totals = Total(combine=np.minimum, initial=99), Total(combine=np.maximum, initial=-99)
    assert frame.reduce(EXTREMES, "n", *totals, ROWS) == expected
    assert frame.to_spark("z").collect() == [(2.0 * row,) for row in range(limit)]
    assert frame.preload().partitions == (1 if limit else 0)
    assert frame.reduce(EXTREMES, "n", *totals, ROWS) == expected
    frame.uncache()


def test_a_kernel_needs_no_column(spark):
    frame = Frame(numbers(spark)).map(SAXPY, np.ones(COUNT), New("one"), 1.0, ROWS)
    assert frame.reduce(SUM, "one", Total(), ROWS) == COUNT


def test_bad_rows_fail_the_job_with_the_cause(spark):
    frame = Frame(numbers(spark).selectExpr("nullif(x, 1500) as x"))
    with pytest.raises(Exception, match="the column 'x' has nulls"):
        frame.reduce(SUM, "x", Total(), ROWS)


def test_a_compile_error_is_raised_on_the_driver(spark):
    broken = Kernel("__global__ void broken(double *x) { x[0] = missing; }", "broken")
    with pytest.raises(grd.errors.CompileError, match="missing") as caught:
        Frame(numbers(spark)).map(broken, "x")
    assert "missing" in caught.value.log


MISTAKES = {
    "there is no column 'X'; the frame has ['x', ": lambda f: f.map(SAXPY, "X", "y", 1, ROWS),
    "there is no column 'z'": lambda f: f.to_spark("z"),
    "takes 4 arguments, but got 3": lambda f: f.map(SAXPY, "x", "y", ROWS),
    "1 (const double*): the column 'name' is of type string, but a kernel takes boolean,": (
        lambda f: f.map(SAXPY, "name", "y", 1, ROWS)
    ),
    "'money' is of type decimal(5,2)": lambda f: f.cache("money"),
    "'pair' is of type array<double>, so give its length": lambda f: f.cache("pair"),
    "the column 'x' is of float64, not int32": (
        lambda f: f.reduce(EXTREMES, "x", Total(), Total(), ROWS)
    ),
    "3 (double): 'x' stands for an array": lambda f: f.map(SAXPY, "x", "y", "x", ROWS),
    "a pointer takes a column's name": lambda f: f.map(SAXPY, 1.0, "y", 1, ROWS),
    "the pointer cannot be const": lambda f: f.map(SAXPY, New("z"), "y", 1, ROWS),
    "would be of uint32, which Spark lacks": lambda f: f.map(COUNT_UP, New("z"), ROWS),
    "values that int32 cannot hold": lambda f: f.reduce(EXTREMES, [0.5], Total(), Total(), 1),
    "would write the column 'z' by 2": lambda f: f.map(EXTREMES, [1], New("z"), New("z"), 1),
    "would write no column": lambda f: f.map(SAXPY, "x", None, 1, ROWS),
    "which is for reduce()": lambda f: f.map(SUM, "x", Total(), ROWS),
    "a reduce needs a Total": lambda f: f.reduce(SAXPY, "x", "y", 1, ROWS),
    "combines with minimum needs initial=": lambda _: Total(combine=np.minimum),
    "2 (int*): int32 cannot hold initial=inf": (
        lambda f: f.reduce(EXTREMES, [1], Total(combine=np.minimum, initial=np.inf), Total(), 1)
    ),
    "initial is one value for all elements": lambda _: Total(2, initial=[1, 2]),
    "must be positive, not 0": lambda _: New("z", 0),
    "must be a grd.spark.Kernel": lambda f: f.map(SOURCE, "x"),
    "as an argument of its own": lambda f: f.to_spark(["x", "y"]),
    "takes a PySpark DataFrame, not Frame": Frame,
    "which is no array and has no length": lambda f: Frame(f.to_spark(), {"x": 2}),
    "has 2 columns named 'x'": lambda f: Frame(f.to_spark().select("x", "x")),
}


@pytest.fixture(scope="module")
def varied(spark):
    return Frame(numbers(spark).selectExpr("*", "array(x, y) pair", "cast(y as dec(5, 2)) money"))


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_is_raised_at_the_call(varied, message):
    with pytest.raises((TypeError, ValueError), match=re.escape(message)):
        MISTAKES[message](varied)


def test_only_grd_spark_needs_the_extra():
    result = run_script("""
        import sys
        sys.modules.update(pyspark=None, pyarrow=None)
        import grd
        print("imported")
        import grd.spark
    """)
    assert result.stdout == "imported\n"
    assert re.search(r"grd.spark needs pyspark, pyarrow; .*pip install .*\[spark\]", result.stderr)
