"""What is known of each station's recent past: running means of the site value and of its error.

Every mean has a finite window, and is summed in the same order wherever the record begins. Where its own
span holds little, it gives way to the next slower one, and the slowest to zero: gaps need no other care.
"""

from typing import NamedTuple

import numpy as np

from downscale.data.arrays import TASK_VALUES, Array, row_slices
from downscale.data.bundle import bundle
from downscale.methods.auto.cycles import Terms
from downscale.methods.auto.ridge import observed_steps
from downscale.methods.auto.scales import SPIKE_LIMIT
from downscale.methods.auto.stored import or_zero
from downscale.methods.auto.surroundings import Surroundings
from downscale.methods.inputs import HISTORY_DAYS
from downscale.parallel import Workers

WINDOW_DAYS = 27


class Mean(NamedTuple):
    """An exponential mean. Sizes count the values that it takes in: steps, or days at one hour."""

    name: str
    window: int
    half_life: float
    prior: float
    """The weight of the slower mean before it."""


_SERIES = ("error", "site")
_ONLY_AROUND = "site_3_days"
"""With daily steps this is kept for the neighbours' means, though it is no term itself."""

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


@bundle
class History:
    """Tables of (steps, stations). A row sums up its own step and earlier ones."""

    lasts: Array
    """The steps that are the last known to some forecast, ascending. `latest` and `newest` hold no others."""
    latest: Terms
    newest: Array
    """The step of the newest observation in the window, or -1."""
    same_hour: Terms
    """To be read at the last known step with the forecast's hour of day."""
    guessed: Terms
    """For each span, (steps, 1) the share of it for which the model was not given."""
    cycle: Array
    """(steps of a day, stations) the usual daily cycle."""
    observed: Array
    surroundings: Surroundings

    @classmethod
    def of(
        cls,
        observed: Array,
        site: Array,
        given: Array,
        lasts: Array,
        cycle: Array,
        surroundings: Surroundings,
        days: int,
        workers: Workers,
    ) -> History:
        """From standard scores with NaN for gaps, over `days`. `given` marks the steps that had a model."""
        day, lasts = len(cycle), np.unique(lasts.clip(0, len(observed) - 1))

        def summed_up(stations: slice) -> list[Terms]:
            return _tables(observed[:, stations], site[:, stations], lasts, days, day)

        def fill(stations: slice) -> None:
            for whole, found in zip(tables, summed_up(stations), strict=True):
                for name, piece in found.items():
                    whole[name][:, stations] = piece

        latest, same_hour, others = tables = [
            {name: np.empty((len(piece), site.shape[1]), piece.dtype) for name, piece in found.items()}
            for found in summed_up(slice(0))
        ]
        list(workers.local.map(fill, list(row_slices(*site.shape[::-1], values=TASK_VALUES))))
        guess = np.where(given, 0, np.where(observed_steps(observed), 1, np.nan)).astype(site.dtype)
        guessed = _means(guess[:, None], _HOURLY if day > 1 else _DAILY, days * day, 1, 0)
        return cls(
            lasts, latest, others["newest"], same_hour, guessed, cycle, others["observed"], surroundings
        )

    def _rows(self, steps: Array) -> Array:
        """The place of each step among `lasts`; -1 before the record begins."""
        return np.where(steps < 0, -1, np.searchsorted(self.lasts, steps))

    def newest_at(self, steps: Array) -> Array:
        return self.newest[self._rows(steps)]

    def latest_at(self, steps: Array) -> Terms:
        """The `latest` means at some steps: for each series the station's own, then its neighbours'."""
        own = self._rows(steps)
        distinct, place = np.unique(own, return_inverse=True)
        spans = "latest", "day" if len(self.cycle) > 1 else "3_days"
        shared = [f"{series}_{span}" for series in _SERIES for span in spans]
        around = self.surroundings.means(np.vstack([rows_of(self.latest[name], distinct) for name in shared]))
        terms: Terms = {}
        for series in _SERIES:
            terms |= {
                name: rows_of(table, own)
                for name, table in self.latest.items()
                if name.startswith(series) and name != _ONLY_AROUND
            }
            for name in (f"{series}_{span}" for span in spans):
                rows = shared.index(name) * len(distinct) + place
                terms[f"near_{name}"], terms[f"region_{name}"] = around.take(rows, axis=1)
        return terms


def rows_of(table: Array, steps: Array) -> Array:
    """Rows of a table of history, which is zero before it begins."""
    rows = table.take(steps, axis=0, mode="clip")
    rows[steps < 0] = 0
    return rows


def _tables(observed: Array, site: Array, lasts: Array, days: int, day: int) -> list[Terms]:
    """Some stations' `latest`, their `same_hour`, and their other two tables."""
    observed, site = np.ascontiguousarray(observed), np.ascontiguousarray(site)
    error = _without_spikes(observed - site)
    latest, same_hour = _running_means(error, site, days, day)
    newest = np.isfinite(observed) * np.arange(1, len(observed) + 1, dtype=np.int32)[:, None] - 1
    newest = np.maximum.accumulate(newest, axis=0)[lasts]
    newest[newest <= lasts[:, None] - days * day] = -1
    others = {"newest": newest, "observed": site + error}
    return [{name: table[lasts] for name, table in latest.items()}, same_hour, others]


def _running_means(error: Array, site: Array, days: int, day: int) -> tuple[Terms, Terms]:
    latest: Terms = {}
    same_hour: Terms = {}
    for series, values in zip(_SERIES, (error, site), strict=True):
        means = _means(values, _HOURLY if day > 1 else _DAILY, days * day, 1, 0)
        if day == 1:
            latest |= {f"{series}_{span}": mean for span, mean in means.items()}
        else:
            latest |= _named(series, means)
            same_hour |= _named(series, _means(values, _SAME_HOUR, days, day, means["month"]))
    return latest, same_hour


def _without_spikes(error: Array) -> Array:
    """A lone spike is cut short. An episode is followed in full from its second step."""
    limit = np.full_like(error, SPIKE_LIMIT)
    limit[1:] += np.abs(or_zero(error[:-1]))
    return np.clip(error, -limit, limit)


def _named(series: str, means: Terms) -> Terms:
    """The site value's middle spans only bridge gaps: as terms they add nothing."""
    return {f"{series}_{span}": mean for span, mean in means.items() if series == "error" or "3_" not in span}


def _means(values: Array, means: tuple[Mean, ...], most: int, stride: int, slower: Array | float) -> Terms:
    present, values = np.isfinite(values).astype(values.dtype), or_zero(values)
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
