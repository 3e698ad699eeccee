"""What tune() has found, and the choice that follows from it."""

import dataclasses

# A smaller gain is not worth any error.
LEAST_SPEED = 1.03


def is_within(error: float | None, max_error: float) -> bool:
    return error is not None and error <= max_error


@dataclasses.dataclass(frozen=True)
class Trial:
    """One setting of the dial."""

    setting: float
    error: float | None
    """None if the result overflowed or held NaN."""
    time_us: float
    """The median of the rounds, on the device."""
    quartiles_us: tuple[float, float]
    speed: float
    """With that of setting 0 as 1."""

    def passes(self, max_error: float) -> bool:
        return is_within(self.error, max_error)


@dataclasses.dataclass(frozen=True)
class Tuning:
    """Printing it gives a table of the trials, and the verdict."""

    max_error: float
    trials: tuple[Trial, ...]
    """By rising setting, from 0."""

    def _gaining(self) -> list[Trial]:
        """The trials that beat setting 0 by enough, and by more than the noise of both."""
        quick_us = self.trials[0].quartiles_us[0]
        return [
            trial
            for trial in self.trials
            if trial.speed >= LEAST_SPEED and trial.quartiles_us[1] < quick_us
        ]

    @property
    def best(self) -> Trial:
        """The fastest trial within the bound, or that of setting 0 if none of those gains."""
        passing = (trial for trial in self._gaining() if trial.passes(self.max_error))
        return max(passing, key=lambda trial: trial.speed, default=self.trials[0])

    @property
    def setting(self) -> float:
        """What to set the dial to."""
        return self.best.setting

    @property
    def verdict(self) -> str:
        best = self.best
        if best.setting:
            return f"use {best.setting:g}: {best.speed:.2f} times as fast, error {best.error:.2g}"
        within = f" within an error of {self.max_error:g}" if self._gaining() else ""
        return f"use 0: half precision gains nothing{within}"

    def __str__(self) -> str:
        lines = [f"{'setting':<9}{'time':>13}{'speed':>7}  error"]
        for trial in self.trials:
            error = "overflow or NaN" if trial.error is None else f"{trial.error:.2g}"
            mark = "" if trial.passes(self.max_error) else ", fails"
            lines.append(
                f"{trial.setting:<9g}{trial.time_us:>10,.0f} us{trial.speed:>7.2f}  {error}{mark}"
            )
        return "\n".join([*lines, self.verdict])
