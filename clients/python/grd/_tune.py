"""Finds the fastest setting of a mixed-precision dial that keeps within an error bound.

Errors come first, since they decide which settings are worth adding. All settings are then timed in
turns, so that a drifting clock or another client's load weighs on each alike.
"""

import math
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._array import Array
from ._connection import Connection
from ._tuning import Trial, Tuning, is_within

Output = Array | NDArray[Any] | np.number[Any] | float
Run = Callable[[float], Output | Sequence[Output]]
Measure = Callable[[NDArray[Any], NDArray[Any]], float]

EIGHTHS = tuple(step / 8 for step in range(9))
BISECTIONS = 3


def relative_error(found: NDArray[Any], exact: NDArray[Any]) -> float:
    """|found - exact| / |exact| in the 2-norm; for integers, the share of elements that differ."""
    if exact.dtype.kind in "biu":
        return np.count_nonzero(found != exact) / max(exact.size, 1)
    if exact.dtype.kind not in "fc":
        raise TypeError(f"tune() needs an error function for outputs of type {exact.dtype}")
    wide = exact.astype(np.result_type(exact, np.float64))
    # Squares of the values themselves could overflow or vanish.
    if not (scale := np.abs(wide).max(initial=0)):
        return math.inf if found.any() else 0
    return float(np.linalg.norm((found - wide) / scale) / np.linalg.norm(wide / scale))


def is_finite(values: NDArray[Any]) -> bool:
    if values.dtype.names:
        return all(is_finite(values[name]) for name in values.dtype.names)
    return values.dtype.kind not in "fc" or bool(np.isfinite(values).all())


def busy_us(spans: Iterable[tuple[int, int]]) -> int:
    """The time that at least one of the spans covers."""
    total = reached = 0
    for start, end in sorted(spans):
        total += max(end - max(start, reached), 0)
        reached = max(reached, end)
    return total


class Subject:
    """The caller's work, which can be run for its error or for its time."""

    def __init__(
        self, gpu: Connection, run: Run, prepare: Callable[[], object] | None, measure: Measure
    ) -> None:
        self._gpu = gpu
        self._run = run
        self._prepare = prepare or (lambda: None)
        self._measure = measure
        self._exact = self._outputs(0.0)
        if not all(map(is_finite, self._exact)):
            raise ValueError("the result at setting 0 holds NaN or an infinity")
        if not math.isfinite(own_error := self._worst(self._exact)):
            raise ValueError(f"error gives {own_error} for the result at setting 0 against itself")

    def _outputs(self, setting: float) -> list[NDArray[Any]]:
        self._prepare()
        result = self._run(setting)
        outputs = result if isinstance(result, Sequence) else [result]
        kinds = Array, np.ndarray, np.number, float
        if not outputs or not all(isinstance(each, kinds) for each in outputs):
            raise TypeError(f"run must return its output array, or several; it gave {result!r}")
        return [each.numpy() if isinstance(each, Array) else np.array(each) for each in outputs]

    def error(self, setting: float) -> float | None:
        """The worst of the outputs' errors, or None if any holds NaN or an infinity."""
        found = self._outputs(setting)
        shapes, exact_shapes = ([each.shape for each in side] for side in (found, self._exact))
        if shapes != exact_shapes:
            raise ValueError(f"run gave the shapes {shapes} at {setting}, but {exact_shapes} at 0")
        if not all(map(is_finite, found)):
            return None
        worst = self._worst(found)
        return None if math.isnan(worst) else worst

    def _worst(self, found: Sequence[NDArray[Any]]) -> float:
        """An error counts by its size, or a negative one would pass any bound."""
        errors = map(self._measure, found, self._exact)
        return float(np.max([np.max(np.abs(each)) for each in errors]))

    def time_us(self, setting: float) -> int:
        self._prepare()
        self._gpu.sync()
        with self._gpu.events("task") as stream:
            self._run(setting)
            self._gpu.sync()
        events = list(stream)
        if any(event["event"] == "dropped" for event in events):
            raise ValueError("run queues too many tasks to time; record them, and replay that")
        spans = [(event["start_us"], event["end_us"]) for event in events if "end_us" in event]
        if not spans:
            raise ValueError("run queued no task on the connection that tune() was given")
        return max(busy_us(spans), 1)


def bisect(subject: Subject, errors: dict[float, float | None], max_error: float) -> None:
    """Adds settings between the highest that passes and the next."""
    for _ in range(BISECTIONS):
        low = max(each for each, error in errors.items() if is_within(error, max_error))
        if high := min((each for each in errors if each > low), default=None):
            errors[(low + high) / 2] = subject.error((low + high) / 2)


def check_settings(settings: Iterable[float]) -> list[float]:
    checked = sorted({0.0, *map(float, settings)})
    if wrong := [each for each in checked if not 0 <= each <= 1]:
        raise ValueError(f"a setting is a share from 0 to 1, not {wrong[0]}")
    return checked


def tune(
    gpu: Connection,
    run: Run,
    max_error: float,
    *,
    settings: Iterable[float] | None = None,
    error: Measure = relative_error,
    prepare: Callable[[], object] | None = None,
    rounds: int = 9,
) -> Tuning:
    """Finds the fastest setting whose result is within `max_error` of the result at 0.

    `run(setting)` queues the work on `gpu` and returns its output, or several. `prepare()` comes
    before each run and is not timed. `error(found, exact)` compares one output, as NumPy arrays.
    """
    if not isinstance(gpu, Connection):
        raise TypeError(f"tune() needs a connection from grd.connect(), not {gpu!r}")
    if not 0 <= max_error < math.inf:
        raise ValueError(f"max_error must be 0 or more, and finite, not {max_error}")
    if operator.index(rounds) < 3:
        raise ValueError(f"rounds must be 3 or more, to tell a gain from noise, not {rounds}")
    tried = check_settings(EIGHTHS if settings is None else settings)

    subject = Subject(gpu, run, prepare, error)
    # Setting 0 comes last, where it shows whether any run has changed the inputs.
    errors = {setting: subject.error(setting) for setting in (*tried[1:], 0.0)}
    if not is_within(errors[0], max_error):
        raise ValueError(
            f"two runs at setting 0 differ by {errors[0] or math.inf:.3g}, which is beyond "
            "max_error; if run changes its inputs, restore them in prepare"
        )
    if settings is None:
        bisect(subject, errors, max_error)

    tried = sorted(errors)
    times = np.array([[subject.time_us(setting) for setting in tried] for _ in range(rounds)])
    low, median, high = np.percentile(times, [25, 50, 75], axis=0).tolist()
    trials = (
        Trial(setting, errors[setting], median[i], (low[i], high[i]), median[0] / median[i])
        for i, setting in enumerate(tried)
    )
    return Tuning(max_error, tuple(trials))
