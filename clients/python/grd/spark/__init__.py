"""Maps and reduces Spark's DataFrames with CUDA kernels, through the daemon of each host.

saxpy = Kernel(source, "saxpy")
Frame(dataframe).map(saxpy, "x", "y", 2.0, ROWS).to_spark().show()

On the driver, a Frame checks each call and keeps it as a step, and Spark runs a plan of such steps
on each partition. What a worker then does is in `_tasks` and below, which know Arrow and grd alone.
"""

from importlib.util import find_spec

if missing := [name for name in ("pyspark", "pyarrow", "pandas") if not find_spec(name)]:
    raise ModuleNotFoundError(
        f"grd.spark needs {', '.join(missing)}; install grd with its extra, as in "
        "pip install './clients/python[spark]'",
        name=missing[0],
    )

from ._arguments import ROWS, STAGE, New, Scratch, Total
from ._cache import Residency
from ._frame import Frame
from ._kernel import Kernel, Stage

__all__ = ["ROWS", "STAGE", "Frame", "Kernel", "New", "Residency", "Scratch", "Stage", "Total"]
