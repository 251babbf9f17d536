"""Forecast with a fitted model."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from downscale.data.arrays import DAY, Array
from downscale.methods.auto.flags import sample_flags, station_flags
from downscale.methods.auto.forecast import forecast, recall
from downscale.methods.auto.model import Model
from downscale.methods.auto.terms import LeadTerms
from downscale.methods.contract import Prediction, State
from downscale.methods.inputs import HISTORY_DAYS, Inputs, Samples
from downscale.parallel import SERIAL, Workers

_SPAN_VALUES = 1_000_000


def predict(state: State, inputs: Inputs, samples: Samples, workers: Workers = SERIAL) -> Prediction:
    model = Model.load(state, inputs)
    values = np.full((len(samples), inputs.stations), np.nan)
    flags = np.zeros(values.shape, np.uint16)
    if np.nansum(model.habits.days) > 0:
        for span in _spans(inputs, samples):
            values[span], flags[span] = _predict_span(model, *_cropped(inputs, samples.take(span)), workers)
    return Prediction(values, flags)


def _spans(inputs: Inputs, samples: Samples) -> Iterator[Array]:
    """Samples with the same delay, and issues close enough for their histories to fit in memory together."""
    if len(samples):
        length = max(HISTORY_DAYS * inputs.steps_per_day, _SPAN_VALUES // inputs.stations)
        delay, period = samples.issued - samples.known, (samples.issued - samples.issued.min()) // length
        key = delay * (period.max() + 1) + period
        yield from (np.flatnonzero(key == value) for value in np.unique(key))


def _cropped(inputs: Inputs, samples: Samples) -> tuple[Inputs, Samples]:
    """Only the steps that the samples can use. The origin moves by whole days."""
    day, time = inputs.steps_per_day, inputs.time[samples.row]
    days = max(min(samples.issued.min(), time.min()) // day - HISTORY_DAYS, 0)
    start, stop = days * day, max(time.max() + day, samples.known.max())
    rows = np.flatnonzero((inputs.time >= start) & (inputs.time < stop))
    kept = inputs.take(rows)
    kept = replace(
        kept,
        origin=inputs.origin + days * DAY,
        observed=inputs.observed[start:stop],
        time=kept.time - start,
        run_issued=None if kept.run_issued is None else kept.run_issued - start,
    )
    return kept, Samples(np.searchsorted(rows, samples.row), samples.issued - start, samples.known - start)


def _predict_span(model: Model, inputs: Inputs, samples: Samples, workers: Workers) -> Prediction:
    frame = model.frame
    site_terms = frame.site_terms(inputs, model.site.yearly, np.float64, workers)
    values = site_terms.apply(model.site.coefficients[None], None, workers)
    terms = LeadTerms(inputs, site_terms.cycles, values, site_terms.covariates, model.habits.usual())
    del site_terms
    scores = frame.observed.forward(inputs.observed)
    delay = samples.issued[0] - samples.known[0]
    history = recall(inputs, values, scores, model.habits, frame.around, samples.known, delay, workers)
    only_fit = np.zeros(len(samples), int)
    forecasts = forecast(
        terms, history, model.leads.corrections(), frame.observed, samples, only_fit, workers
    )
    flags = sample_flags(inputs, samples, values, history, model.habits) | station_flags(model.habits)
    return Prediction(forecasts, flags)
