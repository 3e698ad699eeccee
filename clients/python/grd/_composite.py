"""NumPy's matmul and reductions, which may take several calls."""

import itertools
import math

import numpy as np
from numpy.typing import DTypeLike

from ._base_array import A, BaseArray
from ._call import check_array
from ._client import Client
from ._elements import NAMES, device_dtype
from ._functions.blas import Blas
from ._functions.map import Map
from ._functions.reduce import Reduce
from ._functions.tensor import Tensor
from ._layout import Order, Shape, ShapeLike, axis_of, has_one_layout, integers
from ._outputs import reduced_type
from ._promotion import SINGLE, Dtype, check_conversion, is_half, promote


def home(array: A) -> tuple[Client, type[A]]:
    """What a family of functions needs to work beside this array."""
    return array._storage.client, type(array)


def blank(like: A, shape: Shape, dtype: Dtype, order: Order = "C") -> A:
    return like._make(like._storage.client, shape, dtype, order, exportable=False)


def converted(x: A, dtype: Dtype, order: Order | None = None) -> A:
    """`x` itself, if it will do."""
    if dtype == x.dtype and (order in (None, x.order) or has_one_layout(x.shape)):
        return x
    return store(x, blank(x, x.shape, dtype, order or x.order))


def store(source: A, target: A) -> A:
    return Tensor(*home(source)).cast(source, out=target)


def deliver(what: str, result: A, out: A | None) -> A:
    if out is None:
        return result
    if check_array(what, "out", out).shape != result.shape:
        raise ValueError(f"{what}: the result has the shape {result.shape}, and out {out.shape}")
    check_conversion(what, result.dtype, out.dtype)
    return store(result, out)


def matmul(a: A, b: A) -> A:
    dtype = promote(check_array("@", "the left", a).dtype, check_array("@", "the right", b).dtype)
    if dtype.kind in "biu":
        raise TypeError(f"@ is not defined for {NAMES[dtype]}; convert with astype() first")
    if not a.ndim or not b.ndim or a.shape[-1] != b.shape[-min(b.ndim, 2)]:
        raise ValueError(f"@ cannot multiply shapes {a.shape} and {b.shape}")
    a, b, blas = converted(a, dtype), converted(b, dtype), Blas(*home(a))
    if a.ndim == b.ndim == 2:
        return blas.gemm(a, b)
    if a.ndim + b.ndim <= 3 and not is_half(dtype):
        if a.ndim == b.ndim:
            return blas.dot(a, b)
        return blas.gemv(a, b) if b.ndim == 1 else blas.gemv(b, a, trans_a=True)
    rows, columns = a.shape[-2:-1], b.shape[-1:] if b.ndim > 1 else ()
    result = multiply_stacks(
        a if rows else a.reshape(1, a.size), b if columns else b.reshape(b.size, 1)
    )
    return result.reshape((*result.shape[:-2], *rows, *columns))


def multiply_stacks(a: A, b: A) -> A:
    gemm = Blas(*home(a)).gemm
    try:
        stack = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    except ValueError:
        raise ValueError(f"@ cannot broadcast the stacks {a.shape} and {b.shape}") from None
    if math.prod(b.shape[:-2]) == 1 and a.order == "C":
        # One tall product is quicker than many small ones.
        result = gemm(a.reshape(math.prod(a.shape[:-1]), a.shape[-1]), b.reshape(b.shape[-2:]))
    else:
        result = gemm(as_stack(a, stack), as_stack(b, stack))
    return result.reshape((*stack, a.shape[-2], b.shape[-1]))


def as_stack(x: A, stack: Shape) -> A:
    """With one leading axis, of length 1 or as long as `stack` has matrices."""
    sides = x.shape[-2:]
    if math.prod(x.shape[:-2]) not in (1, math.prod(stack)):
        x = Map(*home(x)).positive(x, out=blank(x, stack + sides, x.dtype))
    return x.reshape((math.prod(x.shape[:-2]), *sides))


def axes_of(x: BaseArray, axis: ShapeLike | None) -> list[int]:
    if axis is None:
        return list(range(x.ndim))
    axes = sorted(axis_of(each, x.ndim) for each in integers(axis, "axis"))
    if len(set(axes)) < len(axes):
        raise ValueError(f"axis names one twice: {axis}")
    return axes


def widened_for(name: str, dtype: Dtype, out: Dtype) -> Dtype | None:
    """The type to reduce in, if `out` has room for more than the usual one."""
    if name not in ("sum", "prod", "mean", "var") or out.kind in "biu":
        return None
    wider = promote(dtype, out)
    return None if wider == dtype else wider


def summed_type(name: str, given: Dtype, wanted: Dtype) -> Dtype:
    """What elements must become for a result of the type wanted."""
    if name == "var" and given.kind == "c":
        return promote(wanted, np.dtype("complex64"))
    # Half types accumulate in float32 as it is.
    return given if is_half(given) and wanted == SINGLE else wanted


def reduction(
    name: str,
    x: A,
    axis: ShapeLike | None,
    like: DTypeLike | None,
    out: A | None,
    keepdims: bool,
    **options: int,
) -> A:
    axes = axes_of(check_array(name, "x", x), axis)
    if name in ("min", "max", "argmin", "argmax") and not all(x.shape[each] for each in axes):
        raise ValueError(f"{name} has no elements to choose from in an array of shape {x.shape}")
    dtype = reduced_type(name, x.dtype)
    if out is not None:
        check_array(name, "out", out)
        like = widened_for(name, dtype, out.dtype) if like is None else like
    if like is not None:
        dtype = device_dtype(like)
        x = converted(x, summed_type(name, x.dtype, dtype))
    lengths = enumerate(x.shape)
    shape = tuple(1 if at in axes else n for at, n in lengths if keepdims or at not in axes)

    # Neighbouring axes count as one. With none to reduce, a new one of length 1 stands in.
    runs = [
        (is_reduced, math.prod(x.shape[each] for each in run))
        for is_reduced, run in itertools.groupby(range(x.ndim), axes.__contains__)
    ] + [(True, 1)] * (not axes)
    places = [place for place, (is_reduced, _) in enumerate(runs) if is_reduced]
    if name in ("argmin", "argmax") and axis is None:
        x = converted(x, x.dtype, "C")
    elif name in ("argmin", "argmax") and len(axes) != 1:
        raise TypeError(f"{name} takes one axis, not {axis}")
    merged = x.reshape([length for _, length in runs], order=x.order)

    is_one_call = len(places) == 1 and reduced_type(name, x.dtype) == dtype
    if out is not None and is_one_call and fits(out, shape, dtype, x):
        kept = [length for is_reduced, length in runs if not is_reduced]
        target = out.reshape(kept, order=x.order)
        getattr(Reduce(*home(x)), name)(merged, out=target, axis=places[0], **options)
        return out
    result = reduce_in_turn(name, merged, places, dtype == SINGLE, options)
    return deliver(name, converted(result, dtype).reshape(shape, order=x.order), out)


def fits(out: BaseArray, shape: Shape, dtype: Dtype, x: BaseArray) -> bool:
    is_in_order = out.order == x.order or has_one_layout(shape)
    return (out.shape, out.dtype) == (shape, dtype) and is_in_order and not out._overlaps(x)


def reduce_in_turn(name: str, x: A, places: list[int], is_wide: bool, options: dict[str, int]) -> A:
    """Each reduced axis is left with length 1."""
    if name == "var" and len(places) > 1:
        count = math.prod(x.shape[place] for place in places)
        distances = Map(*home(x)).subtract(x, reduce_in_turn("mean", x, places, True, {}))
        squares = reduce_in_turn("sum_squares", distances, places, True, {})
        return Map(*home(x)).divide(squares, max(count - options["ddof"], 0))
    for place in reversed(places):
        dtype = reduced_type(name, x.dtype)
        dtype = SINGLE if is_half(dtype) and (is_wide or len(places) > 1) else dtype
        out = blank(x, (*x.shape[:place], 1, *x.shape[place + 1 :]), dtype, x.order)
        x = getattr(Reduce(*home(x)), name)(x, out=out, axis=place, **options)
        name = "sum" if name in ("sum_squares", "count_nonzero") else name
    return x
