"""A frame's columns in Spark's terms, and which of them a kernel can take."""

import dataclasses
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from pyspark.sql import types

from ._arguments import check_length
from ._column import Column

DTYPES: dict[types.DataType, np.dtype[Any]] = {
    types.BooleanType(): np.dtype("bool"),
    types.ByteType(): np.dtype("int8"),
    types.ShortType(): np.dtype("int16"),
    types.IntegerType(): np.dtype("int32"),
    types.LongType(): np.dtype("int64"),
    types.FloatType(): np.dtype("float32"),
    types.DoubleType(): np.dtype("float64"),
}
SPARK_TYPES = {dtype: spark_type for spark_type, dtype in DTYPES.items()}


@dataclasses.dataclass(frozen=True)
class Schema:
    fields: Mapping[str, types.StructField]
    columns: Mapping[str, Column]  # those that a kernel can take

    @classmethod
    def of(cls, struct: types.StructType, lengths: Mapping[str, int]) -> "Schema":
        for name, count in Counter(struct.names).items():
            if count > 1:
                raise ValueError(f"the DataFrame has {count} columns named {name!r}; rename them")
        columns = {
            field.name: Column(field.name, dtype, lengths.get(field.name))
            for field in struct
            if (dtype := dtype_of(field)) is not None and is_array(field) == (field.name in lengths)
        }
        schema = cls({field.name: field for field in struct}, columns)
        for name, length in lengths.items():
            check_length(name, length)
            schema.column(name)
        return schema

    def field(self, name: str) -> types.StructField:
        if name not in self.fields:
            raise ValueError(f"there is no column {name!r}; the frame has {list(self.fields)}")
        return self.fields[name]

    def column(self, name: str) -> Column:
        """Raises, with the cause, unless a kernel can take it."""
        if name not in self.columns:
            raise TypeError(why_unfit(self.field(name)))
        return self.columns[name]

    def with_columns(self, columns: Iterable[Column]) -> "Schema":
        """One with a name that is in use takes the other's place."""
        added = {column.name: column for column in columns}
        fields = {name: field_of(column) for name, column in added.items()}
        return Schema({**self.fields, **fields}, {**self.columns, **added})


def is_array(field: types.StructField) -> bool:
    return isinstance(field.dataType, types.ArrayType)


def dtype_of(field: types.StructField) -> np.dtype[Any] | None:
    kind = field.dataType
    return DTYPES.get(kind.elementType if isinstance(kind, types.ArrayType) else kind)


def field_of(column: Column) -> types.StructField:
    if column.dtype not in SPARK_TYPES:
        raise TypeError(
            f"the column {column.name!r} would be of {column.dtype}, which Spark lacks; "
            f"it has {', '.join(map(str, SPARK_TYPES))}"
        )
    element = SPARK_TYPES[column.dtype]
    kind = element if column.length is None else types.ArrayType(element)
    return types.StructField(column.name, kind)


def why_unfit(field: types.StructField) -> str:
    kind = field.dataType.simpleString()
    problem = f"the column {field.name!r} is of type {kind}"
    if dtype_of(field) is None:
        known = ", ".join(each.simpleString() for each in DTYPES)
        cure = "pyspark.ml.functions.vector_to_array" if kind == "vector" else "cast"
        return f"{problem}, but a kernel takes {known}, and arrays of those; convert it with {cure}"
    if is_array(field):
        return f"{problem}, so give its length, as in Frame(..., lengths={{{field.name!r}: 3}})"
    return f"{problem}, which is no array and has no length"
