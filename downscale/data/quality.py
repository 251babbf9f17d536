"""Quality control of observations. There is no test for spikes: smoke and fireworks are real."""

from typing import NamedTuple

import numpy as np

from downscale.data.arrays import HOUR, Array, zeroed
from downscale.data.species import PARTICLES, pollutant
from downscale.data.units import conversion_factor
from downscale.errors import InputError


class _Range(NamedTuple):
    """In ppb for gases and µg/m³ for particles."""

    lowest: float
    """Instruments drift a little below zero, and leaving such values out would bias the mean."""
    clean: float
    """Up to here a value may repeat for days: a detection limit, or whole numbers in clean air."""
    highest: float


_RANGES = {
    "o3": _Range(-15, 5, 500),
    "no2": _Range(-15, 5, 2000),
    "no": _Range(-15, 5, 5000),
    "nox": _Range(-15, 5, 5000),
    "so2": _Range(-15, 5, 20_000),
    "co": _Range(-500, 600, 100_000),
    "pm1": _Range(-25, 5, 8000),
    "pm25": _Range(-25, 5, 8000),
    "pm10": _Range(-50, 5, 50_000),
}
_UNBOUNDED = _Range(-np.inf, 0, np.inf)
_NEVER_ABSENT = ("o3", *PARTICLES)

STUCK_HOURS = 18
STUCK_DAYS = 6
DEAD_HOURS = 72
_BRIDGED_HOURS = 2
"""A stuck instrument still pauses for its daily calibration."""


def _range(variable: str, units: str | None) -> _Range:
    name = pollutant(variable)
    if name not in _RANGES:
        return _UNBOUNDED
    own = "ug m-3" if name in PARTICLES else "ppb"
    try:
        factor = conversion_factor(own, units or "ug m-3", name, 20.0)  # unlabelled: the widest reading
    except InputError:
        return _UNBOUNDED
    return _Range(*(bound * factor for bound in _RANGES[name]))


def is_impossible(values: Array, variable: str, units: str | None) -> Array:
    """Which values no outdoor air has had."""
    bounds = _range(variable, units)
    return (values < bounds.lowest) | (values > bounds.highest) | np.isinf(values)


def screen(
    values: Array, variable: str, units: str | None, step: np.timedelta64, *, causal: bool
) -> tuple[Array, dict[str, Array]]:
    """Return (steps, stations) `values` with NaN for the bad ones, and each reason's count by station.

    With `causal`, a verdict rests on that value and the three days (or, for daily values, the week)
    before it, so a stuck run loses only its tail. Otherwise it is dropped whole.
    """
    counts = {}

    def without(values: Array, bad: Array, reason: str) -> Array:
        if not bad.any():
            return values
        counts[reason] = bad.sum(axis=0)
        return np.where(bad, np.nan, values)

    values = without(values, is_impossible(values, variable, units), "impossible")
    stuck = _stuck(values, variable, _range(variable, units).clean, bool(step <= HOUR), causal)
    return without(values, stuck, "stuck"), counts


def _stuck(values: Array, variable: str, clean: float, hourly: bool, causal: bool) -> Array:
    stuck_steps, dead_steps = (STUCK_HOURS, DEAD_HOURS) if hourly else (STUCK_DAYS, STUCK_DAYS)
    bridged = _BRIDGED_HOURS if hourly else 0
    stuck = np.zeros(values.shape, bool)
    for station in _suspects(values, stuck_steps, bridged):
        series = values[:, station]
        held = series.copy()
        for back in range(1, bridged + 1):
            np.copyto(held[back:], series[:-back], where=np.isnan(held[back:]))
        edges = np.flatnonzero(np.diff(held[1:] == held[:-1], prepend=False, append=False)).reshape(-1, 2)
        for first, last in edges[edges[:, 1] - edges[:, 0] >= stuck_steps - 1]:
            level, needed = held[first], stuck_steps
            if level <= clean:
                if level > 0 or not _zero_is_suspect(series, variable, clean, causal):
                    continue
                needed = dead_steps
            present = first + np.flatnonzero(~np.isnan(series[first : last + 1]))
            tail = present[present >= first + needed - 1]
            stuck[tail if causal or not len(tail) else present, station] = True
    return stuck


def _suspects(values: Array, steps: int, bridged: int) -> Array:
    """The stations that go for `steps` with no change of value, and with no gap longer than `bridged`."""
    gap = np.isnan(values)
    alive = ~gap
    for back in range(1, bridged + 1):
        alive[back:] |= ~gap[:-back]
    steady = alive[1:] & ((values[1:] == values[:-1]) | gap[1:] | gap[:-1])
    return np.flatnonzero(_has_run(steady, steps - 1))


def _has_run(mask: Array, length: int) -> Array:
    """For each column, whether it holds `length` true rows in a row."""
    covered = 1
    while covered < length:
        reach = min(covered, length - covered)
        mask, covered = mask[reach:] & mask[:-reach], covered + reach
    return np.asarray(mask.any(axis=0))


def _zero_is_suspect(series: Array, variable: str, clean: float, causal: bool) -> bool:
    """Days of nothing mean a dead instrument, except for a gas at a site that seldom sees it."""
    if pollutant(variable) in _NEVER_ABSENT:
        return True
    return not causal and clean > 0 and bool(np.nanmedian(series) > clean)


def cycle_shift(observed: Array, model: Array, hour_of_day: Array) -> int | None:
    """Hours by which the daily cycle of (n, stations) observations lags the model's, if clearly 3 or more."""
    with np.errstate(over="ignore"):
        observed, model = observed.astype(np.float32), model.astype(np.float32)
    paired = np.isfinite(observed) & np.isfinite(model)
    hours = (hour_of_day[:, None] == np.arange(24)).T.astype(np.float32)
    counts = hours @ paired.astype(np.float32)
    usable = counts.min(axis=0) >= 3
    if not usable.any():
        return None
    cycles = []
    for values in (observed, model):
        known = zeroed(values, paired).compress(usable, axis=1)
        means = hours @ known / counts[:, usable]
        variance = (
            np.einsum("ij,ij->j", known, known) / counts[:, usable].sum(axis=0) - means.mean(axis=0) ** 2
        )
        cycle = ((means - means.mean(axis=0)) / np.sqrt(np.where(variance > 0, variance, np.inf))).mean(
            axis=1
        )
        if cycle.std() < 0.2:  # of the values' own spread: too faint to have a clear phase
            return None
        cycles.append(cycle / np.linalg.norm(cycle))
    shifts = np.arange(-11, 13)
    match = np.array([cycles[0] @ np.roll(cycles[1], shift) for shift in shifts])
    best = int(shifts[match.argmax()])
    return best if abs(best) >= 3 and match.max() >= max(0.8, match[shifts == 0][0] + 0.2) else None
