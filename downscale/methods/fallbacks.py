"""What stands in where a method gives no value: simple regression, the raw model or the station's mean."""

from dataclasses import replace

import numpy as np

from downscale.data.arrays import Array
from downscale.data.flags import Flag
from downscale.methods import bounds
from downscale.methods.contract import Fit, Prediction, State
from downscale.methods.inputs import Inputs, Samples


def cell_only(inputs: Inputs) -> Inputs:
    if not (inputs.covariate_names or inputs.lags):
        return inputs  # the very same, so that work on them is shared
    return replace(inputs, covariates=None, covariate_names=(), lags=())


def bits(mask: Array, flag: Flag) -> Array:
    return mask * np.uint16(flag)


def fall_back(
    prediction: Prediction, linear: Array | None, inputs: Inputs, samples: Samples, limits: State
) -> Prediction:
    """Fill gaps by simple regression, else by the raw model, else by the station's mean; floor at zero.

    It works in the prediction's own arrays.
    """
    values, flags = prediction.values, prediction.flags.astype(np.uint16, copy=False)
    sample, station = np.divmod(np.flatnonzero(~np.isfinite(values)), inputs.stations)
    np.maximum(values, 0, out=values)
    if not len(sample):
        return Prediction(values, flags)
    values[sample, station] = np.nan
    absent = np.full(len(sample), np.nan)
    raw = absent if inputs.local is None else inputs.local[samples.row[sample], station]
    stand_ins = {
        Flag.FALLBACK_LINEAR: absent if linear is None else linear[sample, station],
        Flag.FALLBACK_RAW: raw,
        Flag.FALLBACK_MEAN: bounds.station_means(limits)[station],
    }
    for flag, stand_in in stand_ins.items():
        use = np.isnan(values[sample, station]) & np.isfinite(stand_in)
        values[sample[use], station[use]] = np.maximum(stand_in[use], 0)
        flags[sample[use], station[use]] |= np.uint16(flag)
    if inputs.local is not None:
        flags[sample, station] |= bits(np.isnan(raw), Flag.MISSING_CELLS)
    return Prediction(values, flags)


def with_fallbacks(fit: Fit, linear: Fit | None, inputs: Inputs, limits: State) -> Fit:
    """The fit, with the coefficients and the flag of its stand-in at each station where it has none."""
    failed = ~fit.estimated
    if not failed.any():
        return fit
    terms = list(dict.fromkeys([*fit.terms, "intercept", "cell"]))
    estimates = np.full((inputs.stations, len(terms)), np.nan)
    estimates[:, : len(fit.terms)] = fit.estimates
    flags, settings = fit.flags.astype(np.uint16), list(fit.settings)
    for station in np.flatnonzero(failed):
        if linear is not None and np.isfinite(linear.estimates[station]).any():
            flag, stand_in = (
                Flag.FALLBACK_LINEAR,
                dict(zip(linear.terms, linear.estimates[station], strict=True)),
            )
        elif inputs.local is not None and np.isfinite(inputs.local[:, station]).any():
            flag, stand_in = Flag.FALLBACK_RAW, {"intercept": 0.0, "cell": 1.0}
        else:
            flag, stand_in = Flag.FALLBACK_MEAN, {"intercept": bounds.station_means(limits)[station]}
        estimates[station] = [stand_in.get(term, np.nan) for term in terms]
        flags[station] |= np.uint16(flag)
        settings[station] = ""
    return replace(fit, terms=terms, estimates=estimates, flags=flags, settings=settings)
