"""A method made safe to leave alone: fallbacks, bounds, a floor at zero, intervals and daily statistics."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from downscale.data.arrays import Array
from downscale.data.bundle import bundle
from downscale.data.flags import Flag
from downscale.methods import bounds
from downscale.methods.contract import Fit, Prediction, State, Tuning, Variable
from downscale.methods.daily import fit_daily, prepare_daily
from downscale.methods.inputs import HISTORY_DAYS, Inputs, Samples
from downscale.methods.intervals import fit_intervals, interval_rows
from downscale.methods.intervals.variability import usual_variability
from downscale.methods.table import Choice, load
from downscale.parallel import SERIAL, Later, Workers

log = logging.getLogger(__name__)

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
        flags = flags | _bits(restrained.far[samples.row], Flag.OUT_OF_RANGE)
        if method.baseline:
            return _fall_back(Prediction(values, flags), None, inputs, samples, limits), inputs

        values, far = self._without_plumes(values, inputs, samples)
        ceiling = bounds.ceiling(limits, inputs, samples, values)
        wild = (values > 2 * ceiling) | (values < -ceiling / 2)
        values = np.where(wild, np.nan, values)
        far = far | wild | bounds.echoes(restrained, samples)
        flags |= _bits(far, Flag.OUT_OF_RANGE) | _lacking(inputs, samples)

        linear = None
        if "fallback" in self.parts and not np.isfinite(values).all():
            linear = load("linear").predict(self.parts["fallback"], _cell_only(inputs), samples).values
        values, flags = _fall_back(Prediction(values, flags), linear, inputs, samples, limits)
        ceiling = bounds.ceiling(limits, inputs, samples, values)
        flags |= _bits(values > ceiling, Flag.OUT_OF_RANGE)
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

    def with_new_stations(self, count: int) -> "Forecaster":
        """The same forecaster for `count` more stations, of which it knows nothing."""
        if not count:
            return self
        parts = {
            part: {name: _padded(variable, count) for name, variable in state.items()}
            for part, state in self.parts.items()
        }
        return replace(self, parts=parts)


@bundle
class Training:
    """A forecaster with the evidence from its training period."""

    forecaster: Forecaster
    fit: Fit
    """What stands at each station: the method's fit, or the fallback's where it failed."""
    samples: Samples
    routine: Array
    """The validation samples, and a mask of those that give the cross-validated error."""
    held_out: Prediction
    """Out-of-fold forecasts for `samples`."""


class Trainer:
    """Fits methods on one training period. What they have in common is worked out once.

    `rules` are the daily statistics to correct. `fixed_offset` says that the stations' day offsets hold for
    every rule, the EU's too. Without `evidence`, only the validation samples that the forecasters learn from
    are forecast: they come out the same, but a `Training` is too thin to score.
    """

    def __init__(
        self,
        inputs: Inputs,
        tuning: Tuning,
        rules: Sequence[str],
        fixed_offset: bool,
        *,
        evidence: bool = True,
    ) -> None:
        self.tuning, self.rules, self.fixed_offset = tuning, rules, fixed_offset
        self._linear: Fit | None = None
        self.samples, self.routine = inputs.validation_samples()
        if not (evidence or rules):
            rows = interval_rows(inputs, self.samples)
            self.samples, self.routine = self.samples.take(rows), self.routine[rows]
        self.inputs, usual_peak = bounds.without_broken(inputs)
        self._limits = Later(partial(bounds.fit_bounds, self.inputs, usual_peak))
        if self.inputs.local is not inputs.local:
            log.warning(
                "Some model output is over %d times above or below its usual size, and is left out of the "
                "training. Did its units change?",
                bounds.BROKEN,
            )

    def _fallback(self, *, validated: bool = False) -> Fit:
        """Simple regression on each station's cell. Its out-of-fold forecasts are seldom needed."""
        samples = self.samples if validated else self.samples.take(slice(0))
        if self._linear is None or len(self._linear.held_out) < len(samples):
            tuning = Tuning(workers=self.tuning.workers.local)
            self._linear = load("linear").fit(_cell_only(self.inputs), samples, {}, tuning)
        return self._linear

    def _stands_in(self, values: Array) -> bool:
        """Whether the fallback can fill any gap among out-of-fold `values`."""
        assert self.inputs.local is not None
        fitted = np.isfinite(self._fallback().estimates).any(axis=1)
        stations = np.flatnonzero(fitted & ~np.isfinite(values).all(axis=0))
        local = self.inputs.local[np.ix_(self.samples.row, stations)]
        return bool((np.isfinite(local) & ~np.isfinite(values[:, stations])).any())

    def _prepare(self, fallback: bool, correct: bool) -> None:
        """Work out what doesn't depend on the method."""
        if fallback:
            self._fallback()
        self._limits()
        usual_variability(self.inputs)
        prepare_daily(self.inputs, self.rules, correct, self.fixed_offset)

    def train(self, choice: Choice) -> Training:
        return self._surrounded(choice, self._fitted(choice))

    def forecasters(self, choices: Sequence[Choice]) -> list[Forecaster]:
        """Train several methods. Each step runs quicker right after itself, so all take it in turn."""
        fits = [self._fitted(choice) for choice in choices]
        return [self._surrounded(choice, fits.pop(0)).forecaster for choice in choices]

    def _falls_back(self, choice: Choice) -> bool:
        return self.inputs.local is not None and not choice.method.baseline

    def _fitted(self, choice: Choice) -> Fit:
        inputs, method, falls_back = self.inputs, choice.method, self._falls_back(choice)
        simple = choice.name == "linear" and not (choice.settings or inputs.covariate_names or inputs.lags)
        simple &= falls_back and not self.tuning.leave_one_out
        prepare = partial(self._prepare, falls_back and not simple, not method.baseline)
        prepared = self.tuning.workers.meanwhile(prepare)
        if simple:
            fit = self._fallback(validated=True)
            fit = replace(fit, held_out=fit.held_out.copy())  # the fallback's serve other methods too
        else:
            fit = method.fit(inputs, self.samples, choice.settings, self.tuning)
        prepared()
        return fit

    def _surrounded(self, choice: Choice, fit: Fit) -> Training:
        inputs, samples, method, workers = self.inputs, self.samples, choice.method, self.tuning.workers
        linear, limits = self._fallback() if self._falls_back(choice) else None, self._limits()
        held_out = fit.held_out
        unflagged = Prediction(held_out, np.zeros(held_out.shape, np.uint16))
        stand_in = self._fallback(validated=True).held_out if linear and self._stands_in(held_out) else None
        values, flags = _fall_back(unflagged, stand_in, inputs, samples, limits)
        if not method.baseline:
            np.minimum(values, bounds.usual_ceiling(limits), out=values)
            fit = _with_fallbacks(fit, linear, inputs, limits)
        intervals, others = workers.meanwhile(partial(fit_intervals, inputs, samples, values)), {}
        if linear:
            others["fallback"] = linear.state
        if self.rules:
            others["daily"] = fit_daily(
                inputs,
                samples,
                values,
                rules=self.rules,
                correct=not method.baseline,
                fixed_offset=self.fixed_offset,
                workers=workers,
            )
        parts = {"method": fit.state, "bounds": limits, "interval": intervals(), **others}
        return Training(Forecaster(choice.name, parts), fit, samples, self.routine, Prediction(values, flags))


def _cell_only(inputs: Inputs) -> Inputs:
    if not (inputs.covariate_names or inputs.lags):
        return inputs  # the very same, so that work on them is shared
    return replace(inputs, covariates=None, covariate_names=(), lags=())


def _lacking(inputs: Inputs, samples: Samples) -> Array:
    """Flags for the predictors that had to be filled in: covariates, and lags with no observation at all."""
    flags = np.zeros((len(samples), inputs.stations), np.uint16)
    if inputs.covariates is not None:
        flags |= _bits(np.isnan(inputs.covariates.sum(axis=2))[samples.row], Flag.MISSING_COVARIATES)
    if inputs.lags:
        seen = np.cumsum(np.vstack([np.zeros(inputs.stations, bool), np.isfinite(inputs.observed)]), axis=0)
        first = samples.issued - HISTORY_DAYS * inputs.steps_per_day
        flags |= _bits(seen[samples.known.clip(0)] <= seen[first.clip(0)], Flag.NO_RECENT)
    return flags


def _bits(mask: Array, flag: Flag) -> Array:
    return mask * np.uint16(flag)


def _fall_back(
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
        flags[sample, station] |= _bits(np.isnan(raw), Flag.MISSING_CELLS)
    return Prediction(values, flags)


def _with_fallbacks(fit: Fit, linear: Fit | None, inputs: Inputs, limits: State) -> Fit:
    """The fit, with the coefficients and the flag of its stand-in at each station where it has none."""
    failed = ~np.isfinite(fit.estimates).any(axis=1)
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


def _padded(variable: Variable, count: int) -> Variable:
    if variable.dims[:1] != ("station",):
        return variable
    values = variable.values
    blank = {"f": np.nan, "i": -1}.get(values.dtype.kind, 0)
    extra = np.full((count, *values.shape[1:]), blank, values.dtype)
    return variable._replace(values=np.concatenate([values, extra]))
