"""NumPy's types and values in the protocol's terms."""

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

bfloat16: np.dtype[Any] = np.dtype([("bfloat16", "<u2")])
"""Stands for the type that NumPy lacks. The host sees such an array's values as float32."""

NAMES = {
    np.dtype(name): name
    for name in (
        *("bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"),
        *("float16", "float32", "float64", "complex64", "complex128"),
    )
} | {bfloat16: "bfloat16"}
EXACT_INTEGERS = 1 << 53


def device_dtype(like: DTypeLike) -> np.dtype[Any]:
    """The little-endian type in which a device keeps such elements."""
    if isinstance(like, str) and like == "bfloat16":
        return bfloat16
    dtype = np.dtype(like)
    if dtype in NAMES:
        return dtype
    if dtype.name == "bfloat16":  # from the ml_dtypes package
        return bfloat16
    is_struct = dtype.names and dtype.itemsize and not dtype.hasobject
    if is_struct or (dtype.kind in "iufc" and dtype.newbyteorder("<") in NAMES):
        return dtype.newbyteorder("<")
    raise TypeError(
        f"a device array cannot hold {dtype}; use a structured dtype without objects, or one of "
        + ", ".join(NAMES.values())
    )


def wire_type(dtype: np.dtype[Any]) -> tuple[str, int]:
    """The daemon's type for an element, and how many of those make one. Structs go as bytes."""
    name = NAMES.get(dtype)
    return (name, 1) if name else ("uint8", dtype.itemsize)


def to_stored(values: Any, dtype: np.dtype[Any]) -> NDArray[Any]:
    """Converts as an assignment in NumPy would, without copying what needs no change."""
    if dtype != bfloat16 or getattr(values, "dtype", None) == bfloat16:
        return np.asarray(values, dtype)
    singles = np.asarray(values, np.float32)
    bits = singles.reshape(-1).view(np.uint32)
    # To nearest, ties to even; that could carry a NaN over into infinity.
    rounded = np.where(
        np.isnan(singles.reshape(-1)), 0x7FC0, (bits + 0x7FFF + (bits >> 16 & 1)) >> 16
    )
    return rounded.astype(np.uint16).view(bfloat16).reshape(singles.shape)


def from_stored(stored: NDArray[Any]) -> NDArray[Any]:
    if stored.dtype != bfloat16:
        return stored
    bits = stored.view(np.uint16).astype(np.uint32)
    bits <<= 16
    return bits.view(np.float32)


def number_text(value: Any) -> str | None:
    """A number as JSON that loses nothing, or None if it is no number."""
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, int | np.integer):
        whole = int(value)
        return str(whole) if abs(whole) < EXACT_INTEGERS else f'"{whole}"'
    if isinstance(value, float | np.floating):
        real = float(value)
        return repr(real) if math.isfinite(real) else f'"{real}"'
    if isinstance(value, complex | np.complexfloating):
        return f"[{number_text(value.real)},{number_text(value.imag)}]"
    return None
