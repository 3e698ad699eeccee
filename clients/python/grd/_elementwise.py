"""Completes a call of a `map` function so that it does what NumPy's ufunc would."""

import math
from typing import Any

import numpy as np

from ._base_array import BaseArray
from ._call import misfit
from ._elements import bfloat16, device_dtype, number_text
from ._family import Call
from ._layout import Order, Shape, has_one_layout
from ._promotion import BOOL, DOUBLE, Dtype, Kind, check_conversion, promote, real_type, resolve

COMPARISONS = {"equal", "not_equal", "less", "less_equal", "greater", "greater_equal"}


def complete(call: Call) -> None:
    values, name = call.values, call.function.removeprefix("map.")
    operands = ("x", "y") if "y" in values else ("x",)
    kinds = [read_operand(call, key, name) for key in operands]
    numbers = [key for key in operands if not isinstance(values[key], BaseArray)]
    if values["dtype"] is not None:
        chosen = values["dtype"] = device_dtype(values["dtype"])
        for kind in kinds:
            source = kind if isinstance(kind, np.dtype) else promote(kind, chosen)
            check_conversion(call.function, source, chosen)
        kinds = [chosen] * len(kinds)
    computed, result = types_of(call, name, kinds)
    if numbers:
        values["dtype"] = convert_numbers(call, numbers, name, computed)

    keys = [key for key in ("condition", *operands) if key in values and key not in numbers]
    arrays = [call.array(key) for key in keys]
    shape = broadcast(call, [array.shape for array in arrays])
    if values["out"] is None:
        call.make("out", shape, result, common_order(arrays))
        return
    out = call.array("out")
    check_conversion(call.function, result, out.dtype)
    if broadcast(call, [shape, out.shape]) != out.shape:
        raise call.refuse(f"a result of shape {shape} cannot be stored in shape {out.shape}")
    for key, array in zip(keys, arrays, strict=True):
        if array._overlaps(out) and layout_of(array) != layout_of(out):
            values[key] = array.copy(array.order, device=values["device"])


def read_operand(call: Call, key: str, name: str) -> Kind:
    value = call.values[key]
    if isinstance(value, BaseArray) or "y" not in call.values:
        return call.array(key).dtype
    if isinstance(value, np.ndarray) and not value.ndim:
        value = call.values[key] = value[()]
    if not number_text(value):
        raise misfit(call.function, key, value, "a device array or a number")
    # Integers compare exactly whatever their types, as Python's do.
    if isinstance(value, np.integer) and name in COMPARISONS and are_integers(call):
        return int
    if isinstance(value, np.generic):
        return device_dtype(value.dtype)
    if isinstance(value, bool):
        return BOOL
    return next(kind for kind in (int, float, complex) if isinstance(value, kind))


def are_integers(call: Call) -> bool:
    return all(getattr(call.values[key], "dtype", BOOL).kind in "iu" for key in ("x", "y"))


def types_of(call: Call, name: str, kinds: list[Kind]) -> tuple[Dtype, Dtype]:
    """The type to compute in, and the result's."""
    common = promote(kinds[0], kinds[-1])
    if name in ("real", "imag"):
        return common, real_type(common)
    if name == "where":
        return common, common
    if name.startswith("logical_"):
        return common, BOOL
    try:
        types = resolve(name, *kinds)
    except TypeError:
        shown = "bfloat16" if common == bfloat16 else common
        raise TypeError(f"{call.function} is not defined for {shown}") from None
    return types[0], types[-1]


def convert_numbers(call: Call, keys: list[str], name: str, computed: Dtype) -> Dtype:
    """Makes them values of the type to compute in, and gives that."""
    values = call.values
    for key in keys:
        number: Any = bool(values[key]) if name.startswith("logical_") else values[key]
        if computed.kind not in "biu":
            # The daemon would refuse an overflow, which NumPy turns into infinity.
            values[key] = (np.float32 if computed == bfloat16 else computed.type)(number)
            continue
        values[key] = int(number)
        if computed.kind != "b" and not fits(int(number), computed):
            if name not in COMPARISONS or len(keys) > 1:
                raise OverflowError(f"{call.function}: {number} is out of bounds for {computed}")
            values[key] = math.inf if number > 0 else -math.inf
            return DOUBLE
    return computed


def fits(number: int, dtype: Dtype) -> bool:
    least = -(1 << 8 * dtype.itemsize - 1) if dtype.kind == "i" else 0
    return least <= number < least + (1 << 8 * dtype.itemsize)


def broadcast(call: Call, shapes: list[Shape]) -> Shape:
    distinct = set(shapes) - {()}
    if len(distinct) <= 1:
        return next(iter(distinct), ())
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        raise call.refuse(f"shapes {' and '.join(map(str, shapes))} do not broadcast") from None


def common_order(arrays: list[BaseArray]) -> Order:
    columns = [array for array in arrays if array.order == "F" and not has_one_layout(array.shape)]
    if columns and all(array.order == "F" or has_one_layout(array.shape) for array in arrays):
        return "F"
    return "C"


def layout_of(array: BaseArray) -> tuple[int, Shape, Order]:
    return array._offset, array.shape, array.order
