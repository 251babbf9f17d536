"""Settle the frame: a small pilot regression chooses the powers, and the scales follow."""

from dataclasses import replace

import numpy as np

from downscale.data.arrays import Array, mean_of
from downscale.data.field import ArrayField
from downscale.methods.auto.model import Frame, model_level
from downscale.methods.auto.predictors import Components, CovariateScale, spaced
from downscale.methods.auto.ridge import Blocks
from downscale.methods.auto.scales import SPIKE_LIMIT, CellScale, StationScale
from downscale.methods.auto.site import fit_site
from downscale.methods.auto.stored import or_else
from downscale.methods.auto.surroundings import Surroundings
from downscale.methods.contract import Settings
from downscale.methods.inputs import Inputs, Sites
from downscale.parallel import SERIAL

POWERS = ((0.5, 0.25), (1.0, 1.0), (0.5, 0.5), (0.25, 0.0))
"""For the observations and for the model. The first stands unless another is clearly better."""

COMPONENTS = 16

_CLEAR_GAIN, _CHANCE_DAYS = 0.01, 1.5
"""A gain is clear above this share plus what chance gives: so many days over the record's length."""

_SAMPLE_VALUES, _SAMPLE_RECORDS = 4_000_000, (200, 1000)
_PILOT_VALUES, _PILOT_STATIONS = 12_000, 40
_PILOT_PENALTY = np.array([(30, 60)])


def fit_frame(inputs: Inputs, blocks: Blocks, settings: Settings) -> Frame:
    around = Surroundings.find(inputs)
    sample = _sample(inputs)
    options = [(settings.get("power", own), settings.get("model_power", model)) for own, model in POWERS]
    options = list(dict.fromkeys((own, own if sample.field is None else model) for own, model in options))
    powers = options[0]
    if len(options) > 1:
        pilot, nearby = _pilot_inputs(sample, around)
        errors = np.array([_pilot_error(pilot, nearby, blocks, option) for option in options])
        errors[0] *= 1 - _CLEAR_GAIN - _CHANCE_DAYS / blocks.days
        powers = options[errors.argmin()]
    count = 0 if inputs.radius_km is not None else settings.get("components", COMPONENTS)
    return _frame(sample, around, powers, count)


def _sample(inputs: Inputs) -> Inputs:
    """Some records from all through the period, with the whole grid in memory."""
    cells = 1 if inputs.field is None else inputs.field.shape[1]
    sample = inputs.take(spaced(len(inputs.time), int(np.clip(_SAMPLE_VALUES // cells, *_SAMPLE_RECORDS))))
    if sample.field is None:
        return sample
    return replace(sample, field=ArrayField(sample.field.read(np.arange(len(sample.time)))))


def _grid_values(sample: Inputs) -> Array | None:
    return None if sample.field is None else sample.field.read(np.arange(len(sample.time)))


def _frame(sample: Inputs, around: Surroundings, powers: tuple[float, float], count: int) -> Frame:
    values, grid, components = _grid_values(sample), None, None
    if values is not None:
        grid = CellScale.fit(values, powers[1])
        components = Components.fit(values, grid, count)
    observed = StationScale.fit(sample.observed, sample.steps_per_day, model_level(grid, sample), powers[0])
    covariates = None if sample.covariates is None else CovariateScale.fit(sample.covariates)
    return Frame(observed, around, grid, components, covariates)


def _pilot_inputs(sample: Inputs, around: Surroundings) -> tuple[Inputs, Surroundings]:
    """A few stations with fair records, and only their cells."""
    count = np.isfinite(sample.response).sum(axis=0)
    fair = np.flatnonzero(count >= count.max() / 4)
    chosen = fair[spaced(len(fair), min(_PILOT_STATIONS, _PILOT_VALUES // len(sample.time)))]
    used, place = np.unique(around.cells[chosen], return_inverse=True)
    cells, values = place.reshape(len(chosen), -1), _grid_values(sample)
    sites = sample.sites
    pilot = replace(
        sample,
        observed=sample.observed[:, chosen],
        sites=Sites(sites.latitude[chosen], sites.longitude[chosen], cells[:, 0], sites.day_offset[chosen]),
        field=None if values is None else ArrayField(values[:, used]),
        covariates=None if sample.covariates is None else sample.covariates[:, chosen],
    )
    return pilot, replace(around, cells=cells)


def _pilot_error(pilot: Inputs, around: Surroundings, blocks: Blocks, powers: tuple[float, float]) -> float:
    """The held-out RMSE of the site regression in the observations' units, averaged over stations."""
    frame = _frame(pilot, around, powers, 0)
    terms = frame.site_terms(pilot, False, np.float32, SERIAL)
    scores = frame.observed.forward(pilot.observed.astype(np.float32))
    coefficients = fit_site(terms, scores, blocks, SERIAL, _PILOT_PENALTY).coefficients
    values = terms.apply(coefficients, blocks.holding(pilot.time), SERIAL)
    site = np.where(values.missing, np.nan, values.site)
    expected = frame.observed.expected(
        site, mean_of(np.minimum((scores[pilot.time] - site) ** 2, SPIKE_LIMIT**2))
    )
    return float(or_else(mean_of(np.sqrt(mean_of((expected - pilot.response) ** 2))), 0))
