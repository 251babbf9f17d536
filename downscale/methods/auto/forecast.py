"""From the fitted regressions to forecasts: the path that validation and `predict` share."""

from collections.abc import Iterator
from typing import Annotated

import numpy as np

from downscale.data.arrays import TASK_VALUES, Array, mean_of, row_slices, transposed
from downscale.data.bundle import bundle
from downscale.methods.auto.history import History, window_days
from downscale.methods.auto.leads import Correction, lead_ranges, trust
from downscale.methods.auto.scales import SPIKE_LIMIT, Scale
from downscale.methods.auto.site import SiteValues
from downscale.methods.auto.stored import Stored, or_else, or_zero
from downscale.methods.auto.surroundings import Surroundings
from downscale.methods.auto.terms import LeadTerms
from downscale.methods.inputs import Inputs, Samples
from downscale.parallel import Workers

_CHUNK_VALUES = 100_000


@bundle
class Habits:
    """How each station usually behaves."""

    cycle: Annotated[Array, Stored("station hour", "mean observation at each step of the day (UTC)")]
    explained: Annotated[
        float, Stored("", "slope of the site value on the observation, apart from that cycle")
    ]
    interval: Annotated[Array, Stored("station", "usual number of steps between observations")]
    days: Annotated[Array, Stored("station", "days of observations in training")]

    @classmethod
    def fit(cls, inputs: Inputs, values: SiteValues, scores: Array) -> Habits:
        day, scores = inputs.steps_per_day, scores.clip(-SPIKE_LIMIT, SPIKE_LIMIT)
        site, hour = values.site, inputs.time % day
        cycle = or_else(np.stack([mean_of(scores[index::day]) for index in range(day)]), 0).astype(site.dtype)
        products = squares = 0.0
        for rows in row_slices(*site.shape, values=TASK_VALUES):
            usual = cycle[hour[rows]]
            observed = or_zero(scores[inputs.time[rows]] - usual)
            products += float(np.vdot(or_zero(site[rows] - usual) * ~values.missing[rows], observed))
            squares += float(np.vdot(observed, observed))
        explained = products / (squares + 1)
        present = transposed(np.isfinite(scores))
        gaps = (np.sort(np.diff(np.flatnonzero(steps))) for steps in present)
        interval = np.array([gap[len(gap) // 2] if len(gap) else 1 for gap in gaps], float)
        return cls(cycle.T, float(np.clip(explained, 0, 1)), interval, present.sum(axis=1) / day)

    def usual(self) -> Array:
        """(steps of a day, stations) the daily cycle; the network's at a new station."""
        return or_else(self.cycle, mean_of(self.cycle)).T


def recall(
    inputs: Inputs,
    values: SiteValues,
    scores: Array,
    habits: Habits,
    around: Surroundings,
    known: Array,
    delay: int,
    workers: Workers,
) -> History | None:
    """The history for forecasts that have `known` so many steps, `delay` late; None if that is too late.

    Where the model's past was not given, the site value is estimated from the observation.
    """
    day, rows = inputs.steps_per_day, inputs.history_rows()
    days = window_days(delay, day)
    if days < 1:
        return None
    site = values.site[rows]
    absent = (rows < 0)[:, None] | values.missing[rows]
    step, station = np.divmod(np.flatnonzero(absent), inputs.stations)
    cycle = habits.usual().astype(site.dtype)
    usual = cycle[step % day, station]
    site[step, station] = usual + habits.explained * (scores[step, station] - usual)
    given = absent.sum(axis=1) < inputs.stations
    return History.of(scores, site, given, known - 1, cycle, around, days, workers)


def forecast(
    terms: LeadTerms,
    history: History | None,
    corrections: list[Correction],
    scale: Scale,
    samples: Samples,
    fits: Array,
    workers: Workers,
) -> Array:
    """(samples, stations) concentrations, each sample by its own one of the `fits`."""
    time = terms.inputs.time[samples.row]
    starts = [leads.start for leads in lead_ranges(terms.day)]
    lead = np.searchsorted(starts[1:], time - samples.known, side="right")
    values = np.empty((len(samples), terms.inputs.stations))

    def fill(chunk: Array) -> None:
        part, fit = samples.take(chunk), fits[chunk[0]]
        weight = np.zeros(1) if history is None else trust(part, time[chunk], history, terms.day)
        score, variance = np.zeros(1), np.zeros(1)
        options = (corrections[lead[chunk[0]]], history, weight), (corrections[-1], None, 1 - weight)
        for correction, past, share in options:
            if share.any():
                design = terms.design(part, past)
                score = score + share * (design.site + correction.apply(design.values, fit))
                variance = variance + share * correction.variance[fit]
        values[chunk] = scale.expected(score, variance)

    size = max(1, _CHUNK_VALUES // terms.inputs.stations)
    list(workers.local.map(fill, list(_chunks(fits * len(starts) + lead, size))))
    return values


def _chunks(group: Array, size: int) -> Iterator[Array]:
    """Indices of equal `group`, at most `size` at a time."""
    order = np.argsort(group, kind="stable")
    for members in np.split(order, np.flatnonzero(np.diff(group[order])) + 1):
        yield from (members[start : start + size] for start in range(0, len(members), size))
