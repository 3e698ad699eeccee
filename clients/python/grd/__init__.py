"""The Python client of grd, a daemon that shares a host's GPUs among many programs.

with grd.connect() as gpu:
    saxpy = gpu.kernel(source, "saxpy")
    x, y = gpu.asarray(numpy.arange(n, dtype="f4")), gpu.zeros(n, "f4")
    saxpy[grid, block](x, y, 2.0, n)
    print(y.numpy())
"""

from . import aio, errors
from ._array import Array
from ._connection import Connection, Module, connect, local
from ._dlpack import Borrowed
from ._elements import bfloat16
from ._events import Events
from ._future import Future, Timing
from ._graph import Graph
from ._kernel import Kernel, Launch
from ._sparse import SparseMatrix
from ._structs import packed
from ._tune import tune
from ._tuning import Trial, Tuning
from .errors import Error

__version__ = "0.1.0"

__all__ = [
    "Array",
    "Borrowed",
    "Connection",
    "Error",
    "Events",
    "Future",
    "Graph",
    "Kernel",
    "Launch",
    "Module",
    "SparseMatrix",
    "Timing",
    "Trial",
    "Tuning",
    "aio",
    "bfloat16",
    "connect",
    "errors",
    "local",
    "packed",
    "tune",
]
