"""Reads the numbers in a CSV file into a DataFrame.

The driver works out the layout from the first lines, and the executors parse the rest by it. What
does not fit the layout is an error, never a guess.
"""

import argparse
import collections
import csv
import dataclasses
import itertools
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

SAMPLE_LINES = 200
BATCH_ROWS = 10_000
DELIMITERS = "\t;|,"  # a comma comes last, since it may be a decimal mark
NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
# Also a date or a price, so that a column of those is reported rather than left out unseen.
NUMBER_LIKE = re.compile(r"[\W\d]*\d[\W\d]*([eE][+-]?\d+)?")
DECIMAL_COMMA = re.compile(r"[+-]?(0,\d+|\d+,(\d{1,2}|\d{4,}))")  # unlike 1,234

Line = tuple[Any, ...]  # its bytes, its file, and where its piece of that file begins


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", help="a CSV file, or a folder of them")
    parser.add_argument(
        "--columns",
        nargs="+",
        metavar="NAME",
        help="those to read, by name or by number from 1 (default: all that hold numbers)",
    )
    parser.add_argument(
        "--header",
        action="store_true",
        help="the first row holds names, even though they look like numbers",
    )
    parser.add_argument("--decimal", choices=[".", ","], metavar="MARK", help="a point or a comma")


def split(line: str, delimiter: str) -> list[str]:
    cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def filled_rows(lines: Iterable[str], delimiter: str) -> Iterator[tuple[str, list[str]]]:
    return ((line, cells) for line in lines if any(cells := split(line, delimiter)))


@dataclasses.dataclass(frozen=True)
class Layout:
    delimiter: str
    decimal: str
    heading: frozenset[str]  # the lines of text above the data, which may come again anywhere
    has_numeric_header: bool  # which only its place tells from the data
    names: Sequence[str]
    chosen: Sequence[int]

    @property
    def columns(self) -> list[str]:
        return [self.names[index] for index in self.chosen]

    def parse(self, lines: Iterable[str], *, is_top: bool = True) -> Iterator[list[float]]:
        """The lines are a piece of one file, from its top or from further down."""
        rows = filled_rows((line for line in lines if line not in self.heading), self.delimiter)
        if is_top and self.has_numeric_header:
            next(rows, None)
        for line, cells in rows:
            if len(cells) <= max(self.chosen) or any(cells[len(self.names) :]):
                raise ValueError(
                    f"the line {line!r} has {len(cells)} cells, but others have {len(self.names)}"
                )
            yield [self._number(cells[index], index, line) for index in self.chosen]

    def _number(self, cell: str, index: int, line: str) -> float:
        other_mark = "," if self.decimal == "." else "."
        text = cell.replace(self.decimal, ".")
        if other_mark not in cell and NUMBER.fullmatch(text) and math.isfinite(float(text)):
            return float(text)
        cure = "give its mark with --decimal" if other_mark in cell else "mend the line"
        raise ValueError(
            f"the column {self.names[index]!r} has {cell!r}, which is no number, in the line "
            f"{line!r}; {cure}, or choose others with --columns"
        )


def find_layout(lines: Sequence[str], options: argparse.Namespace) -> Layout:
    if any("\0" in line for line in lines):
        raise ValueError("this is not text in UTF-8; save the file as CSV in that encoding")
    delimiter = max(DELIMITERS, key=lambda each: is_likely(lines, each))
    width = width_of(lines, delimiter)
    filled = list(filled_rows(lines, delimiter))
    rows = [cells for _, cells in filled]

    # The data begins at the first row that has a number where the later rows have theirs.
    later = numeric_columns(rows[len(rows) // 2 :], width)
    top = next((n for n, row in enumerate(rows) if later & numeric_columns([row], width)), 0)
    is_named = any(len(row) >= width and all(row[index] for index in later) for row in rows[:top])
    has_numeric_header = options.header and not is_named
    start = top + has_numeric_header
    numeric = sorted(numeric_columns(rows[start:], width))
    if not later or not numeric:
        raise ValueError("found no rows of numbers, separated by commas, semicolons or tabs")
    names = names_in(rows[top:start] or rows[:top], width)
    if options.columns:
        chosen = [index_of(column, names) for column in options.columns]
    else:
        # A first column without a name is the index that pandas and R write.
        chosen = [index for index in numeric if index or names[0] or len(numeric) == 1]

    cells = [cell for row in rows[start:] for index, cell in enumerate(row) if index in chosen]
    decimal = options.decimal or ("," if any(map(DECIMAL_COMMA.fullmatch, cells)) else ".")
    heading = frozenset(line for line, _ in filled[:top])
    return Layout(delimiter, decimal, heading, has_numeric_header, names, chosen)


def is_likely(lines: Sequence[str], delimiter: str) -> bool:
    """Whether it splits most lines, and sets some number apart."""
    rows = [cells for _, cells in filled_rows(lines, delimiter)]
    several = [cells for cells in rows if len(cells) > 1]
    has_number = any(NUMBER_LIKE.fullmatch(cell) for cells in several for cell in cells)
    return has_number and 2 * len(several) > len(rows)


def width_of(lines: Sequence[str], delimiter: str) -> int:
    """How many cells the lines have most often."""
    widths = [len(split(line, delimiter)) for line in lines if line.strip()] or [1]
    return collections.Counter(reversed(widths)).most_common(1)[0][0]


def numeric_columns(rows: Sequence[Sequence[str]], width: int) -> set[int]:
    """Those in which any of the rows has a number."""
    return {
        index
        for cells in rows
        for index, cell in enumerate(cells[:width])
        if NUMBER_LIKE.fullmatch(cell)
    }


def names_in(heading: Sequence[list[str]], width: int) -> list[str]:
    """Takes the first of the fullest rows: a title may stand above it, and units below."""
    numbers = [str(number + 1) for number in range(width)]
    rows = (cells[:width] for cells in heading if len(cells) >= width)
    return max(rows, key=lambda cells: sum(map(bool, cells)), default=numbers)


def index_of(column: str, names: Sequence[str]) -> int:
    if column in names:
        return names.index(column)
    if column.isdecimal() and 1 <= int(column) <= len(names):
        return int(column) - 1
    raise ValueError(f"there is no column {column!r}; the file has {', '.join(names)}")


def pieces(rows: Iterable[Line]) -> Iterator[tuple[Iterator[str], bool]]:
    """Spark cuts large files and joins small ones. Gives each piece, and whether it is a top."""
    for (_, offset), piece in itertools.groupby(rows, key=lambda row: row[1:]):
        # A spreadsheet's older encodings differ from UTF-8 only in letters, never in numbers.
        yield (line.decode(errors="replace") for line, _, _ in piece), offset == 0


def read(spark: SparkSession, options: argparse.Namespace) -> tuple[DataFrame, list[str]]:
    """Gives a DataFrame with each line's numbers in the array `values`, and their names."""
    lines = spark.read.text(options.file).selectExpr(
        "binary(value) as line", "_metadata.file_path", "_metadata.file_block_start"
    )
    first = lines.take(SAMPLE_LINES)
    layout = find_layout([line for piece, _ in pieces(first) for line in piece], options)

    def parse(rows: Iterable[Line]) -> Iterator[list[float]]:
        for piece, is_top in pieces(rows):
            yield from layout.parse(piece, is_top=is_top)

    def parse_batches(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        rows = parse(
            row for batch in batches for row in zip(*batch.to_pydict().values(), strict=True)
        )
        while values := list(itertools.islice(rows, BATCH_ROWS)):
            yield pa.record_batch({"values": pa.array(values, pa.list_(pa.float64()))})

    list(parse(first))  # most mistakes show here, before any job fails
    spark.sparkContext.addPyFile(__file__)
    return lines.mapInArrow(parse_batches, "values array<double>"), layout.columns
