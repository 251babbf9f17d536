"""How much a station varies: usually, and in the weeks before an issue.

There are two measures: the observations' change since the day before, and their distance from the model.
They are taken from whole UTC days, every fourth hour, so that they cost little and depend on no origin.
"""

import numpy as np

from downscale.data.arrays import Array
from downscale.methods.contract import Variable
from downscale.methods.inputs import Inputs, Samples
from downscale.methods.past import model_history, recent_sums
from downscale.methods.sharing import shared

_HALF_LIFE_DAYS = 3
_USUAL_WORTH_DAYS = 0.3
_HOURS_APART = 4


@shared
def usual_variability(inputs: Inputs) -> Variable:
    """(stations, 2) the means of both measures over all days, drawn to the network's. Always positive."""
    total, weight = _daily_sums(inputs).sum(axis=2)
    network = total.sum(axis=1) / np.maximum(weight.sum(axis=1), 1e-9)
    if not network.all():
        level = np.fmax.reduce(np.abs(inputs.observed), axis=None, initial=0) / 4
        network[network == 0] = network.max() or level or 1.0
    means = (total + _USUAL_WORTH_DAYS * network[:, None]) / (weight + _USUAL_WORTH_DAYS)
    return Variable(
        ("station", "variability"),
        means.T,
        "mean absolute change of the observations in a day, and their mean distance from the model",
    )


@shared
def recent_variability(inputs: Inputs, samples: Samples, usual: Array) -> tuple[Array, Array]:
    """Both measures in the weeks before each issue, (2, issues, stations), and each sample's issue.

    Where recent observations are few, they tend to the `usual` ones.
    """
    if np.isnan(usual).any():
        usual = np.where(np.isnan(usual), np.nanmean(usual, axis=0), usual)
    day = inputs.steps_per_day
    first = np.flatnonzero(np.diff([samples.issued, samples.known], prepend=np.nan).any(axis=0))
    total, weight = recent_sums(_daily_sums(inputs), samples.take(first), day, (-day, day), _HALF_LIFE_DAYS)
    recent = (total + _USUAL_WORTH_DAYS * usual.T[:, None]) / (weight + _USUAL_WORTH_DAYS)
    return recent, np.searchsorted(first, np.arange(len(samples)), side="right") - 1


@shared
def _daily_sums(inputs: Inputs) -> Array:
    """(total and weight, measures, days, stations)."""
    day = inputs.steps_per_day
    stride = _HOURS_APART if day % _HOURS_APART == 0 else 1
    per_day, days = day // stride, len(inputs.observed) // day
    steps = slice(0, days * day, stride)
    observed = inputs.observed[steps]
    sizes = np.full((2, *observed.shape), np.nan, np.float32)
    np.subtract(observed[per_day:], observed[: len(observed) - per_day], out=sizes[0, per_day:])
    np.subtract(observed, model_history(inputs, steps), out=sizes[1])
    sizes = np.abs(sizes, out=sizes).reshape(2, days, per_day, inputs.stations)
    count = np.isfinite(sizes).sum(axis=2, dtype=np.uint16)
    return np.array([np.fmax(sizes, 0, out=sizes).sum(axis=2), count], float) / per_day
