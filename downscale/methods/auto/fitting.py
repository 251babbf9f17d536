"""Fit both regressions, and forecast the validation samples out of fold."""

import numpy as np

from downscale.data.arrays import Array
from downscale.methods.auto.coefficients import readable
from downscale.methods.auto.flags import station_flags
from downscale.methods.auto.forecast import Habits, forecast, recall
from downscale.methods.auto.framing import fit_frame
from downscale.methods.auto.leads import Correction, LeadModel, fit_correction, lead_ranges, training_samples
from downscale.methods.auto.model import Model
from downscale.methods.auto.ridge import FINAL, Blocks, observed_steps
from downscale.methods.auto.site import SiteModel, fit_site
from downscale.methods.auto.terms import LeadTerms
from downscale.methods.contract import Fit, Settings, Tuning
from downscale.methods.inputs import Inputs, Samples

_YEARLY_DAYS = 450
"""A yearly cycle needs this many days of observations: fewer can't tell it from a drift."""


def fit(inputs: Inputs, samples: Samples, settings: Settings, tuning: Tuning) -> Fit:
    workers, day, blocks = tuning.workers, inputs.steps_per_day, Blocks.of(inputs)
    frame = fit_frame(inputs, blocks, settings)
    scores: Array = frame.observed.forward(inputs.observed.astype(np.float32))
    yearly = blocks.days >= _YEARLY_DAYS

    site_terms = frame.site_terms(inputs, yearly, np.float32, workers)
    coefficients, pooled, penalty = fit_site(site_terms, scores, blocks, workers)
    values = site_terms.apply(coefficients, blocks.holding(inputs.time), workers)
    site_names = site_terms.names
    habits = Habits.fit(inputs, values, scores)
    terms = LeadTerms(inputs, site_terms.cycles, values, site_terms.covariates, habits.usual())
    del site_terms  # its cells are the largest array of the fit

    ranges, observed = lead_ranges(day), observed_steps(scores)
    training = {leads: training_samples(inputs, observed, leads or range(day)) for leads in (*ranges, None)}
    known = np.concatenate([samples.known, *(training[leads].known for leads in ranges)])
    history = recall(inputs, values, scores, habits, frame.around, known, 0, workers)

    def fit_leads(leads: range | None) -> tuple[list[str], Correction]:
        past = history if leads else None
        return fit_correction(terms, scores, past, training[leads], leads or range(day), blocks)

    names, corrections = zip(*workers.local.map(fit_leads, list(training), "Fitting"), strict=True)
    fits = blocks.holding(inputs.time[samples.row])
    held_out = forecast(terms, history, list(corrections), frame.observed, samples, fits, workers)
    held_out[values.missing[samples.row]] = np.nan

    model = Model(
        frame, SiteModel(coefficients[FINAL], pooled, yearly), LeadModel.of(list(corrections)), habits
    )
    term_names, estimates = readable(model, site_names, names[0], names[-1], day)
    if not habits.days.any():
        held_out[:] = estimates[:] = np.nan
    return Fit(
        state=model.state(),
        held_out=held_out,
        settings=[_described(model, penalty)] * inputs.stations,
        terms=term_names,
        estimates=estimates,
        flags=station_flags(habits),
    )


def _described(model: Model, penalty: float) -> str:
    frame = model.frame
    words = [f"power={frame.observed.power:g}"]
    if frame.grid is not None:
        count = 0 if frame.components is None else frame.components.loadings.shape[1]
        words += [f"model_power={frame.grid.power:g}", f"components={count}"]
    return ",".join([*words, f"pooling_days={float(f'{penalty:.2g}'):g}"])
