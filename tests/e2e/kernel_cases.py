"""Helpers for the tests of what kernels can do. Those tests hold on every kind of device."""

import re

import numpy as np

from wire import ref


class Source:
    """One module of many kernels. The daemon's cache builds it once for all tests."""

    def __init__(self, text):
        self.text = text
        self.kernels = re.findall(r"__global__ void\s+(?:__launch_bounds__\S*\s+)?(\w+)", text)

    def load(self, client):
        return client.module(self.text, *self.kernels)

    def run(self, client, kernel, grid, block, *args, **fields):
        """Launches with NumPy arrays among the arguments, and returns what the last one became."""
        sent = [ref(client.upload(arg)) if isinstance(arg, np.ndarray) else arg for arg in args]
        client.run(self.load(client), kernel, grid, block, *sent, **fields)
        return client.read([arg for arg in sent if isinstance(arg, dict)][-1]["array"])


class Table:
    """A kernel that evaluates expressions. In each, thread `i` has the inputs `a` and `b`."""

    def __init__(self, name, input_type, output_type, expected, setup=""):
        self.name = name
        self.expected = expected
        rows = "".join(
            f"    out[{row} * n + i] = ({output_type})({expression});\n"
            for row, expression in enumerate(expected)
        )
        self.text = f"""
            __global__ void {name}(const {input_type} *as, const {input_type} *bs,
                                   {output_type} *out)
            {{
                int n = gridDim.x * blockDim.x, i = blockIdx.x * blockDim.x + threadIdx.x;
                {input_type} a = as[i], b = bs[i];
                {setup}
                {rows}
            }}
        """

    def check(self, client, source, a, b, dtype, block=64, **tolerance):
        """Each row must equal its function of the inputs, exactly unless given a tolerance."""
        out = np.zeros(len(self.expected) * a.size, dtype)
        rows = source.run(client, self.name, a.size // block, block, a, b, out).reshape(-1, a.size)
        compare = np.testing.assert_allclose if tolerance else np.testing.assert_array_equal
        for row, (expression, function) in zip(rows, self.expected.items(), strict=True):
            with np.errstate(all="ignore"):
                wanted = np.broadcast_to(function(a, b), a.shape).astype(dtype)
            compare(row, wanted, err_msg=expression, **tolerance)


def each(function):
    """Applies a function of Python numbers to each pair of inputs."""
    return lambda a, b: np.array(
        [function(*pair) for pair in zip(a.tolist(), b.tolist(), strict=True)]
    )


def random(seed=0):
    return np.random.default_rng(seed)
