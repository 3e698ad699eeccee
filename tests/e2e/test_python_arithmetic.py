"""The operators and reductions of Python's arrays, against NumPy's."""

import itertools
import operator

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import grd
from functions.case import sample
from python_support import gpu_fixture  # noqa: F401

ARITHMETIC = ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow"]
BITWISE = ["and", "or", "xor", "lshift", "rshift"]
COMPARISONS = ["lt", "le", "gt", "ge", "eq", "ne"]


def agree(gpu, function, *values):
    """Gives `function` NumPy's arrays, and then the device's. Numbers stay as they are."""
    given = [gpu.asarray(each) if isinstance(each, np.ndarray) else each for each in values]
    copies = [each.copy("K") if isinstance(each, np.ndarray) else each for each in values]
    try:
        with np.errstate(all="ignore"):
            expected = np.asarray(function(*copies))
    except (TypeError, OverflowError) as error:
        with pytest.raises(TypeError if isinstance(error, TypeError) else OverflowError):
            function(*given)
        return
    with np.errstate(over="ignore"):
        result = function(*given)
    assert isinstance(result, grd.Array)
    assert (result.dtype, result.shape) == (expected.dtype, expected.shape), values
    if expected.dtype.kind in "biu":
        assert_array_equal(result.numpy(), expected)
    else:
        margin = 8 * np.finfo(expected.dtype).eps
        assert_allclose(result.numpy(), expected, rtol=margin, atol=margin)


@pytest.mark.parametrize("dtype", ["i4", "f4"])
def test_every_operator_is_plain_reflected_and_in_place(gpu, dtype):
    x, y = np.arange(1, 7, dtype=dtype).reshape(2, 3), np.array([3, 2, 1], dtype)
    for name in ARITHMETIC + BITWISE + COMPARISONS:
        for operands in ((x, y), (x, 2), (3, x), (np.int64(3), x)):
            agree(gpu, getattr(operator, f"__{name}__"), *operands)
    for name in ARITHMETIC + BITWISE:
        agree(gpu, getattr(operator, f"__i{name}__"), x, y)
    for function in (operator.neg, operator.pos, operator.invert, abs, np.sqrt, lambda a: a**0.5):
        agree(gpu, function, x)


def test_types_are_promoted_as_in_numpy(gpu):
    arrays = [np.array([1, 0, 3]).astype(dtype) for dtype in "?BbiQqefdF"]
    numbers = [True, 2, -1, 300, 1 << 63, 0.1, 1e300, 2j, np.float32(2), np.int16(-2), np.uint64(1)]
    for x, y in itertools.product(arrays, arrays + numbers):
        agree(gpu, operator.add, x, y)
    for x, y in itertools.product(arrays[1:], arrays + numbers):
        agree(gpu, operator.lt, x, y)
    for x in arrays:
        for function in (abs, np.real, np.imag, np.conj, lambda a: a / 300, lambda a: a**3):
            agree(gpu, function, x)
        agree(gpu, np.logical_and, x, 0.5)
    agree(gpu, operator.eq, np.array([1 << 62]), np.uint64(1 << 62 | 1))


def test_bfloat16_is_promoted_like_float16(gpu):
    x = gpu.asarray([1.5, 257], grd.bfloat16)
    assert (x * 2).dtype == (x + x.astype("i1")).dtype == x.sum().dtype == grd.bfloat16
    assert (x + x.astype("f2")).dtype == (x * np.int16(2)).dtype == np.float32
    assert_array_equal((x / 3).numpy(), (x.numpy() / 3).astype(ml_dtypes.bfloat16))


def test_operands_may_overlap_the_result(gpu):
    def shift(x):
        x[1:] += x[:-1]
        x += x.T
        x /= x[:1]
        return x

    agree(gpu, shift, np.arange(1, 10, dtype="f4").reshape(3, 3))


def test_orders_and_empty_arrays(gpu):
    x = sample((3, 4), "f4", "F")
    assert (gpu.asarray(x) * 2).order == "F"
    agree(gpu, lambda a, b: (a.T + b).reshape(2, -1), x, sample((2, 1, 3), "f4"))
    agree(gpu, lambda a: a.astype("f2", "C").T.reshape(-1), x)
    agree(gpu, operator.add, np.zeros((0, 3), "f4"), np.ones(3, "f4"))
    agree(gpu, operator.matmul, np.zeros((2, 2, 0), "f4"), np.ones((0, 3), "f4"))


@pytest.mark.parametrize("order", ["C", "F"])
def test_reductions(gpu, order):
    x = sample((2, 3, 4), "f4", order)
    names = ["sum", "prod", "mean", "var", "std", "min", "max", "argmin", "argmax"]
    for name, axis, keepdims in itertools.product(names, [None, -2, (1, 2), (2, 0), ()], [0, 1]):
        agree(gpu, operator.methodcaller(name, axis=axis, keepdims=bool(keepdims)), x)
    for name, axis in itertools.product(["any", "all", "sum"], [None, 0, (0, 2)]):
        agree(gpu, operator.methodcaller(name, axis), x > -1)
    agree(gpu, lambda a: np.var(a, (0, 2), ddof=1), x)
    agree(gpu, lambda a: np.sum(a.astype("f2"), 1, "f4"), x)
    agree(gpu, lambda a, out: a.sum(0, out=out), x, np.ones((3, 4), "f4"))
    agree(gpu, lambda a: a.max(0, out=a[0]), x.copy("C"))


@pytest.mark.parametrize("name", ["sum", "prod", "mean"])
@pytest.mark.parametrize(("dtype", "wide"), [("f2", "f4"), ("f2", "f8"), ("f4", "f8")])
def test_a_reduction_is_as_wide_as_its_out(gpu, name, dtype, wide):
    x = np.array([np.finfo(dtype).max, np.finfo(dtype).max, 1], dtype)
    found = getattr(gpu.asarray(x), name)(out=gpu.zeros((), wide))
    assert found.item() == pytest.approx(getattr(x.astype("f8"), name)(), rel=1e-6)


def test_a_real_variance_counts_imaginary_parts(gpu):
    x = np.array([1 + 2j, -2j, 3], "c8")
    for dtype in ("f4", "f8"):
        for name in ("var", "std"):
            found = getattr(gpu.asarray(x), name)(dtype=dtype)
            assert (found.dtype, found.item()) == (dtype, pytest.approx(getattr(x, name)()))
    assert gpu.asarray(x).var(out=gpu.zeros((), "f8")).item() == pytest.approx(x.var())


def test_assignment_takes_either_order(gpu):
    def assign(x, y):
        x[:] = y
        x[:] = x.T
        return x

    for first, second in ("CF", "FC"):
        agree(gpu, assign, sample((3, 3), "f4", first), sample((3, 3), "f4", second, seed=1))


def test_a_sum_of_halves_over_several_axes_is_rounded_once(gpu):
    x = gpu.asarray([[[60000, 60000]], [[-60000, -59008]]], "f2")
    assert x.sum((0, 2)).numpy().tolist() == [992]


def test_a_long_row_times_a_column_keeps_growing(gpu):
    x = gpu.asarray(np.ones(1 << 16, "f4"))
    y = x.copy()
    y[0] = 1 << 24
    for product in (x.reshape(1, -1) @ y, gpu.tensor.contract("i,i->", x, y)):
        assert product.item() == pytest.approx((1 << 24) + (1 << 16), abs=1 << 13)


@pytest.mark.parametrize("dtype", ["f4", "f2", "c16"])
def test_matmul(gpu, dtype):
    lefts = [(3,), (2, 3), (4, 2, 3), (1, 2, 3), (5, 1, 2, 3)]
    rights = [(3,), (3, 2), (4, 3, 2), (1, 4, 3, 1)]
    for left, right, order in itertools.product(lefts, rights, "CF"):
        a, b = (sample(shape, "i1", order) // 4 for shape in (left, right))
        agree(gpu, operator.matmul, a.astype(dtype) * (1j if dtype == "c16" else 1), b)
    agree(gpu, operator.imatmul, np.ones((2, 3), dtype), np.eye(3, k=1, dtype=dtype))


@pytest.mark.parametrize(
    ("mistake", "kind", "message"),
    [
        (lambda x: x + x.T, ValueError, r"shapes \(2, 3\) and \(3, 2\) do not broadcast"),
        (lambda x: operator.iadd(x[0], x), ValueError, "cannot be stored in shape"),
        (lambda x: operator.imul(x, 1j), TypeError, "complex64 cannot be converted to float32"),
        (lambda x: np.add(x > 0, 0.5, dtype="i4"), TypeError, "float64 cannot be converted"),
        (lambda x: x + np.ones(3), TypeError, "with asarray"),
        (lambda x: np.ones(3) * x, TypeError, "with asarray"),
        (lambda x: x == [0, 0, 0], TypeError, "with asarray"),
        (lambda x: x + "1", TypeError, "unsupported operand"),
        (lambda x: x & x, TypeError, "not defined for float32"),
        (lambda x: x @ x, ValueError, "cannot multiply shapes"),
        (lambda x: (x > 0) @ (x.T > 0), TypeError, "astype"),
        (lambda x: x.sum(2), ValueError, "has no axis 2"),
        (lambda x: x.sum((0, -2)), ValueError, "twice"),
        (lambda x: x.sum(0, out=x), ValueError, "and out"),
        (lambda x: x[:0].max(0), ValueError, "no elements to choose from"),
        (lambda x: np.add.accumulate(x), TypeError, r"add.accumulate\(.*what numpy"),
        (lambda x: np.add(x, x, where=True), TypeError, r"add\(where="),
        (lambda x: bool(x > 0), ValueError, "neither true nor false"),
    ],
)
def test_a_mistake_raises_at_the_call(gpu, mistake, kind, message):
    with pytest.raises(kind, match=message):
        mistake(gpu.zeros((2, 3), "f4"))
