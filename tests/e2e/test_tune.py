"""grd.tune. Naps stand in for work, so that the test and not the device decides what is quick."""

import numpy as np
import pytest

import grd
from grd._tune import busy_us, relative_error
from python_support import gpu_fixture, kernels_fixture  # noqa: F401


@pytest.fixture
def tune(gpu, kernels):
    """Tunes work whose outputs and length in ms are functions of the setting."""

    def tune(values, max_error=0.01, ms=lambda setting: 0, **options):
        def run(setting):
            kernels["nap"][1, 1](None, None, ms(setting))
            return values(setting)

        return grd.tune(gpu, run, max_error, **{"rounds": 3, **options})

    return tune


def errors_of(tuning):
    return {trial.setting: trial.error for trial in tuning.trials}


def test_it_closes_in_on_the_bound(gpu, tune):
    tuning = tune(lambda setting: gpu.asarray([1 + setting / 10]), 0.03)
    settings = sorted([*np.arange(9) / 8, 0.3125, 0.28125, 0.296875])
    assert errors_of(tuning) == pytest.approx({each: each / 10 for each in settings})


def test_it_takes_the_fastest_setting_that_passes(tune):
    naps = {0: 100, 0.25: 1, 0.5: 60, 1: 0}
    tuning = tune(lambda setting: np.array([1 + setting]), 0.6, naps.get, settings=[1, 0.5, 0.25])
    assert tuning.setting == 0.25
    assert [trial.setting for trial in tuning.trials] == list(naps)
    for trial in tuning.trials:
        assert trial.time_us >= 1000 * naps[trial.setting]
        assert trial.speed == tuning.trials[0].time_us / trial.time_us


@pytest.mark.parametrize("bad", [np.inf, -np.inf, np.nan, complex(0, np.nan)])
def test_overflow_and_nan_fail_whatever_the_measure(gpu, tune, bad):
    def values(setting):
        return gpu.zeros(2), gpu.asarray([1, bad if setting else 1], np.result_type(bad))

    tuning = tune(values, 1e9, lambda s: 0 if s else 30, settings=[1], error=lambda *_: 0)
    assert errors_of(tuning) == {0: 0, 1: None}
    assert tuning.setting == 0
    assert "overflow or NaN, fails" in str(tuning)


def test_a_measure_of_ones_own_gets_each_output(tune):
    def values(setting):
        return np.array([(1, 2 + setting)], "i4,f4"), np.array([(1, 3 + 2 * setting)], "i4,f4")

    def error(found, exact):
        return np.nan if found["f1"][0] == 5 else abs(found["f1"] - exact["f1"]).max()

    assert errors_of(tune(values, settings=[0.5, 1], error=error)) == {0: 0, 0.5: 1, 1: None}


def test_an_error_counts_by_its_size(tune):
    def values(setting):
        return np.full(2, 1 - setting), np.ones(3)

    assert errors_of(tune(values, settings=[0.5], error=np.subtract)) == {0: 0, 0.5: 0.5}


@pytest.mark.parametrize("kind", [float, np.float32])
def test_an_output_may_be_a_number(tune, kind):
    assert errors_of(tune(lambda setting: kind(4 + setting), settings=[1])) == {0: 0, 1: 0.25}


def test_work_in_place_needs_prepare_which_is_not_timed(gpu, kernels):
    x = gpu.zeros(1, "i4")

    def run(setting):
        kernels["nap"][1, 1](None, x, 0)
        return x

    def prepare():
        kernels["nap"][1, 1](None, x, 50)
        x.fill(0)

    with pytest.raises(
        ValueError, match=r"two runs at setting 0 differ .* restore them in prepare"
    ):
        grd.tune(gpu, run, 0.01)
    tuning = grd.tune(gpu, run, 0, prepare=prepare, settings=[], rounds=3)
    assert tuning.trials[0].time_us < 50_000


def test_calls_and_replays_are_timed(gpu, kernels):
    x = gpu.zeros(1, "i4")
    with gpu.record() as step:
        kernels["nap"][1, 1](None, x, 2)

    def run(setting):
        step.replay(times=3)
        return x * 0

    assert grd.tune(gpu, run, 0, settings=[], rounds=3).trials[0].time_us >= 6000


def tuning_of(*rows):
    """Rows of a setting, its error, its time, and the half width of its quartiles."""
    trials = (
        grd.Trial(setting, error, time, (time - spread, time + spread), rows[0][2] / time)
        for setting, error, time, spread in rows
    )
    return grd.Tuning(0.01, tuple(trials))


@pytest.mark.parametrize(
    ("row", "verdict"),
    [
        ((1, 0.01, 50, 1), "use 1: 2.00 times as fast, error 0.01"),
        ((1, 0, 120, 1), "use 0: half precision gains nothing"),
        ((1, 0, 98, 0), "use 0: half precision gains nothing"),
        ((1, 0, 90, 10), "use 0: half precision gains nothing"),
        ((1, 0.02, 50, 1), "use 0: half precision gains nothing within an error of 0.01"),
        ((1, None, 50, 1), "use 0: half precision gains nothing within an error of 0.01"),
    ],
)
def test_the_verdict(row, verdict):
    tuning = tuning_of((0, 0, 100, 1), row)
    assert tuning.verdict == verdict
    assert tuning.setting == int(verdict[4])


def test_the_table():
    assert str(tuning_of((0, 0, 2000, 1), (0.5, 0.0042, 1600, 1), (1, 0.03, 1000, 1))) == (
        "setting           time  speed  error\n"
        "0             2,000 us   1.00  0\n"
        "0.5           1,600 us   1.25  0.0042\n"
        "1             1,000 us   2.00  0.03, fails\n"
        "use 0.5: 1.25 times as fast, error 0.0042"
    )


@pytest.mark.parametrize(
    ("found", "exact", "dtype", "error"),
    [
        ([3, 5], [3, 4], "f4", 0.2),
        ([3e300, 5e300], [3e300, 4e300], "f8", 0.2),
        ([3e-300, 5e-300], [3e-300, 4e-300], "f8", 0.2),
        ([-60000], [60000], "f2", 2),
        ([3 + 5j], [3 + 4j], "c8", 0.2),
        ([0, 0], [0, 0], "f4", 0),
        ([0, 1e-9], [0, 0], "f4", np.inf),
        ([1, 2, 3, 200], [1, 2, 3, 4], "u1", 0.25),
        ([], [], "f4", 0),
        ([], [], "i4", 0),
    ],
)
def test_the_default_measure(found, exact, dtype, error):
    assert relative_error(np.array(found, dtype), np.array(exact, dtype)) == pytest.approx(error)


def test_overlapping_tasks_count_once_and_gaps_not_at_all():
    assert busy_us([(20, 25), (0, 10), (2, 4), (8, 12)]) == 17


@pytest.mark.parametrize(
    ("values", "options", "cause"),
    [
        (lambda _: None, {}, "must return its output array, or several; it gave None"),
        (lambda _: [], {}, "must return its output array"),
        (lambda _: np.array([np.nan]), {}, "at setting 0 holds NaN"),
        (lambda _: np.zeros(1, "i4,f4"), {}, "needs an error function for outputs of type"),
        (lambda s: np.ones(1 + (s > 0)), {}, r"shapes \[\(2,\)\] at 0.125, but \[\(1,\)\] at 0"),
        (np.atleast_1d, {"error": lambda *_: np.nan}, "error gives nan .* against itself"),
        (np.atleast_1d, {"max_error": -1}, "max_error must be 0 or more"),
        (np.atleast_1d, {"max_error": np.nan}, "max_error must be 0 or more"),
        (np.atleast_1d, {"settings": [50]}, "a share from 0 to 1, not 50"),
        (np.atleast_1d, {"settings": [np.nan]}, "a share from 0 to 1, not nan"),
        (np.atleast_1d, {"rounds": 1}, "rounds must be 3 or more"),
    ],
)
def test_mistakes_are_named(tune, values, options, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        tune(values, **options)


def test_work_must_be_on_the_connection(gpu):
    with pytest.raises(ValueError, match="run queued no task on the connection"):
        grd.tune(gpu, np.atleast_1d, 0.01)
    with pytest.raises(TypeError, match=r"needs a connection from grd\.connect"):
        grd.tune(np.atleast_1d, gpu, 0.01)
