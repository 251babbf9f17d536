"""Fit a method, and all that makes a `Forecaster` of it."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from downscale.data.arrays import Array
from downscale.data.bundle import bundle
from downscale.methods import bounds
from downscale.methods.contract import Fit, Prediction, Tuning
from downscale.methods.daily import fit_daily, prepare_daily
from downscale.methods.fallbacks import cell_only, fall_back, with_fallbacks
from downscale.methods.forecaster import Forecaster
from downscale.methods.inputs import Inputs, Samples
from downscale.methods.intervals import fit_intervals, interval_rows
from downscale.methods.intervals.variability import usual_variability
from downscale.methods.table import Choice, load
from downscale.parallel import Later

log = logging.getLogger(__name__)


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
            self._linear = load("linear").fit(cell_only(self.inputs), samples, {}, tuning)
        return self._linear

    def _stands_in(self, values: Array) -> bool:
        """Whether the fallback can fill any gap among out-of-fold `values`."""
        assert self.inputs.local is not None
        stations = np.flatnonzero(self._fallback().estimated & ~np.isfinite(values).all(axis=0))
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
        return self.surround(choice, self.fit(choice))

    def _falls_back(self, choice: Choice) -> bool:
        return self.inputs.local is not None and not choice.method.baseline

    def fit(self, choice: Choice) -> Fit:
        """The first half of `train`: the method alone."""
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

    def surround(self, choice: Choice, fit: Fit) -> Training:
        """The second half: fallbacks, bounds, intervals and daily statistics. It uses up the `fit`."""
        inputs, samples, method, workers = self.inputs, self.samples, choice.method, self.tuning.workers
        linear, limits = self._fallback() if self._falls_back(choice) else None, self._limits()
        held_out = fit.held_out
        unflagged = Prediction(held_out, np.zeros(held_out.shape, np.uint16))
        stand_in = self._fallback(validated=True).held_out if linear and self._stands_in(held_out) else None
        values, flags = fall_back(unflagged, stand_in, inputs, samples, limits)
        if not method.baseline:
            np.minimum(values, bounds.usual_ceiling(limits), out=values)
            fit = with_fallbacks(fit, linear, inputs, limits)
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
