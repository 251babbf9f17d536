"""90% intervals and exceedance probabilities for any method, from its out-of-fold errors."""

import numpy as np

from downscale.data.arrays import HOUR, Array, row_slices
from downscale.data.flags import Flag
from downscale.methods.contract import Prediction, State, Variable
from downscale.methods.inputs import Inputs, Samples
from downscale.methods.intervals.spread import LEAD_HOURS, Cases, Spread, fit_spread
from downscale.methods.intervals.variability import recent_variability, usual_variability
from downscale.methods.past import raw_values
from downscale.methods.sharing import shared
from downscale.methods.thinning import spread_out

_LEAST_WIDENING = {  # ascending: of several flags the last counts
    Flag.STALE_OBS: 1.05,
    Flag.POOLED: 1.1,
    Flag.MISSING_CELLS: 1.1,
    Flag.NO_RECENT: 1.1,
    Flag.MISSING_COVARIATES: 1.2,
    Flag.FALLBACK_LINEAR: 1.2,
    Flag.FALLBACK_RAW: 1.3,
    Flag.FALLBACK_MEAN: 1.3,
    Flag.OUT_OF_RANGE: 1.5,
}
_NOT_FRESH = Flag.STALE_OBS | Flag.NO_RECENT | Flag.FALLBACK_LINEAR | Flag.FALLBACK_RAW | Flag.FALLBACK_MEAN
_FEWEST_VALUES, _FEWEST_SAMPLES, _MOST_SAMPLES = 8_000, 100, 500


def interval_rows(inputs: Inputs, samples: Samples) -> Array:
    """The samples that intervals are learnt from. Given only these, `fit_intervals` learns the same."""
    most = min(max(len(inputs.time) // 5, _FEWEST_SAMPLES), _MOST_SAMPLES)
    return spread_out(len(samples), max(most, _FEWEST_VALUES // inputs.stations))


@shared
def _learnt_from(inputs: Inputs, samples: Samples) -> tuple[Array, Samples]:
    rows = interval_rows(inputs, samples)
    return rows, samples.take(rows)


def fit_intervals(inputs: Inputs, samples: Samples, held_out: Array) -> State:
    """Learn the distribution of the errors of the (samples, stations) out-of-fold forecasts."""
    rows, samples = _learnt_from(inputs, samples)
    time = inputs.time[samples.row]
    value, observed, usual = (
        held_out[rows].astype(float, copy=False),
        inputs.observed[time],
        usual_variability(inputs),
    )
    cases = Cases(value, *recent_variability(inputs, samples, usual.values), _lead_hours(inputs, samples))
    spread = fit_spread(observed - value, cases, time / inputs.steps_per_day)
    raw = raw_values(inputs, samples)
    return spread.to_state() | {"usual": usual, "stand_ins": stand_in_errors(observed, value, raw)}


def predict_intervals(
    state: State, inputs: Inputs, samples: Samples, prediction: Prediction
) -> tuple[Array, Array]:
    """The (samples, stations) lower and upper ends, which hold the forecast and are never negative."""
    spread, scale = _error_scale(state, inputs, samples, prediction)
    return spread.interval(prediction.values, scale)


def exceedance_probability(
    interval_state: State, inputs: Inputs, samples: Samples, prediction: Prediction, threshold: float
) -> Array:
    """(samples, stations) the chance that the observation exceeds `threshold`."""
    spread, scale = _error_scale(interval_state, inputs, samples, prediction)
    return spread.probability(prediction.values, scale, threshold)


def stand_in_errors(observed: Array, value: Array, raw: Array) -> Variable:
    """How many times the forecast's error that of the raw model is, and that of the station's mean."""
    present = np.isfinite(observed)
    mean = np.where(present, observed, 0).sum(axis=0) / np.maximum(present.sum(axis=0), 1)
    own = np.abs(observed - value)
    ratios = []
    for stand_in in raw, mean:
        other = np.abs(observed - stand_in)
        total = np.fmax(own + 0 * other, 0).sum()  # each counts only where the other is there too
        ratios.append(np.fmax(other + 0 * own, 0).sum() / total if total > 0 else 1.0)
    return Variable(
        ("stand_in",), np.array(ratios), "error of the raw model and of the mean over the method's"
    )


def flagged_scale(spread: Spread, cases: Cases, flags: Array, stand_ins: Array) -> Array:
    """The error scale, wider where `flags` say that a forecast is not the one whose errors were learnt."""
    scale = spread.scale(cases)
    if not flags.any():
        return scale
    bits = np.arange(np.bitwise_or.reduce(flags, axis=None) + 1)
    least, floor = np.ones((2, len(bits)))
    for flag, factor in _LEAST_WIDENING.items():
        least[bits & flag.value > 0] = factor
    floor[bits & (Flag.FALLBACK_RAW | Flag.MISSING_COVARIATES).value > 0] = stand_ins[0]
    no_model = (
        bits & (Flag.MISSING_CELLS | Flag.FALLBACK_LINEAR | Flag.FALLBACK_RAW).value == Flag.MISSING_CELLS
    )
    floor[no_model | (bits & Flag.FALLBACK_MEAN.value > 0)] = stand_ins[1]
    # Without fresh observations a forecast is no better than one made long before.
    to_longest = spread.lead_factor[-1] / np.interp(cases.lead_hours, LEAD_HOURS, spread.lead_factor)
    for rows in row_slices(*flags.shape):
        some = flags[rows]
        if some.any():
            widening = least[some] * np.where(some & np.uint16(_NOT_FRESH), to_longest[rows], 1)
            scale[rows] *= np.maximum(widening, floor[some])
    return scale


def _error_scale(
    state: State, inputs: Inputs, samples: Samples, prediction: Prediction
) -> tuple[Spread, Array]:
    spread = Spread.from_state(state)
    variability, issue = recent_variability(inputs, samples, state["usual"].values)
    cases = Cases(prediction.values, variability, issue, _lead_hours(inputs, samples))
    return spread, flagged_scale(spread, cases, prediction.flags, state["stand_ins"].values)


def _lead_hours(inputs: Inputs, samples: Samples) -> Array:
    return (inputs.time[samples.row] - samples.issued)[:, None] * (inputs.step / HOUR)
