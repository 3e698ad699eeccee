"""Has Spark run a function on each partition of a DataFrame."""

import dataclasses
import pickle
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Any, Generic, TypeVar

import pyarrow as pa
from pyspark import TaskContext
from pyspark.sql import Column, DataFrame, SparkSession, functions
from pyspark.sql.types import StructType

T = TypeVar("T")
U = TypeVar("U")


@dataclasses.dataclass(frozen=True)
class Source:
    """A DataFrame's rows. Its columns go by number, since mapInArrow trips over a name's dots."""

    dataframe: DataFrame
    names: Sequence[str]

    @classmethod
    def of(cls, dataframe: DataFrame) -> "Source":
        names = dataframe.columns
        return cls(dataframe.toDF(*(f"_{number}" for number in range(len(names)))), names)

    @property
    def spark(self) -> SparkSession:
        return self.dataframe.sparkSession

    def persist(self, label: str) -> "Source":
        """The label sets this copy apart from any that others have persisted, and may drop."""
        labelled = self.dataframe.withColumn("label", functions.lit(label))
        return Source(labelled.persist(), self.names)

    def only(self, partitions: Collection[int]) -> "Source":
        """The other partitions are empty."""
        is_wanted = functions.spark_partition_id().isin(*partitions)
        return Source(self.dataframe.where(is_wanted), self.names)

    def select(self, names: Sequence[str]) -> DataFrame:
        return self.dataframe.select(*self._numbered(names)).toDF(*names)

    def map(
        self,
        names: Sequence[str],
        work: Callable[[pa.Table], Iterable[pa.RecordBatch]],
        schema: StructType | str,
    ) -> DataFrame:
        """Only the columns `names` travel to `work`, which sees no empty partition."""
        # Even with no columns, it must learn how many rows there are.
        chosen = self.dataframe.select(*self._numbered(names) or [functions.lit(True).alias("row")])

        def on_partition(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            if filled := [batch for batch in batches if batch.num_rows]:
                table = pa.Table.from_batches(filled)
                yield from work(table.rename_columns(names) if names else table)

        return chosen.mapInArrow(on_partition, schema)

    def summarize(self, names: Sequence[str], work: Callable[[pa.Table], T]) -> "Results[T]":
        def on_table(table: pa.Table) -> Iterator[pa.RecordBatch]:
            task = TaskContext.get()
            assert task
            partition = pa.array([task.partitionId()], pa.int32())
            yield pa.record_batch({"partition": partition, "result": [pickle.dumps(work(table))]})

        return Results(self.map(names, on_table, "partition int, result binary"))

    def _numbered(self, names: Sequence[str]) -> list[Column]:
        return [functions.col(f"_{self.names.index(name)}") for name in names]


@dataclasses.dataclass(frozen=True)
class Results(Generic[T]):
    """One Python object for each partition that has rows, made when it is needed."""

    dataframe: DataFrame

    def then(self, work: Callable[[T], U]) -> "Results[U]":
        """Spark runs `work` where each result is, if it can."""

        def on_result(table: pa.Table) -> U:
            return work(pickle.loads(table["result"][0].as_py()))

        return Source.of(self.dataframe).summarize(["result"], on_result)

    def collect(self) -> dict[int, T]:
        """By partition."""
        return {row.partition: pickle.loads(row.result) for row in self.dataframe.collect()}


def run_tasks(spark: SparkSession, count: int, work: Callable[[], T]) -> list[T]:
    """Spark deals the tasks out in turn to the executors that have a free core."""

    def on_table(_: Any) -> T:
        return work()

    source = Source.of(spark.range(count, numPartitions=count))
    return list(source.summarize([], on_table).collect().values())
