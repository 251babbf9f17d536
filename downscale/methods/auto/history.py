"""What is known of each station's recent past: running means of the site value and of its error.

Every mean has a finite window, and is summed in the same order wherever the record begins. Where its own
span holds little, it gives way to the next slower one, and the slowest to zero: gaps need no other care.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from downscale.data.arrays import Array
from downscale.methods.auto.cycles import Terms
from downscale.methods.auto.ridge import observed_steps
from downscale.methods.auto.scales import SPIKE_LIMIT
from downscale.methods.auto.stored import or_else
from downscale.methods.auto.surroundings import Surroundings
from downscale.methods.inputs import HISTORY_DAYS

WINDOW_DAYS = 27


class Mean(NamedTuple):
    """An exponential mean. Sizes count the values that it takes in: steps, or days at one hour."""

    name: str
    window: int
    half_life: float
    prior: float
    """The weight of the slower mean before it."""


_HOURLY = (
    Mean("month", 24 * WINDOW_DAYS, 240, 12),
    Mean("3_days", 256, 60, 8),
    Mean("day", 48, 10, 2),
    Mean("3_hours", 8, 2, 0.2),
    Mean("latest", 4, 0.3, 0.02),
)
_SAME_HOUR = (
    Mean("this_hour_month", WINDOW_DAYS, 10, 1),
    Mean("this_hour_3_days", 8, 2.5, 0.5),
    Mean("this_hour_latest", 2, 0.3, 0.05),
)
_DAILY = (Mean("month", WINDOW_DAYS, 10, 1), Mean("3_days", 8, 2, 0.3), Mean("latest", 4, 0.3, 0.05))


def window_days(delay: int, day: int) -> int:
    """The longest window that stays within the history when observations arrive `delay` steps late."""
    same_hour = day - 1  # it is sought up to a day back, and its slower mean reaches a window beyond that
    # One more step is looked at to tell a spike.
    return min(WINDOW_DAYS, (HISTORY_DAYS * day - delay - same_hour - 1) // day)


def decayed_sum(values: Array, window: int, half_life: float, stride: int = 1) -> Array:
    """At each step, the sum of the last `window` values `stride` apart, each halved every `half_life`."""
    total, length = values.copy(), 1

    def add(source: Array, back: int) -> None:
        total[back * stride :] += 0.5 ** (back / half_life) * source[: -back * stride]

    for digit in f"{window:b}"[1:]:  # double the length, and add one, as the window's binary digits say
        add(total, length)
        length *= 2
        if digit == "1":
            add(values, length)
            length += 1
    return total


@dataclass(frozen=True)
class History:
    """Tables of (steps, stations). A row sums up its own step and earlier ones."""

    latest: Terms
    """To be read at the last step that is known."""
    same_hour: Terms
    """To be read at the last known step with the forecast's hour of day."""
    guessed: Terms
    """For each span, (steps, 1) the share of it for which the model was not given."""
    cycle: Array
    """(steps of a day, stations) the usual daily cycle."""
    observed: Array
    newest: Array
    """The step of the newest observation in the window, or -1."""

    @classmethod
    def of(
        cls, observed: Array, site: Array, given: Array, cycle: Array, surroundings: Surroundings, days: int
    ) -> "History":
        """From standard scores with NaN for gaps, over `days`. `given` marks the steps that had a model."""
        day = len(cycle)
        spans = _HOURLY if day > 1 else _DAILY
        error = _without_spikes(observed - site)
        latest: Terms = {}
        same_hour: Terms = {}
        for name, values in ("error", error), ("site", site):
            means = _means(values, spans, days * day, 1, 0)
            latest |= _named(name, means)
            if day > 1:
                same_hour |= _named(name, _means(values, _SAME_HOUR, days, day, means["month"]))
            for span in "latest", "day" if day > 1 else "3_days":
                latest[f"near_{name}_{span}"], latest[f"region_{name}_{span}"] = surroundings.means(
                    means[span]
                )
        steps = np.arange(len(observed), dtype=np.int32)[:, None]
        newest = np.maximum.accumulate(np.where(np.isfinite(observed), steps, -1))
        newest[newest <= steps - days * day] = -1
        guess = np.where(given, 0, np.where(observed_steps(observed), 1, np.nan)).astype(site.dtype)
        guessed = _means(guess[:, None], spans, days * day, 1, 0)
        return cls(latest, same_hour, guessed, cycle, site + error, newest)


def _without_spikes(error: Array) -> Array:
    """A lone spike is cut short. An episode is followed in full from its second step."""
    limit = np.full_like(error, SPIKE_LIMIT)
    limit[1:] += np.abs(or_else(error[:-1], 0))
    return np.clip(error, -limit, limit)


def _named(series: str, means: Terms) -> Terms:
    """The site value's middle spans only bridge gaps: as terms they add nothing."""
    return {f"{series}_{span}": mean for span, mean in means.items() if series == "error" or "3_" not in span}


def _means(values: Array, means: tuple[Mean, ...], most: int, stride: int, slower: Array | float) -> Terms:
    present, values = np.isfinite(values).astype(values.dtype), or_else(values, 0)
    if (present == present[:, :1]).all():
        present = present[:, :1]
    tables = {}
    for name, window, half_life, prior in means:
        total, weight = (
            decayed_sum(part, min(window, most), half_life, stride) for part in (values, present)
        )
        total += prior * slower
        total /= weight + prior
        slower = tables[name] = total
    return tables
