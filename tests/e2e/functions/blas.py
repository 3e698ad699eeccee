"""blas.*."""

import itertools

import numpy as np

from .case import COMPLEXES, FLOATS, HALVES, Case, blank, sample, widen

TYPES = FLOATS + COMPLEXES
FLAGS = (False, True)
SHAPES = [(), (0,), (3, 0), (1,), (1031,), (3, 4, 5)]


def factors(dtype):
    """Pairs of alpha and beta: numbers, arrays, and one of each."""
    dtype = np.dtype("f4") if dtype in HALVES else dtype
    alpha, beta = (0.5 - 1.25j, 2j) if dtype.kind == "c" else (0.5, -1.25)
    return list(itertools.product([alpha, np.array(alpha, dtype)], [beta, np.array([beta], dtype)]))


def read(array, is_transposed, is_conjugated):
    array = widen(array).conj() if is_conjugated else widen(array)
    return array.swapaxes(-1, -2) if is_transposed else array


def stored(shape, is_transposed):
    return (*shape[:-2], shape[-1], shape[-2]) if is_transposed else shape


def vectors():
    layouts = [(shape, "C", "C") for shape in SHAPES]
    layouts += [((3, 4, 5), *orders) for orders in ("CF", "FC", "FF")]
    for dtype, (shape, x_order, y_order) in itertools.product(TYPES, layouts):
        x, y = sample(shape, dtype, x_order), sample(shape, dtype, y_order, seed=1)
        for shift, (alpha, _) in enumerate(factors(dtype)[1:3]):
            scaled = widen(alpha) * x
            args = {"x": x, "alpha": alpha}
            yield Case("blas.axpy", {**args, "y": y}, {"y": scaled + y}, scale=2, shift=shift)
            yield Case("blas.scal", args, {"x": scaled}, shift=shift)
        for shift, conjugate in enumerate(FLAGS):
            args = {"x": x, "y": y, "out": blank((), dtype), "conjugate": conjugate}
            wanted = (read(x, False, conjugate) * y).sum()
            yield Case("blas.dot", args, {"out": wanted}, scale=4 * x.size**0.5, shift=shift)
        norm = np.linalg.norm(widen(x).ravel())
        yield Case("blas.nrm2", {"x": x, "out": blank(1, x.real.dtype)}, {"out": [norm]}, shift=1)


def vector_extremes():
    for dtype in TYPES:
        limits = np.finfo(dtype)
        norms = [([3 * size, 4 * size], 5 * size) for size in (limits.max / 8, limits.tiny)]
        for x, norm in [*norms, ([1, np.nan, 2], np.nan), ([1, -np.inf, 2], np.inf)]:
            args = {"x": np.array(x, dtype), "out": blank((), limits.dtype)}
            yield Case("blas.nrm2", args, {"out": norm})
        x = np.array([1, np.nan, 2], dtype)
        for alpha in 0, np.nan:
            yield Case("blas.scal", {"x": x, "alpha": alpha}, {"x": alpha * x})
        yield Case("blas.axpy", {"x": x, "y": np.ones(3, dtype)}, {"y": x + 1})
        yield Case("blas.dot", {"x": x, "y": x, "out": blank((), dtype)}, {"out": np.nan})


def multiplied(product, old, alpha=1, beta=0):
    product = widen(alpha).item() * product
    return product + widen(beta).item() * widen(old) if np.any(beta) else product


def gemv(m, n, dtype, order="C", trans=False, conjugate=False, shift=0, **scalars):
    a, x = sample(stored((m, n), trans), dtype, order), sample(n, dtype)
    y = sample(m, dtype, seed=1) if np.any(scalars.get("beta")) else blank(m, dtype)
    args = {"a": a, "x": x, "y": y, "trans_a": trans, "conjugate_a": conjugate, **scalars}
    wanted = multiplied(read(a, trans, conjugate) @ x, y, **scalars)
    return Case("blas.gemv", args, {"y": wanted}, scale=n + 2, shift=shift)


def matrix_by_vector():
    for dtype in TYPES:
        for layout in itertools.product("CF", FLAGS, FLAGS):
            yield gemv(19, 7, dtype, *layout, shift=1)
        for (m, n), (alpha, beta) in itertools.product([(5, 3), (4, 0)], factors(dtype)):
            yield gemv(m, n, dtype, alpha=alpha, beta=beta)
        for m, n in (0, 3), (3, 0), (1, 1), (1, 9), (9, 1), (130, 70):
            yield gemv(m, n, dtype, conjugate=True, beta=np.zeros(1, dtype))


def gemm(sizes, dtype, orders="CCC", batches=((), (), ()), result=None, shift=0, **options):
    m, n, k = sizes
    flags = {
        name: [options.get(f"{flag}_{name}") for flag in ("trans", "conjugate")] for name in "ab"
    }
    a = sample(stored((*batches[0], m, k), flags["a"][0]), dtype, orders[0])
    b = sample(stored((*batches[1], k, n), flags["b"][0]), dtype, orders[1], seed=1)
    make = sample if np.any(options.get("beta")) else blank
    c = make((*batches[2], m, n), result or dtype, orders[2])
    product = np.broadcast_to(read(a, *flags["a"]) @ read(b, *flags["b"]), c.shape)
    wanted = multiplied(product, c, options.get("alpha", 1), options.get("beta", 0))
    args = {"a": a, "b": b, "c": c, **options}
    # A half type is rounded once, so the size of the terms hardly counts.
    tolerance = {"ulps": 1, "scale": 0.1} if c.dtype in HALVES else {"scale": k + 2}
    return Case("blas.gemm", args, {"c": wanted}, shift=shift, **tolerance)


def gemm_layouts():
    for dtype, orders in itertools.product(HALVES + TYPES, itertools.product("CF", repeat=3)):
        for trans_a, trans_b in itertools.product(FLAGS, FLAGS):
            yield gemm((5, 6, 7), dtype, orders, shift=1, trans_a=trans_a, trans_b=trans_b)
        if dtype not in HALVES:
            yield gemm((5, 6, 7), dtype, orders, conjugate_a=True, trans_b=True)
            yield gemm((5, 6, 7), dtype, orders, conjugate_b=True, trans_b=True, beta=1)


def gemm_sizes_and_factors():
    for dtype in HALVES + TYPES:
        for sizes, (alpha, beta) in itertools.product([(4, 3, 5), (2, 3, 0)], factors(dtype)):
            yield gemm(sizes, dtype, alpha=alpha, beta=beta)
        zero = np.zeros(1, "f4" if dtype in HALVES else dtype)
        for sizes in (0, 3, 2), (3, 0, 2), (3, 2, 0), (1, 1, 9), (1, 5, 4), (5, 1, 4), (4, 5, 1):
            yield gemm(sizes, dtype, beta=zero, conjugate_a=True, conjugate_b=True)
        yield gemm((72, 136, 128), dtype, beta=zero)


def gemm_stacks():
    pairs = [((3,), (3,)), ((), (3,)), ((3,), (1,)), ((), ())]
    for dtype in HALVES + TYPES:
        for (a, b), orders in itertools.product(pairs, ["CCC", "FCC", "CFF"]):
            yield gemm((4, 5, 3), dtype, orders, (a, b, (3,)), shift=1, trans_a=True, beta=0.5)
        yield gemm((4, 5, 3), dtype, batches=((0,), (1,), (0,)))
        yield gemm((4, 5, 0), dtype, batches=[(2,)] * 3)
        for sizes in (1, 5, 3), (4, 1, 3), (1, 1, 3):
            yield gemm(sizes, dtype, "FFF", [(3,)] * 3, conjugate_b=True)
        yield gemm((6, 5, 5), dtype, batches=[(1100,)] * 3, alpha=0.5, beta=2)
    for alpha in 0, 1:
        yield gemm((6, 5, 5), FLOATS[0], batches=[(70000,)] * 3, alpha=alpha)


def gemm_stacks_of_tiny_matrices():
    many = (1100,)
    for dtype in HALVES[0], np.dtype("f4"), np.dtype("c16"):
        for orders, flag in itertools.product(["CCC", "FCC", "CFF"], FLAGS):
            options = {"trans_a": flag, "conjugate_a": True, "conjugate_b": flag}
            yield gemm((4, 5, 3), dtype, orders, [many] * 3, shift=1, **options)
        for alpha, beta in factors(dtype):
            yield gemm((3, 2, 4), dtype, batches=(many, (), many), alpha=alpha, beta=beta)
        for sizes in (1, 1, 1), (1, 1, 128), (2, 3, 0):
            yield gemm(sizes, dtype, batches=((1,), many, many))
    yield gemm((2, 2, 2), HALVES[0], batches=[many] * 3, result="f4", beta=2)


def gemm_precision():
    for dtype in HALVES:
        for batch in (), (2,):
            yield gemm((5, 6, 70), dtype, "CFC", [batch] * 3, result="f4", beta=2)
        # Sums in a half type would stop growing, and those of float16 could overflow on the way.
        a = np.ones((8, 8192), dtype)
        b = np.repeat([256, -255], 4096)[:, None].repeat(8, 1).astype(dtype)
        args = {"a": a, "b": b, "c": blank((8, 8), dtype)}
        yield Case("blas.gemm", args, {"c": np.full((8, 8), 4096)}, ulps=0)
    for dtype in "f4", "c8":
        # TF32 would drop the low bits.
        a = sample((256, 256), dtype)
        args = {"a": a, "b": np.eye(256, dtype=dtype), "c": blank(a.shape, dtype)}
        yield Case("blas.gemm", args, {"c": a}, ulps=0)
    a = np.array([[1, np.nan], [np.inf, 2], [3, 4]], "f4")
    args = {"a": a, "b": np.ones((2, 2), "f4"), "c": blank((3, 2), "f4")}
    yield Case("blas.gemm", args, {"c": [[np.nan] * 2, [np.inf] * 2, [7, 7]]})


def transposes():
    layouts = [((67, 35), *orders) for orders in itertools.product("CF", "CF")]
    layouts += [(shape, "C", "C") for shape in [(0, 3), (1, 5), (5, 1)]]
    for dtype, (shape, order, out_order), conjugate in itertools.product(TYPES, layouts, FLAGS):
        a = sample(shape, dtype, order)
        a.flat[:2] = np.inf, np.nan
        args = {"a": a, "out": blank(shape[::-1], dtype, out_order), "conjugate": conjugate}
        yield Case("blas.transpose", args, {"out": read(a, True, conjugate)}, ulps=0, shift=1)


def refusals():
    def refused(name, error, **shapes):
        args = {key: blank(shape, "f4") for key, shape in shapes.items()}
        return Case(f"blas.{name}", args, error=f"bad_request: blas.{name}: {error}")

    yield refused("axpy", '"y" must have the shape [2, 3], not [3, 2]', x=(2, 3), y=(3, 2))
    yield refused("dot", '"y" must have the shape [3], not [4]', x=3, y=4, out=1)
    yield refused("dot", '"out" must have one element, not 2', x=3, y=3, out=2)
    yield refused("nrm2", '"out" must have one element, not 0', x=3, out=0)
    yield refused("gemv", '"x" must have the shape [3], not [2]', a=(2, 3), x=2, y=2)
    yield refused("gemv", '"y" must have the shape [2], not [3]', a=(2, 3), x=3, y=3)
    yield refused("transpose", '"out" must have the shape [3, 2]', a=(2, 3), out=(2, 3))
    for error, a, b, c in [
        ('"a" is read with 3 columns, but "b" with 2 rows', (2, 3), (2, 3), (2, 3)),
        ('"c" must have the shape [2, 4], not [4, 2]', (2, 3), (3, 4), (4, 2)),
        ('"c" must have the shape [1, 2, 4], not [2, 4]', (1, 2, 3), (3, 4), (2, 4)),
        ('"c" must have the shape [5, 2, 4], not [1, 2, 4]', (2, 3), (5, 3, 4), (1, 2, 4)),
        ('"a" is a stack of 2 matrices, but "b" of 5', (2, 2, 3), (5, 3, 4), (5, 2, 4)),
    ]:
        yield refused("gemm", error, a=a, b=b, c=c)

    a, half = sample((2, 2), "f4"), sample((2, 2), "f2")
    wide = blank((2, 2), "f8")
    yield Case("blas.gemm", {"a": a, "b": a, "c": a}, error='"c" is written, so it must not')
    yield Case("blas.transpose", {"a": a, "out": a}, error='"out" is written, so it must not')
    yield Case("blas.gemm", {"a": a, "b": a, "c": wide}, error='"c" must be float32, not float64')
    yield Case("blas.gemm", {"a": half, "b": half, "c": wide}, error='"c" must be float16, not')
    yield Case("blas.gemm", {"a": a, "b": half, "c": wide}, error='"b" must be float32, not')
    yield Case("blas.nrm2", {"x": a, "out": blank(1, "f8")}, error='"out" must be float32, not')
    yield Case("blas.scal", {"x": half, "alpha": 2}, error='"x" must be one of float32,')


TABLE = [
    vectors,
    vector_extremes,
    matrix_by_vector,
    gemm_layouts,
    gemm_sizes_and_factors,
    gemm_stacks,
    gemm_stacks_of_tiny_matrices,
    gemm_precision,
    transposes,
    refusals,
]
