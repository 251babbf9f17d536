"""What the training period saw, so that inputs far outside it can't give an absurd forecast."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from downscale.data.arrays import Array, count_and_mean, mean_of, row_slices
from downscale.data.field import CappedField, Field, row_chunks
from downscale.methods.contract import State, Variable
from downscale.methods.inputs import HISTORY_DAYS, Inputs, Samples
from downscale.methods.sharing import shared

BROKEN = 150.0
"""Model output this many times above or below its usual daily peak is no weather: a changed unit, say."""

MODEL_REACH = 3.0
"""The model is far too high at this multiple of its highest training value."""

COLLAPSE = 0.2
"""It is far too low where its mean over the stations falls to this share of the lowest in training."""

COVARIATE_REACH = 5.0
"""A covariate is far off this many times its training range beyond either end."""

HEADROOM = 2.0
"""No forecast exceeds this multiple of the station's highest observation, in training or recent history."""

_OWN_RECORD = 20
"""With fewer observations than this, the station's highest says little: the network's counts instead."""

_SURVEYED_VALUES = 25_000_000
_COPIED_VALUES = 1_000_000
_ECHO_DAYS = 2
"""For this long a model value that was held at its limit still weighs on forecasts that use the past."""


class Restrained(NamedTuple):
    """Inputs that can be trusted, and where the given ones could not."""

    inputs: Inputs
    far: Array
    """(records, stations) where the model lay far outside its training range."""
    held: Array
    """The same, where it was held at a limit."""


def without_broken(inputs: Inputs) -> tuple[Inputs, float]:
    """A training period without the records that are broken, and the model's usual daily peak."""
    if inputs.local is None or inputs.field is None:
        return inputs, np.nan
    levels = _levels(inputs.local)
    peaks = _daily_peaks(inputs, levels)
    usual = float(np.median(peaks[np.isfinite(peaks)]))
    return _without(inputs, _broken(inputs, levels, usual)), usual


def fit_bounds(inputs: Inputs, usual_peak: float) -> State:
    """The ranges of a training period, from what `without_broken` gives."""
    observed = inputs.observed
    groups = row_slices(*observed.T.shape, values=_COPIED_VALUES)
    count, mean = np.hstack([count_and_mean(observed[:, stations]) for stations in groups])
    highest = np.fmax.reduce(observed, axis=0)
    state = {
        "observed_mean": Variable(("station",), mean, "mean observation in training"),
        "observed_max": Variable(
            ("station",),
            np.where(count >= _OWN_RECORD, highest, float(np.fmax.reduce(highest))),
            "highest observation in training; the network's where the record is short",
        ),
    }
    if inputs.covariates is not None:
        for end, reduce in ("min", np.fmin.reduce), ("max", np.fmax.reduce):
            values = reduce(inputs.covariates, axis=(0, 1))
            state[f"covariate_{end}"] = Variable(
                ("covariate",), values, f"{end}imum of each covariate in training"
            )
    if inputs.local is None or inputs.field is None:
        return state

    local, (records, cells) = inputs.local, inputs.field.shape
    surveyed = np.unique(
        np.linspace(0, records - 1, min(records, max(48, _SURVEYED_VALUES // cells))).astype(int)
    )
    model_max = np.fmax.reduce(local)
    top = np.fmax.reduce(np.append(_record_maxima(inputs.field, surveyed), model_max))
    return state | {
        "usual_peak": Variable((), np.asarray(usual_peak), "median daily peak of the model at the stations"),
        "model_min": Variable(("station",), np.fmin.reduce(local), "lowest model value in training"),
        "model_max": Variable(("station",), model_max, "highest model value in training"),
        "network_min": Variable(
            (), np.asarray(np.fmin.reduce(mean_of(local, axis=1))), "lowest mean over the stations"
        ),
        "grid_max": Variable(
            (), np.asarray(top), "highest value of any cell in training; sampled on a large grid"
        ),
    }


def station_means(state: State) -> Array:
    """(stations,) the mean observation; that of all stations where one has none."""
    means = state["observed_mean"].values
    return np.where(np.isnan(means), mean_of(means, axis=0), means)


def highest_observed(state: State) -> Array:
    return _or_highest(state["observed_max"].values)


def usual_ceiling(state: State) -> Array:
    """(stations,) the most that a forecast may be, by the training period alone."""
    return HEADROOM * np.abs(highest_observed(state))


def restrain(state: State, inputs: Inputs, *, hold: bool) -> Restrained:
    """Blank broken records and covariates. If `hold`, also keep the model at stations within reach."""
    if inputs.covariates is not None:
        low, high = state["covariate_min"].values, state["covariate_max"].values
        reach = np.where(high > low, COVARIATE_REACH * (high - low), np.inf)
        off = (inputs.covariates < low - reach) | (inputs.covariates > high + reach)
        inputs = replace(inputs, covariates=np.where(off, np.nan, inputs.covariates)) if off.any() else inputs
    if inputs.local is None:
        nowhere = np.zeros((len(inputs.time), inputs.stations), bool)
        return Restrained(inputs, nowhere, nowhere)

    broken, far, held = _strays(inputs, state)
    inputs = _without(inputs, broken)
    assert inputs.local is not None
    if hold and held.any():
        inputs = replace(inputs, local=np.clip(inputs.local, *_reach(state)))
    return Restrained(inputs, far, held)


@shared
def _strays(inputs: Inputs, state: State) -> tuple[Array, Array, Array]:
    """The records that are broken, then `far` and `held` of `Restrained`."""
    assert inputs.local is not None
    known = np.isfinite(state["model_max"].values)
    fitted = inputs.local if known.all() else inputs.local[:, known]
    broken = _broken(inputs, _levels(fitted), float(state["usual_peak"].values))
    floor = COLLAPSE * state["network_min"].values
    collapsed = (mean_of(fitted, axis=1) < floor) & (floor > 0)
    low, high = _reach(state)
    held = (inputs.local > high) | (inputs.local < low)
    held[broken] = False
    return broken, held | (broken | collapsed)[:, None], held


def _reach(state: State) -> tuple[Array, Array]:
    """(stations,) the least and the most that the model may be."""
    highest = _or_highest(state["model_max"].values)
    size = np.abs(highest)
    return np.fmin(state["model_min"].values, 0) - size, highest + (MODEL_REACH - 1) * size


def echoes(restrained: Restrained, samples: Samples) -> Array | bool:
    """(samples, stations) whether the model was held at a limit shortly before the issue."""
    if not restrained.held.any():
        return False
    inputs = restrained.inputs
    rows = inputs.history_rows()
    counts = np.cumsum(
        np.vstack([np.zeros(inputs.stations), restrained.held[rows] & (rows >= 0)[:, None]]), axis=0
    )
    first = samples.issued - _ECHO_DAYS * inputs.steps_per_day
    return counts[samples.issued.clip(0, len(rows))] > counts[first.clip(0, len(rows))]


def without_plumes(state: State, inputs: Inputs, samples: Samples) -> tuple[Inputs, Array] | None:
    """If a cell is far above all that training saw: the inputs with it capped, and a mask of samples."""
    if inputs.field is None:
        return None
    (rows, maxima), top = _sample_maxima(inputs, samples), float(state["grid_max"].values)
    rows = rows[maxima > MODEL_REACH * abs(top)]
    if not len(rows):
        return None
    caps = np.full(len(inputs.time), np.inf)
    caps[rows] = top
    return replace(inputs, field=CappedField(inputs.field, caps)), np.isin(samples.row, rows)


def ceiling(state: State, inputs: Inputs, samples: Samples, values: Array) -> Array:
    """(samples, stations) the most that each forecast may be, or (stations,) where `values` are all below.

    Recent observations raise it, so that a forecast can follow a real episode beyond all that training saw.
    """
    limit = usual_ceiling(state)
    above = np.flatnonzero(((values > limit) | (values < -limit / 2)).any(axis=1))
    if not len(above):
        return limit
    limits = np.tile(limit, (len(samples), 1))
    history = HISTORY_DAYS * inputs.steps_per_day
    for issued, known in set(zip(samples.issued[above], samples.known[above], strict=True)):
        recent = inputs.observed[max(0, issued - history) : max(0, known)]
        rows = (samples.issued == issued) & (samples.known == known)
        limits[rows] = np.fmax(limit, HEADROOM * np.fmax.reduce(recent, axis=0, initial=0))
    return limits


def _levels(local: Array) -> Array:
    """(records,) the model's median over the stations, which a plume over a few of them leaves alone."""
    ordered = np.sort(local[:, :: max(1, local.shape[1] // 16)], axis=1)
    middle = np.maximum(np.isfinite(ordered).sum(axis=1) - 1, 0) // 2
    return ordered[np.arange(len(ordered)), middle]


def _daily_peaks(inputs: Inputs, levels: Array) -> Array:
    """(records,) the highest level of each record's day, within its run."""
    new = np.diff(inputs.time // inputs.steps_per_day, prepend=-1) != 0
    if inputs.run_issued is not None:
        new[1:] |= np.diff(inputs.run_issued) != 0
    return np.fmax.reduceat(levels, np.flatnonzero(new))[np.cumsum(new) - 1]


def _broken(inputs: Inputs, levels: Array, usual_peak: float) -> Array:
    """(records,) Too low is judged by whole days, since a night may really have next to no ozone."""
    if not usual_peak > 0:
        return np.zeros(len(levels), bool)
    return (levels > usual_peak * BROKEN) | (_daily_peaks(inputs, levels) < usual_peak / BROKEN)


def _without(inputs: Inputs, records: Array) -> Inputs:
    if not records.any() or inputs.field is None or inputs.local is None:
        return inputs
    field = CappedField(inputs.field, np.where(records, np.nan, np.inf))
    return replace(inputs, field=field, local=np.where(records[:, None], np.nan, inputs.local))


@shared
def _sample_maxima(inputs: Inputs, samples: Samples) -> tuple[Array, Array]:
    """The samples' records, and the highest value in each."""
    assert inputs.field is not None
    rows = np.unique(samples.row)
    return rows, _record_maxima(inputs.field, rows)


def _record_maxima(field: Field, rows: Array) -> Array:
    return np.concatenate([np.fmax.reduce(field.read(chunk), axis=1) for chunk in row_chunks(field, rows)])


def _or_highest(values: Array) -> Array:
    return np.where(np.isnan(values), np.fmax.reduce(values), values)
