"""90% intervals and exceedance probabilities for any method, from its out-of-fold errors."""

import numpy as np

from downscale.data.arrays import HOUR, Array, picked, row_slices
from downscale.data.flags import Flag
from downscale.methods.contract import Prediction, State
from downscale.methods.inputs import Inputs, Samples
from downscale.methods.intervals.learning import Learner
from downscale.methods.intervals.spread import LEAD_HOURS, Cases, Spread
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
def _learner(inputs: Inputs, samples: Samples) -> tuple[Array, Learner]:
    rows = interval_rows(inputs, samples)
    samples = samples.take(rows)
    time, cases = inputs.time[samples.row], _cases(inputs, samples, usual_variability(inputs).values)
    return rows, Learner(
        inputs.observed[time], raw_values(inputs, samples), cases, time / inputs.steps_per_day
    )


def fit_intervals(inputs: Inputs, samples: Samples, held_out: Array) -> State:
    """Learn the distribution of the errors of the (samples, stations) out-of-fold forecasts."""
    rows, learner = _learner(inputs, samples)
    return learner.learn(picked(held_out, rows)) | {"usual": usual_variability(inputs)}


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


def flagged_scale(spread: Spread, cases: Cases, prediction: Prediction, stand_ins: Array) -> Array:
    """The error scale, wider where flags say that a forecast is not the one whose errors were learnt."""
    scale, flags = spread.scale(prediction.values, cases), prediction.flags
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
    cases = _cases(inputs, samples, state["usual"].values)
    return spread, flagged_scale(spread, cases, prediction, state["stand_ins"].values)


@shared
def _cases(inputs: Inputs, samples: Samples, usual: Array) -> Cases:
    lead_hours = (inputs.time[samples.row] - samples.issued)[:, None] * (inputs.step / HOUR)
    return Cases(*recent_variability(inputs, samples, usual), lead_hours)
