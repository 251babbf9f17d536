"""A method made safe to leave alone: fallbacks, bounds, a floor at zero, intervals and daily statistics."""

from dataclasses import replace

import numpy as np

from downscale.data.arrays import Array
from downscale.data.bundle import bundle
from downscale.data.flags import Flag
from downscale.methods import bounds
from downscale.methods.contract import Prediction, State, Variable
from downscale.methods.fallbacks import bits, cell_only, fall_back
from downscale.methods.inputs import HISTORY_DAYS, Inputs, Samples
from downscale.methods.table import load
from downscale.parallel import SERIAL, Workers

_NOTICEABLE = 0.05
"""A change of this share of the station's highest observation matters."""


@bundle
class Forecaster:
    """A fitted method with all that surrounds it."""

    name: str
    parts: dict[str, State]
    """`method`, `bounds` and `interval`; `fallback` and `daily` where they were fitted."""

    def predict(
        self, inputs: Inputs, samples: Samples, workers: Workers = SERIAL
    ) -> tuple[Prediction, Inputs]:
        """A value for every sample and station, flagged where it is not the method's own.

        Also gives the inputs as far as they could be trusted, for intervals and daily statistics to use.
        """
        method, limits = load(self.name), self.parts["bounds"]
        restrained = bounds.restrain(limits, inputs, hold=not method.baseline)
        inputs = restrained.inputs
        values, flags = method.predict(self.parts["method"], inputs, samples, workers)
        flags = flags | bits(restrained.far[samples.row], Flag.OUT_OF_RANGE)
        if method.baseline:
            return fall_back(Prediction(values, flags), None, inputs, samples, limits), inputs

        values, far = self._without_plumes(values, inputs, samples)
        ceiling = bounds.ceiling(limits, inputs, samples, values)
        wild = (values > 2 * ceiling) | (values < -ceiling / 2)
        values = np.where(wild, np.nan, values)
        far = far | wild | bounds.echoes(restrained, samples)
        flags |= bits(far, Flag.OUT_OF_RANGE) | _lacking(inputs, samples)

        linear = None
        if "fallback" in self.parts and not np.isfinite(values).all():
            linear = load("linear").predict(self.parts["fallback"], cell_only(inputs), samples).values
        values, flags = fall_back(Prediction(values, flags), linear, inputs, samples, limits)
        ceiling = bounds.ceiling(limits, inputs, samples, values)
        flags |= bits(values > ceiling, Flag.OUT_OF_RANGE)
        return Prediction(np.fmin(values, ceiling), flags), inputs

    def _without_plumes(self, values: Array, inputs: Inputs, samples: Samples) -> tuple[Array, Array | bool]:
        """Replace the values that a cell far above the training range has moved, and give a mask of them."""
        limits = self.parts["bounds"]
        found = bounds.without_plumes(limits, inputs, samples)
        if found is None:
            return values, False
        capped, affected = found
        calm = load(self.name).predict(self.parts["method"], capped, samples).values
        moved = affected[:, None] & (np.abs(values - calm) > _NOTICEABLE * bounds.highest_observed(limits))
        return np.where(moved, calm, values), moved

    def with_new_stations(self, count: int) -> Forecaster:
        """The same forecaster for `count` more stations, of which it knows nothing."""
        if not count:
            return self
        parts = {
            part: {name: _padded(variable, count) for name, variable in state.items()}
            for part, state in self.parts.items()
        }
        return replace(self, parts=parts)


def _lacking(inputs: Inputs, samples: Samples) -> Array:
    """Flags for the predictors that had to be filled in: covariates, and lags with no observation at all."""
    flags = np.zeros((len(samples), inputs.stations), np.uint16)
    if inputs.covariates is not None:
        flags |= bits(np.isnan(inputs.covariates.sum(axis=2))[samples.row], Flag.MISSING_COVARIATES)
    if inputs.lags:
        seen = np.cumsum(np.vstack([np.zeros(inputs.stations, bool), np.isfinite(inputs.observed)]), axis=0)
        first = samples.issued - HISTORY_DAYS * inputs.steps_per_day
        flags |= bits(seen[samples.known.clip(0)] <= seen[first.clip(0)], Flag.NO_RECENT)
    return flags


def _padded(variable: Variable, count: int) -> Variable:
    if variable.dims[:1] != ("station",):
        return variable
    values = variable.values
    blank = {"f": np.nan, "i": -1}.get(values.dtype.kind, 0)
    extra = np.full((count, *values.shape[1:]), blank, values.dtype)
    return variable._replace(values=np.concatenate([values, extra]))
