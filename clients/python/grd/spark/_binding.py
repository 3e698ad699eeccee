"""Checks a call's arguments against the kernel's parameters, and makes a step of them."""

import copy
import dataclasses
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .._base_array import BaseArray
from .._kernel import miscounted
from ._arguments import New, Scratch, Total
from ._column import Column
from ._kernel import Kernel, Parameter
from ._schema import Schema
from ._step import Step, Use


def bind(kernel: Kernel, arguments: Sequence[Any], schema: Schema) -> Step:
    parameters = kernel.parameters
    assert parameters is not None
    if len(arguments) != len(parameters):
        raise miscounted(kernel.name, parameters, len(arguments))
    bound = []
    for number, (argument, parameter) in enumerate(zip(arguments, parameters, strict=True), 1):
        try:
            if parameter["kind"] == "pointer":
                bound.append(bind_pointer(argument, parameter, schema))
            else:
                bound.append(bind_value(argument))
        except TypeError as error:
            place = f"{kernel.name}: argument {number} ({parameter['type']})"
            raise TypeError(f"{place}: {error}") from None
    step = Step(kernel, bound)
    for name, count in Counter(column.name for column in step.written).items():
        if count > 1:
            raise ValueError(f"{kernel.name} would write the column {name!r} by {count} arguments")
    return step


def bind_value(argument: Any) -> Any:
    if isinstance(argument, str | New | Scratch | Total):
        raise TypeError(f"{argument!r} stands for an array, so the parameter must be a pointer")
    if isinstance(argument, np.ndarray):
        return tuple(argument.tolist()) if argument.ndim else argument.copy()[()]
    # The step runs later, and by then the caller may have changed a list or a struct.
    return copy.deepcopy(argument)


def bind_pointer(argument: Any, parameter: Parameter, schema: Schema) -> Any:
    match argument:
        case None:
            return None
        case str():
            column = schema.column(argument)
            check_dtype(f"the column {argument!r}", column.dtype, parameter)
            return Use(column, "read" if parameter["access"] == "in" else "change")
        case New(name, length, dtype):
            return Use(Column(name, written_dtype(dtype, parameter), length), "create")
        case Total():
            return argument.typed(written_dtype(argument.dtype, parameter))
        case Scratch():
            return dataclasses.replace(argument, dtype=written_dtype(argument.dtype, parameter))
        case np.ndarray() | list() | tuple():
            return constant_array(np.asarray(argument), parameter)
        case BaseArray():
            raise TypeError("a device array belongs to one daemon; give its numpy()")
    raise TypeError(
        f"a pointer takes a column's name, New, Scratch, Total, an array or None, not {argument!r}"
    )


def check_dtype(what: str, dtype: np.dtype[Any], parameter: Parameter) -> None:
    wanted = parameter.get("dtype")
    if wanted not in (None, dtype.name):
        raise TypeError(f"{what} is of {dtype}, not {wanted}; cast it, or change the kernel")


def written_dtype(given: DTypeLike | None, parameter: Parameter) -> np.dtype[Any]:
    if parameter["access"] == "in":
        raise TypeError("the kernel must write this argument, so the pointer cannot be const")
    if given is None and "dtype" not in parameter:
        raise TypeError("the pointer does not show the elements' type; give dtype=")
    dtype = np.dtype(parameter["dtype"] if given is None else given)
    check_dtype("the argument", dtype, parameter)
    return dtype


def constant_array(values: NDArray[Any], parameter: Parameter) -> NDArray[Any]:
    """A row-major copy in the parameter's type. Only floating-point numbers may be rounded."""
    if values.dtype.kind in "OSU":
        raise TypeError("a constant array holds numbers; give each column's name by itself")
    # A pointer such as float2* has its lanes' type, and takes complex numbers as they are.
    dtype = values.dtype if values.dtype.kind == "c" else parameter.get("dtype", values.dtype)
    converted = values.astype(dtype, order="C")
    if converted.dtype.kind in "biu" and not np.array_equal(converted, values):
        raise TypeError(f"the array has values that {converted.dtype} cannot hold")
    return converted
