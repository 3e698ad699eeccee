"""Dense linear algebra among other tasks, and at sizes that the table of cases cannot upload."""

import numpy as np
import pytest

from wire import Refused, ref

ROWS, COLUMNS = 2**15 - 1, 2**16
COUNT = ROWS * COLUMNS


def send(client, function, **args):
    return client.send("call", fn=function, args=args)


def run(client, function, **args):
    client.wait(send(client, function, **args))


def filled(client, shape, value, dtype="float32"):
    array = client.zeros(shape, dtype)
    client.call("fill", array=array, value=value)
    return array


def test_a_singular_matrix_fails_what_reads_the_solution(client):
    b, x, y = (ref(filled(client, 2, 1)) for _ in range(3))
    solve = send(client, "solver.solve", a=ref(filled(client, (2, 2), 1)), b=b, x=x)
    reader = send(client, "blas.axpy", x=x, y=y)
    with pytest.raises(Refused, match="singular"):
        client.wait(solve)
    with pytest.raises(Refused, match="dependency_failed"):
        client.wait(reader)
    run(client, "blas.gemv", a=ref(filled(client, (2, 2), 3)), x=b, y=x)
    assert client.read(x["array"]).tolist() == [6, 6]


def test_calls_on_many_streams_do_not_share_their_workspace(client):
    length, side = 2**18, 48
    vectors = [ref(filled(client, length, i)) for i in range(8)]
    matrices = [ref(client.upload(np.eye(side, dtype="f4") * 2**i)) for i in range(8)]
    b = ref(filled(client, side, 256))
    sums = [client.zeros(1, "float32") for _ in vectors]
    solutions = [client.zeros(side, "float32") for _ in matrices]
    for _ in range(2):
        for x, out, a, solution in zip(vectors, sums, matrices, solutions, strict=True):
            send(client, "blas.dot", x=x, y=x, out=ref(out))
            send(client, "solver.lstsq", a=a, b=b, x=ref(solution))
        assert [client.read(out)[0] for out in sums] == [length * i * i for i in range(8)]
        assert [set(client.read(x)) for x in solutions] == [{256 / 2**i} for i in range(8)]


@pytest.mark.cpu
def test_products_go_on_while_compilers_start(start_daemon):
    """At a fork, OpenBLAS stops its own threads, even in the middle of their work."""
    client = start_daemon().connect()
    a, c = ref(filled(client, (512, 512), 1)), client.zeros((512, 512), "float32")
    run(client, "blas.gemm", a=a, b=a, c=ref(c))
    for i in range(4):
        for _ in range(8):
            send(client, "blas.gemm", a=a, b=a, c=ref(c), beta=1)
        with pytest.raises(Refused, match="compile_failed"):
            client.module(f'#include "missing{i}.h"', "kernel")
    assert set(client.read(c).ravel()) == {512 * 33}


@pytest.mark.parametrize(
    ("function", "shapes", "options"),
    [
        ("blas.scal", {"x": 2**31}, {"alpha": 2}),
        ("blas.axpy", {"x": 2**31, "y": 2**31}, {}),
        ("blas.dot", {"x": 2**31, "y": 2**31, "out": 1}, {}),
        ("blas.nrm2", {"x": 2**31, "out": 1}, {}),
        ("blas.gemv", {"a": (2**15, 2**16), "x": 2**16, "y": 2**15}, {}),
        ("blas.gemm", {"a": (2**15, 1), "b": (1, 2**16), "c": (2**15, 2**16)}, {}),
        ("blas.transpose", {"a": (2**15, 2**16), "out": (2**16, 2**15)}, {}),
        ("tensor.contract", {"a": 2**15, "b": 2**16, "out": (2**15, 2**16)}, {"spec": "i,j"}),
        ("solver.lstsq", {"a": (2**15, 2**16), "b": 2**15, "x": 2**16}, {}),
        ("solver.solve", {"a": (2**16, 2**16), "b": 2**16, "x": 2**16}, {}),
        ("solver.cholesky", {"a": (2**16, 2**16), "out": (2**16, 2**16)}, {}),
    ],
)
def test_2_to_the_31_elements_are_refused(client, function, shapes, options):
    arrays = {name: ref(client.zeros(shape, "float32")) for name, shape in shapes.items()}
    with pytest.raises(Refused, match=r"limit: .* elements, but the most is 2147483647"):
        run(client, function, **arrays, **options)


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64", "complex128"])
def test_long_sums_have_enough_workspace(client, dtype):
    x = filled(client, 4**13, 1, dtype)
    dot, norm = client.zeros(1, dtype), client.zeros(1, np.finfo(dtype).dtype.name)
    for power in range(6, 14):
        part = ref(x, count=4**power)
        run(client, "blas.dot", x=part, y=part, out=ref(dot))
        run(client, "blas.nrm2", x=part, out=ref(norm))
        assert [*client.read(dot), *client.read(norm)] == pytest.approx(
            [4**power, 2**power], rel=1e-5
        )


@pytest.fixture
def huge(client):
    """Zeros, but for a 3 at the start and a 4 at the end."""
    array = client.zeros((ROWS, COLUMNS), "float32")
    client.call("fill", array=array, count=1, value=3)
    client.call("fill", array=array, offset=COUNT - 1, value=4)
    return array


def ends(client, array, count):
    return [*client.read(array, count=2), *client.read(array, offset=count - 2)]


@pytest.mark.gpu
def test_the_longest_vectors(client, huge):
    out, y = client.zeros(1, "float32"), filled(client, (ROWS, COLUMNS), 1)
    run(client, "blas.scal", x=ref(huge), alpha=2)
    run(client, "blas.dot", x=ref(huge), y=ref(huge), out=ref(out))
    assert client.read(out).tolist() == [100]
    run(client, "blas.axpy", x=ref(huge), y=ref(y))
    assert ends(client, y, COUNT) == [7, 1, 1, 9]
    run(client, "blas.nrm2", x=ref(huge), out=ref(out))
    assert client.read(out)[0] == pytest.approx(10)


@pytest.mark.gpu
@pytest.mark.parametrize("shape", [(ROWS, COLUMNS), (COUNT // 2, 2)], ids=str)
def test_the_largest_transposes(client, huge, shape):
    out = filled(client, shape[::-1], 1)
    run(client, "blas.transpose", a=ref(huge, shape=list(shape)), out=ref(out))
    assert ends(client, out, COUNT) == [3, 0, 0, 4]


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("shape", "n", "wanted"),
    [
        ((ROWS, COLUMNS), 1, [3, 0, 0, 4]),
        ((ROWS, COLUMNS), 2, [3, 3, 4, 4]),
        ((COUNT // 2, 2), 2, [3, 3, 4, 4]),
        ((COUNT, 1), 1, [3, 0, 0, 4]),
        ((COUNT, 1, 1), 1, [3, 0, 0, 4]),
        ((COUNT // 256, 128, 2), 2, [3, 3, 4, 4]),
        ((1, COUNT), 1, [7]),
    ],
    ids=str,
)
def test_the_largest_products(client, huge, shape, n, wanted):
    b, c = filled(client, (shape[-1], n), 1), filled(client, (*shape[:-1], n), 1)
    run(client, "blas.gemm", a=ref(huge, shape=list(shape)), b=ref(b), c=ref(c))
    found = client.read(c).ravel() if shape[0] == 1 else ends(client, c, COUNT // shape[-1] * n)
    assert list(found) == wanted
    run(client, "blas.gemm", a=ref(huge, shape=list(shape)), b=ref(b), c=ref(c), alpha=0)
    assert client.read(c, count=1).tolist() == [0]
