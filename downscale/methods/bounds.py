"""What the training period saw, so that a model far outside it can't give an absurd forecast."""

from dataclasses import replace

import numpy as np

from downscale.data.arrays import Array
from downscale.methods.contract import State, Variable
from downscale.methods.inputs import HISTORY_DAYS, Inputs, Samples

MODEL_REACH = 3.0
"""The model is far too high at this multiple of its highest training value at the station."""

COLLAPSE = 0.2
"""It is far too low where its mean over the stations falls to this share of the lowest in training."""

HEADROOM = 2.0
"""No forecast exceeds this multiple of the station's highest observation, in training or recent history."""

_OWN_RECORD = 20
"""With fewer observations than this, the station's highest says little: the network's counts instead."""


def fit_bounds(inputs: Inputs) -> State:
    observed = inputs.observed
    own = np.isfinite(observed).sum(axis=0) >= _OWN_RECORD
    highest = np.fmax.reduce(observed, axis=0)
    state = {
        "observed_mean": Variable(("station",), _mean(observed, axis=0), "mean observation in training"),
        "observed_max": Variable(
            ("station",),
            np.where(own, highest, float(np.fmax.reduce(highest))),
            "highest observation in training; the network's where the record is short",
        ),
    }
    if inputs.local is not None:
        local = inputs.local
        state["model_min"] = Variable(("station",), np.fmin.reduce(local), "lowest model value in training")
        state["model_max"] = Variable(("station",), np.fmax.reduce(local), "highest model value in training")
        lowest = np.fmin.reduce(_mean(local, axis=1))
        state["network_min"] = Variable((), np.asarray(lowest), "lowest mean of the model over the stations")
    return state


def station_means(state: State) -> Array:
    """(stations,) the mean observation; that of all stations where one has none."""
    means = state["observed_mean"].values
    return np.where(np.isnan(means), _mean(means, axis=0), means)


def highest_observed(state: State) -> Array:
    return _or_highest(state["observed_max"].values)


def usual_ceiling(state: State) -> Array:
    """(stations,) the most that a forecast may be, by the training period alone."""
    return HEADROOM * np.abs(highest_observed(state))


def restrain_model(state: State, inputs: Inputs) -> tuple[Inputs, Array]:
    """The inputs with the model's values at stations held within reach, and a mask of those far outside."""
    if inputs.local is None:
        return inputs, np.zeros((len(inputs.time), inputs.stations), bool)
    highest = _or_highest(state["model_max"].values)
    high = highest + (MODEL_REACH - 1) * np.abs(highest)
    low = np.fmin(state["model_min"].values, 0) - np.abs(highest)
    far = (inputs.local > high) | (inputs.local < low)
    restrained = replace(inputs, local=np.clip(inputs.local, low, high)) if far.any() else inputs
    fitted = np.isfinite(state["model_max"].values)
    floor = COLLAPSE * state["network_min"].values
    if floor > 0:
        far |= (_mean(inputs.local[:, fitted], axis=1) < floor)[:, None]
    return restrained, far


def ceiling(state: State, inputs: Inputs, samples: Samples, values: Array) -> Array:
    """(samples, stations) the most that each forecast may be, or (stations,) where `values` are all below.

    Recent observations raise it, so that a forecast can follow a real episode beyond all that training saw.
    """
    limit = usual_ceiling(state)
    above = np.flatnonzero((values > limit).any(axis=1))
    if not len(above):
        return limit
    limits = np.tile(limit, (len(samples), 1))
    history = HISTORY_DAYS * inputs.steps_per_day
    for issued, known in set(zip(samples.issued[above], samples.known[above], strict=True)):
        recent = inputs.observed[max(0, issued - history) : max(0, known)]
        rows = (samples.issued == issued) & (samples.known == known)
        limits[rows] = np.fmax(limit, HEADROOM * np.fmax.reduce(recent, axis=0, initial=0))
    return limits


def _or_highest(values: Array) -> Array:
    return np.where(np.isnan(values), np.fmax.reduce(values), values)


def _mean(values: Array, axis: int) -> Array:
    present = np.isfinite(values)
    count = present.sum(axis=axis)
    return np.sum(values, axis=axis, where=present, dtype=float) / np.where(count > 0, count, np.nan)
